"""Turn texts into vectors, with a sentence-transformers model or with a function of the user's."""
