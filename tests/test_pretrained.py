import os
import socket
import subprocess
import sys

import pytest

import flawmap
from flawmap import pretrained
from flawmap.calibration import CalibrationWarning
from tests.calibration.products import good
from tests.conftest import save


def test_a_filled_folder_serves_and_a_damaged_one_is_refused(network, cli, tmp_path, monkeypatch):
    assert cli("model", "--out", tmp_path / "é model")[0] == 0
    monkeypatch.setattr(pretrained, "_from_hub", None)
    monkeypatch.setenv("FLAWMAP_MODEL", str(tmp_path / "é model"))
    assert pretrained.locate() == tmp_path / "é model/model.safetensors"
    pretrained.locate().write_bytes(b"someone else's")
    with pytest.raises(flawmap.SettingError, match=r"model\.safetensors is damaged"):
        flawmap.calibrate([good(seed).pixels() for seed in range(5)])
    assert cli("model", "--out", tmp_path / "é model")[0] == 2
    assert (tmp_path / "é model/model.safetensors").read_bytes() == b"someone else's"


def test_an_empty_folder(tmp_path, monkeypatch):
    images = [good(seed).pixels() for seed in range(5)]
    with pytest.raises(flawmap.SettingError, match="flawmap model --out"):
        flawmap.calibrate(images, model=tmp_path)
    monkeypatch.setenv("FLAWMAP_MODEL", str(tmp_path))
    with pytest.warns(CalibrationWarning, match="Using built-in features"):
        assert flawmap.calibrate(images, 0.2).model.features == "builtin"


def test_a_hub_that_never_answers_leaves_built_in_features(tmp_path):
    for seed in range(5):
        save(tmp_path / f"good/{seed}.png", good(seed).pixels())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        kept = {name: value for name, value in os.environ.items() if not name.upper().endswith(("_PROXY", "_MODEL"))}
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-m", "flawmap", "calibrate", "good", "--out", "r.toml", "-j", "1"]
        done = subprocess.run(command, cwd=tmp_path, env=kept | hub, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0
    assert "cannot be fetched" in done.stderr.splitlines()[0]
    recipe = flawmap.Recipe.load(tmp_path / "r.toml")
    assert (recipe.model.features, "built-in features" in recipe.calibration.notes[0]) == ("builtin", True)
