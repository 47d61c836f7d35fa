"""`vlmcal doctor`: what would stop a study hours in."""

import json
import signal
from pathlib import Path

from vlmcal.doctor.examination import Examination, Options
from vlmcal.doctor.findings import STATUSES, Check, Finding, closing_line
from vlmcal.doctor.launching import handling_signals
from vlmcal.planning.cluster import read_cluster
from vlmcal.snakemake_glue.command import completed
from vlmcal.snakemake_glue.flags import singled_out, unseen_by_planning
from vlmcal.snakemake_glue.launch import snakemake_settings, study_with
from vlmcal.snakemake_glue.run_lock import refuse_windows

INTERRUPTED = 130


def examine_study(
    study_file: Path,
    results: Path,
    flags: list[str],
    *,
    minutes: float,
    download: bool,
    as_json: bool,
) -> int:
    refuse_windows()
    settings = snakemake_settings(completed(flags))
    study = study_with(study_file, settings)
    options = Options(
        minutes=minutes,
        download=download,
        cluster=read_cluster() if settings.executor == "slurm" else None,
        attempts=1 + (settings.retries or 0),
        latency=settings.latency_wait,
        alone=singled_out(settings),
    )
    examination = Examination(study, study_file.absolute(), results.resolve() / study.name, options)
    others = [
        Check("flags", flag).not_made("the doctor's checks do not follow it.")
        for flag in unseen_by_planning(settings)
    ]
    status = 0
    try:
        with handling_signals(signal.default_int_handler):
            examination.run()
    except KeyboardInterrupt:
        status = INTERRUPTED
        others.append(Check("the rest", "all").not_made("the doctor was interrupted."))
    findings = sorted([*examination.findings, *others], key=lambda own: STATUSES.index(own.status))
    _show(findings, as_json=as_json)
    return status or int(any(finding.status == "fault" for finding in findings))


def _show(findings: list[Finding], *, as_json: bool) -> None:
    """The faults come last, where a terminal still shows them."""
    if as_json:
        checks = [finding._asdict() for finding in findings]
        print(json.dumps({"checks": checks, "summary": closing_line(findings)}))
        return
    for status, check, subject, text in findings:
        print(f"{status.upper() if status == 'fault' else status:<12}{check}, {subject}: {text}")
    print(closing_line(findings))
