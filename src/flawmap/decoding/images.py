"""Read and write image files."""

import io
import math
import os
import struct
from contextlib import suppress
from pathlib import Path

import cv2
import imagesize
import numpy as np

from flawmap._arrays import Array
from flawmap.decoding import tiff
from flawmap.decoding.pixels import UNDECODABLE, decode, upright
from flawmap.errors import FlawmapError, ImageError
from flawmap.imaging.picture import as_pixels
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
_JPEG, _PNG = b"\xff\xd8", b"\x89PNG"


def count_pages(path: Path) -> int:
    """How many images a file claims to hold. A broken file counts as one; reading it gives the cause."""
    try:
        return max(1, len(tiff.pages(path))) if _is_tiff(path) else 1
    except (OSError, *tiff.DAMAGE):
        return 1


def _is_tiff(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in tiff.MARKS


def read_image(source: str | os.PathLike[str], page: int | None = None) -> Array:
    """The pixels of a file at their stored depth, turned upright: grey or RGB, and alpha if any is not opaque.

    Pages count from 1. With no page named, a file that has several is an error.
    """
    path = Path(source)
    try:
        if not path.is_file():
            raise ImageError("not a file" if path.exists() else "no such file")
        pixels = np.atleast_3d(_read_tiff(path, page) if _is_tiff(path) else _read_single(path))
    except ImageError as error:
        raise ImageError(error.cause, path) from None
    except OSError as error:
        raise ImageError(f"cannot be read: {error.strerror}" if error.strerror else UNDECODABLE, path) from None
    if pixels.shape[2] in (2, 4) and pixels[..., -1].min() == pixels[..., -1].max() > 0:
        pixels = pixels[..., :-1]
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _read_tiff(path: Path, page: int | None) -> Array:
    try:
        if not (pages := tiff.pages(path)):
            raise ImageError("it holds only a thumbnail, or no picture that can be decoded")
        if page is None and len(pages) > 1:
            raise ImageError(f"it has {len(pages)} pages: use `flawmap scan`, or pass each page as an array")
        if not (where := pages[(page or 1) - 1]).offset:
            raise ImageError(UNDECODABLE)
        IMAGE_PIXELS.admit(where.pixels)
        return tiff.read_page(path, where)
    except FlawmapError:
        raise
    except tiff.DAMAGE:
        raise ImageError(UNDECODABLE) from None


def _read_single(path: Path) -> Array:
    IMAGE_PIXELS.admit(math.prod(stated_size(path) or (0,)))
    if not (data := path.read_bytes()):
        raise ImageError("the file is empty")
    if data.startswith(_JPEG) and data.endswith(bytes(16)) and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):
        raise ImageError("cannot be decoded: its end is zeros, so it was never written whole")
    # OpenCV keeps alpha, or turns the picture upright, but not both. JPEG has no alpha.
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR if data.startswith(_JPEG) else cv2.IMREAD_UNCHANGED
    pixels, *others = decode(np.frombuffer(data, np.uint8), flags, 0, 2)
    if others:
        raise ImageError("it is an animation: save its frames as separate files, or as the pages of a TIFF")
    if data.startswith(b"BM") and pixels.shape[2:] == (4,) and not pixels[..., 3].any():
        return pixels[..., :3]  # Many programs fill a BMP's fourth byte with zeros.
    return _as_tagged(pixels, data) if data.startswith((_PNG, b"RIFF")) else pixels


def _as_tagged(pixels: Array, data: bytes) -> Array:
    """Apply what OpenCV leaves out of a PNG or WebP: its orientation, and a grey level that is transparent."""
    from PIL import Image, PngImagePlugin, WebPImagePlugin

    reader = PngImagePlugin.PngImageFile if data.startswith(_PNG) else WebPImagePlugin.WebPImageFile
    # Damaged tags are no reason to refuse pixels that have been decoded.
    with suppress(SyntaxError, ValueError, struct.error), reader(io.BytesIO(data)) as image:
        if pixels.ndim == 2 and (level := image.info.get("transparency")) is not None:
            seen = pixels != level if pixels.itemsize > 1 else np.asarray(image.convert("LA"))[..., 1] > 0
            pixels = np.dstack([pixels, seen.astype(pixels.dtype)])
        (tags := Image.Exif()).load(image.info.get("exif", b""))
        return upright(pixels, tags.get(274, 1))
    return pixels


def encode_image(pixels: Array, suffix: str, *, bgr: bool = False) -> bytes:
    """Grey, RGB or boolean pixels as a file's bytes. With `bgr`, a JPEG's or PNG's colours come in that order."""
    if suffix == ".tif":
        return tiff.encode(pixels)
    options = [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix == ".jpg" else []
    if pixels.dtype == bool:
        pixels = pixels.view(np.uint8) * np.uint8(255)
    elif pixels.ndim == 3 and not bgr:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def exact_suffix(pixels: Array) -> str:
    """Of the file in which `encode_image` loses nothing of these pixels."""
    return ".png" if pixels.dtype in (np.uint8, np.uint16) else ".tif"


def read_mask(path: str | os.PathLike[str]) -> Array:
    """True wherever a mask file is neither black nor transparent, whatever value or colour marks it."""
    pixels = np.nan_to_num(as_pixels(read_image(path)))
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
