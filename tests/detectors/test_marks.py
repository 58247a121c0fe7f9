from itertools import pairwise

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import flawmap
from flawmap.imaging.tiles import tiles
from flawmap.synthetic import Surface, samples
from tests.conftest import f1, save


@pytest.mark.parametrize("name", samples())
def test_the_demo_surfaces_are_outlined_to_the_pixel(name):
    surface = samples()[name]
    result = flawmap.segment(surface.pixels())
    if surface.truth.any():
        assert result.verdict == "hold"
        assert f1(result.mask, surface.truth) > 0.8
        assert result.score == result.defects[0].score > result.threshold
    else:
        assert (result.verdict, result.mask.any()) == ("pass", False)
        assert result.score_map.max() < 0.8


@pytest.mark.parametrize("texture", ["plain", "rolled", "brushed", "weave"])
@pytest.mark.parametrize(("size", "noise", "vignette"), [(64, 3, 0), (203, 1, 0.4), (300, 9, 0.2), (1500, 3, 0.4)])
def test_clean_surfaces_pass(texture, size, noise, vignette):
    surface = Surface(size, size + 37, texture=texture, noise=noise, vignette=vignette)
    assert flawmap.segment(surface.pixels()).verdict == "pass"


@pytest.mark.parametrize("angle", [0, 11, 30, 45, 77, 90, 124, 160])
@pytest.mark.parametrize("contrast", [-30, 45])
def test_a_thin_scratch_keeps_its_size(angle, contrast):
    (scratch,) = flawmap.segment(Surface(300, 300).scratch((150.5, 150.5), 200, angle, contrast).pixels()).defects
    assert scratch.length == pytest.approx(200, rel=0.05)
    assert scratch.width == pytest.approx(2, abs=2)
    assert abs((scratch.angle - angle + 90) % 180 - 90) < 1.5
    assert scratch.contrast * contrast > 0


@pytest.mark.parametrize("centre", [(0, 0), (255, 128), (128, 250), (128, 128)])
@pytest.mark.parametrize("contrast", [-45, 45])
def test_a_large_patch_anywhere(centre, contrast):
    surface = Surface().patch(centre, 55, contrast)
    assert f1(flawmap.segment(surface.pixels()).mask, surface.truth) > 0.9


def test_dark_and_bright_together_and_each_alone():
    pixels = Surface().patch((80, 120), 35, -50).scratch((170, 130), 150, 80, 35).pit((220, 30), 4, -35).pixels()

    def found(**settings):
        return sorted(defect.polarity for defect in flawmap.segment(pixels, **settings).defects)

    assert found() == ["bright", "dark", "dark"]
    assert found(polarity="dark") == ["dark", "dark"]
    assert found(polarity="bright") == ["bright"]
    assert found(min_area=60) == ["bright", "dark"]


@pytest.mark.parametrize("size", [100, 128])
def test_a_drawing_without_noise(size):
    pixels = np.full((size, size), 100, np.uint8)
    pixels[5:9, 5:9] = 30
    assert [defect.box for defect in flawmap.segment(pixels).defects] == [(5, 5, 9, 9)]


def test_scattered_nan_pixels_hide_nothing_and_add_nothing(flawed):
    holes = np.random.default_rng(0).random(flawed.truth.shape) < 0.2
    result = flawmap.segment(np.where(holes, np.nan, flawed.values))
    assert f1(result.mask, flawed.truth & ~holes) > 0.9


def test_texture_at_the_same_grey_level():
    surface = Surface(320, 320).roughen((150, 170), 40, 9)
    assert f1(flawmap.segment(surface.pixels()).mask, surface.truth) > 0.7


def test_colour_at_the_same_grey_level():
    pixels = np.dstack([Surface(seed=seed).values for seed in range(3)])
    stain = Surface().patch((120, 100), 28, 1).truth
    pixels[stain] += (14, -7.1, 0)
    assert f1(flawmap.segment(pixels).mask, stain) > 0.7


def test_pits_on_seams_of_a_large_frame_are_each_found_once():
    corner = list(tiles((1999, 8001)))[10].core
    x, y = corner[1].start - 2, corner[0].start - 2
    places = [(x, y), (x, 300), (700, y), (4000, 1995), (7997, 1995), (0, 0)]
    surface = Surface(1999, 8001)
    for place in places:
        surface.pit(place, 4, -39)
    surface.scratch((5500, 1000), 2000, 20, 39)
    scratch, *pits = sorted(flawmap.segment(surface.pixels()).defects, key=lambda defect: -defect.area)
    assert scratch.length == pytest.approx(2000, rel=0.02)
    assert len(pits) == len(places)
    assert all(any(np.hypot(*np.subtract(pit.centroid, place) - 1.5) < 2 for pit in pits) for place in places)


def test_a_flaw_scores_the_same_in_a_crop_and_in_a_large_frame():
    pixels = Surface(1400, 1400).scratch((700, 700), 90, 30, -35).pixels()
    assert flawmap.segment(pixels[600:800, 600:800]).score == pytest.approx(flawmap.segment(pixels).score, rel=0.15)


@pytest.mark.parametrize("level", [3, 250])
@pytest.mark.parametrize("turned", [False, True])
def test_a_margin_and_its_edge_are_no_defect(level, turned):
    surface = Surface(300, 600).pit((300, 150), 5, -45)
    y, x = np.mgrid[:300, :600]
    margin = (x < 70 + 6 * np.sin(y / 60)) | (x > 500 + y / 20)
    pixels = np.where(margin, Surface(300, 600, level=level, noise=1, vignette=0).pixels(), surface.pixels())
    result = flawmap.segment(pixels.T if turned else pixels)
    inspected = result.inspected.T if turned else result.inspected
    assert [defect.area < 40 for defect in result.defects] == [True]
    assert not (inspected & margin).any()
    assert inspected.sum() > 0.92 * (~margin).sum()


