"""The keys of an import, which brings outputs that were made elsewhere into a study."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from vlmcal.data.options import READINGS
from vlmcal.data.tables import column_name
from vlmcal.errors import suggest
from vlmcal.study.model import Label
from vlmcal.study.section import Billions, OneOf, Section, Text

COLUMNS = (
    *("model", "id", "strategy", "group", "family", "split", "question", "options"),
    *("confidence", "correct", "answer", "reply", "reference", "alternatives"),
)
_PATTERNED = re.compile(r"(logit_)?[a-z]|score_.+")


def is_import_column(name: str) -> bool:
    return name in COLUMNS or bool(_PATTERNED.fullmatch(name))


def _with_our_names(columns: dict[str, str]) -> dict[str, str]:
    for ours in map(column_name, columns):
        if not is_import_column(ours):
            hint = suggest(ours, [*COLUMNS, "logit_A", "score_NAME"])
            raise ValueError(f"'{ours}' is no column of an import; write 'ours: theirs'. {hint}")
    return {column_name(ours): theirs for ours, theirs in columns.items()}


class Outputs(Section):
    """All that decides an import's rows."""

    # Files, folders or patterns. A mapping gives each model's own.
    path: (
        Text
        | Annotated[list[Text], Field(min_length=1)]
        | Annotated[dict[Text, Text], Field(min_length=1)]
    )
    columns: Annotated[dict[str, Text], AfterValidator(_with_our_names)] = {}  # ours: theirs
    model: Text | None = None
    strategy: Text | None = None
    answers: Annotated[str, OneOf(READINGS)] | None = None

    @model_validator(mode="after")
    def _names_its_models_once(self) -> Self:
        if self.model and isinstance(self.path, dict):
            raise ValueError("'path' already names each file's model. Remove 'model'.")
        return self


class ImportedModel(Section):
    size: Billions | None = None
    lineage: Text | None = None
    label: Label | None = None


class Import(Outputs):
    models: dict[Text, ImportedModel] = {}  # by the name that the files give
    credit: Text | None = None  # who made these outputs, and under what terms

    @property
    def outputs(self) -> Outputs:
        return Outputs(**self.model_dump(exclude={"models", "credit"}))
