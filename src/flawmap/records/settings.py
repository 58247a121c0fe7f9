"""The base of every table of settings, and how a file of them is read."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from flawmap.errors import SettingError

Loaded = TypeVar("Loaded")
Positive = Annotated[float, Field(gt=0)]
Box = tuple[int, int, int, int]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def read_toml(path: Path, what: str, build: Callable[[dict[str, Any]], Loaded]) -> Loaded:
    """What `build` makes of the file's table. Any fault is a `SettingError` that names the file."""
    try:
        if not (table := tomllib.loads(path.read_text("utf-8-sig"))):
            raise SettingError(f"{path}: the {what} is empty; was it saved or copied whole?")
        return build(table)
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path}: not UTF-8 text; save it with the encoding UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise SettingError(f"{path}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """One line that names each wrong key and what is wrong with it."""
    problems = []
    for problem in error.errors()[:5]:
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            problems.append(f"unknown key '{key}'")
        elif isinstance(problem["input"], str | int | float) and key and not key.endswith("password"):
            problems.append(f"{key} is {problem['input']!r}: {message[0].lower()}{message[1:]}")
        else:
            problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)
