"""Items that do not have exactly one image are refused, or else left out and counted."""

from collections.abc import Collection

from vlmcal.data.entries import Entry
from vlmcal.errors import InputError, bullets

REASONS = {"several_images": "several images", "no_image": "no image"}


def with_one_image(
    entries: list[Entry], skip: Collection[str]
) -> tuple[list[Entry], dict[str, int]]:
    """The entries that have one image, and how many were left out for each of `REASONS`."""
    odd = {
        "several_images": [
            f"{_name(e)}: {1 + len(e.more_images)} images" for e in entries if e.more_images
        ],
        "no_image": [f"{_name(e)}: the image is empty" for e in entries if not e.image],
    }
    odd = {reason: rows for reason, rows in odd.items() if rows}
    kept = [entry for entry in entries if entry.image and not entry.more_images]
    if odd.keys() - skip or not kept:
        found = " and ".join(f"{len(rows)} with {REASONS[reason]}" for reason, rows in odd.items())
        remedy = f"Correct them, or leave them out with 'skip: [{', '.join(odd)}]'"
        raise InputError(
            f"an item needs exactly one image, and of {len(entries)} there are {found}. "
            f"{remedy if kept else 'That leaves none'}:"
            f"{bullets([row for rows in odd.values() for row in rows])}"
        )
    return kept, {reason: len(rows) for reason, rows in odd.items()}


def _name(entry: Entry) -> str:
    return f"{entry.place} (id {entry.item_id!r})" if entry.item_id else entry.place
