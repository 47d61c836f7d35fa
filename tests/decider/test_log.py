"""A log without a server: what it keeps, what it deletes, and its queue for staff."""

import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from scipy.stats import binom

from logged import answer_next, described, open_log, png, record, said
from vlmcal.decider.log.database import LogFullError, deciders, reading
from vlmcal.decider.log.labels import labelled
from vlmcal.decider.log.recording import Log
from vlmcal.decider.log.reviewing import LEASE_SECONDS, AnswerError, Queue, TicketError
from vlmcal.decider.log.settings import Settings
from vlmcal.errors import InputError

DAY = 86_400


@pytest.fixture
def log(tmp_path):
    with closing(open_log(tmp_path / "log #1?")) as opened:
        yield opened


def rows(log, query):
    with reading(log.folder) as db:
        return db.execute(query).fetchall()


def kept(log):
    return sorted(path.read_bytes() for path in log.folder.glob("photos/*"))


def later(seconds):
    return patch("time.time", return_value=time.time() + seconds)


def test_each_decision_is_kept_and_only_the_photos_that_a_person_must_see(log):
    record(log, "yes", 0, audit=False, at=time.time() - 5, name="'); DROP TABLE decisions;--")
    record(log, "no", 1, audit=True, own_threshold=0.5)
    record(log, said("abstain", reason="unfamiliar", unfamiliar="blur"), 2, audit=False)
    assert rows(
        log,
        "SELECT decider, own_threshold, deferred, unfamiliar, audit, said, reason, p_yes "
        "FROM decisions JOIN outcomes ON decision = number",
    ) == [
        ("a" * 12, None, 0, None, 0, "yes", None, 0.95),
        ("a" * 12, 0.5, 0, None, 1, "no", None, 0.05),
        ("a" * 12, None, 1, "blur", 0, "abstain", "unfamiliar", 0.6),
    ]
    assert rows(log, "SELECT time, name FROM decisions")[0] == (
        pytest.approx(time.time() - 5, abs=60),
        "'); DROP TABLE decisions;--",
    )
    assert kept(log) == sorted([png(1), png(2)])


def test_the_coin_is_tossed_for_every_decision_alike(tmp_path):
    coins = {}
    for decision in ("yes", "abstain"):
        with closing(open_log(tmp_path / decision, audit_share=0.3)) as log, patch("os.fsync"):
            for _ in range(300):
                log.record(said(decision), b"photo")
            coins[decision] = [coin for (coin,) in rows(log, "SELECT audit FROM decisions")]
    assert coins["yes"] == coins["abstain"]
    assert binom.ppf(0.001, 300, 0.3) <= sum(coins["yes"]) <= binom.ppf(0.999, 300, 0.3)


def test_a_photo_goes_to_staff_if_any_of_its_tasks_is_deferred(tmp_path):
    decider = described(tasks=["car", "damaged"], chain=["car", "damaged"])
    with closing(open_log(tmp_path, decider)) as log:
        tasks = {"car": said("abstain"), "damaged": said("yes")}
        record(log, said("yes", tasks=tasks), 0, audit=True)
        record(log, said("yes", tasks=tasks), 1, audit=False)
        queue = Queue(log)
        ticket = queue.take()
        for answers in ({"car": "yes"}, {"damaged": "no"}, {"car": "no", "damaged": "maybe"}):
            with pytest.raises(AnswerError):
                queue.answer(ticket, answers)
        queue.answer(ticket, {"car": "yes", "damaged": "no"})
        queue.answer(ticket, {"car": "no"})
        answer_next(log, {"car": "yes", "damaged": "no"})
        assert rows(log, "SELECT task, said, truth, state FROM audits") == [
            ("car", "abstain", "no", "answered"),
            ("damaged", "yes", None, "does not apply"),
        ]
    assert [own.answers for own in labelled(tmp_path)] == [
        {"car": "no"},
        {"car": "yes", "damaged": "no"},
    ]


