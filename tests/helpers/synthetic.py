"""Model outputs with planted effects, for a study that no model has to run.

- A model's confidence is its chance of being right plus its planted `gap`.
- Perturbed views scatter wrong answers more than right ones, so VASE is informative.
- Clean draws scatter regardless of correctness, so semantic entropy and RadFlag are useless.
"""

import json

import numpy as np
import polars as pl

from project import Project, noise_image, write_table
from vlmcal.engine.outputs import OUTPUT_SCHEMA
from vlmcal.planning.making import make_plan
from vlmcal.strategies.parsers.stated import TERMS
from vlmcal.strategies.replies import ANSWER_SCHEMA
from vlmcal.study.loading import load_study

ORGANS = ["liver", "kidney", "brain", "femur", "aorta", "thyroid", "bladder", "trachea"]
DRAWS = {"sampling": 20, "sampling_cot": 20, "greedy": 1, "clean": 10, "perturbed": 10}


def stand_in_model(folder):
    folder.mkdir(parents=True)
    for file in ("config.json", "preprocessor_config.json", "chat_template.json"):
        (folder / file).write_text(json.dumps({"name": folder.name}))
    (folder / "model.safetensors").write_text("never loaded")


def make_project(folder, models, sizes, **study):
    """`sizes` gives each data set's images, closed questions and open questions."""
    folder.mkdir(exist_ok=True)
    for name in models:
        stand_in_model(folder / name)
    for number, (name, (images, closed, open_)) in enumerate(sizes.items()):
        (folder / name).mkdir()
        for image in range(images):
            noise_image(folder / name / f"{image}.png", [number, image], (8, 8))
        answers = ["yes"] * closed + [ORGANS[0]] * open_
        rows = [(f"{i % images}.png", f"What about {i}?", a) for i, a in enumerate(answers)]
        write_table(folder / name / "items.csv", rows)
    project = Project(folder)
    project.configure(
        name="planted",
        models={name: {"id": name, **settings} for name, settings in models.items()},
        datasets={name: {"path": f"{name}/items.csv"} for name in sizes},
        judge={"kind": "exact"},
        **study,
    )
    return project


def plan_of(project, overrides=None, cluster=None):
    study = load_study(project.file, overrides)
    return make_plan(study, project.file, project.results, cluster=cluster)


def fill_store(project, gaps):
    """Write raw outputs under the names that the workflow will look for."""
    plan = plan_of(project)
    for job in plan.model_jobs:
        roles = [*job.settings.roles, *["greedy"] * ("clean" in job.settings.roles)]
        frame = replies(plan, job.model, job.parts[0][0], gaps).filter(pl.col("role").is_in(roles))
        frame = frame.with_columns(logprobs=pl.concat_list("mean_logprob"), end_logprob=-0.1)
        path = plan.site.store / job.rule / f"{job.digest}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        with_schema(OUTPUT_SCHEMA, frame.with_columns(step=pl.lit("first"))).write_parquet(path)


def parsed(plan, model, dataset, gaps):
    """What `parse` would make of the same outputs."""
    frame = replies(plan, model, dataset, gaps).with_columns(
        mean_logprob=pl.when(pl.col("role").is_in(DRAWS)).then("mean_logprob"),
        tokens=pl.lit([3]),
        generations=1,
        forced=False,
        capped=False,
    )
    return with_schema(ANSWER_SCHEMA, frame).with_columns(
        model=pl.lit(model), dataset=pl.lit(dataset)
    )


def replies(plan, model, dataset, gaps):
    items = plan.items[dataset].select("image_id", "question", "kind")
    random = np.random.default_rng([list(gaps).index(model), list(plan.items).index(dataset)])
    n, closed = items.height, (items["kind"] == "closed").to_numpy()
    chance = random.integers(7, 16, n) / 20
    right = random.random(n) < chance
    confidence = chance + gaps[model]
    answer = np.where(closed, np.where(right, "yes", "no"), np.where(right, *ORGANS[:2]))
    scatter = {"clean": np.full(n, 0.05), "perturbed": np.where(right, 0.02, 0.5), "greedy": 0}

    frames = []
    for role in [*plan.study.strategies, "greedy", "clean", "perturbed"]:
        for draw in range(DRAWS.get(role, 1)):
            said, stated, suffix = answer, np.full(n, np.nan), ""
            if role in scatter:
                other = np.where(
                    closed, random.choice(["", "yes", "no"], n), random.choice(ORGANS, n)
                )
                said = np.where(random.random(n) < scatter[role], other, answer)
            elif role in DRAWS:  # the draws that disagree say nothing
                said = np.where(draw < np.round(confidence * 20), answer, "")
            elif role == "linguistic":
                nearest = np.abs(confidence[:, None] - [*TERMS.values()]).argmin(axis=1)
                stated = np.array([*TERMS.values()])[nearest]
                suffix = "\nConfidence: " + np.array([*TERMS])[nearest]
            else:
                stated = confidence.round(2)
                suffix = "\nConfidence: " + stated.astype(str)
            position = (
                {"view": draw + 1, "draw": 0} if role == "perturbed" else {"view": 0, "draw": draw}
            )
            frames.append(
                items.with_columns(
                    role=pl.lit(role),
                    text=pl.Series("Answer: " + said + suffix),
                    answer=pl.Series(said).replace("", None),
                    confidence=pl.Series(stated, nan_to_null=True),
                    mean_logprob=pl.Series(-random.random(n)),
                    prompt_tokens=100,
                    seconds=0.01,
                    **position,
                )
            )
    return pl.concat(frames)


def with_schema(schema, frame):
    missing = {name: None for name in schema if name not in frame.columns}
    return frame.with_columns(**missing).select(list(schema)).cast(schema)
