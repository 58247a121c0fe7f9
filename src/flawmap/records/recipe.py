"""Every setting of an inspection, with its default. Flags, arguments and recipe files all end up here."""

import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from flawmap._files import write_whole
from flawmap.errors import SettingError
from flawmap.imaging.usability import Limits
from flawmap.records.calibration import Calibration
from flawmap.records.learnt import Learnt, Linked, Teaching
from flawmap.records.rule import Rule
from flawmap.records.settings import Box, Positive, Settings, explain, read_toml

MethodName = Literal["default", "dlmd", "rpca", "ssd", "pg-lsr", "w-lrr", "esp", "otsu", "median"]
ZONES = 5


class DlmdSettings(Settings):
    """The DLMD paper's settings. Its own, slower schedule is `rho=1.1, tolerance=1e-5`."""

    superpixels: int = Field(200, ge=2, le=4000)
    alpha: float = Field(1.25, ge=0)
    beta: float = Field(0.25, ge=0)
    mu: float = Field(0.1, gt=0)
    rho: float = Field(1.4, ge=1)
    tolerance: float = Field(5e-3, gt=0)


class Normal(Settings):
    """What a recipe of format 1 knows of its product."""

    limits: Limits
    mark_allowance: tuple[tuple[Positive, ...], ...]
    novelty_allowance: tuple[tuple[Positive, ...], ...]
    centre: tuple[float, ...]
    scale: tuple[Positive, ...]
    components: tuple[tuple[float, ...], ...]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        tables = (self.mark_allowance, self.novelty_allowance)
        if any([len(row) for row in table] != [ZONES] * ZONES for table in tables):
            raise ValueError(f"each allowance must be {ZONES} rows of {ZONES} numbers")
        lengths = {len(row) for row in (self.centre, self.scale, *self.components)}
        if lengths not in ({11}, {15}):
            raise ValueError("centre, scale and components do not match: calibrate again")
        return self


class PixelSize(Settings):
    """Millimetres of surface in one pixel, across the strip (x) and along it (y)."""

    across: Positive
    along: Positive


class Roll(Settings):
    """A roll whose marks would repeat. `stretch` is how much longer the strip gets after passing it."""

    name: str
    diameter_mm: Positive
    stretch: Positive = 1.0


