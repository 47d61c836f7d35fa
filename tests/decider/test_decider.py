"""From labelled photos to decisions, on a tiny random model."""

import csv
import io
import json
import re
import shutil

import pytest

from project import invoke, write_table
from tinted import is_blue, is_red, photo
from vlmcal import Decider
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.dividing import divide
from vlmcal.decider.fit_options import FitOptions
from vlmcal.decider.photos import read_photos
from vlmcal.engine.model import VisionLanguageModel

QUESTION = "Is it <b>red</b>?"


@pytest.fixture
def fit(tmp_path, tiny_folder):
    def run(*arguments, status=0):
        flags = ["--question", QUESTION, "--model", tiny_folder, "--dtype", "float32"]
        return invoke("fit", *arguments, *flags, "--out", tmp_path / "out", status=status)

    return run


@pytest.fixture
def passes(monkeypatch):
    calls, forward = [], VisionLanguageModel.forward
    monkeypatch.setattr(
        VisionLanguageModel, "forward", lambda *a, **k: calls.append(1) or forward(*a, **k)
    )
    return calls


def about(folder):
    return json.loads((folder / "decider.json").read_text())


def test_a_head_is_chosen_and_decides_new_photos_in_one_pass(tinted, passes):
    task = about(tinted / "decider")["tasks"]["answer"]
    assert (task["method"], task["photos"], task["compared"]["head"]["auroc"]) == ("head", 120, 1)
    assert {file.suffix for file in (tinted / "decider").rglob("*.*")} == {
        ".json",
        ".safetensors",
        ".md",
        ".png",
        ".pdf",
        ".csv",
    }
    card = (tinted / "decider/card.md").read_text()
    assert re.search(
        r"At threshold 0.7 it decides 9\d% of the photos, and is right on 100.0%", card
    )
    decider = Decider.load(tinted / "decider")
    for number in range(500, 504):
        found = decider.decide(photo(number), threshold=0.9)
        assert found["decision"] == found.decision == ("no", "yes")[is_red(number)]
        assert found.confidence == pytest.approx(max(found.p_yes, 1 - found.p_yes))
    assert len(passes) == 4
    file = tinted / "1.png"
    assert decider.decide(file) == decider.decide(file.read_bytes()) == decider.decide(photo(1))
    assert decider.decide(file, 1).decision == "abstain"
    with pytest.raises(ValueError, match="between 0 and 1"):
        decider.decide(file, 90)


def test_a_target_is_certified_or_said_to_be_out_of_reach(tinted, fit, tmp_path):
    said = fit(tinted / "labels.csv", "--target", "90%").stdout
    threshold = about(tmp_path / "out")["tasks"]["answer"]["certified_threshold"]
    assert f"Certified threshold: {threshold:.12g}" in said
    assert Decider.load(tmp_path / "out").decide(photo(0)).threshold == threshold
    said = fit(tinted / "labels.csv", "--target", "0.99", "--delta", "0.05").stdout
    assert re.search(r"No threshold is certified.*at least 299 decisions", said)
    assert about(tmp_path / "out.previous-1")["target"] == 0.9


