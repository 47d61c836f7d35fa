"""Write one table: every column as CSV, and a readable selection as Markdown and LaTeX."""

from vlmcal.data.cells import inert
from vlmcal.reporting.markup import to_latex, to_markdown
from vlmcal.stages.job import Job
from vlmcal.stages.part import ShownSettings
from vlmcal.stages.running import main


class Settings(ShownSettings):
    kind = "tables"


def run(job: Job, settings: Settings) -> None:
    table = settings.found.call(job.read("source"), values=settings.values).marked(
        settings.standing
    )
    inert(table.frame).write_csv(job.output(".csv"))
    shown = table.labelled(settings.model_labels)
    job.output(".md").write_text(to_markdown(shown), encoding="utf-8")
    job.output(".tex").write_text(to_latex(shown), encoding="utf-8")
    job.facts.update(title=table.title, caption=table.caption)


if __name__ == "__main__":
    main(run, Settings)
