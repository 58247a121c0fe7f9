from dataclasses import replace

import pytest

import flawmap
from flawmap import Recipe
from flawmap.inspection.grading import grade
from flawmap.synthetic import Surface

PIXELS = Surface().pit((10, 30), 5, -50).pit((120, 60), 5, -50).scratch((150, 180), 100, 0, 50).pixels()


@pytest.mark.parametrize(
    ("rule", "fires"),
    [
        ({"min_length_mm": 45}, True),
        ({"min_length_mm": 55}, False),
        ({"min_length": 50, "polarity": "dark"}, False),
        ({"min_area_mm2": 40}, True),
        ({"min_score": 50}, False),
        ({"zone": (0, 0.1)}, True),
        ({"zone": (0.9, 1)}, False),
        ({"max_length": 8, "count": 2}, True),
        ({"max_length": 4}, False),
        ({"min_area": 30, "max_area": 100}, False),
        ({"max_area_mm2": 15, "max_length_mm": 7}, True),
        ({"max_score": 1}, False),
        ({"min_contrast": 0.3, "polarity": "dark"}, True),
        ({"min_contrast": 0.6}, False),
        ({"max_contrast": 0.1}, False),
        ({"min_length": 50, "angle": (170, 10)}, True),
        ({"min_length": 50, "angle": (0, 180)}, True),
        ({"min_length": 50, "angle": (10, 170)}, False),
        ({"count": 3}, True),
        ({"count": 2, "per_metres": 0.1}, True),
        ({"count": 3, "per_metres": 0.1}, False),
    ],
)
def test_each_condition(rule, fires):
    rules = [{"verdict": "reject", "name": "mine", **rule}]
    recipe = Recipe(pixel_size={"across": 0.5, "along": 1}, rules=rules, other_defects="pass")
    result = flawmap.segment(PIXELS, recipe=recipe)
    assert (result.verdict, result.reason.startswith("mine: ")) == ("reject" if fires else "pass", fires)


@pytest.mark.parametrize(
    ("head", "verdict"),
    [("", "hold"), ("format_version = 2", "hold"), ("format_version = 1", "pass"), ('other_defects = "pass"', "pass")],
)
def test_a_defect_that_breaks_no_rule_is_held_unless_the_recipe_says_otherwise(tmp_path, head, verdict):
    path = tmp_path / "r.toml"
    path.write_text(f'{head}\n[[rules]]\nverdict = "reject"\nmin_length = 500')
    assert flawmap.segment(PIXELS, recipe=path).verdict == verdict
    Recipe.load(path).save(path)
    assert flawmap.segment(PIXELS, recipe=path).verdict == verdict


def test_the_angle_is_the_surfaces_when_pixels_are_not_square():
    pixels = Surface().scratch((128, 128), 120, 45, 50).pixels()
    (defect,) = flawmap.segment(pixels, pixel_size={"across": 0.5, "along": 2}).defects
    assert (defect.id, defect.angle) == (1, pytest.approx(75.96, abs=1))  # The arctangent of 4.


def test_the_worst_rule_decides():
    result = flawmap.segment(PIXELS, rules=[{"verdict": "hold"}, {"verdict": "reject", "min_length": 50}])
    assert (result.verdict, result.reason) == ("reject", "rule 2: 1 defect; rule 1: 3 defects")


def test_a_rule_in_millimetres_needs_a_pixel_size():
    with pytest.raises(flawmap.SettingError, match="pixel_size"):
        flawmap.segment(PIXELS, rules=[{"verdict": "hold", "min_length_mm": 5}])


@pytest.mark.parametrize(("longest", "verdict"), [(10, "hold"), (200, "pass")])
def test_a_pass_rule_excuses_only_what_meets_it_and_yields_to_other_rules(longest, verdict):
    excuse = {"verdict": "pass", "max_length": longest}
    assert flawmap.segment(PIXELS, rules=[excuse]).verdict == verdict
    assert flawmap.segment(PIXELS, rules=[excuse, {"verdict": "reject", "min_length": 50}]).verdict == "reject"


KINDS = [{"name": "water", "harmless": True, "examples": 5}, {"name": "pit", "examples": 5}]
TEACHING = {"sha256": "0" * 64, "kinds": KINDS, "crop_side": 64, "budget": 1}


@pytest.mark.parametrize(
    ("name", "rule", "others", "verdict"),
    [
        (("water", 0.9), {"verdict": "reject"}, "hold", "pass"),
        (("water", 0.9), {"verdict": "hold", "kind": "water"}, "hold", "hold"),
        (("pit", 0.6), {"verdict": "reject", "kind": ["water", "pit"]}, "hold", "reject"),
        (("pit", 0.9), {"verdict": "pass", "kind": "pit"}, "hold", "pass"),
        (("pit", 0.7), {"verdict": "pass", "kind": "pit"}, "hold", "hold"),
        ((None, 0.3), {"verdict": "pass", "kind": "pit"}, "hold", "hold"),
        ((None, 0.3), {"verdict": "reject", "kind": "pit"}, "pass", "hold"),
        ((None, None), {"verdict": "reject", "kind": "pit"}, "pass", "hold"),
        ((None, 0.3), {"verdict": "reject", "kind": "pit", "min_length": 500}, "pass", "pass"),
    ],
)
def test_rules_and_kinds(name, rule, others, verdict):
    defect = replace(flawmap.segment(PIXELS).defects[0], kind=name[0], confidence=name[1])
    assert grade([defect], Recipe(teaching=TEACHING, rules=[rule], other_defects=others))[0] == verdict


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        ({"verdict": "pass"}, "needs a condition"),
        ({"verdict": "pass", "max_area": 9, "count": 2}, "no count"),
        ({"verdict": "hold", "min_area": 9, "max_area": 5}, "above max_area"),
        ({"verdict": "hold", "angle": (0, 200)}, "within 0 to 180"),
        ({"verdict": "hold", "kind": "pit"}, "was taught none"),
    ],
)
def test_a_rule_that_could_not_work_is_refused(rule, why):
    with pytest.raises(flawmap.SettingError, match=why):
        flawmap.segment(PIXELS, rules=[rule])
