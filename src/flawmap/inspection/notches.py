"""An edge's notches and burrs as marks, for the same measuring as any other."""

import numpy as np

from flawmap.imaging.edges import flaws
from flawmap.imaging.product import TOP, Edge, tolerance
from flawmap.imaging.regions import Regions
from flawmap.inspection.measuring import Scored
from flawmap.records.recipe import Recipe

_WORST = 10.0  # A notch scores its depth against the tolerance, up to about what a hole does.


def find_notches(edge: Edge, shape: tuple[int, ...], recipe: Recipe, *, under_way: bool = False) -> Scored | None:
    """`shape` is the frame's. A notch is `under_way` if it reached the last row of the band before."""
    limit = tolerance(recipe.edge_allowance)
    mask = flaws(edge.reach, edge.course, limit, under_way=under_way)
    if not mask.any():
        return None
    # Back from columns that count from the edge's side to the frame's own.
    mask = mask[:, :: -1 if edge.side % 2 else 1]
    start = (shape[edge.side < TOP] - mask.shape[1]) * (edge.side % 2)
    regions = Regions(mask if edge.side < TOP else mask.T)
    inward, along = edge.reach - edge.course, regions.boxes[:, 1::2] if edge.side < TOP else regions.boxes[:, ::2]
    depths, notched = np.array([(np.abs(inward[a:b]).max(), inward[a:b].max() > 0) for a, b in along.tolist()]).T
    # A burr is product where there should be background.
    contrasts = np.where(notched, edge.contrast, 1 / max(1 + edge.contrast, 0.1) - 1)
    scores = np.minimum(1 + depths / limit, _WORST)
    return Scored(regions, contrasts, scores, (start, 0) if edge.side < TOP else (0, start))
