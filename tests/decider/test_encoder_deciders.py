"""Deciders on an image encoder, for a yes or no and for classes, on a tiny random one."""

import csv
import io
import json
import re
import shutil
from datetime import datetime

import pytest

from logged import answer_next, open_log, record
from project import invoke, write_table
from tinted import is_blue, is_red, photo
from vlmcal import Decider
from vlmcal.decider import fitting
from vlmcal.decider.encoding import find_encoder
from vlmcal.decider.promises import Promise
from vlmcal.digests import file_digest
from vlmcal.errors import InputError

TINTS = ["gr\u00fcn", "=red", "blue", "a/purple"]


def tint(number):
    return TINTS[is_red(number) + 2 * is_blue(number)]


def about(folder):
    return json.loads((folder / "decider.json").read_text())


@pytest.fixture(scope="module")
def of_classes(tinted_quick, tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    rows = [(tinted_quick / f"{n}.png", tint(n)) for n in range(120)]
    write_table(folder / "labels.csv", rows, ["image", "answer"])
    flags = ["--question", "Which tint?", "--encoder", tiny_encoder, "--classes", "--target", "0.8"]
    invoke("fit", folder / "labels.csv", *flags, "--out", folder / "decider")
    return folder / "decider"


def test_fit_needs_no_model_and_no_out(tinted_quick, tiny_encoder, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(
        fitting,
        "find_encoder",
        lambda *given: asked.append(given) or find_encoder(str(tiny_encoder)),
    )
    monkeypatch.chdir(tmp_path)
    flags = [tinted_quick / "labels.csv", "--question", "Red?"]
    assert "head on the encoder" in invoke("fit", *flags).stdout
    assert (asked, "model" in about(tmp_path / "decider")) == ([(None, None)], False)
    decider = Decider.load("decider")
    assert [decider.decide(photo(n)).decision for n in (500, 501)] == ["no", "yes"]
    assert "--dtype is a setting of" in invoke("fit", *flags, "--dtype", "nf4", status=2).stderr


def test_where_most_photos_were_picked_all_the_random_ones_certify(
    tinted_quick, tiny_encoder, tmp_path
):
    drawn = ["random"] * 30 + ["picked"] * 90
    rows = [(tinted_quick / f"{n}.png", is_red(n), own) for n, own in enumerate(drawn)]
    write_table(tmp_path / "t.csv", rows, ["image", "answer", "drawn"])
    flags = ["--question", "Red?", "--encoder", tiny_encoder, "--out", tmp_path / "out"]
    said = invoke("fit", tmp_path / "t.csv", *flags, "--max-miss", "0.2").stdout
    assert about(tmp_path / "out")["tasks"]["answer"]["held_out_photos"] == 30
    assert "Certified limit on misses" in said
    assert "On the held-out photos: AUROC 1.000" in said
    with (tmp_path / "out/expectations.csv").open() as table:
        (default,) = (row for row in csv.DictReader(table) if row["source"] == "at_cuts")
    at_cuts = about(tmp_path / "out")["tasks"]["answer"]["at_cuts"]
    assert float(default["coverage"]) == pytest.approx(at_cuts["coverage"], abs=1e-4)


def test_after_a_change_only_the_later_audits_vouch_for_a_refit(
    tinted_quick, tiny_encoder, tmp_path
):
    """From March on, the tint no longer tells the answer."""
    log, march = open_log(tmp_path / "log"), datetime(2026, 3, 1).timestamp()
    for n in range(200, 360):
        is_new = n >= 300
        record(log, "abstain", n, audit=n < 350, at=march + (n - 300) * 3600)
        answer_next(log, "yes" if (n % 8 >= 4 if is_new else is_red(n)) else "no")
    log.close()
    flags = ["--question", "Is it red?", "--encoder", tiny_encoder, "--out", tmp_path / "out"]
    fit = ["fit", tinted_quick / "labels.csv", tmp_path / "log", *flags, "--target", "0.8"]
    assert "mix of old and new" in invoke(*fit).stdout
    mixed = about(tmp_path / "out")["tasks"]["answer"]

    done = invoke(*fit, "--since", "2026-03-01")
    saved = about(tmp_path / "out")
    task = saved["tasks"]["answer"]
    assert "50 of 150 answered audits are from 2026-03-01 00:00 or later" in done.stderr
    assert (saved["since"], saved["holdout"]) == ("2026-03-01 00:00", 0.5)
    assert task["photos"] - task["picked"] + task["held_out_photos"] == 50
    assert task["picked"] == len((tinted_quick / "labels.csv").read_text().splitlines()) - 1 + 110
    assert mixed["held_out_scores"]["accuracy"] > 0.8 > task["held_out_scores"]["accuracy"]
    assert Decider.load(tmp_path / "out").promises == []
    assert "audited from 2026-03-01 00:00 on" in done.stdout
    assert "mix of old and new" not in done.stdout
    assert f"Next: vlmcal serve {tmp_path / 'out'} --log {tmp_path / 'log'}" in done.stdout
    only_yeses = invoke(*fit, "--since", "2026-03-03", "--holdout", "1")
    assert "one of the answers is not among the held-out photos" in only_yeses.stdout

    for given, cause in [
        ([tmp_path / "log", "--since", "2026-04-01"], "The last is from 2026-03-03 01:00"),
        ([tmp_path / "log", "--since", "1 March"], "is not a date"),
        ([tinted_quick / "labels.csv", "--since", "2026-03-01"], "no label comes from one"),
    ]:
        assert cause in " ".join(invoke("fit", *given, *flags, status=2).stderr.split())


def test_photos_of_a_few_days_bring_a_warning_until_they_are_grouped(tiny_encoder, tmp_path):
    rows = [(f"IMG_2026-03-0{n % 3 + 1}_{n}.png", is_red(n)) for n in range(30)]
    for number, (name, _) in enumerate(rows):
        photo(number).save(tmp_path / name)
    write_table(tmp_path / "t.csv", rows, ["image", "answer"])
    fit = ["fit", tmp_path / "t.csv", "--question", "Red?", "--encoder", tiny_encoder]
    said = invoke(*fit, "--out", tmp_path / "a").stdout
    (pattern,) = re.findall(r"only 3 different ones.*--group-by '(.*)'", said)
    said = invoke(*fit, "--out", tmp_path / "b", "--group-by", pattern).stdout
    assert ("lie in 3 groups" in said, "hold a date" in said) == (True, False)


def test_with_a_model_alone_no_encoder_is_used(tinted):
    assert "encoder" not in about(tinted / "decider")


def test_a_model_that_is_no_better_is_left_out(tinted_quick, tiny_encoder, tiny_folder, tmp_path):
    flags = ["--question", "Is it <b>red</b>?", "--model", tiny_folder, "--dtype", "float32"]
    flags += ["--encoder", tiny_encoder, "--out", tmp_path / "out"]
    invoke("fit", tinted_quick / "labels.csv", *flags)
    task = (found := about(tmp_path / "out"))["tasks"]["answer"]
    assert [*task["compared"]] == ["head on the encoder", "head", "join"]  # it says no letter
    assert (task["method"], "model" in found) == ("head on the encoder", False)


def test_a_join_reads_each_photo_in_both_sizes(
    tinted_quick, tiny_encoder, tiny_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("vlmcal.decider.choosing.cheapest_good", lambda *_: "join")
    rows = [(tinted_quick / f"{n}.png", is_red(n)) for n in range(30)]
    write_table(tmp_path / "t.csv", rows, ["image", "answer"])
    flags = ["--question", "Red?", "--model", tiny_folder, "--dtype", "float32", "--max-side", "12"]
    invoke("fit", tmp_path / "t.csv", *flags, "--encoder", tiny_encoder, "--out", tmp_path / "out")
    decider = Decider.load(tmp_path / "out")
    files = {file_digest(file): file for file, _ in rows[:6]}
    for stored, (file, red) in zip(decider.decide_files(files), rows[:6], strict=True):
        assert decider.decide(file).p_yes == pytest.approx(stored.p_yes, abs=1e-4)
        assert (stored.p_yes > 0.5) == red


def test_a_decision_names_its_decider_and_its_reason(tinted_quick, tinted, tmp_path):
    decider = Decider.load(tinted_quick / "decider")
    sure, unsure = decider.decide(photo(1)), decider.decide(photo(1), 1)
    assert ("reason" in sure, unsure.reason, unsure.p_yes) == (False, "unsure", sure.p_yes)
    copy = Decider.load(shutil.copytree(tinted_quick / "decider", tmp_path / "copy"))
    assert sure.decider == copy.id != Decider.load(tinted / "decider").id


def test_its_encoder_may_move_but_not_change(tinted_quick, tiny_encoder, tmp_path):
    moved = shutil.copytree(tiny_encoder, tmp_path / "moved")
    given = [tinted_quick / "decider", tinted_quick / "1.png", "--encoder", moved]
    assert json.loads(invoke("decide", *given).stdout)["decision"] == "yes"
    (moved / "config.json").write_text((moved / "config.json").read_text() + " ")
    assert str(moved) in invoke("decide", *given, status=2).stderr


def test_classes_are_decided_alike_in_python_and_by_the_command(of_classes, tmp_path):
    decider = Decider.load(of_classes)
    assert decider.answers == sorted(TINTS)
    assert decider.promises == [Promise("answer", "accuracy", 0.8)]
    for number in range(500, 504):
        photo(number).save(tmp_path / f"{number}.png")
    found = [decider.decide(photo(number), 0.5) for number in range(500, 504)]
    assert [own.decision for own in found] == TINTS
    assert sum(found[0].probabilities.values()) == pytest.approx(1)
    assert found[0].confidence == pytest.approx(found[0].probabilities[TINTS[0]])
    assert decider.decide(photo(500), 1).decision == "abstain"
    table = invoke("decide", of_classes, tmp_path, "--threshold", "0.5", "--format", "csv").stdout
    rows = [*csv.DictReader(io.StringIO(table))]
    assert [row["decision"] for row in rows] == [TINTS[0], "'=red", *TINTS[2:]]
    assert float(rows[2]["p(blue)"]) == pytest.approx(found[2].probabilities["blue"])
    assert "to a person |" in (of_classes / "card.md").read_text()


@pytest.mark.parametrize("name", ["tasks/answer/class-2/head.json", "photos.json"])
def test_a_lost_or_swapped_file_is_refused(of_classes, tinted_quick, tmp_path, name):
    folder = shutil.copytree(of_classes, tmp_path / "decider")
    other = {"photos.json": tinted_quick / "decider/guard.json"}.get(name)
    shutil.copy(other or folder / "tasks/answer/class-1/head.json", folder / name)
    with pytest.raises(InputError, match=name):
        Decider.load(folder)
    (folder / name).unlink()
    with pytest.raises(InputError, match=name):
        Decider.load(folder)


@pytest.mark.parametrize("flags", [["--yes", "a"], ["--task", "a"], ["--max-miss", "0.1"]])
def test_flags_for_a_yes_or_no_are_refused_with_classes(tinted_quick, flags):
    said = invoke("fit", tinted_quick, "--question", "?", "--classes", *flags, status=2).stderr
    assert "--classes" in said
