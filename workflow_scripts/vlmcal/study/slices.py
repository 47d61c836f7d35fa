"""A slice is the part of a study that one job uses, with the types that the study gives it.

A job reruns when its slice changes, so a slice holds all that the job uses and no more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field

from vlmcal.registry import Registered

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

Value = TypeVar("Value")


@dataclass(frozen=True)
class _Taken:
    read: Callable[["Plan"], Any]


def taken(read: Callable[["Plan"], Value]) -> Value:
    """Declare a field of a slice by where the plan has its value."""
    field: Any = Field()
    field.metadata.append(_Taken(read))
    return cast("Value", field)


class Slice(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def of(cls, plan: "Plan", **given: Any) -> Self:
        """The slice of this plan. `given` has the fields that are not taken from it.

        A stage's own `of` is given its job's wildcards instead.
        """
        found = {
            name: note.read(plan)
            for name, field in cls.model_fields.items()
            for note in field.metadata
            if isinstance(note, _Taken) and name not in given
        }
        return cls(**found, **given)

    def extensions(self) -> list[Registered]:
        """The built-ins and plug-ins that these settings make a job run. Its digest covers them."""
        return []

    def modules(self) -> list[str]:
        """Further modules of vlmcal that the job loads by name."""
        return []


def present(section: Value | None) -> Value:
    """An optional section of the study, for a job that exists only where the study has it."""
    if section is None:
        raise KeyError("this section has left the study")
    return section
