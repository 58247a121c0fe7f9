"""DLMD written straight from the paper, with full SVDs and dense solves: the oracle, and the speed baseline."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve
from skimage.filters import gabor_kernel, threshold_otsu
from skimage.segmentation import slic


def weighted_svt(matrix, step):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    weights = values.sum() / (values + 1e-12)
    return left @ np.diag(np.clip(values - step * weights, 0, None)) @ right


def double_low_rank(data, laplacian, alpha=1.25, beta=0.25, mu=0.1, rho=1.1, tolerance=1e-5):
    """Algorithm 1. Returns the smooth part, then the column-sparse one."""
    sparse, smooth, y1, y2, y3 = np.zeros((5, *data.shape))
    while np.linalg.norm(data - sparse - smooth) >= tolerance * np.linalg.norm(data):
        shifted = sparse - y2 / mu
        h = shifted * np.clip(1 - beta / (mu * np.linalg.norm(shifted, axis=0) + 1e-300), 0, None)
        system = np.eye(data.shape[1]) + 2 * alpha * laplacian / mu
        j = np.linalg.solve(system, (smooth - y3 / mu).T).T
        sparse = weighted_svt((data - smooth + y1 / mu + h + y2 / mu) / 2, 0.25 / mu)
        smooth = weighted_svt((data - sparse + y1 / mu + j + y3 / mu) / 2, 0.25 / mu)
        y1 += mu * (data - sparse - smooth)
        y2 += mu * (h - sparse)
        y3 += mu * (j - smooth)
        mu = min(rho * mu, 1e5)
    return smooth, sparse


def filter_responses(image):
    def filtered(taps):
        return abs(fftconvolve(np.pad(image, len(taps) // 2, "symmetric"), taps, "valid"))

    yield image
    for scale in (1, 2):
        for direction in np.arange(8) * np.pi / 4:
            taps = gabor_kernel(0.2 / scale, direction, sigma_x=2 * scale, sigma_y=2 * scale)
            yield 2 * filtered(taps - taps.mean())
        y, x = np.mgrid[-5 * scale : 5 * scale + 1, -5 * scale : 5 * scale + 1] / (1.1 * scale)
        bell = np.exp(-(x**2 + y**2) / 2)
        for direction in np.arange(4) * np.pi / 4:
            t = x * np.cos(direction) + y * np.sin(direction)
            yield 2.6 * filtered((t**3 - 3 * t) * bell / bell.sum())


def segment(pixels):
    """The score map and the mask."""
    image = gaussian_filter(pixels / pixels.max(), 1.3)
    labels = slic(image, 200, compactness=0.1, slic_zero=True, channel_axis=None, start_label=0)
    flat = labels.ravel()
    planes = [*np.indices(image.shape) / max(image.shape), *filter_responses(image)]
    means = np.array([np.bincount(flat, plane.ravel()) for plane in planes]) / np.bincount(flat)
    centres, data = means[:2].T, means[2:] / np.linalg.norm(means[2:], axis=0)

    pairs = np.hstack([[labels[1:].ravel(), labels[:-1].ravel()], [labels[:, 1:].ravel(), labels[:, :-1].ravel()]])
    i, j = pairs[:, pairs[0] != pairs[1]]
    unlike = ((data[:, i] - data[:, j]) ** 2).sum(0)
    weights = np.zeros((len(centres), len(centres)))
    apart = ((centres[i] - centres[j]) ** 2).sum(1)
    weights[i, j] = weights[j, i] = 0.6 * np.exp(-8 * apart - unlike / (2 * unlike.mean()))
    laplacian = np.diag(weights.sum(0)) - weights

    back, front = (abs(part).max(0) for part in double_low_rank(data, laplacian))
    back, front = ((part - part.min()) / (np.ptp(part) + 1e-12) for part in (back, front))
    score_map = np.linalg.solve(np.diag(front + back + 1e-9) + 2 * laplacian, front)[labels]
    return score_map, score_map > threshold_otsu(score_map)
