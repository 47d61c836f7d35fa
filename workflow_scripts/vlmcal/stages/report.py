"""Write `report.html`."""

from pathlib import Path

from vlmcal.provenance import sidecar
from vlmcal.provenance.chain import Chain
from vlmcal.provenance.ledger import Ledger
from vlmcal.reporting.report import Shown, render_report
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    ledger, figures = Ledger(Path()), {}
    for png, data in zip(job.inputs["figures"], job.inputs["figure_data"], strict=True):
        found = sidecar.beside(png)
        chain = Chain.behind(found[1], ledger).sections() if found else {}
        figures[png.stem] = Shown(
            png.read_bytes(), data.read_bytes(), found and found[1]["id"], chain
        )
    page = render_report(job.sources("statistics"), figures, job.settings)
    job.output(".html").write_text(page, encoding="utf-8")
