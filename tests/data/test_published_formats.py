"""The three medical data sets in miniature, downloaded from a server on loopback."""

import io
import json
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from vlmcal import registry
from vlmcal.data import downloads
from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.planning.datasets import DataPins, load_datasets
from vlmcal.study.schema import Study

RAD = {"image_name": "a.jpg", "question": "Q?", "answer_type": "CLOSED "}
SLAKE = {"img_name": "lab1/source.jpg", "question": "Q?", "q_lang": "en"}
MINIATURES = {  # the questions' file, the image's path in its archive, and the expected references
    "vqa_rad": (
        json.dumps(
            [
                RAD | {"qid": "0", "phrase_type": "freeform", "answer": "training"},
                RAD | {"qid": 1, "phrase_type": "test_freeform", "answer": "Yes"},
                RAD | {"qid": 2, "phrase_type": "test_para", "answer": 4},
            ]
        ),
        "a.jpg",
        [["yes"], ["4"]],
    ),
    "slake": (
        json.dumps(
            [
                SLAKE | {"qid": 1, "answer": "Lung, Spinal Cord", "triple": ["a", "b"]},
                SLAKE | {"qid": 2, "answer": "\u80ba", "q_lang": "zh"},
            ]
        ),
        "imgs/lab1/source.jpg",
        [["lung, spinal cord"]],
    ),
    "vqa_med_2019": (
        "a|modality|q?|ct w/contrast (iv)#cta\n",
        "VQAMed2019_Test_Images/a.jpg",
        [["ct w/contrast (iv)", "ct w/contrast iv", "ct w/contrast", "cta"]],
    ),
}


@pytest.fixture(params=MINIATURES)
def served(request, tmp_path, monkeypatch):
    """The format's name. Its sources point at the files `0` and `1` of a local server."""
    questions, image, _ = MINIATURES[request.param]
    Image.new("RGB", (4, 4)).save(jpeg := io.BytesIO(), "JPEG")
    (tmp_path / "0").write_text(questions)
    with zipfile.ZipFile(tmp_path / "1", "w") as archive:
        for name in (image, "__MACOSX/._a.jpg", "notes.txt"):
            archive.writestr(name, jpeg.getvalue())
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        parts = enumerate(registry.format[request.param].downloads)
        local = [
            p._replace(url=f"http://127.0.0.1:{server.server_port}/{n}", sha256=None)
            for n, p in parts
        ]
        monkeypatch.setattr(registry.format[request.param], "downloads", local)
        monkeypatch.setattr(downloads, "RETRIES", 0)
        yield request.param
        server.shutdown()


def load(data_format, folder, *, download=True, fetch=True):
    dataset = {"format": data_format, "path": "set", "download": download}
    study = Study(name="s", models={"m": {"id": "a/b"}}, datasets={"d": dataset})
    pins = DataPins(folder / "pins.json", {}, asks_hub=False)
    found = load_datasets(
        study, folder / "s.yaml", [folder / "data"], DigestMemo(), pins, fetch=fetch
    )
    return found.items["d"]


def test_a_download_gives_the_test_questions_and_happens_once(served, tmp_path):
    assert load(served, tmp_path)["references"].to_list() == MINIATURES[served][2]
    files = [file.name for file in (tmp_path / "data").rglob("*") if file.is_file()]
    assert (len(files), downloads.RECEIPT in files) == (3, True)
    (tmp_path / "1").unlink()
    assert load(served, tmp_path).height == len(MINIATURES[served][2])


@pytest.mark.parametrize("fault", ["missing", "not a zip"])
def test_a_failed_download_leaves_nothing_and_gives_instructions(served, tmp_path, fault):
    (tmp_path / "1").unlink() if fault == "missing" else (tmp_path / "1").write_text("<html>")
    with pytest.raises(InputError, match=r"(?s)could not download.*unzip the images of http"):
        load(served, tmp_path)
    assert list((tmp_path / "data").iterdir()) == []


@pytest.mark.parametrize("options", [{"download": False}, {"fetch": False}])
def test_nothing_is_fetched_unasked_or_in_a_dry_run(served, tmp_path, options):
    with pytest.raises(InputError, match=r"(?s)datasets.d: no data at.*To get it yourself"):
        load(served, tmp_path, **options)
    assert not (tmp_path / "data").exists()
