"""The benchmark of the yes/no paper, in its Sections 3 to 5. Other analyses read its arms."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.settings import (
    DecisionMetrics,
    Evaluating,
    Folds,
    Readouts,
    Thresholds,
)


class ArmSettings(Readouts, Folds):
    pass


class MetricSettings(DecisionMetrics, Evaluating):
    pass


@registry.analysis("benchmark")
class Benchmark(Analysis):
    position = 20
    title = "Yes/no benchmark"
    needs, follows_unit = needs.ON_DEV, True
    keys = brings = ("gates",)
    statistics: ClassVar = {
        "calibrators": Part("calibrators:compute", ["scores"], Readouts),
        "arms": Part("arms:compute", ["scores", "calibrators"], ArmSettings),
        "benchmark_arms": Part("metrics:compute", ["arms"], MetricSettings),
        "benchmark": Part("metrics:summarise", ["benchmark_arms", "gates"], Thresholds),
        "shared_test": Part("metrics:test_shared", ["arms"], Evaluating),
    }
    tables: ClassVar = {
        "benchmark": Part("report:summary_table", ["benchmark"], Thresholds),
        "shared_test": Part("report:shared_test_table", ["shared_test"]),
        "benchmark_arms": Part("report:arms_table", ["benchmark_arms"], Thresholds),
        "calibrators": Part("report:calibrators_table", ["calibrators"]),
    }
    findings: ClassVar = {
        "benchmark": "report:summary_finding",
        "shared_test": "report:shared_finding",
    }
    cautions: ClassVar = {"calibrators": "report:cautions"}
