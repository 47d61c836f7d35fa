"""Give each entry its split, and draw a study's sample. Source photos are never divided."""

from collections import Counter, defaultdict
from dataclasses import replace

from vlmcal.data.answers import normalise
from vlmcal.data.entries import Entry
from vlmcal.data.splits import seeded_order
from vlmcal.digests import seed_from
from vlmcal.errors import InputError

SPLITS = ("train", "dev", "test")
OTHER_SPLIT_NAMES = dict.fromkeys(["validation", "valid", "val"], "dev")
Sizes = dict[str, int | dict[str, int]]  # by split, a count or one for each answer


def assign_splits(entries: list[Entry], shares: dict[str, float], seed: int) -> list[Entry]:
    """A photo's split depends on the photo and the seed alone.

    So adding photos moves none, and a photo that two data sets ask about falls on the same side.
    """
    return [replace(entry, split=_split_of(str(entry.group), shares, seed)) for entry in entries]


def draw_sample(entries: list[Entry], sizes: Sizes, seed: int) -> list[Entry]:
    """Whole photos in seeded order until each size is reached. Other splits are left out."""
    if split := min(sizes.keys() - {entry.split for entry in entries}, default=None):
        raise InputError(f"'sample' names the split '{split}', which has no items. Set 'split'.")
    positions = defaultdict(list)
    for position, entry in enumerate(entries):
        positions[str(entry.group)].append(position)
    taken: Counter[tuple[str | None, str | None]] = Counter()
    kept = []
    for position in (p for group in seeded_order(positions, seed) for p in positions[group]):
        entry = entries[position]
        size, answer = sizes.get(str(entry.split), 0), None
        if isinstance(size, dict):
            answer = normalise(entry.answer)
            size = size.get(answer, 0)
        if taken[entry.split, answer] < size:
            taken[entry.split, answer] += 1
            kept.append(position)
    return [entries[position] for position in sorted(kept)]


def _split_of(group: str, shares: dict[str, float], seed: int) -> str:
    point = seed_from("split", seed, group) / 16**32
    present = [split for split in SPLITS if split in shares]
    for split in present[:-1]:
        point -= shares[split]
        if point < 0:
            return split
    return present[-1]
