"""Draw one figure from one table, and save the table beside it."""

from importlib import import_module

from vlmcal.data.cells import inert
from vlmcal.provenance.marks import mark
from vlmcal.reporting.style import empty_figure, paper_style, stamp
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    module = import_module(job.settings["module"])
    table = module.select(job.read("source"), job.settings)
    inert(table).write_csv(job.output(".csv"))
    with paper_style():
        figure = module.draw(table, job.settings) if table.height else empty_figure()
        stamp(figure, job.settings["standing"])
        figure.savefig(job.output(".png"), metadata=mark(job.id))
        figure.savefig(job.output(".pdf"), metadata=mark(job.id) | {"CreationDate": None})
    job.facts["title"], job.facts["caption"] = module.describe(job.settings)
