"""One file a method. Each has `detect(picture, recipe) -> Detection`."""

from importlib import import_module

from flawmap._threads import one_blas_thread
from flawmap.imaging.picture import Picture
from flawmap.methods.detection import Detection
from flawmap.recipe import Recipe


def detect(picture: Picture, recipe: Recipe) -> Detection:
    """Run the recipe's method, and load no other."""
    method = import_module(f"flawmap.methods.{recipe.method.replace('-', '_')}")
    with one_blas_thread():
        return method.detect(picture, recipe)
