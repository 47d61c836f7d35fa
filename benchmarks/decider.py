"""What a decision costs, and a server under eight clients. Run with `make bench-decider`.

The deciders are fitted on a few of the car photos, only so that they are real.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import psutil
import torch
import urllib3
from transformers import AutoModelForImageTextToText, AutoProcessor

from vlmcal import Decider, load_image
from vlmcal.models.snapshots import model_folder

MODEL, VLMCAL = "HuggingFaceTB/SmolVLM-500M-Instruct", Path(sys.executable).parent / "vlmcal"
QUESTION = "Does this car have a scratch, and does it have a broken or missing part?"
CLIENTS, SECONDS, PHOTOS = 8, 120, 12


def fit(folder: Path, photos: list[Path]) -> Path:
    """Two tasks on one pass. Their labels are made up, since the time does not depend on them."""
    rows = (f"{photo},{n % 2},{n // 2 % 2}" for n, photo in enumerate(photos))
    (folder / "labels.csv").write_text("\n".join(["image,a,b", *rows]))
    flags = [
        "--question",
        QUESTION,
        "--model",
        MODEL,
        "--task",
        "a",
        "--task",
        "b",
        "--out",
        "decider",
    ]
    subprocess.run(
        [VLMCAL, "fit", "labels.csv", *flags], cwd=folder, check=True, capture_output=True
    )
    return folder / "decider"


def timed(work, *arguments) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def costs(folder: Path, photos: list[Path]) -> dict[str, tuple[float, float]]:
    about, decider = json.loads((folder / "decider.json").read_text()), Decider.load(folder)
    weights = model_folder(MODEL, about["model"]["revision"], folder)
    model = AutoModelForImageTextToText.from_pretrained(
        weights, dtype=about["model"]["dtype"], device_map="auto"
    )
    processor = AutoProcessor.from_pretrained(weights)
    processor.image_processor.do_image_splitting = False
    prompt = about["prompt"].format(question=QUESTION, options="A. yes\nB. no")
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
    text = processor.apply_chat_template([turn], add_generation_prompt=True) + " Answer:"

    @torch.inference_mode()
    def plain(photo: Path) -> None:
        inputs = processor(images=[load_image(photo)], text=[text], return_tensors="pt")
        model(**inputs.to(model.device, model.dtype), logits_to_keep=1).logits.cpu()

    pairs = [(timed(decider.decide, photo), timed(plain, photo)) for photo in photos[: PHOTOS + 1]][
        1:
    ]
    ours, theirs = (median(side) for side in zip(*pairs, strict=True))
    readings = decider.read(decider.prepare(photos[0]))
    both_heads = median(timed(decider.judge, readings, 0.9) for _ in range(200))
    return {
        f"a decision ({ours:.2f} s) against a plain pass": (ours / theirs, 1.15),
        "both tasks' heads, as a share of a decision": (both_heads / ours, 0.01),
    }


def load_test(folder: Path, photos: list[Path]) -> dict[str, tuple[float, float]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = psutil.Popen([VLMCAL, "serve", folder, "--port", str(port)], stdout=subprocess.DEVNULL)
    pool, memory = urllib3.PoolManager(maxsize=CLIENTS), []

    def p_yes(photo: Path) -> float:
        fields = {"photo": (photo.name, photo.read_bytes())}
        return pool.request("POST", f"http://127.0.0.1:{port}/v1/decide", fields=fields).json()[
            "p_yes"
        ]

    def client(number: int) -> list[float]:
        differences = []
        while time.monotonic() < end:
            photo = photos[(number + len(differences)) % PHOTOS]
            differences.append(abs(p_yes(photo) - alone[photo]))
            memory.append(server.memory_info().rss)
        return differences

    try:
        pool.request(
            "GET",
            f"http://127.0.0.1:{port}/health",
            retries=urllib3.Retry(100, backoff_factor=1, backoff_max=1),
        )
        alone = {photo: p_yes(photo) for photo in photos[:PHOTOS]}
        end = time.monotonic() + SECONDS
        with ThreadPoolExecutor(CLIENTS) as clients:
            differences = [d for own in clients.map(client, range(CLIENTS)) for d in own]
    finally:
        server.terminate()
    early, late = max(memory[: len(memory) // 4]), max(memory[-len(memory) // 4 :])
    return {
        f"largest change in P(yes) over {len(differences)} answers": (max(differences), 1e-6),
        f"memory in the last quarter ({late / 1e9:.2f} GB) against the first": (late / early, 1.05),
    }


if not os.environ.get("VLMCAL_DATA"):
    sys.exit("Set VLMCAL_DATA to the folder that holds car_damage.")
cars = sorted(Path(os.environ["VLMCAL_DATA"]).absolute().glob("car_damage/test/*.jpg"))[:24]
with tempfile.TemporaryDirectory() as scratch:
    fitted = fit(Path(scratch), cars)
    found = costs(fitted, cars) | load_test(fitted, cars)
for what, (value, most) in found.items():
    print(f"{what}: {value:.3g} (at most {most:g}: {'met' if value <= most else 'MISSED'})")
sys.exit(any(value > most for value, most in found.values()))
