import json
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from audited import CANT_TELL, DAY, LOST, NOW, RIGHT, WAITING, WRONG, Row, drawn, spread, write
from logged import answer_next, described, open_log, record
from project import invoke
from vlmcal import Decider, accuracy_bounds
from vlmcal.decider.monitoring.measures import unfamiliar_rises
from vlmcal.decider.promises import Promise

HOLDS, BROKEN, UNPROVEN = "holds", "broken", "not enough audits yet"
ACCURACY, MISS = ("answer", "accuracy", 0.9), ("answer", "miss", 0.1)
GOOD, BAD = spread(400, 25), spread(400, 4)  # accuracies of 0.96 and 0.75
UNAUDITED, DARK = Row("yes"), Row("abstain", unfamiliar="dark")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    """The logs are dated from when the tests were collected, which can be an hour ago."""
    monkeypatch.setattr("vlmcal.cli.monitor.time", SimpleNamespace(time=lambda: NOW))


def report(log, *flags):
    done = invoke("monitor", log, "--json", *flags, status=None)
    found = json.loads(done.stdout)
    assert done.exit_code == (found["status"] == BROKEN)
    return found


def first(log, *flags):
    return report(log, *flags)["deciders"][0]


def verdicts(log, *flags):
    return [(own["status"], own["cause"]) for own in first(log, *flags)["promises"]]


def text(log):
    return " ".join(invoke("monitor", log, status=None).stdout.split())


def counts(measure):
    return measure["errors"], measure["audited"], measure["missing"]


def date(days_ago):
    return datetime.fromtimestamp(NOW - days_ago * DAY).isoformat()


@pytest.mark.parametrize(
    ("rows", "verdict", "words"),
    [
        (GOOD, (HOLDS, "shown"), "Accuracy at least 90%: holds"),
        (BAD, (BROKEN, "lately"), "Next step: Have a person check the answers given since"),
        (BAD + BAD + GOOD, (BROKEN, "on average"), "judge it afresh with --since"),
        ([RIGHT] * 30, (UNPROVEN, "few audits"), "With no error, it takes about"),
        (spread(60, 6), (UNPROVEN, "falls short"), "could be chance"),
        ([UNAUDITED] * 500, (UNPROVEN, "few audits"), "no answered audits"),
        ([Row("abstain", "yes")] * 500, (UNPROVEN, "few audits"), "no answered audits"),
        ([Row("yes", WAITING)] * 500, (UNPROVEN, "few audits"), "Answer the photos in the review"),
    ],
    ids=["good", "bad", "bad before", "few", "short", "unaudited", "deferred", "waiting"],
)
def test_each_promise_has_a_verdict_with_its_reason(log, rows, verdict, words):
    assert verdicts(write(log, rows)) == [verdict]
    assert words in text(log)


def test_the_forecast_of_audits_is_about_right(log):
    more = first(write(log, [RIGHT] * 30))["promises"][0]["more_audits"]
    assert verdicts(write(log, [RIGHT] * (more - 2)))[0][0] == UNPROVEN
    assert verdicts(write(log, [RIGHT] * 2))[0][0] == HOLDS


def test_a_log_that_a_server_is_writing_is_counted_by_hand(log):
    server = open_log(log)
    said = ["yes", "yes", "no", "no", "no", "abstain", "abstain", "no", "yes"]
    for number, decision in enumerate(said):
        record(server, decision, number, audit=True)
    record(server, "abstain", 20, audit=False)
    record(server, "no", 21, audit=False)
    for answer in ["yes", "no", "yes", "no", "no", "yes", "no", CANT_TELL]:
        answer_next(server, answer)
    own = first(log)
    server.close()
    assert (own["decisions"], own["deferred"]) == (11, 3)
    assert own["audits"] == {
        "answered": 7,
        "waiting": 1,
        "overdue": 0,
        "cant_tell": 1,
        "expired": 0,
    }
    # Deferred audits are among the true yeses and noes, and an unclear no may be a miss.
    assert list(map(counts, own["measures"])) == [(2, 5, 1), (1, 3, 1), (1, 4, 0)]
    assert [m["share"] for m in own["measures"]] == pytest.approx([3 / 5, 1 / 3, 1 / 4])


