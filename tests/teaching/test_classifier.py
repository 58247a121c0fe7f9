import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flawmap.naming.classifier import Classifier, _Span, held_out_fits, sure_bars


def clusters(seed, kinds, count, spread):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(kinds), count)
    return (random.normal(size=(kinds, 300))[labels] + spread * random.normal(size=(len(labels), 300))) / 17, labels


def test_a_distance_is_the_residual_of_ridge_regression_on_the_examples():
    vectors, _ = clusters(0, 1, 9, 0.5)
    lifted = np.column_stack([vectors, np.full(9, 10**0.5)])
    system = np.vstack([lifted[1:].T, 0.02**0.5 * np.eye(8)])
    residual = np.linalg.lstsq(system, np.append(lifted[0], np.zeros(8)))[1]
    span = _Span.of(vectors[1:])
    np.testing.assert_allclose((span.distances(vectors[:1]) * span.usual) ** 2, residual + 0.02)


@given(st.integers(0, 999), st.integers(1, 6), st.integers(3, 12))
def test_clear_clusters_are_named_and_a_new_one_is_not(seed, kinds, count):
    vectors, labels = clusters(seed, kinds + 1, count + 1, 0.3)
    taught = (labels < kinds) & (np.arange(len(labels)) % (count + 1) > 0)
    classifier = Classifier(vectors[taught], labels[taught])
    fits = classifier.fits(vectors[~taught])
    assert (
        np.where((fits > classifier.bars).any(axis=1), fits.argmax(axis=1), kinds).tolist() == labels[~taught].tolist()
    )


def test_random_labels_score_as_chance_and_are_never_sure():
    vectors, labels = clusters(0, 1, 80, 1)[0], np.arange(80) % 4
    fits = held_out_fits(vectors, labels)
    assert (fits.argmax(axis=1) == labels).mean() < 0.4
    assert not (fits > sure_bars(fits, labels)).any()
