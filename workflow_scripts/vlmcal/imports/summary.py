"""What planning knows of a study's imports. Unlike their rows, it travels with a saved plan."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    """One model's outputs under one strategy, in one import."""

    model: str
    strategy: str
    shape: str
    files: list[str]
    items: int
    splits: list[str | None]
    has_confidence: bool
    has_counted_options: bool  # whether it is known of any item how many options it has
    has_option_probabilities: bool
    draws: int | None  # of each item, if it has several and all have as many
    scores: list[str]


@dataclass(frozen=True)
class Summary:
    files: dict[str, str]  # the digest of each, by its name
    runs: list[Run]
    items: int  # that any run answers
    needs_judge: bool  # whether any open answer is not simply equal to what it is compared with
    warnings: list[str]


def runs_of(imports: dict[str, Summary]) -> list[Run]:
    return [run for summary in imports.values() for run in summary.runs]


def models_of(imports: dict[str, Summary]) -> list[str]:
    return list(dict.fromkeys(run.model for run in runs_of(imports)))


def strategies_of(imports: dict[str, Summary]) -> list[str]:
    return list(dict.fromkeys(run.strategy for run in runs_of(imports)))


def scores_of(imports: dict[str, Summary]) -> list[str]:
    return list(dict.fromkeys(score for run in runs_of(imports) for score in run.scores))
