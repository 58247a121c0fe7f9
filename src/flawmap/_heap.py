"""How freed memory is kept or given back. Only glibc needs this."""

import ctypes
import sys

import numpy as np

# Pixels. What a smaller frame leaves free is soon used again.
_LARGE_FRAME = 30_000_000


def keep_planes_for_reuse() -> None:
    """Once it has freed a block this large, glibc keeps smaller ones. It is never touched, so it takes no memory.

    Otherwise each image's planes go back to the system and are faulted in again, which makes `segment` 10% to 30%
    slower.
    """
    np.empty(31 << 20, np.uint8)


def make_room(pixels: int) -> None:
    """Give the kept blocks back before a large frame's next stage, whose planes are too large to use them."""
    if pixels >= _LARGE_FRAME and sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
