import re
import sys

import pytest

from project import REPOSITORY, command
from specs import built_in
from vlmcal import registry
from vlmcal.analyses import catalogue
from vlmcal.planning.jobs import STAGES
from vlmcal.provenance.code import (
    code_digest,
    imported_by,
    plugin_digest,
    source_digest,
    unfollowed_loads,
)

SOURCE = '"""A module."""\ndef f(x):\n    """A function."""\n    return x + 1\n'


def test_the_digest_sees_code_and_not_comments_or_layout():
    assert source_digest(SOURCE) == source_digest("def f( x ):  # note\n\n  return (x + 1)")
    assert source_digest(SOURCE) != source_digest(SOURCE.replace("1", "2"))


@pytest.mark.parametrize(
    ("module", "uses", "ignores"),
    [
        ("stages.parse", "strategies.parsers.answers", "engine.sampler"),
        ("stages.parse", "strategies", "strategies.verbalized"),  # a package's `__init__` counts
        ("stages.judge", "judging.votes", "strategies.parsers.answers"),
        ("stages.ask", "data.dicom", "strategies.parsers.answers"),  # imported inside a function
        ("stages.calibrate", "calibration.pipeline", "calibration.calibrators.isotonic"),
        ("stages.score", "scores.assembly", "scores.sampled"),
        ("stages.statistics", "registry", "analyses.overconfidence"),
        ("analyses.overconfidence.gaps", "stats.tally", "analyses.overconfidence.gap_figure"),
        ("analyses.posthoc.reliability_figure", "reporting.style", "analyses.posthoc.error_figure"),
    ],
)
def test_a_stage_depends_on_what_it_imports_and_no_more(module, uses, ignores):
    imported = imported_by([f"vlmcal.{module}"])
    assert f"vlmcal.{uses}" in imported
    assert f"vlmcal.{ignores}" not in imported


def test_a_built_in_that_a_job_names_is_in_its_digest():
    platt, isotonic = map(registry.calibrator.entry, ["platt", "isotonic"])
    assert (
        len({code_digest(["vlmcal.stages.calibrate"], used) for used in ([platt], [isotonic])}) == 2
    )


PLUGIN = """
import vlmcal
import weights


def shared(x):
    return x + 1


def theirs(x):
    return x + 2


@vlmcal.register.score("mine")
class Mine(vlmcal.Score):
    def compute(self, evidence):
        return shared(weights.OF_MINE)  # a remark


@vlmcal.register.score("other")
class Other(vlmcal.Score):
    def compute(self, evidence):
        return shared(theirs(3))
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("mine.py", "a remark", "another", False),
        ("mine.py", "theirs(3)", "theirs(4)", False),
        ("mine.py", "x + 2", "x + 5", False),
        ("mine.py", "x + 1", "x + 5", True),
        ("mine.py", "shared(weights", "-shared(weights", True),
        ("weights/__init__.py", "import", "import OF_MINE as _, ", True),
        ("weights/values.py", "7", "8", True),  # reached by a relative import
    ],
)
def test_a_plugins_digest_covers_its_own_code_and_no_other(tmp_path, file, old, new, changes):
    files = {
        "mine.py": PLUGIN,
        "weights/__init__.py": "from .values import OF_MINE",
        "weights/values.py": "OF_MINE = 7",
    }
    digests = []
    for folder, edited in (
        ("before", files),
        ("after", files | {file: files[file].replace(old, new)}),
    ):
        (tmp_path / folder / "weights").mkdir(parents=True)
        for name, text in edited.items():
            (tmp_path / folder / name).write_text(text)
        registry.load_files(["mine.py"], tmp_path / folder)
        digests.append(plugin_digest(registry.score.entry("mine")))
    assert (digests[0] != digests[1]) == changes


ON_PATH = """
lib = str(Path(__file__).parent / "lib")
if lib not in sys.path:
    sys.path.insert(0, lib)
"""


def plugin_with(folder, top, body="pass", name="mine"):
    (folder / "lib").mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.py").write_text(
        f"import importlib, runpy, sys, vlmcal\nfrom pathlib import Path\n{top}\n"
        f"@vlmcal.register.score('{name}')\nclass Mine(vlmcal.Score):\n"
        f"    def compute(self, evidence):\n        {body}\n"
    )


@pytest.mark.parametrize(
    ("top", "body", "helper"),
    [
        (ON_PATH + "import scale", "pass", "lib/scale.py"),
        (ON_PATH, "import scale", "lib/scale.py"),
        ("", "importlib.import_module('scale')", "scale.py"),
        (ON_PATH, "__import__('scale')", "lib/scale.py"),
    ],
)
def test_a_helper_is_followed_however_it_is_imported(tmp_path, top, body, helper):
    def digest_of(folder, value, files):
        plugin_with(tmp_path / folder, top, body)
        plugin_with(tmp_path / folder, ON_PATH, name="first")
        (tmp_path / folder / helper).write_text(f"BY = {value}")
        registry.load_files(files, tmp_path / folder)
        assert unfollowed_loads(registry.score.entry("mine")) == []
        return plugin_digest(registry.score.entry("mine"))

    alone = digest_of("a", 1, ["mine.py"])
    assert alone == digest_of("b", 1, ["first.py", "mine.py"]) != digest_of("c", 2, ["mine.py"])
    registry.load_files([], tmp_path)
    assert [folder for folder in sys.path if str(tmp_path) in folder] == []


@pytest.mark.parametrize(
    "body",
    ["importlib.import_module(self.which)", "runpy.run_path('a.py')", "sys.path.append('lib')"],
)
def test_code_that_cannot_be_followed_is_named(tmp_path, body):
    plugin_with(tmp_path, "", body)
    registry.load_files(["mine.py"], tmp_path)
    (place,) = unfollowed_loads(registry.score.entry("mine"))
    assert place.startswith(f"{tmp_path / 'mine.py'}, line 7: ")


def test_each_rule_names_the_stage_that_planning_describes():
    rules = "".join(file.read_text() for file in REPOSITORY.glob("rules/*.smk"))
    named = re.findall(r'wiring\.job\("(\w+)"\).*?vlmcal\.stages\.(\w+)', rules, re.DOTALL)
    assert len(named) > 15
    assert {rule: stage for rule, stage in named if stage != STAGES.get(rule, rule)} == {}


def test_the_library_planning_and_analyses_load_no_torch():
    modules = [
        "snakemake_glue.launch",
        "cli.check",
        "stages.report",
        "stages.score",
        "engine.shard",
    ]
    for kind in ("statistics", "tables", "figures"):
        parts = (catalogue.find(kind, name) for own in built_in(kind).values() for name in own)
        modules += [part.module.removeprefix("vlmcal.") for part in parts]
    imports = ", ".join(f"vlmcal.{module}" for module in modules)
    code = f"import sys, {imports}; from vlmcal import *; print('torch' in sys.modules)"
    assert command("python", "-c", code).stdout == "False\n"


def test_planning_and_writing_a_table_load_no_part_of_scipy():
    """Loading one takes longer than most jobs do."""
    imports = "vlmcal.snakemake_glue.launch, vlmcal.stages.table, vlmcal.analyses.posthoc.report"
    code = f"import sys, {imports}; print({{'scipy.special', 'scipy.sparse'}} & {{*sys.modules}})"
    assert command("python", "-c", code).stdout == "set()\n"
