"""Get the pretrained network's file, and check it. Only calibration and teaching need it."""

import hashlib
import os
import threading
from pathlib import Path

from flawmap._files import write_whole
from flawmap.errors import SettingError

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
VARIABLE = "FLAWMAP_MODEL"
ADVICE = "run `flawmap model --out DIR` on a PC with a network, and give that folder as --model"
_PATIENCE = 5.0  # Seconds for the hub's first byte. An offline PC's firewall may never answer.


class UnavailableError(SettingError):
    """The file is nowhere to be had. One that is there but damaged is a plain `SettingError`."""


def locate(folder: str | os.PathLike[str] | None = None) -> Path:
    """The checked file: in the given folder, in the one that `FLAWMAP_MODEL` names, or from the hub."""
    named = folder or os.environ.get(VARIABLE)
    path = Path(named, FILE).absolute() if named else _from_hub()
    if not path.is_file():
        raise (SettingError if folder else UnavailableError)(
            f"{named} has no {FILE}: fill the folder with `flawmap model --out DIR`"
        )
    if not _is_pinned(path):
        raise SettingError(f"{path} is damaged, or is not {REPOSITORY}: delete it, and fetch it again")
    return path


def copy_to(folder: Path) -> Path:
    """Fill a folder for a PC with no network."""
    target = folder / FILE
    if target.exists():
        if not _is_pinned(target):
            raise SettingError(f"{target} exists, and is not {REPOSITORY}: delete it, or choose another folder")
        return target
    named = os.environ.get(VARIABLE)
    source = locate(named if named and Path(named, FILE).is_file() else _from_hub().parent)
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(target, source.read_bytes())
    return target


def _is_pinned(path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == SHA256


def _from_hub() -> Path:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION), str):
        return Path(cached)
    try:
        _await_first_byte()
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise UnavailableError(f"{REPOSITORY} cannot be fetched from the Hugging Face hub ({cause})") from None


def _await_first_byte() -> None:
    """The hub's client retries for minutes, and no timeout covers looking up a host's name."""
    import huggingface_hub as hub

    outcome: list[Exception | None] = []

    def ask() -> None:
        try:
            url = hub.hf_hub_url(REPOSITORY, FILE, revision=REVISION)
            with hub.get_session().stream("GET", url, follow_redirects=True, timeout=_PATIENCE) as response:
                response.raise_for_status()
            outcome.append(None)
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    if error := outcome[0] if outcome else TimeoutError(f"no answer in {_PATIENCE:.0f} seconds"):
        raise error
