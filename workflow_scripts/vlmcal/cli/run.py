"""`vlmcal run`: start Snakemake on the packaged workflow."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from vlmcal.locations import WORKFLOW
from vlmcal.planning.flags import only_looks
from vlmcal.study.loading import load_study


def run_study(study_file: Path, results: Path, flags: list[str]) -> int:
    """Snakemake's exit status, which is 2 for bad input."""
    renamed = dict(flag.split("=", 1) for flag in flags if flag.startswith("name="))  # --config
    report = results / load_study(study_file, renamed).name / "report.html"
    before = report.stat().st_mtime_ns if report.exists() else None
    environment = os.environ | {
        "VLMCAL_STUDY": str(study_file.absolute()),
        "VLMCAL_RESULTS": str(results.absolute()),
    }
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    with subprocess.Popen([*command, *flags], env=environment) as snakemake:
        # The terminal sends Ctrl-C to Snakemake too, which needs a moment to clean up.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: snakemake.terminate())
        status = snakemake.wait()
    if status == 0 and report.exists() and not only_looks(flags):
        unchanged = " (unchanged)" if report.stat().st_mtime_ns == before else ""
        print(f"Report{unchanged}: {report.absolute()}")
    return status if status >= 0 else 128 - status
