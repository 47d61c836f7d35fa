"""Studies with imports, whose first stages run in this process."""

import json
from contextlib import chdir
from unittest.mock import patch

import polars as pl

from project import Project, noise_image, write_table
from synthetic import plan_of
from vlmcal.planning.jobs import describe_job
from vlmcal.stages import import_outputs, label
from vlmcal.stages.running import run_job


def write_rows(path, rows):
    """As the kind of table that the path's ending names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return
    frame = pl.DataFrame(rows, infer_schema_length=None)
    if path.suffix in (".csv", ".tsv"):
        frame.write_csv(path, separator="," if path.suffix == ".csv" else "\t")
    else:
        {".parquet": frame.write_parquet, ".xlsx": frame.write_excel}[path.suffix](path)


def importing(folder, rows=None, file="out.csv", study=(), **keys):
    """A project that imports `rows` as 'mine'. Without rows, `keys` must give a path."""
    if rows is not None:
        write_rows(folder / file, rows)
    project = Project(folder, HF_HUB_OFFLINE="1")
    usual = {"name": "s", "judge": {"kind": "exact"}, "imports": {"mine": {"path": file} | keys}}
    project.configure(**usual | dict(study))
    return project


def with_dataset(folder, **keys):
    """The study's keys for a data set 'mine', which has an item of each kind."""
    rows = [
        ["q1", "0.png", "Is it red?", "yes", "", "car", "dev"],
        ["q2", "1.png", "What is it?", "a van", "", "car", "dev"],
        ["q3", "2.png", "Which colour?", "green", "red|green|blue", "", "test"],
    ]
    for number in range(3):
        noise_image(folder / f"{number}.png", number)
    header = ("id", "image", "question", "answer", "options", "group", "split")
    write_table(folder / "items.csv", rows, header)
    return {"datasets": {"mine": {"path": "items.csv"} | keys}}


def imported_scores(project, name="mine", plan=None):
    plan = plan or plan_of(project)
    plan.folder.mkdir(parents=True, exist_ok=True)

    def run(stage, rule, wildcards, inputs, stem, *frames):
        described = json.dumps(describe_job(plan, rule, wildcards))
        outputs = [*(f"{stem}.{frame}.parquet" for frame in frames), f"{stem}.prov.json"]
        run_job(stage.run, stage.Settings, described, *inputs, "--output", *outputs)

    with patch.dict("os.environ"), chdir(plan.folder):
        plan.site.export()
        if joined := plan.joined_items(name):
            inputs, stem = ["--duplicates", "--ratings"], f"work/labels/{name}"
            run(label, "label", {"dataset": name}, inputs, stem, "items", "review")
        frames, rule = ("scores", "answers", "items"), plan.import_rule(name)
        stem = f"work/imports/{name}"
        run(import_outputs, rule, {"name": name}, ["--items", *joined], stem, *frames)
        return pl.read_parquet(f"{stem}.scores.parquet")


def warnings_of(project):
    return "\n".join(plan_of(project).imports["mine"].warnings)
