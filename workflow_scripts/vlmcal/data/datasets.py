"""From a data set on disk to a checked frame with one row for each item."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from vlmcal.data.answers import kind_of, normalise
from vlmcal.data.entries import Entry
from vlmcal.data.images import check_image
from vlmcal.data.memo import DigestMemo
from vlmcal.data.splits import seeded_order
from vlmcal.digests import digest
from vlmcal.errors import InputError, bullets

SPLITS = ("train", "dev", "test")
_TEXT = "item_id image_id image question paraphrase kind split family source".split()  # noqa: SIM905
ITEM_SCHEMA = pl.Schema({**dict.fromkeys(_TEXT, pl.String()), "references": pl.List(pl.String)})


def locate(path: str, roots: Sequence[Path]) -> Path:
    """A data set's path under the first root that has it."""
    candidates = list(dict.fromkeys(root / Path(path).expanduser() for root in roots))
    for candidate in candidates:
        if candidate.exists():
            return candidate
    raise InputError(
        f"no data at {' or '.join(map(str, candidates))}. Correct the data set's 'path', "
        "or name the folder that holds it with 'data_root' or $VLMCAL_DATA."
    )


def image_folder(data_format: str, path: Path) -> Path:
    return Path(import_module(f"vlmcal.data.formats.{data_format}").image_folder(path))


def load_items(
    data_format: str, path: Path, max_images: int | None, seed: int, memo: DigestMemo
) -> pl.DataFrame:
    entries: list[Entry] = import_module(f"vlmcal.data.formats.{data_format}").read(path)
    if not entries:
        raise InputError(f"{path}: no {data_format} test questions here. Check the format.")
    if problems := _entry_problems(entries):
        raise InputError(f"correct these rows:{bullets(problems)}")
    image_ids = _identify_images(entries, image_folder(data_format, path), memo)
    items = pl.DataFrame(_items(entries, image_ids), schema=ITEM_SCHEMA)
    chosen = seeded_order(set(image_ids.values()), seed)[:max_images]
    return items.filter(pl.col("image_id").is_in(chosen))


def items_digest(items: pl.DataFrame) -> str:
    return digest(items.rows())


def count_items(items: pl.DataFrame) -> dict[str, int]:
    kinds = Counter(items["kind"])
    return {
        "images": items["image_id"].n_unique(),
        "closed": kinds["closed"],
        "open": kinds["open"],
    }


def _entry_problems(entries: list[Entry]) -> list[str]:
    problems = []
    first_use: dict[str, str] = {}
    for entry in entries:
        cells = {
            "image": entry.image,
            "question": entry.question,
            "answer": normalise(entry.answer),
        }
        problems += [f"{entry.place}: the {name} is empty" for name in cells if not cells[name]]
        if entry.split not in (None, *SPLITS):
            problems.append(f"{entry.place}: split {entry.split!r} is not train, dev or test")
        if entry.item_id and first_use.setdefault(entry.item_id, entry.place) != entry.place:
            problems.append(
                f"{entry.place}: id {entry.item_id!r} is also used at {first_use[entry.item_id]}"
            )
    return problems


def _identify_images(entries: list[Entry], folder: Path, memo: DigestMemo) -> dict[str, str]:
    places = {entry.image: entry.place for entry in reversed(entries)}
    problems: dict[str, str] = {}

    def identify(name: str) -> str:
        try:
            return memo.digest(folder / name, check_image)
        except InputError as error:
            problems[name] = str(error)
        except FileNotFoundError:
            problems[name] = f"{folder / name}: no such image file"
        except (OSError, ValueError) as error:
            problems[name] = f"{folder / name}: cannot be read ({error})"
        return ""

    with ThreadPoolExecutor() as pool:
        image_ids = dict(zip(places, pool.map(identify, places), strict=True))
    if problems:
        listed = [f"{problems[n]}, named at {places[n]}" for n in reversed(places) if n in problems]
        raise InputError(f"restore these images, or remove their rows:{bullets(listed)}")
    return image_ids


def _items(entries: list[Entry], image_ids: dict[str, str]) -> list[dict[str, Any]]:
    repeats: Counter[tuple[str, str]] = Counter()
    items = []
    for entry in entries:
        asked = (image_ids[entry.image], entry.question)
        repeats[asked] += 1
        references = map(normalise, (entry.answer, *entry.alternatives))
        items.append(
            vars(entry)
            | {
                "item_id": entry.item_id or digest([*asked, repeats[asked]])[:16],
                "image_id": image_ids[entry.image],
                "kind": kind_of(entry.answer),
                "references": list(dict.fromkeys(filter(None, references))),
            }
        )
    return items
