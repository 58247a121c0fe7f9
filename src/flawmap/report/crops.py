"""Export stored defects' crops without loss, in folders of like ones, for a person to sort."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree

from flawmap import pretrained
from flawmap._arrays import Array
from flawmap._files import Log, naming
from flawmap.decoding.images import encode_image, exact_suffix
from flawmap.errors import ImageError
from flawmap.imaging.network import Network
from flawmap.naming.describing import in_threads, network_weights
from flawmap.naming.likeness import features
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.store.crops import Cut, Features, stored_crops
from flawmap.store.records import csv_bytes
from flawmap.teaching.examples import GROUP

# Defects grouped by the network, in about 15 seconds. Each other joins the one of the nearest measures.
_DESCRIBED = 600
_MOST_GROUPS = 30
_COLUMNS = ("format_version", "file", "source", "page", "defect", "x0", "y0", "x1", "y1", "score", "kind", "confidence")


def export_crops(
    runs: Sequence[Path], folder: Path, recipe: Recipe | None, model: Path | None, note: Callable[[str], None]
) -> tuple[int, int]:
    """Gives the numbers of crops and groups. The network comes from `recipe`, or else as for `teach`."""
    if not (sizes := [likeness_measures(cut.defect) for _, cut in _all(runs)]):
        return 0, 0
    measures = sizes / (np.std(sizes, axis=0) + 0.1)
    chosen = np.sort(np.random.default_rng(0).permutation(len(sizes))[:_DESCRIBED])
    try:
        described = _described(runs, set(chosen.tolist()), Network(network_weights(recipe or Recipe(), model)))
    except pretrained.UnavailableError as error:
        note(f"Grouped by size and contrast alone: {error}")
        described = {}
    chosen = np.array(list(described) or chosen)
    own = _groups(features(np.array(list(described.values()))) if described else measures[chosen])
    groups = own[KDTree(measures[chosen]).query(measures)[1]]
    groups[chosen] = own
    folder.mkdir(parents=True, exist_ok=True)
    with Log(folder / "crops.csv") as index:
        index.append(csv_bytes([_COLUMNS], first=True))
        for (run, cut), group in zip(_all(runs), groups, strict=False):
            d = cut.defect
            name = f"{GROUP}{group:02d}/{f'{run + 1}-' * (len(runs) > 1)}{_stem(cut)}{exact_suffix(d.crop)}"
            with naming(path := folder / name):
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(encode_image(d.crop, path.suffix))
            index.append(
                csv_bytes([(1, name, cut.source, cut.page, d.id, *d.box, round(d.score, 3), d.kind, d.confidence)])
            )
    return len(groups), int(groups.max())


def _all(runs: Sequence[Path]) -> Iterator[tuple[int, Cut]]:
    return ((number, cut) for number, run in enumerate(runs) for cut in stored_crops(run))


def likeness_measures(defect: Defect) -> list[float]:
    """Its size, shape and contrast, which need no network."""
    shape = np.log([defect.length + 1, defect.width + 1, defect.area / (defect.length * defect.width + 1)])
    return [*shape, np.log1p(defect.score), 3 * np.tanh(3 * defect.contrast)]


def _described(runs: Sequence[Path], chosen: set[int], network: Network) -> dict[int, Array]:
    def row(describe: Features, numbered: tuple[int, Cut]) -> dict[int, Array]:
        with suppress(ImageError):
            return {numbered[0]: describe(numbered[1].defect.crop)}
        return {}

    rows: dict[int, Array] = {}
    numbers = count()
    for run in runs:
        cuts = ((at, cut) for cut, at in zip(stored_crops(run), numbers, strict=False) if at in chosen)
        with closing(Features(run, network)) as describe:
            for own in in_threads(partial(row, describe), cuts):
                rows |= own
    return rows


def _groups(vectors: Array) -> Array:
    """Numbered from 1, like ones side by side. They are many, since folders are easier joined than split."""
    if len(vectors) < 2:
        return np.ones(len(vectors), int)
    return fcluster(linkage(vectors, "ward"), min(round(1.2 * len(vectors) ** 0.5), _MOST_GROUPS), "maxclust")


def _stem(cut: Cut) -> str:
    """A name that is unique in its run and safe on any file system."""
    source = Path(cut.source).stem if cut.place else cut.source
    x, y = map(round, cut.defect.centroid)
    return (
        f"{cut.place:06d}-" * bool(cut.place)
        + f"{re.sub(r'[^A-Za-z0-9_]+', '_', source)[:40]}-{cut.defect.id}-x{x}-y{y}"
    )
