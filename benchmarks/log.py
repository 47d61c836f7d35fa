"""Time a log of a million decisions, and what it adds to a decision of the default encoder.

The million rows and the photos are made up. The encoder, the log and the disk are real: the log
lies in $TMPDIR, which should be on the kind of disk that you would serve from.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from vlmcal import Decider
from vlmcal.decider.log.database import PHOTOS, reading
from vlmcal.decider.log.recording import Log
from vlmcal.decider.log.reviewing import Queue
from vlmcal.decider.log.settings import Settings

DECISIONS, KEPT_FROM = 1_000_000, 800_000  # a quarter go to staff, so 50,000 photos are kept
ROUNDS = 15
SIZES = {"1 megapixel": (1152, 864), "12 megapixels": (4000, 3000)}
FILL = f"""
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {DECISIONS})
INSERT INTO decisions SELECT i, lower(hex(randomblob(16))), {time.time()} - {DECISIONS} + i,
    (SELECT id FROM deciders), 'IMG_' || i || '.jpg', NULL, i % 20 IN (1, 2, 3), NULL,
    i % 10 = 0, 0.1 FROM n;
INSERT INTO outcomes SELECT number, 'answer', iif(deferred, 'abstain', 'yes'),
    iif(deferred, 'unsure', NULL), 0.97, 0.97, 0.9, NULL FROM decisions;
INSERT INTO reviews SELECT number, iif(number > {KEPT_FROM}, lower(hex(randomblob(16))), NULL), 0,
    hex(randomblob(32)), lower(hex(randomblob(16))), 0, iif(number < 990000, time, NULL)
    FROM decisions WHERE audit OR deferred;
INSERT INTO verdicts SELECT decision, 'answer', 'yes' FROM reviews WHERE answered
"""


def jpeg(seed: int, size: tuple[int, int]) -> bytes:
    """Patches of colour with grain, which makes the file about as large as a camera's."""
    random = np.random.default_rng(seed)
    patches = Image.fromarray(random.integers(30, 220, (9, 12, 3), np.uint8)).resize(size)
    grain = random.integers(24, size=(size[1], size[0], 1), dtype=np.uint8)
    Image.fromarray(np.asarray(patches) + grain).save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()


def fit(folder: Path) -> Decider:
    for number in range(20):
        path = folder / "photos" / ["yes", "no"][number % 2] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg(number, (640, 480)))
    command = [Path(sys.executable).parent / "vlmcal", "fit", "photos", "--question", "Is it?"]
    own_store = os.environ | {"VLMCAL_STORE": str(folder / "store")}
    subprocess.run(command, cwd=folder, env=own_store, check=True, stdout=subprocess.DEVNULL)
    return Decider.load(folder / "decider")


def fill(folder: Path, decider: Decider) -> None:
    with closing(Log(folder, decider)) as log, log.database.writing() as db:
        db.execute("PRAGMA cache_size = -200000")
        for statement in FILL.split(";"):
            db.execute(statement)
        (folder / PHOTOS).mkdir()
        for (name,) in db.execute("SELECT photo FROM reviews WHERE photo IS NOT NULL"):
            (folder / PHOTOS / name).touch()
    os.sync()


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds of wall time and of CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return (time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000


def report(name: str, times: list[tuple[float, float]]) -> np.ndarray:
    mean = np.mean(times, axis=0)
    print(f"{name:<58}{mean[0]:9.1f} ms wall{mean[1]:9.1f} ms CPU")
    return mean


def read_audits(folder: Path) -> None:
    with reading(folder) as db:
        db.execute("SELECT * FROM audits").fetchall()


def main(folder: Path) -> None:
    decider, place = fit(folder), folder / "log"
    fill(place, decider)
    print(f"{DECISIONS:,} decisions take {(place / 'log.sqlite').stat().st_size / 1e6:.0f} MB")
    report("Open it to serve", [timed(lambda: Log(place, decider).close()) for _ in range(3)])
    report("Read all its audits", [timed(lambda: read_audits(place)) for _ in range(3)])
    with closing(Log(place, decider)) as log:
        queue = Queue(log)
        turns = [timed(lambda: (queue.take(), queue.waiting())) for _ in range(ROUNDS)]
        report("Take the next photo for review", turns)
    for name, size in SIZES.items():
        photo = jpeg(99, size)
        decide = partial(decider.decide, photo)
        decision = decide() | {"decision": "yes"}
        times = [timed(decide) for _ in range(ROUNDS)]
        base = report(f"Decide {name}, {len(photo) / 1e6:.1f} MB", times)
        for share, case in enumerate(["photo not kept", "photo kept"]):
            with closing(Log(place, decider, Settings(audit_share=share))) as log:
                # Enough rounds for the journal to be folded into the file several times.
                times = [timed(partial(log.record, decision, photo)) for _ in range(10 * ROUNDS)]
            added = report(f"  Record it, {case}", times)
            # Against the shorter of the two, so that a busy machine does not flatter the log.
            print(f"    which adds {added[0] / base.min():.1%} to the time of a decision")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
