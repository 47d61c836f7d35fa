"""A decider's `decider.json`, whose digests bind it to the files beside it."""

from pathlib import Path
from typing import Any

from vlmcal.calibration.head import CARD
from vlmcal.calibration.head import FORMAT_VERSION as PART_VERSION
from vlmcal.checksums import CHECKSUM, check_number, edited, is_edited, read_stored, write_checked
from vlmcal.decider.fitted_photos import FITTED
from vlmcal.decider.guard import GUARD_FILE
from vlmcal.decider.scorers import READOUT_FILE, head_folders
from vlmcal.digests import digest
from vlmcal.errors import InputError

FORMAT_VERSION = 2
DESCRIPTION = "decider.json"
DIGESTS = "digests"


def version_for(about: dict[str, Any]) -> int:
    """Version 1 has one threshold on a model's yes or no. Its readers would ignore all else."""
    has_cuts = any("cuts" in task for task in about["tasks"].values())
    return FORMAT_VERSION if has_cuts or {"encoder", "guard", "classes"} & {*about} else 1


def identity(folder: Path, about: dict[str, Any], *, unguarded: bool) -> str:
    """A decider's id, from the values in its files, so that it survives a copy or a move."""
    stored = [about, *(read_stored(folder / n, PART_VERSION) for n in _parts(folder, about))]
    values = [{k: v for k, v in own.items() if k not in (CHECKSUM, DIGESTS)} for own in stored]
    return digest([values, unguarded])[:12]


def write_description(folder: Path, about: dict[str, Any]) -> None:
    """Call it after the scorers are saved. The digests are a list, as the tasks' order matters."""
    digests = [{"file": name, CHECKSUM: own} for name, own in _checksums(folder, about).items()]
    write_checked(folder / DESCRIPTION, about | {DIGESTS: digests})


def read_description(folder: Path) -> dict[str, Any]:
    if not (folder / DESCRIPTION).is_file():
        raise InputError(
            f"{folder} holds no readable decider: it has no {DESCRIPTION}. "
            "Make one with 'vlmcal fit'."
        )
    return read_stored(folder / DESCRIPTION, FORMAT_VERSION)


def check_values(folder: Path, about: dict[str, Any]) -> None:
    """These are all that protects a decider that has no digests."""
    file, tasks, chain = folder / DESCRIPTION, about["tasks"], about["chain"]
    if "model" in about:
        check_number(file, "max_side", about["max_side"], low=1)
    lowest = 1 / len(about.get("classes") or ("yes", "no"))
    for own in tasks.values():
        if own["certified_threshold"] is not None:
            check_number(file, "certified_threshold", own["certified_threshold"], lowest, 1)
        if cuts := own.get("cuts"):
            check_number(file, "no_below", cuts["no_below"], 0, 1)
            check_number(file, "yes_above", cuts["yes_above"], cuts["no_below"], 1)
    if not tasks or (chain and not len(chain) == len({*chain} & {*tasks}) == 2):
        raise InputError(
            f"{file}: 'tasks' must not be empty, and a 'chain' must name two of them. Restore "
            "the file, or fit it again."
        )


def check_digests(folder: Path, about: dict[str, Any]) -> None:
    """Each scorer has checked itself. This refuses one that belongs to another decider."""
    if is_edited(about) or (CHECKSUM in about) != (DIGESTS in about):
        raise edited(folder / DESCRIPTION)
    found = _checksums(folder, about)
    saved = {entry["file"]: entry[CHECKSUM] for entry in about.get(DIGESTS, ())}
    if lost := [name for name in saved if name not in found]:
        raise InputError(f"{folder / lost[0]} is missing. Restore it, or fit the decider again.")
    if others := [name for name in found | saved if found.get(name) != saved.get(name)]:
        raise InputError(
            f"{folder / others[0]} is not the file that {folder / DESCRIPTION} was saved with. "
            "Restore both, or fit the decider again."
        )
    if saved and list(found) != list(saved):
        raise edited(folder / DESCRIPTION)


def _checksums(folder: Path, about: dict[str, Any]) -> dict[str, str | None]:
    return {n: read_stored(folder / n, PART_VERSION).get(CHECKSUM) for n in _parts(folder, about)}


def _parts(folder: Path, about: dict[str, Any]) -> list[str]:
    names = [
        (own / name).as_posix()
        for task in about["tasks"]
        for own in head_folders(Path("tasks", task), len(about.get("classes") or [task]))
        for name in (CARD, READOUT_FILE)
    ]
    return [name for name in (*names, GUARD_FILE, FITTED) if (folder / name).exists()]
