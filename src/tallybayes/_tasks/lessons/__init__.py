"""Keep the lessons that a server was taught, and keep a model in step with them."""
