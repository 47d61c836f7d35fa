"""Draw one figure from one table, and save the table beside it."""

from vlmcal.data.cells import inert
from vlmcal.provenance.marks import mark
from vlmcal.stages.job import Job
from vlmcal.stages.part import ShownSettings
from vlmcal.stages.running import main


class Settings(ShownSettings):
    kind = "figures"


def run(job: Job, settings: Settings) -> None:
    from vlmcal.reporting.style import empty_figure, paper_style, stamp

    module, own = settings.found.load(), settings.found.read_settings(settings.values)
    table = module.select(job.read("source"), own)
    inert(table).write_csv(job.output(".csv"))
    with paper_style():
        figure = module.draw(table, own) if table.height else empty_figure()
        stamp(figure, settings.standing)
        figure.savefig(job.output(".png"), metadata=mark(job.id))
        figure.savefig(job.output(".pdf"), metadata=mark(job.id) | {"CreationDate": None})
    job.facts["title"], job.facts["caption"] = module.describe(own)


if __name__ == "__main__":
    main(run, Settings)
