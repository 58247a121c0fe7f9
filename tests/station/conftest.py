import os

import pytest

from flawmap import Recipe
from tests.station.rig import Broker, Played, serving

SCALE = {"pixel_size": {"across": 1, "along": 5}}


@pytest.fixture
def camera():
    return Played()


@pytest.fixture
def station(tmp_path, camera):
    """One live camera, and two products."""
    recipes = {"sheet": Recipe(**SCALE), "coarse": Recipe(min_area=500, **SCALE)}
    with serving(
        tmp_path / "data", {"top": camera}, recipes, cameras=[{"name": "top", "whole_frames": True}]
    ) as client:
        yield client


@pytest.fixture
def broker(tmp_path):
    try:
        with Broker(tmp_path) as running:
            yield running
    except LookupError as error:
        (pytest.fail if "FLAWMAP_REQUIRE_BROKER" in os.environ else pytest.skip)(str(error))
