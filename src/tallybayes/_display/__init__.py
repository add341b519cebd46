"""Pages and notebook displays. The modules work out what to draw, and the templates draw it."""
