"""Gather what the analyses conclude from their statistics: findings, and cautions about them."""

from collections.abc import Iterator, Mapping

import polars as pl

from vlmcal import registry
from vlmcal.analyses.catalogue import function_of
from vlmcal.analyses.verdicts import too_few_resamples
from vlmcal.reporting.finding import Finding

BY_ITEM = (
    "As the study asks, these intervals resample items and not groups. They are too narrow if "
    "items share a photo."
)
TOO_FEW = (
    "Some tests had too few resamples ever to find a difference. The notes in their tables say how "
    "far to raise 'bootstrap.resamples'."
)
Statistics = Mapping[str, pl.DataFrame]


def findings(statistics: Statistics, *, by_item: bool) -> dict[str, Finding]:
    """The built-in analyses' findings, by the statistic that each is drawn from."""
    found = {}
    for analysis, statistic, code in _declared("findings", statistics):
        if finding := function_of(analysis, code)(statistics[statistic]):
            found[statistic] = finding._replace(
                limits=(*finding.limits, *_too_few_resamples(statistics[statistic]))
            )
            if by_item and registry.analysis[analysis].follows_unit:
                finding.details.append(BY_ITEM)
    return found


def _too_few_resamples(tests: pl.DataFrame) -> list[str]:
    return [TOO_FEW] if tests.schema.get("note") == pl.String and too_few_resamples(tests) else []


def cautions(statistics: Statistics) -> list[str]:
    return [
        caution
        for analysis, statistic, code in _declared("cautions", statistics)
        for caution in function_of(analysis, code)(statistics[statistic])
    ]


def _declared(kind: str, statistics: Statistics) -> Iterator[tuple[str, str, str]]:
    for analysis in registry.analysis.names():
        for statistic, code in getattr(registry.analysis[analysis], kind).items():
            if statistic in statistics:
                yield analysis, statistic, code
