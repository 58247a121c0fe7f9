import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label
from sklearn import metrics as reference

from flawmap.evaluation import metrics


def pooled(*measured):
    histograms = np.zeros(3 << metrics.POOL_BITS)
    for one in measured:
        histograms[one.counts.bins] += one.counts.weights
    return metrics.pooled(histograms)


def test_a_case_worked_out_on_paper():
    truth = np.array([[1, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]], bool)
    scores = np.array([[9, 8, 1, 0, 0, 7, 0, 5, 0, 0, 0, 0, 0, 0]], np.float32)
    figures = metrics.measure(scores, scores > 6, truth).figures
    # One of ten sound pixels outranks two of the four defect pixels. The overlap is 1/3 until then, and 1 after.
    expected = {"auc": 0.95, "aupro": (0.1 / 3 + 0.2) / 0.3, "mae": 3 / 14, "precision": 2 / 3, "recall": 0.5}
    assert figures == pytest.approx(expected | {"f1": 4 / 7, "iou": 0.4, "found": 1, "missed": 1, "false": 1})


@given(st.integers(0, 1000), st.sampled_from([2, 5, 200]))
def test_against_scikit_learn(seed, levels):
    random = np.random.default_rng(seed)
    truth = random.random((20, 30)) < 0.15
    scores = (random.integers(-levels, levels, truth.shape) + levels // 2 * truth).astype(np.float32)
    measured = metrics.measure(scores, scores > 0, truth)
    y, guess = truth.ravel(), scores.ravel() > 0
    assert measured.figures["auc"] == pytest.approx(reference.roc_auc_score(y, scores.ravel()))
    for name, score in (("f1", "f1"), ("iou", "jaccard"), ("precision", "precision"), ("recall", "recall")):
        assert measured.figures[name] == pytest.approx(getattr(reference, f"{score}_score")(y, guess))
    regions = label(truth).ravel()
    weights = np.where(y, 1 / np.bincount(regions)[regions], 1)
    false_rate, overlap, _ = reference.roc_curve(y, scores.ravel(), sample_weight=weights)
    area = np.interp(np.linspace(0, 0.3, 30001), false_rate, overlap).mean()
    assert measured.figures["aupro"] == pytest.approx(area, abs=1e-3)
    both = {"pooled_auc": measured.figures["auc"], "pooled_aupro": measured.figures["aupro"]}
    assert pooled(measured, measured) == pytest.approx(both)


def test_against_pysodmetrics(flawed):
    sod = pytest.importorskip("py_sod_metrics", reason="PySODMetrics needs a second OpenCV; .ci/run installs it alone")
    scores = (255 * (1 - (flawed.values - flawed.values.min()) / np.ptp(flawed.values))).astype(np.uint8)
    mask, truth = scores > 150, flawed.truth
    ours = metrics.measure(scores.astype(np.float32), mask, truth)
    mae, curves = sod.MAE(), sod.Fmeasure(beta=1)
    mae.step(255 * mask.astype(np.uint8), 255 * truth.astype(np.uint8))
    curves.step(scores, 255 * truth.astype(np.uint8))
    assert ours.figures["mae"] == pytest.approx(mae.get_results()["mae"])
    np.testing.assert_allclose(ours.curves[3], curves.get_results()["fm"]["curve"][::-1], atol=1e-6)
    np.testing.assert_allclose(ours.curves[0], curves.get_results()["pr"]["p"][::-1], atol=1e-6)


def test_empty_and_full_masks_give_no_nan():
    nothing, scores = np.zeros((8, 8), bool), np.zeros((8, 8), np.float32)
    assert metrics.measure(scores, nothing, nothing).figures == {"found": 0, "missed": 0, "false": 0}
    missed = metrics.measure(scores, nothing, np.eye(8, dtype=bool)).figures
    assert (missed["precision"], missed["f1"], missed["auc"]) == (0, 0, 0.5)
    assert "auc" not in metrics.measure(scores, ~nothing, ~nothing).figures
