"""`station.toml`: a line's cameras and products, and how the station meets the plant."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, field_validator, model_validator

from flawmap.errors import SettingError
from flawmap.records.defect import Side
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Positive, Settings, read_toml

Right = Literal["read", "decide", "manage"]
RIGHTS: tuple[Right, ...] = ("read", "decide", "manage")  # Each includes those before it.
Port = Annotated[int, Field(ge=0, le=65535)]
_SOURCES = ("folder", "video", "basler", "genicam")
_SHORTEST_PASSWORD = 12


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path).absolute()


Place = Annotated[Path, AfterValidator(_beside_the_file)]


class Camera(Settings):
    """One camera, with one of `folder`, `video`, `basler` and `genicam`.

    Attributes:
        offset: The column of its side at which its picture begins. Cameras overlap where their pictures do.
        lag: The rows by which it lies downstream, so that it sees the coil's head later.
        mirror: Its columns run from right to left.
        video: A file, or a stream's address such as `rtsp://...`.
        basler: A serial number.
        transport: pylon's name for how that camera is connected.
        genicam: A GenTL producer's `.cti` file.
        serial: Which of that producer's cameras, if it has several.
        settings: GenICam features to set on connecting, in this order.
        whole_frames: Its trigger ends a frame with each coil, so that none need follow the end.
        silence: Seconds without a frame after which it counts as absent.
        patience: Seconds to wait for a half-written file.
    """

    name: str = Field(pattern=r"^[A-Za-z0-9][\w-]{0,39}$")
    side: Side = "top"
    offset: int = Field(0, ge=0)
    lag: int = Field(0, ge=0)
    mirror: bool = False
    folder: Place | None = None
    frame_pattern: str | None = None
    video: str | None = Field(None, repr=False)
    basler: str | None = None
    transport: Literal["BaslerGigE", "BaslerUsb", "BaslerCamEmu"] = "BaslerGigE"
    genicam: Place | None = None
    serial: str | None = None
    settings: dict[str, bool | int | float | str] = Field(default_factory=dict)
    whole_frames: bool = False
    silence: Positive = 10
    patience: Positive = 30

    @field_validator("video")
    @classmethod
    def _file_or_stream(cls, video: str, info: ValidationInfo) -> str:
        return video if "://" in video else str(_beside_the_file(Path(video), info))

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self.sources) > 1:
            raise ValueError(f"camera {self.name} has both {' and '.join(self.sources)}: give one")
        return self

    @property
    def sources(self) -> list[str]:
        return [name for name in _SOURCES if getattr(self, name) is not None]

    @property
    def video_file(self) -> Path | None:
        return Path(self.video) if self.video and "://" not in self.video else None


class User(Settings):
    name: str = Field(pattern=r"^[^:\x00-\x1f]{1,80}$")
    password: SecretStr = Field(min_length=_SHORTEST_PASSWORD)
    right: Right = "read"


class Listener(Settings):
    host: str = Field("127.0.0.1", min_length=1)

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host


class Http(Listener):
    """`tls` is on unless the host is loopback. With no `certificate` and `key`, the station makes its own."""

    port: Port = 8470
    tls: bool | None = None
    certificate: Place | None = None
    key: Place | None = None

    @property
    def encrypted(self) -> bool:
        return (bool(self.certificate) or not self.on_loopback) if self.tls is None else self.tls


class OpcUa(Listener):
    port: Port = 4840


class Mqtt(Settings):
    """The plant's broker. `ca` is for a TLS certificate that the system does not know."""

    host: str = Field("127.0.0.1", min_length=1)
    port: Port | None = None
    topic: str = Field("flawmap", pattern=r"^[^#+\x00]+$")
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca: Place | None = None
    commands: bool = True


class Storage(Settings):
    """
    Attributes:
        retention_days: After so long, a coil keeps only its verdict, decisions and labelled defects.
        alarm_gb: Free space under which the station raises an alarm.
        keep_frames: Whole frames kept from each camera for each coil, to calibrate from.
    """

    retention_days: Positive | None = None
    alarm_gb: float = Field(10, ge=0)
    keep_frames: int = Field(4, ge=0, le=100)


class Description(Settings):
    """
    Attributes:
        products: Each product's recipe file.
        product: The one for a coil that names none. By default the first.
        model: A folder that `flawmap model` filled, for teaching and calibrating with no network.
    """

    format_version: Literal[1] = 1
    name: str = Field("flawmap", min_length=1, max_length=80)
    data: Place | None = None
    cameras: tuple[Camera, ...] = ()
    products: dict[Annotated[str, Field(min_length=1, max_length=80)], Place] = Field(default_factory=dict)
    product: str | None = None
    model: Place | None = None
    users: tuple[User, ...] = ()
    http: Http = Http()
    opcua: OpcUa | None = None
    mqtt: Mqtt | None = None
    storage: Storage = Storage()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for what, names in (("cameras", self.cameras), ("users", self.users)):
            if len({one.name.casefold() for one in names}) < len(names):
                raise ValueError(f"two {what} have the same name")
        if len({(camera.side, camera.offset) for camera in self.cameras}) < len(self.cameras):
            raise ValueError("two cameras have the same side and offset")
        for listener in (self.http, self.opcua):
            if listener and not (listener.on_loopback or self.users):
                raise ValueError(f"listening on {listener.host} needs [[users]], each with a name, password and right")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Paths in it count from its own folder."""
        return read_toml(Path(path), "station file", lambda table: cls.model_validate(table, context=Path(path).parent))

    @property
    def layout(self) -> dict[str, object]:
        """What a run records of the cameras."""
        sides = {camera.side for camera in self.cameras}
        places = tuple(
            camera.model_dump(include={"name", "side", "offset", "lag", "mirror"}) for camera in self.cameras
        )
        return {"side": sides.pop() if len(sides) == 1 else "both", "cameras": places}

    def recipe_of(self, product: str | None) -> Path | None:
        name = product or self.product or next(iter(self.products), None)
        if name and name not in self.products:
            raise SettingError(f"the station file has no product '{name}'; it has {', '.join(self.products) or 'none'}")
        return self.products[name] if name else None

    def require_fit(self, recipe: Recipe) -> None:
        if recipe.roi and any(camera.offset or camera.mirror for camera in self.cameras):
            raise SettingError("a recipe's roi is in one camera's columns, so it cannot go with an offset or a mirror")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
