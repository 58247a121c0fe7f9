"""TIFF files: which pages are pictures, and their pixels.

tifffile reads the structure, and the pixels where it can without imagecodecs, which would add 80 MB to the install.
OpenCV decodes the rest, such as LZW and JPEG, except the layouts that it scrambles. Those are refused.
"""

import io
import logging
import math
import struct
import zlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.decoding.pixels import decode, upright
from flawmap.errors import ImageError

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
DAMAGE = (ValueError, IndexError, TypeError, KeyError, struct.error, zlib.error, ZeroDivisionError)
_WHITE_IS_ZERO, _RGB = 0, 2
_PLAIN, _DEFLATE, _PACKBITS = (1,), (8, 32946), (32773,)
_PREMULTIPLIED, _ALPHAS = 1, (1, 2)


class Page(NamedTuple):
    """A picture: its directory's number and place, its size, its plane in a stack, and its mask's directory."""

    number: int
    offset: int
    pixels: int
    plane: int = 0
    mask: int = 0


def pages(path: Path) -> tuple[Page, ...]:
    status = path.stat()
    return _pages(path.absolute(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=4)
def _pages(path: Path, *version: int) -> tuple[Page, ...]:
    import tifffile

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    with tifffile.TiffFile(path) as tiff:
        found: list[Page] = []
        for number in range(len(tiff.pages)):
            try:
                page = tiff.pages[number].aspage()
            except DAMAGE:
                found.append(Page(number, 0, 0))
                continue
            size = page.imagelength * page.imagewidth
            if page.is_mask:
                found[-1:] = [last._replace(mask=page.offset) if last.pixels == size else last for last in found[-1:]]
            # A thumbnail, or a level of a pyramid, says so. One that is no smaller than the last picture is mistaken.
            elif not (page.is_reduced and size < (found[-1].pixels if found else math.inf)):
                found += [Page(number, page.offset, size, plane) for plane in range(_planes(tiff, page))]
        # In a cut file the last whole page points to one more, which must not vanish silently.
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        cut = any(tiff.filehandle.read(tiff.tiff.offsetsize))
        return (*found, *[Page(len(tiff.pages), 0, 0)] * cut)


def _planes(tiff: "TiffFile", page: "TiffPage") -> int:
    """ImageJ and others store a long stack behind its first directory."""
    if len(tiff.pages) > 1 or not (tiff.is_imagej or tiff.is_shaped or tiff.is_stk):
        return page.imagedepth
    stated = int((tiff.imagej_metadata or {}).get("images", 1)) // (1 if page.samplesperpixel == 1 else 3)
    # No more than the file can hold, and one to say that it is cut short.
    return min(
        max(stated, tiff.series[0].size // page.size, page.imagedepth),
        tiff.filehandle.size // page.nbytes + page.imagedepth,
    )


def read_page(path: Path, where: Page) -> Array:
    import tifffile

    with tifffile.TiffFile(path) as tiff:

        def directory(offset: int) -> "TiffPage":
            tiff.filehandle.seek(offset)
            return tifffile.TiffPage(tiff, index=0)

        page = directory(where.offset)
        alpha = any(extra in _ALPHAS for extra in page.extrasamples[:1])
        colours, turn = page.samplesperpixel - len(page.extrasamples), page.tags.valueof(274, 1)
        if page.photometric < _RGB and page.samplesperpixel > 1 + alpha:
            raise ImageError(f"it has {page.samplesperpixel} channels that are not RGB: save each as a page")
        if _is_plain(page):
            pixels = upright(_samples(tiff, page, where.plane), turn)
            if page.photometric == _WHITE_IS_ZERO:
                pixels[..., 0] = _inverted(pixels[..., 0])
            if page.extrasamples[:1] == (_PREMULTIPLIED,):
                pixels = _unmultiplied(pixels[..., : colours + 1])
            pixels = pixels[..., : colours + alpha]
        else:
            pixels = _by_opencv(path, page, where, alpha)
        if where.mask and not alpha:
            pixels = np.dstack([pixels, upright(directory(where.mask).asarray(), turn).astype(pixels.dtype)])
        return pixels


def encode(pixels: Array) -> bytes:
    import tifffile

    file, values = io.BytesIO(), pixels.view(np.uint8) if pixels.dtype == bool else pixels
    tifffile.imwrite(file, values, photometric="rgb" if pixels.ndim == 3 else "minisblack", compression="zlib")
    return file.getvalue()


def _is_plain(page: "TiffPage") -> bool:
    # tifffile's own PackBits is too slow for a line, so it gets only what OpenCV cannot do.
    packed = page.compression in _PLAIN + _DEFLATE or (page.compression in _PACKBITS and _is_scrambled(page))
    return packed and page.photometric <= _RGB and page.bitspersample in (8, 16, 32, 64) and page.predictor < 3


def _samples(tiff: "TiffFile", page: "TiffPage", plane: int) -> Array:
    if plane >= page.imagedepth:
        tiff.filehandle.seek(page.dataoffsets[0] + plane * page.nbytes)
        values = tiff.filehandle.read_array(tiff.byteorder + np.dtype(page.dtype).char, page.size).reshape(page.shaped)
    else:
        values = page.asarray(squeeze=False, maxworkers=1)[:, plane : plane + 1]
    return np.moveaxis(values[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def _inverted(values: Array) -> Array:
    """Floats have no full scale. Beyond 0 to 1, the brightest value stands for it."""
    return max(1, np.nanmax(values)) - values if values.dtype.kind == "f" else ~values


def _unmultiplied(pixels: Array) -> Array:
    alpha = pixels[..., -1:]
    if ((alpha == 0) | (alpha == alpha.max())).all():
        return pixels
    return np.dstack([pixels[..., :-1] / np.maximum(alpha / alpha.max(), 1e-3), alpha]).astype(np.float32)


def _is_scrambled(page: "TiffPage") -> bool:
    """The layouts for which OpenCV gives wrong pixels, and no error."""
    grey_and_alpha = page.photometric < _RGB and page.samplesperpixel > 1
    if np.max(page.bitspersample) > 8:
        return grey_and_alpha or (page.planarconfig == 2 and page.samplesperpixel > 1) or page.photometric > _RGB
    return page.is_tiled and (grey_and_alpha or page.tags.valueof(274, 1) != 1)


def _by_opencv(path: Path, page: "TiffPage", where: Page, alpha: bool) -> Array:
    if _is_scrambled(page) or where.plane or page.imagedepth > 1:
        planar = "planar " * (page.planarconfig == 2) + "tiled " * page.is_tiled
        layout = f"{planar}TIFF of {page.samplesperpixel} x {page.bitspersample} bits"
        raise ImageError(f"this {layout} cannot be decoded: save it as grey or RGB, uncompressed or with Deflate")
    # A page is decoded from a map of the file, so that a long stack is not read once for each page.
    pixels = decode(np.memmap(path, np.uint8, "r"), cv2.IMREAD_UNCHANGED, where.number, 1)[0]
    if page.photometric == _WHITE_IS_ZERO and page.bitspersample > 8:
        pixels = _inverted(pixels)
    if alpha and np.atleast_3d(pixels).shape[2] < 4:
        from PIL import Image

        with Image.open(path) as image:
            image.seek(where.number)
            return np.dstack([pixels, np.asarray(image.convert("RGBA"))[..., 3]])
    if alpha and page.bitspersample == 8:
        # OpenCV multiplies 8-bit colours by their alpha.
        return _unmultiplied(pixels)
    return pixels if alpha or pixels.ndim == 2 else pixels[..., :3]
