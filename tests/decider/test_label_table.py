"""The table of `vlmcal label`: nothing is lost, and a restart goes on where it stopped."""

import csv
import errno
import multiprocessing
import os
import resource
import shutil
from contextlib import suppress

import pytest

from labeller import (
    QUESTION,
    add_photos,
    give,
    label,
    number_of,
    open_session,
    random_in,
    rows_of,
    truth,
)
from tinted import photo
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.labelling import advice
from vlmcal.decider.labelling.question import Question
from vlmcal.decider.labelling.session import ConflictError
from vlmcal.decider.labelling.table import WriteError
from vlmcal.decider.photos import read_photos
from vlmcal.errors import InputError


@pytest.fixture
def folder(tmp_path):
    add_photos(tmp_path, range(30))
    return tmp_path


def answers_in(folder):
    return [(row["image"], row["answer"]) for row in rows_of(folder)]


def as_fit_reads(table, **flags):
    return read_photos([table], ["answer"], [], DigestMemo(), skip=False, **flags)


def test_each_label_is_in_the_table_at_once_and_fit_reads_it(folder):
    session, given = open_session(folder), []
    for _ in range(12):
        (name,) = label(session, 1)
        given.append((f"photos/{name}", truth(name)))
        assert answers_in(folder) == given
    label(session, 1, lambda _: "can't tell")
    assert {row["drawn"] for row in rows_of(folder)} == {"random", "picked"}

    read = as_fit_reads(folder / "labels.csv")
    names = [file.name for file in read.files.values()]
    assert sorted(f"photos/{name}" for name in names) == sorted(image for image, _ in given)
    assert read.labels["answer"].tolist() == [number_of(name) % 2 for name in names]
    assert read.fair.tolist() == [name in random_in(folder) for name in names]


def test_the_file_and_its_folder_are_synced_before_a_label_returns(folder, monkeypatch):
    session, synced = open_session(folder), set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    label(session, 1)
    assert synced == {(folder / "labels.csv").stat().st_ino, folder.stat().st_ino}


def test_a_restart_goes_on_with_the_same_photos(folder):
    unbroken = label(open_session(folder, table="other.csv"), 30)
    assert label(open_session(folder), 11) + label(open_session(folder), 30) == unbroken
    assert len(set(unbroken)) == 30


def test_undo_takes_back_a_label_after_a_restart_and_shows_its_photo(folder):
    first, second = label(open_session(folder), 2)
    session = open_session(folder)
    for _ in range(2):  # as when the reply was lost, and the page asks again
        session.undo(second)
        assert answers_in(folder) == [(f"photos/{first}", truth(first))]
    assert session.photos_for("tab", first=second)[0] == second


@pytest.mark.parametrize(
    ("encoding", "separator", "words"),
    [
        ("cp1252", ";", {"yes": "WAHR", "no": "FALSCH", "can't tell": "Can\u2019t tell"}),
        ("utf-16", "\t", {"yes": "Yes ", "no": "NO", "can't tell": "can't tell"}),
        ("utf-8", ",", {"yes": "1", "no": "0", "can't tell": "cannot tell"}),
    ],
)
def test_a_table_that_went_through_excel_keeps_all_that_the_user_added(
    folder, encoding, separator, words
):
    """Windows' code page has no Turkish letters, so Excel spoils the names and the question."""
    question = "K\u0131rm\u0131z\u0131 m\u0131?"
    for file in list((folder / "photos").iterdir()):
        file.rename(file.with_stem(f"\u015f\u00fc{file.stem}"))
    session = open_session(folder, question)
    shown = label(session, 8) + label(session, 1, lambda _: "can't tell")
    before = session.labels()
    header = ["My Notes", "Drawn", "Image", "Answer", "Question", "Fingerprint", ""]
    lines = [
        ["=1", row["drawn"], row["image"].replace("/", "\\"),
         words[row["answer"]], row["question"], row["fingerprint"], ""]
        for row in reversed(rows_of(folder))
    ]  # fmt: skip
    with (folder / "labels.csv").open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["A title"], header, *lines, [""] * 7])

    session = open_session(folder, question)
    assert session.labels() == before[::-1]
    assert not {*label(session, 3)} & {*shown}
    session.undo(shown[0])
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        title, written_header, *rows = csv.reader(file, delimiter=separator)
    assert (title, written_header) == (["A title"], header)
    assert [row[0] for row in rows] == ["=1"] * 9 + [""] * 3
    assert [row[3] for row in rows[:9]] == [line[3] for line in lines[:8]] + [""]
    assert len(as_fit_reads(folder / "labels.csv").files) == 10
    give(session, shown[0])
    assert len(rows_of(folder)) == 13  # under the title, and so with the header


