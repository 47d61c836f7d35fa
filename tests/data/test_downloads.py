"""Retries and checksums, against a server on loopback that fails as it is told to."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pooch.core
import pytest

from vlmcal import registry
from vlmcal.data import downloads
from vlmcal.errors import InputError

CONTENT = b"the questions\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def source(monkeypatch):
    """A data set of one file. Each request meets the next of `faults`, while there are any."""
    faults = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fault = faults.pop(0) if faults else None
            if fault == "hung up":
                return
            self.send_response(503 if fault == "busy" else 200)
            self.send_header("Content-Length", len(CONTENT))
            self.end_headers()
            self.wfile.write({"cut": CONTENT[:5], "altered": CONTENT.upper()}.get(fault, CONTENT))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/questions"
        monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda seconds: None))
        yield SimpleNamespace(
            url=url, parts=[downloads.Download(url, "in/q.txt", sha256=SHA256)], faults=faults
        )
        server.shutdown()


def receipt(folder):
    return json.loads((folder / "downloaded.json").read_text())


@pytest.mark.parametrize("fault", ["busy", "hung up", "cut", "altered"])
def test_a_passing_fault_is_retried(source, tmp_path, fault):
    source.faults += [fault] * 3
    folder = downloads.download_dataset(source.parts, tmp_path / "set")
    assert ((folder / "in/q.txt").read_bytes(), source.faults) == (CONTENT, [])
    assert receipt(folder) == [{"url": source.url, "sha256": SHA256, "checked": True}]


def test_a_file_with_another_checksum_is_refused_and_nothing_is_kept(source, tmp_path):
    source.faults += ["altered"] * 4
    with pytest.raises(InputError, match=rf"(?s)q\.txt.*expected {SHA256}.*To get it yourself"):
        downloads.download_dataset(source.parts, tmp_path / "set")
    assert list(tmp_path.iterdir()) == []


def test_a_file_without_a_checksum_is_recorded_as_unchecked(source, tmp_path, capsys):
    source.parts[0] = source.parts[0]._replace(sha256=None)
    source.faults.append("cut")
    folder = downloads.download_dataset(source.parts, tmp_path / "set")
    assert receipt(folder) == [{"url": source.url, "sha256": SHA256, "checked": False}]
    assert "no checksum is known" in capsys.readouterr().err


def test_a_download_is_as_readable_to_others_as_any_new_file(source, tmp_path):
    folder = downloads.download_dataset(source.parts, tmp_path / "set")
    (tmp_path / "new").touch()
    assert (folder / "in/q.txt").stat().st_mode == (tmp_path / "new").stat().st_mode


def test_the_questions_checksums_are_those_of_the_real_files(real_data):
    for name in ("vqa_rad", "slake", "vqa_med_2019"):
        questions, _ = registry.format[name].downloads
        content = (real_data / name / questions.target).read_bytes()
        assert hashlib.sha256(content).hexdigest() == questions.sha256