def test_a_deferred_photo_that_was_no_audit_is_not_counted(log):
    write(
        log,
        [Row("no", "yes")] * 100 + [Row("abstain", "yes", audit=False)] * 2000,
        described(promises=[MISS]),
    )
    assert verdicts(log) == [(BROKEN, "lately")]
    assert counts(first(log)["measures"][1]) == (100, 100, 0)


def test_the_bounds_are_the_librarys_and_promises_share_delta(tmp_path):
    correct = [row == RIGHT for row in GOOD]
    for promises in ([ACCURACY], [ACCURACY, MISS, ("answer", "false_alarm", 0.5)]):
        log = write(tmp_path / str(len(promises)), GOOD, described(promises=promises))
        found, (low, high) = (
            first(log)["measures"][0],
            accuracy_bounds(correct, 0.1 / len(promises)),
        )
        assert (found["low"], found["high"]) == pytest.approx((low[-1], high[-1]))


def test_misses_and_false_alarms_are_judged_apart(log):
    rows = spread(3000, 30, Row("no", "yes"), Row("no", "no"))
    write(log, rows, described(promises=[ACCURACY, MISS, ("answer", "false_alarm", 0.05)]))
    assert [status for status, _ in verdicts(log)] == [HOLDS, BROKEN, HOLDS]
    assert report(log)["status"] == BROKEN


def test_a_late_drop_first_takes_back_holds_then_breaks_and_at_last_clears(log):
    write(log, GOOD * 5, days=(20, 10))
    assert verdicts(write(log, spread(120, 5), days=(10, 9))) == [(UNPROVEN, "errors rose")]
    assert verdicts(write(log, spread(180, 5), days=(9, 8))) == [(BROKEN, "lately")]
    own = first(log)
    assert own["measures"][0]["low"] > 0.9  # the average still hides it
    assert own["promises"][0]["breaches"][0]["began"] == pytest.approx(NOW - 10 * DAY, abs=DAY / 2)
    assert verdicts(write(log, [RIGHT] * 20, days=(8, 7))) == [(BROKEN, "lately")]
    assert verdicts(write(log, GOOD, days=(7, 0))) == [(HOLDS, "shown")]
    assert "Accuracy: an alarm cleared on" in text(log)


@pytest.mark.parametrize(
    ("kind", "usual", "error"),
    [("miss", RIGHT, Row("no", "yes")), ("false_alarm", Row("no", "no"), WRONG)],
)
def test_a_late_rise_breaks_a_limit(log, kind, usual, error):
    rows = spread(2000, 100, error, usual) + spread(100, 4, error, usual)
    write(log, rows, described(promises=[("answer", kind, 0.05)]))
    assert verdicts(log) == [(BROKEN, "lately")]


def test_a_fall_that_stays_well_within_the_promise_is_no_alarm(log):
    assert verdicts(write(log, [RIGHT] * 2000 + GOOD * 2)) == [(HOLDS, "shown")]


def test_after_another_alarm_only_later_audits_vouch_for_a_promise(log):
    decider = described(promises=[MISS])
    write(log, spread(1000, 2, Row("no", "no")), decider, days=(9, 2))
    assert verdicts(write(log, [WRONG] * 20, decider, days=(2, 1))) == [(UNPROVEN, "another alarm")]
    assert verdicts(write(log, spread(200, 2), decider, days=(1, 0))) == [(HOLDS, "shown")]
    assert "False alarms have risen" in text(log)


def test_without_a_promise_a_decider_is_compared_with_its_own_past(log):
    write(log, spread(1000, 5), described(delta=None))
    assert report(log)["status"] == "no promise"
    assert "makes no promise" in text(log)
    assert "fallen" not in text(log)
    write(log, spread(200, 2), described(), days=(0.001, 0))
    assert "WARNING Accuracy has fallen" in text(log)
    assert report(log)["status"] == "no promise"


