"""Write a file all at once."""

import uuid
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Write so that the file is never seen half done, even if two workers write it at once."""
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
