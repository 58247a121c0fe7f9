"""What every format's reader shares."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.errors import ImageError

UNDECODABLE = "cannot be decoded: it is cut short, damaged, or no supported kind of image"


def decode(data: Array, flags: int, first: int, most: int) -> list[Array]:
    """Some of the pictures in a file's bytes, with colours in RGB order."""
    try:
        decoded, images = cv2.imdecodemulti(data, flags, range=(first, first + most))
    except cv2.error as error:
        raise ImageError(f"cannot be decoded: {error.err}") from None
    if not decoded or not images:
        raise ImageError(UNDECODABLE)
    return [_as_rgb(image) for image in images]


def _as_rgb(image: Array) -> Array:
    if image.ndim == 2 or image.shape[2] < 3:
        return image
    return image[..., ::-1] if image.shape[2] == 3 else image[..., [2, 1, 0, 3]]


def upright(pixels: Array, orientation: int) -> Array:
    """Turned as the orientation tag of EXIF and TIFF says."""
    if orientation in (5, 6, 7, 8):
        pixels = np.swapaxes(pixels, 0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
