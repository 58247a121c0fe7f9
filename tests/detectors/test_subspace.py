import cv2
import numpy as np
import pytest

import flawmap
from flawmap.detectors.subspace.model import Model
from flawmap.synthetic import Surface
from tests.conftest import f1


def sheet(seed, height=128):
    return Surface(height, 160, seed=seed, vignette=0)


# Built-in features do not tell such fine textures apart.
pretrained_only = pytest.mark.parametrize("recipe", ["pretrained"], indirect=True)


@pytest.fixture(scope="module", params=["builtin", "pretrained"])
def recipe(request):
    if request.param == "pretrained":
        request.getfixturevalue("network")
    return flawmap.calibrate([sheet(seed).pixels() for seed in range(20)], features=request.param, line_speed=20)


def stream(pixels, recipe, height=500, **settings):
    line = flawmap.LineScan(recipe, threads=2, **settings)
    found = [defect for top in range(0, len(pixels), height) for defect in line.push(pixels[top : top + height])]
    found += line.finish()
    assert not line.not_inspected
    return found


@pytest.mark.parametrize(
    "draw",
    [
        lambda s: s.scratch((80, 60), 90, 30, -45, 3),
        lambda s: s.scratch((80, 60), 120, 100, 70, 2),
        lambda s: s.patch((70, 60), 25, -60),
        lambda s: s.pit((90, 40), 5, -70),
    ],
)
@pytest.mark.parametrize("seed", [41, 42])
def test_a_defect_is_outlined_once_with_no_halo(recipe, draw, seed):
    surface = draw(sheet(seed))
    result = flawmap.segment(surface.pixels(), recipe=recipe)
    assert len(result.defects) == 1
    assert f1(result.mask, surface.truth) > 0.75


def turned_grain(seed):
    """A patch whose grain runs across, with the same brightness and contrast."""
    surface = sheet(seed)
    surface.truth[40:90, 50:110] = True
    surface.values[40:90, 50:110] = Surface(60, 50, seed=seed + 1, vignette=0).values.T
    return surface


@pretrained_only
def test_a_defect_that_is_no_mark_gets_an_outline(recipe):
    surface = turned_grain(50)
    assert flawmap.segment(surface.pixels()).verdict == "pass"
    result = flawmap.segment(surface.pixels(), recipe=recipe)
    assert result.verdict == "hold"
    assert (result.mask & surface.truth).sum() > 0.7 * result.mask.sum()


def test_bit_depth_and_a_hot_pixel_change_nothing(recipe):
    pixels = sheet(43).scratch((80, 60), 90, 30, -25).pixels()
    plain, hot = flawmap.segment(pixels, recipe=recipe), pixels.astype(np.uint16) * 16
    hot[10, 140] = 65535
    for other in (pixels.astype(np.uint16) * 257, np.dstack([pixels] * 3), pixels / 255, hot):
        result = flawmap.segment(other, recipe=recipe)
        # What lay under the hot pixel is lost, which may tip one pixel of an outline.
        assert (result.mask != plain.mask).sum() <= (other is hot)
        assert result.score == pytest.approx(plain.score, rel=0.05)


def test_settings_only_take_defects_away(recipe):
    pixels = sheet(44).scratch((50, 60), 70, 80, 50).patch((120, 40), 10, -30).pit((120, 100), 4, -30).pixels()
    every = flawmap.segment(pixels, recipe=recipe)
    assert len(every.defects) == 3
    for threshold in (0.6, *(defect.score for defect in every.defects)):
        result = flawmap.segment(pixels, recipe=recipe, threshold=threshold)
        assert [d for d in result.defects if d.score > 1] == [d for d in every.defects if d.score > threshold]
        assert (result.score > threshold) == bool(result.defects)
    assert flawmap.segment(pixels, recipe=recipe, polarity="bright").defects == tuple(
        d for d in every.defects if d.contrast > 0
    )
    assert flawmap.segment(pixels, recipe=recipe, min_area=60).defects == tuple(
        d for d in every.defects if d.area >= 60
    )


