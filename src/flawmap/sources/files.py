"""Find input files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from flawmap.decoding.images import IMAGE_SUFFIXES
from flawmap.errors import SettingError

RUN_FILE = "flawmap-run.json"
# Everything that a run writes into its folder.
RUN_OUTPUTS = frozenset(
    {RUN_FILE, "flawmap.lock", "results.jsonl", "defects.csv", "masks", "overlays", "events.jsonl"}
    | {"coil.json", "defects.jsonl", "crops", "report.html", "pictures", "regraded", "page", "coils"}
)


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if number % 2 else part for number, part in enumerate(parts)], name


@dataclass
class Listing:
    """Files to inspect, in order, and the others met in folders."""

    images: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Listing:
    """Every named file, and the image files below every named folder, each once, in natural order."""
    listing = Listing()
    seen: set[str] = set()
    for path in map(Path, paths):
        if not os.path.lexists(path):
            raise SettingError(f"{path}: no such file or folder")
        for file, wanted in _walk(path, seen) if path.is_dir() else [(path, True)]:
            if (key := os.path.abspath(file)) not in seen:  # noqa: PTH100
                seen.add(key)
                (listing.images if wanted else listing.others).append(file)
    return listing


def by_name(folder: Path) -> dict[str, list[Path]]:
    """The images and NumPy arrays below a folder, if it exists, by their path within it less the suffix."""
    files = defaultdict(list)
    if folder.is_dir():
        listing = find_images([folder])
        for path in listing.images + [other for other in listing.others if other.suffix.lower() == ".npy"]:
            files[path.relative_to(folder).with_suffix("").as_posix()].append(path)
    return files


def _walk(folder: Path, seen: set[str]) -> Iterator[tuple[Path, bool]]:
    # Links to folders are followed once, which also ends a loop.
    if (real := os.path.realpath(folder) + os.sep) in seen:
        return
    seen.add(real)
    try:
        names = sorted((entry.name for entry in folder.iterdir()), key=natural_key)
    except OSError:
        # Handed on as an input, so that it gets a record that says it was not inspected.
        yield folder, True
        return
    own = RUN_OUTPUTS if RUN_FILE in names else frozenset()
    for path in (folder / name for name in names if name not in own):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
            yield from _walk(path, seen)
        else:
            # macOS puts a "._" twin that holds no picture beside each file it copies.
            yield path, path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith("._")
