"""The verdicts in a log, as labels for `fit` and `evaluate`."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from vlmcal.decider.log.database import CANT_TELL, PHOTOS, is_log, reading
from vlmcal.errors import bullets
from vlmcal.progress import say

__all__ = ["Labelled", "is_log", "labelled", "upload_names"]


class Labelled(NamedTuple):
    photo: Path
    answers: dict[str, str]  # by task: yes, no, a class or can't tell
    fair: bool  # whether it was drawn at random, and is not there only because it was deferred
    place: str
    time: float  # of the decision


def labelled(folder: Path) -> list[Labelled]:
    """The answered photos that are still kept, oldest first. It says what it leaves out."""
    with reading(folder) as db:
        rows = db.execute(
            "SELECT number, time, photo, sha256, audit, name, task, answer FROM verdicts "
            "JOIN reviews USING (decision) JOIN decisions ON number = decision ORDER BY number"
        ).fetchall()
        (unanswered,) = db.execute("SELECT count(*) FROM reviews WHERE answered IS NULL").fetchone()
    given: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for *_, digest, _, _, task, answer in rows:
        given[digest, task] |= {answer} - {CANT_TELL}
    found: dict[int, Labelled] = {}
    gone, disputed = set(), []
    for number, time, photo, digest, audit, name, task, answer in rows:
        place = f"{folder}, decision {number}" + (f" ({name!r})" if name else "")
        if photo is None or not (path := folder / PHOTOS / Path(photo).name).is_file():
            gone.add(number)
        elif len(given[digest, task]) > 1:  # which, unlike a table's rows, nobody can edit
            disputed.append(f"{place}: {answer}")
        else:
            own = found.setdefault(number, Labelled(path, {}, bool(audit), place, time))
            own.answers[task] = answer
    if unanswered:
        say(f"{folder}: left out {unanswered} photos that nobody has answered.")
    if gone:
        say(f"{folder}: left out {len(gone)} answered photos that are no longer kept.")
    if disputed:
        say(f"Left out these verdicts, which differ on copies of one photo:{bullets(disputed)}")
    return list(found.values())


def upload_names(folder: Path) -> dict[Path, str]:
    """The name under which each kept photo was sent. Its file has a random one."""
    with reading(folder) as db:
        rows = db.execute(
            "SELECT photo, name FROM reviews JOIN decisions ON number = decision "
            "WHERE photo IS NOT NULL AND name IS NOT NULL"
        )
        return {folder / PHOTOS / photo: name for photo, name in rows}
