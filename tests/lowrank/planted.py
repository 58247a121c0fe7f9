from functools import reduce

import numpy as np


def planted(rows, columns, rank, share=0.1, size=5, seed=0):
    """A low-rank matrix, and the same with a share of its entries corrupted."""
    random = np.random.default_rng(seed)
    truth = random.standard_normal((rows, rank)) @ random.standard_normal((rank, columns)) / np.sqrt(rank)
    return truth, truth + (random.random(truth.shape) < share) * random.uniform(-size, size, truth.shape)


def error(found, truth):
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


def planted_tensor(shape, rank, share=0.1, seed=0):
    """A sum of outer products, and the same with a share of its entries corrupted."""
    random = np.random.default_rng(seed)
    truth = sum(reduce(np.multiply.outer, [random.standard_normal(length) for length in shape]) for _ in range(rank))
    truth /= truth.std()
    return truth, truth + (random.random(shape) < share) * random.uniform(-5, 5, shape)


def planted_stream(count, width, rank, turn=0.0, seed=0):
    """Rows from a subspace that turns by `turn` radians a row, and the same with a tenth of the values corrupted."""
    random = np.random.default_rng(seed)
    first, second = np.linalg.qr(random.standard_normal((width, 2 * rank)))[0].T.reshape(2, rank, width)
    angles, weights = turn * np.arange(count)[:, None], random.standard_normal((count, rank)) * np.sqrt(width / rank)
    truth = weights * np.cos(angles) @ first + weights * np.sin(angles) @ second
    return truth, truth + (random.random(truth.shape) < 0.1) * random.uniform(-5, 5, truth.shape)


def spoilt(table, wrong, seed):
    """The table with a share of its cells off by 5 to 10 standard deviations and a tenth blank, and which are blank."""
    random = np.random.default_rng(seed)
    blank = random.random(table.shape) < 0.1
    errors = random.choice([-1, 1], table.shape) * random.uniform(5, 10, table.shape) * table.std(axis=0)
    return np.where(blank, np.nan, table + errors * (random.random(table.shape) < wrong)), blank


def standardised_error(filled, table, blank):
    return float(np.sqrt(np.mean(((filled - table) / table.std(axis=0))[blank] ** 2)))
