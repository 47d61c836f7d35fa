"""What a study and its data have, of all that an analysis may need."""

import csv
from collections import Counter

import polars as pl

from vlmcal.locations import PUBLISHED
from vlmcal.study.schema import Study


def unmet_conditions(
    study: Study, items: dict[str, pl.DataFrame], *, sealed: bool
) -> dict[str, str]:
    """With the words that say what is lacking."""
    sized = {(m.lineage, m.size) for m in study.models.values() if m.lineage and m.size}
    labelled = [f for f in items.values() if not (sealed and set(f["split"]) == {"test"})]
    every = pl.concat(items.values())
    splits, closed, heads = set(every["split"]), every.filter(kind="closed"), study.heads
    tasks = heads.tasks if heads else {}
    conditions = {
        "labels": (bool(labelled), "items outside the sealed test split"),
        "two_models": (len(study.models) > 1, "two models"),
        "two_datasets": (len(labelled) > 1, "two data sets"),
        "two_strategies": (len(study.strategies) > 1, "two strategies"),
        "two_scores": (len(study.hallucination) > 1, "two hallucination scores"),
        "hallucination": (bool(study.hallucination), "a hallucination score"),
        "vase": ("vase" in study.hallucination, "the vase score"),
        "sampling": ("sampling" in study.strategies, "the sampling strategy"),
        "lineage": (
            max(Counter(lineage for lineage, _ in sized).values(), default=0) > 1,
            "two models of one lineage and different sizes",
        ),
        "published": (_is_published(study), "a model and a data set of the medical paper"),
        "readout": (
            bool(study.readouts) and closed.height > 0,
            "yes/no items read by swap or logit",
        ),
        "hidden": (
            all(m.backend != "openai" for m in study.models.values())
            and bool({"swap", "logit"} & {*study.strategies}),
            "hidden states, from swap or logit on a model that is not on a server",
        ),
        "rivals": (study.rivals is not None, "a 'rivals' section"),
        "dev": ("dev" in closed["split"], "yes/no items in a dev split"),
        "fitting": (bool(splits & {"train", "dev"}), "a train or dev split"),
        "test": ("test" in splits, "a test split"),
        "unsealed": (not sealed, "the test split to be unsealed"),
        "paraphrases": (closed["paraphrase"].count() > 0, "paraphrases"),
        "comparisons": (bool(study.benchmark.comparisons), "'benchmark.comparisons'"),
        "incumbent": (study.benchmark.incumbent is not None, "'benchmark.incumbent'"),
        "review": (study.review is not None, "a 'review' section"),
        "heads": (heads is not None, "a 'heads' section"),
        "chain": (bool(heads and heads.chain), "'heads.chain'"),
        "secondary": (any(task.secondary for task in tasks.values()), "a secondary test set"),
        "sources": (_has_two_sources(study, items), "test photos from two sources"),
        "compared": (
            bool({"benchmark", "declared", "heads"}.intersection(study.analyses or ())),
            "to be listed under 'analyses', beside 'benchmark', 'declared' or 'heads'",
        ),
    }
    return {name: words for name, (met, words) in conditions.items() if not met}


def _has_two_sources(study: Study, items: dict[str, pl.DataFrame]) -> bool:
    named = (f.select("family", "split", pl.col("source").fill_null(n)) for n, f in items.items())
    tasks = list(study.heads.tasks) if study.heads else []
    tested = pl.concat(named).filter(pl.col("family").is_in(tasks), split="test").unique()
    return bool(tested["family"].is_duplicated().any())


def _is_published(study: Study) -> bool:
    ids = {model.id for model in study.models.values()}
    formats = {dataset.format for dataset in study.datasets.values()}
    with PUBLISHED.open(encoding="utf-8", newline="") as file:
        return any(row["id"] in ids and row["dataset"] in formats for row in csv.DictReader(file))
