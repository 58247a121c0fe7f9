"""The HTTP interface and the screens."""
