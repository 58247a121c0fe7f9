import pickle
import unicodedata

import numpy as np
import pytest

import flawmap
from flawmap import ImageError, Recipe, SettingError, pretrained
from flawmap.synthetic import Surface
from flawmap.teaching import TeachingWarning
from tests.calibration.products import builtin, good
from tests.conftest import save
from tests.teaching.coils import draw

pytestmark = pytest.mark.usefixtures("network")


def counts(recipe):
    return {kind.name: kind.examples for kind in recipe.teaching.kinds}


def with_one(kind, seed=0):
    draw(surface := Surface(200, 200, seed=seed + 500), kind, (100, 100), np.random.default_rng(seed))
    return surface


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("drawn", "kind", "verdict"),
    [("scratch", "scratch", "hold"), ("pit", "pit", "hold"), ("water", "water", "pass"), ("patch", None, "hold")],
)
def test_a_defect_gets_its_kind_or_none(taught, drawn, kind, verdict, seed):
    result = flawmap.segment(with_one(drawn, seed).pixels(), recipe=taught)
    (defect,) = result.defects
    assert (defect.kind, result.verdict, result.score > result.threshold) == (kind, verdict, verdict == "hold")
    assert flawmap.classify(defect.crop, recipe=taught) == (kind, defect.confidence)
    assert (defect.confidence >= 0.5) == (kind is not None)


@pytest.mark.parametrize(("radius", "contrast"), [(25, -50), (60, -50), (10, -110)])
def test_a_far_larger_or_stronger_drop_counts(taught, radius, contrast):
    assert flawmap.segment(Surface().drop((128, 128), radius, contrast).pixels(), recipe=taught).verdict == "hold"


@pytest.mark.parametrize("kind", ["pit", "scratch", "patch"])
@pytest.mark.parametrize("apart", [14, 20, 26, 31])
def test_a_defect_beside_a_drop_does_not_pass_as_it(taught, kind, apart):
    draw(surface := with_one("water", apart), kind, (100 + apart, 100), np.random.default_rng(apart))
    assert flawmap.segment(surface.pixels(), recipe=taught).verdict == "hold"


def test_the_grey_scale_changes_no_name(taught):
    pixels = with_one("water").pixels()
    for form in (pixels.astype(np.uint16) * 16, pixels / 255, np.dstack([pixels] * 3)):
        assert [d.kind for d in flawmap.segment(form, recipe=taught).defects] == ["water"]


def test_a_saved_and_a_pickled_recipe_name_alike(taught, examples, tmp_path):
    taught.save(tmp_path / "r.toml")
    assert Recipe.load(tmp_path / "r.toml") == taught
    crop = save(tmp_path / "crop.png", examples["pit"][0])
    assert (
        len(
            {
                flawmap.classify(crop, recipe=r)
                for r in (taught, tmp_path / "r.toml", pickle.loads(pickle.dumps(taught)))
            }
        )
        == 1
    )


def test_teaching_in_steps_equals_teaching_at_once_and_needs_no_download(taught, examples, monkeypatch):
    first = flawmap.teach({kind: crops[:5] for kind, crops in examples.items()}, harmless=["water"])
    monkeypatch.setattr(pretrained, "locate", None)
    second = flawmap.teach({kind: crops[3:] for kind, crops in examples.items()}, recipe=first)
    assert second.teaching.kinds == taught.teaching.kinds
    crop = flawmap.segment(with_one("pit").pixels()).defects[0].crop
    assert flawmap.classify(crop, recipe=second)[1] == pytest.approx(flawmap.classify(crop, recipe=taught)[1], abs=0.02)
    moved = flawmap.teach({"dent": examples["pit"][:4]}, recipe=second)
    assert counts(moved) == {"scratch": 10, "pit": 6, "water": 10, "dent": 4}
    assert counts(flawmap.teach({"pit": examples["pit"]}, recipe=second, anew=True)) == {"pit": 10}


def test_teaching_and_calibration_keep_each_other(taught, examples):
    calibrated = builtin([good(seed).pixels() for seed in range(20)], recipe=taught)
    assert calibrated.teaching == taught.teaching
    again = flawmap.teach({"dent": examples["pit"][:1]}, recipe=calibrated.replace(min_area=7))
    assert (again.model, again.min_area, again.harmless) == (calibrated.model, 7, {"water"})
    result = flawmap.segment(good(77).pit((60, 40), 6, -60).pixels(), recipe=calibrated)
    assert [defect.kind for defect in result.defects] == ["pit"]


