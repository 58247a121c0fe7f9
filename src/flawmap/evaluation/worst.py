"""Choose the images that show most plainly where methods go wrong."""

from collections.abc import Sequence

import numpy as np

from flawmap._arrays import Array
from flawmap.evaluation.summary import COLUMNS

_ROWS, _FALSE_ALARMS = 10, 4  # Of the sheet, and of those for false alarms unless there are few misses.


def worst_images(tables: Sequence[Array]) -> dict[int, str]:
    """Their places and faults: the misses, then the false alarms, each worst first. Each method has a table."""
    column = dict(zip(COLUMNS, np.transpose(tables), strict=True))
    # Methods score on different scales, so their ranks are averaged.
    ranks = column["score"].argsort(axis=0, kind="stable").argsort(axis=0).mean(axis=1)
    escapes, found, f1 = (column[name].mean(axis=1) for name in ("escapes", "images_found", "f1"))
    flagged = np.maximum(column["false_alarm_rate"], column["stopped"]).mean(axis=1)
    defective = column["defective"][:, 0] > 0
    misses = [at for at in np.lexsort((ranks, f1, found, -escapes)).tolist() if defective[at]]
    alarms = [at for at in np.lexsort((-ranks, -flagged)).tolist() if flagged[at] > 0]
    faults = np.select([escapes > 0, found < 1], ["escape", "missed"], "worst outline")
    misses = misses[: _ROWS - min(len(alarms), _FALSE_ALARMS)]
    chosen = {at: str(faults[at]) for at in misses} | dict.fromkeys(alarms[: _ROWS - len(misses)], "false alarm")
    return chosen or {int(ranks.argmax()): "no fault"}
