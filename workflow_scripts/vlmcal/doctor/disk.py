"""Check that each folder can be written, and has the room and the inodes that a run needs."""

import tempfile
from collections.abc import Iterator

from vlmcal.data.room import in_units, nearest_existing, room_in
from vlmcal.doctor.findings import Check, Finding
from vlmcal.planning.estimates import Place

MOVED_BY = {
    "data": "$VLMCAL_DATA",
    "model cache": "$HF_HOME",
    "store": "$VLMCAL_STORE",
    "results": "--results",
}


def check_disks(places: list[Place], unknown: dict[str, str]) -> Iterator[Finding]:
    """Folders on one file system share its room. `unknown` says why a place may need more."""
    written = [place for place in places if place.files or place.name in unknown]
    for place in places:
        check = Check("disk", place.name)
        if place not in written:
            yield check.ok(f"a run adds nothing to {place.folder}.")
        elif fault := why_unwritable(place):
            yield check.fault(fault)
        else:
            yield _check_room(check, place, written, unknown.get(place.name))


def why_unwritable(place: Place) -> str | None:
    """A real write also finds a quota that is used up."""
    existing = nearest_existing(place.folder)
    try:
        with tempfile.NamedTemporaryFile(dir=existing, prefix=".doctor-", buffering=0) as file:
            file.write(b"vlmcal")
    except OSError as error:
        return (
            f"cannot write in {existing} ({error.strerror}). Mend that, or name another folder "
            f"with {MOVED_BY[place.name]}."
        )
    return None


def _check_room(check: Check, place: Place, written: list[Place], unknown: str | None) -> Finding:
    room = room_in(place.folder)
    sharers = [own for own in written if room_in(own.folder).device == room.device]
    size, files = sum(own.size for own in sharers), sum(own.files for own in sharers)
    largest = max(sharers, key=lambda own: own.size)
    if room.size is not None and room.size < size:
        return check.fault(
            f"the disk of {place.folder} has {in_units(room.size)} free, and needs about "
            f"{in_units(size)}, most of it for the {largest.name}. {_remedy(largest)}"
        )
    if room.files is not None and room.files < files:
        largest = max(sharers, key=lambda own: own.files)
        return check.fault(
            f"the disk of {place.folder} has {room.files} inodes free, and needs about {files}, "
            f"most of them for the {largest.name}. {_remedy(largest)}"
        )
    if room.size is None:
        return check.not_made(f"the disk of {place.folder} does not say how much is free.")
    if unknown:
        return check.not_made(f"{place.folder} has {in_units(room.size)} free, but {unknown}.")
    inodes = "reports no limit on inodes" if room.files is None else f"{room.files} inodes"
    return check.ok(
        f"{place.folder} needs about {in_units(place.size)} in {place.files} files. Its disk has "
        f"{in_units(room.size)} free and {inodes}; a quota may allow less."
    )


def _remedy(place: Place) -> str:
    return f"Make room, or name a folder on another disk with {MOVED_BY[place.name]}."
