"""List the model jobs that yield no scores: label ratings, a baseline, rivals, and timed runs."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import polars as pl

from vlmcal.confidence.asking import list_asks
from vlmcal.data.questions import questions_of
from vlmcal.data.splits import seeded_order
from vlmcal.engine.asks import digest_asks, name_measurement, name_output
from vlmcal.planning.project import Project
from vlmcal.planning.shards import ModelJob, ask_settings, with_module
from vlmcal.study.catalogue import DECISIVE, RELEASED, ROLES

Specs = dict[str, dict[str, Any]]
RUNS = (1, 2)  # each in a process of its own


def plan_side_jobs(project: Project, models: Specs) -> Iterator[ModelJob]:
    study = project.study
    if review := study.review:
        for dataset in review.datasets:
            settings = _settings(project, review.model, "rating", dataset)
            settings["sampling"] = {"temperature": review.temperature}
            del settings["clean_draws"], settings["prompts"]["sampling"]
            yield from _jobs(project, models, review.model, dataset, settings, "ratings")
    if study.heads and (baseline := study.heads.baseline):
        sets = (
            names
            for task in project.tasks.values()
            for key, names in task.items()
            if key != DECISIVE
        )
        for dataset in dict.fromkeys(name for names in sets for name in names):
            settings = _settings(project, baseline.model, baseline.strategy, dataset)
            if settings["definition"]:
                prompts = settings["prompts"]
                prompts[baseline.strategy] = "{definition}\n" + prompts[baseline.strategy]
            yield from _jobs(project, models, baseline.model, dataset, settings, "baseline")
    if study.rivals and project.results.reads("rival_replies"):
        tested = [name for name, items in project.items.items() if "test" in items["split"]]
        for model, dataset in product(study.rivals.models, tested):
            settings = _settings(project, model, "verdict", dataset)
            settings["rivals"] = study.rivals.model_dump(include={"verdicts", "max_tokens"})
            yield from _jobs(project, models, model, dataset, settings, "rival")
    if project.results.reads("measured"):
        yield from _measurements(project, models)


def _settings(project: Project, model: str, role: str, dataset: str) -> dict[str, Any]:
    settings = ask_settings(project.study, model, ROLES[role].rule, with_module(role))
    return settings | {
        "closed_only": True,
        "definition": project.study.datasets[dataset].definition,
    }


def _jobs(
    project: Project,
    models: Specs,
    model: str,
    dataset: str,
    settings: dict[str, Any],
    purpose: str,
) -> Iterator[ModelJob]:
    (role,) = settings["roles"]
    items = project.items[dataset]
    if purpose == "rival":  # whose server may charge, so it sees only what is scored
        items = items.filter(split="test")
        settings = settings | {"only": sorted(set(items["image_id"]))}
    shards = questions_of(project.items[dataset], project.study.shards)
    for (shard,), questions in sorted(shards.partition_by("shard", as_dict=True).items()):
        if asks := list_asks(questions, settings):
            own = {
                "model": models[model],
                "shard": shard,
                "label": f"{model}, {purpose} of {dataset}",
            }
            name = name_output(digest_asks(asks), models[model])
            yield ModelJob(
                ROLES[role].rule,
                model,
                [(dataset, shard)],
                name,
                settings | own,
                len(asks),
                purpose,
            )


def _measurements(project: Project, models: Specs) -> Iterator[ModelJob]:
    """One question about each of a seeded few images, chosen without any label."""
    study = project.study
    questions = pl.concat(
        questions_of(items.filter(kind="closed"), study.shards).with_columns(dataset=pl.lit(name))
        for name, items in project.items.items()
    ).filter(wording="original")
    chosen = seeded_order(set(questions["image_id"]), study.seed)[: study.gates.items]
    questions = questions.filter(pl.col("image_id").is_in(chosen))
    questions = questions.sort("image_id", "question").unique(
        "image_id", keep="first", maintain_order=True
    )
    parts = sorted(set(questions.select("dataset", "shard").rows()))
    for model, strategy in study.readouts.items():
        spec = models[model] | {"batch_size": 1}
        spec |= {"fast_path": False} if strategy == RELEASED else {}  # whose work would be timed
        settings = ask_settings(study, model, "readout", with_module(strategy)) | {
            "letter_prefix": spec["letter_prefix"],
            "model": spec,
            "questions": questions.select("image_id", "question", "kind", "wording").to_dicts(),
        }
        asks = list_asks(questions, settings)
        for run in RUNS:
            own = settings | {"run": run, "label": f"{model}, run {run}"}
            yield ModelJob(
                "measure",
                model,
                parts,
                name_measurement(digest_asks(asks), spec, run),
                own,
                len(asks),
                "measured",
            )
