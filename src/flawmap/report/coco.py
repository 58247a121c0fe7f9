"""Defects as COCO JSON, for labelling tools."""

import json
from collections.abc import Iterable

import cv2
import numpy as np

from flawmap.records.defect import Defect
from flawmap.store.records import Record

_CATEGORIES = {"dark": 1, "bright": 2}


def coco_json(records: Iterable[Record]) -> bytes:
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for record in (record for record in records if record.width):
        sizes = {"width": record.width, "height": record.height}
        images.append({"id": len(images) + 1, "file_name": record.source, "page": record.page, **sizes})
        for d in record.defects:
            x0, y0, x1, y1 = d.box
            shape = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": d.area, "segmentation": [_polygon(d)], "iscrowd": 0}
            ids = {"id": len(annotations) + 1, "image_id": len(images), "category_id": _CATEGORIES[d.polarity]}
            annotations.append({**ids, **shape, "score": d.score})
    categories = [{"id": number, "name": f"{name} defect"} for name, number in _CATEGORIES.items()]
    info = {"description": "Defects outlined by flawmap, not checked by a person", "format_version": 1}
    document = {"info": info, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
    return json.dumps(document).encode()


def _polygon(defect: Defect) -> list[int]:
    """COCO's polygons run along the edges of pixels, and ours through their centres."""
    x0, y0, x1, y1 = defect.box
    canvas = np.zeros((y1 - y0, x1 - x0), np.uint8)
    cv2.fillPoly(canvas, [np.subtract(defect.outline, (x0, y0)).astype(np.int32)], 1)
    contour = cv2.findContours(canvas.repeat(2, 0).repeat(2, 1), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0][:, 0]
    corners = (contour + 1) // 2 + (x0, y0)
    return corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)].ravel().tolist()
