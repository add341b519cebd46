"""Replacements for scikit-learn's five estimators. docs/scikit-learn.md lists where they differ."""
