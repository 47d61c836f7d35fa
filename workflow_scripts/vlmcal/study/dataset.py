"""The keys of a data set."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from vlmcal import registry
from vlmcal.data.assignment import OTHER_SPLIT_NAMES, SPLITS
from vlmcal.data.columns import PARTS
from vlmcal.data.options import READINGS
from vlmcal.data.skipping import REASONS
from vlmcal.study.section import NameOf, OneOf, Section, Share, Text, settings_of
from vlmcal.templates import PLACEHOLDER


def _as_shares(split: Any) -> Any:
    return {OTHER_SPLIT_NAMES.get(split, split): 1} if isinstance(split, str) else split


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


Split = Annotated[str, OneOf(SPLITS)]
Size = PositiveInt | dict[Annotated[str, OneOf(["yes", "no"])], NonNegativeInt]
Classes = Annotated[list[Text], Field(min_length=1)]
FORMATS_KEYS = (
    "question",
    "classes",
    "other_classes",
    "columns",
    "subset",
    "hub_split",
    "revision",
)


class Dataset(Section):
    format: Annotated[str, NameOf(registry.format)] = "table"
    settings: dict[str, Any] = {}  # of a plug-in format
    path: Text
    images: Text | None = None
    max_images: PositiveInt | None = None
    download: bool = False
    columns: dict[Annotated[str, OneOf(PARTS)], Text | Classes | None] | None = None
    skip: (
        Annotated[
            list[Annotated[str, OneOf(REASONS)]],
            BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
        ]
        | None
    ) = None
    subset: Text | None = None
    hub_split: Text | None = None
    revision: Text | None = None
    answers: Annotated[str, OneOf(list(READINGS))] | None = None
    question: Text | None = None
    classes: Classes | None = None
    other_classes: Classes | None = None
    family: Text | None = None
    source: Text | None = None
    paraphrase: Text | None = None
    definition: Text | None = None
    credit: Text | None = None  # who made it, and under what terms
    split: (
        Annotated[
            dict[Split, Share],
            BeforeValidator(_as_shares, json_schema_input_type=Split | Text | dict[Split, Share]),
        ]
        | None
    ) = None
    sample: dict[Split, Size] | None = None

    @model_validator(mode="before")
    @classmethod
    def _split_names_the_hubs(cls, given: Any) -> Any:
        """On the Hub, a split's name also chooses the files, and may be any, like testmini."""
        if not isinstance(given, dict) or given.get("hub_split"):
            return given
        name, split = given.get("format"), given.get("split")
        is_known = isinstance(name, str) and name in registry.format
        if is_known and isinstance(split, str) and registry.format[str(name)].is_on_hub:
            is_ours = split in (*SPLITS, *OTHER_SPLIT_NAMES)
            return given | {"hub_split": split, "split": split if is_ours else None}
        return given

    @model_validator(mode="after")
    def _suits_its_format(self) -> Self:
        data_format = registry.format[self.format]
        needs, takes = data_format.needs, data_format.takes
        for key in FORMATS_KEYS:
            if key in needs and getattr(self, key) is None:
                raise ValueError(f"the format '{self.format}' needs '{key}'. Add it.")
            if key not in (*needs, *takes) and getattr(self, key) is not None:
                raise ValueError(f"the format '{self.format}' would ignore '{key}'. Remove it.")
        for ours, theirs in (self.columns or {}).items():
            if isinstance(theirs, list) and ours not in ("image", "options", "hint"):
                raise ValueError(f"'columns.{ours}' takes the name of one column, not a list.")
            if theirs is None and ours in ("image", "answer"):
                raise ValueError(f"'columns.{ours}' needs the name of a column.")
        data_format.check_keys(self)
        settings_of(registry.format, self.format, self.settings, "settings")
        if both := set(self.classes or ()) & set(self.other_classes or ()):
            raise ValueError(f"'{min(both)}' is in 'classes' and 'other_classes'. Remove one.")
        if self.split is not None and abs(sum(self.split.values()) - 1) > 1e-6:
            raise ValueError("the shares of 'split' must add up to 1.")
        if others := set(PLACEHOLDER.findall(self.paraphrase or "")) - {"question", "subject"}:
            raise ValueError(
                f"'paraphrase' takes {{question}} and {{subject}}, not {{{min(others)}}}."
            )
        return self
