"""Time everything after judging, at the medical paper's size and at ten times its questions.

Run with `make bench-analysis`. The model outputs are synthetic; the workflow is the real one.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import psutil

from synthetic import ORGANS, make_project, parsed, plan_of
from vlmcal.judging.embedding import cluster_draws
from vlmcal.judging.grading import Grading, judge_answers
from vlmcal.judging.judge import ExactJudge
from vlmcal.locations import WORKFLOW
from vlmcal.study.loading import load_study

SIZES = {"rad": (203, 251, 200), "slake": (96, 355, 706), "med": (500, 64, 436)}
AFTER_JUDGING = ["score", "calibrate", "statistics", "views", "table", "figure", "report", "all"]
MOST_SECONDS, MOST_BYTES, MOST_GROWTH = 300, 2e9, 12


def prepare(folder: Path, scale: int) -> None:
    """Leave a study with the paper's design as it stands once the judge has finished."""
    paper = load_study(WORKFLOW / "studies" / "medical.yaml")
    gaps = {name: 0.05 * (index % 6) for index, name in enumerate(paper.models)}
    project = make_project(
        folder,
        {name: {"lineage": m.lineage, "size": m.size} for name, m in paper.models.items()},
        {name: (n[0] * scale, n[1] * scale, n[2] * scale) for name, n in SIZES.items()},
        **paper.model_dump(include={"strategies", "calibration", "metrics"}),
    )
    plan = plan_of(project)
    project.run(*plan.frames("items"), *plan.frames("photos"))
    items = pl.read_parquet([plan.folder / file for file in plan.frames("items")])
    vectors = {organ: [float(organ == other) for other in ORGANS] for organ in ORGANS}
    judged, clusters = [], []
    for model in paper.models:
        (plan.folder / "work" / "answers" / model).mkdir(parents=True)
        for dataset in SIZES:
            unparsed = pl.concat_str("model", "role", "question").hash() % 50 == 0
            answers = parsed(plan, model, dataset, gaps).with_columns(
                confidence=pl.when(~unparsed).then("confidence")  # so that pairs differ in items
            )
            answers.write_parquet(plan.folder / "work" / "answers" / model / f"{dataset}.parquet")
            judged.append(judge_answers(answers, items, ExactJudge(), Grading.of(plan)))
            clusters.append(cluster_draws(answers, lambda texts: [vectors[t] for t in texts], 0.85))
    pl.concat(judged).write_parquet(plan.folder / "work" / "judged.parquet")
    pl.concat(clusters).write_parquet(plan.folder / "work" / "clusters.parquet")


def measure(folder: Path) -> tuple[float, int]:
    """Seconds, and the peak of the memory resident in all of the run's processes together."""
    command = [Path(sys.executable).parent / "vlmcal", "run", "study.yaml", "--cores", "2"]
    started, peak = time.perf_counter(), 0
    with (folder / "run.log").open("w") as log:
        run = psutil.Popen(
            [*command, "--allowed-rules", *AFTER_JUDGING],
            cwd=folder,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        while run.poll() is None:
            try:
                peak = max(
                    peak, sum(p.memory_info().rss for p in [run, *run.children(recursive=True)])
                )
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
    if run.returncode or not (folder / "results" / "planted" / "report.html").exists():
        sys.exit((folder / "run.log").read_text()[-4000:])
    return time.perf_counter() - started, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--folder", type=Path, help="keep the studies here, to look at them")
    arguments = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for scale in arguments.scales:
            folder = (arguments.folder or Path(scratch)).resolve() / f"times-{scale}"
            folder.parent.mkdir(parents=True, exist_ok=True)
            prepare(folder, scale)
            seconds, peak = results[scale] = measure(folder)
            print(f"{2012 * scale} questions: {seconds:.0f} s, {peak / 1e9:.2f} GB", flush=True)
    met = 1 not in results or (results[1][0] < MOST_SECONDS and results[1][1] < MOST_BYTES)
    if {1, 10} <= results.keys():
        growth = results[10][0] / results[1][0]
        print(f"ten times the questions took {growth:.1f} times as long")
        met = met and growth <= MOST_GROWTH
    sys.exit(0 if met else "a target was missed")


if __name__ == "__main__":
    main()
