"""Export and rebuild through the commands, and read a deposit without vlmcal's own code."""

import base64
import hashlib
import io
import json
import re
import zipfile
import zlib
from contextlib import suppress

import pyarrow.parquet as pq

from project import invoke


def export(results, file, *flags, status=0):
    return invoke("export", results, "--out", file, *flags, status=status)


def tables_of(folder):
    return {f.name: f.read_bytes() for f in folder.glob("tables/*") if f.suffix != ".json"}


def round_trip(project, folder, *flags, changed=()):
    """Every result must come out as the deposit has it, and every table as the study has it."""
    export(project.results, folder / "deposit.zip")
    invoke("rebuild", folder / "deposit.zip", "--out", folder / "again", *flags)
    found = json.loads((folder / "again/rebuild.json").read_text())
    assert (found["different"], found["other_versions"]) == ({}, [])
    first, again = tables_of(project.results), tables_of(folder / "again")
    assert first.keys() == again.keys() != set()
    assert {name.partition(".")[0] for name in first if first[name] != again[name]} <= {*changed}
    assert {"scores.parquet", "report.html", *(f"tables/{n}" for n in first)} <= {*found["equal"]}
    return found


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack(file, files, *, resum=False):
    """With `resum`, as someone would who also writes the checksums again."""
    if resum:
        listed = ((name, own) for name, own in files.items() if name != "SHA256SUMS")
        sums = "".join(f"{hashlib.sha256(own).hexdigest()}  {name}\n" for name, own in listed)
        files = files | {"SHA256SUMS": sums.encode()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file


def decoded(content):
    """The bytes themselves, and all that they hold compressed or encoded."""
    yield content
    if content.startswith(b"PAR1"):
        table = pq.read_table(io.BytesIO(content))
        yield repr([table.schema.metadata, table.to_pydict()]).encode()
    for stream in re.findall(rb"(?s)stream\r?\n(.*?)endstream", content):
        with suppress(zlib.error):
            yield zlib.decompress(stream)
    for blob in re.findall(rb"base64,([A-Za-z0-9+/]+)", content):
        yield from decoded(base64.b64decode(blob + b"=="))


def holders(file, *texts):
    """The files of a deposit that hold any of these, in their names or anywhere inside."""
    wanted = [text if isinstance(text, bytes) else str(text).encode() for text in texts]
    return sorted(
        name
        for name, content in members(file).items()
        if any(text in part for part in (name.encode(), *decoded(content)) for text in wanted)
    )
