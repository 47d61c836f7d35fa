"""One run at a time in a results folder, with no lock left behind by a run that was killed."""

import fcntl
import os
import platform
from pathlib import Path

from vlmcal.errors import InputError


def occupy(folder: Path) -> None:
    """Hold a lock that the system releases however this process ends."""
    descriptor = os.open(folder / ".snakemake" / "occupant", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(
            f"another run is working in {folder}. Wait for it, or use another --results."
        ) from None
    except OSError:  # this file system has no locks, so Snakemake's own must do
        return
    # On some network file systems the lock is not seen from other hosts.
    host = platform.node().encode()
    if os.read(descriptor, 1024) == host:
        for stale in folder.glob(".snakemake/locks/*.lock"):
            stale.unlink()
    else:
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, host, 0)
