"""`picture.png`: the input and its parts side by side."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap._files import naming
from flawmap.runs.decompose.files import save_image

_PANEL_WIDTH = 400
_MOST_TICKS, _LONGEST_NAME, _MOST_CELLS = 32, 24, 600


def draw_frames(out: Path, given: Array, low_rank: Array, sparse: Array) -> None:
    """Each part is one image, or several one above the other. The sparse part shows its size."""
    parts = [_flat(part) for part in (given, low_rank, np.abs(sparse))]
    low, high = np.nanquantile(parts[0], [0.001, 0.999])
    ranges = [(low, high), (low, high), (0, np.quantile(parts[2], 0.999) or parts[2].max())]
    height, width = parts[0].shape[:2]
    size = (_PANEL_WIDTH, int(np.clip(_PANEL_WIDTH * height / width, 8, 2000)))
    panels = []
    for part, (black, white) in zip(parts, ranges, strict=True):
        grey = np.clip(np.nan_to_num((part - black) / (white - black or 1)) * 255, 0, 255).astype(np.uint8)
        panel = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        panels.append(cv2.copyMakeBorder(panel, 4, 4, 4, 4, cv2.BORDER_CONSTANT, value=(255, 255, 255)))
    save_image(out / "picture", np.hstack(panels))


def _flat(part: Array) -> Array:
    part = np.nan_to_num(part.real.astype(np.float64))
    return part if part.shape[2:] == (3,) else part.reshape(len(part), -1)


def draw_table(out: Path, parts: Sequence[Array], unit: str, rows: Sequence[str], columns: Sequence[str]) -> None:
    """The input and its two parts on one colour scale. Rows and columns with no names are numbered from 1."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    height, width = parts[0].shape
    steps = tuple(slice(None, None, -(-length // _MOST_CELLS)) for length in (height, width))
    shown = [np.asarray(part[steps].real, np.float64) for part in parts]
    sizes = np.abs(shown[0][np.isfinite(shown[0])])
    reach = (float(np.quantile(sizes, 0.99)) if sizes.size else 0) or 1
    colours = colormaps["RdBu_r"].with_extremes(bad="0.5")
    figure = Figure(figsize=(14, 7), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    extent = (0.5, width + 0.5, height + 0.5, 0.5)
    for panel, part, title in zip(panels, shown, ("input (missing in grey)", "low-rank", "sparse"), strict=True):
        image = panel.imshow(
            part, colours, vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest", extent=extent
        )
        panel.set(title=title, xlabel="column")
        if columns:
            panel.set_xticks(*_ticks(columns), rotation=90, fontsize=8, parse_math=False)
    panels[0].set_ylabel("row")
    if rows:
        panels[0].set_yticks(*_ticks(rows), fontsize=8, parse_math=False)
    figure.colorbar(image, ax=panels, label=unit, extend="both")
    with naming(out / "picture.png"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(out / "picture.png", dpi=100)


def _ticks(names: Sequence[str]) -> tuple[range, list[str]]:
    places = range(1, len(names) + 1, -(-len(names) // _MOST_TICKS))
    return places, [names[place - 1][:_LONGEST_NAME] for place in places]
