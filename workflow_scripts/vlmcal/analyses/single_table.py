"""Run an analysis that has its own `compute`, and check the table that it returns."""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from vlmcal import registry
from vlmcal.analyses.analysis import Analysis, OwnTable, Resampling
from vlmcal.errors import InputError
from vlmcal.progress import say
from vlmcal.reporting.finding import Finding
from vlmcal.reporting.table import Column, Table, estimate, flag, number, text
from vlmcal.scores.assembly import CHOICE_SCHEMA, COLUMNS
from vlmcal.stats.bootstrap import Resampler, UndefinedError, interval, share_ends
from vlmcal.stats.groups import effective_rows

if TYPE_CHECKING:
    from vlmcal.study.schema import Study

NOT_TESTED = "These are the words of the plug-in '{}'. vlmcal has not tested them."
MADE_UP_ITEMS = 60


class _NoTableError(InputError):
    pass


def made(settings: OwnTable) -> Analysis:
    analysis = registry.analysis.make(settings.analysis, settings.own_settings)
    analysis.resampling = settings
    return analysis


def compute(scores: pl.DataFrame, settings: OwnTable) -> pl.DataFrame:
    labelled = scores.filter(wording="original").drop_nulls("correct")
    with registry.analysis.entry(settings.analysis).named_in_errors():
        return _checked(made(settings).compute(labelled))


def table(frame: pl.DataFrame, settings: OwnTable) -> Table:
    """The columns `x_low` and `x_high` are shown as the interval of the column `x`."""
    analysis = registry.analysis[settings.analysis]
    fractions = [name for name, kind in frame.schema.items() if kind.is_float()]
    ends = [
        f"{name}_{end}" for name in fractions if f"{name}_low" in frame for end in ("low", "high")
    ]
    shown = (
        _column(name, kind) for name, kind in frame.schema.items() if name not in (*ends, "note")
    )
    return Table(analysis.title, analysis.caption, frame, list(shown))


def finding(frame: pl.DataFrame, settings: OwnTable) -> Finding | None:
    with registry.analysis.entry(settings.analysis).named_in_errors():
        sentence = _sentence(made(settings), frame)
    if not sentence:
        return None
    return Finding(sentence, [NOT_TESTED.format(settings.analysis)], is_tested=False)


def mean_interval(
    rows: pl.DataFrame, column: str, settings: Resampling
) -> tuple[float | None, float | None]:
    rows = rows.drop_nulls(column)
    values = rows[column].to_numpy().astype(np.float64)
    resampler = Resampler(rows["group"], settings.resamples, settings.seed)
    sums, counts = np.bincount(resampler.group, values), np.bincount(resampler.group)
    try:
        means = resampler.draw(lambda weights: weights @ sums / (weights @ counts))
    except UndefinedError:
        return None, None
    means = resampler.widened(means, resampler.support())
    low, high = interval(means)
    if np.isin(values, (0, 1)).all():
        low, high = share_ends(means, float(values.mean()), effective_rows(values, resampler.group))
    return float(low), float(high)


def try_out(analysis: Analysis, study: "Study") -> None:
    """An analysis may rightly need what made-up scores lack, so only a wrong type is an error."""
    analysis.resampling = Resampling(resamples=20, seed=0)
    try:
        with registry.analysis.entry(type(analysis).name).named_in_errors():
            frame = _checked(analysis.compute(_made_up_scores(study)))
            _sentence(analysis, frame)
            if type(analysis).draw is not Analysis.draw and frame.height:
                from matplotlib.figure import Figure  # slow to import, and seldom needed to plan

                analysis.draw(frame, Figure().subplots())
    except registry.PluginError as error:
        if isinstance(error.__cause__, _NoTableError):
            raise
        say(
            f"warning: tried on made-up scores, {error}\nIf it fails on the real ones too, no "
            "model's work is lost."
        )


def _sentence(analysis: Analysis, frame: pl.DataFrame) -> str | None:
    sentence = analysis.finding(frame)
    if not isinstance(sentence, str | None):
        raise InputError(f"finding must return a text or None, not {sentence!r:.80}.")
    return sentence


def _checked(returned: object) -> pl.DataFrame:
    if isinstance(returned, list) and returned and all(isinstance(row, dict) for row in returned):
        returned = pl.DataFrame(returned, infer_schema_length=None)
    if isinstance(returned, list) and not returned:
        returned = pl.DataFrame(schema={"note": pl.String})
    if not (isinstance(returned, pl.DataFrame) and returned.width):
        raise _NoTableError(
            f"compute must return a polars DataFrame or a list of dicts, not {returned!r:.80}."
        )
    for column in returned:
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise _NoTableError(
                f"its column '{column.name}' must hold plain numbers or text, not {column.dtype}."
            )
        if column.dtype.is_float() and not column.is_finite().all():
            raise InputError(
                f"its column '{column.name}' holds NaN or infinity. Use None for a value that is "
                "undefined."
            )
        if column.name.endswith("_low") and f"{column.name[:-4]}_high" not in returned.columns:
            raise _NoTableError(
                f"its column '{column.name}' needs '{column.name[:-4]}_high' beside it."
            )
    return returned.cast({pl.Null: pl.Float64})


def _column(name: str, kind: pl.DataType) -> Column:
    header = text(name).header
    if kind.is_float():
        return estimate(name, header)
    if kind.is_integer():
        return number(name, name if name == "n" else header, "d")
    return flag(name, header) if kind == pl.Boolean else text(name)


def _made_up_scores(study: "Study") -> pl.DataFrame:
    """Random scores with the real columns, and the study's own models, data sets and strategies."""
    models, datasets = study.models or ["model"], dict.fromkeys([*study.datasets, *study.imports])
    keys = product(models, datasets, study.strategies, map(str, range(MADE_UP_ITEMS)))
    rows = pl.DataFrame(
        list(keys), schema=["model", "dataset", "strategy", "item_id"], orient="row"
    )
    random, number = np.random.default_rng(0), pl.col("item_id").cast(pl.Int64)
    is_closed = (number % 2 == 0) | study.closed_only
    numbers = [name for name in study.hallucination if not registry.score[name].is_fitted()]
    rows = rows.with_columns(
        **dict.fromkeys(["image_id", "group"], pl.col("item_id")),
        question=pl.format("Is this item {}?", "item_id"),
        kind=pl.when(is_closed).then(pl.lit("closed")).otherwise(pl.lit("open")),
        split=pl.when(number % 4 < 2).then(pl.lit("dev")).otherwise(pl.lit("test")),
        family="dataset",
        source=pl.lit(None, pl.String),
        wording=pl.lit("original"),
        answer=pl.when(number % 3 == 0).then(pl.lit("yes")).otherwise(pl.lit("no")),
        status=pl.lit("ok"),
        label_source=pl.lit("data set"),
        **{
            name: pl.Series(random.random(rows.height) < 0.7)
            for name in ("correct", "label", "all_draws_correct")
        },
    )
    rows = rows.with_columns(**{name: pl.lit(None, kind) for name, kind in CHOICE_SCHEMA.items()})
    lacking = [name for name in (*COLUMNS, *numbers) if name not in rows.columns]
    rows = rows.with_columns(pl.Series(name, random.random(rows.height)) for name in lacking)
    return rows.select(*COLUMNS, *numbers)
