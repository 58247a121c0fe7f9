"""Parts as NumPy files and as images."""

from pathlib import Path

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap._files import naming, write_whole
from flawmap.decoding.images import encode_image, exact_suffix
from flawmap.errors import FlawmapError


def open_array(path: Path) -> Array:
    """Mapped, so that its size can be checked before it is read."""
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise FlawmapError(f"{path}: not a NumPy array of numbers: {error}") from None


def save_array(path: Path, array: Array) -> None:
    with naming(path):
        np.save(path, array)


class ArrayFile:
    """A .npy file that grows along its first axis."""

    def __init__(self, path: Path) -> None:
        self._path, self._file, self._length = path, path.open("wb"), 0
        self._last: Array | None = None

    def write(self, item: Array) -> None:
        with naming(self._path):
            if self._last is None:
                self._write_header(item)
            self._file.write(np.ascontiguousarray(item).data)
        self._last, self._length = item, self._length + 1

    def close(self) -> None:
        with self._file:
            if self._last is not None:
                # NumPy pads a header so that the first axis can grow in place.
                self._file.seek(0)
                self._write_header(self._last)

    def _write_header(self, item: Array) -> None:
        header = {"descr": item.dtype.str, "fortran_order": False, "shape": (self._length, *item.shape)}
        np.lib.format.write_array_header_1_0(self._file, header)


def as_pixels_of(kind: np.dtype, part: Array) -> Array:
    """A part in the input's own type. A type with no sign cuts off what is below zero."""
    if kind.kind == "f":
        return part.astype(np.float32)
    if kind == np.uint8:
        return cv2.add(np.ascontiguousarray(part), (0,) * 4, dtype=cv2.CV_8U)
    whole = np.clip(part, np.iinfo(kind).min, np.iinfo(kind).max)
    return np.rint(whole, out=whole).astype(kind)


def visible(kind: np.dtype, sparse: Array) -> Array:
    """The sparse part as pixels. A type with no sign holds the size of each value."""
    return as_pixels_of(kind, np.abs(sparse) if kind.kind == "u" else sparse)


def save_image(stem: Path, pixels: Array) -> None:
    suffix = exact_suffix(pixels)
    write_whole(stem.with_name(stem.name + suffix), encode_image(pixels, suffix))


def save_mask(stem: Path, mask: Array) -> None:
    """With one bit a pixel, which is several times quicker to write than eight."""
    data = cv2.imencode(".png", mask.view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[1]
    write_whole(stem.with_name(stem.name + ".png"), data.tobytes())
