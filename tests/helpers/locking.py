"""A small study to lock and unseal, whose runs are played without the workflow."""

from unittest.mock import patch

import polars as pl
from PIL import Image

from project import Project, write_table
from synthetic import plan_of, stand_in_model
from vlmcal.cli.protocol import ProtocolCommands
from vlmcal.data.questions import wordings
from vlmcal.planning.making import make_plan
from vlmcal.protocol.labels import seal
from vlmcal.stages.score import record_as_seen
from vlmcal.study.loading import load_study

PHOTOS = 40
HEADER = ("image", "question", "answer", "family", "group")


def rows(dent="Dented?", rust="Rusty?"):
    """Two photos to a group. The two questions' answers are unrelated."""
    return [
        (f"{n}.bmp", question, ("no", "yes")[label], family, f"car{n // 2}")
        for n in range(PHOTOS)
        for family, question, label in (("dent", dent, n % 2), ("rust", rust, n // 2 % 2))
    ]


def make_study(folder, **study):
    for name in ("a", "b", "judge", "embedder"):
        stand_in_model(folder / name)
    (folder / "judge/config.json").write_text('{"id2label": {"0": "entailment"}}')
    for n in range(PHOTOS):  # uncompressed, so that their digests are the same everywhere
        Image.new("RGB", (8, 8), (6 * n, 0, 0)).save(folder / f"{n}.bmp")
    write_table(folder / "cars.csv", [*rows(), ("0.bmp", "What?", "a car", "kind", "car0")], HEADER)
    project = Project(folder)
    usual = {
        "name": "cars",
        "models": {name: {"id": name, "dtype": "float32"} for name in "ab"},
        "datasets": {"cars": {"path": "cars.csv", "split": {"dev": 0.5, "test": 0.5}}},
        "hallucination": ["radflag"],
        "judge": {"id": "judge", "dtype": "float32"},
        "hallucination_scoring": {"embedder": {"id": "embedder"}},
        "heads": {"tasks": {"dent": {}}},
        "analyses": ["dev_vs_test", "heads"],
    }
    project.configure(**usual | study)
    return project


class StandInRegistry(ProtocolCommands):
    """The study's models are stand-ins, which could not answer the check before unsealing."""

    def unseal(self):
        with patch("vlmcal.cli.protocol.check_models_answer"):
            super().unseal()


def registry(project, results="results"):
    return StandInRegistry(project.file, project.folder / results)


def standing(project):
    return plan_of(project).protocol.standing("dev_vs_test")


def start_run(project):
    return make_plan(load_study(project.file), project.file, project.results, fetch=True)


def scores_of(plan):
    """The columns of `scores.parquet` that say which labels a run has used."""
    items = pl.concat(own.with_columns(dataset=pl.lit(name)) for name, own in plan.items.items())
    items = items.with_columns(label_source=pl.lit("data set"))
    items = seal(items) if plan.protocol.sealed else items
    label = pl.when(kind="closed").then(pl.col("references").list.first() == "yes")
    return wordings(items).with_columns(label=label)


def run(project):
    plan = start_run(project)
    record_as_seen(scores_of(plan), plan.folder, plan.site)
    scores_of(plan).write_parquet(plan.folder / "scores.parquet")
