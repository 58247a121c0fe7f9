"""Read and write image files."""

import logging
import math
import os
import struct
from functools import lru_cache
from pathlib import Path

import cv2
import imagesize
import numpy as np

from flawmap._arrays import Array
from flawmap.errors import ImageError
from flawmap.limits import IMAGE_PIXELS

# Kinds that OpenCV cannot decode are listed too: such a file gets a record, and is not passed over.
IMAGE_SUFFIXES = frozenset(
    {
        ".png",
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".bmp",
        ".dib",
        ".tif",
        ".tiff",
        ".pnm",
        ".pbm",
        ".pgm",
        ".ppm",
    }
    | {".pam", ".pfm", ".webp", ".jp2", ".gif", ".avif", ".heic", ".exr", ".raw", ".dng"}
)
_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_AS_STORED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR


def count_pages(path: Path) -> int:
    """How many images a file claims to hold. A broken file counts as one; reading it gives the cause."""
    return max(1, len(_page_sizes(path)))


def _page_sizes(path: Path) -> tuple[int, ...]:
    """The number of pixels on each page of a TIFF file; nothing for another file."""
    try:
        return _read_page_sizes(path.absolute(), path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else ()
    except (OSError, ValueError, IndexError, TypeError, struct.error):
        return ()


@lru_cache(maxsize=4)
def _read_page_sizes(path: Path, *version: int) -> tuple[int, ...]:
    with path.open("rb") as file:
        if file.read(4) not in _TIFF_MARKS:
            return ()
    import tifffile

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    with tifffile.TiffFile(path) as tiff:
        sizes, count = [], len(tiff.pages)
        for number in range(count):
            try:
                sizes.append(math.prod(tiff.pages[number].shaped[1:4]))
            except (ValueError, IndexError, struct.error):
                sizes.append(0)
        # In a cut file the last whole page points to one more, which must not vanish silently.
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        return (*sizes, *[0] * any(tiff.filehandle.read(tiff.tiff.offsetsize)))


def read_image(source: str | os.PathLike[str], page: int | None = None) -> Array:
    """The pixels of a file at their stored depth, grey or RGB, turned upright as its EXIF tag says.

    Pages count from 1. With no page named, a file that has several is an error.
    """
    path = Path(source)
    try:
        if not path.is_file():
            raise ImageError("not a file" if path.exists() else "no such file", path)
        if page is None and (pages := count_pages(path)) > 1:
            raise ImageError(f"it has {pages} pages: use `flawmap scan`, or pass each page as an array", path)
        first = (page or 1) - 1
        IMAGE_PIXELS.admit(math.prod(_page_sizes(path)[first : first + 1] or stated_size(path) or (0,)), path)
        # A page is decoded from a map of the file, so that a long stack is not read once for each page.
        data = np.fromfile(path, np.uint8) if count_pages(path) == 1 else np.memmap(path, np.uint8, "r")
    except OSError as error:
        raise ImageError(f"cannot be read: {error.strerror}", path) from None
    if not data.size:
        raise ImageError("the file is empty", path)
    try:
        decoded, images = cv2.imdecodemulti(data, _AS_STORED, range=(first, first + 1))
    except cv2.error as error:
        raise ImageError(f"cannot be decoded: {error.err}", path) from None
    if not decoded or not images:
        raise ImageError("cannot be decoded: it is cut short, damaged, or no supported kind of image", path)
    return images[0] if images[0].ndim == 2 else images[0][..., 2::-1]


def encode_image(pixels: Array, suffix: str) -> bytes:
    """Grey, RGB or boolean pixels as a file's bytes."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix == ".jpg" else []
    if pixels.dtype == bool:
        pixels = pixels.view(np.uint8) * np.uint8(255)
    elif pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def read_mask(path: str | os.PathLike[str]) -> Array:
    """True wherever a mask file is not black, whatever value or colour marks it."""
    pixels = read_image(path)
    brightness = pixels.max(axis=2) if pixels.ndim == 3 else pixels
    suffix = Path(path).suffix.lower()
    if suffix == ".png" and brightness.all():
        from PIL import Image

        # A palette with no black in use: its first entry is the background.
        with Image.open(path) as image:
            if image.mode == "P":
                return np.asarray(image) != 0
    return brightness > (127 if suffix in (".jpg", ".jpeg") else 0)


def stated_size(path: Path) -> tuple[int, int] | None:
    """Width and height from the header alone, or None if it does not say."""
    try:
        # As an open file, since the library would fetch a name that looks like a URL.
        with path.open("rb") as file:
            width, height = imagesize.get(file)
    except (OSError, ValueError):
        return None
    return (int(width), int(height)) if width > 0 and height > 0 else None
