import numpy as np
import pytest

import flawmap
from flawmap.records.recipe import Recipe
from flawmap.strip.repeats import find_repeats
from flawmap.synthetic import Surface
from tests.conftest import wait_for


def stream(pixels, height=500, recipe=None):
    line, found = flawmap.LineScan(recipe, threads=2), []
    for top in range(0, len(pixels), height):
        block = pixels[top : top + height].copy()
        for defect in line.push(block):
            assert line.rows - defect.box[3] <= line.latency + height
            found.append(defect)
        block[:] = 0
    return found + line.finish(), line


@pytest.fixture(scope="module")
def strip():
    surface = Surface(6200, 512).scratch((300, 2500), 2400, 88, 35).pit((100, 1022), 4, -39).pit((400, 6196), 4, -39)
    return surface.patch((150, 4096), 40, -40).pit((200, 0), 4, 39).pixels()


def test_each_defect_is_found_once_whatever_the_block_height(strip):
    found, line = stream(strip)
    assert len(found) == 5
    assert line.not_inspected == []
    assert max(defect.length for defect in found) == pytest.approx(2400, rel=0.01)
    assert all(stream(strip, height)[0] == found for height in (7, 1024, 6200))


def test_a_strip_and_a_frame_agree(strip):
    whole, streamed = (
        sorted(defects, key=lambda d: d.box[1]) for defects in (flawmap.segment(strip).defects, stream(strip)[0])
    )
    for one, other in zip(whole, streamed, strict=True):
        np.testing.assert_allclose(one.box, other.box, atol=2)
        assert one.area == pytest.approx(other.area, rel=0.1, abs=4)


def test_wandering_edges_and_drifting_light_are_ignored_but_a_crack_and_a_hole_are_not():
    y, x = np.mgrid[:5000, :640]
    left = 80 + 30 * np.sin(y / 500)
    outside = (
        (x < left) | (x > left + 480) | (np.hypot(x - 300, y - 3000) < 6) | ((abs(y - 1500) < 4) & (x < left + 30))
    )
    pixels = np.where(outside, Surface(5000, 640, level=6, noise=1).values, Surface(5000, 640).values * (1 + y / 12000))
    crack, hole = stream(
        pixels.round().clip(0).astype(np.uint8), recipe=Recipe(pixel_size={"across": 0.5, "along": 2})
    )[0]
    assert crack.centroid[1] == pytest.approx(1500, abs=3)
    assert hole.physical.from_head_m == pytest.approx(6, abs=0.005)
    assert hole.physical.from_edge_mm == pytest.approx((300 - left[3000, 0]) / 2, abs=3)
    assert hole.physical.length_mm == pytest.approx(23, abs=4)


@pytest.mark.parametrize("level", [2, 255])
def test_a_lamp_failure_is_length_not_inspected(level):
    pixels = Surface(3000, 256).pixels()
    pixels[900:1300] = level
    found, line = stream(pixels)
    assert found == []
    assert [gap[:2] for gap in line.not_inspected] == [(900, 1300)]


@pytest.mark.parametrize("row", [1000, *range(2045, 2052), 2100])
@pytest.mark.parametrize("change", [-60, -25, 25])
def test_a_step_across_the_whole_strip_is_held_wherever_it_falls(row, change):
    surface = Surface(4000, 512)
    surface.values[row:] += change
    assert stream(surface.pixels())[1].verdict == "hold"


def test_the_cameras_pattern_is_learnt_and_a_new_line_is_one_defect():
    gain = 1 + 0.03 * np.random.default_rng(0).standard_normal(400)
    gain[[90, 200]] = 0.6, 0

    def camera(surface):
        return (surface.values * gain).round().clip(0, 255).astype(np.uint8)

    recipe = flawmap.calibrate([camera(Surface(256, 400, seed=seed)) for seed in range(20)], features="builtin")
    clean = Surface(9000, 400, seed=50)
    assert stream(camera(clean))[0]
    found, line = stream(camera(clean), recipe=recipe)
    assert (found, line.not_inspected) == ([], [])
    clean.values[:, 300:302] += 25
    (scratch,) = stream(camera(clean), recipe=recipe)[0]
    assert (scratch.box[1], scratch.box[3]) == (0, 9000)


def test_a_finished_defect_is_polled_without_more_rows(strip):
    with flawmap.LineScan(threads=4) as line:
        assert line.verdict == "not_inspected"
        found = line.push(strip[:1100])
        wait_for(lambda: found.extend(line.poll()) or found)
        assert (found[0].id, found[0].box[1], line.verdict) == (1, 0, "hold")
        assert found[0].crop.max() > 145
    assert [(defect.id, defect.box[1]) for defect in line.poll()] == [(2, 1022)]
    assert line.reason.startswith("2 defects")


