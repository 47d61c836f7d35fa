"""One run at a time in a results folder, with no lock left behind by a run that was killed."""

import importlib.util
import os
import platform
import signal
import threading
import time
from pathlib import Path

from vlmcal.errors import InputError

PARENT = "VLMCAL_PARENT"


def refuse_windows() -> None:
    if importlib.util.find_spec("fcntl") is None:
        raise InputError(
            "a study's workflow needs Linux or macOS. On Windows, install vlmcal inside WSL."
        )


def occupy(folder: Path) -> None:
    """Hold a lock that the system releases however this process ends."""
    import fcntl  # which Windows lacks

    descriptor = os.open(folder / ".snakemake" / "occupant", os.O_RDWR | os.O_CREAT, 0o666)
    host, last_host = platform.node(), os.read(descriptor, 1024).decode(errors="replace")
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # On some network file systems the lock is not seen from other hosts.
        alone = last_host == host
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(
            f"another run is working in {folder}. Wait for it, or use another --results."
        ) from None
    except OSError:  # this file system has no locks, so Snakemake's own must do
        alone = False
    locks = list(folder.glob(".snakemake/locks/*.lock"))
    if locks and not alone:
        os.close(descriptor)
        raise InputError(
            f"a run on {last_host or 'some host'} is working in {folder}, or was killed there. "
            "If it has ended, run this command once with --unlock, and then again without."
        )
    for stale in locks:
        stale.unlink()
    if last_host != host:
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, host.encode(), 0)


def end_with_parent() -> None:
    """If `vlmcal run` is killed, the Snakemake that it started must not keep the folder."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    if parent := os.environ.pop(PARENT, None):
        threading.Thread(target=watch, args=[int(parent)], daemon=True).start()
