"""The base of every part of a study file, and the kinds of value that the parts share."""

import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from vlmcal.data.cells import as_number
from vlmcal.errors import InputError, suggest
from vlmcal.registry import OwnSettings, Registry

ANY_NAME = {"pattern": "^[a-z][a-z0-9_]*$"}


def _as_written(given: Any) -> Any:
    """Read a number as people write it, such as 95% or 0,95."""
    value = as_number(given) if isinstance(given, str) else None
    return given if value is None else value


class Section(BaseModel):
    """Typed keys of a study file. A misspelt key is refused, with a suggestion."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _reads_numbers_as_people_write_them(cls, given: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields.get(str(info.field_name))
        return _as_written(given) if field and field.annotation is float else given

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = cls.known_keys()
            unknown = [str(key) for key in given if key not in known]
            if unknown:
                raise ValueError(
                    " ".join(f"unknown key '{k}'. {suggest(k, known)}" for k in unknown)
                )
        return given

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)


class Settings(Section):
    """The base of a plug-in's own settings. Each is declared with its type and its default."""


class OneOf:
    """A choice among words, like `Literal` but with a suggestion for a typo."""

    def __init__(self, known: Iterable[str]) -> None:
        self._choices = list(known)

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return handler(schema) | {"enum": self._choices}

    def _check(self, value: str) -> str:
        if value not in self._choices:
            raise ValueError(f"unknown value '{value}'. {suggest(value, self._choices)}")
        return value


class NameOf(OneOf):
    """The name of a built-in or a plug-in, looked up only when a value is checked."""

    def __init__(self, registry: Registry[Any], where: Callable[[Any], object] = bool) -> None:
        self._registry, self._where = registry, where

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        """An editor suggests the built-ins, and lets a plug-in's name pass."""
        names = [own.name for own in self._registry.built_ins() if self._where(own)]
        return handler(schema) | {"anyOf": [{"enum": names}, ANY_NAME]}

    def _check(self, value: str) -> str:
        if not (value in self._registry and self._where(self._registry[value])):
            hint = suggest(value, self._registry.names(self._where))
            raise ValueError(f"unknown value '{value}'. {hint}")
        return value


def _file_safe(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ValueError(f"'{name}' becomes a file name, so use letters, digits and . _ + - only.")
    return name


def _without_repeats(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _billions(size: Any) -> Any:
    written = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MB])", str(size), re.IGNORECASE)
    return float(written[1]) / (1000 if written[2] in "Mm" else 1) if written else size


Name = Annotated[str, AfterValidator(_file_safe)]
Text = Annotated[str, Field(min_length=1)]
Distinct = AfterValidator(_without_repeats)
Billions = Annotated[
    float, Field(gt=0), BeforeValidator(_billions, json_schema_input_type=float | str)
]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_written)]
Threshold = Annotated[float, Field(ge=0.5, le=1), BeforeValidator(_as_written)]


def settings_of(registry: Registry[Any], name: str, given: OwnSettings, key: str) -> OwnSettings:
    """An extension's own settings with their defaults. `key` is where the study has them."""
    try:
        return registry.checked_settings(name, given)
    except ValidationError as error:
        problems = " ".join(map(describe_problem, error.errors()))
        raise InputError(f"{key}, for {registry.entry(name)}: {problems}") from None
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def describe_problem(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    given = reprlib.repr(problem["input"])
    if problem["type"] == "missing":
        cause = "this key is required."
    elif problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"expected settings such as {{key: value}}, not {given}."
    else:
        cause = f"{problem['msg']}, not {given}."
    return f"{key}: {cause}" if key else cause
