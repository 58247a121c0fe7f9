"""Turn any pixel array into the one form that the methods work on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import xxhash
from numpy.typing import ArrayLike

from flawmap._arrays import Array, Window
from flawmap.errors import ImageError
from flawmap.imaging.filling import fill_from_nearest
from flawmap.imaging.filters import block_means
from flawmap.imaging.hot_pixels import without_hot_pixels
from flawmap.limits import IMAGE_PIXELS

_LUMA_AND_CHROMA = np.array([[0.299, 0.587, 0.114], [0.5, -0.5, 0], [0.25, 0.25, -0.5]], np.float32)
_TO_RGB = np.linalg.inv(_LUMA_AND_CHROMA)
# Pixels that are scaled at once. A larger frame stays as it came, which takes a quarter of the memory or less.
_MOST_SCALED = 6_000_000
_BANDS = 4  # Its bands are this many times smaller than that.


@dataclass(frozen=True, eq=False)
class Picture:
    """An image scaled so that its brightest value is 1, whatever the bit depth was. Hot pixels are mended first.

    Attributes:
        source: The `planes`; or the pixels of a large frame, which are scaled as parts of it are asked for.
            Pixels that are not valid hold a copy of the nearest valid one.
        valid: The pixels to inspect.
        unit: The input value that became 1.
        step: The gap between neighbouring grey levels, after scaling.
        byte: One level of an 8-bit camera with the same range, after scaling.
    """

    source: tuple[Array, ...] | Array
    valid: Array
    unit: float
    step: float
    byte: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.valid.shape

    @property
    def planes(self) -> tuple[Array, ...]:
        """`grey`, then `chroma`."""
        return self.source if isinstance(self.source, tuple) else self._scaled_whole

    @property
    def grey(self) -> Array:
        """float32 brightness."""
        return self.planes[0]

    @property
    def chroma(self) -> tuple[Array, ...]:
        """Red-green and yellow-blue planes, or none for a grey image."""
        return self.planes[1:]

    def with_planes(self, grey: Array, chroma: Sequence[Array] | None = None) -> "Picture":
        return replace(self, source=(grey, *(self.chroma if chroma is None else chroma)))

    def view(self, take: Callable[[Array], Array]) -> "Picture":
        """The picture as `take` cuts or turns an array."""
        source = tuple(map(take, self.source)) if isinstance(self.source, tuple) else take(self.source)
        return Picture(source, take(self.valid), self.unit, self.step, self.byte)

    def crop(self, window: Window | slice) -> "Picture":
        return self.view(lambda plane: plane[window])

    def grey_in(self, window: Window | slice) -> Array:
        """The same as `grey[window]`, but it spares a large frame its whole plane."""
        return self.source[0][window] if isinstance(self.source, tuple) else self.crop(window).grey

    def bands(self, multiple: int = 1) -> Iterator[tuple[int, "Picture"]]:
        """Bands of a bounded size, each with the number of its first row, which is a multiple of `multiple`."""
        pixels = _MOST_SCALED if isinstance(self.source, tuple) else _MOST_SCALED // _BANDS
        height = max(1, pixels // (self.shape[1] * multiple)) * multiple
        for top in range(0, self.shape[0], height):
            yield top, self.crop(np.s_[top : top + height])

    def block_means(self, block: int) -> list[Array]:
        """Of each plane, in whole squares of this many pixels a side."""
        whole = self.crop(np.s_[: self.shape[0] // block * block])
        bands = [[block_means(plane, block) for plane in band.planes] for _, band in whole.bands(block)]
        return [np.concatenate(parts) for parts in zip(*bands, strict=True)]

    @cached_property
    def _scaled_whole(self) -> tuple[Array, ...]:
        return _planes(np.asarray(self.source), self.unit)

    @staticmethod
    def rgb(grey: Array, chroma: list[Array]) -> Array:
        """H x W x 3, from planes such as a picture's."""
        return cv2.transform(cv2.merge([grey, *chroma]), _TO_RGB) if chroma else cv2.merge([grey] * 3)


def as_pixels(image: ArrayLike) -> Array:
    """Check an array, and return it as H x W if it is grey or H x W x 3 if not. Transparent pixels become NaN."""
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "biuf":
        raise ImageError(f"an image must hold real numbers, not {pixels.dtype}")
    if pixels.ndim not in (2, 3) or (pixels.ndim == 3 and pixels.shape[2] > 4):
        raise ImageError(f"an image must be H x W, or H x W x C with 1 to 4 channels, not {pixels.shape}")
    if pixels.size == 0:
        raise ImageError(f"the image is empty: its shape is {pixels.shape}")
    IMAGE_PIXELS.admit(pixels.shape[0] * pixels.shape[1])
    if isinstance(image, np.ma.MaskedArray):
        pixels = np.where(np.ma.getmaskarray(image), np.nan, pixels)
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1:]
        if not (seen := alpha > 0).all():
            pixels = np.where(seen, pixels, np.float32(np.nan))
    first, floating = pixels[..., 0], pixels.dtype.kind == "f"
    grey = pixels.shape[2] == 1 or all(np.array_equal(first, pixels[..., c], floating) for c in (1, 2))
    return first if grey else pixels


def identity(pixels: Array) -> bytes:
    """A hash of checked pixels."""
    digest = xxhash.xxh3_128(f"{pixels.shape}{pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()


def finite_pixels(pixels: Array) -> Array:
    """Where the image has a value."""
    if pixels.dtype.kind != "f":
        return np.ones(pixels.shape[:2], bool)
    finite = np.isfinite(pixels)
    return finite if pixels.ndim == 2 else np.logical_and.reduce(finite, axis=2)


def make_picture(pixels: Array, valid: Array) -> Picture:
    """Scale checked pixels. Nothing outside `valid`, which must not be empty, affects the result."""
    pixels = fill_from_nearest(without_hot_pixels(pixels, valid), valid)
    unit = max(float(pixels.max()), 0 if pixels.dtype.kind in "ub" else -float(pixels.min())) or 1.0
    byte = _coarsest_step(pixels.dtype, unit) / unit
    source = _planes(pixels, unit) if valid.size <= _MOST_SCALED else pixels
    return Picture(source, valid, unit, min(_level_step(pixels, unit), byte), byte)


def _scaled(pixels: Array, unit: float) -> Array:
    # True division, so that 8-bit values and the same values times 257 give identical bits.
    exact = np.float32 if pixels.dtype.itemsize <= 2 else np.float64
    return np.divide(pixels, unit, dtype=exact, order="C").astype(np.float32, copy=False)


def _planes(pixels: Array, unit: float) -> tuple[Array, ...]:
    scaled = _scaled(pixels, unit)
    return (scaled,) if scaled.ndim == 2 else tuple(cv2.split(cv2.transform(scaled, _LUMA_AND_CHROMA)))


def _level_step(pixels: Array, unit: float) -> float:
    # An odd stride, so that the sample does not lock on to one column or one colour channel.
    stride = 6 * (pixels.size // 24_000) + 1
    gaps = np.diff(np.sort(_scaled(pixels.flat[::stride], unit)))
    gaps = gaps[gaps > 0]
    return float(gaps.min()) if gaps.size else 0.0


def _coarsest_step(dtype: np.dtype[np.generic], brightest: float) -> float:
    """One level of an 8-bit camera. A drawing with only two tones must not pass for a coarser one."""
    if dtype.kind == "f":
        return 1 / 255 if brightest <= 1 else 1 if brightest <= 255 else 257
    return 1 if dtype.itemsize == 1 else 257
