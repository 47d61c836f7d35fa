"""Find an analysis's statistics, tables and figures by name, and run their code."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from vlmcal import registry
from vlmcal.analyses.analysis import Part
from vlmcal.errors import InputError
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

Kind = Literal["statistics", "tables", "figures"]
# The frames that stages write, which a statistic may read, and the report's own anchors.
STAGE_FRAMES = {
    *[
        "photos",
        "duplicates",
        "items",
        "reviews",
        "answers",
        "clusters",
        "states",
        "scores",
        "measured",
    ],
    *["rival_replies", "calibrated", "predictions", "head_fits", "views", "protocol", "settings"],
    *["imported", "all_items", "all_answers"],  # the last two have the imports' rows too
    *["verdicts", "unused_corrections"],
}


@dataclass(frozen=True)
class Found:
    analysis: str
    part: Part

    @property
    def registered(self) -> registry.Registered:
        return registry.analysis.entry(self.analysis)

    @property
    def module(self) -> str:
        return module_of(self.analysis, self.part.code)

    def settings(self, plan: "Plan") -> Slice:
        return (self.part.settings or Slice).of(plan, **self.part.options)

    def read_settings(self, values: Mapping[str, Any]) -> Slice:
        return (self.part.settings or Slice).model_validate(values)

    def sources(self, plan: "Plan") -> list[str]:
        return list(self.part.sources or self.settings(plan).model_dump()["compared"])

    def load(self) -> ModuleType:
        return import_module(self.module)

    def call(self, *frames: Any, values: Mapping[str, Any]) -> Any:
        """Run a statistic's or a table's function. `values` are those of its settings."""
        settings = {"settings": self.read_settings(values)} if self.part.settings else {}
        return function_of(self.analysis, self.part.code)(*frames, **settings)


def find(kind: Kind, name: str) -> Found:
    """The part with this name. If no analysis that is loaded has one, KeyError is raised."""
    return _parts(kind, tuple(registry.analysis.entries()))[name]


def statistics_of(rule: str) -> list[str]:
    """The statistics that one of the workflow's rules computes."""
    parts = _parts("statistics", tuple(registry.analysis.entries()))
    return [name for name, found in parts.items() if found.part.rule == rule]


@cache
def _parts(kind: Kind, analyses: tuple[registry.Registered, ...]) -> dict[str, Found]:
    return {
        name: Found(own.name, part)
        for own in analyses
        for name, part in getattr(own.extension, kind).items()
    }


def module_of(analysis: str, code: str) -> str:
    module = code.partition(":")[0]
    return module if "." in module else f"{registry.analysis[analysis].__module__}.{module}"


def function_of(analysis: str, code: str) -> Any:
    return getattr(import_module(module_of(analysis, code)), code.partition(":")[2])


def is_wanted(name: str, listed: list[str] | None) -> bool:
    """Whether a study that lists these analyses asks for this one."""
    if listed is None or name in listed or registry.analysis[name].is_always_made:
        return True
    return any(
        name in registry.analysis[other].brings for other in listed if other in registry.analysis
    )


def refuse_name_in_use(name: str) -> None:
    """An analysis with one table gives its own name to that table, its statistic and its figure."""
    parts = (
        parts
        for own in registry.analysis.built_ins()
        for parts in (own.statistics, own.tables, own.figures)
    )
    if name in STAGE_FRAMES or any(name in own for own in parts):
        raise InputError("that name is already in use, by one of vlmcal's results. Choose another.")
