"""A sealed study with heads and a judge, which runs quickly because its store is already filled."""

import json
import re
import shutil

from project import Project, invoke
from released import unpack


def make_sealed_study(folder):
    """It takes the released fixture's data, models and records, and nothing else of it."""
    old = Project(unpack(folder.with_name("released")))
    folder.mkdir()
    for name in ("model", "judge", "photos", "results/store/records", "results/store/verdicts"):
        shutil.copytree(old.folder / name, folder / name)
    for name in ("tints.csv", "study.yaml"):
        shutil.copy(old.folder / name, folder)
    project = Project(folder, HF_HUB_OFFLINE="1")
    project.configure(strategies=["swap", "sampling"], hallucination=[], analyses=["head_fits"])
    invoke("protocol", "lock", project.file, "--results", folder / "results")
    project.run()
    return project


def verify(results, *flags):
    """What `vlmcal verify` says of each name. Its exit status must agree with that."""
    done = invoke("verify", results, *flags, status=None)
    faults = dict(re.findall(r"^(\S+): (.*)$", done.stdout, re.MULTILINE))
    assert done.exit_code == bool(faults), done.output
    assert ("match their provenance" in done.stdout) == (not faults)
    return faults


def kinds(faults):
    return {name: fault.partition(":")[0] for name, fault in faults.items()}


def why(file, *flags):
    return json.loads(invoke("why", file, "--json", *flags).stdout)


def replace_in(file, old, new, count=1):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, count))