def test_a_strip_gives_the_same_defects_in_blocks_of_any_height(recipe):
    pixels = sheet(45, 2300).scratch((80, 1024), 200, 80, -30).pit((40, 2000), 5, -40).pixels()
    for thorough in (False, True):
        found = stream(pixels, recipe, 2300, thorough=thorough)
        assert len(found) == 2
        assert stream(pixels, recipe, 77, thorough=thorough) == found


@pretrained_only
def test_only_a_thorough_strip_sees_what_is_no_mark(recipe):
    strip = sheet(46, 1100)
    strip.values[500:628] = turned_grain(50).values
    assert not stream(strip.pixels(), recipe)
    assert all(520 < defect.centroid[1] < 610 for defect in stream(strip.pixels(), recipe, thorough=True) or [None])


def test_candidates_beyond_the_budget_stand_on_their_own_score(recipe, monkeypatch):
    strip, judged = sheet(47, 1000), []
    for row in range(20, 1000, 25):
        strip.pit((20 + row % 120, row), 5, -19)
    judge = Model.judge
    monkeypatch.setattr(
        Model, "judge", lambda self, crops, marks: judged.append(len(marks)) or judge(self, crops, marks)
    )
    found = stream(strip.pixels(), recipe)
    assert judged == [np.ceil(recipe.model.budget * 0.16)]
    unjudged = stream(strip.pixels(), None, threshold=recipe.model.budgeted.marks)
    assert len(unjudged) > 2 * judged[0]
    assert len({d.box for d in unjudged} - {d.box for d in found}) <= judged[0]


def test_other_lighting_alone_is_not_another_product():
    recipe = flawmap.calibrate([Surface(128, 160, seed=seed).pixels() for seed in range(20)], features="builtin")
    assert flawmap.segment(Surface(128, 160, seed=50, level=90).pixels(), recipe=recipe).verdict == "pass"


def test_colour_and_faint_sixteen_bit_products():
    def colour(surface):
        return (surface.values[..., None] * [1.2, 1, 0.7]).round().astype(np.uint8)

    def faint(surface):
        return (30_000 + 8 * surface.values).astype(np.uint16)

    for camera in (colour, faint):
        recipe = flawmap.calibrate([camera(sheet(seed)) for seed in range(19)], features="builtin")
        assert flawmap.segment(camera(sheet(30)), recipe=recipe).verdict == "pass"
        flawed = camera(sheet(31).scratch((80, 60), 90, 30, -30) if camera is faint else sheet(31))
        if camera is colour:
            flawed = flawed + cv2.circle(np.zeros_like(flawed), (80, 60), 15, (0, 0, 25), -1)
        assert flawmap.segment(flawed, recipe=recipe).mask[60, 80]


def test_a_part_that_shifts_and_turns_on_a_table():
    def on_table(surface, seed):
        random = np.random.default_rng(seed)
        pose = cv2.getRotationMatrix2D((80, 64), random.uniform(-4, 4), 1)
        pose[:, 2] += random.uniform(24, 40, 2)
        part, cover = (cv2.warpAffine(plane, pose, (224, 192)) for plane in (surface.values, np.ones((128, 160))))
        return (part + (1 - cover) * random.normal(20, 1.5, cover.shape)).round().astype(np.uint8)

    recipe = flawmap.calibrate([on_table(sheet(seed), seed) for seed in range(20)], features="builtin")
    assert {flawmap.segment(on_table(sheet(seed), seed), recipe=recipe).verdict for seed in range(30, 40)} == {"pass"}
    for flawed in (
        sheet(41).scratch((80, 60), 60, 30, -40),
        sheet(42).pit((80, 60), 6, -60),
        sheet(43).patch((80, 60), 20, -40),
    ):
        assert len(flawmap.segment(on_table(flawed, 50), recipe=recipe).defects) == 1