@pytest.mark.parametrize(
    ("skipped", "state"), [(CANT_TELL, "cant_tell"), (LOST, "expired"), (WAITING, "overdue")]
)
def test_skipping_the_hard_photos_never_makes_a_promise_hold(log, skipped, state):
    write(log, spread(1000, 5, Row("yes", skipped)), days=(2, 1))
    assert verdicts(log) == [(UNPROVEN, "missing audits")]
    own = first(log)
    assert own["audits"][state] >= 199
    assert own["measures"][0]["low"] < 0.8 < own["measures"][0]["share"] == 1


def test_nor_does_skipping_them_within_the_hour(log):
    write(log, spread(1000, 5, Row("yes", WAITING)), days=(0.01, 0))
    assert verdicts(log)[0][0] == UNPROVEN


def test_nor_skipping_them_of_late(log):
    write(log, GOOD * 5 + spread(150, 5, Row("yes", CANT_TELL)))
    assert first(log)["measures"][0]["low"] > 0.9
    assert verdicts(log) == [(UNPROVEN, "missing audits")]


def test_an_unanswered_no_could_be_a_miss_and_an_unanswered_yes_cannot(log):
    decider = described(promises=[MISS])
    write(log, spread(300, 2, Row("yes", LOST)), decider, days=(2, 1))
    assert verdicts(log) == [(HOLDS, "shown")]
    write(log, [Row("no", LOST)] * 12, decider, days=(1, 0))
    assert verdicts(log) == [(UNPROVEN, "missing audits")]


def test_missing_audits_neither_hide_a_broken_promise_nor_break_one(log):
    write(log, [row for answered in BAD[:200] for row in (answered, *[Row("yes", LOST)] * 5)])
    assert verdicts(log)[0][0] == BROKEN
    other = write(log.with_name("other"), GOOD + [Row("yes", LOST)] * 2000)
    assert verdicts(other)[0][0] == UNPROVEN


def test_a_queue_that_waits_changes_nothing_until_it_is_overdue(log, monkeypatch):
    before = first(write(log, GOOD, days=(2, 0.05)))["measures"][0]
    write(log, [Row("yes", WAITING)] * 300, days=(0.05, 0.01))
    # Two people are at work, so that some answers overtake others.
    write(log, [RIGHT] * 3, days=(0.01, 0))
    assert first(log)["measures"][0]["low"] == before["low"]
    assert verdicts(log) == [(HOLDS, "shown")]
    monkeypatch.setattr("vlmcal.cli.monitor.time.time", lambda: NOW + 4 * DAY)
    assert verdicts(log) == [(UNPROVEN, "missing audits")]
    assert "Overdue audits: 300" in text(log)


def test_a_queue_waits_over_a_weekend_but_no_longer(log, monkeypatch):
    write(write(log, GOOD, days=(5, 2.8)), [Row("yes", WAITING)] * 300, days=(2.8, 0))
    assert verdicts(log) == [(HOLDS, "shown")]
    monkeypatch.setattr("vlmcal.cli.monitor.time.time", lambda: NOW + DAY)
    assert verdicts(log) == [(UNPROVEN, "missing audits")]


@pytest.mark.parametrize(
    ("later", "share", "words"),
    [
        (UNAUDITED, 0.0001, "last 30 days"),
        (UNAUDITED, 0, "Audits are switched off"),
        (RIGHT._replace(own_threshold=0.5), 0.1, "last 30 days"),
    ],
)
def test_old_audits_are_no_evidence_about_today(log, later, share, words):
    write(log, GOOD, days=(100, 90))
    write(log, [later] * 100, days=(90, 0.2), share=share)
    assert verdicts(log) == [(UNPROVEN, "stale audits")]
    assert words in text(log)
    assert verdicts(write(log, [RIGHT] * 25, days=(0.2, 0.1))) == [(UNPROVEN, "stale audits")]
    assert verdicts(write(log, [RIGHT] * 60, days=(0.1, 0))) == [(HOLDS, "shown")]


def test_a_trickle_of_audits_is_no_evidence_either(log):
    write(write(log, GOOD, days=(100, 90)), [RIGHT] * 30, days=(90, 0))
    assert verdicts(log) == [(UNPROVEN, "stale audits")]


