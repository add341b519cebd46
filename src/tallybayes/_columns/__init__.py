"""Read any input by column name, as numbers, categories, tokens or labels."""
