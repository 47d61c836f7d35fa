"""A server that keeps a log, as callers and staff meet it over HTTP."""

import io
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pillow_heif
import pytest
import urllib3
import uvicorn
from fastapi.testclient import TestClient
from PIL import Image
from pydicom.data import get_testdata_file

from logged import open_log, png, record
from project import invoke
from served import TOKEN, post, serving
from vlmcal import Decider
from vlmcal.data.images import load_image
from vlmcal.decider.log.database import reading
from vlmcal.decider.log.labels import labelled
from vlmcal.decider.request_guard import Limits
from vlmcal.decider.server import make_app

YES = {"answers": {"answer": "yes"}}


@pytest.fixture(scope="module")
def decider(tinted_quick):
    return Decider.load(tinted_quick / "decider")


@contextmanager
def client_of(decider, log, token=None):
    with TestClient(make_app(decider, Limits(token), log), "http://127.0.0.1") as client:
        yield client


def send(client, content, name="a.png", **fields):
    return client.post("/v1/decide", files={"photo": (name, content)}, data=fields)


def take(client):
    return client.post("/v1/review/next").json()["ticket"]


def rows(folder, query):
    with reading(folder) as db:
        return db.execute(query).fetchall()


def test_without_a_log_nothing_is_kept(decider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with client_of(decider, None) as client, patch("tempfile.TemporaryFile", side_effect=OSError):
        assert "id" not in send(client, png(1), threshold="1").json()
        assert send(client, png(1) + bytes(2_000_000)).status_code == 200
        about = client.get("/v1/decider").json()
        missing = [client.get("/review"), client.get("/monitor"), client.post("/v1/review/next")]
    assert [own.status_code for own in missing] == [404] * 3
    assert (about["id"], about["log"], list(tmp_path.iterdir())) == (decider.id, False, [])


def test_the_log_holds_what_callers_were_told_and_nothing_else(decider, tmp_path):
    with client_of(decider, open_log(tmp_path, decider)) as client:
        assert send(client, b"not a photo").status_code == 422
        told = [
            send(client, png(1), **f).json() for f in ({}, {"threshold": 0.9}, {"threshold": 1})
        ]
    assert told[0] == decider.decide(png(1)) | {"image": "a.png", "id": told[0]["id"]}
    assert all(re.fullmatch("[0-9a-f]{32}", own["id"]) for own in told)
    assert rows(
        tmp_path,
        "SELECT id, decider, said, reason, p_yes, own_threshold FROM decisions "
        "JOIN outcomes ON decision = number ORDER BY number",
    ) == [
        (own["id"], decider.id, *said, own["p_yes"], threshold)
        for own, said, threshold in zip(
            told,
            [("yes", None), ("yes", None), ("abstain", "unsure")],
            [None, None, 1],
            strict=True,
        )
    ]


def test_a_caller_fetches_the_verdict_by_the_decisions_id(decider, tmp_path):
    with client_of(decider, open_log(tmp_path, decider, audit_share=0)) as client:
        decided = send(client, png(0)).json()["id"]
        deferred = send(client, png(1), threshold=1).json()["id"]
        assert client.get(f"/v1/verdicts/{decided}").json()["status"] == "not_queued"
        assert client.get(f"/v1/verdicts/{deferred}").json()["status"] == "waiting"
        route = f"/v1/review/{take(client)}/verdict"
        for wrong in ({}, {"answers": {}}, {"answers": {"answer": "abstain"}}):
            assert client.put(route, json=wrong).status_code == 422
        assert client.put(route, content=bytes(1_000_001)).status_code == 413
        assert client.put(f"/v1/review/{deferred}/verdict", json=YES).status_code == 409
        assert client.put(route, json=YES).status_code == 204
        found = client.get(f"/v1/verdicts/{deferred}").json()
        assert client.get(f"/v1/verdicts/{'0' * 32}").status_code == 404
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", found.pop("time"))
    assert found == {"id": deferred, "status": "answered", "verdict": "yes"} | YES


def test_staff_get_the_same_bytes_for_an_audit_as_for_a_deferred_photo(decider, tmp_path):
    def seen_by_staff(decision, coin):
        log = open_log(tmp_path / f"{decision}-{coin}", decider)
        known = record(log, decision, audit=coin, name=f"{decision}.png")
        with client_of(decider, log) as client:
            replies = [client.post("/v1/review/next")]
            ticket = replies[0].json()["ticket"]
            replies += [
                client.get(f"/v1/review/{ticket}/photo"),
                client.get(f"/v1/verdicts/{ticket}"),
                client.get(f"/v1/verdicts/{known}"),
                client.put(f"/v1/review/{ticket}/verdict", json=YES),
                client.delete(f"/v1/review/{ticket}/verdict"),
            ]
        return [
            (r.status_code, r.headers, re.sub(b"[0-9a-f]{32}", b"", r.content)) for r in replies
        ]

    deferred = seen_by_staff("abstain", False)
    assert [status for status, *_ in deferred] == [200, 200, 404, 200, 204, 204]
    for decision in ("yes", "no", "abstain"):
        assert seen_by_staff(decision, True) == deferred


def test_every_kind_of_photo_is_shown_as_a_jpeg_of_its_pixels_alone(decider, tmp_path):
    pillow_heif.register_heif_opener()
    script, uploads = b"<script>alert(1)</script>", []
    for kind in ("TIFF", "HEIF", "GIF", "JPEG"):
        Image.linear_gradient("L").convert("RGB").save(file := io.BytesIO(), kind, comment=script)
        uploads.append(file.getvalue())
    uploads.append(Path(get_testdata_file("CT_small.dcm", download=False)).read_bytes())
    assert script in uploads[2]
    with client_of(decider, open_log(tmp_path, decider, audit_share=1)) as client:
        for content in uploads:
            assert send(client, content, "page.html").status_code == 200
            route = f"/v1/review/{take(client)}/photo"
            shown = client.get(route)
            image = Image.open(io.BytesIO(shown.content), formats=["JPEG"])
            assert np.abs(np.asarray(image, float) - np.asarray(load_image(content))).mean() < 3
            assert script not in shown.content
            kind, sniff = shown.headers["Content-Type"], shown.headers["X-Content-Type-Options"]
            assert (kind, sniff) == ("image/jpeg", "nosniff")
        for file in tmp_path.glob("photos/*"):
            file.write_bytes(script)
        assert client.get(route).status_code == 410


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        (TOKEN, {}, 401),
        (TOKEN, {"Authorization": "Bearer wrong"}, 401),
        (None, {"Origin": "http://elsewhere.example"}, 403),
        (None, {"Origin": "http://127.0.0.1:9"}, 403),
        (None, {"Origin": "null"}, 403),
        (None, {"Host": "elsewhere.example"}, 403),
    ],
)
def test_no_route_answers_without_the_token_or_to_another_site(
    decider, tmp_path, token, headers, status
):
    log = open_log(tmp_path, decider)
    known = record(log, "abstain", audit=True)
    with client_of(decider, log, token) as client:
        own = {"Authorization": f"Bearer {TOKEN}"}
        ticket = client.post("/v1/review/next", headers=own).json()["ticket"]
        paths = client.get("/openapi.json").json()["paths"]
        routes = [(method, path) for path in paths.keys() - {"/health"} for method in paths[path]]
        assert {("get", "/v1/monitor"), ("get", "/v1/review/{ticket}/photo")} < set(routes)
        for method, path in routes:
            address = path.format(ticket=ticket, id=known)
            assert client.request(method, address, headers=headers, json=YES).status_code == status
    assert rows(tmp_path, "SELECT state FROM audits") == [("waiting",)]


