"""Write `report.html`."""

import polars as pl

from vlmcal.reporting.report import render_report
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    statistics = {path.stem: pl.read_parquet(path) for path in job.inputs["statistics"]}
    figures = {path.stem: path.read_bytes() for path in job.inputs["figures"]}
    page = render_report(statistics, figures, job.settings)
    job.output(".html").write_text(page, encoding="utf-8")
