"""The error browser at 1,000 and at 100,000 items. Run with `make bench-errors`."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import expect

from served import chromium
from vlmcal.browsing.answers import Answers
from vlmcal.browsing.page import write_page

MODELS = ("first", "second", "third")


def answers(items: int) -> Answers:
    """Made-up answers of three models, each with a reply of 40 words that hardly compress."""
    random, count = np.random.default_rng(0), items * len(MODELS)
    words = pl.Series(random.integers(5000, size=(count, 40))).cast(pl.List(pl.String))
    number = pl.int_range(count).shuffle(0)
    rows = pl.select(
        model=(number % len(MODELS)).replace_strict(dict(enumerate(MODELS))),
        item_id=(number // len(MODELS)).cast(pl.String),
        question=words.list.head(8).list.join(" "),
        replies=pl.concat_list(pl.struct(text=pl.lit(words).list.join(" "), count=1)),
        confidence=np.linspace(1, 0, count),
        draws=1,
        strategy=pl.lit("vanilla"),
        kind=pl.lit("closed"),
        dataset=pl.lit("made up"),
        outcome=pl.lit("wrong"),
        wording=pl.lit("original"),
    )
    return Answers(rows, 0, 0)


def seconds(action, page, text: str) -> float:
    started = time.perf_counter()
    action()
    expect(page.locator("#count")).to_contain_text(text, timeout=120_000)
    return time.perf_counter() - started


def measure(browser, items: int, file: Path) -> None:
    file.write_text(write_page(answers(items), {}, {}, name="benchmark"))
    page = browser.new_page()
    opening = seconds(lambda: page.goto(file.as_uri()), page, f"20 of {3 * items:,}")
    choice = seconds(lambda: page.select_option("#model", label="third"), page, f"20 of {items:,}")
    search = seconds(lambda: page.fill("#search", "not there"), page, "0 found")
    print(
        f"{items:,} items, {file.stat().st_size / 1e6:.0f} MB: opens in {opening:.2f} s, a filter "
        f"takes {choice:.2f} s, and a search of all its answers {search:.2f} s"
    )


with tempfile.TemporaryDirectory() as scratch, chromium() as launched:
    for size in (1000, 100_000):
        measure(launched, size, Path(scratch) / f"{size}.html")
