import pytest

import flawmap
from tests.strip.test_scanner import stream
from tests.teaching.coils import KINDS, coil, true_kind


@pytest.fixture(scope="session")
def examples():
    """Ten crops of each kind, as they were detected."""
    pixels, truth = coil(1)
    found = stream(pixels)[0]
    return {kind: [d.crop for d in found if true_kind(d.centroid, truth) == kind] for kind in KINDS}


@pytest.fixture(scope="session")
def taught(network, examples):
    return flawmap.teach(examples, harmless=["water"])
