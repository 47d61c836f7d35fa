"""The page in a browser: sorting, filtering, phones, the dark theme and print."""

import io
import json
import warnings

import numpy as np
import polars as pl
import pytest
from PIL import Image

from correlated import draw_groups
from many_models import computed, names, rows_of
from report_page import check_in_print, opened
from synthetic import make_project, plan_of
from vlmcal.analyses.overconfidence.report import gap_table
from vlmcal.reporting import style, tiles
from vlmcal.reporting.report import Shown, render_report
from vlmcal.reporting.summary import Summary
from vlmcal.reporting.table import Table, estimate, text
from vlmcal.stages import figure, report
from vlmcal.stages.job import Job

VALUES = {"m10": 9.0, "m2": -0.5, "Émile": None, "<b>": 10.0, "m1": -2.0}


def draw(folder, name, frame, models):
    """Run the stage `figure`, and return what the report takes from it."""
    frame.write_parquet(source := folder / "source.parquet")
    files = {ending: folder / f"{name}.{ending}" for ending in ("png", "pdf", "csv")}
    job = Job(
        {"id": "0" * 16}, {"source": [source]}, {f.name: f for f in files.values()}, None, False
    )
    figure.run(job, figure.Settings(part=name, standing=None, model_labels={}, models=models))
    return Shown("Title", "Caption", *(file.read_bytes() for file in files.values()), None, {})


def gaps_of(models, strategies):
    random = np.random.default_rng(0)
    group = draw_groups(random, 20)
    rows = (rows_of(random, group, model, strategy=own) for model in models for own in strategies)
    return computed("overconfidence", pl.concat(rows))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A table of 26 models, a figure of one model in three panels, and a short table."""
    folder = tmp_path_factory.mktemp("page")
    three = gaps_of(["m"], ["sampling", "top_k", "swap"])
    short = pl.DataFrame({"model": list(VALUES), "value": list(VALUES.values())})
    tables = {
        "short": Table("Short", "", short, [text("model"), estimate("value", "Value")]),
        "wide": gap_table(gaps_of(names(26), ["sampling", "vanilla_cot"])),
    }
    plan = plan_of(make_project(folder / "p", {"m": {}}, {"d": (2, 2, 0)}, analyses=[]))
    facts = report.Settings.of(plan).model_dump(exclude={"figures", "tables"})
    facts |= dict.fromkeys(["size", "findings", "cautions", "reply_examples"], "")
    section = {"name": "s", "title": "S", "figures": ["f"], "tables": [*tables], "standing": None}
    facts |= {"sections": [section], "summary": Summary.of({}, [], ["d"])}
    shown = {"f": draw(folder, "confidence_vs_accuracy", three, ["m"])}
    (folder / "report.html").write_text(render_report(shown, tables, {}, **facts))
    with opened(folder / "report.html") as browser_page:
        yield browser_page


def models_in(page):
    return page.get_by_label("Short").locator("tbody tr:visible td:first-child").all_inner_texts()


def test_the_keyboard_sorts_numbers_as_numbers_with_undefined_ones_last(page):
    page.get_by_role("button", name="Value").focus()
    page.keyboard.press("Enter")
    assert models_in(page) == ["m1", "m2", "m10", "<b>", "Émile"]
    page.keyboard.press("Space")
    assert models_in(page) == ["<b>", "m10", "m2", "m1", "Émile"]
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    assert models_in(page) == ["<b>", "Émile", "m1", "m2", "m10"]
    assert page.locator("th[aria-sort=ascending]").all_inner_texts() == ["Model"]


@pytest.mark.parametrize(
    ("column", "query", "expected"),
    [
        ("Any column", "M1", {"m1", "m10"}),
        ("Any column", "10", {"m10", "<b>"}),
        ("Model", "10", {"m10"}),
        ("Value", "> 9", {"<b>"}),
        ("Value", "<=-0,5", {"m1", "m2"}),
        ("Any column", "<b", {"<b>"}),
    ],
)
def test_a_filter_keeps_the_rows_that_match_and_counts_them(page, column, query, expected):
    part = page.locator("details", has=page.get_by_label("Short"))
    part.get_by_label("Column to filter").select_option(column)
    part.get_by_label("Filter rows").fill(query)
    assert set(models_in(page)) == expected
    assert part.locator("output").inner_text() == f"{len(expected)} of 5 rows match"
    part.get_by_label("Filter rows").fill("")
    assert len(models_in(page)) == 5


def test_a_phone_shows_three_panels_one_below_the_other_in_readable_type(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not page.locator("svg.whole").is_visible()
    panels = page.locator(".tiles > svg").evaluate_all(
        "all => all.map(own => [own.getBoundingClientRect().toJSON(), own.viewBox.baseVal.width])"
    )[-3:]
    assert panels[0][0]["bottom"] <= panels[1][0]["top"] < panels[2][0]["top"]
    type_pixels = style.STYLE["font.size"] / 72 * style.STYLE["savefig.dpi"]
    for box, pixels in panels:
        assert box["right"] <= 360
        assert type_pixels * box["width"] / pixels >= 11


@pytest.mark.parametrize(("scheme", "is_dark"), [("dark", True), ("light", False)])
def test_the_page_and_its_figures_follow_the_theme(page, scheme, is_dark):
    page.emulate_media(color_scheme=scheme)
    for shot in (page.screenshot(), page.locator(".picture").screenshot()):
        grey = np.asarray(Image.open(io.BytesIO(shot)).convert("L"))
        assert (np.median(grey) < 60) == is_dark
        assert np.ptp(grey) > 150


def test_a_folded_table_of_26_models_prints_whole(page):
    assert page.locator("details:not([open], .preview) tbody tr").count() == 52
    check_in_print(page)


def test_tiles_borrow_shared_labels_and_a_photo_is_known():
    with style.paper_style():
        drawn, axes = style.grid(2, 2, 2, 2, sharex="col", sharey=True)
        drawn.draw_without_rendering()
        layout = tiles.layout_of(drawn)
        assert [len(tile) for tile in layout["tiles"]] == [2, 3, 1, 2]
        axes[0, 0].imshow(np.zeros((2, 2)))
        assert not tiles.layout_of(drawn)["has_photo"]
        axes[0, 1].imshow(np.zeros((2, 2, 3)))
        assert json.loads(json.dumps(tiles.layout_of(drawn)))["has_photo"]


def test_an_imported_name_in_any_script_is_never_a_box(tmp_path, capsys):
    script, unassigned = "\N{MATHEMATICAL SCRIPT CAPITAL A}", "\u0378"
    models = [f"m {unassigned}", "שלום"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # as matplotlib warns of a missing glyph
        shown = draw(tmp_path, "confidence_vs_accuracy", gaps_of(models, [script]), models)
    assert capsys.readouterr().err.count("no installed font") == 1
    assert models[0] in shown.csv.decode()
