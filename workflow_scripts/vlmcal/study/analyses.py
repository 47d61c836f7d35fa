"""Every analysis that a study can ask for, and the statistics, tables and figures behind it."""

from typing import Any, NamedTuple


class Part(NamedTuple):
    module: str  # in vlmcal.analyses, vlmcal.reporting.tables or vlmcal.reporting.figures
    source: str  # the frame that it reads: a stage's output, or a statistic
    uses: tuple[str, ...] = ()  # its slice of the study
    options: dict[str, Any] = {}  # noqa: RUF012


class Analysis(NamedTuple):
    title: str
    figures: list[str]
    tables: list[str]
    needs: tuple[str, ...] = ()  # conditions in vlmcal.planning.results


_ERRORS = ("bins", "ace_ties", "floor_simulations", "seed")
_HAC = ("folds", "hallucination", "seed")
_METRICS = ("ace", "ece", "auroc")
_CUT = {"ace_ties": "cut"}

STATISTICS = {
    "datasets": Part("datasets", "items"),
    "replies": Part("replies", "answers", ("order", "draws")),
    "cost": Part("cost", "answers", ("order", "draws")),
    "overconfidence": Part("overconfidence", "scores", (*_ERRORS, "resamples")),
    "overconfidence_ties_cut": Part("overconfidence", "scores", (*_ERRORS, "resamples"), _CUT),
    "risk_coverage": Part("risk_coverage", "scores", ("resamples", "seed")),
    "scaling": Part("scaling", "overconfidence", ("sizes", "lineages")),
    "prompting": Part("prompting", "overconfidence", ("sizes",)),
    "comparison": Part("comparison", "scores", (*_ERRORS, "resamples")),
    "posthoc": Part("posthoc", "calibrated", (*_ERRORS, "methods")),
    "posthoc_ties_cut": Part("posthoc", "calibrated", (*_ERRORS, "methods"), _CUT),
    "platt_input": Part("platt_input", "posthoc"),
    "reliability": Part("reliability", "calibrated", ("headline",)),
    "correlation": Part("correlation", "scores", ("hallucination",)),
    "hac_test": Part("hac_test", "scores", (*_HAC, "resamples")),
    "hac_parameters": Part("hac_parameters", "scores", _HAC),
    "hallucination_ablation": Part("hallucination_ablation", "scores", (*_HAC, *_ERRORS)),
    "transfer": Part("transfer", "scores", (*_HAC, *_ERRORS)),
    "sample_size": Part("sample_size", "scores", ("bins", "seed", "ablation_simulations", "sizes")),
}
TABLES = {
    **{
        name: Part(name, name)
        for name in (
            *("datasets", "replies", "cost", "overconfidence", "scaling", "prompting"),
            *("comparison", "posthoc", "platt_input", "correlation", "hac_test", "hac_parameters"),
            *("hallucination_ablation", "transfer", "sample_size", "published"),
        )
    },
    **{f"posthoc_{m}": Part("posthoc_metric", "posthoc", (), {"metric": m}) for m in _METRICS},
}
FIGURES = {
    "confidence_vs_accuracy": Part("confidence_vs_accuracy", "overconfidence"),
    "risk_coverage": Part("risk_coverage", "risk_coverage"),
    "reliability": Part("reliability", "reliability", ("headline",)),
    "calibration_error": Part("calibration_error", "posthoc", ("headline",)),
    "hallucination_ablation": Part("hallucination_ablation", "hallucination_ablation"),
    "sample_size": Part("sample_size", "sample_size"),
    "perturbed_views": Part("perturbed_views", "views"),
    **{f"prompting_{m}": Part("prompting", "prompting", (), {"metric": m}) for m in _METRICS},
    **{f"transfer_{m}": Part("transfer", "transfer", (), {"metric": m}) for m in _METRICS},
}
ALWAYS = "data"
ANALYSES = {
    "overconfidence": Analysis(
        "Overconfidence", ["confidence_vs_accuracy", "risk_coverage"], ["overconfidence"]
    ),
    "posthoc": Analysis(
        "Post-hoc calibration",
        ["reliability", "calibration_error"],
        ["posthoc", *(f"posthoc_{m}" for m in _METRICS), "platt_input"],
    ),
    "comparison": Analysis("Models compared", [], ["comparison"], ("two_models",)),
    "scaling": Analysis("Model size", [], ["scaling"], ("lineage",)),
    "prompting": Analysis(
        "Strategies compared",
        [f"prompting_{m}" for m in _METRICS],
        ["prompting"],
        ("two_strategies",),
    ),
    "hac": Analysis(
        "Hallucination-aware calibration",
        [],
        ["hac_test", "correlation", "hac_parameters"],
        ("hallucination",),
    ),
    "hallucination_ablation": Analysis(
        "Hallucination scores compared",
        ["hallucination_ablation"],
        ["hallucination_ablation"],
        ("two_scores",),
    ),
    "transfer": Analysis(
        "Transfer between data sets",
        [f"transfer_{m}" for m in _METRICS],
        ["transfer"],
        ("two_datasets", "hallucination"),
    ),
    "sample_size": Analysis("Number of draws", ["sample_size"], ["sample_size"], ("sampling",)),
    "cost": Analysis("Cost", [], ["cost"]),
    "published": Analysis("Beside the published numbers", [], ["published"], ("published",)),
    "views": Analysis("Perturbed views", ["perturbed_views"], [], ("vase",)),
    ALWAYS: Analysis("Data and replies", [], ["datasets", "replies"]),
}
