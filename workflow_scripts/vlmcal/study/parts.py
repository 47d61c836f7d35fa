"""What an analysis is made of."""

from typing import Any, NamedTuple


class Part(NamedTuple):
    module: str  # in vlmcal.analyses, vlmcal.reporting.tables or vlmcal.reporting.figures
    source: str  # the frame that it reads: a stage's output, or a statistic
    uses: tuple[str, ...] = ()  # its slice of the study
    options: dict[str, Any] = {}
    also: tuple[str, ...] = ()  # further frames, which only a statistic may read


class Analysis(NamedTuple):
    title: str
    figures: list[str]
    tables: list[str]
    needs: tuple[str, ...] = ()  # conditions in vlmcal.planning.conditions
    keys: tuple[str, ...] = ()  # of the study, that affect no analysis but those which list them
    always: bool = False  # made wherever its needs are met, whatever the study lists
