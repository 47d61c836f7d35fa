"""Find the job that made a file, wherever the file now lies."""

from dataclasses import dataclass
from pathlib import Path

from vlmcal.digests import path_digest
from vlmcal.errors import InputError
from vlmcal.provenance import origin, sidecar
from vlmcal.provenance.ledger import FOLDER, Ledger
from vlmcal.provenance.marks import marked_id
from vlmcal.provenance.sidecar import Record

FIGURE_ENDINGS = (".png", ".pdf")


@dataclass(frozen=True)
class Trace:
    record: Record
    ledger: Ledger
    unchanged: bool  # whether the file still has the bytes that the job wrote


def trace(file: Path, results: Path) -> Trace:
    """`results` is a study's folder, or the folder that holds several."""
    file = _with_ending(file)
    around = [*file.absolute().parents, results, *sorted(results.glob("*/"))]
    holders = [f for f in around if (f / FOLDER).is_dir() or (f / origin.FILE).is_file()]
    holders += [store for folder in holders if (store := origin.store_of(folder))]
    ledger, content = Ledger(*holders), path_digest(file)

    def wrote_it(record: Record) -> bool:
        return content in record.get("outputs", {}).values()

    found = sidecar.beside(file)
    record = found[1] if found else None
    if not (record and wrote_it(record)):
        marked = marked_id(file.read_bytes()) if file.suffix.lower() in FIGURE_ENDINGS else None
        if marked and not ledger.get(marked) and (record or {}).get("id") != marked:
            raise InputError(
                f"{file} was made by job {marked}, of which {results} has no record. Name the "
                "results that it was copied from with --results."
            )
        earlier = ledger.get(marked) if marked else next(filter(wrote_it, ledger), None)
        record = earlier or record
    if record is None:
        raise InputError(
            f"{file} carries no provenance id, and no job on record in {results} wrote these "
            "bytes. Name the results that it was copied from with --results."
        )
    return Trace(record, ledger, wrote_it(record))


def _with_ending(file: Path) -> Path:
    """`figures/forest` stands for its PNG, and `tables/heads` for its CSV."""
    for candidate in (file, Path(f"{file}.png"), Path(f"{file}.csv")):
        if candidate.exists():
            return candidate
    raise InputError(f"{file}: no such file. Give a figure, a table or another result.")
