import base64
import csv

import datasets
import pandas as pd
import pytest

from project import items_of
from published import benchmark_rows, encoded, parquet, picture
from vlmcal.data import embedded, item_tables, memo
from vlmcal.data.datasets import load_dataset
from vlmcal.data.hashed import load_hashed
from vlmcal.data.images import load_image
from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.study.schema import Study


def save(path, rows):
    path.parent.mkdir(exist_ok=True)
    frame = pd.DataFrame(rows)
    if path.suffix == ".parquet":
        path.write_bytes(parquet(rows))
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:  # as VLMEvalKit saves its tables
        frame.to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_ALL)
    return path


def load(path, known=None, skip_unreadable=False, **keys):
    study = Study(
        name="s",
        models={"m": {"id": "a/b"}},
        datasets={"mine": {"path": str(path), **keys}},
        images={"skip_unreadable": skip_unreadable},
    )
    return load_dataset(study.spec_of("mine"), path, known or DigestMemo())


@pytest.fixture
def from_files(tmp_path):
    for n in range(4):
        (tmp_path / f"{n}.png").write_bytes(picture(n))
    rows = benchmark_rows(range(4), lambda n: f"{n}.png")
    return items_of(save(tmp_path / "files.jsonl", rows)).drop("image")


FORMS = {
    "bytes.parquet": picture,
    "struct.parquet": lambda n: {"bytes": picture(n), "path": "elsewhere.png"},
    "paths.parquet": lambda n: {"bytes": None, "path": f"{n}.png"},
    "mixed.parquet": lambda n: {"bytes": picture(n) if n % 2 else None, "path": f"{n}.png"},
    "list.parquet": lambda n: [{"bytes": picture(n), "path": None}],
    "names.parquet": lambda n: [f"{n}.png"],
    "base64.parquet": encoded,
    "base64.tsv": encoded,
    "list.tsv": lambda n: [encoded(n)],
    "wrapped.tsv": lambda n: base64.encodebytes(picture(n)).decode(),
    "address.jsonl": lambda n: f"data:image/png;base64,{encoded(n)}",
    "base64.jsonl": encoded,
}


@pytest.mark.parametrize("name", FORMS)
def test_a_picture_gives_the_same_item_as_a_file_or_embedded(tmp_path, from_files, name):
    items = items_of(save(tmp_path / name, benchmark_rows(range(4), FORMS[name])))
    assert items.drop("image").equals(from_files)
    image, image_id = items.select("image", "image_id").row(3)
    assert load_hashed(tmp_path / image, image_id) == load_image(picture(3))


@pytest.mark.parametrize("kind", ["JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF"])
def test_base64_of_each_kind_of_image_is_recognised_however_short(tmp_path, kind):
    rows = benchmark_rows([0], lambda n: encoded(n, kind, (1, 1)))
    (image,) = items_of(save(tmp_path / "t.tsv", rows))["image"]
    assert embedded.read_image_bytes(tmp_path / image) == picture(0, kind, (1, 1))


@pytest.mark.parametrize("block", [1, 777, 4096])
@pytest.mark.parametrize("name", ["t.tsv", "t.jsonl"])
def test_base64_is_found_across_the_blocks_of_a_file(tmp_path, monkeypatch, name, block):
    rows = benchmark_rows(range(12), lambda n: encoded(n, size=(1 + 5 * n, 30)))
    rows[5]["question"] = "Is " + "ACGT" * 300 + " shown?"
    monkeypatch.setattr(item_tables, "BLOCK", block)
    items = items_of(save(tmp_path / name, rows))
    read = [embedded.read_image_bytes(tmp_path / image) for image in items["image"]]
    assert read == [picture(n, size=(1 + 5 * n, 30)) for n in range(12)]
    assert items["question"][5] == rows[5]["question"]


@pytest.mark.parametrize("path", ["data", "data/test-*.parquet", "d*/*.parquet"])
def test_shards_are_one_table(tmp_path, from_files, path):
    for n in range(2):
        save(tmp_path / f"data/test-0000{n}-of-00002.parquet", benchmark_rows([2 * n, 2 * n + 1]))
    (tmp_path / "data/._test-00000-of-00002.parquet").write_text("left by macOS")
    assert items_of(tmp_path / path).drop("image").equals(from_files)


def test_a_folder_with_a_shard_missing_or_two_splits_is_refused(tmp_path):
    save(tmp_path / "test-00000-of-00002.parquet", benchmark_rows([0]))
    with pytest.raises(InputError, match="only 1 of the 2 shards of 'test'"):
        items_of(tmp_path)
    save(tmp_path / "train-00000-of-00001.parquet", benchmark_rows([1]))
    with pytest.raises(InputError, match="holds the splits test and train"):
        items_of(tmp_path)


