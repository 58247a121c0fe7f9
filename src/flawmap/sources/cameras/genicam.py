"""Any GenICam camera, through its maker's GenTL producer."""

import re
from collections.abc import Generator
from typing import Any

import cv2
from genicam import genapi, gentl
from harvesters.core import Callback, Harvester

from flawmap._arrays import Array
from flawmap.records.station import Camera
from flawmap.sources.cameras.messages import TICK, CameraError, FrameCounter, Lost, Message, Rows, Source

_BUFFERS = 32
# GenICam names a mosaic by its first two pixels, and so do these.
_MOSAICS = {
    "RG": cv2.COLOR_BayerRGGB2RGB,
    "GR": cv2.COLOR_BayerGRBG2RGB,
    "BG": cv2.COLOR_BayerBGGR2RGB,
    "GB": cv2.COLOR_BayerGBRG2RGB,
}


class _Incomplete(Callback):  # type: ignore[misc]
    count = 0

    def emit(self, context: object = None) -> None:
        self.count += 1


class GenICam(Source):
    def __init__(self, camera: Camera) -> None:
        self._camera = camera

    def messages(self) -> Generator[Message]:
        serial = self._camera.serial
        try:
            with Harvester() as harvester:
                harvester.add_file(str(self._camera.genicam), check_existence=True, check_validity=True)
                harvester.update()
                found = [one for one in harvester.device_info_list if serial in (None, one.serial_number)]
                if len(found) != 1:
                    raise CameraError(f"its producer has {len(found)} cameras that fit; `serial` chooses one")
                with harvester.create(found[0]) as acquirer:
                    yield from self._grab(acquirer)
        except (gentl.GenericException, genapi.GenericException, OSError) as error:
            raise CameraError(str(error).partition("\n")[0] or f"{self._camera.genicam} cannot be loaded") from None

    def _grab(self, acquirer: Any) -> Generator[Message]:
        for name, value in self._camera.settings.items():
            acquirer.remote_device.node_map.get_node(name).from_string(
                str(int(value) if isinstance(value, bool) else value)
            )
        acquirer.num_buffers, counter, told = _BUFFERS, FrameCounter(), 0
        acquirer.add_callback(acquirer.Events.INCOMPLETE_BUFFER, incomplete := _Incomplete())
        acquirer.start()
        while True:
            buffer = acquirer.try_fetch(timeout=TICK)
            if incomplete.count:
                yield Lost(incomplete.count, "incomplete: part of a frame never came")
                told, incomplete.count = told + incomplete.count, 0
            if buffer is None:
                yield None
                continue
            with buffer:
                lost, told = counter.missing_before(buffer.frame_id) - told, 0
                pixels = _pixels(buffer.payload.components[0])
            if lost > 0:
                yield Lost(lost, f"missing: the camera's driver lost {lost} frame(s)")
            yield Rows(pixels)


def _pixels(image: Any) -> Array:
    """A copy, since the buffer goes back to the driver."""
    if not (form := re.match(r"Mono|RGBa?|BGRa?|Bayer(RG|GR|BG|GB)", image.data_format)):
        raise CameraError(f"its pixel format is {image.data_format}: set PixelFormat to a Mono, RGB, BGR or Bayer one")
    channels = int(image.num_components_per_pixel)
    values = image.data.reshape(image.height, -1)[:, : image.width * channels].reshape(
        image.height, image.width, channels
    )
    if form[1]:
        return cv2.cvtColor(values, _MOSAICS[form[1]])
    return (
        values[..., 0] if channels == 1 else values[..., 2::-1] if form[0].startswith("B") else values[..., :3]
    ).copy()
