"""Learn the names of defects, and which are harmless, from a few examples."""

from flawmap.teaching.run import TeachingWarning, teach

__all__ = ["TeachingWarning", "teach"]
