"""An edited head, calibrator or certificate is refused by the name of its file."""

import json
import math
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from project import invoke
from vlmcal import CalibrationPipeline, Decider
from vlmcal.calibration.readout import Platt
from vlmcal.calibration.setup import Setup
from vlmcal.decider.folder import write_description
from vlmcal.decider.readings import Readings
from vlmcal.decider.scorers import save_scorer
from vlmcal.errors import InputError

ABOUT, HEAD, READOUT = "decider.json", "tasks/answer/head.json", "tasks/other/readout.json"


@pytest.fixture
def folder(tinted, tmp_path):
    """A decider with a head for one task, and a calibrated readout for another."""
    folder = shutil.copytree(tinted / "decider", tmp_path / "decider")
    about = json.loads((folder / ABOUT).read_text())
    del about["checksum"], about["guard"]
    for name in ("guard.json", "photos.json"):
        (folder / name).unlink()
    about["tasks"]["other"] = {"certified_threshold": 0.8}
    setup = Setup(**json.loads((folder / HEAD).read_text())["setup"])
    save_scorer(Platt(2.0, 1.0), folder / "tasks/other", setup)
    write_description(folder, about)
    return folder


def edit(file, change):
    change(content := json.loads(file.read_text()))
    file.write_text(json.dumps(content))


def without_digests(folder):
    for name in (ABOUT, HEAD, READOUT):
        edit(folder / name, lambda own: (own.pop("checksum"), own.pop("digests", None)))


def decision(folder):
    width = load_file(folder / "tasks/answer/head.safetensors")["weights"].size
    return Decider.load(folder).judge(Readings(np.ones(1), np.ones((1, width))), None)


def certify(threshold):
    return lambda about: about["tasks"]["answer"].update(certified_threshold=threshold)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (HEAD, lambda head: head.update(intercept=50.0)),
        (HEAD, lambda head: head["platt"].update(slope=9.0)),
        (HEAD, lambda head: head.update(intercept=50.0) or head.pop("checksum")),
        (READOUT, lambda readout: readout["platt"].update(intercept=0.0)),
        (ABOUT, certify(0.6)),
        (ABOUT, lambda about: about.update(chain=["answer", "other"])),
        (ABOUT, lambda about: about.update(question="Is it blue?")),
        (ABOUT, lambda about: about.update(tasks=dict(reversed(about["tasks"].items())))),
        (ABOUT, lambda about: about.pop("checksum")),
        (ABOUT, lambda about: (about.pop("checksum"), about.pop("digests"))),
    ],
)
def test_an_edit_is_refused_by_file_name(folder, tinted, name, change):
    edit(folder / name, change)
    assert str(folder / name) in invoke("decide", folder, tinted / "0.png", status=2).stderr


def test_a_calibrator_of_another_decider_is_refused(folder):
    setup = Setup(**json.loads((folder / HEAD).read_text())["setup"])
    shutil.rmtree(folder / "tasks/other")
    save_scorer(Platt(3.0, 1.0), folder / "tasks/other", setup)
    with pytest.raises(InputError, match=f"{folder / READOUT} is not the file"):
        Decider.load(folder)


def test_a_decider_without_digests_gives_the_same_decisions(folder):
    before = decision(folder)
    without_digests(folder)
    assert decision(folder) == before
    assert before.tasks["other"].p_yes == pytest.approx(1 / (1 + math.exp(-3)))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((ABOUT, certify(threshold)) for threshold in (95, 0, "0.9", True, math.nan)),
        (ABOUT, lambda about: about.update(chain=["answer", "typo"])),
        (ABOUT, lambda about: about.update(tasks={})),
        (ABOUT, lambda about: about.update(max_side="640")),
        (HEAD, lambda head: head.update(intercept=math.inf)),
        (HEAD, lambda head: head["platt"].update(slope="1,5")),
        (READOUT, lambda readout: readout["platt"].update(slope=None)),
    ],
)
def test_without_digests_an_impossible_value_is_still_refused(folder, name, change):
    without_digests(folder)
    edit(folder / name, change)
    with pytest.raises(InputError, match=re.escape(str(folder / name))):
        Decider.load(folder)


@pytest.mark.parametrize("name", [ABOUT, HEAD, READOUT])
def test_another_encoding_gives_the_same_decision_or_names_the_file(folder, name):
    before, text = decision(folder), (folder / name).read_text()
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252"):
        (folder / name).write_text(text, encoding, newline="\r\n")
        assert decision(folder) == before
    (folder / name).write_text(text.replace("Is it", "Est-ce d\u00e9j\u00e0"), "cp1252")
    with pytest.raises(InputError, match=f"{folder / name} is damaged.*not UTF-8"):
        Decider.load(folder)


def test_a_saved_calibrator_refuses_an_edit(tmp_path):
    file = tmp_path / "calibrator.json"
    CalibrationPipeline().fit([0.6, 0.7, 0.8, 0.9], [0, 1, 0, 1]).save(file)
    edit(file, lambda own: own["parameters"].update(temperature=2.0))
    with pytest.raises(ValueError, match=f"{file} has changed since it was saved"):
        CalibrationPipeline.load(file)
    edit(file, lambda own: own.pop("checksum"))
    assert CalibrationPipeline.load(file).transform([0.9]) == pytest.approx([0.75])
    edit(file, lambda own: own["parameters"].update(temperature=-2.0))
    with pytest.raises(ValueError, match=r"'temperature' is -2\.0"):
        CalibrationPipeline.load(file)
