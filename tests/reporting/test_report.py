"""The report's long tables, and its account of the study."""

import re

import polars as pl
import pytest

from project import Project, write_table
from synthetic import make_project, plan_of
from vlmcal.data.entries import Snapshot
from vlmcal.digests import file_digest
from vlmcal.reporting.report import render_report
from vlmcal.reporting.summary import Summary
from vlmcal.reporting.table import Table, number, text
from vlmcal.stages import report


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("imported"))
    rows = [(model, n, 0.8, n % 2) for model in ("org/a", "<b>") for n in range(6)]
    write_table(project.folder / "made.csv", rows, ("model", "id", "confidence", "correct"))
    imports = {"theirs": {"path": "made.csv", "models": {"org/a": {"label": "A & co"}}}}
    project.configure(name="s", imports=imports, analyses=[])
    return plan_of(project)


def page_of(plan, **tables):
    facts = report.Settings.of(plan).model_dump(exclude={"figures", "tables"})
    section = {"name": "s", "title": "S", "figures": [], "tables": list(tables), "standing": None}
    nothing = ["size", "findings", "cautions", "reply_examples"]
    facts |= {"sections": [section], "summary": Summary.of({}, [], ["d"])}
    return render_report({}, tables, {}, **facts | dict.fromkeys(nothing, ""))


def test_the_account_names_imported_models_and_files_and_no_setting_that_played_no_part(imported):
    page = page_of(imported)
    assert ">2 models," in page
    assert "<bdi>A &amp; co</bdi> (<code>org/a</code> in data files); &lt;b&gt;." in page
    assert (
        f"made.csv</dt><dd>SHA-256 <code>{file_digest(imported.file.with_name('made.csv'))}" in page
    )
    assert re.findall(r"<li><b>(\w+)\.</b>", page) == [
        "Seed",
        "Calibration",
        "Metrics",
        "Bootstrap",
    ]
    assert "Judge" not in page


def test_the_account_gives_the_revision_of_a_data_set_on_the_hub(tmp_path):
    plan = plan_of(make_project(tmp_path, {"m": {}}, {"d": (2, 2, 0)}, analyses=[]))
    assert "<code>d/items.csv</code>, in the format <code>table</code>" in page_of(plan)
    pinned = {"d": Snapshot(commit="ab" * 20, subset="en", split="dev", files=[])}
    page = page_of(plan.model_copy(update={"snapshots": pinned}))
    assert f"<code>en</code>, split <code>dev</code>, at revision <code>{'ab' * 20}</code>" in page


def test_a_very_long_table_is_cut_and_loses_no_row(imported):
    frame = pl.DataFrame({"value": range(300)}).with_columns(
        dataset=pl.lit("d"),
        metric=pl.when(pl.col("value") % 3 == 0).then(pl.lit("ece")).otherwise(pl.lit("auroc")),
        verdict=pl.lit("lower"),
    )
    columns = [*map(text, ("dataset", "metric", "verdict")), number("value", "Value", "d")]
    page = page_of(imported, long=Table("Long", "", frame, columns))
    assert re.findall(r"<summary>(d, .*?)</summary>", page) == [
        "d, ECE: 100 rows",
        "d, AUROC: 200 rows",
    ]
    assert "In every row: Data set <b>d</b>; Metric <b>ECE</b>" in page
    values = re.findall(r'<tr><td class="text">lower</td><td>(\d+)</td></tr>', page)
    assert sorted(map(int, values)) == list(range(300))
