"""What an analysis declares: what it needs, and its statistics, tables, figures and findings.

A declaration names its code as "module:function" and imports none of it. Planning then stays quick,
and a statistic does not depend on the figure that shows it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from vlmcal import registry
from vlmcal.analyses.needs import LABELS, Need
from vlmcal.errors import InputError
from vlmcal.study.slices import Slice, taken

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

    from vlmcal.study.schema import Study


@dataclass(frozen=True)
class Part:
    """A statistic, a table or a figure."""

    code: str  # in the analysis's folder. A figure's is a module with describe, select and draw
    sources: Sequence[str] = ()  # the frames that it reads. With none, its settings list them
    settings: type[Slice] | None = None  # what its code is handed after those frames
    options: Mapping[str, Any] = field(default_factory=dict)  # further fields of the settings
    rule: str = "statistics"  # of a statistic. The rule `probe` runs once for each model


class FigureSettings(Slice):
    models: list[str] = taken(lambda plan: plan.scored_models)  # whose order gives the colours


class Resampling(Slice):
    resamples: int = taken(lambda plan: plan.study.bootstrap.resamples)
    seed: int = taken(lambda plan: plan.study.seed)


class OwnTable(Resampling):
    """The settings of an analysis that has its own `compute`."""

    analysis: str
    own_settings: registry.OwnSettings

    @classmethod
    def of(cls, plan: Any, **given: Any) -> "OwnTable":
        (own,) = plan.study.chosen(registry.analysis, [given["analysis"]]).values()
        return super().of(plan, **given, own_settings=own)


class Analysis(registry.Extension):
    """A section of the report. It needs only a `title` and `compute`, which gives its table.

    One with several tables or figures declares them as parts instead, as the built-ins do.
    """

    title: ClassVar[str] = ""
    caption: ClassVar[str] = ""

    needs: ClassVar[Sequence[Need]] = (LABELS,)
    statistics: ClassVar[Mapping[str, Part]] = {}
    tables: ClassVar[Mapping[str, Part]] = {}
    figures: ClassVar[Mapping[str, Part]] = {}
    findings: ClassVar[Mapping[str, str]] = {}  # by statistic, the code that words it
    cautions: ClassVar[Mapping[str, str]] = {}  # likewise
    keys: ClassVar[Sequence[str]] = ()  # of the study, that affect only the analyses listing them
    is_always_made: ClassVar[bool] = False  # wherever its needs are met, whatever the study lists
    brings: ClassVar[Sequence[str]] = ()  # the analyses that are shown wherever this one is
    follows_unit: ClassVar[bool] = False  # whether `bootstrap.unit` decides its findings' intervals

    resampling: Resampling  # set before `compute` is called

    def compute(self, scores: "pl.DataFrame") -> "pl.DataFrame | list[dict[str, Any]]":
        """The table, from a row for each model, strategy and labelled item."""
        raise NotImplementedError

    def draw(self, table: "pl.DataFrame", axes: "Axes") -> None:
        """Draw the table, if the analysis is to have a figure."""

    def finding(self, table: "pl.DataFrame") -> str | None:
        """A sentence for the head of the report, where it is marked as not tested by vlmcal."""
        return None

    def mean_interval(self, rows: "pl.DataFrame", column: str) -> tuple[float | None, float | None]:
        """The 95% interval of a column's mean over whole groups, or None twice with too few."""
        from vlmcal.analyses.single_table import mean_interval

        return mean_interval(rows, column, self.resampling)

    def try_out(self, study: "Study") -> None:
        if type(self).compute is not Analysis.compute:
            from vlmcal.analyses.single_table import try_out

            try_out(self, study)

    @classmethod
    def check_declaration(cls) -> None:
        if not (cls.title and isinstance(cls.title, str) and isinstance(cls.caption, str)):
            raise InputError("it needs a 'title', which like its 'caption' must be text.")
        if cls.compute is Analysis.compute:
            if not (cls.tables or cls.figures):
                raise InputError("it needs a method compute(self, scores).")
            return
        from vlmcal.analyses.catalogue import refuse_name_in_use

        refuse_name_in_use(cls.name)
        name, code, options = cls.name, "vlmcal.analyses.single_table", {"analysis": cls.name}
        cls.statistics = {name: Part(f"{code}:compute", ["scores"], OwnTable, options)}
        cls.tables = {name: Part(f"{code}:table", [name], OwnTable, options)}
        if cls.draw is not Analysis.draw:
            cls.figures = {name: Part("vlmcal.analyses.single_figure", [name], OwnTable, options)}
