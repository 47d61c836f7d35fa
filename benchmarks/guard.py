"""Which photos the guard flags, on the car and egg photos. Run with `make bench-guard`.

Its settings were chosen on every other group of each set, so this reports on the remaining groups.
The odd photos are seeded, so another run finds their features in the store.
With `--hidden`, it measures a few photos in a small model's hidden state instead.
"""

import os
import re
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import skimage
from odd_photos import RESAVED, RUINS, saved

from vlmcal import load_image
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.encoding import Encoder, find_encoder
from vlmcal.decider.guard import faults_out_of_fold, fit_guard, load_guard, save_guard
from vlmcal.decider.looks import LOOKS, looks_of
from vlmcal.decider.models import find_model
from vlmcal.decider.photos import ANSWER, read_photos
from vlmcal.decider.reader import Reader
from vlmcal.decider.readings import Asker
from vlmcal.digests import file_digest
from vlmcal.strategies.readouts import Swap

DATA = Path(os.environ["VLMCAL_DATA"])
DAY = r"^(?:IMG_)?(20\d{6})"
EVERYDAY = """brick.png cell.png coffee.png grass.png hubble_deep_field.jpg moon.png page.png
rocket.jpg clock_motion.png""".split()  # noqa: SIM905
RUINED, CHANGED, SPLITS, SIZES = 26, 16, 100, (20, 50, None)
ENCODER = Encoder(find_encoder(None))


class Seen(NamedTuple):
    """A row for each photo. `group` is that of the ordinary photo from which it was made."""

    features: np.ndarray
    looks: np.ndarray
    group: np.ndarray
    copy: np.ndarray

    def take(self, rows) -> "Seen":
        return Seen(*(part[rows] for part in self))


def see(files: list[Path], group=None, copy=None) -> Seen:
    ids = [file_digest(file) for file in files]
    encoded = ENCODER.summary(ENCODER.features_of(by_id := dict(zip(ids, files, strict=True))))
    features = encoded[[[*by_id].index(own) for own in ids]]
    looks = np.array([looks_of(load_image(file)) for file in files])
    return Seen(features, looks, *(np.array(ids if own is None else own) for own in (group, copy)))


def group_of(file: Path) -> str:
    """The shooting day where the name has one, and otherwise the source photo."""
    return day[1] if (day := re.match(DAY, file.name)) else file.name.split(".rf.")[0]


def reported_half(files: list[Path]) -> list[Path]:
    kept = set(sorted({group_of(file) for file in files})[1::2])
    return [file for file in files if group_of(file) in kept]


def spread(files, count: int = 30) -> list[Path]:
    return [files[row] for row in np.linspace(0, len(files) - 1, count).astype(int)]


def changed(files: list[Path], folder: Path) -> dict[str, Seen]:
    kinds = {}
    for number, (kind, change) in enumerate((RUINS | RESAVED).items()):
        rng, made = np.random.default_rng([1, number]), []
        sources = rng.choice(files, RUINED if kind in RUINS else CHANGED, replace=False)
        for source in sources:
            made.append(folder / f"{number}-{source.name}")
            made[-1].write_bytes(saved(change(load_image(source), rng)))
        kinds[kind] = see(made, [group_of(source) for source in sources])
        if kind in RESAVED:
            kinds[f"{kind}, before"] = see([*sources], kinds[kind].group)
    return kinds


def other_subjects() -> dict[str, Seen]:
    return {
        "scan": see(spread(sorted(DATA.glob("slake/imgs/*/source.jpg"))[1::2])),
        "diagram": see(spread(sorted(DATA.glob("puzzlevqa/images/**/*.png"))[1::2])),
        "everyday photo": see(
            [Path(skimage.__file__).parent / "data" / name for name in EVERYDAY]
            + sorted(DATA.glob("gqa/images/*.jpg"))
        ),
    }


def flagged(guard, photos: Seen) -> list[bool]:
    return [fault is not None for fault in guard.faults(photos.features, photos.looks)]


def rates(ordinary: Seen, kinds: dict[str, Seen], size: int | None, *, strays: bool = False):
    """Each kind's share flagged, over splits that hold out 30% of the groups."""
    found, names = defaultdict(list), np.unique(ordinary.group)
    for seed in range(SPLITS):
        rng = np.random.default_rng(seed)
        held = rng.choice(names, round(0.3 * len(names)), replace=False)
        fitting = ordinary.take(
            rng.permutation(np.flatnonzero(~np.isin(ordinary.group, held)))[:size]
        )
        if strays:
            added = ("diagram", "diagram", "blank frame", "darkness", "heavy blur")
            odd = [kinds[kind].take([rng.integers(RUINED)]) for kind in added]
            fitting = Seen(*map(np.concatenate, zip(fitting, *odd, strict=True)))
        guard = fit_guard(*fitting)
        for kind, photos in ({"ordinary": ordinary} | kinds).items():
            is_unseen = np.isin(photos.group, held) | ~np.isin(photos.group, names)
            found[kind] += flagged(
                guard, photos.take(is_unseen & ~np.isin(photos.copy, fitting.copy))
            )
    return {kind: np.mean(own) for kind, own in found.items()}


