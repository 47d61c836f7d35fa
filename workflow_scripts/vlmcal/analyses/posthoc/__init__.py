"""How much each calibrator helps, on answers that it was not fitted on."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part
from vlmcal.analyses.settings import (
    METRICS,
    Errors,
    MainStrategies,
    Metric,
    PairedTests,
)
from vlmcal.study.slices import Slice, taken


class Methods(Slice):
    methods: list[str] = taken(lambda plan: plan.calibrators)


class MethodSettings(Errors, Methods):
    pass


class MethodTests(PairedTests, Methods):
    pass


class Headline(Slice):
    headline: str = taken(lambda plan: plan.study.calibration.headline)


class HeadlineTest(PairedTests, Headline):
    pass


class HeadlineFigure(FigureSettings, Headline, MainStrategies):
    pass


class ErrorFigure(HeadlineFigure):
    plugins: list[str] = taken(
        lambda plan: [
            own.name for own in plan.study.used_plugins if own.kind == registry.calibrator.kind
        ]
    )


@registry.analysis("posthoc")
class PostHoc(Analysis):
    position = 200
    title = "Post-hoc calibration"
    needs = (needs.LABELS, needs.CONFIDENCES)
    statistics: ClassVar = {
        "posthoc": Part("compute:compute", ["calibrated"], MethodSettings),
        "posthoc_ties_cut": Part(
            "compute:compute", ["calibrated"], MethodSettings, {"ace_ties": "cut"}
        ),
        "posthoc_test": Part("compute:test_headline", ["calibrated"], HeadlineTest),
        "calibrator_test": Part("compute:test_methods", ["calibrated"], MethodTests),
        "platt_input": Part("compute:platt_input", ["posthoc"]),
        "reliability": Part("reliability:compute", ["calibrated"], Headline),
    }
    tables: ClassVar = {
        "posthoc_test": Part("report:posthoc_test_table", ["posthoc_test"]),
        "calibrator_test": Part("report:calibrator_test_table", ["calibrator_test"]),
        "posthoc": Part("report:table", ["posthoc"]),
        **{
            f"posthoc_{metric}": Part(
                "report:metric_table", ["posthoc"], Metric, {"metric": metric}
            )
            for metric in METRICS
        },
        "platt_input": Part("report:platt_input_table", ["platt_input"]),
    }
    figures: ClassVar = {
        "reliability": Part("reliability_figure", ["reliability"], HeadlineFigure),
        "calibration_error": Part("error_figure", ["posthoc"], ErrorFigure),
    }
    findings: ClassVar = {
        "posthoc_test": "report:finding",
        "calibrator_test": "report:methods_finding",
    }
