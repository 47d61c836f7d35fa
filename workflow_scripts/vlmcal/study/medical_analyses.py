"""The analyses of the medical paper."""

from vlmcal.study.parts import Analysis, Part

_ERRORS = ("bins", "ace_ties", "floor_simulations", "seed")
_HAC = ("folds", "hallucination", "hac_scores", "seed")
_METRICS = ("ace", "ece", "auroc")
_TESTS = ("bins", "floor_simulations", "seed", "resamples")
_PAIRED = ("abstention_test", "posthoc_test", "scaling_test", "prompting_test")
_CUT = {"ace_ties": "cut"}

STATISTICS = {
    "cost": Part("cost", "answers", ("order", "draws")),
    "overconfidence": Part("overconfidence", "scores", (*_ERRORS, "resamples")),
    "overconfidence_ties_cut": Part("overconfidence", "scores", (*_ERRORS, "resamples"), _CUT),
    "risk_coverage": Part("risk_coverage", "scores", ("resamples", "seed")),
    "abstention_test": Part("abstention_test", "scores", ("resamples", "seed")),
    "posthoc_test": Part("posthoc_test", "calibrated", (*_TESTS, "headline")),
    "scaling_test": Part("scaling_test", "scores", (*_TESTS, "sizes", "lineages")),
    "prompting_test": Part("prompting_test", "scores", _TESTS),
    "scaling": Part("scaling", "overconfidence", ("sizes", "lineages")),
    "prompting": Part("prompting", "overconfidence", ("sizes",)),
    "comparison": Part("comparison", "scores", (*_ERRORS, "resamples", "margins")),
    "posthoc": Part("posthoc", "calibrated", (*_ERRORS, "methods")),
    "posthoc_ties_cut": Part("posthoc", "calibrated", (*_ERRORS, "methods"), _CUT),
    "platt_input": Part("platt_input", "posthoc"),
    "reliability": Part("reliability", "calibrated", ("headline",)),
    "correlation": Part("correlation", "scores", _HAC),
    "hac_test": Part("hac_test", "scores", (*_HAC, "resamples", "margins")),
    "hac_parameters": Part("hac_parameters", "scores", _HAC),
    "hallucination_ablation": Part("hallucination_ablation", "scores", (*_HAC, *_ERRORS)),
    "signal_cost": Part(
        "signal_cost", "scores", (*_HAC, "resamples", "margins"), also=("answers",)
    ),
    "transfer": Part("transfer", "scores", (*_HAC, *_ERRORS)),
    "sample_size": Part("sample_size", "scores", ("bins", "seed", "ablation_simulations", "sizes")),
}
TABLES = {
    **{
        name: Part(name, name)
        for name in (
            *("cost", "overconfidence", "scaling", "prompting"),
            *("comparison", "posthoc", "platt_input", "correlation", "hac_test", "hac_parameters"),
            *("hallucination_ablation", "transfer", "sample_size", "published", "signal_cost"),
        )
    },
    **{name: Part("paired_test", name, (), {"test": name}) for name in _PAIRED},
    **{f"posthoc_{m}": Part("posthoc_metric", "posthoc", (), {"metric": m}) for m in _METRICS},
}
FIGURES = {
    "confidence_vs_accuracy": Part("confidence_vs_accuracy", "overconfidence"),
    "risk_coverage": Part("risk_coverage", "risk_coverage"),
    "reliability": Part("reliability", "reliability", ("headline",)),
    "calibration_error": Part("calibration_error", "posthoc", ("headline",)),
    "hallucination_ablation": Part("hallucination_ablation", "hallucination_ablation"),
    "sample_size": Part("sample_size", "sample_size"),
    "signal_cost": Part("signal_cost", "signal_cost"),
    "perturbed_views": Part("perturbed_views", "views"),
    **{f"prompting_{m}": Part("prompting", "prompting", (), {"metric": m}) for m in _METRICS},
    **{f"transfer_{m}": Part("transfer", "transfer", (), {"metric": m}) for m in _METRICS},
}
ANALYSES = {
    "overconfidence": Analysis(
        "Overconfidence",
        ["confidence_vs_accuracy", "risk_coverage"],
        ["overconfidence", "abstention_test"],
        ("labels",),
    ),
    "posthoc": Analysis(
        "Post-hoc calibration",
        ["reliability", "calibration_error"],
        ["posthoc_test", "posthoc", *(f"posthoc_{m}" for m in _METRICS), "platt_input"],
        ("labels",),
    ),
    "comparison": Analysis(
        "Models compared", [], ["comparison"], ("labels", "two_models"), ("margins",)
    ),
    "scaling": Analysis("Model size", [], ["scaling_test", "scaling"], ("labels", "lineage")),
    "prompting": Analysis(
        "Strategies compared",
        [f"prompting_{m}" for m in _METRICS],
        ["prompting_test", "prompting"],
        ("labels", "two_strategies"),
    ),
    "hac": Analysis(
        "Hallucination-aware calibration",
        [],
        ["hac_test", "correlation", "hac_parameters"],
        ("labels", "hallucination"),
        ("margins",),
    ),
    "hallucination_ablation": Analysis(
        "Hallucination scores compared",
        ["hallucination_ablation"],
        ["hallucination_ablation"],
        ("labels", "two_scores"),
    ),
    "signal_cost": Analysis(
        "Gain against cost",
        ["signal_cost"],
        ["signal_cost"],
        ("labels", "two_scores"),
        ("margins",),
    ),
    "transfer": Analysis(
        "Transfer between data sets",
        [f"transfer_{m}" for m in _METRICS],
        ["transfer"],
        ("labels", "two_datasets", "hallucination"),
    ),
    "sample_size": Analysis(
        "Number of draws", ["sample_size"], ["sample_size"], ("labels", "sampling")
    ),
    "cost": Analysis("Cost", [], ["cost"]),
    "published": Analysis(
        "Beside the published numbers", [], ["published"], ("labels", "published")
    ),
    "views": Analysis("Perturbed views", ["perturbed_views"], [], ("vase",)),
}
