"""List the model jobs, each named by the digest of its requests."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from vlmcal import registry
from vlmcal.data.questions import questions_of
from vlmcal.engine.asks import digest_asks, name_output
from vlmcal.models.spec import ModelSpec
from vlmcal.stages import ask, measure
from vlmcal.strategies.asking import list_asks
from vlmcal.strategies.question import Asking
from vlmcal.study.schema import Study


@dataclass(frozen=True)
class ModelJob:
    rule: str
    model: str
    parts: list[tuple[str, int]]  # the data sets and shards whose images it reads
    digest: str
    settings: measure.Settings | ask.Settings
    requests: int  # distinct, and not counting those that follow from a reply
    purpose: str = "scores"  # or "ratings", "baseline", "rival" or "measured"


def plan_model_jobs(
    study: Study, items: dict[str, pl.DataFrame], models: dict[str, ModelSpec]
) -> list[ModelJob]:
    """A job for each rule, model, data set and shard that has anything to ask."""
    jobs: list[ModelJob] = []
    for dataset, frame in items.items():
        shards = questions_of(frame, study.shards).partition_by("shard", as_dict=True)
        for (shard,), questions in sorted(shards.items()):
            jobs += _shard_jobs(study, dataset, shard, questions, models)
    return jobs


def asking_of(study: Study, model: str, spec: ModelSpec, roles: Iterable[str]) -> Asking:
    """How one model is asked in these roles, which all belong to one rule."""
    declared = [registry.strategy[role] for role in roles]
    prompts = [
        "closed_form",
        "open_form",
        "choice_form",
        *(name for own in declared for name in (*own.prompts, *own.borrows)),
    ]
    has_readouts = any(own.is_readout for own in declared)
    return Asking(
        roles=study.chosen(registry.strategy, [own.name for own in declared]),
        prompts={name: study.prompt_of(model, name) for name in prompts},
        max_side=study.images.max_side,
        letter_prefix=spec.letter_prefix if has_readouts else "",
        seed=study.seed_of(model),
        sampling=study.sampling_of(model),
        clean_draws=study.hallucination_scoring.clean_draws,
        perturbation=study.perturbation,
        verbalized=study.verbalized,
        rivals=study.rivals,
        closed_only=study.closed_only,
        paraphrases=has_readouts,
    )


def _shard_jobs(
    study: Study, dataset: str, shard: int, questions: pl.DataFrame, models: dict[str, ModelSpec]
) -> Iterator[ModelJob]:
    listed: dict[str, tuple[str, int]] = {}  # most models are asked the same, and listing is slow
    for model in study.models:
        spec = models[model]
        label = f"of {model}" + (f", shard {shard}" if study.shards > 1 else "")
        for rule, roles in _roles_by_rule(study, model).items():
            asking = asking_of(study, model, spec, roles)
            if (alike := asking.model_dump_json()) not in listed:
                asks = list_asks(questions, asking)
                listed[alike] = digest_asks(asks), len({own.request for own in asks})
            asked, requests = listed[alike]
            if requests:
                settings = ask.Settings(**dict(asking), model=spec, shard=shard, label=label)
                yield ModelJob(
                    rule, model, [(dataset, shard)], name_output(asked, spec), settings, requests
                )


def _roles_by_rule(study: Study, model: str) -> dict[str, list[str]]:
    draws = (role for score in study.hallucination for role in registry.score[score].needs)
    by_rule: dict[str, list[str]] = {}
    for role in dict.fromkeys([*study.strategies_of(model), *draws]):
        by_rule.setdefault(registry.strategy[role].rule, []).append(role)
    return by_rule
