"""`vlmcal label` as a command, and its page in a browser."""

import errno
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import urllib3
import uvicorn
from playwright.sync_api import expect, sync_playwright

from labeller import QUESTION, add_photos, label, number_of, open_session, rows_of, truth
from project import invoke
from vlmcal import Decider
from vlmcal.decider.encoding import Encoder, find_encoder
from vlmcal.decider.labelling import advice
from vlmcal.decider.labelling.learner import Learner
from vlmcal.decider.labelling.server import make_app

TOKEN = "a secret of some length"


@pytest.fixture
def folder(tmp_path):
    add_photos(tmp_path, range(40))
    return tmp_path


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def serving(session, load=None, token=None):
    """Without `load`, the encoder never arrives."""
    learner = Learner(session, load)
    app = make_app(session, learner, None, token)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        if load:
            learner.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
            learner.stop()


@contextmanager
def opened(browser, address, width=1200, **settings):
    page = browser.new_page(viewport={"width": width, "height": 740}, **settings)
    faults, asked = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
    page.goto(address)
    yield page
    assert (faults, page.evaluate("document.documentElement.scrollWidth")) == ([], width)
    assert [url for url in asked if not url.startswith(address)] == []
    page.close()


def shown(page):
    return page.get_by_alt_text("The photo to label").get_attribute("data-name")


def answers_in(folder):
    return [(row["image"].removeprefix("photos/"), row["answer"]) for row in rows_of(folder)]


def test_labelling_by_keyboard_with_undo_after_a_reload(browser, folder):
    with serving(open_session(folder)) as address, opened(browser, address) as page:
        expect(page.get_by_role("heading")).to_have_text(QUESTION)
        given = []
        for key, answer in (("y", "yes"), ("N", "no"), ("c", "can't tell")):
            given.append((shown(page), answer))
            page.keyboard.press(key)
            expect(page.get_by_role("status")).to_have_text(
                f"Saved \u201c{answer}\u201d for {given[-1][0]}"
            )
            assert answers_in(folder) == given
        with opened(browser, address) as other:
            assert (theirs := shown(other)) != shown(page)
            other.keyboard.press("y")
            expect(other.get_by_role("status")).to_contain_text("Saved")
        waiting = shown(page)
        page.reload()
        assert shown(page) == waiting
        page.keyboard.press("u")
        page.keyboard.press("u")
        expect(page.locator("#count")).to_have_text("2 labelled, 38 left.")
        assert (shown(page), answers_in(folder)) == (given[1][0], [given[0], (theirs, "yes")])
        expect(page.locator("#quality")).to_contain_text("Too early")
        expect(page.locator("#command")).to_contain_text("vlmcal fit ")


def test_the_next_photo_does_not_wait_for_the_disk_and_a_full_one_brings_it_back(
    browser, folder, monkeypatch
):
    def fill_up(_):
        go_on.wait(30)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    go_on = threading.Event()
    with serving(open_session(folder)) as address, opened(browser, address) as page:
        first = shown(page)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fill_up)
            page.keyboard.press("y")
            assert shown(page) != first
            expect(page.get_by_role("status")).to_have_text("Saving\u2026")
            go_on.set()
            expect(page.get_by_role("alert")).to_contain_text(f"was not saved for {first}")
        expect(page.get_by_role("alert")).to_contain_text("No space left on device")
        assert (shown(page), answers_in(folder)) == (first, [])
        page.keyboard.press("n")
        expect(page.get_by_role("status")).to_contain_text("Saved")
        expect(page.get_by_role("alert")).to_be_empty()
        assert answers_in(folder) == [(first, "no")]


def test_classes_on_a_phone_with_a_token_to_the_end_of_the_folder(browser, tmp_path, tiny_encoder):
    add_photos(tmp_path, range(24))
    photos, classes = tmp_path / "photos", ["<i>grey</i>", "red", "a very long class name" * 3]
    (photos / "<img src=x>&#.png").write_text("no photo")
    session = open_session(tmp_path, classes=classes)
    label(session, 21, lambda name: classes[number_of(name) % 2])
    session = open_session(tmp_path, classes=classes)
    with (
        serving(session, lambda: Encoder(find_encoder(str(tiny_encoder))), TOKEN) as address,
        opened(browser, address, 360, has_touch=True) as page,
    ):
        page.get_by_label("Access token").fill(TOKEN)
        page.get_by_role("button", name="Continue").tap()
        for left in (2, 1, 0):
            index = number_of(shown(page)) % 2
            if left:
                page.get_by_role("button", name=classes[index], exact=True).tap()
            else:
                page.keyboard.press(f"{index + 1}")
            expect(page.locator("#count")).to_contain_text(f"{24 - left} labelled")
        expect(page.locator("#frame")).to_have_text("No photo is left to label.")
        expect(page.locator("#quality")).to_contain_text("It gets 100% of photos", timeout=60_000)
        page.get_by_text("Skipped so far: 1").tap()
        expect(page.get_by_role("listitem")).to_contain_text("<img src=x>&#.png: not a JPEG")
    assert all(answer == classes[number_of(name) % 2] for name, answer in answers_in(tmp_path))


