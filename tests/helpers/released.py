"""What released versions of vlmcal stored, and the means to unpack it."""

import tarfile
from pathlib import Path

FIRST = Path(__file__).parents[1] / "released" / "d2b41e6"


def unpack(folder):
    with tarfile.open(FIRST / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
