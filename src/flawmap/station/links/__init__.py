"""The links to the plant's systems."""
