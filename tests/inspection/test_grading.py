import pytest

import flawmap
from flawmap import Recipe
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
