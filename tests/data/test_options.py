import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from project import invoke, items_of, noise_image, write_table
from vlmcal.data.cells import listed
from vlmcal.data.datasets import count_items
from vlmcal.digests import digest, file_digest
from vlmcal.errors import InputError

HEADER = ["image", "question", "options", "answer"]


@pytest.fixture
def read(tmp_path):
    """Reads rows of options and an answer, which are all about one image."""
    noise_image(tmp_path / "0.png", 0)

    def read(*rows, header=HEADER[2:], **keys):
        cells = [["0.png", "Which?", *row] for row in rows]
        write_table(tmp_path / "t.csv", cells, [*HEADER[:2], *header])
        return items_of(tmp_path / "t.csv", **keys)

    return read


def letters(items):
    return "".join(own[0] for own in items["references"])


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("None | NA|3", ["None", "NA", "3"]),
        ("['a|b', \"it's\", 'x, y']", ["a|b", "it's", "x, y"]),
        ('["caf\\u00e9", "1\\/2"]', ["café", "1/2"]),
        ("['a b' 'c'\n 'd']", ["a b", "c", "d"]),  # NumPy's, which Python would read as one text
        ('{"B": "y", "A": "x", "C": null}', ["x", "y"]),
        ("{'text': ['x', 'y'], 'label': ['A', 'B']}", ["x", "y"]),
        ("{1, 2}|{3}", ["{1, 2}", "{3}"]),
        ("A. red|B. green", ["red", "green"]),
        ("(A) x|(B)y", ["x", "y"]),
        ("[6 3 4]", ["6", "3", "4"]),
        ("[0.50, -3]", ["0.50", "-3"]),
        ("[np.str_('a'), np.int64(2)]", ["a", "2"]),
        ("[dark red, blue]", ["dark red", "blue"]),
        ("[0, 1]|[1, 2]", ["[0, 1]", "[1, 2]"]),
        (r"['$\\frac{1}{2}$', 'b']", [r"$\frac{1}{2}$", "b"]),
    ],
)
def test_options_are_read_as_they_are_printed(read, cell, options):
    item = read([cell, "B"]).row(0, named=True)
    assert (item["kind"], item["options"], item["references"]) == ("choice", options, ["B"])


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"])).map(str.strip), max_size=5))
def test_any_list_survives_being_printed(parts):
    assert listed(repr(parts)) == listed(json.dumps(parts)) == tuple(parts)


def test_a_list_that_pandas_took_from_parquet_to_csv_keeps_its_options(tmp_path):
    noise_image(tmp_path / "0.png", 0)
    options = [f"a rather long option | number {n}" for n in range(26)]
    pd.DataFrame([["0.png", "Q?", options, 25]], columns=HEADER).to_parquet(tmp_path / "t.parquet")
    pd.read_parquet(tmp_path / "t.parquet").to_csv(tmp_path / "t.csv")
    items = items_of(tmp_path / "t.csv")
    assert (items["options"].to_list(), letters(items)) == ([options], "Z")
    assert items.equals(items_of(tmp_path / "t.parquet"))


def test_lettered_columns_may_end_early_and_other_rows_stay_closed_or_open(read):
    rows = [["None", "NA", "", "B"], ["x", "y", "nan", "a"], ["", "", "", "Yes"], ["", "", "", "B"]]
    items = read(*rows, header=["A", "B", "C", "answer"])
    assert items.select("kind", "options", "references").rows() == [
        ("choice", ["None", "NA"], ["B"]),
        ("choice", ["x", "y"], ["A"]),
        ("closed", None, ["yes"]),
        ("open", None, ["b"]),
    ]


@pytest.mark.parametrize(
    ("options", "answers", "keys", "expected"),
    [
        ("x|y|z", ["B", "b", "(C)", "A.", "B. y"], {}, "BBCAB"),
        ("Red|green|Co|CO", ["red.", "GREEN", "CO"], {}, "ABD"),
        ("x|y|z", ["0", "2.0"], {}, "AC"),
        ("6|3|4|2", ["2", "4.0"], {}, "DC"),  # 4 is no index, so 2 is none either
        ("0|1|2", ["1", "0"], {}, "BA"),  # both readings agree
        ("B|A", ["A"], {"answers": "text"}, "B"),
        ("B|A", ["A"], {"answers": "letter"}, "A"),
        ("2|1|0", ["0"], {"answers": "index"}, "A"),
        ("x|y|z", ["1", "3"], {"answers": "index_from_1"}, "AC"),
        ("yes|no", ["no"], {}, "B"),
    ],
)
def test_the_whole_column_decides_how_answers_are_read(read, options, answers, keys, expected):
    assert letters(read(*([options, answer] for answer in answers), **keys)) == expected


