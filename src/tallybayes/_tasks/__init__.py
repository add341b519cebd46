"""What the library, the commands and the server can do: typed options in, a result out, nothing printed."""