def test_class_folders_and_copies_of_a_photo(tinted, fit, tmp_path):
    for number in range(40):
        folder = tmp_path / "my photos" / ("plain", "ros\u00e9")[is_red(number)]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(tinted / f"{number}.png", folder)
    assert "--yes" in fit(tmp_path / "my photos", status=2).stderr
    assert "few labels" in fit(tmp_path / "my photos", "--yes", "Ros\u00e9").stdout
    for number, file in enumerate((tmp_path / "my photos/plain").iterdir()):
        photo(0).save(file, compress_level=number % 9, dpi=(number + 1, 1))
    assert "20 yes and 1 no" in fit(tmp_path / "my photos", "--yes", "ros\u00e9", status=2).stderr


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([(n, n % 2) for n in range(12)], [], "6 yes and 6 no.*At least 10 of each"),
        ([(0, "maybe")], [], "line 2: 'answer' is 'maybe'"),
        ([(0, "yes"), (0, "no")], [], "line 2 says yes, and .*line 3 says no"),
        ([("gone", 1), ("lost", 0)], [], "(?s)--skip-unreadable.*gone.png.*lost.png"),
        ([(f"gone{n}", 1) for n in range(30)], [], "none of the 30 .* from its own folder"),
        ([(0, "")], [], "no labelled photo"),
        ([(0, 1)], ["--target", "95"], "% sign"),
        ([(0, 1)], ["--chain", "a", "b"], "--chain takes two"),
        ([(0, 1)], ["--backend", "openai"], "--base-url"),
    ],
)
def test_bad_labels_are_refused_before_any_model_runs(
    tinted, fit, tmp_path, passes, rows, flags, message
):
    write_table(
        tmp_path / "t.csv", [(tinted / f"{n}.png", a) for n, a in rows], ["image", "answer"]
    )
    said = " ".join(fit(tmp_path / "t.csv", *flags, status=2).stderr.replace("\u2502", "").split())
    assert re.search(message, said)
    assert (passes, (tmp_path / "out").exists()) == ([], False)