@pytest.mark.parametrize(
    ("options", "answers", "message"),
    [
        ("2|1|0", ["1", "0"], "'answers: text' or 'answers: index'.*line 3: '0' is option C"),
        ("B|A", ["A"], "'answers: letter' or 'answers: text'"),
        ("x|y|z", ["1", "3"], "answers: index_from_1"),
        ("x|y", ["A", "B", "y"], "give an option's letter.*line 4: 'y'"),
        ("x|y", ["C"], "line 2: 'C', with the options x | y"),
        ("x|y", ["B. x"], "line 2"),
        ("x|y", ["?", ""], "withheld for 2 of 2"),
        ("x|y|x", ["x"], "line 2: 'x' is A and C"),
        ("x", ["x"], "line 2: a question takes 2 to 26 options, and this has 1"),
        ("|".join(map(str, range(27))), ["A"], "this has 27"),
        ("x||z", ["A"], "line 2: option B is empty"),
    ],
)
def test_what_is_unclear_is_refused_with_its_rows(read, options, answers, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read(*([options, answer] for answer in answers))


def test_repeated_options_and_indices_without_a_zero_are_warned_of(read, capsys):
    assert letters(read(["x|y|x", "1"], ["x|y|z", "2"])) == "BC"
    said = capsys.readouterr().err
    assert "one option twice" in said
    assert "none is 0" in said


def test_items_that_differ_only_in_options_keep_their_ids_in_any_order(read, tmp_path):
    rows = [["x|y", "A"], ["y|x", "B"], ["", "yes"]]
    ids = read(*rows)["item_id"].to_list()
    assert len(set(ids)) == 3
    assert read(*rows[::-1])["item_id"].to_list() == ids[::-1]
    assert ids[2] == digest([file_digest(tmp_path / "0.png"), "Which?", 1])[:16]


@pytest.mark.parametrize(
    ("header", "cells", "answer"),
    [
        (["options"], ["fast|slow"], "yes"),
        (["options"], ["see the manual"], "cat"),
        (["A", "B"], ["0.3", "12"], "no"),
        (["A"], ["cat"], "cat"),
        (["hint", "image_2", "index", "category"], ["a note", "x.png", "7", "pets"], "yes"),
    ],
)
def test_a_plain_table_is_read_as_if_it_lacked_look_alike_columns(read, header, cells, answer):
    plain = read([answer], header=["answer"])
    assert read([*cells, answer], header=[*header, "answer"]).equals(plain)


def test_letters_stay_where_only_some_options_begin_with_one(read, capsys):
    items = read(["A. thaliana|B. subtilis", "A"], ["x|y", "B"])
    assert items["options"].to_list()[0] == ["A. thaliana", "B. subtilis"]
    assert "begin with their own letters" in capsys.readouterr().err
    assert letters(read(["A. x|B. y", "B. y"], ["A. x|B. z", "x"])) == "BA"


def test_letters_without_options_are_warned_of(read, capsys):
    read(["B"], ["cat"], header=["answer"])
    assert "are letters" not in capsys.readouterr().err
    read(["x|y", "B"], ["x|y", "(A)"], header=["candidates", "answer"])
    assert "columns: {options: its_name}" in capsys.readouterr().err


def test_options_can_be_switched_off(read):
    assert read(["yes|no", "no"], columns={"options": None})["kind"].to_list() == ["closed"]


def test_a_plug_in_gives_options_and_check_counts_them(tmp_path):
    noise_image(tmp_path / "0.png", 0)
    (tmp_path / "mine.py").write_text(
        "import vlmcal\n"
        "@vlmcal.register.format('mine')\n"
        "class Mine(vlmcal.Format):\n"
        "    def read(self, path, dataset):\n"
        "        yield vlmcal.Entry('here', '0.png', 'Which?', 'y', options=['x', 'y'])\n"
    )
    study = {"name": "s", "plugins": ["mine.py"], "models": {"m": {"id": "a/b"}}}
    study["datasets"] = {"d": {"format": "mine", "path": "."}}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    counts = json.loads(invoke("check", tmp_path / "s.yaml", "--json").stdout)["datasets"]
    assert counts == {"d": {"images": 1, "closed": 0, "open": 0, "choice": 1}}


def test_puzzlevqa_answers_are_texts(real_data):
    path = real_data / "puzzlevqa/questions.jsonl"
    if not path.exists():
        pytest.skip("VLMCAL_DATA has no puzzlevqa")
    items, rows = items_of(path), list(map(json.loads, path.read_text().splitlines()))
    assert count_items(items)["choice"] == 300
    positions = [[*map(str, row["options"])].index(str(row["answer"])) for row in rows]
    assert letters(items) == "".join("ABCD"[position] for position in positions)
