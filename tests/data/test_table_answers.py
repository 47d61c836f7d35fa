"""Answers as spreadsheets in other languages save them, and answers that went wrong."""

import pytest

from project import REPOSITORY, invoke, items_of, noise_image, write_table
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.photos import read_photos
from vlmcal.errors import InputError

PAIRS = [
    *[("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("VERDADERO", "FALSO"), ("WAAR", "ONWAAR")],
    *[("PRAWDA", "FA\u0141SZ"), ("DO\u011eRU", "YANLI\u015e"), ("Oui", "Non"), ("S\u00cd", "no")],
    *[("\u0418\u0421\u0422\u0418\u041d\u0410", "\u041b\u041e\u0416\u042c"), ("\u662f", "\u5426")],
]


def table(folder, rows):
    for number in range(len(rows)):
        noise_image(folder / f"{number}.png", number)
    write_table(folder / "t.csv", [(f"{n}.png", *row) for n, row in enumerate(rows)])
    return folder / "t.csv"


def answers(file):
    return items_of(file)["references"].list.first().to_list()


def labels(file):
    photos = read_photos([file], ["answer"], [], DigestMemo(), skip=False)
    return dict(zip((f.name for f in photos.files.values()), photos.labels["answer"], strict=True))


@pytest.mark.parametrize(("yes", "no"), PAIRS)
def test_booleans_of_other_languages_are_labels(tmp_path, capsys, yes, no):
    rows = [("Kaputt?", yes), ("Kaputt?", no)]
    assert answers(table(tmp_path, [*rows, ("Farbe?", "rot")])) == ["yes", "no", "rot"]
    assert labels(table(tmp_path, rows)) == {"0.png": 1, "1.png": 0}
    assert f"{yes}: 1 rows, yes\n  - {no}: 1 rows, no" in capsys.readouterr().err


def test_a_word_that_only_looks_like_one_stays_an_answer(tmp_path):
    rows = [("What is the ground?", "Sand"), ("Can you name it?", "Sand"), ("Heading?", "NE")]
    assert answers(table(tmp_path, [*rows, ("Wet?", "no")])) == ["sand", "sand", "ne", "no"]


@pytest.mark.parametrize("stray", ["#N/A", "yse", "#WERT!", "maybe"])
@pytest.mark.parametrize("question", ["Damaged?", "Is it wet?", "Wet?"])
def test_a_stray_among_labels_is_named_by_its_row(tmp_path, capsys, stray, question):
    file = table(tmp_path, [("Damaged?", "yes"), ("Damaged?", "no"), (question, stray)])
    assert items_of(file)["kind"].to_list() == ["closed", "closed", "open"]
    assert f"t.csv, line 4: '{stray}'" in capsys.readouterr().err
    with pytest.raises(InputError, match=f"line 3: 'answer' is '{stray}'"):
        labels(table(tmp_path, [("Damaged?", "yes"), ("Damaged?", stray)]))


@pytest.mark.parametrize(
    "rows",
    [[("Rusak?", "BENAR"), ("Rusak?", "SALAH")] * 2, [("Which?", "lung"), ("Which?", "#REF!")]],
)
def test_an_unknown_language_or_a_formulas_error_is_named(tmp_path, capsys, rows):
    items_of(table(tmp_path, rows))
    assert f"line 3: '{rows[1][1]}'" in capsys.readouterr().err


def test_honest_open_questions_get_no_warning(tmp_path, capsys):
    items_of(table(tmp_path, [("Left or right?", "left"), ("Which side?", "right")] * 2))
    items_of(REPOSITORY / "demo/questions.csv", format="scikit_image")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("column", "values", "warns"),
    [
        *((column, "ab", True) for column in ("model", "Model name", "strategy")),
        *[("model", "aa", False), ("model_answer", "ab", False)],
    ],
)
def test_calibrate_says_what_it_pools(tmp_path, column, values, warns):
    rows = [(0.9, "WAHR", values[n % 2]) for n in range(6)]
    write_table(tmp_path / "t.csv", rows, ["confidence", "correct", column])
    said = invoke("calibrate", tmp_path / "t.csv", "--out", tmp_path / "out", status=2).stderr
    assert "one class" in said  # which stops it before the slow part
    assert (f"'{column.lower()}' are pooled" in said, "b: 3 rows" in said) == (warns, warns)