def test_the_queue_is_in_the_order_of_arrival_whatever_brought_a_photo_there(log):
    kinds = [("yes", True), ("abstain", False), ("no", True), ("abstain", True), ("yes", True)]
    ids = [record(log, own, number, audit=coin) for number, (own, coin) in enumerate(kinds)]
    queue = Queue(log)
    tickets = [queue.take() for _ in kinds]
    assert [queue.photo(ticket).read_bytes() for ticket in tickets] == [png(n) for n in range(5)]
    assert (queue.take(), queue.waiting()) == (None, 5)
    assert len({*ids, *tickets}) == 10
    assert [queue.verdict(ticket) for ticket in tickets] == [None] * 5


def test_a_lease_ends_when_it_is_given_back_or_not_renewed(log):
    record(log, "abstain", audit=False)
    queue = Queue(log)
    queue.lease(queue.take(), 0)
    first = queue.take()
    with later(LEASE_SECONDS - 10):
        queue.lease(first, LEASE_SECONDS)
    with later(LEASE_SECONDS + 10):
        assert queue.take() is None
    with later(2 * LEASE_SECONDS):
        second = queue.take()
    with pytest.raises(TicketError, match="Someone else"):
        queue.answer(first, {"answer": "yes"})
    with later(DAY):
        queue.answer(second, {"answer": "no"})
    assert rows(log, "SELECT answer FROM verdicts") == [("no",)]


def test_undo_withdraws_a_verdict_and_keeps_the_photo_from_others(log):
    decision, queue = record(log, "yes", audit=True), Queue(log)
    ticket = answer_next(log, "no")
    assert queue.verdict(decision)[:2] == ("answered", {"answer": "no"})
    with later(DAY):
        queue.undo(ticket)
        assert (queue.verdict(decision), queue.take()) == (("waiting", {}, None), None)
    assert rows(log, "SELECT truth, state FROM audits") == [(None, "waiting")]
    queue.answer(ticket, {"answer": "can't tell"})
    assert rows(log, "SELECT truth, state FROM audits") == [(None, "can't tell")]


def test_an_expired_photo_goes_and_its_audit_stays(log, capsys):
    ids = [record(log, "yes", number, audit=True) for number in range(3)]
    queue, answered = Queue(log), answer_next(log, "yes")
    on_screen = queue.take()
    with later(89 * DAY):
        record(log, "yes", 3, audit=True)
        assert log.delete_due_photos() == 0
    with later(91 * DAY):
        assert log.delete_due_photos() == 3
    queue.answer(on_screen, {"answer": "no"})
    with pytest.raises(TicketError, match="no longer kept"):
        queue.undo(answered)
    assert kept(log) == [png(3)]
    assert rows(log, "SELECT truth, state FROM audits") == [
        ("yes", "answered"),
        ("no", "answered"),
        (None, "lost"),
        (None, "waiting"),
    ]
    assert [queue.verdict(own).status for own in ids] == ["answered", "answered", "lost"]
    assert labelled(log.folder) == []
    assert "2 answered photos that are no longer kept" in capsys.readouterr().err


def test_a_photo_that_was_deleted_by_hand_counts_as_lost(log):
    record(log, "yes", 0, audit=True)
    shutil.rmtree(log.folder / "photos")
    record(log, "yes", 1, audit=True)
    queue = Queue(log)
    assert queue.photo(queue.take()).read_bytes() == png(1)
    assert rows(log, "SELECT state FROM audits") == [("lost",), ("waiting",)]
    assert rows(log, "SELECT photo_bytes FROM settings") == [(len(png(1)),)]


@pytest.mark.parametrize("answer", ["yes", "no", None])
def test_the_cap_deletes_the_oldest_photos_whatever_was_said_of_them(tmp_path, answer):
    with closing(open_log(tmp_path, audit_share=1, most_bytes=5_000_000)) as log:
        for number in range(8):
            log.record(said(["yes", "abstain"][number % 2]), bytes([number]) * 900_000)
            if answer and number % 3:
                answer_next(log, answer)
            assert sum(path.stat().st_size for path in tmp_path.rglob("*")) <= 5_000_000
        assert [photo[0] for photo in kept(log)] == [5, 6, 7]
        assert rows(log, "SELECT count(*) FROM audits") == [(8,)]


