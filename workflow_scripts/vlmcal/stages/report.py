"""Write `report.html`."""

from vlmcal.reporting.report import render_report
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    figures = {path.stem: path.read_bytes() for path in job.inputs["figures"]}
    page = render_report(job.sources("statistics"), figures, job.settings)
    job.output(".html").write_text(page, encoding="utf-8")
