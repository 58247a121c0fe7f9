import pytest

import flawmap
from flawmap.report import write_teaching_page
from tests.browser import LAPTOP, PHONE
from tests.conftest import save
from tests.teaching.coils import coil, true_kind


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_kinds_are_shown_as_text(cli, open_page, network, tmp_path, size):
    (pixels, truth), names = coil(1, 15), {"scratch": "划痕", "pit": "</script><b>pit", "water": "water"}
    found = flawmap.segment(pixels).defects
    examples = {name: [d for d in found if true_kind(d.centroid, truth) == kind] for kind, name in names.items()}
    (recipe := flawmap.teach(examples, harmless=["water"])).save(tmp_path / "r.toml")
    page = open_page(write_teaching_page(recipe, examples, tmp_path / "kinds.html"), size)
    assert page.texts("#confusions bdi") == list(names.values())
    for command in ("scan", "coil"):
        cli(command, save(tmp_path / "1.png", pixels[:450]), "--out", tmp_path / command, "-r", tmp_path / "r.toml")
    page = open_page(tmp_path / "scan/report.html", size)
    for name in ("划痕", names["pit"], "water (harmless)"):
        page.sees("#defects", name)
    page.type("#search", "划痕")
    assert len(page.all(".row")) == 1
    page = open_page(tmp_path / "coil/report.html", size)
    page.sees("main .kinds", f"{names['pit']}: 1")
    page.sees("#worst tr:last-child", "water (harmless)")
