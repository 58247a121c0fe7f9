import pickle

import numpy as np
import pytest

from flawmap import FlawmapError, lowrank
from tests.lowrank.planted import error, planted_stream


def fed(samples, piece=20, model=None):
    model = model or lowrank.RobustPCA()
    for start in range(0, len(samples), piece):
        model.partial_fit(samples[start : start + piece])
    return model


def cleaned(model, samples):
    return model.inverse_transform(model.transform(samples))


@pytest.mark.parametrize(("width", "rank"), [(100, 3), (400, 10)])
@pytest.mark.parametrize("standardise", [True, False])
def test_a_planted_stream_is_recovered(width, rank, standardise):
    truth, samples = planted_stream(550, width, rank)
    model = fed(samples[:500], model=lowrank.RobustPCA(standardise=standardise))
    assert (model.n_components_, model.n_samples_seen_) == (rank, 500)
    assert error(cleaned(model, samples[500:]), truth[500:]) < 1e-4
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(rank), atol=1e-8)


def test_a_turning_subspace_is_followed():
    truth, samples = planted_stream(1520, 200, 4, turn=0.001)
    assert error(cleaned(fed(samples[:1500]), samples[1500:]), truth[1500:]) < 0.01
    assert error(cleaned(fed(samples[:1500], model=lowrank.RobustPCA(4)), samples[1500:]), truth[1500:]) < 0.08
    assert error(cleaned(lowrank.RobustPCA(4).fit(samples[:200]), samples[1500:]), truth[1500:]) > 0.5


def test_after_a_jump_it_starts_again():
    truth, samples = planted_stream(320, 200, 8, seed=1)
    model = fed(samples[:300], model=lowrank.RobustPCA().fit(planted_stream(200, 200, 8)[1]))
    assert error(cleaned(model, samples[300:]), truth[300:]) < 1e-3
    assert not hasattr(model, "low_rank_")


def test_the_pieces_change_nothing_and_memory_does_not_grow():
    samples = planted_stream(1600, 60, 2)[1].astype(np.float32)
    samples[::7, 3] = np.nan
    model = fed(samples[:320], 1)
    assert np.array_equal(model.components_, fed(samples[:320], 320).components_)
    size = len(pickle.dumps(model))
    assert len(pickle.dumps(fed(samples[320:], model=model))) < 1.5 * size


@pytest.mark.parametrize("count", [1, 30, 230])
def test_every_sample_gets_its_answer(count):
    truth, samples = planted_stream(count, 100, 2)
    splits = list(lowrank.online_rpca(iter(samples)))
    assert len(splits) == count
    if count > 200:
        assert error(np.array([split.low_rank for split in splits]), truth) < 1e-4
        assert error(np.array([split.sparse for split in splits]), samples - truth) < 1e-4


def test_pictures_follow_the_light_and_lose_what_moves():
    random = np.random.default_rng(0)
    backgrounds = random.uniform(60, 180, (40, 50)) * (1 + 0.2 * np.sin(np.arange(300) / 20))[:, None, None]
    moving = np.array([np.roll(np.pad(np.ones((8, 8), bool), ((16, 16), (0, 42))), n, axis=1) for n in range(300)])
    frames = np.where(moving, 5, backgrounds + random.normal(0.5, 2, moving.shape)).astype(np.uint8)
    splits = list(lowrank.online_rpca(frames))[200:]
    assert np.abs(np.array([split.low_rank for split in splits]) - backgrounds[200:]).mean() < 1.2
    assert np.mean((np.abs([split.sparse for split in splits]) > 12) == moving[200:]) > 0.999


def test_a_sample_of_another_shape_is_named():
    with pytest.raises(FlawmapError, match="sample 1 has the shape"):
        list(lowrank.online_rpca([np.ones(3), np.ones(4)]))
