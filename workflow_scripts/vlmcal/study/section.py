"""The base of every part of a study file."""

from collections.abc import Iterable
from typing import Any

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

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
