"""Replacements for scikit-learn's five estimators. docs/reference/scikit-learn.md lists the differences."""