def test_a_block_at_the_border_and_a_full_length_band_are_not_margins():
    for window in (np.s_[30:220, :50], np.s_[:, 100:130]):
        surface = Surface()
        surface.values[window] -= 60
        assert flawmap.segment(surface.pixels()).mask[window].mean() > 0.9


@pytest.mark.parametrize(
    ("pixels", "why"),
    [
        (np.full((99, 99), 7), "constant"),
        (Surface(level=300, vignette=0).pixels(), "saturated"),
        (Surface(level=258, vignette=0).pixels(), "saturated"),
        (Surface(level=4, noise=1.5).pixels(), "too dark"),
        (Surface(level=4, noise=1.5).pixels().astype(np.uint16) * 16, "too dark"),
        (np.full((50, 50), np.nan), "nothing to inspect"),
        (np.eye(3), "too small"),
    ],
)
def test_what_cannot_be_inspected_never_passes(pixels, why):
    result = flawmap.segment(pixels)
    assert result.verdict == "not_inspected"
    assert why in result.status


def test_marked_area_never_grows_with_the_threshold():
    surface = Surface().patch((60, 60), 20, -40).pit((200, 50), 4, -22).scratch((150, 190), 120, 10, 18)
    masks = [flawmap.segment(surface.pixels(), threshold=t).mask for t in (0, 0.5, 0.9, 1.2, 2, 4, 50)]
    assert not any((higher & ~lower).any() for lower, higher in pairwise(masks))
    assert len({mask.sum() for mask in masks}) >= 3
    assert not masks[-1].any()


@pytest.mark.parametrize("method", ["default", "dlmd"])
def test_one_picture_in_any_form_gives_the_same_defects(flawed, method):
    grey = flawed.pixels()
    deep, colour = grey.astype(np.uint16), np.dstack([grey] * 3)
    expected = flawmap.segment(grey, method).mask
    forms = [grey[..., None], colour, np.dstack([colour, grey // 2]), deep * 257, deep * 16, grey / 255]
    for form in [*forms, np.asfortranarray(grey), (deep * 257).astype(">u2")]:
        assert np.array_equal(flawmap.segment(form, method).mask, expected)


@pytest.mark.parametrize("order", ["png", "<", ">"])
def test_a_faint_flaw_in_12_bits(tmp_path, order):
    surface = Surface(level=2000, texture="plain", vignette=0).patch((100, 140), 12, 30)
    pixels, path = surface.values.round().astype(np.uint16), tmp_path / "a.tif"
    if order == "png":
        path = save(tmp_path / "a.png", pixels)
    else:
        tifffile.imwrite(path, pixels, byteorder=order)
    assert f1(flawmap.segment(path).mask, surface.truth) > 0.9


@pytest.mark.parametrize("method", ["default", "dlmd"])
def test_nothing_outside_the_region_changes_what_is_inside(flawed, method):
    y, x = np.mgrid[:160, :200]
    roi = np.hypot(x - 85, y - 80) < 72
    pixels = flawed.pixels()
    first = flawmap.segment(pixels, method, roi=roi)
    noisy = flawmap.segment(
        np.where(roi, pixels, np.random.default_rng(0).integers(0, 256, roi.shape, np.uint8)), method, roi=roi
    )
    assert np.array_equal(first.score_map, noisy.score_map)
    assert np.array_equal(first.mask, flawmap.segment(np.where(roi, pixels, np.nan), method).mask)
    assert np.array_equal(first.inspected, roi)
    assert f1(first.mask, flawed.truth) > 0.75


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([(), (1,), (3,), (4,)]),
    st.sampled_from([np.uint8, np.uint16, np.int16, np.int64, np.float16, np.float32, np.float64, bool]),
    st.sampled_from([0, 0.01, 0.5]),
    st.sampled_from([1, -1, 2]),
    st.sampled_from(["default", "dlmd"]),
)
def test_any_array_gives_a_consistent_result(height, width, channels, dtype, holes, stride, method):
    random = np.random.default_rng(height * width)
    pixels = random.normal(40, 30, (height, width, *channels)).clip(-20 * (np.dtype(dtype).kind in "if")).astype(dtype)
    if pixels.dtype.kind == "f":
        pixels[random.random(pixels.shape) < holes] = np.nan
    pixels = pixels[::stride, ::stride]
    pixels.flags.writeable = False
    result = flawmap.segment(pixels, method)
    assert result.mask.shape == result.score_map.shape == pixels.shape[:2]
    assert np.isfinite(result.score_map).all()
    assert result.mask.sum() == sum(defect.area for defect in result.defects)
    assert not (result.mask & ~result.inspected).any()
    assert (result.score > result.threshold) == bool(result.defects)


def test_a_partly_saturated_frame_does_not_pass_for_a_mark_that_the_rules_allow():
    pixels = Surface(level=252, vignette=0).pit((100, 100), 6, -120).pixels()
    assert flawmap.segment(pixels).verdict == "hold"
    lenient = flawmap.Recipe(rules=[{"verdict": "hold", "min_length": 100}], other_defects="pass")
    result = flawmap.segment(pixels, recipe=lenient)
    assert (result.verdict, len(result.defects)) == ("not_inspected", 1)
    assert "saturated" in result.status
