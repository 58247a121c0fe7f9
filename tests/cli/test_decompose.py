import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.data import camera
from sklearn.datasets import load_wine

from flawmap import lowrank
from flawmap.decoding.tables import read_table
from flawmap.decoding.video import Video
from flawmap.synthetic import Surface
from tests.conftest import save, save_video
from tests.lowrank.planted import error, planted, planted_stream, planted_tensor, spoilt, standardised_error


def test_a_matrix_comes_back_in_its_own_form(cli, tmp_path):
    truth, matrix = planted(60, 50, 2, 0.05)
    np.save(tmp_path / "m.npy", matrix)
    rows = [f"r{n};" + ";".join(str(v).replace(".", ",") for v in row) for n, row in enumerate(matrix.tolist())]
    (tmp_path / "m.CSV").write_text("Essai été\n\n" + "\n".join(rows), "utf-8-sig")
    assert cli("decompose", tmp_path / "m.npy", "--out", tmp_path / "a")[0] == 0
    assert cli("decompose", tmp_path / "m.CSV", "--out", tmp_path / "b")[0] == 0
    table = read_table(tmp_path / "b/low_rank.csv")
    assert np.array_equal(table.values, np.load(tmp_path / "a/low_rank.npy"))
    assert error(table.values, truth) < 1e-5
    assert (table.heading, table.labels[3], table.separator, table.decimal) == ([["Essai été"]], ["r3"], ";", ",")
    summary = json.loads((tmp_path / "a/summary.json").read_text())
    assert (summary["rank"], summary["converged"]) == (2, True)
    assert cli("decompose", tmp_path / "m.npy", "--out", tmp_path / "a")[0] == 2
    assert cli("decompose", tmp_path / "m.npy", "--out", tmp_path / "c", "--max-iterations", 2)[0] == 1
    assert "no setting 'rank'" in cli("decompose", tmp_path / "m.npy", "--out", tmp_path / "d", "--rank", 2)[2]


@pytest.mark.parametrize("kind", ["impulses", "stripes"])
def test_an_image_loses_its_noise(cli, tmp_path, kind):
    clean, random = camera()[::2, ::2], np.random.default_rng(0)
    chance = random.random(clean.shape if kind == "impulses" else (1, 256))
    noisy = np.where(chance < 0.1, 255 * (chance < 0.05), clean).astype(np.uint8)
    patch = ["--patch", 16] if kind == "stripes" else []
    cli("decompose", save(tmp_path / "a.png", noisy), "--out", tmp_path / "out", *patch)
    found = np.array(Image.open(tmp_path / "out/low_rank.png"), float)
    assert error(found, clean) < 0.35 * error(noisy.astype(float), clean)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def test_a_real_table_is_filled_and_its_wrong_cell_named(cli, tmp_path):
    wine = load_wine(as_frame=True).data.rename(index="$wine {}$".format)
    holed, blank = spoilt(wine.to_numpy(), 0, 0)
    holed[5, 12], blank[5, 12] = 14500, False
    pd.DataFrame(holed, wine.index, wine.columns).to_csv(tmp_path / "wine.csv")
    status, said, _ = cli("decompose", tmp_path / "wine.csv", "--out", tmp_path / "out")
    assert status == 0 and "Taken as a heading: alcohol" in said and "beginning with $wine 0$" in said
    filled = pd.read_csv(tmp_path / "out/filled.csv", index_col=0)
    assert filled.index.equals(wine.index) and filled.columns.equals(wine.columns)
    assert np.allclose(filled.to_numpy()[~blank], holed[~blank], rtol=1e-14, atol=0)
    assert standardised_error(filled.to_numpy(), wine.to_numpy(), blank) < 0.8
    worst = pd.read_csv(tmp_path / "out/suspects.csv").iloc[0]
    assert worst.tolist()[:5] == [6, 13, "$wine 5$", "proline", 14500] and 900 < worst["expected"] < 1500


def test_plain_is_the_solver_itself(cli, tmp_path):
    matrix = planted(60, 50, 2, 0.05)[1] + 9
    np.save(tmp_path / "m.npy", matrix)
    np.save(tmp_path / "c.npy", matrix * 1j)
    assert cli("decompose", tmp_path / "m.npy", "--out", tmp_path / "a", "--plain")[0] == 0
    assert np.array_equal(np.load(tmp_path / "a/low_rank.npy"), lowrank.rpca(matrix).low_rank)
    assert cli("decompose", tmp_path / "c.npy", "--out", tmp_path / "b")[0] == 0
    assert error(np.load(tmp_path / "b/low_rank.npy"), 1j * np.load(tmp_path / "a/low_rank.npy")) < 1e-5


