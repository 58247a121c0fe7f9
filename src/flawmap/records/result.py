"""What an inspection finds."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from flawmap._arrays import Array
from flawmap.imaging.drawing import overlay, preview_png, viewable
from flawmap.imaging.run_lengths import RunLengths
from flawmap.records.defect import Defect

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["pass", "hold", "reject", "not_inspected"]
OK = "ok"


@dataclass(frozen=True, eq=False)
class Result:
    """The inspection of one image. Arrays have the input's height and width.

    Attributes:
        mask: True on defects.
        score_map: float32, higher is worse.
        score: One number for the image, higher is worse.
        threshold: The score that a defect had to exceed.
        defects: Worst first.
        verdict: `pass`, `hold`, `reject` or `not_inspected`.
        reason: Why, in words.
        status: `ok`, or why the image was not inspected.
        inspected: True where the image was inspected.
        image: The input's pixels.
        stages: The method's intermediate pictures and curves, by name. They cover the box around `inspected`.
        doubt: Why the image could not pass even without its defects.
    """

    mask: Array = field(repr=False)
    score_map: Array = field(repr=False)
    score: float
    threshold: float
    defects: tuple[Defect, ...]
    verdict: Verdict
    reason: str
    status: str
    inspected: Array = field(repr=False)
    image: Array = field(repr=False)
    stages: dict[str, Array] = field(repr=False)
    doubt: str | None = None

    def overlay(self) -> Array:
        """The image in 8-bit RGB, with each defect outlined and blue over what was not inspected."""
        return overlay(self.image, RunLengths.of(self.mask), RunLengths.of(self.inspected))

    def plot(self) -> "Figure":
        """Draw the input, the method's stages, the score map and the mask side by side."""
        from flawmap.imaging.stage_plot import plot_stages

        ending = {"score map": self.score_map, "mask": self.mask, "outlines": self.overlay()}
        return plot_stages({"input": viewable(self.image), **self.stages, **ending}, f"{self.verdict}: {self.reason}")

    def _repr_png_(self) -> bytes:
        return preview_png(self.overlay())