def test_switching_audits_off_takes_back_holds_at_once(log):
    write(write(log, GOOD, days=(2, 1)), [UNAUDITED], days=(1, 0), share=0)
    assert verdicts(log) == [(UNPROVEN, "stale audits")]


def test_after_a_rise_in_unfamiliar_photos_only_later_audits_vouch(log):
    write(write(log, GOOD, days=(3, 2)), spread(200, 4, DARK, UNAUDITED), days=(2, 1))
    assert verdicts(log) == [(UNPROVEN, "another alarm")]
    assert report(log)["next_step"].startswith("Look for what changed")
    assert verdicts(write(log, spread(200, 4, DARK), days=(1, 0))) == [(HOLDS, "shown")]


def test_a_silent_log_warns(log):
    assert "Check that the server runs" in report(write(log, GOOD, days=(20, 10)))["next_step"]


def test_audits_are_in_the_order_of_the_decisions_times(log):
    write(write(log, BAD, days=(1, 0)), GOOD * 10, days=(9, 1))
    assert verdicts(log) == [(BROKEN, "lately")]


def test_decisions_at_a_callers_threshold_say_nothing_of_a_promise(log):
    write(log, [RIGHT._replace(own_threshold=0.99)] * 400, days=(3, 2))
    assert verdicts(log)[0][0] == UNPROVEN
    write(log, GOOD + [WRONG._replace(own_threshold=0.0)] * 400)
    assert verdicts(log) == [(HOLDS, "shown")]
    assert "Decisions at a caller's own threshold: 800" in text(log)


def test_a_day_of_auditing_everything_does_not_outweigh_months_of_auditing_little(log):
    write(log, spread(120, 6), days=(90, 1), share=0.01)
    write(log, [RIGHT] * 2000, days=(1, 0), share=1)
    accuracy = first(log)["measures"][0]
    assert accuracy["share"] == pytest.approx((100 * 100 + 2000) / (120 * 100 + 2000))
    assert verdicts(log)[0][0] == UNPROVEN


@pytest.mark.parametrize("runs", [[(20, 0.05), (2000, 1)], [(2000, 0.5), (10, 0.05)]])
def test_the_audit_share_can_be_raised_and_lowered(log, runs):
    for day, (audits, share) in enumerate(runs):
        write(log, spread(audits, 50), days=(2 - day, 1 - day), share=share)
    assert verdicts(log) == [(HOLDS, "shown")]


def test_one_photo_is_one_audit(log):
    write(log, [Row("yes", LOST, photo="same")] + [RIGHT._replace(photo="same")] * 999)
    assert counts(first(log)["measures"][0]) == (0, 1, 0)
    assert "Audits that repeat an earlier photo: 999" in text(log)
    write(log, GOOD + [WRONG._replace(photo="other")] * 1000, days=(0.001, 0))
    assert verdicts(log) == [(HOLDS, "shown")]


def test_each_task_of_a_chain_has_its_own_figures(log):
    def row(*words):
        return Row(*(dict(zip(("car", "dent"), words[at : at + 2], strict=False)) for at in (0, 2)))

    rows = [row("yes", "no", "yes", "no")] * 6 + [row("yes", "no", "yes", "yes")] * 3
    rows += [row("no", "skipped", "no")] * 10 + [row("no", "skipped", "yes", "yes")]
    promises = [("car", "accuracy", 0.9), ("dent", "accuracy", 0.9)]
    write(
        log, rows * 30, described(tasks=["car", "dent"], chain=["car", "dent"], promises=promises)
    )
    own = first(log)
    assert [status for status, _ in verdicts(log)] == [HOLDS, BROKEN]
    assert [counts(own["measures"][at]) for at in (0, 3, 4)] == [
        (30, 600, 0),
        (90, 270, 0),
        (90, 120, 0),
    ]
    assert own["audits"]["answered"] == 600
    for words in (
        "Accuracy of 'dent' at least 90%: broken",
        "'dent' was skipped: 30",
        "not apply: 300",
    ):
        assert words in text(log)


