"""Find the job that made a file, wherever the file now lies."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vlmcal.digests import path_digest
from vlmcal.errors import InputError
from vlmcal.provenance import origin, sidecar
from vlmcal.provenance.ledger import FOLDER, Ledger
from vlmcal.provenance.marks import marked_id
from vlmcal.provenance.sidecar import Record

FIGURE_ENDINGS = (".png", ".pdf")


class Written(NamedTuple):
    record: Record
    name: str  # relative to the job's results


@dataclass(frozen=True)
class Trace:
    record: Record
    ledger: Ledger
    unchanged: bool  # whether the file still has the bytes that the job wrote
    copy_of: Written | None = None  # what its bytes are, if they were not written in this place


def trace(file: Path, results: Path) -> Trace:
    """`results` is a study's folder, or the folder that holds several."""
    file = _with_ending(file)
    place = Path(os.path.abspath(file))  # noqa: PTH100, since a result may be a link to the cache
    around = [*place.parents, results, *sorted(results.glob("*/"))]
    holders = [f for f in around if (f / FOLDER).is_dir() or (f / origin.FILE).is_file()]
    stores = [store for folder in holders if (store := origin.store_of(folder))]
    ledger, content = Ledger(*holders, *stores), _digest(file)
    home = next((folder for folder in holders if folder in place.parents), None)

    if found := _made_here(place, home):
        record, output = found
        parts = record.get("parts", {})
        if (part := place.relative_to(output).as_posix()) in parts:
            unchanged = parts[part] == content
        else:
            unchanged = record["outputs"][output.name] == _digest(output)
        return Trace(record, ledger, unchanged, None if unchanged else _find(content, ledger, file))

    if file.suffix.lower() in FIGURE_ENDINGS and (marked := marked_id(file.read_bytes())):
        if (drawn := ledger.get(marked)) is None:
            raise InputError(
                f"{file} was made by job {marked}, of which {results} has no record. Name the "
                "results that it was copied from with --results."
            )
        same = next(_with_content(drawn, content), None)
        return Trace(drawn, ledger, same is not None, same)
    if same := _find(content, ledger, file):
        return Trace(same.record, ledger, True, same)
    raise InputError(
        f"{file} carries no provenance id, and no job on record in {results} wrote these "
        "bytes. If it is an unchanged copy, name the results that it came from with --results."
    )


def _made_here(place: Path, home: Path | None) -> tuple[Record, Path] | None:
    """The job whose output belongs at this place, and that output: the file or a folder above."""
    outputs = [output for output in (place, *place.parents) if output.name]
    for output in outputs:
        if found := sidecar.beside(output):
            return found[1], output
    if home is None:
        return None
    # Its sidecar is gone, but the study's own ledger still says what was written there.
    names = {o.relative_to(home).as_posix(): o for o in outputs if home in o.parents}
    jobs = [(job, names[n]) for job in Ledger(home) for n in job.get("paths", ()) if n in names]
    return max(
        jobs,
        key=lambda job: (job[0]["outputs"][job[1].name] == _digest(job[1]), job[0]["finished"]),
        default=None,
    )


def _find(content: str, ledger: Ledger, file: Path) -> Written | None:
    """Of several files with these bytes, the newest that has the same name."""
    return max(
        (written for record in ledger for written in _with_content(record, content)),
        key=lambda own: (PurePosixPath(own.name).name == file.name, own.record["finished"]),
        default=None,
    )


def _with_content(record: Record, content: str) -> Iterator[Written]:
    for path in record.get("paths", ()):
        if record["outputs"].get(PurePosixPath(path).name) == content:
            yield Written(record, path)
        for part, own in record.get("parts", {}).items():
            if own == content:
                yield Written(record, f"{path}/{part}")


def _digest(file: Path) -> str:
    try:
        return path_digest(file)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or file}: {error.strerror}.") from None


def _with_ending(file: Path) -> Path:
    """`figures/forest` stands for its PNG, and `tables/heads` for its CSV."""
    for candidate in (file, Path(f"{file}.png"), Path(f"{file}.csv")):
        if candidate.exists():
            return candidate
    raise InputError(f"{file}: no such file. Give a figure, a table or another result.")
