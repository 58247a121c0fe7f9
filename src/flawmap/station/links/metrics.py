"""Prometheus metrics."""

import shutil
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from flawmap.station import status
from flawmap.station.archive import history
from flawmap.station.archive.database import Archive
from flawmap.station.line.supervisor import Line

_OF_CAMERAS = (
    (CounterMetricFamily, "frames", "Frames received."),
    (CounterMetricFamily, "lost_frames", "Frames that were missing, incomplete or unreadable."),
    (CounterMetricFamily, "skipped_rows", "Rows not inspected for lack of time."),
    (CounterMetricFamily, "pixels", "Pixels given to the inspection."),
    (GaugeMetricFamily, "seconds_behind", "The age of the oldest frame that waits."),
    (GaugeMetricFamily, "files_waiting", "Files that wait in the camera's folder."),
)


class _Metrics(Collector):
    def __init__(self, archive: Archive, line: Line) -> None:
        self._archive, self._line = archive, line

    def collect(self) -> Iterator[Metric]:
        health, totals = status.health(self._line), history.totals(self._archive)
        for family, name, meaning in _OF_CAMERAS:
            metric = family(f"flawmap_camera_{name}", meaning, labels=["camera"])
            for camera in health.cameras:
                metric.add_metric([camera.name], getattr(camera, name))
            yield metric
        up = GaugeMetricFamily("flawmap_camera_up", "0 while the camera is absent.", labels=["camera"])
        for camera in health.cameras:
            up.add_metric([camera.name], camera.trouble is None)
        coils = CounterMetricFamily("flawmap_coils", "Closed coils.", labels=["verdict"])
        for verdict, count in totals.coils.items():
            coils.add_metric([verdict], count)
        yield from (up, coils)
        yield CounterMetricFamily("flawmap_defects", "Defects in all coils.", totals.defects)
        yield CounterMetricFamily("flawmap_parts", "Parts inspected.", totals.parts)
        yield GaugeMetricFamily("flawmap_open_coils", "Coils being inspected.", len(self._line.open))
        yield GaugeMetricFamily("flawmap_alarms", "Alarms that are raised.", len(health.alarms))
        yield GaugeMetricFamily(
            "flawmap_disk_free_bytes", "Where the data lie.", shutil.disk_usage(self._archive.folder).free
        )


def registry(archive: Archive, line: Line) -> CollectorRegistry:
    made = CollectorRegistry()
    made.register(_Metrics(archive, line))
    ProcessCollector(registry=made)
    return made
