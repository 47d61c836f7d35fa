"""List the model jobs, each named by the digest of its requests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from vlmcal.confidence.asking import list_asks
from vlmcal.data.questions import questions_of
from vlmcal.digests import digest
from vlmcal.engine.asks import digest_asks, name_output
from vlmcal.study.catalogue import HALLUCINATION_SCORES, RELEASED, ROLES
from vlmcal.study.schema import Study

_COUNTS = ("n", "ablation_n", "cot_max_tokens")


@dataclass(frozen=True)
class ModelJob:
    rule: str
    model: str
    parts: list[tuple[str, int]]  # the data sets and shards whose images it reads
    digest: str
    settings: dict[str, Any]
    requests: int  # not counting those that follow from a reply
    purpose: str = "scores"  # or "ratings", "baseline", "rival" or "measured"


def plan_model_jobs(
    study: Study, items: dict[str, pl.DataFrame], models: dict[str, dict[str, Any]]
) -> list[ModelJob]:
    """A job for each rule, model, data set and shard that has anything to ask."""
    jobs: list[ModelJob] = []
    for dataset, frame in items.items():
        shards = questions_of(frame, study.shards).partition_by("shard", as_dict=True)
        for (shard,), questions in sorted(shards.items()):
            jobs += _shard_jobs(study, dataset, shard, questions, models)
    return jobs


def _shard_jobs(
    study: Study,
    dataset: str,
    shard: int,
    questions: pl.DataFrame,
    models: dict[str, dict[str, Any]],
) -> Iterator[ModelJob]:
    listed: dict[str, tuple[str, int]] = {}  # most models are asked the same, and listing is slow
    for model in study.models:
        resolved = models[model]
        label = f"{model} on {dataset}" + (f", shard {shard}" if study.shards > 1 else "")
        for rule, roles in _roles_by_rule(study, model).items():
            settings = ask_settings(study, model, rule, roles)
            settings |= {"letter_prefix": resolved["letter_prefix"]} if "swap" in roles else {}
            if (alike := digest(settings)) not in listed:
                asks = list_asks(questions, settings)
                listed[alike] = digest_asks(asks), len(asks)
            asked, requests = listed[alike]
            if requests:
                settings |= {"model": resolved, "shard": shard, "label": label}
                yield ModelJob(
                    rule,
                    model,
                    [(dataset, shard)],
                    name_output(asked, resolved),
                    settings,
                    requests,
                )


def _roles_by_rule(study: Study, model: str) -> dict[str, dict[str, str]]:
    draws = (role for score in study.hallucination for role in HALLUCINATION_SCORES[score])
    by_rule: dict[str, dict[str, str]] = {}
    for role in (*study.strategies_of(model), *draws):
        by_rule.setdefault(ROLES[role].rule, {}).update(with_module(role))
    return by_rule


def with_module(role: str) -> dict[str, str]:
    return {role: f"vlmcal.confidence.strategies.{ROLES[role].module}"}


def ask_settings(study: Study, model: str, rule: str, roles: dict[str, str]) -> dict[str, Any]:
    sampled = {"sampling": study.sampling_of(model), "seed": study.seed}
    if rule == "perturb":  # which makes one draw a view, however many the others make
        sampled["sampling"] = {
            k: v for k, v in study.sampling_of(model).items() if k not in _COUNTS
        }
    by_rule: dict[str, dict[str, Any]] = {
        "readout": {},
        "sample": sampled | {"clean_draws": study.hallucination_scoring.clean_draws},
        "perturb": sampled | {"perturbation": study.perturbation.model_dump()},
        "verbalize": {"verbalized": study.verbalized.model_dump()},
    }
    own = by_rule[rule]
    prompts = {*roles, "closed_form", "open_form"}
    prompts |= {"sampling"} if "sampling" in own else set()
    prompts |= {"released_state", "released_name"} if RELEASED in roles else set()
    if rule == "verbalize":
        prompts |= {"two_stage_second", "confidence_label", "probability_label"}
    return own | {
        "roles": roles,
        "prompts": study.prompts.model_dump(include=prompts),
        "max_side": study.images.max_side,
        "closed_only": study.closed_only,
        "paraphrases": rule == "readout",
    }
