"""Split a file into a low-rank part and a sparse part, and write them as files of the same kind."""

from flawmap.runs.decompose.request import Request
from flawmap.runs.decompose.run import decompose

__all__ = ["Request", "decompose"]
