"""A decider over HTTP on loopback."""

import http.client
import os
import re
import select
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import urllib3
import uvicorn

from project import invoke
from served import TOKEN, post, serving
from vlmcal import Decider


@pytest.fixture(scope="module")
def decider(tinted):
    return Decider.load(tinted / "decider")


def announce(address, **headers):
    """Start an upload, and send none of it."""
    connection = http.client.HTTPConnection(address, timeout=20)
    connection.putrequest("POST", "/v1/decide")
    for name, value in (headers | {"Content-Type": "multipart/form-data; boundary=b"}).items():
        connection.putheader(name.replace("_", "-"), value)
    connection.endheaders()
    return connection


def test_eight_clients_get_the_answers_of_one(decider, tinted):
    photos = [(tinted / f"{number}.png").read_bytes() for number in range(32)]
    with serving(decider) as address, ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(lambda p: post(address, p, threshold="0.7").json(), photos))
    assert answers == [{"image": "a.png"} | decider.decide(photo, 0.7) for photo in photos]


def test_the_routes_and_bad_requests(decider, tinted):
    photo = (tinted / "1.png").read_bytes()
    with serving(decider) as address:
        assert urllib3.request("GET", f"http://{address}/health").json() == {"status": "ok"}
        assert (
            "/v1/decide" in urllib3.request("GET", f"http://{address}/openapi.json").json()["paths"]
        )
        assert b"https://" not in urllib3.request("GET", f"http://{address}/docs").data
        bad = post(address, b"not a photo")
        assert (bad.status, "not a JPEG" in bad.json()["detail"]) == (422, True)
        assert [post(address, photo, threshold=t).status for t in ("90", "nan", "1")] == [
            422,
            422,
            200,
        ]
        for header in ({"Host": "elsewhere.example"}, {"Origin": "http://elsewhere.example"}):
            assert post(address, photo, header).status == 403


def test_too_large_and_too_many_are_refused_before_the_upload(decider, tinted):
    photo = (tinted / "1.png").read_bytes()
    with serving(decider, most_bytes=10_000, most_waiting=2) as address:
        assert announce(address, Content_Length="10001").getresponse().status == 413
        chunked = announce(address, Transfer_Encoding="chunked")
        chunked.send(b"2800\r\n" + b"x" * 0x2800 + b"\r\n")
        assert chunked.getresponse().status == 413

        stalled = [announce(address, Content_Length="100") for _ in range(2)]
        assert urllib3.request("GET", f"http://{address}/health").status == 200
        refused = announce(address, Content_Length="100").getresponse()
        assert (refused.status, refused.headers["Retry-After"]) == (429, "2")
        for connection in stalled:
            connection.close()
        statuses = (time.sleep(0.05) or post(address, photo).status for _ in range(100))
        assert 200 in statuses


def test_beyond_loopback_it_needs_a_token(decider, tinted, monkeypatch):
    monkeypatch.setattr(uvicorn, "run", lambda app, **where: started.append(where))
    started, photo = [], (tinted / "1.png").read_bytes()
    assert (
        "VLMCAL_TOKEN" in invoke("serve", tinted / "decider", "--host", "0.0.0.0", status=2).stderr
    )
    invoke("serve", tinted / "decider")
    assert started == [{"host": "127.0.0.1", "port": 8000, "timeout_graceful_shutdown": 3}]
    with serving(decider, token=TOKEN) as address:
        headers = [None, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {TOKEN}"}]
        assert [post(address, photo, given).status for given in headers] == [401, 401, 200]
        assert urllib3.request("GET", f"http://{address}/v1/decider").status == 401


def test_stalled_uploads_give_way_to_live_ones(decider, tinted):
    photo = (tinted / "1.png").read_bytes()
    with serving(decider, idle_seconds=600) as address, ThreadPoolExecutor(4) as clients:
        stalled = [announce(address, Content_Length="100000") for _ in range(16)]
        for connection in stalled:
            connection.send(b"--b\r\n")
        assert urllib3.request("GET", f"http://{address}/health").status == 200
        assert list(clients.map(lambda _: post(address, photo).status, range(4))) == [200] * 4
        answered, _, _ = select.select([connection.sock for connection in stalled], [], [], 0)
        assert {c.getresponse().status for c in stalled if c.sock in answered} == {408}
        assert len(answered) <= 4
        for connection in stalled:
            connection.close()


def test_a_stalled_upload_times_out_and_is_disconnected(decider):
    with serving(decider, idle_seconds=0.1) as address:
        response = announce(address, Content_Length="100").getresponse()
        assert (response.status, response.will_close) == (408, True)


def test_a_photo_that_waits_for_the_model_keeps_its_place(decider, tinted, monkeypatch):
    photo, read = (tinted / "1.png").read_bytes(), decider.read
    reached, go_on = threading.Event(), threading.Event()
    with serving(decider, most_waiting=1) as address, ThreadPoolExecutor(1) as client:
        monkeypatch.setattr(decider, "read", lambda i: (reached.set(), go_on.wait(), read(i))[2])
        first = client.submit(post, address, photo)
        reached.wait()
        second = post(address, photo)
        go_on.set()
        assert (first.result().status, second.status) == (200, 429)


def test_overwritten_weights_are_refused_and_a_stalled_upload_does_not_hold_up_sigterm(
    tinted, tiny_folder, tmp_path
):
    photo, model = (tinted / "0.png").read_bytes(), shutil.copytree(tiny_folder, tmp_path / "model")
    command = [Path(sys.executable).parent / "vlmcal", "serve", tinted / "decider"]
    flags = ["--port", "0", "--model", model]
    with subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = (re.search(r"127\.0\.0\.1:\d+", line) for line in server.stderr)
            address = next(filter(None, lines))[0]
            assert post(address, photo).json()["decision"] == "no"
            stalled = announce(address, Content_Length="100")
            with (model / "model.safetensors").open("r+b") as weights:
                weights.seek(-4000, os.SEEK_END)
                weights.write(bytes(4000))
            assert post(address, photo).status == 503
            assert urllib3.request("GET", f"http://{address}/health", retries=False).status == 503
            server.terminate()
            assert stalled.getresponse().status == 503  # and so before its own time-out, a 408
            assert "Traceback" not in server.communicate(timeout=60)[1]
        finally:
            server.kill()
