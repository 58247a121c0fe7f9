"""A Basler camera, through pylon."""

from collections.abc import Generator
from typing import Any

from pypylon import genicam, pylon

from flawmap._arrays import Array
from flawmap.records.station import Camera
from flawmap.sources.cameras.messages import TICK, CameraError, FrameCounter, Lost, Message, Rows, Source

# The driver keeps a few buffers in hand, and drops the oldest of the rest. So whatever is lost is counted.
_BUFFERS, _IN_HAND = 32, 4


class Basler(Source):
    def __init__(self, camera: Camera) -> None:
        self._camera = camera

    def messages(self) -> Generator[Message]:
        try:
            device = self._open()
            try:
                yield from self._grab(device)
            finally:
                device.DestroyDevice()
        except genicam.GenericException as error:
            raise CameraError(str(error).partition(" : ")[0]) from None

    def _open(self) -> Any:
        # One transport layer only: a general search broadcasts on every network.
        layer = pylon.TlFactory.GetInstance().CreateTl(self._camera.transport)
        for found in layer.EnumerateDevices() if layer else ():
            if found.GetSerialNumber() == self._camera.basler:
                return pylon.InstantCamera(layer.CreateDevice(found))
        raise CameraError(f"no {self._camera.transport} camera has the serial number {self._camera.basler}")

    def _grab(self, device: Any) -> Generator[Message]:
        device.Open()
        for name, value in self._camera.settings.items():
            if not genicam.IsWritable(feature := device.GetNodeMap().GetNode(name)):
                raise CameraError(f"it has no feature {name} that can be set")
            feature.FromString(str(int(value) if isinstance(value, bool) else value))
        device.MaxNumBuffer.Value, device.OutputQueueSize.Value = _BUFFERS, _BUFFERS - _IN_HAND
        device.StartGrabbing(pylon.GrabStrategy_LatestImages)
        counter, converter = FrameCounter(), pylon.ImageFormatConverter()
        while not device.IsCameraDeviceRemoved():
            result = device.RetrieveResult(int(1000 * TICK), pylon.TimeoutHandling_Return)
            if not result.IsValid():
                yield None
                continue
            with result:
                lost = max(counter.missing_before(result.BlockID), result.GetNumberOfSkippedImages())
                whole = result.GrabSucceeded()
                message = (
                    Rows(_pixels(result, converter)) if whole else Lost(1, f"incomplete: {result.ErrorDescription}")
                )
            if lost:
                yield Lost(lost, f"missing: the camera's driver lost {lost} frame(s)")
            yield message
        raise CameraError("it was unplugged")


def _pixels(result: Any, converter: Any) -> Array:
    """Grey keeps its depth, and any kind of colour becomes 8-bit RGB."""
    kind = result.PixelType
    if pylon.IsMonoImage(kind) and not pylon.IsPacked(kind):
        return result.GetArray()
    converter.OutputPixelFormat = pylon.PixelType_Mono16 if pylon.IsMonoImage(kind) else pylon.PixelType_RGB8packed
    return converter.Convert(result).GetArray()
