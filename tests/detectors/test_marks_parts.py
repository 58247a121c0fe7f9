"""A part on a table, and the patches and stains that must not be taken for one, or for a margin."""

import cv2
import numpy as np
import pytest

import flawmap
from flawmap.synthetic import Surface

Y, X = np.mgrid[:320, :480]
POSES = [(0, (0, 0)), (4, (9, -6)), (-10, (-11, 5))]


def axes(turn, shift):
    x, y, cos, sin = X - 240 - shift[0], Y - 160 - shift[1], np.cos(np.radians(turn)), np.sin(np.radians(turn))
    return x * cos + y * sin, y * cos - x * sin


def plate(turn=0, shift=(0, 0)):
    along, across = axes(turn, shift)
    return (abs(along) < 170) & (abs(across) < 100)


def on_table(surface, body, table, blur=0.7):
    cover = cv2.GaussianBlur(body.astype(np.float32), (0, 0), blur)
    values = surface.values * cover + (1 - cover) * np.random.default_rng(5).normal(table, 1.5, body.shape)
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("table", [3, 20, 60, 230])
@pytest.mark.parametrize("pose", POSES)
@pytest.mark.parametrize("texture", ["rolled", "brushed", "weave"])
def test_a_clean_part_passes_and_nearly_all_of_it_is_inspected(table, pose, texture):
    body = plate(*pose)
    result = flawmap.segment(on_table(Surface(320, 480, seed=table, texture=texture), body, table))
    assert result.verdict == "pass"
    assert not (result.inspected & ~body).any()
    assert result.inspected.sum() > 0.92 * body.sum()


@pytest.mark.parametrize("table", [20, 230])
@pytest.mark.parametrize("pose", POSES)
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_part_s_defects_are_each_found(table, pose, sign):
    surface = Surface(320, 480).scratch((300, 160), 100, 30, 40 * sign).pit((240, 225), 5, 50 * sign)
    surface.patch((150, 150), 20, 35 * sign)
    result = flawmap.segment(on_table(surface, plate(*pose), table))
    assert len(result.defects) == 3
    assert result.mask[surface.truth].mean() > 0.85


@pytest.mark.parametrize("table", [20, 230])
@pytest.mark.parametrize("pose", POSES)
@pytest.mark.parametrize("blur", [0.3, 1.5])
@pytest.mark.parametrize("damage", ["chip", "notch", "long chip", "corner", "burr", "second piece"])
def test_a_damaged_edge_is_held(table, pose, blur, damage):
    along, across = axes(*pose)
    change = {
        "chip": (np.hypot(along, across - 100) < 6) & (across < 100),
        "notch": (abs(along - 40) < 20) & (across > 70) & (across < 100),
        "long chip": (abs(along) < 130) & (across > 94) & (across < 100),
        "corner": (along + across > 255) & plate(*pose),
        "burr": (abs(along) < 8) & (across >= 100) & (across < 108),
        "second piece": (X < 30) & (X > 10) & (abs(Y - 160) < 20),
    }[damage]
    assert flawmap.segment(on_table(Surface(320, 480), plate(*pose) ^ change, table, blur)).verdict == "hold"


@pytest.mark.parametrize("radius", [25, 100])
def test_round_corners_and_discs(radius):
    along, across = axes(7, (3, 3))
    body = np.hypot(np.maximum(abs(along) + radius - 100, 0), np.maximum(abs(across) + radius - 100, 0)) < radius
    assert flawmap.segment(on_table(Surface(320, 480), body, 20)).verdict == "pass"
    body &= np.hypot(along - 100, across) > 8
    assert flawmap.segment(on_table(Surface(320, 480), body, 20)).verdict == "hold"


@pytest.mark.parametrize("texture", ["plain", "rolled", "brushed", "weave"])
@pytest.mark.parametrize("shape", ["plate", "disc", "side"])
@pytest.mark.parametrize(
    ("level", "gain", "offset"), [(120, 1, 90), (120, 1, -80), (40, 1, 150), (100, 2, 0), (160, 0.4, 0)]
)
def test_a_patch_with_the_surface_s_grain_is_no_part_and_no_margin(texture, shape, level, gain, offset):
    patch = {"plate": plate(3), "disc": np.hypot(X - 240, Y - 160) < 120, "side": X < 190}[shape]
    surface = Surface(320, 480, texture=texture, level=level)
    surface.values[patch] = surface.values[patch] * gain + offset
    result = flawmap.segment(surface.pixels())
    assert (result.verdict, result.inspected.all()) == ("hold", True)
