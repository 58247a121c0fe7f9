"""The detectors, and the one place that knows them by name."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from flawmap._jit import load_pixel_loops
from flawmap._threads import one_blas_thread
from flawmap.detectors.detection import Detection
from flawmap.errors import SettingError
from flawmap.imaging.picture import Picture
from flawmap.records.recipe import Recipe

if TYPE_CHECKING:
    from flawmap.detectors.subspace.learner import Glance as Glance
    from flawmap.detectors.subspace.learner import Learner as Learner
    from flawmap.detectors.subspace.model import Model as Model
    from flawmap.detectors.subspace.survey import Survey as Survey


@dataclass(frozen=True)
class Detector:
    """A way to find defects. Its module is loaded on first use, and has `detect(picture, recipe)`.

    Attributes:
        module: Where it is, below this package.
        absolute: Its score means the same on every image. Only such a detector can pass a clean image, follow a
            strip, or have its results graded again by another threshold. Its `detect` also takes `endless`.
    """

    module: str
    absolute: bool = False

    @property
    def heat_scale(self) -> float:
        """The value of the score map that gets the brightest colour."""
        return 2.0 if self.absolute else 1.0

    def get_ready(self) -> None:
        """Load its code now, and compile it if this machine has not yet."""
        import_module(f"{__name__}.{self.module}")
        load_pixel_loops()

    def detect(self, picture: Picture, recipe: Recipe, **options: bool) -> Detection:
        with one_blas_thread():
            return import_module(f"{__name__}.{self.module}").detect(picture, recipe, **options)


_MARKS = Detector("marks.detector", absolute=True)
_SUBSPACE = Detector("subspace.detector", absolute=True)
_ZONED = Detector("zoned", absolute=True)


def for_recipe(recipe: Recipe) -> Detector:
    if recipe.method == "default":
        return _SUBSPACE if recipe.model else _ZONED if recipe.normal else _MARKS
    if recipe.calibration or recipe.model:
        raise SettingError(f"this recipe was calibrated for the default method, not for {recipe.method}")
    return Detector(f"papers.{recipe.method.replace('-', '_')}")


def learner(recipe: Recipe, network: Path | None) -> "Learner":
    """What fits the recipe's method to good images: on a pretrained network's features, or else on built-in ones."""
    if recipe.method != "default":
        raise SettingError(f"only the default method can be calibrated, not {recipe.method}")
    from flawmap.detectors.subspace.learner import Learner

    return Learner(network)
