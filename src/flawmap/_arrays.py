"""The array types used in annotations."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Window = tuple[slice, slice]