def test_a_task_without_a_promise_is_named(log):
    write(log, GOOD, described(tasks=["car", "dent"], promises=[("car", "accuracy", 0.9)]))
    assert "makes no promise for 'dent'" in text(log)


def test_classes_have_an_accuracy_and_errors_by_class(log):
    rows = [Row("a", "a")] * 20 + [Row("b", "b")] * 8 + [Row("a", "yes"), Row("abstain", "yes")]
    write(log, rows * 20, described(answers=["a", "b", "yes"], promises=[ACCURACY]))
    found = {(m["kind"], m["answer"]): counts(m)[:2] for m in first(log)["measures"]}
    assert found["accuracy", None] == (20, 580)
    assert (found["miss", "yes"], found["false_alarm", "a"]) == ((20, 40), (20, 200))
    assert verdicts(log) == [(HOLDS, "shown")]
    assert "Misses of 'yes' 40 50.0%" in text(log)


def test_a_refitted_decider_has_its_own_figures_and_sets_the_exit_status(log):
    old, new = (described(letter * 12, [ACCURACY]) for letter in "ab")
    write(log, BAD, old, days=(9, 5))
    assert report(write(log, [], new, days=(5, 5)))["status"] == BROKEN  # it may not have started
    found = report(write(log, GOOD, new, days=(5, 1)))
    assert found["status"] == HOLDS
    shown = [(own["id"][0], own["in_service"], own["status"]) for own in found["deciders"]]
    assert shown == [("b", True, HOLDS), ("a", False, BROKEN)]
    assert "Have a person check" not in text(log)
    assert report(write(log, [], old, days=(0.5, 0)))["status"] == BROKEN


def test_two_deciders_can_serve_at_once_until_one_falls_silent(log):
    bad, good = (described(letter * 12, [ACCURACY]) for letter in "ab")
    write(write(log, BAD, bad, days=(9, 3)), GOOD, good, days=(8, 2.5))
    assert report(log)["status"] == BROKEN
    assert report(write(log, GOOD, good, days=(8, 0)))["status"] == HOLDS


@pytest.mark.parametrize(
    ("rows", "warns"),
    [
        (spread(2000, 50, DARK, UNAUDITED) + spread(200, 4, DARK, UNAUDITED), True),
        (spread(3000, 100, DARK, UNAUDITED) + spread(3000, 12, DARK, UNAUDITED), True),
        (spread(200, 4, DARK, UNAUDITED), True),
        (spread(200, 4, DARK, UNAUDITED) + spread(1000, 50, DARK, UNAUDITED), False),
        ([DARK] * 3 + [UNAUDITED] * 5, False),
    ],
    ids=["rise", "small rise", "from the first day", "over", "too few"],
)
def test_unfamiliar_photos_warn_with_no_labels(log, rows, warns):
    assert ("WARNING Many photos are unlike" in text(write(log, rows, share=0))) == warns
    assert report(log)["status"] == UNPROVEN


def test_a_million_photos_a_little_over_the_guards_share_raise_no_alarm():
    chances = np.repeat([0.055, 0.2], [1_000_000, 1000])
    flagged = pl.Series(np.random.default_rng(0).random(len(chances)) < chances)
    decisions = pl.select(time=pl.int_range(len(chances)), unfamiliar=pl.when(flagged).then(1))
    (alarm,) = unfamiliar_rises(decisions)
    assert alarm.raised > 1_000_000


@pytest.mark.parametrize(
    ("days", "unit", "periods"),
    [
        (0.5, "hour", (12, 13)),
        (10, "day", (10, 11)),
        (70, "week", (10, 11)),
        (365, "month", (12, 13)),
    ],
)
def test_the_periods_suit_the_span_and_add_up(log, days, unit, periods):
    own = first(write(log, drawn(0, 1000, 0.9, share=0.5), days=(days, 0)))
    assert own["unit"] == unit
    assert len(own["periods"]) in periods
    for key in ("decisions", "deferred", "unfamiliar"):
        assert sum(period[key] for period in own["periods"]) == own[key] > 0
    for measure in own["measures"]:
        assert sum(period["errors"] for period in measure["periods"]) == measure["errors"] > 0
    assert max(map(len, invoke("monitor", log, status=None).stdout.splitlines())) <= 80


