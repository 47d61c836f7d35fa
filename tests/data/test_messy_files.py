"""Tables as people save them, and text that must stay text."""

import csv
import re
import unicodedata

import polars as pl
import pytest
import xlsxwriter

from project import closed_project, invoke, items_of, noise_image, write_table
from vlmcal.data import cells
from vlmcal.errors import InputError
from vlmcal.reporting.markup import to_latex, to_markdown
from vlmcal.reporting.table import Table, text

HEADER = ["image", "question", "answer", "id"]
ROWS = [
    ["pics/caf\u00e9.png", 'Is it "red"; or, well, not\u20ac?', "yes", "007"],
    ["pics/1.png", "How many?", "1", "NA"],
    ["pics/1.png", "Is it dark?", "no", "1.10"],
]
HOSTILE = (
    """=1+1 <script>alert(1)</script> $x^$ {question} <image> 5% _a_ "it's" $(touch pwned) \\bad"""
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pics").mkdir()
    for seed, name in enumerate(["caf\u00e9.png", "1.png"]):
        noise_image(tmp_path / "pics" / name, seed)
    write_table(tmp_path / "clean.csv", ROWS, HEADER)
    return tmp_path


def replaced(old, new):
    return [HEADER, *([new if cell == old else cell for cell in row] for row in ROWS)]


@pytest.mark.parametrize(
    ("name", "lines", "separator", "encoding"),
    [
        *(("t.csv", [HEADER, *ROWS], separator, "utf-8") for separator in ";|\t"),
        *(
            ("t.TXT", [HEADER, *ROWS], "\t", e)
            for e in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")
        ),
        ("t.csv", [[" Image", "QUESTION ", "Answer", "ID", ""], *ROWS], ",", "utf-8"),
        (
            "t.csv",
            [["My image labels, May"], [], HEADER, ROWS[0], [""] * 4, HEADER, *ROWS[1:], []],
            ";",
            "utf-8",
        ),
        ("t.csv", replaced("pics/1.png", "pics\\1.png"), ",", "utf-8"),
        ("t.csv", replaced(ROWS[0][0], unicodedata.normalize("NFD", ROWS[0][0])), ",", "utf-8"),
        *(
            ("t.csv", replaced("no", no), ";", "utf-8")
            for no in ("No", "FALSE", "0", "0.0", "0,0", "N")
        ),
        *(("t.csv", replaced("yes", yes), ";", "utf-8") for yes in ("Yes", "TRUE")),
        ("t.csv", replaced("1", "1.0"), ",", "utf-8"),
    ],
)
def test_every_way_of_saving_gives_the_clean_files_items(folder, name, lines, separator, encoding):
    with (folder / name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(lines)
    clean = items_of(folder / "clean.csv", family="f")
    assert clean["kind", "item_id"].rows() == [
        ("closed", "007"),
        ("open", "NA"),
        ("closed", "1.10"),
    ]
    assert items_of(folder / name, family="f").equals(clean)


def workbook(path, *sheets):
    with xlsxwriter.Workbook(path) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 1, row)
    return path


def test_a_workbook_with_a_title_notes_and_typed_cells(folder):
    rows = [["Labels"], [], HEADER, *ROWS]
    typed = [[{"yes": True, "no": 0, "1": 1}.get(cell, cell) for cell in row] for row in rows]
    assert items_of(workbook(folder / "t.xlsx", [["Notes"]], [], typed)).equals(
        items_of(folder / "clean.csv")
    )
    with pytest.raises(InputError, match="sheet Sheet1, row 3: the answer is empty"):
        items_of(workbook(folder / "t.xlsx", [HEADER, ["pics/1.png", "Q?"]]))
    with pytest.raises(InputError, match="'Sheet1' and 'Sheet2' both hold"):
        items_of(workbook(folder / "t.xlsx", rows, rows))
    (folder / "t.xlsx").write_text("not a workbook")
    with pytest.raises(InputError, match="not a readable workbook"):
        items_of(folder / "t.xlsx")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("Damaged?", "1"), ("Damaged?", "0")], [["yes"], ["no"]]),
        ([("How many lungs?", "1"), ("In how many lobes?", "0")], [["1"], ["0"]]),
        ([("How many cells?", "1,000")], [["1,000"]]),
        ([("Is it a lung?", "1.0"), ("Which organ?", "lung")], [["yes"], ["lung"]]),
        ([("Lungs?", "1"), ("Which organ?", "lung")], "line 2: the answer '1' could mean yes"),
        ([("Are there 1 or 2?", "1"), ("Which organ?", "lung")], "could mean yes"),
        ([("Q" * 10_001, "yes")], "10,000 characters"),
    ],
)
def test_a_one_is_a_yes_or_a_count_and_never_a_guess(folder, rows, expected):
    write_table(folder / "t.csv", [("pics/1.png", *row) for row in rows])
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            items_of(folder / "t.csv")
    else:
        assert items_of(folder / "t.csv")["references"].to_list() == expected


