"""The keys of a data set."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from vlmcal import registry
from vlmcal.data.assignment import SPLITS
from vlmcal.data.options import READINGS
from vlmcal.study.section import NameOf, OneOf, Section, Share, Text, settings_of
from vlmcal.templates import PLACEHOLDER


def _as_shares(split: Any) -> Any:
    return {split: 1} if isinstance(split, str) else split


Split = Annotated[str, OneOf(SPLITS)]
Size = PositiveInt | dict[Annotated[str, OneOf(["yes", "no"])], NonNegativeInt]
Classes = Annotated[list[Text], Field(min_length=1)]


class Dataset(Section):
    format: Annotated[str, NameOf(registry.format)] = "table"
    settings: dict[str, Any] = {}  # of a plug-in format
    path: Text
    images: Text | None = None
    max_images: PositiveInt | None = None
    download: bool = False
    answers: Annotated[str, OneOf(list(READINGS))] | None = None
    question: Text | None = None
    classes: Classes | None = None
    other_classes: Classes | None = None
    family: Text | None = None
    source: Text | None = None
    paraphrase: Text | None = None
    definition: Text | None = None
    split: (
        Annotated[
            dict[Split, Share],
            BeforeValidator(_as_shares, json_schema_input_type=Split | dict[Split, Share]),
        ]
        | None
    ) = None
    sample: dict[Split, Size] | None = None

    @model_validator(mode="after")
    def _suits_its_format(self) -> Self:
        data_format = registry.format[self.format]
        needs, takes = data_format.needs, data_format.takes
        for key in ("question", "classes", "other_classes"):
            if key in needs and getattr(self, key) is None:
                raise ValueError(f"the format '{self.format}' needs '{key}'. Add it.")
            if key not in (*needs, *takes) and getattr(self, key) is not None:
                raise ValueError(f"the format '{self.format}' would ignore '{key}'. Remove it.")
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