def test_days_begin_at_midnight_on_this_machines_clock(log, monkeypatch):
    server = open_log(log, keep_days=100_000)
    for moment in ("2026-03-01T18:14Z", "2026-03-01T18:16Z", "2026-03-03T12:00Z"):
        record(server, "yes", audit=False, at=datetime.fromisoformat(moment).timestamp())
    server.close()
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "NPT-5:45")
        time.tzset()
        starts = [period["start"] for period in first(log)["periods"]]
    time.tzset()
    assert starts == ["2026-03-01", "2026-03-02", "2026-03-03"]


def test_since_leaves_a_lapse_out_and_says_so(log):
    write(write(log, [Row("yes", LOST)] * 500, days=(9, 5)), GOOD, days=(5, 0))
    assert verdicts(log) == [(UNPROVEN, "missing audits")]
    assert verdicts(log, "--since", date(5)) == [(HOLDS, "shown")]
    assert "are left out" in invoke("monitor", log, "--since", date(5)).stdout
    assert "Give an earlier date" in invoke("monitor", log, "--since", date(-1), status=2).stderr
    assert "is not a date" in invoke("monitor", log, "--since", "May", status=2).stderr


def test_an_empty_log_says_so(log):
    assert report(write(log, []))["status"] == UNPROVEN
    assert "No decisions yet" in text(log)


def test_what_is_no_readable_log_gives_status_2_and_is_left_alone(log):
    assert "holds no log" in invoke("monitor", log, status=2).stderr
    assert not log.exists()
    file = write(log, GOOD) / "log.sqlite"
    whole = file.read_bytes()
    assert report(log)["status"] == HOLDS
    assert file.read_bytes() == whole
    db = sqlite3.connect(file)
    db.execute("PRAGMA user_version = 99")
    db.close()
    assert "Upgrade vlmcal" in invoke("monitor", log, status=2).stderr
    for damaged in (whole[: len(whole) // 2], b"not a database" * 100, b""):
        file.write_bytes(damaged)
        assert "log.sqlite" in invoke("monitor", log, status=2).stderr


def test_users_text_cannot_steer_the_terminal(log):
    name = "\x1b[2J[bold]\nStatus: holds"
    write(log, [Row(name, name)], described(question=name, answers=[name, "b"]))
    shown = invoke("monitor", log).stdout
    assert "\x1b" not in shown
    assert "\nStatus: holds" not in shown
    assert r"\x1b[2J[bold]" in shown


def test_audits_of_the_photos_that_it_was_fitted_on_show_nothing(log, tinted_quick):
    decider = Decider.load(tinted_quick / "decider")
    decider.promises = [Promise("answer", "accuracy", 0.8)]
    with closing(open_log(log, decider)) as opened:
        for number in (*range(1, 120, 2), 501):  # only the last is new
            record(opened, "yes", number, audit=True, at=NOW - 200 + number / 10)
            answer_next(opened, "yes")
    assert (report(log)["status"], first(log)["audits"]["answered"]) == (UNPROVEN, 1)
    assert "Audits of photos that it was fitted on: 60" in text(log)


def test_a_limit_that_is_kept_by_deferring_says_so_and_dates_the_refit(log):
    rows = [Row("no", "no")] * 200 + [RIGHT] * 10 + [Row("abstain", "yes", unfamiliar="dark")] * 60
    found = report(write(log, rows, described(promises=[MISS])))
    (own,) = found["deciders"]
    assert [(m["audited"], m["deferred"]) for m in own["measures"]] == [
        (210, 0),
        (70, 60),
        (200, 0),
    ]
    (kept,) = (f for f in own["findings"] if f["headline"] == "Misses at most 10%: holds")
    assert "left 60 of those undecided" in kept["detail"]
    first_dark = datetime.fromtimestamp(np.linspace(NOW - 2 * DAY, NOW, 272)[211])
    assert found["next_step"].endswith(f"--since '{first_dark:%Y-%m-%d %H:%M}'.")
