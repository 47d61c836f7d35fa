"""The flags and environment that start Snakemake on the packaged workflow, and its dry run."""

import os
import subprocess
import sys
from pathlib import Path

from vlmcal.locations import SLURM_PROFILE, WORKFLOW
from vlmcal.snakemake_glue.flags import CACHED_RULES, ESTIMATING
from vlmcal.snakemake_glue.run_lock import refuse_windows

SNAKEFILE = ["--snakefile", str(WORKFLOW / "Snakefile")]
SNAKEMAKE = [sys.executable, "-P", "-m", "snakemake", *SNAKEFILE]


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
