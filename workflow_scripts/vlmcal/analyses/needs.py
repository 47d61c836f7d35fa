"""What an analysis may need of a study and its data. These are the needs that several share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

if TYPE_CHECKING:
    from vlmcal.study.schema import Study


@dataclass(frozen=True)
class Facts:
    study: "Study"
    items: dict[str, pl.DataFrame]  # by data set
    sealed: bool

    @cached_property
    def models(self) -> list[str]:
        """The models that will have scores: the local ones, and then the imported."""
        return list(self.study.models)

    @cached_property
    def has_option_probabilities(self) -> bool:
        """Whether any row will have a probability for each option of a choice."""
        is_read = any(self.study.readouts_of(model) for model in self.study.models)
        return is_read and any("choice" in items["kind"] for items in self.items.values())

    @cached_property
    def splits(self) -> set[str | None]:
        return {split for items in self.items.values() for split in items["split"].unique()}

    @cached_property
    def closed(self) -> pl.DataFrame:
        return pl.concat(self.items.values()).filter(kind="closed")

    @cached_property
    def labelled_datasets(self) -> int:
        return sum(
            not (self.sealed and set(own["split"]) == {"test"}) for own in self.items.values()
        )


class Need(NamedTuple):
    words: str  # which complete "it needs ..."
    is_met: Callable[[Facts], object]


LABELS = Need("items outside the sealed test split", lambda facts: facts.labelled_datasets)
TWO_MODELS = Need("two models", lambda facts: len(facts.models) > 1)
A_SCORE = Need("a hallucination score", lambda facts: facts.study.hallucination)
TWO_SCORES = Need("two hallucination scores", lambda facts: len(facts.study.hallucination) > 1)
READOUT = Need(
    "yes/no items read by swap or logit", lambda facts: facts.study.readouts and facts.closed.height
)
DEV = Need("yes/no items in a dev split", lambda facts: "dev" in facts.closed["split"])
FITTING = Need("a train or dev split", lambda facts: facts.splits & {"train", "dev"})
TEST = Need("a test split", lambda facts: "test" in facts.splits)
UNSEALED = Need("the test split to be unsealed", lambda facts: not facts.sealed)
HEADS = Need("a 'heads' section", lambda facts: facts.study.heads)

ON_DEV, ON_TEST, TESTED_HEADS = (
    (READOUT, DEV),
    (READOUT, DEV, TEST, UNSEALED),
    (HEADS, TEST, UNSEALED),
)
