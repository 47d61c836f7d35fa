"""The analyses of the yes/no paper."""

from vlmcal.study.parts import Analysis, Part

_BOOTSTRAP = ("resamples", "unit", "seed", "decision_bins")
_SCORING = (*_BOOTSTRAP, "thresholds", "floor_simulations")
_TESTS = (*_BOOTSTRAP, "evaluated", "margins")

# Statistics that fit many heads, and so run as one job for each model.
PROBES = {
    "few_label_draws": Part(
        "benchmark.few_label_draws", "scores", ("few_labels", "readouts", "usable_at", *_BOOTSTRAP)
    ),
    "learning_draws": Part(
        "heads.learning_draws", "scores", ("tasks", "learning_curve", *_BOOTSTRAP)
    ),
    "source_probe": Part("heads.source_probe", "scores", ("tasks", "seed")),
}
# `published_decisions` reads whichever of these the study has.
COMPARED = ("benchmark", "declared", "head_arms")
STATISTICS = {
    "splits": Part("splits", "items", ("samples",)),
    "label_review": Part("label_review", "reviews"),
    "gates": Part("benchmark.gates", "scores", ("gates", "readouts"), also=("measured",)),
    "calibrators": Part("benchmark.calibrators", "scores", ("readouts",)),
    "arms": Part("benchmark.arms", "scores", ("readouts", "folds", "seed"), also=("calibrators",)),
    "benchmark_arms": Part("benchmark.metrics", "arms", (*_SCORING, "evaluated")),
    "benchmark": Part("benchmark.summary", "benchmark_arms", ("thresholds",), also=("gates",)),
    "shared_test": Part("benchmark.shared_test", "arms", (*_BOOTSTRAP, "evaluated")),
    "declared": Part("benchmark.declared", "arms", (*_TESTS, "comparisons", "equal_readouts")),
    "usability": Part("benchmark.usability", "arms", (*_BOOTSTRAP, "evaluated", "usability")),
    "operating_point": Part(
        "benchmark.operating_point", "arms", (*_BOOTSTRAP, "evaluated", "target")
    ),
    "few_labels": Part("benchmark.few_labels", "few_label_draws", ("resamples",)),
    "paraphrase": Part("benchmark.paraphrase", "arms", (*_BOOTSTRAP, "evaluated")),
    "dev_vs_test": Part("benchmark.dev_vs_test", "arms", _BOOTSTRAP),
    "incumbent": Part(
        "benchmark.incumbent", "arms", (*_TESTS, "incumbent", "sizes"), also=("gates",)
    ),
    "rivals": Part(
        "benchmark.rivals", "arms", (*_BOOTSTRAP, "rivals"), also=("items", "rival_replies")
    ),
    "head_arms": Part("heads.metrics", "predictions", _SCORING),
    "head_criteria": Part(
        "heads.criteria", "predictions", (*_BOOTSTRAP, "criteria", "near_ceiling")
    ),
    "head_differences": Part("heads.differences", "predictions", _BOOTSTRAP),
    "head_coverage": Part("heads.coverage", "predictions", _BOOTSTRAP),
    "learning_curve": Part("heads.learning_curve", "learning_draws", also=("head_arms",)),
    "prevalence": Part("heads.prevalence", "predictions", ("prevalence", "thresholds")),
    "chaining": Part("heads.chaining", "predictions", ("chain", "criteria")),
    "published_decisions": Part("published_decisions", "", ("paper",)),
}
TABLES = {
    **{
        name: Part(name, name)
        for name in ("splits", "duplicates", "label_review", "published_decisions")
    },
    **{
        name: Part(f"benchmark.{name}", name)
        for name in ("gates", "calibrators", "declared", "paraphrase", "dev_vs_test", "incumbent")
    },
    "few_labels": Part("benchmark.few_labels", "few_labels", ("usable_at",)),
    "shared_test": Part("paired_test", "shared_test", (), {"test": "shared_test"}),
    "benchmark": Part("benchmark.summary", "benchmark", ("thresholds",)),
    "benchmark_arms": Part("benchmark.metrics", "benchmark_arms", ("thresholds",)),
    "usability": Part("benchmark.usability", "usability", ("usability",)),
    "operating_point": Part("benchmark.operating_point", "operating_point", ("target",)),
    "rivals": Part("benchmark.rivals", "rivals"),
    "head_fits": Part("heads.fits", "head_fits"),
    "heads": Part("heads.metrics", "head_arms", ("thresholds",), {"decisive": True}),
    "head_secondary": Part("heads.metrics", "head_arms", ("thresholds",), {"decisive": False}),
    "head_criteria": Part("heads.criteria", "head_criteria"),
    "head_differences": Part("heads.differences", "head_differences"),
    "prevalence": Part("heads.prevalence", "prevalence", ("prevalence",)),
    "chaining": Part("heads.chaining", "chaining", ("chain", "criteria")),
    **{name: Part(f"heads.{name}", name) for name in ("learning_curve", "source_probe")},
}
FIGURES = {
    "forest": Part("forest", "declared", ("margins",)),
    "usability": Part("usability", "usability", ("usability",)),
    "few_labels": Part("few_labels", "few_labels"),
    "accuracy_vs_coverage": Part("accuracy_vs_coverage", "head_coverage"),
    "learning_curve": Part("learning_curve", "learning_curve"),
}

