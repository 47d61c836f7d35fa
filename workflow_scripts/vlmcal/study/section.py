"""The base of every part of a study file, and the kinds of value that the parts share."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from vlmcal.data.cells import as_number
from vlmcal.errors import suggest


def _as_written(given: Any) -> Any:
    """Takes 95% and 0,95."""
    value = as_number(given) if isinstance(given, str) else None
    return given if value is None else value


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _reads_numbers_as_people_write_them(cls, given: Any, info: ValidationInfo) -> Any:
        return (
            _as_written(given)
            if cls.model_fields[str(info.field_name)].annotation is float
            else given
        )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            unknown = [str(key) for key in given if key not in cls.model_fields]
            problems = [f"unknown key '{key}'. {suggest(key, cls.model_fields)}" for key in unknown]
            if problems:
                raise ValueError(" ".join(problems))
        return given


class OneOf:
    """Like `Literal`, for choices that a catalogue lists, and with a suggestion for a typo."""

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
