"""The base of every part of a study file, and the kinds of value that the parts share."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from vlmcal.errors import suggest


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            unknown = [str(key) for key in given if key not in cls.model_fields]
            problems = [f"unknown key '{key}'. {suggest(key, cls.model_fields)}" for key in unknown]
            if problems:
                raise ValueError(" ".join(problems))
        return given


def one_of(known: Iterable[str]) -> AfterValidator:
    choices = list(known)

    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"unknown value '{value}'. {suggest(value, choices)}")
        return value

    return AfterValidator(check)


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
Billions = Annotated[float, Field(gt=0), BeforeValidator(_billions)]
Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(ge=0.5, le=1)]