def test_a_full_disk_gives_507_until_there_is_room(decider, tmp_path, capsys):
    with client_of(decider, open_log(tmp_path, decider)) as client:
        with patch("shutil.disk_usage", return_value=SimpleNamespace(free=0)):
            refused = [send(client, png(0)), client.get("/health")]
        assert [send(client, png(0)).status_code, client.get("/health").status_code] == [200, 200]
    for reply in refused:
        assert (reply.status_code, "make room" in reply.text) == (507, True)
        assert str(tmp_path) not in reply.text
    assert f"the disk of the log {tmp_path} is full" in capsys.readouterr().err
    assert rows(tmp_path, "SELECT count(*) FROM decisions") == [(1,)]


def test_an_idle_server_deletes_expired_photos(decider, tmp_path, monkeypatch):
    monkeypatch.setattr("vlmcal.decider.log.routes.TIDY_SECONDS", 0.01)
    log = open_log(tmp_path, decider)
    record(log, "yes", audit=True, at=1)
    assert list(tmp_path.glob("photos/*"))
    with client_of(decider, log):
        assert any(time.sleep(0.02) or not list(tmp_path.glob("photos/*")) for _ in range(1000))


def test_staff_go_on_while_the_models_queue_is_full(decider, tmp_path, monkeypatch):
    read, reached, go_on = decider.read, threading.Event(), threading.Event()
    log = open_log(tmp_path, decider)
    with serving(decider, log, most_waiting=1) as address, ThreadPoolExecutor(1) as caller:
        monkeypatch.setattr(decider, "read", lambda i: (reached.set(), go_on.wait(), read(i))[2])
        caller.submit(post, address, png(0))
        reached.wait()
        status = urllib3.request("POST", f"http://{address}/v1/review/next").status
        go_on.set()
    assert status == 200


