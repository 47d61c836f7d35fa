"""One image beside its perturbed views. The stage `views` makes them, since it reads a photo."""

from typing import ClassVar

from vlmcal import registry
from vlmcal.analyses.analysis import Analysis, Part
from vlmcal.analyses.needs import Facts, Need
from vlmcal.engine.requests import PERTURBED
from vlmcal.study.slices import Slice


def _has_perturbed_views(facts: Facts) -> bool:
    return any(PERTURBED in registry.score[name].needs for name in facts.study.hallucination)


@registry.analysis("views")
class Views(Analysis):
    position = 310
    title = "Perturbed views"
    needs = (Need("the vase score", _has_perturbed_views),)
    figures: ClassVar = {"perturbed_views": Part("figure", ["views"], Slice)}
