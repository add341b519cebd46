"""Tallies are sufficient statistics that add, subtract and serialise. They are a model's only state."""
