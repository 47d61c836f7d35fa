"""A study of imported open replies whose truth is known, and whose stages run in this process."""

import csv
import json
from contextlib import chdir
from unittest.mock import patch

import polars as pl

from imported import imported_scores, importing
from project import invoke
from synthetic import plan_of
from vlmcal.analyses.judge_check import report
from vlmcal.planning.jobs import describe_job
from vlmcal.stages import corrections, score, statistics
from vlmcal.stages.running import run_job

ITEMS = 60


def replies(model, items=ITEMS):
    """A third equal the reference, a third are right in other words, and a third are wrong."""
    words = ["van {}", "a van {} says " + model, "bus {}"]
    return [
        {"model": model, "id": n, "question": f"What is {n}?", "reference": f"van {n}"}
        | {"reply": f"Answer: {words[n % 3].format(n)}\nConfidence: 80%"}
        | {"split": ("dev", "test")[n % 2]}
        for n in range(items)
    ]


def open_study(folder, rows=None, **study):
    project = importing(folder, rows or [*replies("alpha"), *replies("beta")], study=study)
    check(project)
    return project


def check(project):
    """Run the stages up to the judge's check, and return its statistic."""
    plan = plan_of(project)
    imported_scores(project, plan=plan)

    def run(stage, rule, wildcards, outputs, **inputs):
        flags = [word for role, files in inputs.items() for word in (f"--{role}", *files)]
        described = json.dumps(describe_job(plan, rule, wildcards))
        run_job(stage.run, stage.Settings, described, *flags, "--output", *outputs)

    with patch.dict("os.environ"), chdir(plan.folder):
        plan.site.export()
        imported, name = plan.frames("imported"), "work/statistics/judge_check"
        endings = ["verdicts.parquet", "unused.parquet", "overridden.parquet", "prov.json"]
        outputs = [f"work/corrections.{ending}" for ending in endings]
        run(
            corrections, "corrections", {}, outputs, graded=imported, items=plan.frames("all_items")
        )
        inputs = {"judged": [], "imported": imported, "overridden": plan.frames("overridden")}
        run(score, "score", {}, ["scores.parquet"], **inputs)
        source = plan.inputs_of("statistics", "judge_check")
        wildcards = {"statistic": "judge_check"}
        run(statistics, "statistics", wildcards, [f"{name}.parquet"], source=source)
        return pl.read_parquet(f"{name}.parquet")


def judge(project, command, *arguments, status=0):
    results = ["--results", project.folder / "results"]
    return invoke("judge", command, project.file, *arguments, *results, status=status).output


def sheet_of(project, name="sample-1"):
    return project.folder / "study.corrections" / f"{name}.csv"


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def save(file, rows, encoding="utf-8", **dialect):
    with file.open("w", encoding=encoding, newline="") as opened:
        writer = csv.DictWriter(opened, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def filled(file, words=("wrong", "right")):
    return [row | {"correct": words["van" in row["answer"]]} for row in rows_of(file)]


def fill(project, name="sample-1"):
    save(sheet_of(project, name), filled(sheet_of(project, name)))


def verdicts_in(project):
    return pl.read_parquet(project.results / "work/corrections.verdicts.parquet")


def said(frame):
    """All that the report says of the check."""
    found = report.finding(frame)
    return " ".join([found.headline, *found.details, *found.limits, *report.cautions(frame)])
