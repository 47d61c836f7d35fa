"""Measure and correct the overconfidence of vision-language models.

The names exported here are public. Submodules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vlmcal import register as register
    from vlmcal.analyses.analysis import Analysis as Analysis
    from vlmcal.calibration.certification import (
        certified_miss_threshold as certified_miss_threshold,
    )
    from vlmcal.calibration.certification import certified_threshold as certified_threshold
    from vlmcal.calibration.conformal import conformal_sets as conformal_sets
    from vlmcal.calibration.evaluation import evaluate_calibration as evaluate_calibration
    from vlmcal.calibration.pipeline import CalibrationPipeline as CalibrationPipeline
    from vlmcal.calibration.pipeline import CalibrationWarning as CalibrationWarning
    from vlmcal.data.entries import Entry as Entry
    from vlmcal.data.formats.format import Format as Format
    from vlmcal.data.images import load_image as load_image
    from vlmcal.data.splits import train_val_test_split as train_val_test_split
    from vlmcal.decider.decider import Decider as Decider
    from vlmcal.engine.backends.backend import Backend as Backend
    from vlmcal.scores.sampled import hallucination_scores as hallucination_scores
    from vlmcal.scores.score import Score as Score
    from vlmcal.stats.metrics import ace as ace
    from vlmcal.stats.metrics import aurc as aurc
    from vlmcal.stats.metrics import auroc as auroc
    from vlmcal.stats.metrics import brier as brier
    from vlmcal.stats.metrics import ece as ece
    from vlmcal.stats.sequential import accuracy_bounds as accuracy_bounds
    from vlmcal.stats.significance import holm as holm
    from vlmcal.stats.significance import mcnemar as mcnemar
    from vlmcal.strategies.parsers.answers import parse_yes_no as parse_yes_no
    from vlmcal.strategies.parsers.choice import parse_choice as parse_choice
    from vlmcal.strategies.strategy import Strategy as Strategy
    from vlmcal.strategies.verbalized import parse_verbalized as parse_verbalized
    from vlmcal.study.section import Settings as Settings

# Loaded on first use, so that importing one submodule does not import them all.
EXPORTS = {
    "Analysis": "analyses.analysis",
    "Backend": "engine.backends.backend",
    "CalibrationPipeline": "calibration.pipeline",
    "CalibrationWarning": "calibration.pipeline",
    "Decider": "decider.decider",
    "Entry": "data.entries",
    "Format": "data.formats.format",
    "Score": "scores.score",
    "Settings": "study.section",
    "Strategy": "strategies.strategy",
    "accuracy_bounds": "stats.sequential",
    "ace": "stats.metrics",
    "aurc": "stats.metrics",
    "auroc": "stats.metrics",
    "brier": "stats.metrics",
    "certified_miss_threshold": "calibration.certification",
    "certified_threshold": "calibration.certification",
    "conformal_sets": "calibration.conformal",
    "ece": "stats.metrics",
    "evaluate_calibration": "calibration.evaluation",
    "hallucination_scores": "scores.sampled",
    "holm": "stats.significance",
    "load_image": "data.images",
    "mcnemar": "stats.significance",
    "parse_choice": "strategies.parsers.choice",
    "parse_verbalized": "strategies.verbalized",
    "parse_yes_no": "strategies.parsers.answers",
    "train_val_test_split": "data.splits",
}
__all__ = [*EXPORTS, "register"]


def __getattr__(name: str) -> Any:
    if name == "register":
        return import_module("vlmcal.register")
    if name not in EXPORTS:
        raise AttributeError(f"module 'vlmcal' has no attribute {name!r}")
    return getattr(import_module(f"vlmcal.{EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
