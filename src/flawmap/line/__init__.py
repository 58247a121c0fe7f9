"""Inspect an endless strip."""

from flawmap.line.scanner import LineScan

__all__ = ["LineScan"]
