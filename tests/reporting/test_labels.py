"""Labels take the place of keys in what is shown, in any script."""

import io
import warnings

import polars as pl
from matplotlib.figure import Figure

from vlmcal.reporting.fonts import drawable, fonts_for
from vlmcal.reporting.labels import labelled, labelled_settings
from vlmcal.reporting.style import paper_style

UNASSIGNED = "\u0378"  # which no font has


def test_only_columns_of_models_are_labelled_and_each_cell_once():
    frame = pl.DataFrame(
        {"model": ["a", "b", "c"], "model_b": ["b", None, "a"], "strategy": ["a", "a", "b"]}
    )
    labels = {"a": "b", "b": "$1"}
    assert labelled(frame, labels).rows() == [("b", "$1", "a"), ("$1", None, "a"), ("c", "b", "b")]
    assert labelled_settings({"models": ["c", "a"], "metric": "a"}, labels) == {
        "models": ["c", "b"],
        "metric": "a",
    }


def test_a_strategy_keeps_its_name_where_a_model_has_it_as_its_key():
    labels, rivals = {"vanilla": "Ours"}, pl.DataFrame({"rival": ["vanilla"]})
    assert labelled(rivals, labels)["rival"][0] == "Ours"
    contest = rivals.with_columns(strategy=pl.lit("punish"))
    assert labelled(contest, labels)["rival"][0] == "vanilla"


def test_a_figure_draws_every_character_of_a_label():
    script = "\N{MATHEMATICAL SCRIPT CAPITAL A}"  # which only others of matplotlib's fonts have
    labels = drawable({"a": "_first", "b": r"$5 and $\oops", "c": f"\u0416 {script}"})
    with paper_style(), fonts_for(labels.values()), warnings.catch_warnings():
        warnings.simplefilter("error")  # as matplotlib warns of a missing glyph
        axes = (figure := Figure()).subplots()
        for label in labels.values():
            axes.plot([0], label=label)
        assert len(axes.legend().get_texts()) == 3
        for kind in ("png", "pdf"):
            figure.savefig(io.BytesIO(), format=kind)


def test_a_label_that_no_font_has_gives_way_to_its_key(capsys):
    labels = {"a": UNASSIGNED, "b": f"{UNASSIGNED}!", "c": "b"}
    assert drawable(labels) == {"a": "a", "b": "[b]", "c": "b"}
    assert "in the label of a, so the figure shows its key" in capsys.readouterr().err
