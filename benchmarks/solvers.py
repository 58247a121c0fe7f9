"""The solvers against the fastest Python peers, at equal accuracy. Needs the `benchmark` extra."""

import os
import tracemalloc
import warnings
from collections import deque
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pyrpca
import rpca
from scipy.ndimage import median_filter
from skimage.data import camera
from skimage.transform import resize
from sklearn import datasets
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from tensorly.decomposition import robust_pca

from benchmarks.timing import DATA, command, race, seconds, table, threads
from flawmap import lowrank
from flawmap.decoding.video import Video
from tests.conftest import save_video
from tests.lowrank.planted import error, planted, planted_stream, planted_tensor, spoilt, standardised_error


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
    for shape, rank in (((1100, 900), 17), ((2500, 2000), 30), ((20000, 200), 5), ((200, 20000), 5), ((150, 45000), 3)):
        truth, matrix = planted(*shape, rank)
        ours, peer = partial(lowrank.rpca, matrix), partial(with_rpca, matrix, rank)
        with threads(1):
            slow = seconds(partial(with_pyrpca, matrix)) if matrix.size < 4.5e6 else None
            times = race({"ours": ours, "rpca": peer, "two": threads(2)(ours)})
        ratios = (slow / times["ours"] if slow else "", times["rpca"] / times["ours"], times["ours"] / times["two"])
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


def tensor():
    truth, array = planted_tensor((60, 60, 60), 4)
    jobs = {
        "tensor_rpca": lambda: lowrank.tensor_rpca(array).low_rank,
        "tensorly": lambda: robust_pca(array, verbose=0)[0],
        "tensorly, reg_E=0.06": lambda: robust_pca(array, reg_E=0.06, verbose=0)[0],
    }
    with threads(1):
        times = race(jobs, 2)
        rows = [(n, times[n], times[n] / times["tensor_rpca"], error(job(), truth)) for n, job in jobs.items()]
    table("A 60 x 60 x 60 tensor of rank 4", ("solver", "seconds", "times as long", "error"), rows)


def tables():
    rows = []
    for name in ("wine", "breast_cancer", "diabetes"):
        truth = getattr(datasets, f"load_{name}")().data
        for wrong in (0, 0.05):
            cases = [spoilt(truth, wrong, seed) for seed in range(200, 220)]
            with warnings.catch_warnings(action="ignore"):
                ours, peers = (
                    np.array([standardised_error(fill(holed), truth, blank) for holed, blank in cases])
                    for fill in (lowrank.complete, IterativeImputer().fit_transform)
                )
            rows.append(
                (name, f"{wrong:.0%}", ours.mean(), peers.mean(), ours.mean() / peers.mean(), max(ours / peers))
            )
    header = ("table", "wrong cells", "complete", "IterativeImputer", "ratio", "in the worst draw")
    table("Filling a tenth of a table", header, rows)


def streams():
    rows = []
    for width, rank, turn in ((400, 5, 0), (200, 10, 0), (400, 5, 0.001), (100_000, 5, 0)):
        truth, samples = planted_stream(520, width, rank, turn, seed=7)
        model = lowrank.RobustPCA()
        for start in range(0, 500, 10):
            model.partial_fit(samples[start : start + 10])
        found = model.inverse_transform(model.transform(samples[500:]))
        rows.append((width, rank, turn, model.n_components_, error(found, truth[500:])))
    header = ("values in a sample", "rank", "radians turned a sample", "components", "error on the next 20")
    table("`partial_fit` after 500 samples", header, rows)


def video(count=2400):
    if DATA is None:
        return
    frames = [
        cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (640, 480))
        for _, frame in Video(DATA / "video/highway.avi").frames(range(count // 2))
    ]
    frames += frames[::-1]
    model, cores = lowrank.RobustPCA(), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with threads(1), TemporaryDirectory() as folder:
        source = save_video(Path(folder) / "a.avi", frames)
        jobs = {
            "online_rpca": lambda: deque(lowrank.online_rpca(frames), 0),
            "partial_fit": lambda: [model.partial_fit(frame.reshape(1, -1)) for frame in frames],
            "decompose --online": command("decompose", source, "--online", "--out", Path(folder) / "out"),
        }
        deque(lowrank.online_rpca(frames[:2]), 0)
        rows = [(name, count / seconds(job)) for name, job in jobs.items()]
    os.sched_setaffinity(0, cores)
    table("640 x 480 grey video on one core", ("way", "frames a second"), rows)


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
    tensor()
    tables()
    streams()
    video()
    memory()
