"""Hold the model jobs' outputs in the store to the digests that their jobs recorded."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import polars as pl

from vlmcal.atomic import DAMAGED, set_aside
from vlmcal.data.memo import DigestMemo
from vlmcal.digests import file_digest
from vlmcal.engine.finite import is_finite_frame
from vlmcal.provenance import sidecar
from vlmcal.provenance.ledger import Ledger
from vlmcal.provenance.sidecar import JOB_ID

SOUND = "sound.json"  # the memo of the outputs and sidecars that passed, and have not changed since


class _DamagedError(Exception):
    """The message completes a sentence that starts with the file's name."""


def set_aside_damaged_outputs(store: Path, files: Iterable[Path]) -> None:
    """Reads only the files that have changed since they last passed."""
    memo = DigestMemo(store / SOUND)
    for file in files:
        beside = file.with_suffix(sidecar.SUFFIX)
        if not file.exists() or (memo.recall(file) and memo.recall(beside)):
            continue
        memo.forget(file)
        try:
            memo.digest(file, _check_and_mend_sidecar)
        except _DamagedError as fault:
            set_aside(file, str(fault))
        else:
            with suppress(OSError):
                memo.digest(beside)
    memo.save()


def was_lost(file: Path) -> bool:
    """Whether an output was made once, and has since been deleted or set aside."""
    traces = (file.with_suffix(sidecar.SUFFIX), file.with_name(file.name + DAMAGED))
    return not file.exists() and any(trace.exists() for trace in traces)


def _check_and_mend_sidecar(file: Path) -> None:
    record, beside = _maker(file), file.with_suffix(sidecar.SUFFIX)
    if record is None:
        return
    ledger = Ledger(file.parents[1])
    if sidecar.read(beside) != record:
        set_aside(beside, "is not the record of its job")
        sidecar.write(beside, record)
    if ledger.get(record["id"]) != record:
        with suppress(OSError):  # a store may be read-only, and the sidecar has the same
            ledger.add(record)


def _maker(file: Path) -> sidecar.Record | None:
    """The record of the job that wrote these very bytes under this name.

    None for an output that was supplied from outside: it bears no job's id, and has no sidecar.
    """
    found = file_digest(file)
    try:
        job_id = pl.read_parquet_metadata(file).get(JOB_ID, "")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise _DamagedError("is damaged: it is not a whole Parquet file") from None
    beside = file.with_suffix(sidecar.SUFFIX)
    if not job_id and not beside.exists():
        return None
    kept = (Ledger(file.parents[1]).get(job_id), sidecar.read(beside))
    records = [record for record in kept if record and isinstance(record.get("outputs"), dict)]
    if not records:
        raise _DamagedError("cannot be checked: the store has no record of its job")
    maker = next((record for record in records if record["outputs"].get(file.name) == found), None)
    if maker is None:
        raise _DamagedError("is damaged: its bytes are not those that its job wrote")
    if not is_finite_frame(pl.scan_parquet(file, glob=False, hive_partitioning=False)):
        raise _DamagedError("holds NaN or infinity")
    return maker
