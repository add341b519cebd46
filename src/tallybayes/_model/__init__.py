"""Priors and terms make scores, and scores make decisions. Learning, forgetting and merging are here."""
