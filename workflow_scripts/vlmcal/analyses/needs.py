"""What an analysis may need of a study and its data. These are the needs that several share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from vlmcal.imports.summary import Run, Summary, models_of, runs_of, scores_of

if TYPE_CHECKING:
    from vlmcal.study.schema import Study


@dataclass(frozen=True)
class Facts:
    study: "Study"
    items: dict[str, pl.DataFrame]  # by data set
    sealed: bool
    imports: dict[str, Summary] = field(default_factory=dict)

    @cached_property
    def runs(self) -> list[Run]:
        """Each imported model's outputs under each of its strategies."""
        return runs_of(self.imports)

    @cached_property
    def models(self) -> list[str]:
        """The models that will have scores: the local ones, and then the imported."""
        return [*self.study.models, *models_of(self.imports)]

    @cached_property
    def scores(self) -> set[str]:
        """The hallucination scores that any model will have."""
        return {*self.study.hallucination, *scores_of(self.imports)}

    @cached_property
    def has_option_probabilities(self) -> bool:
        """Whether any row will have a probability for each option of a choice."""
        is_read = any(self.study.readouts_of(model) for model in self.study.models)
        has_own = is_read and any("choice" in items["kind"] for items in self.items.values())
        return has_own or any(run.has_option_probabilities for run in self.runs)

    @cached_property
    def splits(self) -> set[str | None]:
        return {split for items in self.items.values() for split in items["split"].unique()}

    @cached_property
    def closed(self) -> pl.DataFrame:
        none = pl.DataFrame(schema=dict.fromkeys(["kind", "split", "paraphrase"], pl.String))
        return pl.concat(self.items.values() or [none]).filter(kind="closed")

    @cached_property
    def labelled_datasets(self) -> int:
        splits = {name: set(own["split"]) for name, own in self.items.items() if self.study.models}
        for name, summary in self.imports.items():
            splits.setdefault(name, set()).update(*(run.splits for run in summary.runs))
        return sum(not (self.sealed and own == {"test"}) for own in splits.values())


class Need(NamedTuple):
    words: str  # which complete "it needs ..."
    is_met: Callable[[Facts], object]


LABELS = Need("items outside the sealed test split", lambda facts: facts.labelled_datasets)
TWO_MODELS = Need("two models", lambda facts: len(facts.models) > 1)
OWN_MODEL = Need("a model that the study runs itself", lambda facts: facts.study.models)
CONFIDENCES = Need(
    "confidences", lambda facts: facts.study.models or any(r.has_confidence for r in facts.runs)
)
A_SCORE = Need("a hallucination score", lambda facts: facts.scores)
TWO_SCORES = Need("two hallucination scores", lambda facts: len(facts.scores) > 1)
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
