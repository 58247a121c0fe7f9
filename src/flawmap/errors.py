"""The errors that flawmap raises for bad input. Each message is one line that a user can act on."""


class FlawmapError(ValueError):
    """Base of every error that is the input's fault."""


class SettingError(FlawmapError):
    """A wrong argument, setting or recipe."""


class ImageError(FlawmapError):
    """An image that cannot be read or used. `cause` is the message without the file's name."""

    def __init__(self, cause: str, source: object = None) -> None:
        super().__init__(cause if source is None else f"{source}: {cause}")
        self.cause = cause