def test_one_example_of_each_kind_names_but_cannot_be_harmless(examples):
    single = {kind: crops[:1] for kind, crops in examples.items()}
    assert flawmap.classify(examples["water"][1], recipe=flawmap.teach(single)).kind == "water"
    with pytest.raises(SettingError, match=r"^water needs 3 examples"):
        flawmap.teach(single, harmless=["water"])


def test_one_harmless_kind_alone_lets_no_other_through(examples):
    with pytest.warns(TeachingWarning, match="real defects too"):
        recipe = flawmap.teach({"water": examples["water"][:7]}, harmless="water")
    named = {
        kind: [flawmap.classify(crop, recipe=recipe).kind for crop in crops[7:]] for kind, crops in examples.items()
    }
    assert ("water" in named["water"], {*named["pit"], *named["scratch"]}) == (True, {None})


def test_a_pit_among_the_drops_lets_no_pit_through(examples):
    mixed = examples | {"water": examples["water"] + examples["pit"][:1], "pit": examples["pit"][1:]}
    recipe = flawmap.teach(mixed, harmless=["water"])
    assert {flawmap.classify(crop, recipe=recipe).kind for crop in examples["pit"]} == {"pit"}


def test_crops_that_cannot_be_used_are_named_and_left_out(examples, tmp_path):
    (tmp_path / "cut.png").write_bytes(b"\x89PNG")
    pits, scratches = examples["pit"][:4], examples["scratch"][:3]
    odd = [tmp_path / "cut.png", pits[0][:5], np.ones((64, 64)), np.zeros((9, 5000)), pits[1].copy(), scratches[0]]
    with pytest.warns(TeachingWarning) as caught:
        assert counts(flawmap.teach({"scratch": scratches, "pit": pits + odd})) == {"scratch": 2, "pit": 4}
    causes = ["cut.png", "64 x 5 pixels", "same value", "5000 x 9", "two names", "count once"]
    assert [cause in str(one.message) for cause, one in zip(causes, caught, strict=True)] == [True] * 6


@pytest.mark.parametrize("shape", [(8, 8), (9, 700), (300, 41, 3)])
def test_crops_of_any_shape_get_an_answer(taught, shape):
    assert (
        flawmap.classify(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8), recipe=taught).kind is None
    )


def test_wrong_calls_are_plain_errors(taught, examples, tmp_path, monkeypatch):
    pits = {"pit": examples["pit"][:3]}
    rules = Recipe(rules=[{"verdict": "reject", "kind": "pitt"}])
    for why, given, options in (
        ("no labelled examples", {}, {}),
        ("has no examples", {"pit": []}, {}),
        ("must be text", {" ": examples["pit"]}, {}),
        ("the kinds are pit", pits, {"harmless": ["water"]}),
        ("names the kind 'pitt'", pits, {"recipe": rules}),
    ):
        with pytest.raises(SettingError, match=why):
            flawmap.teach(given, **options)
    with pytest.raises(SettingError, match="taught no kinds"):
        flawmap.classify(examples["pit"][0], recipe=Recipe())
    with pytest.raises(ImageError, match=r"tiny\.png.*4 x 4"):
        flawmap.classify(save(tmp_path / "tiny.png", examples["pit"][0][:4, :4]), recipe=taught)
    monkeypatch.setenv(pretrained.VARIABLE, str(tmp_path))
    with pytest.raises(SettingError, match="flawmap model --out"):
        flawmap.teach(pits)


def test_accents_match_however_they_are_stored(examples):
    apart, joined = (unicodedata.normalize(form, "érafle") for form in ("NFD", "NFC"))
    recipe = flawmap.teach(
        {apart: examples["scratch"][:3]}, recipe=Recipe(rules=[{"verdict": "reject", "kind": apart}])
    )
    assert counts(recipe) == {joined: 3}


@pytest.mark.parametrize(("name", "right", "let_through"), [("neu", 0.95, 0.8), ("x-sdd", 0.85, 0.7)])
def test_real_classes(data, name, right, let_through):
    files = {folder.name: sorted(folder.iterdir()) for folder in sorted((data / "classes" / name).iterdir())}
    harmless = list(files)[1]
    recipe = flawmap.teach({kind: paths[::3][:10] for kind, paths in files.items()}, harmless=[harmless])
    named = {
        kind: [flawmap.classify(path, recipe=recipe).kind for path in paths[1::3]] for kind, paths in files.items()
    }
    shares = {kind: own.count(kind) / len(own) for kind, own in named.items()}
    assert np.mean(list(shares.values())) >= right
    assert shares[harmless] >= let_through
    assert not any(harmless in own for kind, own in named.items() if kind != harmless)