def test_a_table_of_vlmevalkit(tmp_path):
    header = ["index", "question", "hint", "A", "B", "C", "answer", "category", "image", "split"]
    cells = [
        [1000007, "Which?", "Look left.", "y", "x", None, "A", "space", "7.0", "dev"],
        [7, "Which?", "Look left.", "x", "y", None, "B", "space", encoded(0), "dev"],
        [2000007, "Which?", "Look left.", "x", "y", None, "B", "space", encoded(0, "JPEG"), "dev"],
        [8, "Is it?", None, None, None, None, "1", "logic", encoded(1), "validation"],
    ]
    rows = [dict(zip(header, own, strict=True)) | {"image_path": "absent.jpg"} for own in cells]
    items = items_of(save(tmp_path / "t.tsv", rows))
    assert items.select("item_id", "question", "references", "family", "split").rows() == [
        ("1000007", "Look left.\nWhich?", ["A"], "space", "dev"),
        ("7", "Look left.\nWhich?", ["B"], "space", "dev"),
        ("2000007", "Look left.\nWhich?", ["B"], "space", "dev"),
        ("8", "Is it?", ["yes"], "logic", "dev"),
    ]
    assert items["image_id"][0] == items["image_id"][1] != items["image_id"][2]
    assert items["group"].to_list() == [items["image_id"][1]] * 3 + [items["image_id"][3]]


def test_image_path_serves_where_a_table_has_no_images(tmp_path, from_files):
    rows = pd.DataFrame(benchmark_rows(range(4), lambda n: f"{n}.png"))
    rows.rename(columns={"image": "image_path"}).to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    assert items_of(tmp_path / "t.tsv").drop("image").equals(from_files)


@pytest.mark.parametrize("name", ["t.parquet", "t.tsv", "t.jsonl"])
def test_columns_gives_other_names(tmp_path, from_files, name):
    names = {"image": "Picture", "question": "query", "options": "choices", "answer": "label"}
    rows = benchmark_rows(range(4), encoded)
    rows = [{names[ours]: row[ours] for ours in row} | {"answer": "unused"} for row in rows]
    assert items_of(save(tmp_path / name, rows), columns=names).drop("image").equals(from_files)
    with pytest.raises(InputError, match=r"'lable', which 'columns.answer'.*mean 'label'"):
        items_of(tmp_path / name, columns=names | {"answer": "lable"})
    with pytest.raises(InputError, match=r"'image' or 'question'; it has 'picture'.*columns: "):
        items_of(tmp_path / name)


def test_an_unused_hint_is_named_and_can_be_used(tmp_path, capsys):
    (tmp_path / "0.png").write_bytes(picture(0))
    rows = [{"image": "0.png", "question": "Is it?", "answer": "no", "hint": "Look."}]
    assert items_of(save(tmp_path / "t.tsv", rows))["question"][0] == "Is it?"
    assert "the column 'hint' is ignored" in capsys.readouterr().err
    assert items_of(tmp_path / "t.tsv", columns={"hint": "hint"})["question"][0] == "Look.\nIs it?"


@pytest.mark.parametrize(("names", "expected"), [(["yes", "no"], ["no", "yes"]), ("BA", "AB")])
def test_a_class_label_gives_its_name(tmp_path, names, expected):
    rows = [row | {"answer": 1 - n} for n, row in enumerate(benchmark_rows(range(2)))]
    table = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())
    table = table.cast_column("answer", datasets.ClassLabel(names=list(names)))
    (table if names == "BA" else table.remove_columns("options")).to_parquet(tmp_path / "t.parquet")
    assert [own[0] for own in items_of(tmp_path / "t.parquet")["references"]] == list(expected)


@pytest.mark.parametrize(
    ("name", "cells", "keys"),
    [
        ("t.parquet", lambda own: {"image": [{"bytes": picture(n)} for n in own]}, {}),
        ("t.parquet", lambda own: {"images": [picture(n) for n in own]}, {}),
        ("t.tsv", lambda own: {"image": [encoded(n) for n in own]}, {}),
        ("t.jsonl", lambda own: {"image": [f"{n}.png" for n in own]}, {}),
        ("t.tsv", lambda own: {"image": "|".join(f"{n}.png" for n in own)}, {}),
        (
            "t.parquet",
            lambda own: {f"image_{n}": picture(n) if n in own else None for n in (1, 2)},
            {},
        ),
        (
            "t.tsv",
            lambda own: {f"pic{n}": f"{n}.png" if n in own else None for n in (1, 2)},
            {"columns": {"image": "pic1"}},
        ),
    ],
)
def test_an_item_is_never_cut_to_its_first_image(tmp_path, from_files, name, cells, keys):
    rows = [
        {"id": f"q{n}", "question": "Is it?", "answer": "no"} | cells(own)
        for n, own in enumerate([[1], [1, 2], [], [2]])
    ]
    table = save(tmp_path / name, rows)
    with pytest.raises(InputError, match=r"(?s)'q1'\): 2 images.*'q2'\): the image is empty"):
        load(table, skip="no_image", **keys)
    items, failed, skipped = load(table, skip=["several_images", "no_image"], **keys)
    assert (failed, skipped) == (0, {"several_images": 1, "no_image": 1})
    assert items["image_id"].to_list() == from_files["image_id"][1:3].to_list()