def by_answer(photos, seen: Seen, names: list[str]) -> None:
    """What `fit` would report on the whole set."""
    faults = faults_out_of_fold(seen.features, seen.looks, photos.groups, photos.copies)
    is_flagged = np.array([fault is not None for fault in faults])
    print(f"  all: {is_flagged.sum()} of {len(faults)}")
    for value, name in enumerate(names):
        own = is_flagged[next(iter(photos.labels.values())) == value]
        print(f"  {name}: {own.sum()} of {len(own)}")


def costs(seen: Seen, file: Path, folder: Path) -> None:
    """The 20,000 photos are the real ones repeated, with noise."""
    rng = np.random.default_rng(0)
    many = seen.take(rng.integers(len(seen.looks), size=20_000))
    known = (many.features + rng.normal(0, 0.01, many.features.shape), many.looks, range(20_000))
    save_guard(fit_guard(*known), folder)
    guard, one, image = load_guard(folder), seen.take([0]), load_image(file)
    print(f"20,000 photos: {(folder / 'guard.safetensors').stat().st_size / 1e6:.1f} MB")
    for name, work, times in [
        ("fit, with the folds", lambda: (fit_guard(*known), faults_out_of_fold(*known)), 1),
        ("guard a photo", lambda: guard.faults(one.features, looks_of(image)[None]), 50),
    ]:
        started = time.process_time()
        for _ in range(times):
            work()
        print(f"  {name}: {(time.process_time() - started) / times:.3f} CPU seconds")


def in_hidden_state() -> None:
    """Only the distance may flag here, since the looks are the same with any features."""
    model = find_model(
        {"id": "HuggingFaceTB/SmolVLM-256M-Instruct", "backend": "transformers"}, 640
    )
    reader = Reader(Asker(model, Swap.prompt, "Does this car have a broken or missing part?"))
    kinds = {
        "ordinary": spread(reported_half(sorted(DATA.glob("car_damage/*/*.jpg"))), 56),
        "egg": spread(sorted(DATA.glob("eggs/*/*.jpg")), 8),
        "scan": spread(sorted(DATA.glob("slake/imgs/*/source.jpg")), 8),
        "diagram": spread(sorted(DATA.glob("puzzlevqa/images/**/*.png")), 8),
    }
    seen = {}
    for kind, files in kinds.items():
        ids = np.array([file_digest(file) for file in files])
        hidden = reader.read_files(dict(zip(ids.tolist(), files, strict=True))).hidden
        seen[kind] = Seen(hidden, np.zeros((len(ids), len(LOOKS))), ids, ids)
    for size in (20, None):
        found = rates(seen["ordinary"], seen, size)
        print(f"{size or 'all'}:", ", ".join(f"{kind} {own:.1%}" for kind, own in found.items()))


def main(folder: Path) -> None:
    files = {
        "cars": sorted(DATA.glob("car_damage/*/*.jpg")),
        "eggs": sorted(DATA.glob("eggs/*/*.jpg")),
    }
    cars = read_photos([DATA / "car_damage"], [ANSWER], ["kirik-kayip"], DigestMemo(), skip=False)
    eggs, days = (
        read_photos(
            [DATA / "eggs"], [ANSWER], [], DigestMemo(), skip=False, classes=True, group_by=by
        )
        for by in (None, DAY)
    )
    whole, halves = {}, {}
    for name, photos in {"cars": cars, "eggs": eggs}.items():
        own, half = [*photos.files.values()], {file.name for file in reported_half(files[name])}
        whole[name] = see(own, [group_of(file) for file in own], photos.copies)
        halves[name] = whole[name].take([file.name in half for file in own])
    columns, others = {}, other_subjects()
    for name, other in (("cars", "eggs"), ("eggs", "cars")):
        kinds = {"the other set": halves[other]} | others
        kinds |= changed(reported_half(files[name]), folder)
        print(f"{name}: {len(halves[name].group)} photos in {len({*halves[name].group})} groups")
        for size in SIZES:
            columns[f"{name}, {size or 'all'}"] = rates(halves[name], kinds, size)
        columns[f"{name}, strays"] = rates(halves[name], kinds, 100, strays=True)
    print("| Flagged |", " | ".join(columns), "|")
    for kind in ("ordinary", *kinds):
        print(f"| {kind} |", " | ".join(f"{own[kind]:.1%}" for own in columns.values()), "|")

    print("Out of fold, on all cars")
    by_answer(cars, whole["cars"], ["no broken part", "broken part"])
    for title, photos in (("eggs", eggs), ("eggs, by day", days)):
        assert [*photos.files] == [*eggs.files]
        print(f"Out of fold, on all {title}")
        by_answer(photos, whole["eggs"], photos.classes)
    costs(whole["cars"], files["cars"][0], folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        in_hidden_state() if "--hidden" in sys.argv else main(Path(scratch))
