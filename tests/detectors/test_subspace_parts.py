import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawmap.detectors.subspace.lens import pooled, token_of
from flawmap.detectors.subspace.outlines import outline
from flawmap.detectors.subspace.probe import Probe
from flawmap.detectors.subspace.union import Union
from flawmap.imaging.network import TAPS, Network, load_weights
from flawmap.synthetic import Surface


@pytest.mark.parametrize("shape", [(252, 252), (70, 196)])
def test_the_features_are_those_of_transformers(network, shape):
    if "FLAWMAP_REQUIRE_MODEL" not in os.environ:
        pytest.importorskip("transformers")
    import torch
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
    reference = Dinov2Model.from_pretrained(network.parent, config=config).eval()
    tile = np.float32(Surface(*shape).patch((60, 40), 20, -50).values[..., None] * [1.2, 1, 0.7] / 255)
    batch = ((tile - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)[None]
    with torch.no_grad():
        states = reference(torch.tensor(batch, dtype=torch.float32), output_hidden_states=True).hidden_states
    exact, bytewise = (Network(load_weights(network, quantised=choice)).outputs(tile) for choice in (False, True))
    for block, one, other in zip(TAPS, exact, bytewise, strict=True):
        expected = states[block][0, 1:].numpy().reshape(one.shape)
        assert np.linalg.norm(one - expected) < 1e-4 * np.linalg.norm(expected)
        assert np.linalg.norm(other - expected) < 0.25 * np.linalg.norm(expected)


def test_a_residual_is_the_distance_from_the_nearest_subspace():
    random = np.random.default_rng(0)
    planes = [random.normal(size=(400, 3)) @ random.normal(size=(3, 40)) + 9 * random.normal(size=40) for _ in range(4)]
    union = Union.fit(np.float32(np.vstack(planes)), random)
    assert np.quantile(union.residuals(np.float32(np.vstack(planes))), 0.95) < 0.05
    others = np.float32(planes[0][:20] + random.normal(size=(20, 40)))
    least = np.min(
        [
            np.square(basis.T @ np.linalg.lstsq(basis.T, (others - centre).T)[0] - (others - centre).T).sum(axis=0)
            for centre, basis in zip(*union, strict=True)
        ],
        axis=0,
    )
    assert union.residuals(others) == pytest.approx(least, rel=1e-2)
    assert least.min() > 10


def test_the_probe_learns_what_no_plane_separates():
    random = np.random.default_rng(0)
    points = np.float32(random.normal(size=(4000, 6)))
    outside = np.abs(points[:, 0]) > 1
    probe = Probe.fit(100 + points[:3000][~outside[:3000]], 100 + points[:3000][outside[:3000]], 240, random)
    logits, truth = probe.logits(100 + points[3000:]), outside[3000:]
    assert np.mean(logits[truth][:, None] > logits[~truth]) > 0.98


@given(st.integers(0, 10**6), st.integers(16, 90), st.integers(16, 90), st.integers(2, 9), st.integers(2, 9))
def test_pooling_takes_each_token_s_highest_pixel(seed, height, width, rows, columns):
    plane, expected = np.random.default_rng(seed).random((height, width)), np.zeros((rows, columns))
    np.maximum.at(expected, (token_of(height, rows)[:, None], token_of(width, columns)), plane)
    assert np.array_equal(pooled(plane, (rows, columns)), expected)


@given(st.integers(0, 10**6), st.integers(0, 6), st.floats(0.6, 5))
def test_the_highest_token_is_always_outlined_with_its_score(seed, marks, peak):
    random = np.random.default_rng(seed)
    field, own = np.float32(random.random((7, 9)) ** 6), np.zeros((70, 95), np.float32)
    field *= np.float32(peak) / field.max()
    for y, x in random.integers(0, 65, (marks, 2)):
        own[y : y + 4, x : x + 6] = random.uniform(0.5, 2)
    scores = outline(field, own, 4.0, np.ones(own.shape, bool))
    assert scores.max() == field.max()
    assert (scores >= own / 4).all()


def test_a_groove_that_touches_a_raised_token_is_not_outlined():
    field, marks = np.full((12, 12), 0.3, np.float32), np.zeros((120, 120), np.float32)
    field[6, 6], marks[60:66] = 2, 4
    outlined = outline(field, marks, 8, np.ones(marks.shape, bool)) > 1
    assert outlined[65, 65]
    assert outlined.sum() == outlined[50:80, 50:80].sum()
