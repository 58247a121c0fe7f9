"""Defects as COCO JSON, for labelling tools."""

import json
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.decoding.images import read_mask
from flawmap.records.defect import Defect
from flawmap.records.result import OK
from flawmap.store.records import Record


def coco_json(records: Iterable[tuple[Path, Record]]) -> bytes:
    """From records and their runs' folders. An image that was not inspected is left out: it would read as clean."""
    # A name that was used again shows only its last picture.
    by_time = sorted(enumerate(records), key=lambda item: item[1][1].time or "")
    latest = {(r.file.path if r.file else r.source, r.page or 1): (at, folder, r) for at, (folder, r) in by_time}
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    # Defects of no kind have the first two. A taught name may be one of those, so the kind is part of the key.
    categories: dict[tuple[str | None, str], int] = {(None, "dark defect"): 1, (None, "bright defect"): 2}
    for _, folder, record in sorted(one for one in latest.values() if one[2].status == OK):
        name = f"{record.source}#page={record.page}" if record.page else record.source
        sizes = {"width": record.width, "height": record.height}
        images.append({"id": len(images) + 1, "file_name": name, "page": record.page, **sizes})
        mask = cache(partial(read_mask, folder / (record.mask or "")))
        for d in record.defects:
            x0, y0, x1, y1 = d.box
            filled = _filled(d)
            holed = np.count_nonzero(filled) > d.area and _run_lengths(d, mask())
            outline = holed or [_polygon(filled, (x0, y0))]
            shape = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": d.area, "segmentation": outline, "iscrowd": 0}
            category = categories.setdefault((d.kind, d.kind or f"{d.polarity} defect"), len(categories) + 1)
            ids = {"id": len(annotations) + 1, "image_id": len(images), "category_id": category}
            annotations.append({**ids, **shape, "score": d.score, "kind": d.kind, "confidence": d.confidence})
    listed = [{"id": number, "name": name} for (_, name), number in categories.items()]
    info = {"description": "Defects outlined by flawmap, not checked by a person", "format_version": 1}
    document = {"info": info, "licenses": [], "images": images, "annotations": annotations, "categories": listed}
    return json.dumps(document).encode()


def _filled(defect: Defect) -> Array:
    """All that its outline encloses, within its box."""
    x0, y0, x1, y1 = defect.box
    canvas = np.zeros((y1 - y0, x1 - x0), np.uint8)
    return cv2.fillPoly(canvas, [np.subtract(defect.outline, (x0, y0)).astype(np.int32)], 1)


def _polygon(filled: Array, corner: tuple[int, int]) -> list[int]:
    """COCO's polygons run along the edges of pixels, and ours through their centres."""
    contour = cv2.findContours(filled.repeat(2, 0).repeat(2, 1), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0][:, 0]
    corners = (contour + 1) // 2 + corner
    return corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)].ravel().tolist()


def _run_lengths(defect: Defect, mask: Array) -> dict[str, object] | None:
    """COCO's other form, which can have holes: the lengths of runs down the columns, the first of them unmarked.

    A defect at another threshold than the run's may not be in the mask.
    """
    (x0, y0, x1, y1), (x, y) = defect.box, defect.outline[0]
    labels = cv2.connectedComponents(mask[y0:y1, x0:x1].astype(np.uint8))[1]
    columns = np.zeros((x1 - x0, len(mask)), bool)
    columns[:, y0:y1] = (labels == labels[y - y0, x - x0]).T
    if not mask[y, x] or np.count_nonzero(columns) != defect.area:
        return None
    changes = np.flatnonzero(np.diff(columns.ravel(), prepend=False, append=False)) + x0 * len(mask)
    return {"size": mask.shape, "counts": np.diff(changes, prepend=0, append=mask.size).tolist()}
