"""Every setting of an inspection, with its default. Flags, arguments and recipe files all end up here."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from flawmap.errors import SettingError

MethodName = Literal["dlmd"]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class DlmdSettings(Settings):
    """The DLMD paper's settings. Its own, slower schedule is `rho=1.1, tolerance=1e-5`."""

    superpixels: int = Field(200, ge=2, le=4000)
    alpha: float = Field(1.25, ge=0)
    beta: float = Field(0.25, ge=0)
    mu: float = Field(0.1, gt=0)
    rho: float = Field(1.4, ge=1)
    tolerance: float = Field(5e-3, gt=0)


class Recipe(Settings):
    """How to inspect one product."""

    format_version: Literal[1] = 1
    method: MethodName = "dlmd"
    dlmd: DlmdSettings = DlmdSettings()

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


def explain(error: ValidationError) -> str:
    """One line that names each wrong key and what is wrong with it."""
    problems = []
    for problem in error.errors()[:5]:
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            problems.append(f"unknown key '{key}'")
        elif isinstance(problem["input"], str | int | float) and key:
            problems.append(f"{key} is {problem['input']!r}: {message[0].lower()}{message[1:]}")
        else:
            problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)
