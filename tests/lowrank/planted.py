import numpy as np


def planted(rows, columns, rank, share=0.1, size=5, seed=0):
    """A low-rank matrix, and the same with a share of its entries corrupted."""
    random = np.random.default_rng(seed)
    truth = random.standard_normal((rows, rank)) @ random.standard_normal((rank, columns)) / np.sqrt(rank)
    return truth, truth + (random.random(truth.shape) < share) * random.uniform(-size, size, truth.shape)


def error(found, truth):
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))