@pytest.mark.parametrize(
    ("arrays", "flags"),
    [
        (planted_tensor((20, 18, 16, 9), 2, 0.05), ["--solver", "tensor"]),
        (planted_tensor((60, 30, 30), 2, 0.05), ["--solver", "tensor"]),
        (planted_stream(300, 80, 2), ["--online"]),
    ],
)
def test_tensors_and_streams_of_rows(cli, tmp_path, arrays, flags):
    np.save(tmp_path / "a.npy", arrays[1])
    assert cli("decompose", tmp_path / "a.npy", "--out", tmp_path / "out", *flags)[0] == 0
    assert error(np.load(tmp_path / "out/low_rank.npy"), arrays[0]) < 1e-4


@pytest.fixture
def walker():
    return np.array([Surface(48, 64, seed=0).pit((2 * n, 20), 10, 90).pixels() for n in range(28)])


@pytest.mark.parametrize("flags", [[], ["--online", "--arrays"]])
@pytest.mark.parametrize("form", ["folder", "video"])
def test_a_moving_thing_leaves_the_background(cli, tmp_path, walker, form, flags):
    frames = np.clip(walker + np.random.default_rng(0).normal(0, 2, walker.shape), 0, 255).astype(np.uint8)
    source, out = tmp_path / ("in" if form == "folder" else "in.avi"), tmp_path / "out"
    if form == "folder":
        for n, frame in enumerate(frames):
            save(source / f"{n}.png", frame)
    else:
        save_video(source, frames)
    assert cli("decompose", source, "--out", out, *flags)[0] == 0
    name = "000015-14.png" if form == "folder" else "000014.png"
    if form == "folder":
        still = np.array(Image.open(out / "low_rank" / name))
    else:
        still = next(Video(out / "low_rank.avi").frames(range(14, 15)))[1][..., 0]
    assert np.abs(still - Surface(48, 64).values).max() < 25
    assert np.abs(np.load(out / "low_rank.npy")[14] - still).mean() < 3
    mask = np.array(Image.open(out / "masks" / name))
    assert mask[25, 33] and 30 < mask.sum() < 200
    assert summary_of(out)["rank"] <= 2 and summary_of(out)["sparse_share"] < 0.06


def test_a_range_and_a_size(cli, tmp_path, walker):
    source = save_video(tmp_path / "in.avi", walker)
    assert cli("decompose", source, "--out", tmp_path / "out", "--frames", "4:24:2", "--size", 31)[0] == 0
    assert np.load(tmp_path / "out/sparse.npy").shape == (10, 23, 31)
    assert next(Video(tmp_path / "out/sparse.avi").frames(range(1)))[1].shape == (23, 31, 3)
    assert sorted(path.stem for path in (tmp_path / "out/masks").iterdir()) == [f"{n:06d}" for n in range(4, 24, 2)]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--frames", "9:3"], "--frames must be"),
        (["--frames", "500:"], "two or more frames"),
        (["--size", "900"], "larger than frame 0"),
        (["--size", "3x"], "--size must be"),
        (["--noise", "loud"], "--noise must be"),
        (["--patch", "8"], "--patch does not apply"),
        (["--memory", "8"], "without --online"),
        (["--online", "--lam", "1"], "solver of its own"),
        (["--online", "--memory", "0"], "memory must be"),
    ],
)
def test_wrong_calls_write_nothing(cli, tmp_path, walker, flags, cause):
    status, _, errors = cli("decompose", save_video(tmp_path / "in.avi", walker), "--out", tmp_path / "out", *flags)
    assert (status, cause in errors, (tmp_path / "out").exists()) == (2, True, False)


def test_online_has_no_limit(cli, tmp_path, walker, monkeypatch):
    source = save_video(tmp_path / "in.avi", np.tile(walker, (4, 1, 1)))
    monkeypatch.setenv("FLAWMAP_MAX_VALUES", "9999")
    assert "--online" in cli("decompose", source, "--out", tmp_path / "out")[2]
    assert cli("decompose", source, "--out", tmp_path / "out", "--online")[0] == 0
    assert len(list(Video(tmp_path / "out/sparse.avi").frames(range(999)))) == 112


@pytest.mark.skipif("FLAWMAP_DATA" not in os.environ, reason="FLAWMAP_DATA is not set")
def test_a_real_video_has_a_plain_background(cli, tmp_path):
    cli("decompose", Path(os.environ["FLAWMAP_DATA"]) / "video/shop.avi", "--out", tmp_path / "out")
    summary = summary_of(tmp_path / "out")
    assert summary["rank"] <= 6 and 0.03 < summary["sparse_share"] < 0.15
