"""How many options it takes to hold the right one with a chosen chance."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses import needs
from vlmcal.analyses.analysis import Analysis, FigureSettings, Part, Resampling
from vlmcal.analyses.needs import Need
from vlmcal.study.slices import taken

OTHER_FOLDS = "other folds"  # what a cut is fitted on, where no split is set aside for it


class ConformalSettings(Resampling):
    alpha: float = taken(lambda plan: plan.study.conformal.alpha)
    folds: int = taken(lambda plan: plan.study.calibration.folds)


@registry.analysis("conformal")
class Conformal(Analysis):
    position = 204
    title = "Conformal sets"
    needs = (
        needs.LABELS,
        Need(
            "choices with a probability for each option",
            lambda facts: facts.has_option_probabilities,
        ),
    )
    keys = ("conformal",)
    statistics: ClassVar = {"conformal": Part("compute:compute", ["scores"], ConformalSettings)}
    tables: ClassVar = {"conformal": Part("report:table", ["conformal"])}
    figures: ClassVar = {"conformal": Part("figure", ["conformal"], FigureSettings)}
    findings: ClassVar = {"conformal": "report:finding"}
