"""Which photos are copies of one another, and which belong together for another reason."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vlmcal.data.duplicates import Hashes, near_groups
from vlmcal.decider.label_sources import Label, plain
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say
from vlmcal.study.decisions import Duplicates

MAX_DISTANCE = Duplicates().max_distance or 0  # in bits, between the hashes of near-duplicates
MANY_COPIES = 10  # more near-duplicates than this are likelier to be photos of one fixed scene
_ROBOFLOW_HASH = re.compile(r"\.rf\.[0-9a-f]{32}")
DATE = r"20\d\d[-_]?[01]\d[-_]?[0-3]\d"
PHOTOS_A_DAY = 5  # from which the photos of a day are likely to resemble each other


def warning_of_days(names: list[str], groups: list[str]) -> str | None:
    """Whether most photos come from a few days, by their names, and are not grouped by them."""
    found = (re.search(DATE, _ROBOFLOW_HASH.sub("", Path(name).name)) for name in names)
    dated = [(day[0], group) for day, group in zip(found, groups, strict=True) if day]
    days = len({day for day, _ in dated})
    if 2 * len(dated) < len(names) or len({group for _, group in dated}) < PHOTOS_A_DAY * days:
        return None
    return (
        f"WARNING: {len(dated)} of the photos' names hold a date, and only {days} different ones. "
        "If a day's photos resemble each other, these figures and any guarantee say little about "
        f"a new day. To see how it does on one, fit again with --group-by '{DATE}'."
    )


def compile_pattern(group_by: str) -> re.Pattern[str]:
    try:
        return re.compile(unicodedata.normalize("NFC", group_by))
    except (re.error, OverflowError) as error:
        raise InputError(
            f"--group-by '{group_by}' is no regular expression ({error}). For names that hold a "
            r"date, try '\d{8}', with the quotes."
        ) from None


def groups_in_names(labels: list[Label], pattern: re.Pattern[str]) -> dict[str, str]:
    """By path, the group that the pattern finds in the file's name, where it finds one."""
    names = {own.image: own.name for own in labels if own.name}
    found = {image: part for image, name in names.items() if (part := _part(pattern, name))}
    if names and not found:
        raise InputError(
            f"--group-by '{pattern.pattern}' matches no file's name, such as "
            f"'{min(names.values())}'. Correct it. Folders are no part of the name."
        )
    sizes = Counter(map(plain, found.values())).most_common()
    lines = [f"{part}: {count} photo{'s' * (count != 1)}" for part, count in sizes]
    say(f"--group-by '{pattern.pattern}' gives {len(sizes)} groups:{bullets(lines)}")
    if unmatched := {own.image: own.name or own.place for own in labels if own.image not in found}:
        say(
            f"warning: it does not match {len(unmatched)} photos, such as "
            f"'{min(unmatched.values())}'. Each of those counts as a group of its own."
        )
    return found


def _part(pattern: re.Pattern[str], name: str) -> str | None:
    """Roboflow's hash is no part of the name: a pattern for dates would find digits in it."""
    match = pattern.search(_ROBOFLOW_HASH.sub("", unicodedata.normalize("NFC", name)))
    return match and next((part for part in match.groups() if part is not None), match[0])


def find_copies(files: dict[str, Path], hashes: Hashes, sources: list[str | None]) -> list[str]:
    """For each photo, the first id among its near-duplicates and the copies of its source."""
    ids = list(files)
    origins = [source or image_id for image_id, source in zip(ids, sources, strict=True)]
    copies = _first_ids(near_groups(hashes, origins, MAX_DISTANCE).tolist(), ids)
    sizes = Counter(copies)
    if len(sizes) < len(ids):
        ((largest, size),) = sizes.most_common(1)
        crowded = size > MANY_COPIES
        say(
            f"{'warning' if crowded else 'note'}: the {len(ids)} photos count as {len(sizes)}, "
            f"because some are copies or look nearly the same. The largest such set has {size}, "
            f"among them {files[largest]}."
            + crowded
            * " If they show different things, crop them to the part that differs."
        )
    return copies


def join_copies(ids: list[str], copies: list[str], named: list[list[str]]) -> list[str]:
    """For each photo, the first id among all that share a set of copies or a named group."""
    links = [
        (photo, key)
        for photo, (copy, groups) in enumerate(zip(copies, named, strict=True))
        for key in (f"copy {copy}", *(f"group {group}" for group in groups))
    ]
    photos, keys = zip(*links, strict=True)
    nodes = len(ids) + np.unique(keys, return_inverse=True)[1]
    graph = coo_array((np.ones(len(links)), (photos, nodes)), shape=(nodes.max() + 1,) * 2)
    return _first_ids(connected_components(graph, directed=False)[1][: len(ids)].tolist(), ids)


def _first_ids(numbers: list[int], ids: list[str]) -> list[str]:
    first = dict(zip(numbers[::-1], ids[::-1], strict=True))
    return [first[number] for number in numbers]
