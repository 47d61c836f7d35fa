"""Run one study with `vlmcal run` from an empty store, on this code or on the first release's."""

import compileall
import json
import os
import subprocess
import sys
import tarfile
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import polars as pl
import psutil

RELEASE, ROOT = "d2b41e6", Path(__file__).resolve().parents[2]
MODEL_RULES = ["readout", "sample", "perturb", "verbalize"]
DRAW = ["request", "role", "step", "draw"]
SECONDS_BETWEEN_LOOKS = 0.5


def unpack(commit: str, folder: Path) -> Path:
    archive = folder.with_suffix(".tar")
    subprocess.run(["git", "-C", ROOT, "archive", "--output", archive, commit], check=True)
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return folder


def write_study(folder: Path, model: str, items: pl.DataFrame) -> Path:
    """Every key that is not named here keeps its default, such as ten perturbed views."""
    folder.mkdir()
    table = items.select("image", "question", answer=pl.col("references").list.first())
    table.write_csv(folder / "questions.csv")
    study = {
        "name": "bench",
        "models": {"model": {"id": model}},
        "datasets": {"vqa_rad": {"path": "questions.csv"}},
        "strategies": ["swap", "sampling", "vanilla"],
        "hallucination": ["vase"],
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    return folder


def run(code: Path, folder: Path) -> dict[str, float]:
    """Time everything from the command to the report. `code` is a copy of the repository."""
    scripts = code / "workflow_scripts"
    compileall.compile_dir(scripts, quiet=1)
    environment = os.environ | {"PYTHONPATH": str(scripts), "HF_HUB_OFFLINE": "1"}
    environment.pop("VLMCAL_STORE", None)
    where = [sys.executable, "-c", "import vlmcal; print(vlmcal.__file__)"]
    imported = subprocess.check_output(where, cwd=folder, env=environment, text=True)
    if not imported.startswith(str(scripts)):
        sys.exit(f"vlmcal is imported from {imported.strip()}, and not from {scripts}.")
    command = [Path(sys.executable).with_name("vlmcal"), "run", "study.yaml", "--cores", "all"]
    with (folder / "run.log").open("w") as log:
        started, together = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            together = max(together, _resident_bytes(process))
            time.sleep(SECONDS_BETWEEN_LOOKS)
        seconds = time.perf_counter() - started
    _, status, usage = ended
    if status:
        sys.exit(f"{(folder / 'run.log').read_text()[-3000:]}\nThe study failed on {code}.")
    return {
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss * 1024 / 1e9, 3),  # of the largest process, exactly
        "all_processes_gb": round(together / 1e9, 3),  # sampled, so it may miss a short peak
    }


def profile(folder: Path) -> dict[str, float]:
    """Seconds by kind of work, as the jobs recorded them. Small jobs may run side by side."""
    sidecars = (json.loads(path.read_text()) for path in folder.rglob("*.prov.json"))
    spent, loads = Counter[str](), set()
    for job in {job["id"]: job for job in sidecars}.values():
        if job["rule"] in MODEL_RULES:
            spent[job["rule"]] += job["seconds"]["work"]
            loads.add(job["seconds"]["load"])  # jobs that shared a load each give its whole time
        else:
            started, finished = (datetime.fromisoformat(job[k]) for k in ("started", "finished"))
            rule = job["rule"] if job["rule"] in ("judge", "cluster") else "small jobs"
            spent[rule] += (finished - started).total_seconds()
    return {name: round(own, 1) for name, own in sorted(spent.items())} | {
        "loading": round(sum(loads), 1)
    }


def agreement(first: Path, second: Path) -> dict[str, float]:
    """Compare two runs draw by draw, and grade by grade."""
    ours, theirs = _draws(first), _draws(second)
    both = ours.join(theirs, on=DRAW, suffix="_other")
    written, read = both.drop_nulls("text"), both.drop_nulls("option_logprobs")
    gaps = (read["option_logprobs"] - read["option_logprobs_other"]).explode().abs()
    grades = [
        pl.read_parquet(folder / "results/bench/work/judged.parquet")
        .sort("item_id", "wording", "strategy")
        .select("answer", "correct")
        .rows()
        for folder in (first, second)
    ]
    return {
        "rows": ours.height,
        "other_rows": theirs.height,
        "rows_in_both": both.height,
        "replies": written.height,
        "same_replies": (written["text"] == written["text_other"]).sum(),
        "largest_readout_gap": gaps.max(),
        "grades": len(grades[0]),
        "same_grades": sum(one == other for one, other in zip(*grades, strict=True)),
    }


def _draws(folder: Path) -> pl.DataFrame:
    files = [f for rule in MODEL_RULES for f in folder.glob(f"results/store/{rule}/*.parquet")]
    return pl.read_parquet(files, columns=[*DRAW, "text", "option_logprobs"])


def _resident_bytes(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for own in [process, *process.children(recursive=True)]:
            total += own.memory_info().rss
    return total
