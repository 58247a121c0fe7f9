import json

import numpy as np
import pytest
from PIL import Image
from skimage.data import camera

from flawmap import FlawmapError
from flawmap.decoding.tables import read_table
from flawmap.decoding.video import read_video, write_video
from flawmap.synthetic import Surface
from tests.conftest import save
from tests.lowrank.planted import error, planted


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


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n,4\n",
        "a,b\r\n1.5,2\r\nNaN,4\r\n\r\n",
        "Title;;\n;;\nx;y;\n1,5;2;\n#N/A;4;\n",
        ",a,b\n0,1.5,2\n1,,4\n",
        "1.5\t2\n\t4\n",
        '"1,5","2"\n"","4"\n',
        "  1.5   2\n  nan   4\n",
        "id,a,b\nfirst row,1.5,2\nsecond row,,4e0",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "m.csv").write_text(text, newline="")
    np.testing.assert_array_equal(read_table(tmp_path / "m.csv").values, [[1.5, 2], [np.nan, 4]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,234;2\n3;4", "line 1: 1,234 may be"),
        (b"1,2,3\n4,5\n6,7,8", "line 2: 2 cells"),
        (b"1,2,3\n4,x,6\n7,8,9", "line 2: 'x'"),
        (b"1,2,3\n4,5,6\n7,8,9\nx,8,9", "line 4: 'x'"),
        (b"1,5;2.5\n3;4", "'2.5'"),
        (b"caf\xe9,b\n1,2", "UTF-8"),
        (b"", "not a table"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, cause):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(FlawmapError, match=f"m.csv.*{cause}"):
        read_table(tmp_path / "m.csv")


@pytest.mark.parametrize("kind", ["impulses", "stripes"])
def test_an_image_loses_its_noise(cli, tmp_path, kind):
    clean, random = camera()[::2, ::2], np.random.default_rng(0)
    chance = random.random(clean.shape if kind == "impulses" else (1, 256))
    noisy = np.where(chance < 0.1, 255 * (chance < 0.05), clean).astype(np.uint8)
    patch = ["--patch", 16] if kind == "stripes" else []
    cli("decompose", save(tmp_path / "a.png", noisy), "--out", tmp_path / "out", *patch)
    found = np.array(Image.open(tmp_path / "out/low_rank.png"), float)
    assert error(found, clean) < 0.35 * error(noisy.astype(float), clean)


@pytest.mark.parametrize("form", ["folder", "video"])
def test_a_moving_thing_leaves_the_background(cli, tmp_path, form):
    frames = np.array([Surface(48, 64).pit((2 * n, 20), 8, 90).pixels() for n in range(28)])
    source = tmp_path / ("in" if form == "folder" else "in.avi")
    if form == "folder":
        for n, frame in enumerate(frames):
            save(source / f"{n}.png", frame)
    else:
        write_video(source, frames, 25)
    assert cli("decompose", source, "--out", tmp_path / "out")[0] == 0
    if form == "folder":
        still = np.array(Image.open(tmp_path / "out/low_rank/000015-14.png"))
    else:
        still = read_video(tmp_path / "out/low_rank.avi", lambda values: None)[0][14, ..., 0]
    assert np.abs(still - Surface(48, 64).values).max() < 25
