import json
import os
import shutil

import polars as pl
import pytest

from project import REPOSITORY, command, items_of, noise_image, write_table
from vlmcal.data import memo
from vlmcal.data.datasets import count_items, items_digest
from vlmcal.data.memo import DigestMemo
from vlmcal.digests import digest, file_digest
from vlmcal.errors import InputError

HEADER = ["image", "question", "answer", "id"]
ROWS = [["0.png", "Q?", answer, f"00{n}"] for n, answer in enumerate(["None", "NA", "null", "YES"])]


@pytest.fixture
def folder(tmp_path):
    for number in range(6):
        noise_image(tmp_path / f"{number}.png", number)
    return tmp_path


def load(path, data_format="table", max_images=None, seed=0):
    return items_of(path, seed, format=data_format, max_images=max_images)


def table(folder, rows, header=HEADER[:3], **options):
    write_table(folder / "t.csv", rows, header)
    return load(folder / "t.csv", **options)


def test_cells_stay_text_in_every_kind_of_table(folder):
    expected = table(folder, ROWS, HEADER)
    assert expected["references"].to_list() == [["none"], ["na"], ["null"], ["yes"]]
    assert expected["item_id"].to_list() == ["000", "001", "002", "003"]
    assert expected["kind"].to_list() == ["open", "open", "open", "closed"]
    frame = pl.DataFrame(ROWS, schema=HEADER, orient="row")
    frame.write_csv(folder / "t.tsv", separator="\t", include_bom=True, line_terminator="\r\n")
    frame.write_json(folder / "t.json")
    frame.write_ndjson(folder / "t.jsonl")
    frame.rename(lambda name: f" {name.upper()}").write_parquet(folder / "t.parquet")
    for ending in ("tsv", "json", "jsonl", "parquet"):
        assert load(folder / f"t.{ending}").equals(expected), ending


def test_an_image_is_its_content_and_an_item_keeps_its_id(folder):
    shutil.copy(folder / "0.png", folder / "copy.png")
    rows = [["0.png", "Q?", "yes"], [folder / "copy.png", "Q?", "no"], ["1.png", "Q?", "cat"]]
    items = table(folder, rows)
    assert count_items(items) == {"images": 2, "closed": 2, "open": 1}
    assert items["item_id"].n_unique() == 3
    assert table(folder, [["2.png", "New?", "no"], *rows])["item_id"][1:].equals(items["item_id"])


def test_max_images_takes_a_seeded_nested_subset_of_whole_images(folder):
    rows = [[f"{image}.png", f"Q{n}?", "yes"] for image in range(6) for n in range(3)]

    def chosen(rows, count, seed=0):
        items = table(folder, rows, max_images=count, seed=seed)
        assert items.height == 3 * min(count, 6)
        return set(items["image"])

    assert chosen(rows, 2) == chosen(rows[::-1], 2) < chosen(rows, 4) < chosen(rows, 99)
    assert chosen(rows, 2) != chosen(rows, 2, seed=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,question\n0.png,Q?", "no column named 'answer'"),
        ("image,question,answer\n", "no rows"),
        ("image,question,answer\n0.png,Q?,yes\n\n1.png,Q?,", "line 4: the answer is empty"),
        ("image,question,answer\n0.png,Red, or blue?,red", "line 2: 4 cells"),
        ('image,question,answer\n0.png,"Q?,red', "quotes"),
        ("image,question,answer,Answer\n0.png,Q?,a,b", "two columns are named 'answer'"),
        ("image,question,answer,id\n0.png,Q?,a,1\n1.png,Q?,a,1", "line 3: id '1' is also used"),
        ("image,question,answer,split\n0.png,Q?,a,valid", "line 2: split 'valid'"),
        ("image,question,answer\n0.png,Caf\x81?,a", "UTF-8"),
        ("image,question,answer,\n0.png,Red, or blue?,red", "line 2: a cell lies under no header"),
    ],
)
def test_a_bad_table_is_refused_with_its_place_and_cause(folder, text, message):
    (folder / "t.csv").write_bytes(text.encode("latin-1"))
    with pytest.raises(InputError, match=rf"(?s)t\.csv.*{message}"):
        load(folder / "t.csv")


def test_all_bad_images_are_named_together(folder):
    (folder / "1.png").write_bytes((folder / "1.png").read_bytes()[:1500])
    with pytest.raises(
        InputError, match=r"(?s)1\.png: unreadable.*line 3.*gone\.png: no such.*line 4"
    ):
        table(folder, [[name, "Q?", "yes"] for name in ("0.png", "1.png", "gone.png")])


def test_the_memo_notices_new_bytes_under_an_old_time_stamp(folder, monkeypatch):
    monkeypatch.setattr(memo, "SETTLED_NANOSECONDS", 0)
    file, reads = folder / "file", []
    file.write_bytes(b"old")
    first = DigestMemo(folder / "memo.json")
    first.digest(file, reads.append)
    first.save()
    assert DigestMemo(folder / "memo.json").digest(file, reads.append) == file_digest(file)
    assert len(reads) == 1

    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(b"new")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert DigestMemo(folder / "memo.json").digest(file) == file_digest(file)


def test_the_demo_has_enough_questions_of_both_kinds():
    counts = count_items(load(REPOSITORY / "demo/questions.csv", "scikit_image"))
    assert counts["closed"] + counts["open"] >= 80
    assert min(counts["closed"], counts["open"]) >= 30


def test_the_real_data_sets_give_table_5(real_data):
    study = REPOSITORY / "studies/medical.yaml"
    checked = command("vlmcal", "check", study, "--json", VLMCAL_DATA=str(real_data))
    assert json.loads(checked.stdout)["datasets"] == {
        "vqa_rad": {"images": 203, "open": 200, "closed": 251},
        "slake": {"images": 96, "open": 706, "closed": 355},
        "vqa_med_2019": {"images": 500, "open": 436, "closed": 64},
    }


def test_a_new_item_column_changes_no_digest_until_it_is_filled():
    items = items_of(REPOSITORY / "demo/questions.csv", format="scikit_image")
    empty, filled = (
        items.insert_column(2, pl.lit(value, pl.String).alias("later"))
        for items, value in ((items.clone(), None), (items.clone(), "A|B"))
    )
    assert items_digest(empty) == digest(items.drop("options").rows()) != items_digest(filled)
