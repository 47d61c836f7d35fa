"""List the model jobs that yield no scores: label ratings, a baseline, rivals, and timed runs."""

from collections.abc import Iterator
from itertools import product

import polars as pl

from vlmcal import registry
from vlmcal.data.questions import questions_of
from vlmcal.data.splits import seeded_order
from vlmcal.engine.asks import digest_asks, name_measurement, name_output
from vlmcal.models.spec import ModelSpec
from vlmcal.names import DECISIVE
from vlmcal.planning.project import Project
from vlmcal.planning.shards import ModelJob, asking_of
from vlmcal.stages import ask, measure
from vlmcal.strategies.asking import list_asks
from vlmcal.strategies.question import Asking
from vlmcal.strategies.unscored import Rating, Verdict

Specs = dict[str, ModelSpec]
RUNS = (1, 2)  # each in a process of its own


def plan_side_jobs(project: Project, models: Specs) -> Iterator[ModelJob]:
    study = project.study
    if review := study.review:
        for dataset in review.datasets:
            asking = _asking(project, models, review.model, Rating.name, dataset)
            sampling = asking.sampling.model_copy(update={"temperature": review.temperature})
            asking = asking.model_copy(update={"sampling": sampling})
            yield from _jobs(project, models, review.model, dataset, asking, "ratings")
    if study.heads and (baseline := study.heads.baseline):
        sets = (
            names
            for task in project.tasks.values()
            for key, names in task.items()
            if key != DECISIVE
        )
        for dataset in dict.fromkeys(name for names in sets for name in names):
            asking = _asking(project, models, baseline.model, baseline.strategy, dataset)
            if asking.definition:
                defined = {baseline.strategy: "{definition}\n" + asking.prompts[baseline.strategy]}
                asking = asking.model_copy(update={"prompts": asking.prompts | defined})
            yield from _jobs(project, models, baseline.model, dataset, asking, "baseline")
    if study.rivals and project.results.reads("rival_replies"):
        tested = [name for name, items in project.items.items() if "test" in items["split"]]
        for model, dataset in product(study.rivals.models, tested):
            # Its server may charge, so a rival sees only what is scored.
            only = sorted(set(project.items[dataset].filter(split="test")["image_id"]))
            asking = _asking(project, models, model, Verdict.name, dataset).model_copy(
                update={"only": only}
            )
            yield from _jobs(project, models, model, dataset, asking, "rival")
    if project.results.reads("measured"):
        yield from _measurements(project, models)


def _asking(project: Project, models: Specs, model: str, role: str, dataset: str) -> Asking:
    definition = project.study.datasets[dataset].definition
    own = {"closed_only": True, "choices": False, "definition": definition}
    return asking_of(project.study, model, models[model], [role]).model_copy(update=own)


def _jobs(
    project: Project, models: Specs, model: str, dataset: str, asking: Asking, purpose: str
) -> Iterator[ModelJob]:
    (role,), spec = asking.roles, models[model]
    shards = questions_of(project.items[dataset], project.study.shards)
    for (shard,), questions in sorted(shards.partition_by("shard", as_dict=True).items()):
        if asks := list_asks(questions, asking):
            label = f"of {model}, for {purpose}"
            settings = ask.Settings(**dict(asking), model=spec, shard=shard, label=label)
            rule, name = registry.strategy[role].rule, name_output(digest_asks(asks), spec)
            yield ModelJob(rule, model, [(dataset, shard)], name, settings, len(asks), purpose)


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
        # A model's own readout uses no fast path, whose work would only be timed with it.
        fast_path = models[model].fast_path and not registry.strategy[strategy].needs_release
        spec = models[model].model_copy(update={"batch_size": 1, "fast_path": fast_path})
        asking = asking_of(study, model, spec, [strategy])
        asks = list_asks(questions, asking)
        asked = questions.select("image_id", "question", "kind", "wording").to_dicts()
        for run in RUNS:
            settings = measure.Settings(
                **dict(asking),
                model=spec,
                shard=0,
                label=f"{model}, run {run}",
                questions=asked,
                run=run,
            )
            name = name_measurement(digest_asks(asks), spec, run)
            yield ModelJob("measure", model, parts, name, settings, len(asks), "measured")
