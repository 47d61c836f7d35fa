"""Scores of any number of models, and the analyses' figures and findings drawn from them."""

from itertools import combinations

import numpy as np
import polars as pl

from correlated import SETTINGS, answers
from specs import sliced, statistic
from vlmcal.analyses import catalogue
from vlmcal.analyses.calibrating import Calibrating, calibrate
from vlmcal.reporting.style import paper_style

LONG_NAME = "Organisation/A-very-long-checkpoint-name-v2.5-72B-Instruct-AWQ, terse prompt, seed 1"
STUDY = SETTINGS | {
    "resamples": 99,
    "main_strategies": ["sampling"],
    "hallucination": ["vase", "radflag"],
    "fitted_scores": [],
    "ablation_simulations": 3,
    "folds": 2,
}


def names(count):
    return [LONG_NAME, *(f"llava-v1.6-vicuna-{number}b" for number in range(1, count))]


def rows_of(random, group, model, **labels):
    """A model's rows with every column that the medical analyses read."""
    rows = answers(random, group, model=model, **labels)
    return rows.with_columns(
        radflag=pl.Series(random.random(rows.height)),
        status=pl.lit("ok"),
        all_draws=20,
        all_draws_confidence="confidence",
        all_draws_correct="correct",
    )


def as_choices(rows, options=4):
    return rows.with_columns(
        kind=pl.lit("choice"),
        options=pl.lit([f"option {number}" for number in range(options)]),
        option_probabilities=pl.lit(None, pl.List(pl.Float64)),
        reference=pl.Series(np.resize(list("ABCD"[:options]), rows.height)),
    )


def computed(name, scores, **values):
    """A statistic of these scores, with every frame that it reads made on the way."""
    values = STUDY | values
    if name == "calibrated":
        return calibrate(scores, None, sliced(Calibrating, **values))[0]
    if name in ("scores", "states"):
        return scores if name == "scores" else None
    if name in ("posthoc", "calibrator_test"):
        own = values | {"methods": list(values["methods"])}
        return statistic(name, computed("calibrated", scores, **values), **own)
    sources = catalogue.find("statistics", name).part.sources
    return statistic(name, *(computed(own, scores, **values) for own in sources), **values)


def drawn(name, frame, models, **values):
    """A figure, laid out as it is when it is saved."""
    found = catalogue.find("figures", name)
    own = sliced(found.part.settings, **STUDY | values | found.part.options, models=models)
    with paper_style():
        figure = found.load().draw(found.load().select(frame, own), own)
        figure.draw_without_rendering()
    return figure


def texts(figure):
    """Each title, label and legend entry that is shown, with the box that it fills."""
    shown = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for axes in figure.axes:
        shown += [axes.title, axes.xaxis.label, axes.yaxis.label]
        low, high = sorted(axes.get_ylim())
        shown += [own for own in axes.get_yticklabels() if low <= own.get_position()[1] <= high]
    return [(own.get_text(), own.get_window_extent()) for own in shown if own.get_text()]


def faults(figure):
    """The texts that leave the figure, and the pairs that overlap."""
    boxes, page = [(text, box.padded(-1)) for text, box in texts(figure)], figure.bbox
    outside = [text for text, box in boxes if page.count_contains(box.corners()) < 4]
    return outside + [(a[0], b[0]) for a, b in combinations(boxes, 2) if a[1].overlaps(b[1])]
