"""The whole station but its HTTP: archive, line, jobs and links, started and stopped together."""

import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2

from flawmap.errors import FlawmapError, SettingError
from flawmap.records.recipe import Recipe
from flawmap.records.station import Description
from flawmap.sources.cameras import source_of
from flawmap.sources.cameras.messages import Source
from flawmap.station import tasks
from flawmap.station.archive import products
from flawmap.station.archive.database import Archive, NotFoundError
from flawmap.station.archive.taken import Taken
from flawmap.station.jobs import Jobs
from flawmap.station.line.coil import OpenCoil
from flawmap.station.line.supervisor import Line
from flawmap.station.links.mqtt import MqttLink
from flawmap.station.upkeep import keep_up
from flawmap.store.run_folder import locked
from flawmap.strip.scanner import strip_recipe

DEFAULT = "default"
_LARGE = 3000  # Defects from which a coil's page is worth a process of its own, which does not slow the line.
_SWITCH = 0.0002  # Seconds.
_LAST_WORK = 10.0  # Seconds that stopping may take.


@dataclass(frozen=True)
class Station:
    described: Description
    archive: Archive
    line: Line
    jobs: Jobs
    opcua: str | None


@contextmanager
def tuned_process() -> Iterator[None]:
    """Settings for the whole process, which a library could not make."""
    threads, interval = cv2.getNumThreads(), sys.getswitchinterval()
    # Each core has a band of its own, so OpenCV's threads would only get in the way.
    cv2.setNumThreads(1)
    # A band needs the interpreter's lock thousands of times, and must not wait 5 ms whenever another thread has it.
    sys.setswitchinterval(_SWITCH)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
        sys.setswitchinterval(interval)


@contextmanager
def running(
    described: Description,
    folder: Path,
    sources: Mapping[str, Source] | None = None,
    recipes: Mapping[str, Recipe] | None = None,
) -> Iterator[Station]:
    """`sources` and `recipes` stand in for the cameras and products of the description."""
    recipes = recipes or {name: Recipe.load(path) for name, path in described.products.items()} or {DEFAULT: Recipe()}
    for recipe in recipes.values():
        described.require_fit(strip_recipe(recipe))
    with ExitStack() as stack:
        stack.callback((archive := Archive(folder)).close)
        stack.enter_context(locked(archive.folder))
        taken = {camera.name: Taken(archive, camera.name) for camera in described.cameras}
        video = next((camera.video_file.stem for camera in described.cameras if camera.video_file), None)
        sources = sources or {camera.name: source_of(camera, taken[camera.name], video) for camera in described.cameras}
        line = Line(described, archive, sources, described.product or next(iter(recipes)))
        # Made first, so that every event from here on is for the broker too.
        mqtt = MqttLink(described.mqtt, archive, line) if described.mqtt else None
        _take_recipes(archive, line, recipes)
        jobs, pages = Jobs(archive.folder), Jobs(archive.folder)
        stack.callback((drawing := ThreadPoolExecutor(1, "pages")).shutdown, cancel_futures=True)
        line.on_close = partial(_draw_ahead, archive, drawing, pages)
        for own in (jobs, pages):
            stack.callback(own.stop)
        address = None
        if described.opcua:
            from flawmap.station.links.opcua import OpcUaLink

            (opcua := OpcUaLink(described, archive, line)).start()
            stack.callback(opcua.stop)
            address = opcua.address()
        line.run()
        if mqtt:
            mqtt.start()
            stack.callback(mqtt.stop)
        stack.callback(line.stop, _LAST_WORK)
        threading.Thread(target=keep_up, args=(described, archive, line, taken), name="upkeep", daemon=True).start()
        yield Station(described, archive, line, jobs, address)


def _take_recipes(archive: Archive, line: Line, recipes: Mapping[str, Recipe]) -> None:
    for product, recipe in recipes.items():
        if unused := products.take_file(archive, product, recipe, "station file"):
            line.alarms.once(
                "recipe", f"the file of {product} has changed. It is version {unused.id}: activate it to use it"
            )
    try:
        products.active(archive, line.default_product)
    except NotFoundError as error:
        raise SettingError(f"product: {error}") from None


def _draw_ahead(archive: Archive, small: Executor, large: Jobs, coil: OpenCoil) -> None:
    """A page that is not drawn now, because too many wait or the station is stopping, is drawn when it is asked for."""
    task = partial(tasks.draw_page, coil=coil.id)
    with suppress(FlawmapError, RuntimeError):
        if coil.summary.defects > _LARGE:
            large.start("page", task)
        else:
            small.submit(task, archive, lambda share: None)
