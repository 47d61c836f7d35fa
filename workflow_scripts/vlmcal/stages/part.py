"""The settings of a job that runs one part of an analysis: a statistic, a table or a figure."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import ConfigDict

from vlmcal.analyses import catalogue
from vlmcal.registry import Registered
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class PartSettings(Slice):
    """The part's own settings lie flat beside these, so that a changed key can be named."""

    model_config = ConfigDict(extra="allow")
    kind: ClassVar[catalogue.Kind]

    part: str

    @classmethod
    def of_part(cls, plan: "Plan", name: str, **fields: Any) -> Self:
        own = catalogue.find(cls.kind, name).settings(plan).model_dump(mode="json")
        return cls(part=name, **fields, **own)

    @property
    def found(self) -> catalogue.Found:
        return catalogue.find(self.kind, self.part)

    @property
    def values(self) -> dict[str, Any]:
        return self.model_extra or {}

    def extensions(self) -> list[Registered]:
        return [self.found.registered, *self.found.read_settings(self.values).extensions()]

    def modules(self) -> list[str]:
        return [self.found.module]


class ShownSettings(PartSettings):
    """The settings of a table or a figure, which says how far it counts as evidence."""

    standing: str | None
    model_labels: dict[str, str]

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        (name,) = wildcards.values()
        standing = plan.protocol.standing(catalogue.find(cls.kind, name).analysis)
        return cls.of_part(plan, name, standing=standing, model_labels=plan.study.labels)
