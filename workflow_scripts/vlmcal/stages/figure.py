"""Draw one figure from one table, and save the table beside it."""

import json

import polars as pl

from vlmcal.data.cells import inert
from vlmcal.provenance.marks import mark
from vlmcal.reporting import tiles
from vlmcal.reporting.labels import labelled, labelled_settings
from vlmcal.reporting.terms import worded
from vlmcal.stages.job import Job
from vlmcal.stages.part import ShownSettings
from vlmcal.stages.running import main


class Settings(ShownSettings):
    kind = "figures"


def run(job: Job, settings: Settings) -> None:
    from vlmcal.reporting.fonts import drawable, fonts_for, spelt_out
    from vlmcal.reporting.style import STYLE, empty_figure, paper_style, stamp

    module, own = settings.found.load(), settings.found.read_settings(settings.values)
    table = module.select(job.read("source"), own)
    inert(table).write_csv(job.output(".csv"))
    labels = drawable(settings.model_labels)
    table, values = labelled(table, labels), labelled_settings(settings.values, labels)
    if settings.found.registered.is_built_in:  # a plug-in's `draw` may look for the names
        table = worded(table)
    texts = {text for column in table.select(pl.col(pl.String)) for text in column.drop_nulls()}
    names = spelt_out(sorted(texts | set(values.get("models", ()))))
    table = table.with_columns(pl.col(pl.String).replace(names))
    shown = settings.found.read_settings(labelled_settings(values, names))
    with paper_style(), fonts_for([*sorted(texts), *values.get("models", ())]):
        figure = module.draw(table, shown) if table.height else empty_figure()
        stamp(figure, settings.standing)
        figure.savefig(job.output(".pdf"), metadata=mark(job.id) | {"CreationDate": None})
        figure.set_dpi(STYLE["savefig.dpi"])
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # so that the tiles are those of the saved image
        layout = {tiles.KEY: json.dumps(tiles.layout_of(figure))}
        figure.savefig(job.output(".png"), metadata=mark(job.id) | layout)
    job.facts["title"], job.facts["caption"] = module.describe(own)


if __name__ == "__main__":
    main(run, Settings)
