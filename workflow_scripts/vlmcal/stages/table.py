"""Write one table: every column as CSV, and a readable selection as Markdown and LaTeX."""

from importlib import import_module

from vlmcal.data.cells import inert
from vlmcal.reporting.markup import to_latex, to_markdown
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    table = import_module(job.settings["module"]).build(job.read("source"), job.settings)
    table = table.marked(job.settings["standing"])
    inert(table.frame).write_csv(job.output(".csv"))
    job.output(".md").write_text(to_markdown(table), encoding="utf-8")
    job.output(".tex").write_text(to_latex(table), encoding="utf-8")
    job.facts.update(title=table.title, caption=table.caption)
