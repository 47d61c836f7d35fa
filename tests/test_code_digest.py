import pytest

from project import command
from vlmcal.provenance.code import imported_by, source_digest
from vlmcal.study.analyses import FIGURES, STATISTICS

SOURCE = '"""A module."""\ndef f(x):\n    """A function."""\n    return x + 1\n'


def test_the_digest_sees_code_and_not_comments_or_layout():
    assert source_digest(SOURCE) == source_digest("def f( x ):  # note\n\n  return (x + 1)")
    assert source_digest(SOURCE) != source_digest(SOURCE.replace("1", "2"))


@pytest.mark.parametrize(
    ("module", "uses", "ignores"),
    [
        ("stages.parse", "confidence.parsing", "engine.sampler"),
        ("stages.judge", "judging.votes", "confidence.parsing"),
        ("stages.ask", "data.dicom", "confidence.parsing"),  # imported inside a function
        ("stages.calibrate", "calibration.platt", "stats.bootstrap"),
        ("stages.score", "confidence.hallucination", "calibration.platt"),
        ("analyses.overconfidence", "stats.tally", "calibration.platt"),
        ("reporting.figures.reliability", "reporting.style", "reporting.figures.risk_coverage"),
    ],
)
def test_a_stage_depends_on_what_it_imports_and_no_more(module, uses, ignores):
    imported = imported_by([f"vlmcal.{module}"])
    assert f"vlmcal.{uses}" in imported
    assert f"vlmcal.{ignores}" not in imported


def test_the_library_planning_and_analyses_load_no_torch():
    modules = ["planning.launch", "cli.check", "stages.report", "stages.score", "stages.ask"]
    modules += [f"analyses.{part.module}" for part in STATISTICS.values()]
    modules += [f"reporting.figures.{part.module}" for part in FIGURES.values()]
    imports = ", ".join(f"vlmcal.{module}" for module in modules)
    code = f"import sys, {imports}; from vlmcal import *; print('torch' in sys.modules)"
    assert command("python", "-c", code).stdout == "False\n"