def test_a_folder_that_holds_something_else_is_not_replaced(tinted, fit, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/thesis.txt").write_text("mine")
    assert "in use" in fit(tinted / "labels.csv", status=2).stderr
    assert (tmp_path / "out/thesis.txt").read_text() == "mine"


def test_a_bad_photo_gets_its_line_and_the_rest_are_decided_in_order(tinted, tmp_path):
    (tmp_path / "more").mkdir()
    shutil.copy(tinted / "3.png", tmp_path / "more")
    (tmp_path / "more/notes.txt").write_text("")
    (tmp_path / "cut.png").write_bytes((tinted / "1.png").read_bytes()[:200])
    given = [tinted / "2.png", tmp_path / "cut.png", tmp_path / "gone.png", tmp_path / "more"]
    done = invoke("decide", tinted / "decider", *given, "--threshold", "0.9", status=1)
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [line["image"] for line in lines] == list(map(str, [*given[:3], given[3] / "3.png"]))
    assert [line.get("decision") for line in lines] == ["no", None, None, "yes"]
    assert ("unreadable" in lines[1]["error"], "no such" in lines[2]["error"]) == (True, True)
    table = invoke("decide", tinted / "decider", *given, "--format", "csv", status=1).stdout
    assert [row["decision"] for row in csv.DictReader(io.StringIO(table))] == ["no", "", "", "yes"]


def test_deferred_photos_go_to_a_sheet_that_fit_reads(tinted, fit, tmp_path, monkeypatch, passes):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1.png", "caf\u00e9.png", "unseen.png"]
    for number, name in enumerate(names, 700):
        photo(number).save(name)
    flags = ["--threshold", "1", "--sheet", "sheet.csv"]
    invoke("decide", tinted / "decider", *names, *flags)
    sheet = (tmp_path / "sheet.csv").read_text("utf-8-sig").splitlines()
    assert sheet == [
        "image,answer,deferred",
        "./=1+1.png,,yes",
        "caf\u00e9.png,,yes",
        "unseen.png,,yes",
    ]
    (tmp_path / "sheet.csv").write_text(
        "\n".join(
            [sheet[0], sheet[1].replace(",,", ",No,"), sheet[2].replace(",,", ",yes,"), sheet[3]]
        )
    )
    same = ["--out", tmp_path / "same.csv", "--sheet", tmp_path / "same.csv"]
    assert "its own" in invoke("decide", tinted / "decider", *names, *same, status=2).stderr
    assert "exists" in invoke("decide", tinted / "decider", *names, *flags, status=2).stderr
    passes.clear()
    assert "left out 1 rows" in fit(tinted / "labels.csv", "sheet.csv").stderr
    assert about(tmp_path / "out")["tasks"]["answer"]["photos"] == 122
    assert len(passes) < 15  # the self-check and two photos: the store holds the rest
    photos = read_photos(
        [tinted / "labels.csv", tmp_path / "sheet.csv"], ["answer"], [], DigestMemo(), skip=False
    )
    options = FitOptions.checked("?", [], None, 0.9, 0.1, 0.7, 0)
    fitting, _ = divide(photos, "answer", options)
    assert [*fitting[~photos.fair]] == [True] * 2


def test_labels_that_would_be_misread_are_refused(tinted, fit, tmp_path):
    write_table(tmp_path / "t.csv", [(tinted / f"{n}.png", f"Q{n}?", "yes") for n in range(2)])
    assert "several questions" in fit(tmp_path / "t.csv", status=2).stderr
    for name in ("train/a", "new batch/b"):
        (tmp_path / "p" / name).mkdir(parents=True)
        shutil.copy(tinted / "0.png", tmp_path / "p" / name)
    flags = ["--question", "?", "--model", "a/b", "--out", tmp_path / "p/decider"]
    assert "pass for a class" in invoke("fit", tmp_path / "p", *flags, status=2).stderr
    assert "'vlmcal label'" in fit(tmp_path / "p/train/a", status=2).stderr
    assert "new batch lies beside" in fit(tmp_path / "p", "--yes", "a", status=2).stderr
    assert (
        "several tasks" in fit(tmp_path / "p/train", "--task", "a", "--task", "b", status=2).stderr
    )


def test_a_model_that_does_not_load_is_named_and_leaves_no_files(
    tinted, tiny_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "vlmcal.engine.devices.load_network", lambda *_: (tmp_path / "weights").read_bytes()
    )
    said = invoke(
        "decide", tinted / "decider", tinted / "0.png", "--out", tmp_path / "o.csv", status=2
    ).stderr
    assert (f"'{tiny_folder}' could not be loaded" in said, list(tmp_path.iterdir())) == (True, [])


def test_two_tasks_share_one_pass_and_chain(tinted, fit, tmp_path, passes):
    fit(tinted / "labels.csv", "--task", "red", "--task", "blue", "--chain", "blue", "red")
    decider = Decider.load(tmp_path / "out")
    passes.clear()
    for number in range(600, 604):
        found = decider.decide(photo(number), 0.8)
        assert found.tasks["blue"].decision == ("no", "yes")[is_blue(number)]
        assert found.decision == (("no", "yes")[is_red(number)] if is_blue(number) else "skipped")
    assert len(passes) == 4
    assert (
        decider.decide(photo(600), 1).decision == "abstain"
    )  # a gate that is unsure skips nothing


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda d: d["model"].update(dtype="bfloat16"), "precision"),
        (lambda d: d["model"].update(backend="mlx", dtype="auto"), "backend"),
        (lambda d: d.update(question="Is it blue?"), "prompt format"),
        (lambda d: d.update(prompt="{question} {options}"), "prompt format"),
        (lambda d: d.update(max_side=320), "image size"),
        (lambda d: d.update(format_version=99), "newer vlmcal"),
        (lambda d: d.pop("tasks"), "no readable decider"),
    ],
)
def test_a_decider_refuses_any_setup_but_its_own(tinted, tmp_path, change, named):
    folder = shutil.copytree(tinted / "decider", tmp_path / "decider")
    change(edited := about(folder))
    (folder / "decider.json").write_text(json.dumps(edited))
    assert named in invoke("decide", folder, tinted / "0.png", status=2).stderr


def test_its_model_may_move_but_not_change(tinted, tiny_folder, tmp_path):
    moved = shutil.copytree(tiny_folder, tmp_path / "moved")
    assert Decider.load(tinted / "decider", model=str(moved)).decide(photo(1)).decision == "yes"
    (moved / "config.json").write_text((moved / "config.json").read_text() + " ")
    with pytest.raises(ValueError, match="revision: fitted for"):
        Decider.load(tinted / "decider", model=str(moved))