@pytest.mark.parametrize("cell", ["0.95", "0,95", "95%", "95,0\u00a0%", ".95", "9.5e-1"])
def test_ways_of_writing_a_share(cell):
    assert cells.probability(cell, "it") == 0.95


def test_a_path_from_another_computer_says_so(folder):
    write_table(folder / "t.csv", [(r"C:\Users\me\1.png", "Q?", "yes")])
    with pytest.raises(InputError, match="another computer"):
        items_of(folder / "t.csv")


def test_an_unreadable_image_is_named_before_any_model_or_else_skipped_and_counted(
    tmp_path, tiny_folder
):
    project = closed_project(tmp_path, tiny_folder, 3, strategies=["logit"], analyses=[])
    (tmp_path / "1.png").write_bytes((tmp_path / "1.png").read_bytes()[:1500])
    write_table(tmp_path / "more.csv", [("gone.png", "Q?", "yes")])
    one = project.study["datasets"]
    project.configure(datasets=one | {"more": {"path": "more.csv"}})
    assert re.search(
        r"(?s)skip_unreadable.*1\.png: unreadable.*gone\.png",
        invoke("check", project.file, status=2).stderr,
    )
    project.configure(datasets=one, images={"skip_unreadable": True})
    project.run()
    assert (project.scores().height, project.table("datasets")["n", "failed"].row(0)) == (2, (2, 1))
    assert "image is unreadable: 1." in (project.results / "report.html").read_text()


def test_users_text_does_no_harm_anywhere(tmp_path, tiny_folder):
    project = closed_project(
        tmp_path / "a caf\u00e9's $(touch pwned)",
        tiny_folder,
        strategies=["swap"],
        note=HOSTILE,
        analyses=["usability"],
    )
    names = [f"{HOSTILE.replace('/', '')[:-5]}{n}.png" for n in range(12)]
    for seed, name in enumerate(names):
        noise_image(project.folder / name, seed)
    rows = [(name, HOSTILE, ("yes", "no")[n % 2], HOSTILE, "dev") for n, name in enumerate(names)]
    write_table(
        project.folder / "items.csv", rows, ["image", "question", "answer", "family", "split"]
    )
    project.run()
    assert not list(tmp_path.rglob("pwned"))
    assert project.scores()["question", "family"].unique().rows() == [(HOSTILE, HOSTILE)]
    (output,) = project.folder.glob("results/store/readout/*.parquet")
    assert all(prompt.count(HOSTILE) == 1 for prompt in pl.read_parquet(output)["prompt"])
    page = (project.results / "report.html").read_text()
    assert ("<script>alert" in page, "&lt;script&gt;alert(1)" in page) == (False, True)
    for folder in ("tables", "figures"):
        assert set(pl.read_csv(project.results / folder / "usability.csv")["family"]) == {
            f"'{HOSTILE}"
        }


def test_markup_is_escaped():
    table = Table("<b>", "$x$", pl.DataFrame({"a": ["[1] 5% $x$ _a_ {b} \\c|\n"]}), [text("a")])
    assert r"{[}1] 5\% \$x\$ \_a\_ \{b\} \textbackslash{}c\textbar{}  \\" in to_latex(table)
    assert to_markdown(table).splitlines()[::4] == [
        r"**\<b>.** \$x\$",
        r"| [1] 5% \$x\$ \_a\_ {b} \\c\|  |",
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            'image,question,answer\n0.png,"Red?,no\n0.png,A?,yes\n0.png,Over 5",yes',
            "3 lines that end",
        ),
        ("image,question,answer\n0.png,Red?,no\n0.png,Red?,Yes", "both answers"),
        ("image,question,answer,splits\n0.png,Red?,no,dev", "Did you mean 'split'"),
        ("image,question,answer,group_id\n0.png,Red?,no,7", "Did you mean 'group'"),
        ("image,question,answer,split\n0.png,Red?,no,dev\n0.png,A?,no,", "no split"),
        ('image,question,answer\n0.png,"Look, then say:\nis it red?",no', None),
        (f"image,question,answer,note\n0.png,Red?,no,{'x' * 200_000}", None),
    ],
    ids=range(7),
)
def test_what_is_probably_a_slip_gets_a_warning(tmp_path, capsys, text, warning):
    noise_image(tmp_path / "0.png", 0)
    (tmp_path / "t.csv").write_text(text)
    items_of(tmp_path / "t.csv")
    said = capsys.readouterr().err
    assert warning in said if warning else not said


def test_a_tilde_before_no_users_name_is_part_of_the_path(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "name: s\nmodels: {m: {id: a/b}}\ndatasets: {d: {path: ~dta/t.csv}}"
    )
    assert "no data at" in invoke("check", tmp_path / "s.yaml", status=2).stderr
