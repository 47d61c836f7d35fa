"""From a data set on disk to a checked frame with one row for each item."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from vlmcal.data.answers import kind_of, normalise
from vlmcal.data.assignment import SPLITS, assign_splits, draw_sample
from vlmcal.data.embedded import table_of
from vlmcal.data.entries import DatasetSpec, Entry, Location
from vlmcal.data.formats.format import image_folder, read_entries
from vlmcal.data.formats.hub import snapshot_folder
from vlmcal.data.groups import with_origin
from vlmcal.data.identifying import identify_images, refuse_unreadable
from vlmcal.data.image_ids import digest_in
from vlmcal.data.memo import DigestMemo
from vlmcal.data.options import warn_of_lost_options, with_letters
from vlmcal.data.shards import locate
from vlmcal.data.skipping import with_one_image
from vlmcal.data.splits import seeded_order
from vlmcal.digests import digest
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say
from vlmcal.templates import fill

MOST_QUESTION_LETTERS = 10_000
_TEXT = [
    *["item_id", "image_id", "image", "group", "question", "paraphrase", "shared", "kind"],
    *["split", "family", "source"],
]
ITEM_SCHEMA = pl.Schema(
    dict.fromkeys(_TEXT, pl.String()) | dict.fromkeys(["references", "options"], pl.List(pl.String))
)
_DIGESTED = (  # the first release's columns, in its order
    *("item_id", "image_id", "image", "group", "question", "paraphrase", "shared", "kind"),
    *("split", "family", "source", "references"),
)


class Loaded(NamedTuple):
    items: pl.DataFrame
    failed: int  # how many more were left out, because their image is unreadable
    skipped: dict[str, int]  # likewise for each reason in the data set's `skip`


def locate_dataset(location: Location, roots: Sequence[Path]) -> Path:
    return snapshot_folder(location) if location.snapshot else locate(location.path, roots)


def locate_images(location: Location, roots: Sequence[Path]) -> Path:
    return image_folder(location, locate_dataset(location, roots))


def reload_items(
    spec: DatasetSpec, roots: Sequence[Path], memo: DigestMemo, content: str, *, labels: bool
) -> pl.DataFrame:
    """The items as planning saw them."""
    path = locate_dataset(spec, roots)
    items = load_items(spec, path, memo)
    items = items if labels else items.drop("references")
    if items_digest(items) != content:
        raise InputError(f"{path} or its images changed after this run began. Run it again.")
    return items


def load_items(spec: DatasetSpec, path: Path, memo: DigestMemo) -> pl.DataFrame:
    return load_dataset(spec, path, memo).items


def load_dataset(spec: DatasetSpec, path: Path, memo: DigestMemo) -> Loaded:
    entries = read_entries(spec, path, memo)
    if not entries:
        raise InputError(f"{path}: no {spec.format} questions here. Check the format.")
    entries, skipped = with_one_image(entries, spec.skip or ())
    entries = with_letters(entries, spec.answers)
    warn_of_lost_options(entries)
    if problems := _entry_problems(entries, checks_splits=not spec.split):
        raise InputError(f"correct these rows:{bullets(problems)}")

    # Where a format names the source photos, only the sampled images need to be on disk.
    folder = image_folder(spec, path)
    image_ids, unreadable = identify_images((e for e in entries if e.group is None), folder, memo)
    digests = {name: digest_in(image_id) for name, image_id in image_ids.items()}
    entries = [replace(e, group=_group_of(e, digests)) for e in entries]
    if spec.split:
        entries = assign_splits(entries, spec.split, spec.seed)
    if spec.sample:
        entries = draw_sample(entries, spec.sample, spec.seed)
    rest, others = identify_images((e for e in entries if e.image not in image_ids), folder, memo)
    image_ids, unreadable = image_ids | rest, unreadable | others
    if not (spec.skip_unreadable and image_ids):
        refuse_unreadable(list(unreadable.values()), "'images: {skip_unreadable: true}'")
    failed = sum(entry.image in unreadable for entry in entries)
    entries = _named_once([entry for entry in entries if entry.image in image_ids], image_ids)

    _warn_of_doubts(entries, image_ids)
    return Loaded(items_from(entries, image_ids, spec), failed, skipped)


def _group_of(entry: Entry, digests: dict[str, str]) -> str:
    """A group that is the name of an embedded image is that image's own."""
    if entry.group and not table_of(entry.group):
        return entry.group
    image = entry.group or entry.image
    return digests.get(image, image)


def _named_once(entries: list[Entry], image_ids: dict[str, str]) -> list[Entry]:
    """A picture that is embedded in several rows goes by the name of the first."""
    first: dict[str, str] = {}
    return [
        replace(e, image=first.setdefault(image_ids[e.image], e.image)) if table_of(e.image) else e
        for e in entries
    ]