@pytest.mark.parametrize("share", [0, 1])
def test_a_lack_of_room_refuses_a_decision_whether_or_not_it_is_an_audit(tmp_path, share):
    with closing(open_log(tmp_path, audit_share=share, most_bytes=5_000_000)) as log:
        log.record(said("abstain"), png(0))
        with pytest.raises(LogFullError, match="--max-log-mb"):
            log.record(said("yes"), bytes(4_000_000))
        with patch("shutil.disk_usage", return_value=SimpleNamespace(free=100_000)):
            with pytest.raises(LogFullError, match="is full"):
                log.record(said("yes"), png(1))
            answer_next(log, "yes")
        assert (rows(log, "SELECT count(*) FROM decisions"), kept(log)) == ([(1,)], [png(0)])


def test_an_audit_whose_photo_could_not_be_written_is_lost_and_not_forgotten(log):
    with patch("os.fsync", side_effect=OSError(errno.EDQUOT, "")), pytest.raises(LogFullError):
        record(log, "yes", audit=True)
    assert (rows(log, "SELECT state FROM audits"), kept(log)) == ([("lost",)], [])


def test_a_database_that_cannot_grow_stays_whole_and_goes_on_when_it_can(log):
    with log.database.using() as db:
        db.execute("PRAGMA max_page_count = 1")  # which SQLite raises to the present size
    ids = []
    with pytest.raises(LogFullError):
        ids.extend(record(log, "abstain", number, audit=True) for number in range(1000))
    assert rows(log, "PRAGMA integrity_check") == [("ok",)]
    assert rows(log, "SELECT id FROM decisions ORDER BY number") == [(own,) for own in ids]
    assert kept(log) == sorted(map(png, range(len(ids))))
    with log.database.using() as db:
        db.execute("PRAGMA max_page_count = 100000")
    assert Queue(log).verdict(record(log, "abstain", audit=True)).status == "waiting"


def test_a_start_removes_photos_without_a_row_and_nothing_else(log):
    record(log, "abstain", audit=False, name="../../x.html")
    (log.folder / "photos" / f"{'0' * 32}.jpg").write_bytes(b"left by a killed server")
    (log.folder / "photos/notes.txt").write_bytes(b"mine")
    open_log(log.folder).close()
    assert kept(log) == [b"mine", png(0)]
    assert {path.suffix for path in log.folder.glob("photos/*")} == {"", ".txt"}


def test_a_log_remembers_its_settings(tmp_path):
    open_log(tmp_path, keep_days=float("inf"), audit_share=0.5).close()
    with closing(open_log(tmp_path, audit_share=0)) as log:
        assert log.settings == Settings(0, float("inf"), 10**10)
        record(log, "abstain", audit=False, at=1)
        assert log.delete_due_photos() == 0


def test_a_refitted_decider_takes_over_the_log_and_its_queue(log):
    record(log, "yes", audit=True)
    refitted = described("b" * 12, [("answer", "miss", 0.05)], question="is it  RED?")
    with closing(open_log(log.folder, refitted)) as second:
        record(second, "no", audit=True)
        answer_next(second, "no")
    assert rows(log, "SELECT decider, truth FROM audits") == [("a" * 12, "no"), ("b" * 12, None)]
    with reading(log.folder) as db:
        assert [(own["promises"], own["delta"]) for own in deciders(db)] == [
            ([], 0.1),
            ([{"task": "answer", "kind": "miss", "value": 0.05}], 0.1),
        ]


