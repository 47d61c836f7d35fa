"""The keys of a yes/no study: its protocol, label review, benchmark and heads."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from vlmcal import registry
from vlmcal.names import DECISIVE
from vlmcal.study.section import (
    Billions,
    Distinct,
    Name,
    NameOf,
    Section,
    Share,
    Text,
    Threshold,
)

Names = Annotated[list[Name], Field(min_length=1), Distinct]
Sizes = Annotated[list[PositiveInt], Field(min_length=1), Distinct]


class Protocol(Section):
    sealed: bool = False
    lock: Text | None = None


class Duplicates(Section):
    max_distance: Annotated[int, Field(ge=0, le=256)] | None = 10


class Review(Section):
    model: Name
    datasets: Names
    temperature: float = Field(default=0.7, gt=0)
    sheets: Text | None = None


class Gates(Section):
    items: PositiveInt = 20
    max_change: NonNegativeFloat = 0.0
    option_mass: Share = 0.9


class Usability(Section):
    threshold: Threshold = 0.9
    coverage: Share = 0.5
    accuracy: Share = 0.88
    families: Share = 0.75


class Subsets(Section):
    sizes: Sizes = [100, 200]
    draws: PositiveInt = 20


class LearningCurve(Subsets):
    sizes: Sizes = [25, 50, 100, 200, 300, 500]


class Incumbent(Section):
    model: Name
    max_size: Billions | None = None


class Benchmark(Section):
    comparisons: dict[Name, tuple[Name, Name]] = {}
    equal_readouts: Annotated[list[Name], Distinct] | None = None
    usability: Usability = Usability()
    few_labels: Subsets = Subsets()
    incumbent: Incumbent | None = None
    target: Threshold = 0.95

    @model_validator(mode="after")
    def _compares_two_models(self) -> Self:
        for name, (a, b) in self.comparisons.items():
            if a == b:
                raise ValueError(f"'{name}' compares a model with itself. Name two models.")
        return self


class Task(Section):
    test: Names | None = None
    secondary: dict[Name, Names] = {}
    near_ceiling: bool = False


class Criteria(Section):
    threshold: Threshold = 0.9
    coverage: Share = 0.6
    accuracy: Share = 0.88
    ceiling_auroc: Share = 0.98
    ceiling_low: Share = 0.96
    shared_auroc: Share = 0.02
    shared_coverage: Share = 0.1


class Chain(Section):
    gate: Text
    then: Text


class Baseline(Section):
    model: Name
    strategy: Annotated[str, NameOf(registry.strategy, lambda own: own.states_confidence)] = (
        "vanilla"
    )


class Heads(Section):
    tasks: dict[Name, Task] = Field(min_length=1)
    shared_question: Text | None = None
    criteria: Criteria = Criteria()
    learning_curve: LearningCurve = LearningCurve()
    prevalence: float = Field(default=0.05, gt=0, lt=1)
    chain: Chain | None = None
    baseline: Baseline | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.chain and not self.shared_question:
            raise ValueError("'chain' reads both heads off one pass, so set 'shared_question'.")
        if self.chain and self.chain.gate == self.chain.then:
            raise ValueError("'chain' needs two different tasks.")
        if self.baseline and not any(task.secondary for task in self.tasks.values()):
            raise ValueError("'baseline' is scored on secondary test sets. Give a task one.")
        for name, task in self.tasks.items():
            if DECISIVE in task.secondary:
                raise ValueError(
                    f"'{DECISIVE}' names the main test set of '{name}'. Rename this one."
                )
        return self


class Rivals(Section):
    models: Names
    verdicts: Annotated[list[Text], Field(min_length=2), Distinct] = ["yes", "no"]
    means_yes: Text = "yes"
    max_tokens: PositiveInt = 16

    @model_validator(mode="after")
    def _has_its_yes(self) -> Self:
        if self.means_yes not in self.verdicts:
            raise ValueError("'means_yes' must be one of 'verdicts'.")
        return self
