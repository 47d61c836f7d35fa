"""How the commands that run no model grow with their input. Run with `make bench-scale`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from vlmcal.data.duplicates import nearest

BIN, RANDOM = Path(sys.executable).parent, np.random.default_rng(0)
STUDY = """
name: s
models: {m: {id: model}}
datasets: {d: {path: t.csv}}
strategies: [logit]
hallucination: []
"""
QUESTIONS_PER_IMAGE, MOST_GROWTH = 10, 12


def seconds(folder: Path, program: str, *arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([BIN / program, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def study(folder: Path, questions: int) -> dict[str, float]:
    folder.mkdir()
    for number in range(questions // QUESTIONS_PER_IMAGE):
        pixels = RANDOM.integers(256, size=(32, 32, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    rows = [(f"{n // QUESTIONS_PER_IMAGE}.png", f"Is it {n}?", "yes") for n in range(questions)]
    pl.DataFrame(rows, ["image", "question", "answer"], orient="row").write_csv(folder / "t.csv")
    (folder / "model").mkdir()
    for name in (
        "config.json",
        "preprocessor_config.json",
        "chat_template.json",
        "model.safetensors",
    ):
        (folder / "model" / name).write_text("{}")  # planned for, and never loaded
    (folder / "s.yaml").write_text(STUDY)
    return {
        "check": seconds(folder, "vlmcal", "check", "s.yaml"),
        "planning and ingest": seconds(
            folder, "vlmcal", "run", "s.yaml", "work/datasets/d.questions.parquet"
        ),
    }


def duplicates(images: int) -> float:
    """Half of them test images, which makes the most pairs."""
    pool = RANDOM.random((images // 2, 256)) < 0.5
    queries = pool[::-1] ^ (RANDOM.random(pool.shape) < 0.02)
    started = time.perf_counter()
    assert nearest(queries, pool)[0].tolist() == list(range(len(pool)))[::-1]
    return time.perf_counter() - started


def calibrate(folder: Path, rows: int) -> float:
    confidence, doubt = RANDOM.uniform(0.5, 1, rows), RANDOM.random(rows)
    correct = RANDOM.random(rows) < confidence - doubt / 3
    table = {"confidence": confidence, "correct": correct, "hallucination": doubt}
    pl.DataFrame(table | {"group": np.arange(rows) // 2}).write_csv(folder / "scores.csv")
    return seconds(folder, "vlmcal", "calibrate", "scores.csv", "--out", "out")


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    small, large = (study(scratch / str(count), count) for count in (10_000, 100_000))
    found = {
        f"{what}, {small[what]:.1f} s to {large[what]:.1f} s; growth": (
            large[what] / small[what],
            MOST_GROWTH,
        )
        for what in small
    }
    found["duplicates among 100,000 hashes, seconds"] = (duplicates(100_000), 60)
    found["calibrate, 100,000 rows, seconds"] = (calibrate(scratch, 100_000), 15)
    found["vlmcal --help, seconds"] = (seconds(scratch, "vlmcal", "--help"), 1)
    found["import vlmcal, seconds"] = (seconds(scratch, "python", "-c", "import vlmcal"), 1)
for what, (value, most) in found.items():
    print(f"{what}: {value:.2f} (at most {most}: {'met' if value <= most else 'MISSED'})")
sys.exit(any(value > most for value, most in found.values()))