@pytest.mark.parametrize(
    "other", [{"question": "Is it blue?"}, {"tasks": ["red", "blue"]}, {"answers": ["a", "b"]}]
)
def test_a_decider_for_something_else_is_refused_and_changes_nothing(log, other):
    with pytest.raises(InputError, match=f"is for the {next(iter(other))} .* a new folder"):
        open_log(log.folder, described("b" * 12, **other), keep_days=1)
    assert rows(log, "SELECT id, keep_days FROM deciders, settings") == [("a" * 12, 90)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("PRAGMA user_version = 2", "format version 2.*Upgrade"),
        ("PRAGMA application_id = 0", "not a log of vlmcal's"),
        (None, "not a database.*Restore"),
    ],
)
def test_a_newer_a_foreign_and_a_damaged_log_are_refused_untouched(tmp_path, change, words):
    open_log(tmp_path).close()
    file = tmp_path / "log.sqlite"
    if change:
        with closing(sqlite3.connect(file)) as db:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute(change)
    else:
        file.write_bytes(b"x" * 5000)
    before = file.read_bytes()
    for opener in (open_log, labelled):
        with pytest.raises(InputError, match=words):
            opener(tmp_path)
    assert file.read_bytes() == before


def test_a_folder_with_other_things_is_no_place_for_a_log(tmp_path):
    (tmp_path / "a.jpg").touch()
    for place in (tmp_path, tmp_path / "a.jpg"):
        with pytest.raises(InputError, match="in use for something else"):
            open_log(place)
    with pytest.raises(InputError, match="holds no log"):
        labelled(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["a.jpg"]


def test_servers_that_start_together_share_a_log_and_no_photo(tmp_path):
    def serve(number):
        with closing(Log(tmp_path, described(f"{number}" * 12))) as log:
            ids = [log.record(said("abstain"), png(10 * number + n)) for n in range(10)]
            queue = Queue(log)
            return ids, [queue.photo(ticket).read_bytes() for ticket in iter(queue.take, None)]

    with ThreadPoolExecutor(4) as servers:
        ids, taken = (sum(own, []) for own in zip(*servers.map(serve, range(4)), strict=True))  # noqa: RUF017
    assert sorted(taken) == sorted(map(png, range(40)))
    with reading(tmp_path) as db:
        assert {own for (own,) in db.execute("SELECT id FROM decisions")} == set(ids)


def test_a_reader_sees_one_moment_and_holds_up_no_decision(log):
    record(log, "yes", audit=False)
    with reading(log.folder) as db:
        record(log, "yes", audit=False)
        assert db.execute("SELECT count(*) FROM decisions").fetchone() == (1,)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_a_user_who_may_only_read_can_do_so_with_or_without_a_server():
    script = (
        "import os, sys, pathlib; from vlmcal.decider.log.database import reading\n"
        "os.setuid(65534)\n"
        "with reading(pathlib.Path(sys.argv[1])) as db:\n"
        "    print(*db.execute('SELECT count(*) FROM audits').fetchone())"
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        command = [sys.executable, "-c", script, folder]
        with closing(open_log(Path(folder))) as log:
            record(log, "yes", audit=True)
            assert json.loads(subprocess.check_output(command)) == 1
        assert json.loads(subprocess.check_output(command)) == 1


def test_only_audits_are_fair_labels_and_disputed_ones_are_left_out(log, capsys):
    for number, decision, coin, answer in [
        (0, "yes", True, "no"),
        (1, "abstain", False, "yes"),
        (2, "abstain", True, "can't tell"),
        (3, "abstain", True, "yes"),
        (3, "abstain", True, "no"),
    ]:
        record(log, decision, number, audit=coin, name=f"{number}.png")
        answer_next(log, answer)
    record(log, "yes", 4, audit=True)
    assert [(own.photo.read_bytes(), own.answers, own.fair) for own in labelled(log.folder)] == [
        (png(0), {"answer": "no"}, True),
        (png(1), {"answer": "yes"}, False),
        (png(2), {"answer": "can't tell"}, True),
    ]
    told = capsys.readouterr().err
    assert "1 photos that nobody has answered" in told
    assert "decision 5 ('3.png'): no" in told
