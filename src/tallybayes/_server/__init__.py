"""A third face of the tasks: a model behind HTTP, which can take corrections."""
