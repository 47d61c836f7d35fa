"""A throwaway project, driven through the real command."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from PIL import Image

from vlmcal.data.datasets import load_items
from vlmcal.data.memo import DigestMemo
from vlmcal.study.schema import Study

REPOSITORY = Path(__file__).parents[1]
MODEL_RULES = {"readout", "sample", "perturb", "verbalize", "measure"}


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

    def scores(self):
        return pl.read_parquet(self.results / "scores.parquet")

    def table(self, name):
        return pl.read_csv(self.results / "tables" / f"{name}.csv", infer_schema_length=None)

    def model_sidecars(self):
        files = (self.folder / "results" / "store").glob("*/*.prov.json")
        return {file.name: json.loads(file.read_text()) for file in files}
