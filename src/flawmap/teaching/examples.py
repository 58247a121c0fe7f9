"""Find the examples: in a mapping, in a folder for each name, or among a stored run's defects."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.decoding.rows import as_text, read_rows
from flawmap.errors import SettingError
from flawmap.inspection.area import Source
from flawmap.records.defect import Defect
from flawmap.records.rule import kind_name
from flawmap.sources.files import RUN_FILE, SYSTEM_FOLDERS, find_images, is_image_name, natural_key
from flawmap.sources.frames import Job, pixels_of, plan
from flawmap.store.crops import Cut, stored_crops
from flawmap.store.run_folder import coil_runs

Folder = str | os.PathLike[str]
Examples = Mapping[str, Iterable[Source | Defect] | Folder] | Iterable[Folder] | Folder
GROUP = "group-"  # With a number, a folder that nobody has named yet.
_LABELS = "labels.csv"
_MOST_UNLABELLED = 1000  # Of one run, spread over it.


class Example(NamedTuple):
    """A crop. Its kind is None if it has no label."""

    kind: str | None
    name: str
    source: Job | Array

    def pixels(self) -> Array:
        return pixels_of(self.source)


def find_examples(examples: Examples) -> list[Example]:
    if isinstance(examples, Mapping):
        return [one for kind, crops in examples.items() for one in _of_kind(_checked(kind), crops)]
    folders = map(Path, [examples] if isinstance(examples, str | os.PathLike) else examples)
    return [one for folder in folders for one in _in_folder(folder)]


def _checked(kind: object) -> str:
    if not (isinstance(kind, str) and (name := kind_name(kind))) or re.search("[\ud800-\udfff]", name):
        raise SettingError(f"a kind's name must be text that is not empty, not {kind!a}")
    return name


def _of_kind(kind: str | None, crops: Iterable[Source | Defect] | Folder) -> Iterator[Example]:
    if isinstance(crops, np.ndarray) and (crops.ndim == 2 or (crops.ndim == 3 and crops.shape[2] <= 4)):
        crops = [crops]
    number = 0
    for number, crop in enumerate([crops] if isinstance(crops, str | os.PathLike) else crops, 1):
        if isinstance(crop, str | os.PathLike):
            yield from (Example(kind, job.name, job) for job in plan(find_images([crop]).images))
        else:
            yield Example(
                kind, f"{kind}, example {number}", np.asanyarray(crop.crop if isinstance(crop, Defect) else crop)
            )
    if not number:
        raise SettingError(f"{kind} has no examples")


def _in_folder(folder: Path) -> Iterator[Example]:
    if not folder.is_dir():
        raise SettingError(
            f"{folder} is not a folder: give one with a folder of crops for each name, or a run's results"
        )
    if (folder / RUN_FILE).exists():
        for run in coil_runs(folder / "coils") or [folder]:
            yield from _in_run(run)
        return
    for path in sorted(folder.iterdir(), key=lambda path: natural_key(path.name)):
        if path.name.startswith(".") or path.name in (*SYSTEM_FOLDERS, "__MACOSX"):
            continue
        if (path / RUN_FILE).exists():
            yield from _in_folder(path)
        elif path.is_dir() and not re.fullmatch(rf"{GROUP}\d+", path.name):
            yield from _of_kind(_checked(path.name), path)
        elif path.is_dir() or is_image_name(path.name):
            yield from _of_kind(None, path)


def _in_run(run: Path) -> Iterator[Example]:
    labels = _read_labels(run / _LABELS) if (run / _LABELS).exists() else {}
    unused, others, stride = dict(labels), [], 1
    for at, cut in enumerate(stored_crops(run)):
        if keys := [key for key in _keys(cut) if key in labels]:
            if unused.pop(keys[0], None) is None:
                raise SettingError(f"{run / _LABELS}, line {labels[keys[0]][0]}: the run has two images of that name")
            yield _example(labels[keys[0]][1], cut)
        elif at % stride == 0:
            others.append(_example(None, cut))
            others, stride = (others[::2], 2 * stride) if len(others) > _MOST_UNLABELLED else (others, stride)
    for line, _ in unused.values():
        raise SettingError(f"{run / _LABELS}, line {line}: the run has no such defect")
    yield from others


def _example(kind: str | None, cut: Cut) -> Example:
    page = f", page {cut.page}" * bool(cut.page)
    return Example(kind, f"{cut.source}{page}, defect {cut.defect.id}", cut.defect.crop)


Key = tuple[str, str, str]


def _keys(cut: Cut) -> list[Key]:
    """A spreadsheet may or may not keep the mark that stops a name from being a formula."""
    sources = (cut.source, as_text(cut.source)) if cut.place else ("",)
    return [(source, str(cut.page or ""), str(cut.defect.id)) for source in sources]


def _read_labels(path: Path) -> dict[Key, tuple[int, str]]:
    """Each label with its line. A `kind` column is the machine's own guess, and is never learnt from."""
    rows = read_rows(path)[0]
    lowered = [[cell.lower() for cell in row] for _, row in rows]
    if (top := next((at for at, row in enumerate(lowered) if {"defect", "label"} <= set(row)), None)) is None:
        raise SettingError(f"{path} needs the columns 'defect' and 'label': copy defects.csv, and add the second")
    labels: dict[Key, tuple[int, str]] = {}
    for line, row in rows[top + 1 :]:
        cells = dict(zip(lowered[top], row, strict=False))
        if label := kind_name(cells.get("label", "")):
            key = cells.get("source", ""), cells.get("page", ""), cells.get("defect", "")
            if labels.setdefault(key, (line, label))[1] != label:
                raise SettingError(f"{path}, line {line}: line {labels[key][0]} gives that defect another label")
    return labels
