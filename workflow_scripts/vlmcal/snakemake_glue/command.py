"""Start Snakemake on the packaged workflow, for `vlmcal run` and `vlmcal plan`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from vlmcal.locations import SLURM_PROFILE, WORKFLOW
from vlmcal.snakemake_glue.flags import CACHED_RULES, ESTIMATING, MODEL_RULES, only_looks
from vlmcal.snakemake_glue.run_lock import PARENT, refuse_windows
from vlmcal.study.loading import study_name

SNAKEMAKE = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]


def run_study(study_file: Path, results: Path, flags: list[str]) -> int:
    """Run a study, and return Snakemake's exit status, which is 2 for bad input."""
    renamed = dict(flag.split("=", 1) for flag in flags if flag.startswith("name="))  # --config
    report = results / renamed.get("name", study_name(study_file)) / "report.html"
    before = report.stat().st_mtime_ns if report.exists() else None
    flags, environment = completed(flags), environment_for(study_file, results)
    status = 0
    if "--cache" in flags and not only_looks(flags):
        # A cache key covers an upstream job if that is scheduled, and otherwise its output. With
        # the models' outputs made first, the keys are those that any later folder will look for.
        status = _snakemake([*flags, "--until", *MODEL_RULES], environment)
    status = status or _snakemake(flags, environment)
    if status == 0 and report.exists() and not only_looks(flags):
        unchanged = " (unchanged)" if report.stat().st_mtime_ns == before else ""
        print(f"Report{unchanged}: {report.absolute()}")
    return status


def dry_run(study_file: Path, results: Path, flags: list[str]) -> subprocess.CompletedProcess[str]:
    command = [*SNAKEMAKE, *flags, "--dry-run", "--nocolor"]
    environment = environment_for(study_file, results) | {ESTIMATING: "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def completed(flags: list[str]) -> list[str]:
    """`--profile slurm` is the packaged profile, and a bare `--cache` means every rule."""
    split = (
        part for f in flags for part in (f.split("=", 1) if f.startswith("--profile=") else [f])
    )
    words, done = list(split), []
    for before, word, after in zip(["", *words], words, [*words[1:], "-"], strict=False):
        if (before, word) == ("--profile", "slurm") and not Path(word).exists():
            word = str(SLURM_PROFILE)
        done += [word, *CACHED_RULES] if word == "--cache" and after.startswith("-") else [word]
    return done


def environment_for(study_file: Path, results: Path) -> dict[str, str]:
    refuse_windows()
    own = {"VLMCAL_STUDY": str(study_file.absolute()), "VLMCAL_RESULTS": str(results.absolute())}
    return os.environ | own


def _snakemake(flags: list[str], environment: dict[str, str]) -> int:
    environment = environment | {PARENT: str(os.getpid())}
    with subprocess.Popen([*SNAKEMAKE, *flags], env=environment) as snakemake:
        # The terminal sends Ctrl-C to Snakemake too, which needs a moment to clean up.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: snakemake.terminate())
        status = snakemake.wait()
    return status if status >= 0 else 128 - status
