"""What calibrated recipes catch on real images, and what they cost. Needs FLAWMAP_DATA."""

import warnings
from functools import cache, partial

import numpy as np

import flawmap
from benchmarks.timing import DATA, crops, race, seconds, table, threads
from flawmap.decoding.images import read_image, read_mask
from flawmap.evaluation.datasets import find_samples
from flawmap.synthetic import Surface
from tests import plain_dlmd

SETS = ("steel-crops", "kolektor", "magnetic-tile", "fabric", "ball-screw")
FIGURES = ("image AUC", "caught", "escapes", "stopped", "found")


@cache
def split(name):
    """Clean images, and defective ones with their masks in a fixed random order."""
    samples = [(read_image(one.image), read_mask(one.mask)) for one in sorted(find_samples(DATA / name))]
    bad = [sample for sample in samples if sample[1].any()]
    order = np.random.default_rng(0).permutation(len(bad))
    return [pixels for pixels, mask in samples if not mask.any()], [bad[place] for place in order]


def stream(pixels, recipe, **settings):
    line = flawmap.LineScan(recipe, threads=1, **settings)
    return line.push(pixels) + line.finish(), line.not_inspected


def figures(name, taught=0, spoilt=0.0, strips=False, **options):
    """Calibrate on every second clean image, with some defective ones as examples or hidden among them."""
    clean, bad = split(name)
    hidden = round(len(clean[::2]) * spoilt / (1 - spoilt))
    recipe = flawmap.calibrate(clean[::2] + [pixels for pixels, _ in bad[:hidden]], defects=bad[:taught], **options)
    clean, bad = clean[1::2], bad[taught + hidden :]

    def inspect(pixels, truth=False):
        result = flawmap.segment(pixels, recipe=recipe)
        return result.score, result.verdict == "pass", (result.mask & truth).any()

    sound, flawed = np.array([inspect(pixels) for pixels in clean]), np.array([inspect(*sample) for sample in bad])
    auc = (np.sign(flawed[:, :1] - sound[:, 0]).mean() + 1) / 2
    caught = np.mean(flawed[:, 0] > np.quantile(sound[:, 0], 0.95))
    row = [auc, caught, flawed[:, 1].mean(), 1 - sound[:, 1].mean(), flawed[:, 2].mean()]
    if strips:
        row.append(np.mean([not any(stream(pixels, recipe)) for pixels, _ in bad]))
        row.append(np.mean([any(stream(pixels, recipe)) for pixels in clean]))
    return row


def accuracy():
    rows = [figures(name, strips=True) for name in SETS]
    named = [(name, *row) for name, row in zip((*SETS, "mean"), [*rows, np.mean(rows, axis=0)], strict=True)]
    table("Recipes", ("set", *FIGURES, "as strips: escapes", "stopped"), named)
    changes = {
        "5 defective images given": {"taught": 5},
        "20 defective images given": {"taught": 20},
        "a tenth of the good images defective": {"spoilt": 0.1},
        "built-in features": {"features": "builtin"},
    }
    rows = ((label, *np.mean([figures(name, **how) for name in SETS], axis=0)) for label, how in changes.items())
    table("Means over the same sets", ("change", *FIGURES), rows)


def small_images():
    """256 x 256 windows of sound commutators."""
    return [pixels[top : top + 256, 120:376] for pixels in split("kolektor")[0] for top in (200, 700)]


def speed():
    steel, small, clean = crops(6), small_images(), split("kolektor")[0]
    large = [np.hstack([one[:1024], other[:1024]]) for one, other in zip(clean[::2], clean[1::2], strict=False)]
    strips = {
        "drawn": (
            [Surface(1024, 1024, seed=seed).pixels() for seed in range(19)],
            Surface(8192, 1024, seed=99).pixels(),
        ),
        "real": (large[:20], np.vstack([one[:: (-1) ** n] for n, one in enumerate([large[20]] * 8)])),
    }
    with threads(1):
        made = []
        calibrating = seconds(lambda: made.append(flawmap.calibrate(small[:100])))
        recipes = {name: flawmap.calibrate(good) for name, (good, _) in strips.items()}
        jobs = {
            "plain": lambda: [plain_dlmd.segment(image) for image in steel],
            "small": lambda: [flawmap.segment(image, recipe=made[0]) for image in small[100:112]],
            "large": lambda: [flawmap.segment(image, recipe=recipes["real"]) for image in large[20:23]],
        }
        for name, (_, strip) in strips.items():
            jobs |= {(name, known): partial(stream, strip, recipes[name] if known else None) for known in (False, True)}
        times = race(jobs, 5)
        thorough = seconds(partial(stream, strips["real"][1], recipes["real"], thorough=True))
    plain = times["plain"] / len(steel)
    rows = [
        ("plain DLMD at 200 x 200, ms", 1000 * plain),
        ("a 256 x 256 image, in those times", times["small"] / 12 / plain),
        ("megapixel frames, times its pixel rate", 3 * large[0].size / times["large"] * plain / 200**2),
        ("calibrating on 100 images of 256 x 256, in those times", calibrating / plain),
        *(
            (f"a sound {name} strip, share of the speed with no recipe", times[name, False] / times[name, True])
            for name in strips
        ),
        ("the real strip under `thorough`, share of that speed", times["real", False] / thorough),
    ]
    table("Speed with a recipe", ("one core", "figure"), rows)


def main():
    if DATA is None:
        print("\nRecipes need FLAWMAP_DATA.")
        return
    with warnings.catch_warnings(action="ignore"):
        accuracy()
        speed()