@pytest.mark.parametrize("suffix", ["png", "bmp"])
def test_labels_follow_photos_that_were_moved_renamed_or_swapped(tmp_path, suffix, capsys):
    """Bitmaps all have one size, so only reading them can tell them apart."""
    add_photos(tmp_path, range(30), suffix)
    photos, shown = tmp_path / "photos", label(open_session(tmp_path), 10)
    yes, no = (next(own for own in shown[3:] if truth(own) == word) for word in ("yes", "no"))
    (photos / "inner").mkdir()
    (photos / shown[0]).rename(photos / "inner" / shown[0])
    (photos / shown[1]).rename(photos / f"new {shown[1]}")
    (photos / shown[2]).unlink()
    for old, new in ((yes, "swap"), (no, yes), ("swap", no)):
        (photos / old).rename(photos / new)
    add_photos(tmp_path, range(30, 35), suffix)

    session = open_session(tmp_path)
    for own in session.labels():
        session.identify(own.name)  # as the learner does behind the page
    rest = label(session, 99)
    assert {*map(number_of, rest)} == {*range(35)} - {*map(number_of, shown)}
    found = dict(answers_in(tmp_path))
    assert len(rows_of(tmp_path)) == len(found) == 35
    assert (found[f"photos/{yes}"], found[f"photos/{no}"]) == ("no", "yes")
    assert found[f"photos/inner/{shown[0]}"] == truth(shown[0])
    assert found[f"photos/new {shown[1]}"] == truth(shown[1])
    assert found[f"photos/{shown[2]}"] == truth(shown[2])
    assert "are gone" in capsys.readouterr().err
    assert "--skip-unreadable" in advice.fit_command(session, None)


def test_a_photo_that_was_edited_keeps_its_label_with_a_warning(folder, capsys):
    name, other = label(open_session(folder), 2)
    photo(number_of(name)).resize((50, 50)).save(folder / "photos" / name)
    assert [own.name for own in open_session(folder).labels()] == [name, other]
    assert f"such as {name}, have changed" in capsys.readouterr().err


def test_a_table_that_was_moved_finds_its_photos(folder):
    shown = label(open_session(folder), 4)
    (folder / "deep").mkdir()
    (folder / "labels.csv").rename(folder / "deep/labels.csv")
    open_session(folder, table="deep/labels.csv")
    assert [row["image"] for row in rows_of(folder / "deep")] == [f"../photos/{n}" for n in shown]


OURS = "image,answer,drawn,question,fingerprint\n"


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("name,salary\nA,1\n", "no table of `vlmcal label`"),
        ("image,answer\nphotos/1.png,yes\n", "no table of `vlmcal label`"),
        (f"{OURS}photos/1.png,yes,random,Is it blue?,\n", "another question: 'Is it blue\\?'"),
        (f"{OURS}theirs/1.png,yes,random,{QUESTION},v1-5-ab\n", "labels other photos"),
        (f"{OURS}photos/1.png,yes,random,{QUESTION},v1-5-ab\n", "labels other photos"),
        (f"{OURS}photos/1.png,late,random,{QUESTION},\n", "line 2: the answer 'late'.*--class"),
        (f"{OURS}photos/1.png,yes,random,{QUESTION},v2-5-ab\n", "newer vlmcal"),
        (f"{OURS}photos/1.png,yes,random,{QUESTION},,stray\n", "line 2: a cell lies under no"),
        (f'{OURS}"photos/1.png,yes,random,{QUESTION},\n', "Check the quotes"),
    ],
)
def test_a_table_that_is_not_for_this_is_refused_and_untouched(folder, text, why):
    (folder / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=why):
        open_session(folder)
    assert (folder / "labels.csv").read_text() == text
    assert sorted(own.name for own in folder.iterdir()) == ["labels.csv", "photos"]


