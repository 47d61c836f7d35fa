"""Measure the monitor's bounds and alarms on seeded streams, and time it on a million decisions.

Run with `make bench-monitor`. All decisions and audits are simulated.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from audited import drawn, write
from logged import described
from vlmcal import accuracy_bounds
from vlmcal.decider.monitoring import measures

RUNS, DELTA, PROMISE = 1000, 0.1, 0.9
GOOD_AUDITS = 2000
MILLION = 1_000_000
LEAST_POWER, MOST_SECONDS = 0.8, 10


def audits(wrong):
    """As the monitor holds them, with each audit's place for its time."""
    times = np.arange(len(wrong), dtype=float)
    flags = {"counted": True, "missing": False, "waiting": False}
    return pl.DataFrame({"time": times, "wrong": wrong}).with_columns(**flags)


def photos(flagged):
    frame = pl.DataFrame({"time": np.arange(len(flagged), dtype=float), "flagged": flagged})
    return frame.with_columns(unfamiliar=pl.when("flagged").then(pl.lit("dark")))


def delay(episodes):
    """An alarm that was not raised counts as endless, so that it cannot flatter the figures."""
    return next(
        (own.raised + 1 - GOOD_AUDITS for own in episodes if own.raised >= GOOD_AUDITS), 1e9
    )


def quantiles(values):
    return "median {:.0f}, 9 in 10 by {:.0f}".format(*np.quantile(values, [0.5, 0.9]))


def bounds(random):
    lows = np.array([accuracy_bounds(random.random(1000) < 0.96, DELTA)[0] for _ in range(RUNS)])
    shown = np.where((lows >= PROMISE).any(axis=1), (lows >= PROMISE).argmax(axis=1) + 1, 1e9)
    at_400 = (lows[:, 399] >= PROMISE).mean()
    print(f"0.96 shows 0.9 within 400 audits in {(shown <= 400).mean():.1%} of {RUNS} runs,")
    print(f"  at the 400th in {at_400:.1%}; {quantiles(shown)}")
    for name, chances in {
        "0.96": np.full(2000, 0.96),
        "0.5": np.full(2000, 0.5),
        "0.96, then 0.8": np.repeat([0.96, 0.8], 1000),
    }.items():
        average, failed = np.cumsum(chances) / np.arange(1, 2001), 0
        for _ in range(RUNS):
            low, high = accuracy_bounds(random.random(2000) < chances, DELTA)
            failed += ((low > average) | (high < average)).any()
        print(f"The bounds ever miss an accuracy of {name} in {failed / RUNS:.1%} of runs")
    start = time.process_time()
    accuracy_bounds(random.random(100_000) < 0.96, DELTA)
    print(f"100,000 answers take {time.process_time() - start:.2f} s of CPU")
    return at_400 >= LEAST_POWER


def delays(random):
    limit, found = 1 - PROMISE, {}
    for run in range(RUNS):
        wrong = random.random(GOOD_AUDITS + 3000) < np.repeat([0.04, 0.2], [GOOD_AUDITS, 3000])
        stream = audits(wrong[:3000])
        flagged = random.random(3000) < np.repeat([0.03, 0.2], [GOOD_AUDITS, 1000])
        waits = {
            "errors rose": delay(measures.rises(stream, limit)),
            "errors rose, with no promise": delay(measures.rises(stream, None)),
            "broken lately": delay(measures.breaches(stream, limit)),
            "unfamiliar photos, from 3% to 20%": delay(measures.unfamiliar_rises(photos(flagged))),
        }
        if run < RUNS // 5:
            below = np.append(accuracy_bounds(~wrong, DELTA)[1][GOOD_AUDITS:] < PROMISE, True)
            waits["broken on average (200 runs)"] = below.argmax() + 1
        for name, wait in waits.items():
            found.setdefault(name, []).append(wait)
    print(f"Delays after a fall from 0.96 to 0.8 that follows {GOOD_AUDITS} audits:")
    for name, waits in found.items():
        print(f"  {name}: {quantiles(waits)}")


def false_alarms(random):
    limit, streams, length = 1 - PROMISE, 200, 20_000
    print(f"False alarms in {streams} streams of {length:,} audits:")
    for accuracy in (0.9, 0.96):
        counts = np.zeros(3, int)
        for _ in range(streams):
            own = audits(random.random(length) > accuracy)
            alarms = (
                measures.breaches(own, limit),
                measures.rises(own, limit),
                measures.rises(own, None),
            )
            counts += [len(episodes) for episodes in alarms]
        print(f"  at {accuracy}: broken lately, errors rose, and that with no promise: {counts}")
    for share in (0.02, 0.05, 0.06):
        flagged = (random.random(MILLION) < share for _ in range(5))
        count = sum(len(measures.unfamiliar_rises(photos(own))) for own in flagged)
        print(f"Alarms in 5 streams of a million photos, {share:.0%} unfamiliar: {count}")


def opening():
    promises = [("answer", "accuracy", PROMISE), ("answer", "miss", 0.1)]
    with tempfile.TemporaryDirectory() as folder:
        for part in range(10):
            days = (180 - 18 * part, 162 - 18 * part)
            write(
                Path(folder),
                drawn(part, MILLION // 10, 0.96),
                described(promises=promises),
                days=days,
            )
        command = [sys.executable, "-c", "from vlmcal.cli.app import app; app()", "monitor", folder]
        start = time.perf_counter()
        shown = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        wall = time.perf_counter() - start
    assert "1,000,000" in shown
    assert "Status: holds" in shown
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = used.ru_utime + used.ru_stime
    print(f"vlmcal monitor on a million decisions, a tenth audited: {seconds:.1f} s of CPU,")
    print(f"  {wall:.1f} s by the clock, {used.ru_maxrss / 1000:.0f} MB")
    return seconds <= MOST_SECONDS


if __name__ == "__main__":
    is_quick = opening()
    is_powerful = bounds(np.random.default_rng(0))
    delays(np.random.default_rng(1))
    false_alarms(np.random.default_rng(2))
    sys.exit(not (is_quick and is_powerful))
