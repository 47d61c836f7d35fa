"""Keep a seal true: find the test labels that have been seen, and hold a study's copies to it."""

import math
import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from vlmcal.atomic import write_atomically
from vlmcal.data.groups import ORIGIN_DIGITS, origins_in
from vlmcal.errors import InputError
from vlmcal.paths import for_shell
from vlmcal.progress import say
from vlmcal.protocol import seen
from vlmcal.protocol.lock import Event, Lock
from vlmcal.protocol.seen import Sighting
from vlmcal.provenance import sidecar
from vlmcal.site import store_of
from vlmcal.study.loading import study_name
from vlmcal.study.schema import Study

SCORED_FILES = ("scores.parquet", "work/judged.parquet")
# Two questions are one, reworded, if their labels correlate this well on the photos of both.
LEAST_CORRELATION, FEWEST_OF_EACH_ANSWER = 0.9, 4
Pair = tuple[str, str]  # an image id and a normalised question


class History:
    """What a study's results, their neighbours, the store and its own folder know of its past."""

    def __init__(self, study_file: Path, folder: Path) -> None:
        self._file, self._folder = study_file, folder
        beside = study_file.absolute().parent
        self._records = seen.record_folders(folder, store_of(folder.parent), beside)

    def sightings(self) -> list[Sighting]:
        neighbours = sorted(self._folder.parent.glob("*/"))
        folders = [*self._records, *(results / seen.IN_RESULTS for results in neighbours)]
        unrecorded = (found for results in neighbours for found in _unrecorded(results))
        return [*seen.read_sightings(folders, strict=True), *unrecorded]

    def preserve(self) -> None:
        """Copy what the results know to where it outlives them."""
        own = seen.read_sightings(self._records[:1], strict=False)
        seen.write_sightings([*own, *_unrecorded(self._folder)], self._records)

    def keep(self, lock: Lock) -> None:
        """Put a copy of the lock with the results, where any study file of their name finds it."""
        kept = self._folder / seen.KEPT_LOCK
        try:
            if lacking := _events_beyond(lock, kept):
                aside = kept.with_name(f"{kept.stem}-{lacking[-1]['digest'][:12]}.json")
                kept.replace(aside)
                say(f"warning: {_lacking(lock, aside, lacking)}")
            write_atomically(kept, lock.file.read_text(encoding="utf-8"))
        except OSError as error:
            raise InputError(
                f"cannot write {kept} ({error.strerror}). Make room, or use another --results."
            ) from None

    def other_histories(self, lock: Lock) -> list[str]:
        """A sentence for each earlier lock of these results that has events which `lock` lacks."""
        kept = self._folder / seen.KEPT_LOCK
        files = sorted(kept.parent.glob(f"{kept.stem}*.json"))
        found = ((file, _events_beyond(lock, file)) for file in files)
        return [_lacking(lock, file, events) for file, events in found if events]

    def preserve_neighbours(self) -> None:
        """Record what other studies' results hold, so that deleting them later undoes nothing."""
        for results in sorted(self._folder.parent.glob("*/")):
            seen.write_sightings(_unrecorded(results), self._records[1:])

    def refuse_to_pass_a_seal(self, name: str) -> None:
        """Refuse a study file that has no lock, if the study of this name is sealed."""
        remedy = f"To start afresh: vlmcal protocol lock {for_shell(self._file)}"
        for other in sorted(self._file.absolute().parent.glob("*.y*ml")):
            with suppress(InputError):  # another study's faults are not this one's
                lock = Lock.read(other.with_name(f"{other.stem}.lock.json"))
                if lock.is_sealed and study_name(other) == name:
                    break
        else:
            lock = Lock.read(self._folder / seen.KEPT_LOCK)
        if lock.is_sealed:
            raise InputError(
                f"{self._file} has no lock, but the test split of the study '{name}' is sealed by "
                f"{lock.file}. Name the study's lock in 'protocol.lock', or restore it. {remedy}"
            )
        scores = None if lock.events else _read_scored(self._folder / SCORED_FILES[0])
        if scores is not None and "sealed" in scores["label_source"]:
            raise InputError(
                f"{self._file} has no lock, but the test split of {self._folder} is sealed. "
                f"Name the study's lock in 'protocol.lock', or restore it. {remedy}"
            )

    def file_origins(self) -> dict[str, str]:
        """The file names that the last scores have in their groups, by data set."""
        scores = _read_scored(self._folder / SCORED_FILES[0])
        origins = {} if scores is None else origins_in(scores)
        from_photos = re.compile(f"[0-9a-f]{{{ORIGIN_DIGITS}}}")
        return {name: text for name, text in origins.items() if not from_photos.fullmatch(text)}


def _events_beyond(lock: Lock, file: Path) -> list[Event]:
    known = {event["digest"] for event in lock.events}
    try:
        return [event for event in Lock.read(file).events if event["digest"] not in known]
    except InputError:  # a damaged copy, which the next run replaces
        return []


