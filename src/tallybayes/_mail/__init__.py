"""Read a mail message as its reader sees it, in bounded time and memory."""
