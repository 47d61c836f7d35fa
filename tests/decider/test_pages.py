"""The pages on which staff decide and review photos, in a browser."""

import io
import time
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from PIL import Image
from playwright.sync_api import expect

from logged import open_log, png, record, said
from project import invoke, write_table
from served import DESKTOP, PHONE, TOKEN, chromium, serving, sign_in, visiting
from tinted import is_blue, is_red
from vlmcal import Decider
from vlmcal.decider.log.database import reading
from vlmcal.decider.log.reviewing import Queue
from vlmcal.decider.promises import Promise

MARKUP = "<img src=x onerror=alert(1)>"
CLASSES = [MARKUP, "constructor", "error"]  # in order, and none may be taken for anything but text
expect.set_options(timeout=30_000)
each_width = pytest.mark.parametrize("viewport", [PHONE, DESKTOP], ids=["phone", "desktop"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def decider(tinted_quick):
    return Decider.load(tinted_quick / "decider")


def fitted(table, encoder, out, *flags):
    invoke("fit", table, "--question", "Which?", "--encoder", encoder, "--out", out, *flags)
    return Decider.load(out)


def choose(page, content, name="a.png"):
    page.set_input_files("#file", {"name": name, "mimeType": "image/png", "buffer": content})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, key, waiting):
    """Press the key once the page has a photo, of so many that wait."""
    expect(page.locator("#count")).to_have_text(f"{waiting} waiting")
    expect(page.locator("#choices button").first).to_be_enabled()
    page.keyboard.press(key)


def verdicts(log):
    with reading(log.folder) as db:
        return db.execute("SELECT * FROM verdicts").fetchall()


@each_width
def test_a_photo_is_taken_or_dropped_and_an_override_stays_in_sight(
    browser, decider, viewport, monkeypatch
):
    monkeypatch.setattr(decider, "promises", [Promise("answer", "accuracy", 0.9)])
    with serving(decider) as address, visiting(browser, address, viewport=viewport) as page:
        expect(page.get_by_role("heading")).to_have_text("Is it <b>red</b>?")
        verdict, warning = page.get_by_role("status"), page.get_by_role("alert")
        with page.expect_file_chooser() as asked:
            button(page, "Take a photo").click()
        asked.value.set_files(decider.folder.parent / "1.png")
        expect(verdict).to_contain_text("YesConfidence 9")
        page.get_by_text("Threshold", exact=True).click()
        for typed, words in [("100", "Needs a person"), ("5", "between 50 and 100"), ("50", "Yes")]:
            page.get_by_role("spinbutton").fill(typed)
            page.keyboard.press("Enter")
            expect(verdict).to_contain_text(words)
        page.get_by_text("Threshold", exact=True).click()
        page.evaluate(
            """bytes => {
                const dataTransfer = new DataTransfer();
                dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.png"));
                document.dispatchEvent(new DragEvent("drop", {dataTransfer}));
            }""",
            list(png(0)),
        )
        expect(verdict).to_contain_text("NoConfidence 9")
        expect(verdict).to_contain_text("At your threshold of 50%, with no guarantee")
        expect(warning).to_be_in_viewport()
        expect(warning).to_contain_text(
            "50% overrides the decider's ownIts guarantee does not hold"
        )
        button(page, "Use the decider's threshold").click()
        expect(verdict).to_contain_text("NoConfidence 9")
        expect(verdict).not_to_contain_text("guarantee")
        expect(warning).to_be_empty()

        Image.new("RGB", (24, 24)).save(black := io.BytesIO(), "PNG")
        choose(page, black.getvalue())
        expect(verdict).to_have_text(
            "Needs a personThis photo is unfamiliar. It shows almost nothing."
        )


def test_signing_in_is_remembered_and_loses_no_photo(browser, decider):
    with serving(decider, token=TOKEN) as address, visiting(browser, address) as page:
        choose(page, png(1))
        sign_in(page, "it\u2019s a secret")
        expect(page.get_by_role("alert")).to_contain_text("wrongIt has the character \u2019")
        sign_in(page, "it's a secret")
        expect(page.get_by_role("alert")).to_contain_text("That token is wrongType it again")
        sign_in(page, f" {TOKEN} ")
        expect(page.get_by_role("status")).to_contain_text("YesConfidence")
        page.reload()
        expect(page.get_by_role("heading")).to_have_text("Is it <b>red</b>?")

        page.route("**/v1/decide", lambda route: route.fulfill(status=401), times=1)
        choose(page, png(0))
        sign_in(page)
        expect(page.get_by_role("status")).to_contain_text("NoConfidence")


def test_an_error_names_the_file_and_what_to_do_and_offers_another_try(browser, decider):
    with serving(decider, most_bytes=10_000) as address, visiting(browser, address) as page:
        verdict = page.get_by_role("status")
        choose(page, bytes(10_001), "long" * 40)
        expect(verdict).to_contain_text("long” is too largeThe limit for a photo is 0.01 MB")
        choose(page, png(1)[:500], MARKUP)
        expect(verdict.locator("strong")).to_have_text(f"Could not read “{MARKUP}”")
        expect(verdict).to_contain_text("Copy or take it again")
        page.route("**/v1/decide", lambda route: route.abort(), times=1)
        with page.expect_file_chooser() as asked:
            button(page, "Try again").click()
        asked.value.set_files(decider.folder.parent / "1.png")
        expect(verdict).to_contain_text("Could not check “1.png”The server cannot be reached")
        button(page, "Try again").click()
        expect(verdict).to_contain_text("YesConfidence")


@each_width
def test_staff_review_by_key_or_touch_and_undo(browser, decider, tmp_path, viewport):
    log = open_log(tmp_path, decider)
    for number, decision in enumerate(["yes", "abstain", "no"]):
        record(log, decision, number, audit=decision != "abstain")
    with (
        serving(decider, log, token=TOKEN) as address,
        visiting(browser, address, "review", viewport) as page,
    ):
        sign_in(page)
        expect(page.get_by_role("heading")).to_have_text("Is it <b>red</b>?")
        expect(button(page, "Undo")).to_be_disabled()
        press(page, "Y", 3)
        for shown in (page.get_by_role("img"), button(page, "Can't tell"), button(page, "Undo")):
            expect(shown).to_be_in_viewport(ratio=1)
        press(page, "Control+c", 2)
        press(page, "u", 2)
        expect(page.get_by_role("status")).to_contain_text("withdrawn")
        assert verdicts(log) == []
        (button(page, "No").tap if viewport is PHONE else button(page, "No").click)()
        press(page, "c", 2)
        press(page, "y", 1)
        expect(page.get_by_role("status")).to_contain_text("Nothing to review")
        assert verdicts(log) == [
            (1, "answer", "no"),
            (2, "answer", "can't tell"),
            (3, "answer", "yes"),
        ]
        button(page, "Undo").click()
        button(page, "No").click()
        expect(page.get_by_role("status")).to_contain_text("Nothing to review")
        assert verdicts(log)[2] == (3, "answer", "no")


def test_a_closed_tab_gives_its_photo_to_another_person(browser, decider, tmp_path):
    log = open_log(tmp_path, decider)
    record(log, "abstain", audit=False)
    with serving(decider, log) as address, visiting(browser, address, "health") as first:
        tab = first.context.browser.new_context().new_page()
        tab.goto(f"http://{address}/review")
        expect(button(tab, "Yes")).to_be_enabled()
        first.goto(f"http://{address}/review")
        expect(first.get_by_role("status")).to_contain_text("Others are looking")
        tab.close(run_before_unload=True)
        expect(button(first, "Yes")).to_be_enabled()
        tab.context.close()


def test_an_open_tab_keeps_its_photo(browser, decider, tmp_path, monkeypatch):
    monkeypatch.setattr("vlmcal.decider.log.routes.LEASE_SECONDS", 0.3)
    log = open_log(tmp_path, decider)
    record(log, "abstain", audit=False)
    with (
        serving(decider, log) as address,
        visiting(browser, address, "review") as page,
        page.expect_response("**/lease") as renewed,
    ):
        expect(button(page, "Yes")).to_be_enabled()
    assert (renewed.value.request.method, renewed.value.status) == ("PUT", 204)


def test_an_answer_that_was_not_saved_is_never_passed_over(browser, decider, tmp_path):
    log = open_log(tmp_path, decider)
    for number in range(3):
        record(log, "abstain", number, audit=False)
    with reading(tmp_path) as db:
        (last,) = db.execute("SELECT photo FROM reviews WHERE decision = 3").fetchone()
    (tmp_path / "photos" / last).write_bytes(b"damaged")
    with serving(decider, log) as address, visiting(browser, address, "review") as page:
        notes = page.get_by_role("status")
        page.route("**/verdict", lambda route: route.abort(), times=1)
        press(page, "n", 3)
        expect(notes).to_contain_text("Your answer was not savedThe server cannot be reached")
        button(page, "Try again").click()
        press(page, "x", 2)
        with patch(
            "vlmcal.decider.log.reviewing.time", SimpleNamespace(time=lambda: time.time() + 999)
        ):
            assert Queue(log).take()
        press(page, "y", 2)
        expect(notes).to_contain_text("This photo cannot be shown")
        expect(notes).to_contain_text("Your answer was not savedSomeone else has taken over")
        expect(button(page, "Yes")).to_be_disabled()
        button(page, "Can't tell").click()
        expect(notes).to_contain_text("Nothing to review")
        assert verdicts(log) == [(1, "answer", "no"), (3, "answer", "can't tell")]


def test_classes_are_decided_and_reviewed_as_text(browser, tinted_quick, tiny_encoder, tmp_path):
    labels = [(tinted_quick / f"{n}.png", CLASSES[is_red(n) or 2 * is_blue(n)]) for n in range(120)]
    write_table(tmp_path / "labels.csv", labels, ["image", "answer"])
    decider = fitted(tmp_path / "labels.csv", tiny_encoder, tmp_path / "decider", "--classes")
    log = open_log(tmp_path / "log", decider, audit_share=1)
    with serving(decider, log) as address, visiting(browser, address) as page:
        for number, name in enumerate(CLASSES):
            choose(page, png(number))
            expect(page.locator("#answers strong")).to_have_text(name)
            expect(page.locator("#answers p")).to_contain_text(f"{name} 9")
        page.get_by_role("link", name="Review").click()
        button(page, MARKUP).click()
        press(page, "3", 2)
        press(page, "x", 1)
    assert verdicts(log) == [(1, "answer", MARKUP), (2, "answer", "error")]
    with reading(log.folder) as db:
        kept = db.execute("SELECT p_yes, probabilities ->> '$.error' FROM outcomes").fetchall()[2]
    assert kept == (None, pytest.approx(decider.decide(png(2)).confidence))


def test_several_tasks_are_asked_one_by_one(browser, tinted_quick, tiny_encoder, tmp_path):
    flags = ["--task", "blue", "--task", "red", "--chain", "red", "blue"]
    decider = fitted(tinted_quick / "labels.csv", tiny_encoder, tmp_path / "decider", *flags)
    log = open_log(tmp_path / "log", decider, audit_share=1)
    record(log, said("no", tasks={"red": said("abstain"), "blue": said("no")}), audit=False)
    with serving(decider, log) as address, visiting(browser, address) as page:
        choose(page, png(0))
        expect(page.locator("#answers .card")).to_contain_text(["blueDoes not apply", "redNo"])
        page.get_by_role("link", name="Review").click()
        for key, task in [("y", "red"), ("u", "blue"), ("y", "red"), ("c", "blue")]:
            expect(page.locator("#task")).to_have_text(f"Answer for: {task}")
            press(page, key, 2)
        press(page, "n", 1)
        expect(page.get_by_role("status")).to_contain_text("Nothing to review")
    assert verdicts(log) == [(1, "blue", "can't tell"), (1, "red", "yes"), (2, "red", "no")]
