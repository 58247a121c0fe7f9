"""The largest inputs that flawmap takes. Each limit is checked before the memory is spent."""

import os
from typing import NamedTuple

from flawmap.errors import ImageError, SettingError


class Limit(NamedTuple):
    variable: str
    default: int
    unit: str

    def admit(self, amount: int, source: object = None) -> None:
        text = os.environ.get(self.variable, str(self.default))
        if not (text.isascii() and text.isdecimal()):
            raise SettingError(f"{self.variable} must be a whole number, not {text!r}")
        if amount > int(text):
            raise ImageError(
                f"too large: {amount:,} {self.unit}, and the limit is {int(text):,}; "
                f"set the environment variable {self.variable} to raise it",
                source,
            )


IMAGE_PIXELS = Limit("FLAWMAP_MAX_PIXELS", 2**28, "pixels")
MATRIX_VALUES = Limit("FLAWMAP_MAX_VALUES", 2**29, "values")
EXAMPLES = Limit("FLAWMAP_MAX_EXAMPLES", 3000, "examples")
LINE_SPEED = 60.0  # Megapixels a second on two cores that a recipe is made for, unless it is told another rate.