def test_a_table_that_is_replaced_while_labelling_is_not_written_over(folder):
    session = open_session(folder)
    shown, ours = label(session, 2), (folder / "labels.csv").read_bytes()
    name = session.photos_for("tab")[0]
    (folder / "labels.csv").write_text("name,salary\nA,1\n")
    with pytest.raises(InputError, match="no table of"):
        give(session, name)
    assert (folder / "labels.csv").read_text() == "name,salary\nA,1\n"
    (folder / "labels.csv").write_bytes(ours)
    give(session, name)
    assert [own.name for own in session.labels()] == [*shown, name]


def test_two_tabs_get_different_photos_and_the_first_answer_stays(folder):
    session = open_session(folder)
    one, other = session.photos_for("one"), session.photos_for("other")
    assert len({*one, *other}) == 6
    give(session, one[0], "yes")
    give(session, one[0], "yes")
    with pytest.raises(ConflictError, match="labelled 'yes' on another page"):
        give(session, one[0], "no")
    assert answers_in(folder) == [(f"photos/{one[0]}", "yes")]
    assert len(label(session, 99, page="one")) == 29  # with those that the other tab still holds


def label_half(folder, half):
    session = open_session(folder)
    for number in range(half, 30, 2):
        give(session, f"{number}.png")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_two_processes_lose_nothing(folder):
    forking = multiprocessing.get_context("fork")
    processes = [forking.Process(target=label_half, args=(folder, half)) for half in (0, 1)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert sorted(answers_in(folder)) == sorted(
        (f"photos/{n}.png", truth(f"{n}")) for n in range(30)
    )


def test_a_write_that_runs_out_of_room_says_so_and_changes_nothing(folder):
    session = open_session(folder)
    shown, before = label(session, 5), (folder / "labels.csv").read_bytes()
    name, limits = session.photos_for("tab")[0], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 10, limits[1]))
    try:
        with pytest.raises(WriteError, match=f"labels.csv: {os.strerror(errno.EFBIG)}.*Make room"):
            give(session, name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (folder / "labels.csv").read_bytes() == before
    assert [file.name for file in folder.glob("*.csv")] == ["labels.csv"]
    assert [own.name for own in session.labels()] == shown
    assert label(session, 1) == [name]


def test_no_cell_starts_like_a_formula_and_fit_reads_the_same_names(tmp_path):
    (tmp_path / "photos").mkdir()
    names = ["=cmd|1.png", "-2.png", "@3.png", " 4.png", 'a,"b";\n5.png', "b\\6.png"]
    for name in names:
        photo(number_of(name)).save(tmp_path / "photos" / name)
    flags = {"question": "=1+1?", "classes": ["+1", "-1"], "table": "photos/labels.csv"}
    label(open_session(tmp_path, **flags), 6, lambda name: "+1" if truth(name) == "yes" else "-1")
    cells = [cell for row in rows_of(tmp_path / "photos") for cell in row.values()]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@ "))] == []
    assert len(open_session(tmp_path, **flags).labels()) == 6
    read = as_fit_reads(tmp_path / "photos/labels.csv", classes=True)
    assert (read.classes, sorted(f.name for f in read.files.values())) == (
        ["+1", "-1"],
        sorted(names),
    )


def test_unreadable_photos_and_copies_are_skipped_and_said(folder, capsys):
    photos = folder / "photos"
    (photos / "cut.png").write_bytes((photos / "1.png").read_bytes()[:300])
    with suppress(OSError):  # a Mac refuses a name that is not UTF-8
        photo(99).save(photos / os.fsdecode(b"\xff99.png"))
    for number in range(10):
        shutil.copy(photos / f"{number}.png", photos / f"copy of {number}.png")
    session = open_session(folder)
    assert sorted(map(number_of, label(session, 99))) == [*range(30)]
    said = capsys.readouterr().err
    assert "cut.png: unreadable image" in said
    assert said.count("a copy of") == "".join(session.skipped()).count("a copy of") == 10
    assert (session.left(), len(random_in(folder))) == (0, 30)


@pytest.mark.parametrize(
    "classes", [["one"], ["a", "A"], ["a", "abstain"], ["a", "Can't tell"], ["a", "b|c"], ["a", ""]]
)
def test_classes_that_fit_would_refuse_are_refused_before_any_label(classes):
    with pytest.raises(InputError, match="--class"):
        Question.checked("Which?", classes)
