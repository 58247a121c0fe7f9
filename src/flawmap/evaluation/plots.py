"""Figures in the style of the DLMD paper."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from flawmap._arrays import Array
from flawmap.imaging.drawing import overlay, thumbnail, viewable
from flawmap.imaging.run_lengths import RunLengths

_PANEL = 480  # Pixels: about the most that a sheet shows of a picture.


def curves(by_method: dict[str, Array], path: Path) -> None:
    figure = Figure(figsize=(12, 4), layout="constrained")
    panels = figure.subplots(1, 3)
    for label, (precision, recall, false_rate, f1) in by_method.items():
        panels[0].plot(recall, precision, label=label)
        panels[1].plot([*false_rate, 0], [*recall, 0])
        panels[2].plot(np.linspace(0, 1, len(f1)), f1)
    titles = [
        ("Recall", "Precision"),
        ("False positive rate", "True positive rate"),
        ("Threshold, over the map's range", "F1"),
    ]
    for panel, (x, y) in zip(panels, titles, strict=True):
        panel.set(xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1))
        panel.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=110)


def sheet(rows: dict[str, dict[str, Array]], path: Path) -> None:
    """A grid of pictures, with a name for each row and a title for each column."""
    first = next(iter(rows.values()))
    height, width = next(iter(first.values())).shape[:2]
    wide = 2.2 * float(np.clip(width / height, 1, 3))
    tall = max(1.0, wide * min(height / width, 1.5))
    figure = Figure(figsize=(wide * len(first) + 1.8, tall * len(rows) + 0.4), layout="constrained")
    for row, (name, pictures) in zip(figure.subplots(len(rows), len(first), squeeze=False), rows.items(), strict=True):
        for panel, (title, picture) in zip(row, pictures.items(), strict=True):
            panel.imshow(viewable(picture), cmap="gray", vmin=0, vmax=255)
            panel.set(xticks=[], yticks=[])
            panel.set_title(title if pictures is first else "", fontsize=10, parse_math=False)
        label = "\n".join(part[-24:] for part in name.encode(errors="replace").decode().split(": ", 1))
        row[0].set_ylabel(label, fontsize=9, parse_math=False, rotation=0, ha="right", va="center")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, dpi=110)


def outlined(pixels: Array, mask: Array) -> Array:
    """For a sheet. It is outlined once it is small, so that a speck still shows."""
    marked = thumbnail(mask.astype(np.float32), _PANEL) > 0
    return overlay(thumbnail(viewable(pixels), _PANEL), RunLengths.of(marked))


def convergence(histories: list[Array], path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    for panel, scale in zip(figure.subplots(1, 2), ("linear", "log"), strict=True):
        for residuals in histories:
            panel.plot(np.arange(1, len(residuals) + 1), residuals, color="tab:blue", alpha=0.4, linewidth=1)
        panel.set(xlabel="Round", ylabel="|D - L - S| / |D|", yscale=scale)
        panel.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