def test_the_verdict_counts_a_defect_that_has_not_ended():
    surface = Surface(4000, 128)
    surface.values[:, 60:62] += 40
    line = flawmap.LineScan(threads=1)
    assert (line.push(surface.pixels()), line.verdict) == ([], "hold")


def test_a_strip_that_an_error_cut_short_does_not_pass():
    with flawmap.LineScan() as whole:
        whole.push(Surface(1500, 128).pixels())
    with pytest.raises(TimeoutError), flawmap.LineScan(threads=1) as cut:
        cut.push(Surface(4000, 128).pixels())
        raise TimeoutError
    assert (whole.verdict, cut.verdict) == ("pass", "not_inspected")


def test_repeating_marks_name_their_defects():
    surface = Surface(3000, 128).pit((90, 5), 5, -50)
    for turn in range(8):
        surface.pit((30, 100 + 350 * turn), 5, -50)
    line = stream(surface.pixels())[1]
    assert [(repeat.pitch_rows, repeat.defects) for repeat in line.repeats] == [(350, tuple(range(2, 10)))]


@pytest.mark.parametrize("height", [77, 500])
@pytest.mark.parametrize("buffers", [1, 3])
def test_a_frozen_camera_is_length_not_inspected(height, buffers):
    pixels = Surface(4000, 128).pit((50, 1450), 5, -50).pixels()
    pixels[1500:3600] = np.resize(pixels[1500 - 100 * buffers : 1500], (2100, 128))
    line = stream(pixels, height)[1]
    assert [gap[:2] for gap in line.not_inspected] == [(1500, 3600)]
    assert line.repeats == []


def test_misuse_is_a_plain_error():
    line = flawmap.LineScan()
    line.push(np.zeros((5, 100), np.uint8))
    with pytest.raises(flawmap.ImageError, match="90 pixels wide"):
        line.push(np.zeros((5, 90), np.uint8))
    assert line.finish() == []
    assert [gap[:2] for gap in line.not_inspected] == [(0, 5)]
    with pytest.raises(flawmap.SettingError, match="finished"):
        line.push(np.zeros((5, 100), np.uint8))


MILL = Recipe(
    pixel_size={"across": 0.5, "along": 0.5},
    rolls=[{"name": "F3", "diameter_mm": 600}, {"name": "F5", "diameter_mm": 700}],
)


@pytest.mark.parametrize("turns", [20, 900])
@pytest.mark.parametrize("seed", range(5))
def test_repeating_marks_among_others(seed, turns):
    random, pitch = np.random.default_rng(seed), np.pi * 600 / 0.5
    marks = (np.arange(turns) * pitch + random.normal(0, 1.5, turns))[random.permutation(turns)[: int(0.7 * turns)]]
    y = np.concatenate([marks, random.uniform(0, turns * pitch, 5 * turns)])
    x = np.concatenate(
        [random.normal(705, 1.5, len(marks) + turns // 2), random.uniform(0, 2048, 5 * turns - turns // 2)]
    )
    (repeat,) = find_repeats(x, y, MILL)
    assert (repeat.roll, repeat.roll_diameter_mm) == ("F3", pytest.approx(600, abs=1))
    assert sum(number <= len(marks) for number in repeat.defects) >= 0.9 * len(marks)


@pytest.mark.parametrize(("count", "width"), [(30, 5), (500, 5), (20000, 2048)])
def test_random_defects_do_not_repeat(count, width):
    for seed in range(3):
        random = np.random.default_rng(seed)
        bursts = random.choice(random.uniform(0, 1e6, 10), count) + random.normal(0, 2000, count)
        for y in (random.uniform(0, 1e6, count), bursts):
            assert find_repeats(random.uniform(0, width, count), y, MILL) == []


@pytest.mark.parametrize("apart", [150, 200, 233])
def test_two_dents_on_one_roll_give_its_pitch(apart):
    y = np.sort(np.r_[50 + 600.0 * np.arange(30), 50 + apart + 600.0 * np.arange(30)])
    assert [(one.pitch_rows, len(one.defects)) for one in find_repeats(y * 0 + 100, y, Recipe())] == [(600, 60)]


def test_two_opposite_dents_are_told_from_a_smaller_roll_by_the_mills_rolls():
    y = np.arange(60) * np.pi * 600
    assert {one.roll for one in find_repeats(y * 0 + 100, y, MILL)} == {"F3"}
