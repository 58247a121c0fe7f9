"""Find input files."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from flawmap.decoding.images import IMAGE_SUFFIXES
from flawmap.errors import SettingError

RUN_FILE = "flawmap-run.json"
# The names that a run gives to what it writes, from its folder. The user's own files may lie among them.
RUN_OUTPUT = re.compile(
    r"flawmap-run\.json|flawmap-resume\.jsonl|flawmap\.lock|(results|defects|events)\.jsonl|defects\.csv|coil\.json"
    r"|report\.html|page/(\d+\.js|shifts\.json)|regraded/(recipe\.toml|coil\.json|results\.jsonl)"
    r"|crops/(\d+/\d+|\d{6,}-[\w-]*)\.(jpg|png|tif)|flawmap-features\.sqlite"
    r"|masks/(\d{6,}-[\w-]*|empty-\d+x\d+)\.png|overlays/\d{6,}-[\w-]*\.jpg|"
    r"pictures/\d{6,}-[\w-]*\.(\w+\.jpg|left-out\.png)",
    re.ASCII,
)
# Where file servers keep thumbnails and deleted files.
SYSTEM_FOLDERS = frozenset({"@eaDir", ".@__thumb", "#recycle", "$RECYCLE.BIN", "System Volume Information"})


def is_image_name(name: str) -> bool:
    # macOS puts a "._" twin that holds no picture beside each file it copies.
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES and not name.startswith("._")


def outputs_in(folder: Path) -> Callable[[str], bool]:
    """A test of whether a run wrote the file of that name in this folder."""
    real = Path(os.path.realpath(folder))
    runs = [run for run in (real, *real.parents[:2]) if os.path.exists(run / RUN_FILE)]  # noqa: PTH110 (never raises)
    prefixes = ["".join(f"{part}/" for part in real.relative_to(run).parts) for run in runs]
    return lambda name: any(RUN_OUTPUT.fullmatch(prefix + name) for prefix in prefixes)


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if number % 2 else part for number, part in enumerate(parts)], name


@dataclass
class Listing:
    """Files to inspect, in order, and the others met in folders."""

    images: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)


def require_present(paths: Iterable[Path]) -> None:
    for path in paths:
        if not os.path.lexists(path):
            raise SettingError(f"{path}: no such file or folder")


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Listing:
    """Every named file, and the image files below every named folder, each once, in natural order."""
    listing = Listing()
    seen: set[str] = set()
    for path in map(Path, paths):
        require_present([path])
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


def _walk(folder: Path, seen: set[str], *, below: bool = False) -> Iterator[tuple[Path, bool]]:
    """A run's output is passed over, unless the user named the very folder of pictures."""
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
    is_output, below = outputs_in(folder), below or RUN_FILE in names
    for path in (folder / name for name in names if name not in SYSTEM_FOLDERS and not (below and is_output(name))):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
            yield from _walk(path, seen, below=True)
        else:
            yield path, is_image_name(path.name)
