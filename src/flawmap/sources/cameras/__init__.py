"""A line's cameras, each as an endless series of messages."""

from flawmap.errors import SettingError
from flawmap.records.station import Camera
from flawmap.sources.cameras.messages import Memory, Source


def source_of(camera: Camera, memory: Memory, first_video: str | None) -> Source:
    """A driver is loaded only for a camera that needs it. Video files share the name of the `first_video`."""
    if camera.folder:
        from flawmap.sources.cameras.folder import Folder

        return Folder(camera, memory)
    if camera.video:
        from flawmap.sources.cameras.video import Stream, VideoFile

        return VideoFile(camera.video_file, first_video or "", memory) if camera.video_file else Stream(camera.video)
    if camera.basler:
        from flawmap.sources.cameras.basler import Basler

        return Basler(camera)
    if camera.genicam:
        from flawmap.sources.cameras.genicam import GenICam

        return GenICam(camera)
    raise SettingError(f"camera {camera.name} needs one of folder, video, basler and genicam")
