"""What is left out beside the product must be background, and the edge itself is inspected."""

import json

import numpy as np
import pytest

import flawmap
from flawmap import Recipe
from flawmap.synthetic import Surface
from tests.cli.test_coil import cut
from tests.strip.test_scanner import stream

PLACES = {
    "side": np.s_[:, :128],
    "far side": np.s_[:, -64:],
    "middle": np.s_[:, 128:384],
    "most": np.s_[:, :430],
    "top": np.s_[:300],
}


def on_black(surface, left, right=None):
    """`left` is the margin's width in each row."""
    height, width = surface.values.shape
    x, left = np.arange(width), np.broadcast_to(left, height)[:, None]
    black = Surface(height, width, level=6, noise=1, texture="plain", seed=9).values
    surface.values = np.where((x < left) | (x >= (right or width)), black, surface.values)
    return surface.pixels()


def wander(rows):
    return 90 + 25 * np.sin(np.arange(rows) / 700)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("gain", "offset"), [(1, -40), (1, -70), (1, 60), (0.2, 0), (0.5, 0), (1.6, 0)])
@pytest.mark.parametrize("texture", ["rolled", "weave"])
def test_a_band_with_the_surfaces_grain_never_passes(texture, gain, offset, place):
    surface = Surface(512, 512, texture=texture)
    surface.values[PLACES[place]] = surface.values[PLACES[place]] * gain + offset
    assert flawmap.segment(surface.pixels()).verdict != "pass"
    assert stream(surface.pixels())[1].verdict != "pass"


def test_a_dark_side_with_a_mark_in_it_is_no_margin():
    surface = Surface(512, 512, texture="plain")
    surface.pit((60, 250), 10, -50).values[:, :128] *= 0.2
    result = flawmap.segment(surface.pixels())
    assert (result.verdict, result.inspected.all()) == ("hold", True)


@pytest.mark.parametrize("length", [4, 50, 100, 700, 2500])
@pytest.mark.parametrize("start", [980, 1300])
def test_a_notch_of_any_length_has_its_true_size(start, length):
    left = wander(5000)
    left[start : start + length] += 45
    pixels = on_black(Surface(5000, 400), left)
    for defects in (stream(pixels)[0], flawmap.segment(pixels).defects):
        (notch,) = defects
        assert notch.box[1::2] == pytest.approx((start, start + length), abs=3)
        assert notch.area == pytest.approx(45 * length, rel=0.15)


def test_the_allowance_follows_the_moving_edge():
    left, surface = wander(4000), Surface(4000, 400)
    for y, depth in ((1100, 18), (3300, 18), (3500, 50)):
        surface.pit((int(left[y]) + depth, y), 6, -60)
    left[2000:2050] += 20
    left[2500:2550] += 45
    pixels = on_black(surface, left)
    for allowance, rows in ((0, [1100, 2000, 2500, 3300, 3500]), (30, [2500, 3500])):
        recipe = Recipe(edge_allowance=allowance)
        for defects in (stream(pixels, recipe=recipe)[0], flawmap.segment(pixels, recipe=recipe).defects):
            assert sorted(defect.box[1] for defect in defects) == pytest.approx(rows, abs=2)


@pytest.mark.parametrize("margin", [0, 80])
def test_a_region_of_interest_does_not_move_the_edge(margin):
    pixels = on_black(Surface(1500, 512).pit((297, 1200), 6, -60), margin)
    recipe = Recipe(roi=(200, 0, 400, 1500), pixel_size={"across": 1, "along": 1})
    for (pit,) in (stream(pixels, recipe=recipe)[0], flawmap.segment(pixels, recipe=recipe).defects):
        assert pit.physical.from_edge_mm == pytest.approx(300 - margin, abs=2)


def test_a_coils_inspected_share_leaves_out_margins_and_lost_length(cli, tmp_path):
    frames = cut(on_black(Surface(1500, 400), 100), tmp_path / "in")
    (frames / "frame3.png").unlink()
    cli("coil", frames, "--out", tmp_path / "out")
    share = json.loads((tmp_path / "out/coil.json").read_text())["inspected_share"]
    assert share == pytest.approx(0.75 * 0.8, abs=0.02)


def test_the_black_margins_of_real_strip_are_left_out(data):
    margins = 0
    for path in sorted((data / "severstal/images").iterdir()):
        result = flawmap.segment(path)
        grey = result.image if result.image.ndim == 2 else result.image[..., 0]
        black = grey.max(axis=0) < 0.25 * np.quantile(grey, 0.9)
        for side in (np.s_[:100], np.s_[-100:]):
            if black[side].all():
                margins += 1
                assert not result.mask[:, side].any(), path.name
    assert margins >= 12


def test_real_selvedges_are_not_outlined(data):
    results = [flawmap.segment(path) for path in sorted((data / "fabric/images").glob("*_000_*"))]
    assert np.mean([not result.inspected[:, 0].any() for result in results]) > 0.9
    assert max(result.mask.any(axis=1).mean() for result in results) < 0.75
