"""Name the marks that all good images share. They are learnt as normal, so someone should have a look."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from flawmap.calibration.sources import Seen
from flawmap.detectors.detection import THRESHOLD
from flawmap.imaging.columns import lines
from flawmap.imaging.regions import Regions

_NEARLY_ALL = 0.9
_MOST_NAMED = 5
_ADVICE = "It is taken for part of the camera or the product: check that it is no defect"


def shared_marks(pattern: Sequence[float], images: Sequence[Seen]) -> Iterator[str]:
    if pattern and (runs := lines(np.array(pattern))):
        columns = [str(run.start + int(np.abs(pattern[run]).argmax())) for run in runs]
        yield f"the good images all show a line at column {_listed(columns)}. {_ADVICE}"
    # Only frames that are cut alike can be laid over each other.
    cuts = [(*(end for span in seen.window for end in (span.start, span.stop)),) for seen in images]
    cut, count = Counter(cuts).most_common(1)[0]
    if count >= _NEARLY_ALL * len(images):
        alike = [seen for seen, own in zip(images, cuts, strict=True) if own == cut]
        regions = Regions(np.mean([seen.survey.marks > THRESHOLD for seen in alike], axis=0) >= _NEARLY_ALL)
        boxes = [alike[0].box(regions.select(np.arange(regions.count) == k)) for k in range(regions.count)]
        if boxes:
            places = [f"x {x0} to {x1}, y {y0} to {y1}" for x0, y0, x1, y1 in boxes]
            yield f"the good images all show a line or mark at {_listed(places, '; ')}. {_ADVICE}"


def _listed(names: list[str], between: str = ", ") -> str:
    more = len(names) - _MOST_NAMED
    return between.join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
