import os
import re
import shlex
from pathlib import Path

import matplotlib
import pytest

from flawmap import Recipe
from flawmap.records.station import Description

PAGES = sorted((Path(__file__).parent.parent / "docs").glob("*.md"))
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names, left_out = {}, False
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(text, names)
        elif language == "toml" and "[[cameras]]" in text:
            Path("station.toml").write_text(text)
            assert Description.load("station.toml").cameras
        elif language == "toml":
            Path("example.toml").write_text(text)
            assert Recipe.load("example.toml") != Recipe()
        elif "FLAWMAP_DATA" in text and "FLAWMAP_DATA" not in os.environ:
            left_out = True
        else:
            for line in text.splitlines():
                status, _, errors = cli(*map(os.path.expandvars, shlex.split(line)[1:]))
                assert status == 0, f"{line}: {errors}"
    if left_out:
        pytest.skip("the examples that need FLAWMAP_DATA were left out; the others ran")
