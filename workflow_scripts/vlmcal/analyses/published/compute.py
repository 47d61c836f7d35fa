"""Our numbers beside the medical paper's, for the models and data sets that both have."""

import polars as pl

from vlmcal.analyses.cells import CELL
from vlmcal.analyses.folds import PAPER_HAC
from vlmcal.analyses.published import PaperSettings
from vlmcal.locations import PUBLISHED
from vlmcal.names import POOLED
from vlmcal.scores.sampled import Vase

PAPER_FORMATS = ["slake", "vqa_med_2019", "vqa_rad"]
METRICS = {
    "overconfidence": ["accuracy", "confidence", "gap", "ece", "ace", "auroc"],
    "posthoc": ["ece", "ace", "auroc"],
    "hac_parameters": ["a", "b", "d"],
}
QUESTIONS = {  # closed and open: Table 5
    "vqa_rad": (251, 200),
    "slake": (355, 706),
    "vqa_med_2019": (64, 436),
    POOLED: (670, 1342),
}


def compute(*frames: pl.DataFrame, settings: PaperSettings) -> pl.DataFrame:
    names = (name.removesuffix("_ties_cut") for name in settings.compared)
    published = pl.read_csv(PUBLISHED.read_bytes(), infer_schema_length=None)
    return compare(dict(zip(names, frames, strict=True)), published, settings)


def compare(
    ours: dict[str, pl.DataFrame], published: pl.DataFrame, settings: PaperSettings
) -> pl.DataFrame:
    """A row needs both numbers' cells, so a published number never stands in for one of ours."""
    formats = dict(settings.formats)
    if sorted(formats.values()) == PAPER_FORMATS:
        formats[POOLED] = POOLED
    measured = pl.concat(_long(name, frame) for name, frame in ours.items()).with_columns(
        id=pl.col("model").replace_strict(settings.ids),
        format=pl.col("dataset").replace_strict(formats, default=None),
    )
    if settings.hac_scores != [Vase.name]:  # the paper's HAC uses VASE
        measured = measured.filter(~pl.col("method").str.starts_with("hac_"))
    theirs = published.rename({"dataset": "format", "value": "published", "sd": "published_sd"})
    both = measured.join(
        theirs.with_columns(pl.col("method").fill_null("")),
        on=["id", "format", "strategy", "kind", "method", "metric"],
        maintain_order="right",
    )
    sizes = {
        f"{name} {kind}": count
        for name, (closed, open_) in QUESTIONS.items()
        for kind, count in (("closed", closed), ("open", open_), ("all", closed + open_))
    }
    return both.select(
        "table",
        *CELL,
        "method",
        "metric",
        "n",
        pl.format("{} {}", "format", "kind")
        .replace_strict(sizes, return_dtype=pl.Int64)
        .alias("published_n"),
        "parse_rate",
        "ours",
        "ours_floor",
        "published",
        "published_sd",
        (pl.col("ours") - pl.col("published")).alias("difference"),
        pl.when(pl.col("ours").is_null()).then("note").alias("note"),
    )


def _long(name: str, frame: pl.DataFrame) -> pl.DataFrame:
    if name == "hac_parameters":
        frame = frame.filter(fit="bounded").with_columns(method=pl.lit(PAPER_HAC))
    elif name == "overconfidence":
        frame = frame.with_columns(method=pl.lit(""))
    return pl.concat(
        frame.select(
            *CELL,
            "method",
            "n",
            "parse_rate",
            "note",
            metric=pl.lit(metric),
            ours=metric,
            ours_floor=f"{metric}_floor" if metric in ("ece", "ace") else pl.lit(None, pl.Float64),
        )
        for metric in METRICS[name]
    )