def _lacking(lock: Lock, file: Path, events: list[Event]) -> str:
    listed = ", ".join(f"{event['action']} at {event['time']}" for event in events)
    return f"{lock.file} lacks these events of an earlier lock, which is kept as {file}: {listed}"


def seen_test_items(
    study: Study, items: dict[str, pl.DataFrame], sightings: list[Sighting]
) -> list[str]:
    """A sentence for each study that has scored some of the test items."""
    labels = _test_labels(study, items)
    by_study = defaultdict(list)
    for sighting in sorted(sightings, key=lambda sighting: sighting.time):
        by_study[sighting.study].append(sighting)
    sentences = []
    for name, own in by_study.items():
        scored = [item for sighting in own for item in sighting.items]
        if repeated := labels.keys() & {item[:2] for item in scored}:
            first = next(s for s in own if any(item[:2] in repeated for item in s.items))
            sentences.append(
                f"the study '{name}' scored {len(repeated)} of the {len(labels)} test items, "
                f"first at {first.time}"
            )
        else:
            sentences += [
                f"the study '{name}' scored the labels of {question!r} on {count} test photos, "
                f"under the wording {earlier!r}"
                for question, earlier, count in _rewordings(labels, scored)
            ]
    return sentences


def count_repeated_test_items(study: Study, items: dict[str, pl.DataFrame]) -> int:
    """How many test items also lie outside the test split, where a sealed run would score them."""
    outside = _stacked(items).filter(pl.col("split").ne_missing("test"))
    return len(_test_labels(study, items).keys() & _labels(outside).keys())


def _test_labels(study: Study, items: dict[str, pl.DataFrame]) -> dict[Pair, bool | None]:
    """The test labels, less those of photos that repeat a training or development photo."""
    every = _stacked(items)
    test = every.filter(split="test")
    if study.duplicates.max_distance is not None:
        fitted = every.filter(pl.col("split") != "test")
        test = test.join(fitted, on="image_id", how="anti")
    return _labels(test)


def _labels(items: pl.DataFrame) -> dict[Pair, bool | None]:
    label = pl.when(kind="closed").then(pl.col("references").list.first() == "yes")
    rows = items.select("dataset", "item_id", "image_id", "question", label).rows()
    return {seen.identity(*item): yes for *item, yes in rows}


def _stacked(items: dict[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(own.with_columns(dataset=pl.lit(name)) for name, own in items.items())


def _rewordings(
    labels: dict[Pair, bool | None], scored: list[seen.Item]
) -> list[tuple[str, str, int]]:
    """Each test question whose labels were scored under another wording, or as its opposite."""
    by_image = defaultdict(set)
    for image, question, label in scored:
        if not image.startswith(seen.IMPORTED):  # which has no photo to ask about in other words
            by_image[image].add((question, label))
    tables: defaultdict[tuple[str, str], Counter[tuple[bool, bool]]] = defaultdict(Counter)
    for (image, question), label in labels.items():
        for earlier, earlier_label in by_image.get(image, ()):
            if label is not None and earlier_label is not None:
                tables[question, earlier][label, earlier_label] += 1
    found = []
    for questions, table in sorted(tables.items()):
        both, ours = table[True, True], table[True, False]
        theirs, neither = table[False, True], table[False, False]
        margins = [both + ours, theirs + neither, both + theirs, ours + neither]
        if min(margins) >= FEWEST_OF_EACH_ANSWER:
            phi = (both * neither - ours * theirs) / math.sqrt(math.prod(margins))
            if abs(phi) >= LEAST_CORRELATION:
                found.append((*questions, table.total()))
    return found


def _unrecorded(results: Path) -> list[Sighting]:
    """What a folder's scores hold beyond its record, as results from before the record do."""
    recorded = seen.read_sightings([results / seen.IN_RESULTS], strict=False)
    found: list[Sighting] = []
    for file in (results / name for name in SCORED_FILES):
        scores = _read_scored(file)
        if scores is not None and (items := seen.unrecorded_items(scores, [*recorded, *found])):
            made = sidecar.beside(file)
            written = datetime.fromtimestamp(file.stat().st_mtime, UTC).isoformat("T", "seconds")
            time = made[1].get("finished", written) if made else written
            found.append(Sighting(results.name, time, None, items))
    return found


def _read_scored(file: Path) -> pl.DataFrame | None:
    try:
        if not file.exists():
            return None
        columns = [*seen.SCORED_COLUMNS, "group"]
        return pl.read_parquet(file, columns=columns, glob=False, hive_partitioning=False)
    except (OSError, pl.exceptions.PolarsError):
        say(
            f"warning: {file} cannot be read, so the labels that it scored may not be known as seen"
        )
        return None
