"""The solvers against the fastest Python peers, at equal accuracy. Needs the `benchmark` extra."""

import tracemalloc
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import pyrpca
import rpca
from scipy.ndimage import median_filter
from skimage.data import camera
from skimage.transform import resize

from benchmarks.timing import race, seconds, table, threads
from flawmap import lowrank
from tests.lowrank.planted import error, planted


def with_pyrpca(matrix):
    # Its default tolerance is 1e-7; this is ours, so that it does no more work than we do.
    return pyrpca.rpca_pcp_ialm(matrix, max(matrix.shape) ** -0.5, tol=1e-6, verbose=False)[0]


def with_rpca(matrix, rank):
    with redirect_stdout(None):
        peer = rpca.RobustPCA(n_components=rank + 1, tol=1e-6, verbose=False).fit(matrix)
    return peer.low_rank_ + peer.mean_


def noisy_photograph():
    clean = resize(camera(), (650, 650))
    chance = np.random.default_rng(0).random(clean.shape)
    return clean, np.where(chance < 0.1, chance < 0.05, clean)


def against_peers():
    rows = []
    for shape, rank in (((1000, 1000), 20), ((20000, 200), 5), ((200, 20000), 5)):
        truth, matrix = planted(*shape, rank)
        ours, peer = partial(lowrank.rpca, matrix), partial(with_rpca, matrix, rank)
        with threads(1):
            slow = seconds(partial(with_pyrpca, matrix))
            times = race({"ours": ours, "rpca": peer}, 3)
        with threads(2):
            two = race({"ours": ours}, 3)["ours"]
        ratios = (slow / times["ours"], times["rpca"] / times["ours"], times["ours"] / two)
        errors = f"{error(ours().low_rank, truth):.0e}, {error(peer(), truth):.0e}"
        rows.append((f"{shape[0]} x {shape[1]}, rank {rank}", times["ours"], *ratios, errors))
    header = ("problem", "seconds", "times pyrpca", "times rpca", "gain from 2 threads", "error: ours, rpca's")
    table("`rpca` on planted problems", header, rows)


def every_solver():
    truth, matrix = planted(500, 500, 10)
    jobs = {name: partial(solver, matrix) for name, solver in lowrank.SOLVERS.items()}
    jobs["schatten"] = partial(lowrank.schatten_rpca, matrix, loss="l1")
    with threads(1):
        times = race(jobs | {"pyrpca": partial(with_pyrpca, matrix)}, 3)
    rows = [(n, times[n], times["pyrpca"] / times[n], error(job().low_rank, truth)) for n, job in jobs.items()]
    table("Every solver at 500 x 500, rank 10", ("solver", "seconds", "times pyrpca", "error"), rows)


def photograph():
    clean, noisy = noisy_photograph()
    jobs = {name: partial(solver, noisy) for name, solver in lowrank.SOLVERS.items()}
    jobs["schatten, l1"] = partial(lowrank.schatten_rpca, noisy, loss="l1")
    jobs["nonconvex, scad"] = partial(lowrank.nonconvex_rpca, noisy, penalty="scad")
    jobs["rpca, 1.5 lam"] = partial(lowrank.rpca, noisy, lam=1.5 / 650**0.5)
    jobs |= {"pyrpca": partial(with_pyrpca, noisy), "3 x 3 median filter": partial(median_filter, noisy, 3)}
    rows = []
    with threads(1):
        for name, job in jobs.items():
            answers = []
            time = seconds(lambda job=job, answers=answers: answers.append(job()))
            image = np.clip(getattr(answers[0], "low_rank", answers[0]), 0, 1)
            psnr = float(-10 * np.log10(np.mean((image - clean) ** 2)))
            rows.append(
                (name, error(image, clean), psnr, *(getattr(answers[0], a, "") for a in ("rank", "iterations")), time)
            )
    header = ("method", "error", "PSNR, dB", "rank", "rounds", "seconds")
    table("A 650 x 650 photograph with 10% salt and pepper", header, rows)


def memory():
    matrix = planted(100_000, 50, 3)[1]
    tracemalloc.start()
    lowrank.rpca(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    table(
        "Memory of `rpca`",
        ("problem", "peak, in inputs, the input included"),
        [("100000 x 50", 1 + peak / matrix.nbytes)],
    )


def main():
    against_peers()
    every_solver()
    photograph()
    memory()
