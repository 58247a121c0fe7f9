"""What must be done now and then: watch the disk, apply the retention, and clear out the station's own notes."""

import ctypes
import platform
import shutil
from collections.abc import Mapping
from itertools import count

from flawmap.records.station import Description
from flawmap.station.archive import events, retention
from flawmap.station.archive.database import Archive
from flawmap.station.archive.taken import Taken
from flawmap.station.line.supervisor import Line
from flawmap.station.links.mqtt import SENT

_PAUSE, _TRIM = 5.0, 6  # Seconds for a turn, and turns between returns of free memory to the system.


def keep_up(described: Description, archive: Archive, line: Line, taken: Mapping[str, Taken]) -> None:
    """Until the line stops."""
    for turn in count():
        try:
            free = shutil.disk_usage(archive.folder).free / 1e9
            warning = f"only {free:.1f} GB are free. When it is full, nothing can be inspected"
            line.alarms.set("disk", warning if free < described.storage.alarm_gb else None)
            if days := described.storage.retention_days:
                retention.expire(archive, days)
            events.prune(archive, archive.fact(SENT) if described.mqtt else None)
            for camera in described.cameras:
                if camera.folder:
                    taken[camera.name].forget_some_that_are_gone(camera.folder)
            line.alarms.set("upkeep", None)
        except Exception as error:  # The disk must still be watched.
            line.alarms.set("upkeep", str(getattr(error, "orig", error)))
        if turn % _TRIM == 0 and platform.libc_ver()[0] == "glibc":
            # Freed memory stays with the thread that used it, so a process with many would grow for hours.
            ctypes.CDLL(None).malloc_trim(0)
        if line.stopping.wait(_PAUSE):
            return
