"""Offer the library: scikit-learn estimators that pass their parameters on to the tasks."""