@pytest.mark.parametrize(
    ("name", "cut"), [("t.parquet", picture(1)[:60]), ("t.tsv", encoded(1)[:81])]
)
def test_a_damaged_image_is_named_by_its_row_or_counted(tmp_path, name, cut):
    rows = benchmark_rows(
        range(2), lambda n: cut if n else FORMS["bytes.parquet" if "q" in name else "base64.tsv"](0)
    )
    with pytest.raises(InputError, match=rf"inside the table.*{name}, (row 2|line 3)"):
        load(save(tmp_path / name, rows))
    assert load(tmp_path / name, skip_unreadable=True).failed == 1


@pytest.mark.parametrize(("name", "form"), [("t.parquet", picture), ("t.tsv", encoded)])
def test_images_are_read_again_only_once_the_table_changes(tmp_path, monkeypatch, name, form):
    monkeypatch.setattr(memo, "SETTLED_NANOSECONDS", -1)
    table, known = save(tmp_path / name, benchmark_rows([0, 1], form)), DigestMemo(tmp_path / "m")
    first = load(table, known).items
    known.save()
    assert "green" not in (tmp_path / "m").read_text()  # no label is in the store
    with monkeypatch.context() as unread:
        unread.delattr(embedded, "column_values")
        unread.delattr(embedded, "read_span")
        unread.delattr(embedded, "BASE64")
        assert load(table, DigestMemo(tmp_path / "m")).items.equals(first)
    save(table, benchmark_rows([2, 3, 4], form))
    assert not {*load(table, DigestMemo(tmp_path / "m")).items["image_id"]} & {*first["image_id"]}
    with pytest.raises(InputError, match="changed after this run began"):
        load_hashed(tmp_path / first["image"][0], first["image_id"][0])


def test_a_list_of_one_embedded_image_and_one_path_holds_two(tmp_path):
    mixed = [{"bytes": picture(0), "path": None}, {"bytes": None, "path": "1.png"}]
    with pytest.raises(InputError, match="row 1: 2 images"):
        load(save(tmp_path / "t.parquet", benchmark_rows([0], lambda _: mixed)))


def test_a_list_in_columns_names_exactly_the_images_that_count(tmp_path):
    rows = [{"pic1": picture(0), "pic2": picture(1), "question": "Is it?", "answer": "no"}]
    (image,) = items_of(save(tmp_path / "t.parquet", rows), columns={"image": ["pic2"]})["image"]
    assert embedded.read_image_bytes(tmp_path / image) == picture(1)


def test_base64_in_utf_16_gets_a_short_message(tmp_path):
    table = save(tmp_path / "t.tsv", benchmark_rows([0], encoded))
    table.write_text(table.read_text(), encoding="utf-16")
    with pytest.raises(InputError, match=r"^t.tsv holds images in base64. Save it .* UTF-8.$"):
        load(table)


def test_each_row_keeps_its_own_image_across_row_groups_and_gaps(tmp_path):
    rows = benchmark_rows(range(30), lambda n: [{"bytes": picture(n)}] if n % 4 else None)
    (tmp_path / "t.parquet").write_bytes(parquet(rows, row_group_size=11))
    items = load(tmp_path / "t.parquet", skip="no_image").items
    assert items.height == 22
    for question, image, image_id in items.select("question", "image", "image_id").rows():
        shown = load_image(picture(int(question.removeprefix("Which ")[:-1])))
        assert load_hashed(tmp_path / image, image_id) == shown


def test_a_parquet_file_that_was_cut_short_is_named(tmp_path):
    (tmp_path / "t.parquet").write_bytes(parquet(benchmark_rows([0]))[:-50])
    with pytest.raises(InputError, match=r"t\.parquet: not a readable Parquet file"):
        load(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    "name", ["bytes.parquet", "struct.parquet", "base64.parquet", "base64.tsv"]
)
def test_a_second_column_of_images_is_not_dropped_in_silence(tmp_path, capsys, name):
    rows = benchmark_rows(range(2), FORMS[name])
    rows = [
        row | {"right": FORMS[name](9) if n else None, "note": "x"} for n, row in enumerate(rows)
    ]
    table = save(tmp_path / name, rows)
    with pytest.raises(InputError, match=r"'right' holds images too.*image: \[image\]"):
        load(table)
    assert load(table, columns={"image": ["image"]}).items.height == 2
    assert "images too" not in capsys.readouterr().err
    assert load(table, columns={"image": "image"}).items.height == 2
    assert "images too" in capsys.readouterr().err
    both = load(table, columns={"image": ["image", "right"]}, skip="several_images")
    assert both.skipped == {"several_images": 1}


def test_options_in_a_struct_of_parquet(tmp_path, from_files):
    arc = {"text": ["red", "green", "blue"], "label": ["A", "B", "C"]}
    rows = [row | {"options": arc} for row in benchmark_rows(range(4))]
    assert items_of(save(tmp_path / "t.parquet", rows)).drop("image").equals(from_files)
