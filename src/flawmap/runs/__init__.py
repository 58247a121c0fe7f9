"""Whole jobs, from sources to stored results, and the workers that do them."""
