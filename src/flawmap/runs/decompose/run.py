"""Tell what kind of input a path is, and split it."""

import json

from flawmap import lowrank
from flawmap._files import require_unused, write_whole
from flawmap._version import __version__
from flawmap.decoding.video import VIDEO_SUFFIXES
from flawmap.errors import SettingError
from flawmap.runs.decompose import clips, files, image, table
from flawmap.runs.decompose.clip_parts import split_clip
from flawmap.runs.decompose.request import Request, Summary
from flawmap.sources.files import find_images
from flawmap.sources.frames import plan


def decompose(request: Request) -> Summary:
    """Write the parts, `picture.png` and `summary.json`, and give the summary."""
    if request.solver not in (solvers := [*lowrank.SOLVERS, "tensor"]):
        raise SettingError(f"solver must be one of {', '.join(solvers)}, not {request.solver!r}")
    if not request.source.exists():
        raise SettingError(f"{request.source}: no such file or folder")
    require_unused(request.out)
    summary = {"format_version": 1, "flawmap_version": __version__, "source": str(request.source)}
    summary |= {"solver": "online" if request.online else request.solver} | _split(request)
    write_whole(request.out / "summary.json", json.dumps(summary, indent=2).encode())
    return summary


def _split(request: Request) -> Summary:
    path = request.source
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt"):
        return table.split_csv(request)
    if suffix in VIDEO_SUFFIXES:
        return split_clip(request, clips.of_video(request))
    if suffix == ".npy":
        array = files.open_array(path)
        if array.ndim > 2 or (array.ndim == 2 and request.online):
            return split_clip(request, clips.of_array(request, array))
        return table.split_array(request, array)
    if not (jobs := plan(find_images([path]).images)):
        raise SettingError(f"no image files in {path}")
    if len(jobs) == 1:
        return image.split_image(request, jobs[0].path)
    return split_clip(request, clips.of_images(request, jobs))
