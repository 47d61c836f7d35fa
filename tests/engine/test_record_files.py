"""A few large files hold the records, and lose none of them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from batches import stored_keys
from specs import spec_of
from vlmcal.digests import digest
from vlmcal.engine import record_files
from vlmcal.engine.record_files import RecordFiles, is_whole
from vlmcal.engine.records import Records, new_batch
from vlmcal.engine.requests import Draws, Request, View
from vlmcal.engine.stored import StoredReplies
from vlmcal.errors import InputError


def filled(folder, keys="abc"):
    records = Records(folder)
    for key in keys:
        records.add({key: f"value of {key}"})
    return records


def held(folder, keys="abcd"):
    records = Records(folder)
    return "".join(key for key in keys if key in records)


def test_a_job_leaves_a_file_for_each_first_digit_however_many_views_it_stores(tmp_path):
    stored = StoredReplies(tmp_path, spec_of())
    views = [View(digest(image), None, number) for image in range(100) for number in range(11)]
    requests = [Request(view, "Why?", Draws(4)) for view in views]
    for first in range(0, len(requests), 16):
        batch = {request: {"n": request.view.number} for request in requests[first : first + 16]}
        stored.add(batch, dict.fromkeys(batch, "job"))
    assert len(list(tmp_path.rglob("*"))) == 2 + 16 + 16
    again = StoredReplies(tmp_path, spec_of())
    assert [again.of(r.view)[r.key(spec_of())]["n"] for r in requests] == [*range(11)] * 100


def test_a_full_file_is_not_written_again(tmp_path, monkeypatch):
    monkeypatch.setattr(record_files, "FULL_BYTES", 200)  # which one line does not reach
    filled(tmp_path, "abcde")
    assert [len(file.read_bytes().splitlines()) for file in sorted(tmp_path.iterdir())] == [2, 2, 1]
    assert held(tmp_path, "abcde") == "abcde"


def test_the_first_record_counts_even_if_the_second_is_in_an_older_file(tmp_path):
    older = filled(tmp_path, "a")
    Records(tmp_path).add({"both": "first"})
    older.add({"both": "second"})
    assert Records(tmp_path)["both"] == "first"


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        (lambda content: content.replace(b"value of b", b"value of x"), "ac"),
        (lambda content: content.replace(b"value of b", b"\xff\x00\r\n"), "ac"),
        (lambda content: content[:-1], "ab"),
        (lambda content: content[: len(content) // 2], "a"),
    ],
)
def test_damage_costs_only_the_batches_that_it_hit(tmp_path, capsys, damage, left):
    filled(tmp_path / "records")
    (file,) = (tmp_path / "records").iterdir()
    file.write_bytes(damaged := damage(file.read_bytes()))
    assert not is_whole(file)
    assert held(file.parent) == held(file.parent) == left
    assert capsys.readouterr().err.count(f"{file} is damaged") == 1
    assert Path(f"{file}.damaged").read_bytes() == damaged
    assert stored_keys(tmp_path) == dict.fromkeys(left, 1)


def test_the_sound_lines_of_a_store_that_cannot_be_written_are_used(tmp_path, monkeypatch, capsys):
    def refuse(path):
        raise PermissionError(path)

    filled(tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    monkeypatch.setattr(record_files, "atomic", refuse)
    assert (held(tmp_path), list(tmp_path.iterdir())) == ("ab", [file])
    assert f"{file} is partly damaged" in capsys.readouterr().err


def test_a_writer_and_a_reader_go_on_when_another_run_sets_their_file_aside(tmp_path):
    writer = filled(tmp_path)
    reader, (file,) = RecordFiles(tmp_path), tmp_path.iterdir()
    file.write_bytes(file.read_bytes().replace(b"value of a", b"value of x"))
    assert held(tmp_path) == "bc"
    assert [key for batch in reader.about("") for key in batch.records] == ["b", "c"]
    writer.add({"d": 1})
    assert held(tmp_path) == "bcd"


def test_a_reader_sees_what_others_add_once_it_refreshes(tmp_path):
    writer, reader = RecordFiles(tmp_path), RecordFiles(tmp_path)
    for count in (1, 2):
        writer.add([new_batch("view", {str(count): 0}, None), new_batch("other", {"x": 0}, None)])
        assert len(reader.about("view")) == count - 1
        reader.refresh()
        assert len(reader.about("view")) == count


def test_threads_that_add_at_once_lose_nothing(tmp_path):
    records = Records(tmp_path / "records")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: records.add({str(number): number}), range(64)))
    assert stored_keys(tmp_path) == dict.fromkeys(map(str, range(64)), 1)


def test_lines_from_a_newer_version_are_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(record_files, "FORMAT_VERSION", 2)
        filled(tmp_path)
    with pytest.raises(InputError, match="newer vlmcal"):
        Records(tmp_path)
