"""Every analysis that a study can ask for, and the statistics, tables and figures behind it."""

from vlmcal.study import decision_analyses as decisions
from vlmcal.study import medical_analyses as medical
from vlmcal.study.parts import Analysis, Part

_DATA = {
    "datasets": Part("datasets", "items", ("failed",)),
    "replies": Part("replies", "answers", ("order", "draws")),
}
STATISTICS = decisions.STATISTICS | medical.STATISTICS | _DATA
TABLES = decisions.TABLES | medical.TABLES | {name: Part(name, name) for name in _DATA}
FIGURES = decisions.FIGURES | medical.FIGURES
ANALYSES = {
    **decisions.ANALYSES,
    **medical.ANALYSES,
    **decisions.DATA_ANALYSES,
    "data": Analysis("Data and replies", [], list(_DATA), always=True),
}