_DEV, _TEST = ("readout", "dev"), ("readout", "dev", "test", "unsealed")
_HEADS = ("heads", "test", "unsealed")
ANALYSES = {
    "gates": Analysis("Gates", [], ["gates"], ("readout", "fitting"), ("gates",)),
    "benchmark": Analysis(
        "Yes/no benchmark",
        [],
        ["benchmark", "shared_test", "benchmark_arms", "calibrators"],
        _DEV,
        ("gates",),
    ),
    "declared": Analysis(
        "Declared comparisons",
        ["forest"],
        ["declared"],
        (*_DEV, "comparisons"),
        ("benchmark.comparisons", "benchmark.equal_readouts", "margins"),
    ),
    "usability": Analysis(
        "Usability by family", ["usability"], ["usability"], _DEV, ("benchmark.usability",)
    ),
    "operating_point": Analysis(
        "Thresholds chosen on development data",
        [],
        ["operating_point"],
        _DEV,
        ("benchmark.target",),
    ),
    "few_labels": Analysis(
        "Few labels",
        ["few_labels"],
        ["few_labels"],
        (*_TEST, "hidden"),
        ("benchmark.few_labels", "benchmark.usability.threshold"),
    ),
    "paraphrase": Analysis("Paraphrases", [], ["paraphrase"], (*_DEV, "paraphrases")),
    "dev_vs_test": Analysis("Development against test", [], ["dev_vs_test"], _TEST),
    "incumbent": Analysis(
        "Choice of model",
        [],
        ["incumbent"],
        (*_TEST, "incumbent", "two_models"),
        ("benchmark.incumbent", "margins", "gates"),
    ),
    "rivals": Analysis("Rivals", [], ["rivals"], (*_TEST, "rivals"), ("rivals", "prompts.verdict")),
    "head_fits": Analysis("Heads as fitted", [], ["head_fits"], ("heads",)),
    "heads": Analysis(
        "Heads on the decisive test sets",
        ["accuracy_vs_coverage"],
        ["head_criteria", "heads", "head_differences"],
        _HEADS,
        ("heads.criteria", "heads.baseline"),
    ),
    "learning_curve": Analysis(
        "Learning curve", ["learning_curve"], ["learning_curve"], _HEADS, ("heads.learning_curve",)
    ),
    "prevalence": Analysis("Another prevalence", [], ["prevalence"], _HEADS, ("heads.prevalence",)),
    "chaining": Analysis(
        "Chaining",
        [],
        ["chaining"],
        (*_HEADS, "chain"),
        ("heads.chain", "heads.criteria.threshold"),
    ),
    "head_secondary": Analysis(
        "Secondary test sets", [], ["head_secondary"], (*_HEADS, "secondary"), ("heads.baseline",)
    ),
    "source_probe": Analysis("Source confound", [], ["source_probe"], (*_HEADS, "sources")),
    "published_decisions": Analysis(
        "Beside the yes/no paper's numbers",
        [],
        ["published_decisions"],
        ("compared", "readout", "test", "unsealed"),
        ("benchmark.comparisons", "margins", "gates"),
    ),
}
DATA_ANALYSES = {
    "splits": Analysis("Splits", [], ["splits", "duplicates"], ("fitting", "test"), always=True),
    "label_review": Analysis("Label review", [], ["label_review"], ("review",), always=True),
}
