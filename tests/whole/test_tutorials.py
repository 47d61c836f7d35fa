"""The tutorials' commands run as they are written, with real models. The test is their reader."""

import io
import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pytest
import urllib3
from PIL import Image, ImageDraw

from checked import rows_of, save
from project import REPOSITORY

pytestmark = pytest.mark.slow


def steps_of(page):
    return re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def terminal(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}


def typed(step, terminal):
    done = subprocess.run(["bash", "-ec", step], capture_output=True, check=False, **terminal)
    assert done.returncode == 0, step + done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_study_is_run_checked_corrected_exported_and_rebuilt(tmp_path, terminal):
    for step in steps_of("tutorial-study.md"):
        said = typed(step, terminal)
        if "judge sample" in step:
            rows = rows_of(sheet := tmp_path / "study.corrections/sample-1.csv")
            save(sheet, [row | {"correct": "right"} for row in rows])
            typed(f"vlmcal judge override study.yaml {rows[0]['id']} wrong", terminal)
        if "vlmcal run" in step:
            assert len(said.splitlines()) <= 60
    theirs, ours = tmp_path / "results/my-study", tmp_path / "rebuilt"
    assert pl.read_csv(ours / "tables/judge_check.csv")["checked"][0] > 0
    assert "override" in pl.read_parquet(ours / "scores.parquet")["label_source"]
    for table in (theirs / "tables").glob("*.csv"):
        assert (ours / "tables" / table.name).read_bytes() == table.read_bytes()


def plate(number):
    """The odd ones are cracked."""
    image = Image.effect_noise((224, 224), 20).convert("RGB")
    left, top = 10 + number * 7 % 41, 10 + number * 13 % 43
    drawing = ImageDraw.Draw(image)
    drawing.ellipse([left, top, left + 160, top + 160], "ivory", "steelblue", 4)
    if number % 2:
        crack = [(left + 80 + (number + n) % 3 * 12, top + 5 + 30 * n) for n in range(6)]
        drawing.line(crack, "black", 4)
    image.save(jpeg := io.BytesIO(), "JPEG")
    return jpeg.getvalue()


def test_photos_are_labelled_fitted_served_reviewed_and_fitted_again(tmp_path, terminal):
    for folder, numbers in {"photos": range(100, 170), "new-photos": range(2)}.items():
        (tmp_path / folder).mkdir()
        for number in numbers:
            (tmp_path / folder / f"{number}.jpg").write_bytes(plate(number))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    patient, said = urllib3.Retry(300, backoff_factor=1, backoff_max=1, allowed_methods=None), ""

    def ask(route, body=None):
        address = f"http://127.0.0.1:{port}{route}"
        reply = urllib3.request("POST" if body else "GET", address, json=body, retries=patient)
        assert reply.status == 200, reply.data
        return reply

    with ExitStack() as running:
        for step in steps_of("tutorial-decider.md"):
            if not step.startswith(("vlmcal label", "vlmcal serve")):
                if step.startswith("vlmcal fit"):
                    running.close()
                said += typed(step.replace(":8000", f":{port}"), terminal)
                continue
            command = ["bash", "-c", f"exec {step.strip()} --port {port}"]
            running.callback(running.enter_context(subprocess.Popen(command, **terminal)).terminate)
            ask("/")
            if step.startswith("vlmcal label"):
                label_all(ask)
            else:
                review_one(port)
    assert re.search(r"Cross-validated: AUROC (1\.0|0\.9)", said)
    assert pl.read_csv(tmp_path / "decisions.csv")["p_yes"].round().to_list() == [0, 1]
    assert said.count("a log's photos count alike") == 1
    assert (tmp_path / "decider-2/decider.json").exists()


def label_all(ask):
    page = {"page": "the-readers-own-tab"}
    photos = ask("/v1/next", page).json()["photos"]
    while photos:
        answer = ("no", "yes")[int(Path(photos[0]["name"]).stem) % 2]
        photos = ask("/v1/label", page | photos[0] | {"answer": answer}).json()["photos"]


def review_one(port):
    """A threshold of 1 defers the photo, which so reaches the queue."""
    fields = {"photo": ("3.jpg", plate(3)), "threshold": "1"}
    urllib3.request("POST", f"http://127.0.0.1:{port}/v1/decide", fields=fields)
    review = f"http://127.0.0.1:{port}/v1/review"
    ticket = urllib3.request("POST", f"{review}/next").json()["ticket"]
    verdict = {"answers": {"answer": "yes"}}
    assert urllib3.request("PUT", f"{review}/{ticket}/verdict", json=verdict).status == 204
