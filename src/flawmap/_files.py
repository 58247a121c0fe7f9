"""Write output without harming what is there."""

import uuid
from pathlib import Path

from flawmap.errors import SettingError


def write_whole(path: Path, data: bytes) -> None:
    """Write so that the file is never seen half done, even if two workers write it at once."""
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingError(f"{folder} is in use: give an empty or new folder")
