"""`flawmap demo`."""

from pathlib import Path

from flawmap.cli import options
from flawmap.cli.scan import run_scan
from flawmap.errors import SettingError

_MARKER = "about.txt"
_ABOUT = "Sample surfaces drawn by `flawmap demo`, which draws them again each time it runs.\n"


def demo(out: options.Out = Path("flawmap-demo")) -> None:
    """Draw sample surfaces, scan them, and say where the results are."""
    from flawmap.decoding.images import encode_image
    from flawmap.records.recipe import Recipe
    from flawmap.synthetic import samples

    folder = out / "samples"
    marker = folder / _MARKER
    again = marker.is_file() and marker.read_bytes() == _ABOUT.encode()
    if out.is_dir() and any(out.iterdir()) and not again:
        raise SettingError(f"{out} is in use: give the demo a new folder with --out")
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_bytes(_ABOUT.encode())
    paths = []
    for name, surface in samples().items():
        paths.append(folder / f"{name}.png")
        paths[-1].write_bytes(encode_image(surface.pixels(), ".png"))
    run_scan(paths, out, Recipe(), 1, "overwrite")
