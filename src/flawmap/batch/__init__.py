"""Inspect many files at once."""
