"""Draw one figure from one table, and save the table beside it."""

from vlmcal.data.cells import inert
from vlmcal.provenance.marks import mark
from vlmcal.reporting.labels import labelled, labelled_settings
from vlmcal.stages.job import Job
from vlmcal.stages.part import ShownSettings
from vlmcal.stages.running import main


class Settings(ShownSettings):
    kind = "figures"


def run(job: Job, settings: Settings) -> None:
    from vlmcal.reporting.fonts import drawable, fonts_for
    from vlmcal.reporting.style import empty_figure, paper_style, stamp

    module, own = settings.found.load(), settings.found.read_settings(settings.values)
    table = module.select(job.read("source"), own)
    inert(table).write_csv(job.output(".csv"))
    labels = drawable(settings.model_labels)
    table, values = labelled(table, labels), labelled_settings(settings.values, labels)
    with paper_style(), fonts_for([*labels.values(), *values.get("models", ())]):
        shown = settings.found.read_settings(values)
        figure = module.draw(table, shown) if table.height else empty_figure()
        stamp(figure, settings.standing)
        figure.savefig(job.output(".png"), metadata=mark(job.id))
        figure.savefig(job.output(".pdf"), metadata=mark(job.id) | {"CreationDate": None})
    job.facts["title"], job.facts["caption"] = module.describe(own)


if __name__ == "__main__":
    main(run, Settings)