def test_a_photo_that_has_changed_since_it_was_read_is_skipped_and_not_shown(browser, folder):
    session = open_session(folder)
    first, second, _ = open_session(folder).photos_for("a")
    session.identify(first)
    shutil.copy(folder / "photos" / second, folder / "photos" / first)
    with serving(session) as address, opened(browser, address) as page:
        assert shown(page) == second
        expect(page.locator("#skipped")).to_contain_text(f"{first}: moved or changed")


def post(address, route, headers=None, **fields):
    return urllib3.request("POST", f"{address}/v1/{route}", json=fields, headers=headers)


def test_the_routes_need_the_token_and_tell_nothing_about_a_photo(folder):
    signed = {"Authorization": f"Bearer {TOKEN}"}
    with serving(open_session(folder), token=TOKEN) as address:
        photos = post(address, "next", signed, page="a").json()["photos"]
        assert [[*photo] for photo in photos] == [["name", "id"]] * 3
        for route in ("next", "label", "undo"):
            assert post(address, route, page="a", answer="yes", **photos[0]).status == 401
        for route in ("standing", f"photo?name={photos[0]['name']}"):
            assert urllib3.request("GET", f"{address}/v1/{route}").status == 401
        outside = urllib3.request("GET", f"{address}/v1/photo?name=../labels.csv", headers=signed)
        assert outside.status == 404
        for wrong in ({"answer": "maybe"}, {"id": "another"}, {"name": "../labels.csv"}):
            fields = photos[0] | {"answer": "yes"} | wrong
            assert post(address, "label", signed, page="a", **fields).status == 409
    assert rows_of(folder) == []


def test_labelling_goes_on_when_the_encoder_cannot_be_loaded(folder, capsys):
    session = open_session(folder)
    with serving(session, lambda: Encoder(find_encoder(str(folder / "photos")))) as address:
        warnings = []
        while not warnings:
            warnings = urllib3.request("GET", f"{address}/v1/standing").json()["warnings"]
        assert len(label(session, 3)) == 3
    assert "not ranked or measured, but labels are saved" in warnings[0]
    assert "config.json" in capsys.readouterr().err


def test_the_command_keeps_its_labels_when_killed_and_prints_a_fit_that_works(
    folder, tiny_encoder, monkeypatch
):
    flags = ["photos", "--question", QUESTION, "--out", "labels.csv", "--port", "0"]
    flags += ["--encoder", tiny_encoder, "--seed", "3", "--random-share", "50%"]
    command, given = [Path(sys.executable).parent / "vlmcal", "label", *flags], []
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(filter(None, (re.search(r"http://[\d.:]+", s) for s in server.stdout)))[
                0
            ]
            reply = post(address, "next", page="a")
            for _ in range(34):
                photo = reply.json()["photos"][0]
                given.append((photo["name"], truth(photo["name"])))
                reply = post(address, "label", page="a", answer=given[-1][1], **photo)
        finally:
            server.kill()
    assert answers_in(folder) == given
    reserved = open_session(folder, seed=3, share=0.5).order.is_reserved
    assert [row["drawn"] == "random" for row in rows_of(folder)] == [reserved(n) for n, _ in given]

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.chdir(folder)
    monkeypatch.setattr(uvicorn.Server, "run", interrupt)
    said = invoke("label", *flags).stdout
    assert "40 photos, 34 labelled" in said
    invoke(*shlex.split(said.partition("Next: vlmcal")[2]))
    assert Decider.load("decider").question == QUESTION


def test_the_random_yeses_that_the_page_asks_for_get_a_certificate(tmp_path, tiny_encoder):
    add_photos(tmp_path, range(240))
    session, said = open_session(tmp_path), ""
    while " 22 yes," not in said:
        assert label(session, 1)
        said = advice.guarantee(session.labels(), session.table.question, 0.25, session.left())
    flags = re.search(r"\((.*)\) takes about 22 random yeses", said)[1].split()
    command = shlex.split(advice.fit_command(session, str(tiny_encoder)))[1:]
    invoke(*command, *flags, "--out", tmp_path / "decider")
    assert Decider.load(tmp_path / "decider").promises == [("answer", "miss", 0.1)]


def test_bad_flags_get_a_clear_error_and_write_no_table(folder, monkeypatch):
    def refusal(*flags, photos="photos"):
        usual = ["--question", "Red?", "--out", "labels.csv", "--port", "0"]
        return invoke("label", photos, *usual, *flags, status=2).stderr

    monkeypatch.chdir(folder)
    (folder / "empty").mkdir()
    assert "is not a folder" in refusal(photos="nowhere")
    assert "holds no photos" in refusal(photos="empty")
    assert "ends in .csv" in refusal("--out", "labels.xlsx")
    assert "--question must have" in refusal("--question", " ")
    assert "--class early --class late" in refusal("--class", "early,late")
    assert "VLMCAL_TOKEN" in refusal("--host", "0.0.0.0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("--port", taken.getsockname()[1])
    assert not (folder / "labels.csv").exists()