class Recipe(Settings):
    """How to inspect one product.

    Attributes:
        method: The method's name.
        threshold: The score that a defect must exceed. Left out, it is 1 for the default method,
            and the other methods choose one for each image.
        min_area: The smallest defect, in pixels.
        polarity: Report `dark` defects, `bright` ones or `both`.
        roi: The area to inspect: a box `(x0, y0, x1, y1)`, or the path of a mask image.
        thorough: On a strip, let a calibrated model judge every pixel, not only candidates.
        pixel_size: Gives sizes in millimetres and positions in metres.
        frame_overlap: The rows that each frame of a coil repeats from the one before.
        edge_allowance: The pixels inside each edge of a strip that need no inspection, wherever the edge moves.
        rules: What holds or rejects.
        other_defects: The verdict for defects that break no rule.
        rolls: To match repeating marks against.
        column_pattern: How much brighter the camera shows each column, as a share. Written by `calibrate`.
        calibration: What `calibrate` was given, and what it proved.
        model: The file that holds what `calibrate` learnt, and its thresholds.
        teaching: The kinds of defect that `teach` learnt.
    """

    format_version: Literal[2] = 2
    method: MethodName = "default"
    threshold: float | None = Field(None, ge=0)
    min_area: int = Field(4, ge=1)
    polarity: Literal["dark", "bright", "both"] = "both"
    roi: Box | str | None = None
    thorough: bool | None = None
    frame_overlap: int = Field(0, ge=0)
    pixel_size: PixelSize | None = None
    edge_allowance: int = Field(0, ge=0)
    other_defects: Literal["hold", "pass"] = "hold"
    rules: tuple[Rule, ...] = ()
    rolls: tuple[Roll, ...] = ()
    column_pattern: tuple[float, ...] = Field((), repr=False)
    dlmd: DlmdSettings = DlmdSettings()
    calibration: Calibration | None = None
    model: Learnt | None = None
    teaching: Teaching | None = None
    normal: Normal | None = Field(None, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, table: object) -> object:
        """In format 1, a defect that broke no rule passed, if there were rules."""
        if not isinstance(table, dict) or table.get("format_version") != 1:
            return table
        return ({"other_defects": "pass"} if table.get("rules") else {}) | table | {"format_version": 2}

    @field_validator("roi", mode="before")
    @classmethod
    def _box_or_path(cls, roi: object) -> object:
        if roi is None or isinstance(roi, str | os.PathLike):
            return roi and str(Path(roi).absolute())
        match list(roi) if isinstance(roi, Iterable) else roi:
            case [Integral(), Integral(), Integral(), Integral()] as box:
                x0, y0, x1, y1 = map(int, box)
                if 0 <= x0 < x1 and 0 <= y0 < y1:
                    return (x0, y0, x1, y1)
        raise ValueError("give a mask's path, or a box x0, y0, x1, y1 with 0 <= x0 < x1 and 0 <= y0 < y1")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.rolls or any(rule.is_metric for rule in self.rules)) and not self.pixel_size:
            raise ValueError("rolls, and rules in millimetres or metres, need a pixel_size")
        if self.model and self.normal:
            raise ValueError("a recipe with a model has no table 'normal'")
        if self.other_defects == "pass" and all(rule.verdict == "pass" for rule in self.rules):
            raise ValueError('other_defects = "pass" needs rules that hold or reject, or else every defect would pass')
        return self

    @property
    def limits(self) -> Limits:
        """The range of each trait in the good images."""
        known = self.model or self.normal
        return known.limits if known else {}

    @property
    def files(self) -> list[Linked]:
        return [linked for linked in (self.model, self.teaching) if linked]

    @property
    def harmless(self) -> set[str]:
        """The names of the harmless kinds."""
        return {kind.name for kind in self.teaching.kinds if kind.harmless} if self.teaching else set()

    def require_kinds_taught(self) -> None:
        """A misspelt kind would switch its rule off. Rules may come before the teaching, so this waits for use."""
        taught = [kind.name for kind in self.teaching.kinds] if self.teaching else []
        for name in (name for rule in self.rules for name in rule.kind or () if name not in taught):
            raise SettingError(
                f"a rule names the kind '{name}', but the recipe was taught {', '.join(taught) or 'none'}"
            )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a TOML recipe. A mask's path in it counts from the recipe's folder, where its other files are too."""

        def build(table: dict[str, Any]) -> Any:
            if isinstance(table.get("roi"), str):
                table["roi"] = Path(path).parent / table["roi"]
            recipe = cls.model_validate(table)
            for linked in recipe.files:
                linked.look_in(Path(path).absolute().parent)
            return recipe

        return read_toml(Path(path), "recipe", build)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recipe as TOML, and the files of what it has learnt beside it."""
        for linked in self.files:
            linked.store_in(Path(path).parent)
        write_whole(Path(path), self.to_toml())

    def to_toml(self) -> bytes:
        import tomlkit

        table = self.model_dump(exclude_none=True, exclude={"dlmd"} if self.dlmd == DlmdSettings() else None)
        # An empty list would keep a user from adding [[rules]] by hand.
        table = {key: value for key, value in table.items() if value != ()}
        document = tomlkit.item(table)
        if self.normal:
            for name in ("mark_allowance", "novelty_allowance", "components"):
                document["normal"][name].multiline(True)
        return tomlkit.dumps(document).encode(errors="backslashreplace")

    def replace(self, **settings: Any) -> Self:
        """A copy with some settings changed. None leaves a setting as it is."""
        changes = {name: value for name, value in settings.items() if value is not None}
        if not changes:
            return self
        dlmd = {name: changes.pop(name) for name in DlmdSettings.model_fields if name in changes}
        if dlmd:
            changes["dlmd"] = {**dict(self.dlmd), **dlmd}
        try:
            return self.model_validate({**dict(self), **changes})
        except ValidationError as error:
            raise SettingError(explain(error)) from None


RecipeLike = Recipe | str | os.PathLike[str] | None


def resolve(recipe: RecipeLike, **settings: Any) -> Recipe:
    """The default recipe, the one given or the one in a file, with the settings that are not None changed."""
    if isinstance(recipe, str | os.PathLike):
        recipe = Recipe.load(recipe)
    return (recipe or Recipe()).replace(**settings)
