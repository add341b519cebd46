"""The jobs that every face can ask for. Each takes typed options, returns a result and prints nothing."""
