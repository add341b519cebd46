"""A model's state and invariants, its scorer and policy, and its file."""
