"""Inspect an endless strip."""

from flawmap.strip.scanner import LineScan

__all__ = ["LineScan"]
