"""A throwaway project, driven through the real command."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from PIL import Image
from typer.testing import CliRunner

from vlmcal.cli.app import app
from vlmcal.data.datasets import load_items
from vlmcal.data.memo import DigestMemo
from vlmcal.snakemake_glue import flags
from vlmcal.study.schema import Study

REPOSITORY = Path(__file__).parents[2]
MODEL_RULES = set(flags.MODEL_RULES)


def command(name, *arguments, cwd=None, **environment):
    return subprocess.run(
        [Path(sys.executable).parent / name, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def noise_image(path, seed, size=(40, 30)):
    pixels = np.random.default_rng(seed).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path)


def write_table(path, rows, header=("image", "question", "answer")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def items_of(path, seed=0, **keys):
    datasets = {"mine": {"path": str(path), **keys}}
    study = Study(name="s", seed=seed, models={"m": {"id": "a/b"}}, datasets=datasets)
    return load_items(study.spec_of("mine"), path, DigestMemo())


def scheduled(dry_run):
    """The number of jobs of each rule."""
    assert dry_run.returncode == 0, dry_run.stdout + dry_run.stderr
    stats = dry_run.stdout.partition("Job stats:")[2].partition("\ntotal")[0]
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", stats, re.M)}


class Project:
    def __init__(self, folder, **environment):
        self.folder, self.environment = folder, environment
        self.file = folder / "study.yaml"

    @property
    def study(self):
        return yaml.safe_load(self.file.read_text())

    @property
    def results(self):
        return self.folder / "results" / self.study["name"]

    def configure(self, **keys):
        study = self.study if self.file.exists() else {}
        self.file.write_text(yaml.safe_dump(study | keys, sort_keys=False))

    def vlmcal(self, *arguments):
        return command("vlmcal", *arguments, cwd=self.folder, **self.environment)

    def run(self, *flags):
        done = self.vlmcal("run", "study.yaml", *flags)
        assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
        return done

    def would_run(self, *flags):
        return scheduled(self.vlmcal("run", "study.yaml", "--dry-run", *flags))

    def plan(self, *flags):
        done = self.vlmcal("plan", "study.yaml", "--json", *flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def copy(self, folder):
        """With new time stamps, as `cp -r` leaves them."""
        copied = shutil.copytree(self.folder, folder, copy_function=shutil.copy, symlinks=True)
        return Project(copied, **self.environment)

    def scores(self):
        return pl.read_parquet(self.results / "scores.parquet")

    def table(self, name):
        return pl.read_csv(self.results / "tables" / f"{name}.csv", infer_schema_length=None)

    def model_sidecars(self):
        files = (self.folder / "results" / "store").glob("*/*.prov.json")
        files = (file for file in files if file.parent.name in MODEL_RULES)
        return {file.name: json.loads(file.read_text()) for file in files}


def closed_project(folder, model_folder, questions=6, **study):
    """Yes/no questions alone, so that no judge or embedder is needed."""
    folder.mkdir(exist_ok=True)
    for number in range(6):
        noise_image(folder / f"{number}.png", number)
    write_table(folder / "items.csv", closed_rows(questions))
    project = Project(folder, HF_HUB_OFFLINE="1")
    usual = {
        "name": "tiny",
        "models": {"tiny": {"id": str(model_folder), "dtype": "float32", "batch_size": 1}},
        "datasets": {"mine": {"path": "items.csv"}},
        "strategies": ["swap", "sampling"],
        "hallucination": [],
        "sampling": {"n": 3, "max_tokens": 3},
        "bootstrap": {"resamples": 99},
        "analyses": ["overconfidence"],
    }
    project.configure(**usual | study)
    return project


def closed_rows(count=6):
    return [[f"{n % 6}.png", f"Is it number {n}?", ("yes", "no")[n % 2]] for n in range(count)]


def reinstall(project, folder, file=None, edit=None):
    """Have the project run a copy of vlmcal in which one file is edited."""
    for name in ("workflow_scripts", "rules", "envs", "profiles", "studies"):
        shutil.copytree(REPOSITORY / name, folder / name, copy_function=shutil.copy)
    shutil.copy(REPOSITORY / "Snakefile", folder)
    if file:
        source = folder / "workflow_scripts/vlmcal" / file
        assert edit(source.read_text()) != source.read_text()
        source.write_text(edit(source.read_text()))
    project.environment["PYTHONPATH"] = str(folder / "workflow_scripts")


def invoke(*arguments, status=0):
    """The command in this process, which spares importing torch again."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert status in (None, done.exit_code), done.output
    return done
