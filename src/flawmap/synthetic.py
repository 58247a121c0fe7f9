"""Drawn surfaces with known defects, for the demo, the tests and the benchmarks."""

from typing import Literal, Self

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import blur

Texture = Literal["plain", "rolled", "brushed", "weave"]


class Surface:
    """A sound surface on the 8-bit scale. Each method adds a defect and marks it in `truth`.

    Positions are `(x, y)`, and a contrast is in grey levels, negative for a dark defect.
    """

    def __init__(
        self,
        height: int = 256,
        width: int = 256,
        *,
        seed: int = 0,
        texture: Texture = "rolled",
        level: float = 120,
        noise: float = 3,
        vignette: float = 0.15,
    ) -> None:
        self._random = np.random.default_rng(seed)
        self._shape = (height, width)
        y, x = (np.linspace(-1, 1, size, dtype=np.float32) for size in self._shape)
        light = 1 - vignette * (0.7 * (x - 0.2) ** 2 + 0.3 * y[:, None] ** 2)
        self.values = level * light + noise * (self._texture(texture) + self._white())
        self.truth = np.zeros(self._shape, bool)

    def scratch(
        self, centre: tuple[float, float], length: float, angle: float, contrast: float, width: float = 2
    ) -> Self:
        """A straight line, at `angle` degrees anticlockwise from the x axis."""
        window, along, across = self._local_axes(centre, length / 2 + width, angle)
        cover = np.clip(length / 2 + 0.5 - abs(along), 0, 1) * np.clip(width / 2 + 0.5 - abs(across), 0, 1)
        return self._add(window, cover, contrast)

    def patch(self, centre: tuple[float, float], radius: float, contrast: float) -> Self:
        """A blot with a ragged edge."""
        window, x, y = self._local_axes(centre, 1.5 * radius + 2, 0)
        turn = np.arctan2(y, x)
        ragged = sum(0.3 / k * np.cos(k * turn + self._random.uniform(0, 7)) for k in range(2, 6))
        return self._add(window, np.clip(radius * (1 + ragged) - np.hypot(x, y) + 0.5, 0, 1), contrast)

    def inclusion(self, centre: tuple[float, float], length: float, contrast: float) -> Self:
        """A streak drawn out along the rolling direction, which is y."""
        window, x, y = self._local_axes(centre, length / 2 + 2, 0)
        half_width = max(2.0, length / 12)
        depth = (1 - np.hypot(x / half_width, 2 * y / length)) * half_width
        return self._add(window, np.clip(depth + 0.5, 0, 1), contrast)

    def pit(self, corner: tuple[int, int], size: int, contrast: float) -> Self:
        """A square of whole pixels."""
        window = np.s_[corner[1] : corner[1] + size, corner[0] : corner[0] + size]
        return self._add(window, np.ones_like(self.values[window]), contrast)

    def drop(self, centre: tuple[float, float], radius: float, contrast: float) -> Self:
        """A drop of water: a dark rim, a paler inside, and a glint."""
        window, x, y = self._local_axes(centre, radius + 2, 0)
        distance, glint = np.hypot(x, y) / radius, np.hypot(x + radius / 3, y + radius / 3) / radius
        shade = 0.4 + 0.6 * np.minimum(distance, 1) ** 4 - 1.2 * np.exp(-30 * glint**2)
        return self._add(window, np.clip(radius * (1 - distance) + 0.5, 0, 1), contrast * shade)

    def roughen(self, centre: tuple[float, float], radius: float, noise: float) -> Self:
        """A disc of coarser texture at the same grey level."""
        window, x, y = self._local_axes(centre, radius + 1, 0)
        grain = blur(self._random.standard_normal(x.shape, np.float32), 0.8)
        return self._add(window, np.hypot(x, y) < radius, grain * (noise / grain.std()))

    def pixels(self) -> Array:
        """The surface as an 8-bit camera would give it."""
        return np.clip(np.rint(self.values), 0, 255).astype(np.uint8)

    def _white(self) -> Array:
        return self._random.standard_normal(self._shape, np.float32)

    def _texture(self, kind: Texture) -> Array | float:
        if kind == "plain":
            return 0.0
        if kind == "weave":
            y, x = (np.sin(np.arange(size, dtype=np.float32) * 0.8) for size in self._shape)
            return 4 * (x + y[:, None])
        across, along, strength = (0.8, 5.0, 0.6) if kind == "rolled" else (12.0, 0.6, 2.0)
        margin = int(3 * max(across, along))
        white = self._random.standard_normal([size + 2 * margin for size in self._shape], np.float32)
        grain = cv2.GaussianBlur(white, (0, 0), across, sigmaY=along)[margin:-margin, margin:-margin]
        return grain * np.float32(strength / (grain.std() or 1))

    def _local_axes(
        self, centre: tuple[float, float], reach: float, angle: float
    ) -> tuple[tuple[slice, slice], Array, Array]:
        """A window around the centre, and its coordinates along and across the angle."""
        rows, columns = (
            slice(max(0, int(middle - reach)), min(size, int(middle + reach) + 2))
            for middle, size in zip(centre[::-1], self._shape, strict=True)
        )
        y, x = np.mgrid[rows, columns].astype(np.float32)
        x, y = x - centre[0], y - centre[1]
        cos, sin = float(np.cos(np.radians(angle))), float(np.sin(np.radians(angle)))
        return (rows, columns), x * cos - y * sin, x * sin + y * cos

    def _add(self, window: tuple[slice, slice], cover: Array, contrast: float | Array) -> Self:
        self.values[window] += cover * contrast
        self.truth[window] |= cover >= 0.5
        return self


def samples() -> dict[str, Surface]:
    """The demo's surfaces, by name."""

    def sheet(seed: int, texture: Texture = "rolled") -> Surface:
        return Surface(320, 480, seed=seed, texture=texture)

    return {
        "clean-rolled": sheet(1),
        "clean-brushed": sheet(2, "brushed"),
        "clean-weave": sheet(3, "weave"),
        "scratches": sheet(4).scratch((190, 150), 260, 68, 55, 3).scratch((340, 200), 140, 100, 35),
        "patches": sheet(5).patch((150, 130), 52, -50).patch((430, 270), 40, -38),
        "inclusions": sheet(6)
        .inclusion((120, 110), 90, -34)
        .inclusion((140, 230), 50, -28)
        .inclusion((350, 170), 130, -40),
        "patch-and-scratch": sheet(7).patch((140, 190), 45, -55).scratch((330, 140), 220, 35, 60, 3),
        "pits": sheet(8).pit((100, 80), 5, -50).pit((300, 220), 4, -45).pit((390, 60), 6, -42),
        "scratch-on-brushed": sheet(9, "brushed").scratch((240, 160), 240, 55, -50, 3),
        "stain-on-weave": sheet(10, "weave").patch((280, 150), 30, -35),
    }
