import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flawmap
from flawmap import Recipe, SettingError
from tests.conftest import save


@given(
    st.none() | st.floats(0, 1e9),
    st.integers(1, 10**6),
    st.sampled_from(["dark", "bright", "both"]),
    st.none() | st.just((0, 5, 10, 20)),
    st.none() | st.floats(1, 3),
)
def test_a_saved_recipe_loads_unchanged(tmp_path_factory, threshold, min_area, polarity, roi, rho):
    recipe = Recipe().replace(threshold=threshold, min_area=min_area, polarity=polarity, roi=roi, rho=rho)
    path = tmp_path_factory.getbasetemp() / "recipe.toml"
    recipe.save(path)
    assert Recipe.load(path) == recipe


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"# threshold = 2\n", "empty"),
        (b'other_defects = "pass"', "needs rules"),
        (b"treshold = 2", "unknown key 'treshold'"),
        (b"[dlmd]\ngamma = 2", "unknown key 'dlmd.gamma'"),
        (b"threshold = 1,5", "line 1"),
        (b"threshold = nan", "threshold"),
        (b"format_version = 3", "format_version is 3"),
        (b"roi = [5, 5, 1, 1]", "roi"),
        ("threshold = 2".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_recipe_names_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(SettingError, match=f"r.toml: .*{message}"):
        Recipe.load(tmp_path / "r.toml")


def test_a_recipe_from_a_windows_editor_with_a_mask_beside_it(tmp_path, flawed):
    roi = np.zeros(flawed.truth.shape, np.uint8)
    roi[:, 120:] = 1
    save(tmp_path / "région.png", roi)
    (tmp_path / "r.toml").write_bytes('threshold = 1.2\r\nroi = "région.png"\r\n'.encode("utf-8-sig"))
    result = flawmap.segment(flawed.pixels(), recipe=tmp_path / "r.toml")
    assert (result.verdict, result.threshold) == ("pass", 1.2)
    assert np.array_equal(result.inspected, roi)
