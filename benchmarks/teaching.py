"""How well a few examples teach real classes, and what teaching and naming cost. Needs FLAWMAP_DATA."""

import shutil
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np

import flawmap
from benchmarks.line import LOOP, drawn_strip, stream
from benchmarks.timing import DATA, command, crops, race, seconds, table
from flawmap.imaging.picture import identity
from flawmap.inspection.area import load
from flawmap.naming import likeness
from flawmap.naming.namer import Namer
from tests import plain_dlmd
from tests.teaching import coils

DRAWS = 12


@cache
def classes(name):
    if name == "magnetic-tile":
        paths = sorted((DATA / name / "images").iterdir())
        found = {
            kind: [p for p in paths if p.name.startswith(kind)] for kind in ("Blow", "Break", "Crack", "Free", "Uneven")
        }
    else:
        found = {folder.name: sorted(folder.iterdir()) for folder in sorted((DATA / "classes" / name).iterdir())}
    return {kind: list(map(load, paths)) for kind, paths in found.items()}


def described_once():
    """Every draw uses the same images, and their features do not depend on the teaching."""
    known, describe = {}, likeness.describe

    def remembering(pixels, network):
        if (key := identity(pixels)) not in known:
            known[key] = describe(pixels, network)
        return known[key]

    return mock.patch.object(likeness, "describe", remembering)


def trial(name, count, seed, left_out=(), harmless=()):
    """For each class, its other images' names, confidences, and likeliest kinds."""
    random = np.random.default_rng(seed)
    mixed = {kind: [own[at] for at in random.permutation(len(own))] for kind, own in classes(name).items()}
    recipe = flawmap.teach({k: own[:count] for k, own in mixed.items() if k not in left_out}, harmless=harmless)
    namer, answers = Namer.of(recipe), {}
    for kind, own in mixed.items():
        names = [flawmap.classify(crop, recipe=recipe) for crop in own[count:]]
        best = namer.fits(np.array([likeness.describe(crop, namer.network) for crop in own[count:]])).argmax(axis=1)
        answers[kind] = *map(np.array, zip(*names, strict=True)), np.array([namer.kinds[at].name for at in best])
    return answers


def naming(name, count):
    """The share right by the likeliest kind and as named; then strangers given no kind, as named and at 90% kept."""
    whole = [trial(name, count, 100 + seed) for seed in range(DRAWS)]
    right = [np.mean([np.mean(own[at] == kind) for one in whole for kind, own in one.items()]) for at in (2, 0)]
    strangers = []
    for seed, kind in enumerate(2 * list(classes(name))):
        answers = trial(name, count, 200 + seed, left_out=[kind])
        names, confidences, _ = answers.pop(kind)
        kept = np.concatenate([np.where(best == own, sure, 0) for own, (_, sure, best) in answers.items()])
        strangers.append((np.mean([own is None for own in names]), np.mean(confidences < np.quantile(kept, 0.1))))
    return *right, *np.mean(strangers, axis=0)


def harmless(name, others):
    """With one class harmless and so many others taught: its share let through, and the real defects' share."""
    shares, kinds = [], list(classes(name))
    for seed, kind in enumerate(3 * kinds):
        rest = np.random.default_rng(seed).permutation([own for own in kinds if own != kind])
        answers = trial(name, 10, 300 + seed, left_out=list(rest[others:]), harmless=[kind])
        let_through = np.mean(answers.pop(kind)[0] == kind)
        shares.append((let_through, np.mean(np.concatenate([own[0] for own in answers.values()]) == kind)))
    return np.mean(shares, axis=0)


def accuracy():
    sets = ("neu", "x-sdd", "magnetic-tile")
    rows = ((name, count, *naming(name, count)) for name in sets for count in (5, 10, 20))
    header = (
        "set",
        "examples",
        "likeliest kind right",
        "named right",
        "strangers given no kind",
        "the same, at 90% kept",
    )
    table("Naming real classes", header, rows)
    rows = ((name, *harmless(name, 99), *harmless(name, 1), *harmless(name, 0)) for name in sets)
    header = (
        "set",
        "all taught: let through",
        "escapes",
        "one other taught: let through",
        "escapes",
        "none other taught: let through",
        "escapes",
    )
    table("One class taught as harmless", header, rows)


def speed():
    steel, (pixels, truth) = crops(6), coils.coil(1)
    examples = {kind: [d for d in stream(pixels) if coils.true_kind(d.centroid, truth) == kind] for kind in coils.KINDS}
    recipe, strips = flawmap.teach(examples), {count: drawn_strip(LOOP, count)[0] for count in (4, 16, 96)}
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sorted((DATA / "classes/neu").iterdir())[:5]:
            (own := Path(scratch, "in", folder.name)).mkdir(parents=True)
            for path in sorted(folder.iterdir())[:20]:
                shutil.copy(path, own)
        jobs = {
            "plain": lambda: [plain_dlmd.segment(image) for image in steel],
            "Python": partial(flawmap.teach, Path(scratch, "in")),
            "command": command("teach", Path(scratch, "in"), "--out", Path(scratch, "r.toml"), "--overwrite"),
        }
        times = race(jobs, 3)
    rows = [
        (f"teaching 100 examples, {way}, in plain DLMDs", times[way] * 6 / times["plain"])
        for way in ("Python", "command")
    ]
    for count, strip in strips.items():
        times = {None: 0.0, recipe: 0.0}
        for seed in range(3):
            # Fresh noise throughout, or the features of one crop would serve its repeats.
            long = np.tile(strip, (8, 1))
            long ^= np.random.default_rng(seed).integers(2, size=long.shape, dtype=np.uint8)
            for own in times:
                times[own] += seconds(partial(stream, long, 1, own))
        label = f"268 megapixels with {8 * count} defects: share of the speed with no teaching"
        rows.append((label, times[None] / times[recipe]))
    table("The cost of teaching, on two cores", ("what", "figure"), rows)


def main():
    if DATA is None:
        print("\nTeaching needs FLAWMAP_DATA.")
        return
    with warnings.catch_warnings(action="ignore"):
        with described_once():
            accuracy()
        speed()
