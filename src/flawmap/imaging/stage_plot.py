"""A method's stages side by side."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from flawmap._arrays import Array


def plot_stages(stages: dict[str, Array], title: str) -> Figure:
    columns = 3 if len(stages) in (5, 6, 9) else 4
    rows = -(-len(stages) // columns)
    figure, grid = plt.subplots(rows, columns, figsize=(3.4 * columns, 3 * rows), layout="constrained", squeeze=False)
    figure.suptitle(title, parse_math=False)
    for panel in grid.flat[len(stages) :]:
        panel.remove()
    for panel, (name, values) in zip(grid.flat, stages.items(), strict=False):
        panel.set_title(name)
        if values.ndim == 1:
            panel.semilogy(np.arange(1, len(values) + 1), np.maximum(values, 1e-16))
            panel.set_xlabel("round")
            continue
        panel.set_axis_off()
        if name == "superpixels":
            panel.imshow(values * 7 % 20, cmap="tab20", interpolation="nearest")
        elif name == "score map":
            figure.colorbar(panel.imshow(values, vmin=0, vmax=max(1, float(values.max()))), shrink=0.7)
        else:
            panel.imshow(values, cmap="gray")
    return figure
