"""Hold the few compiled loops. They take plain arrays, check no bounds and release the interpreter."""
