"""Find and outline surface defects with no labels and no GPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from flawmap._version import __version__
from flawmap.errors import FlawmapError, ImageError, SettingError

if TYPE_CHECKING:
    from flawmap import lowrank
    from flawmap.calibration import calibrate
    from flawmap.evaluation import evaluate
    from flawmap.inspection.segmentation import segment
    from flawmap.naming.namer import classify
    from flawmap.records.defect import Defect
    from flawmap.records.recipe import Recipe
    from flawmap.records.result import Result
    from flawmap.strip import LineScan
    from flawmap.teaching import teach

__all__ = [
    "Defect",
    "FlawmapError",
    "ImageError",
    "LineScan",
    "Recipe",
    "Result",
    "SettingError",
    "__version__",
    "calibrate",
    "classify",
    "evaluate",
    "lowrank",
    "segment",
    "teach",
]

# Loaded on first use, so that `flawmap --help` does not wait for NumPy and numba.
_HOMES = {
    "Defect": "records.defect",
    "LineScan": "strip",
    "Recipe": "records.recipe",
    "Result": "records.result",
    "calibrate": "calibration",
    "classify": "naming.namer",
    "evaluate": "evaluation",
    "teach": "teaching",
    "segment": "inspection.segmentation",
}


def __getattr__(name: str) -> object:
    if name == "lowrank":
        return import_module("flawmap.lowrank")
    if name in _HOMES:
        return getattr(import_module(f"flawmap.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'flawmap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
