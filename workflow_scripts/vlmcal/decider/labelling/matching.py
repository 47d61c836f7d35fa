"""Find the photo of each row of the table, after photos were moved, renamed or deleted."""

from dataclasses import dataclass, field
from pathlib import Path

from vlmcal.data.tables import Row
from vlmcal.decider.labelling.photo_pool import PhotoPool
from vlmcal.decider.labelling.table import FINGERPRINT, LabelTable, size_in


@dataclass
class Matched:
    rows: dict[str, Row] = field(default_factory=dict)  # by the photo's name, in the table's order
    moved: list[str] = field(default_factory=list)  # whose rows still name their former place
    changed: list[str] = field(default_factory=list)
    lost: list[Path] = field(default_factory=list)
    outside: list[Path] = field(default_factory=list)
    sought: set[str] = field(default_factory=set)  # the fingerprints that no photo is known to have

    def is_outdated_by(self, name: str, fingerprint: str) -> bool:
        """Whether a photo that has just been read is one that is sought, or not its row's."""
        written = self.rows[name][FINGERPRINT].strip() if name in self.rows else ""
        return fingerprint in self.sought or written not in ("", fingerprint)

    def notes(self, pool: PhotoPool) -> list[str]:
        kinds: dict[str, list[str] | list[Path]] = {
            "had moved, and the table now says where to": self.moved,
            "have changed since. Their labels stay: empty the answer of any that shows "
            "something else, and the fingerprint of the others": self.changed,
            "are gone. Their rows stay, so fit needs --skip-unreadable": self.lost,
            f"lie outside {pool.folder}. Their rows stay, but are not counted here": self.outside,
        }
        return [
            f"{len(names)} of the labelled photos, such as {names[0]}, {what}."
            for what, names in kinds.items()
            if names
        ]


def match_rows(table: LabelTable, pool: PhotoPool) -> Matched:
    """Content counts for more than a name, which a camera or a renumbering can give to another."""
    places = [(row, file := table.file_of(row), pool.name_of(file)) for row in table.rows]
    in_place = {name for row, _, name in places if name and _may_hold(pool, name, row)}
    matched = Matched()
    for row, file, name in places:
        if not (name and _may_hold(pool, name, row)):
            wanted, size = row[FINGERPRINT].strip(), size_in(row)
            found = None if size is None else pool.find(wanted, size, file)
            if found and found not in in_place and found not in matched.rows:
                name = found
                matched.moved.append(name)
            elif name:
                matched.changed.append(name)
            else:
                (matched.outside if file.is_file() else matched.lost).append(file)
            if not found:
                matched.sought.add(wanted)
        if name and (name not in matched.rows or name in matched.moved[-1:]):
            matched.rows[name] = row
    return matched


def _may_hold(pool: PhotoPool, name: str, row: Row) -> bool:
    if (size := size_in(row)) is None:
        return True
    if name in pool.ids:
        return pool.fingerprint(name) == row[FINGERPRINT].strip()
    return pool.sizes[name] == size
