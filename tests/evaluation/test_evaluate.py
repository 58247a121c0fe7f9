import json

import numpy as np
import pytest
from PIL import Image

import flawmap
from flawmap.evaluation.worst import worst_images
from flawmap.synthetic import Surface
from tests.conftest import f1, save


def surface(kind, seed):
    drawn = Surface(96, 96, seed=seed)
    return {"Pa": lambda: drawn.patch((40, 50), 14, -55), "Sc": lambda: drawn.scratch((50, 50), 70, 60, 60, 5)}.get(
        kind, lambda: drawn
    )()


@pytest.fixture
def dataset(tmp_path):
    for kind in ("Pa", "Sc", "good"):
        for seed in range(2):
            drawn = surface(kind, seed)
            save(tmp_path / f"set/images/{kind}_{seed}.bmp", drawn.pixels())
            save(tmp_path / f"set/masks/{kind}_{seed}.png", drawn.truth)
    return tmp_path / "set"


def values(dataset, **options):
    figures = next(iter(flawmap.evaluate(dataset, workers=1, **options).figures.values()))["all"]
    return {name: estimate.value for name, estimate in figures.items() if name != "ms"}


def test_the_command_writes_tables_and_plots(cli, dataset, tmp_path):
    status, said, _ = cli("evaluate", dataset, "-m", "default,otsu", "--out", tmp_path / "out", "-j", 2)
    stored = json.loads((tmp_path / "out/evaluation.json").read_text())["methods"]
    assert status == 0
    assert list(stored["default"]) == ["all", "Pa", "Sc", "good"]
    drawn = [surface(kind, seed) for kind in ("Pa", "Sc") for seed in range(2)]
    expected = np.mean([f1(flawmap.segment(one.pixels()).mask, one.truth) for one in drawn])
    figure = stored["default"]["all"]["f1"]
    assert figure["low"] <= figure["value"] == round(expected, 3) <= figure["high"]
    assert f"{expected:.3f}" in said
    assert [stored[name]["all"]["false_alarm_rate"]["value"] for name in ("default", "otsu")] == [0, 1]
    assert stored["default"]["Pa"]["image_auc"]["value"] == 1
    assert all(Image.open(tmp_path / f"out/{name}.png").width > 300 for name in ("curves", "worst"))


@pytest.mark.parametrize("form", [1, 240, "palette", "palette without black"])
def test_masks_of_any_form_score_alike(dataset, form):
    before = values(dataset)
    for path in dataset.glob("masks/*"):
        image = Image.fromarray(np.array(Image.open(path)).astype(np.uint8) * (form if form == 240 else 1))
        if isinstance(form, str):
            image.putpalette([0, 0, 0, 128, 0, 0] if form == "palette" else [68, 1, 84, 253, 231, 37])
        image.save(path)
    assert values(dataset) == before


def test_the_mvtec_layout(dataset, tmp_path):
    for path in dataset.glob("images/*"):
        kind, seed = path.stem.split("_")
        save(tmp_path / f"mv/test/{kind}/{seed}.png", np.array(Image.open(path)))
        if kind != "good":
            save(tmp_path / f"mv/ground_truth/{kind}/{seed}_mask.png", surface(kind, int(seed)).truth)
    assert values(tmp_path / "mv") == values(dataset)


def test_another_tools_maps(dataset, tmp_path):
    (tmp_path / "maps").mkdir()
    for path in dataset.glob("masks/*"):
        np.save(tmp_path / "maps" / path.stem, np.array(Image.open(path)) * 7.0 - 2)
    scored = values(dataset, maps=tmp_path / "maps")
    assert (scored["auc"], scored["f1"], scored["image_auc"], scored["false"]) == (1, 1, 1, 0)


def test_maps_share_one_threshold_and_the_worst_are_misses_then_false_alarms(tmp_path):
    peaks = {f"clean{k:02d}": k for k in range(21)} | {"faint": 5, "fainter": 3, "plain": 19.5, "strong": 40}
    for name, peak in peaks.items():
        spot = np.zeros((32, 32), bool)
        spot[8:16, 8:16] = True
        save(tmp_path / f"set/images/{name}.png", Surface(32, 32).pixels())
        save(tmp_path / f"set/masks/{name}.png", spot & ("clean" not in name))
        (tmp_path / "maps").mkdir(exist_ok=True)
        np.save(tmp_path / "maps" / name, np.where(spot, peak, np.random.default_rng(0).uniform(-1, 0, spot.shape)))
    scored = values(tmp_path / "set", maps=tmp_path / "maps")
    assert [scored[name] for name in ("threshold", "caught", "escapes", "stopped")] == [19, 0.5, 0.5, round(1 / 21, 3)]
    assert values(tmp_path / "set", maps=tmp_path / "maps", threshold=4)["escapes"] == 0.25
    assert values(tmp_path / "set", maps=tmp_path / "maps", only=["plain", "strong"])["f1"] == 1
    whole = flawmap.evaluate(tmp_path / "set", maps=tmp_path / "maps", workers=1)
    shown = [(whole.names[at], fault) for at, fault in worst_images([whole.per_image["maps"]]).items()]
    assert shown[:2] + shown[4:] == [("fainter", "escape"), ("faint", "escape"), ("clean20", "false alarm")]


def test_a_defect_that_the_rules_let_pass_is_an_escape(dataset):
    scored = values(dataset, recipe=flawmap.Recipe(rules=[{"verdict": "pass", "polarity": "dark"}]))
    assert (scored["images_found"], scored["escapes"]) == (1, 0.5)


def test_mask_faults_are_named_before_any_work(dataset):
    (dataset / "masks/Sc_1.png").unlink()
    save(dataset / "masks/good_1.png", np.zeros((5, 7), bool))
    done = []
    with pytest.raises(flawmap.SettingError, match=r"good_1.png is 7 x 5.*Sc_1.bmp has no mask"):
        flawmap.evaluate(dataset, progress=done.append)
    assert not done


@pytest.mark.parametrize("method", ["rpca", "ssd", "pg-lsr", "w-lrr", "esp", "otsu", "median"])
def test_each_baseline_ranks_a_plain_patch_first(flawed, method):
    result = flawmap.segment(flawed.pixels(), method)
    assert result.score_map[flawed.truth].mean() > 2 * result.score_map[~flawed.truth].mean()
    assert f1(result.mask, flawed.truth) > 0.4
    assert flawmap.segment(flawed.pixels()[80:97], method).mask.shape == (17, 200)


def test_the_experiments_run_from_one_command(cli, dataset, tmp_path):
    status, said, _ = cli("experiments", dataset, "--out", tmp_path / "out", "--only", "Pa_0,Sc_0", "-j", 1)
    assert status == 0
    assert f"| dlmd | {values(dataset, methods='dlmd', only=['Pa_0', 'Sc_0'])['auc']:.3f} |" in said
    assert all((tmp_path / "out" / name).exists() for name in ("figure6.png", "figure7.png", "table4/curves.png"))


def test_accuracy_on_real_steel(data):
    figures = flawmap.evaluate(data / "steel", ["dlmd", "default"], only=["Pa", "Sc"]).figures
    assert figures["dlmd"]["all"]["auc"].value >= 0.91
    assert figures["dlmd"]["all"]["mae"].value <= 0.13
    assert figures["default"]["all"]["f1"].value >= 0.75