def items_from(entries: list[Entry], image_ids: dict[str, str], spec: DatasetSpec) -> pl.DataFrame:
    """The items of entries that have their groups and splits, cut to `max_images`."""
    items = pl.DataFrame(_items(entries, image_ids, spec), schema=ITEM_SCHEMA)
    by_digest = {digest_in(image_id): image_id for image_id in items["image_id"]}
    chosen = [by_digest[key] for key in seeded_order(by_digest, spec.seed)[: spec.max_images]]
    return with_origin(items.filter(pl.col("image_id").is_in(chosen)), spec.origin)


def items_digest(items: pl.DataFrame) -> str:
    """A later column counts only where it is filled, so adding one changes no old item's digest."""
    later = [c.name for c in items if c.name not in _DIGESTED and c.null_count() < len(c)]
    first = items.select(name for name in _DIGESTED if name in items.columns).rows()
    return digest([first, items.select(later).to_dict(as_series=False)] if later else first)


def count_items(items: pl.DataFrame) -> dict[str, int]:
    """The images, and the items of each kind. Choices are counted only where there are any."""
    counts = {"images": items["image_id"].n_unique(), "closed": 0, "open": 0}
    return counts | Counter(items["kind"])


def _entry_problems(entries: list[Entry], *, checks_splits: bool) -> list[str]:
    problems = []
    first_use: dict[str, str] = {}
    for entry in entries:
        cells = {
            "question": entry.question,
            "answer": normalise(entry.answer),
        }
        problems += [f"{entry.place}: the {name} is empty" for name in cells if not cells[name]]
        if max(len(entry.question), len(entry.paraphrase or "")) > MOST_QUESTION_LETTERS:
            problems.append(
                f"{entry.place}: the limit for a question is {MOST_QUESTION_LETTERS:,} characters"
            )
        if checks_splits and entry.split not in (None, *SPLITS):
            problems.append(
                f"{entry.place}: split {entry.split!r} is not train, dev or test. The data set's "
                "'split' overrides it"
            )
        if entry.item_id and first_use.setdefault(entry.item_id, entry.place) != entry.place:
            problems.append(
                f"{entry.place}: id {entry.item_id!r} is also used at {first_use[entry.item_id]}"
            )
    return problems


def _warn_of_doubts(entries: list[Entry], image_ids: dict[str, str]) -> None:
    """Published sets have a few of these too, so they are no error."""
    first: dict[tuple[str, str], Entry] = {}
    conflicts = [
        f"{earlier.place} and {entry.place}"
        for entry in entries
        if (earlier := first.setdefault((image_ids[entry.image], entry.question), entry))
        is not entry
        and {normalise(earlier.answer), normalise(entry.answer)} == {"yes", "no"}
    ]
    if conflicts:
        say(f"warning: one image and question has both answers; both count:{bullets(conflicts)}")
    unsplit = [entry.place for entry in entries if entry.split is None]
    if 0 < len(unsplit) < len(entries):
        say(f"warning: these rows have no split, and so count in none:{bullets(unsplit)}")


def _items(
    entries: list[Entry], image_ids: dict[str, str], spec: DatasetSpec
) -> list[dict[str, Any]]:
    repeats: Counter[tuple[str, ...]] = Counter()
    items, digests = [], set(map(digest_in, image_ids.values()))
    for entry in entries:
        image_id = image_ids[entry.image]
        content = digest_in(image_id)
        asked = (entry.question, *entry.options)
        repeats[image_id, *asked] += 1
        spellings = map(normalise, (entry.answer, *entry.alternatives))
        references = list(dict.fromkeys(filter(None, spellings)))
        is_unnamed = entry.group in (digests if table_of(entry.image) else [content])
        family = spec.family or entry.family or spec.name
        items.append(
            vars(entry)
            | {
                "item_id": entry.item_id
                or digest([content, *asked, repeats[image_id, *asked]])[:16],
                "image_id": image_id,
                "group": entry.group if is_unnamed else f"/{entry.group}",
                "paraphrase": entry.paraphrase or _paraphrase(entry, spec.paraphrase),
                "shared": spec.shared.get(family),
                "kind": "choice" if entry.options else kind_of(entry.answer),
                "family": family,
                "source": spec.source or entry.source,
                "references": [entry.answer] if entry.options else references,
                "options": list(entry.options) or None,
            }
        )
    return items


def _paraphrase(entry: Entry, template: str | None) -> str | None:
    if template and "{subject}" in template and entry.subject is None:
        raise InputError(
            f"{entry.place}: this question has no {{subject}}. Use {{question}} in 'paraphrase'."
        )
    return template and fill(template, question=entry.question, subject=entry.subject or "")