def test_the_flags(decider, tmp_path, monkeypatch):
    monkeypatch.setattr(uvicorn, "run", lambda app, **where: None)
    log = open_log(tmp_path, decider)
    record(log, "yes", audit=True, at=time.time() - 10 * 86_400)
    log.close()
    serve = ["serve", decider.folder, "--log", tmp_path]
    for flag, value in [
        ("--audit-share", 5),
        ("--keep-days", 0),
        ("--keep-days", "nan"),
        ("--max-log-mb", 1),
    ]:
        assert flag in invoke(*serve, flag, value, status=2).stderr
    assert "need --log" in invoke(*serve[:2], "--keep-days", 7, status=2).stderr
    told = invoke(*serve, "--audit-share", "5%", "--keep-days", 7, "--max-log-mb", 50).stderr
    assert "audits 5% of the photos, keeps a photo for 7 days, and takes at most 50 MB" in told
    assert "Deleted 1 photos" in told
    told = invoke(*serve, "--no-guard", "--audit-share", 0).stderr
    assert ("7 days" in told, "without audits" in told, decider.id in told) == (True, True, False)


def test_all_that_was_acknowledged_survives_kill_9(decider, tmp_path):
    decisions, verdicts, enough = {}, {}, threading.Event()

    def decide(first):
        with suppress(urllib3.exceptions.HTTPError):
            for number in range(first, 100_000, 2):
                decisions[post(address, png(number)).json()["id"]] = number

    def review():
        url, once = f"http://{address}/v1/review", {"retries": False}
        with suppress(urllib3.exceptions.HTTPError):
            while True:
                if ticket := urllib3.request("POST", f"{url}/next", **once).json()["ticket"]:
                    reply = urllib3.request("PUT", f"{url}/{ticket}/verdict", json=YES, **once)
                    verdicts[ticket] = reply.status
                if len(verdicts) >= 10:
                    enough.set()

    command = [Path(sys.executable).parent / "vlmcal", "serve", decider.folder, "--port", "0"]
    command += ["--log", tmp_path, "--audit-share", "1"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server, ThreadPoolExecutor(3) as clients:
        try:
            lines = (re.search(r"127\.0\.0\.1:\d+", line) for line in server.stderr)
            address = next(filter(None, lines))[0]
            work = [clients.submit(decide, 0), clients.submit(decide, 1), clients.submit(review)]
            assert enough.wait(120)
        finally:
            server.kill()
    assert ([own.result() for own in work], set(verdicts.values())) == ([None] * 3, {204})
    assert len(labelled(tmp_path)) >= len(verdicts)
    open_log(tmp_path, decider).close()
    assert rows(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    files = dict(
        rows(tmp_path, "SELECT id, photo FROM decisions JOIN reviews ON decision = number")
    )
    for known, number in decisions.items():
        assert (tmp_path / "photos" / files[known]).read_bytes() == png(number)
    assert {path.name for path in tmp_path.glob("photos/*")} == set(files.values())
    answered = dict(
        rows(tmp_path, "SELECT ticket, answer FROM reviews JOIN verdicts USING (decision)")
    )
    assert {answered[ticket] for ticket in verdicts} == {"yes"}
