"""Follow a strip's edges from band to band, since a notch may be longer than any of them."""

from dataclasses import astuple, replace

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import threshold
from flawmap.imaging.edges import Course
from flawmap.imaging.product import LEFT, RIGHT, Edge, tolerance
from flawmap.inspection.notches import find_notches
from flawmap.records.recipe import Recipe
from flawmap.strip.bands import Band
from flawmap.strip.pieces import Pieces


def with_notches(band: Band, pixels: Array, courses: dict[str, list[float]], recipe: Recipe) -> Band:
    """The band with its edges' flaws among its pieces. `pixels` are its own rows, and `courses` the last band's."""
    if not len(band.edges):
        return band
    limit, width = tolerance(recipe.edge_allowance), pixels.shape[1]
    pieces, sides, followed = band.pieces, band.edges.copy(), {}
    for side, reach, contrast in band.margins:
        course = Course(*courses[str(side)]) if str(side) in courses else Course.at_head(reach, limit)
        under_way = abs(course.last - course.place) > limit
        edge = Edge(side, reach, course.follow(reach, limit), contrast)
        sides[:, side], followed[str(side)] = (
            width - edge.course if side == RIGHT else edge.course,
            list(astuple(course)),
        )
        if notches := find_notches(edge, pixels.shape, recipe, under_way=under_way):
            deep = notches.only(notches.scores.astype(float) > threshold(recipe))
            pieces += Pieces.of(deep, pixels, band.start, sides, recipe)
    lefts, _, rights, _ = band.pieces.measures.boxes.T
    for side, marked in ((LEFT, lefts == 0), (RIGHT, rights == width)):
        # Sound product up to the frame's side: a margin that begins abruptly after it is a notch.
        if str(side) not in followed and not marked.any():
            followed[str(side)] = list(astuple(Course(0)))
    if band.margins:
        rows = np.rint(pieces.measures.centroids[:, 1]).astype(int) - band.start
        pieces = replace(pieces, measures=replace(pieces.measures, edges=sides[rows]))
    return replace(band, pieces=pieces, edges=sides, margins=[], courses=followed)
