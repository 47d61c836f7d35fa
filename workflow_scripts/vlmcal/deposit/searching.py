"""Search a file for what is private, in all the text that it holds in any encoding."""

import base64
import html
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from PIL import Image

from vlmcal.deposit.private import Private

MOST_FINDS = 3  # in one place
_EMBEDDED = re.compile(r"data:[\w/+.-]*(?:;[\w=-]+)*;base64,([A-Za-z0-9+/]+=*)")
Text = tuple[str, str]  # where in the file it stands, and the text


def private_in(folder: Path, name: str, private: Private) -> Iterator[str]:
    """A sentence for each thing that is private in a file or its name."""
    for place, text in (("its name", name), *texts_of(folder / name)):
        found = list(dict.fromkeys(private.find(text, is_code=name.endswith(".py"))))
        for own in found[:MOST_FINDS]:
            yield f"{', '.join(filter(None, [name, place]))}: {own}"


def texts_of(file: Path) -> Iterator[Text]:
    if file.suffix == ".parquet":
        yield from _in_parquet(file)
    elif file.suffix == ".json":
        yield "", "\n".join(_strings(json.loads(file.read_bytes())))
    elif file.suffix == ".safetensors":  # whose numbers follow a header of this length
        with file.open("rb") as stream:
            yield "", stream.read(int.from_bytes(stream.read(8), "little")).decode()
    else:
        yield from _in_bytes(file.read_bytes())


def _in_bytes(content: bytes) -> Iterator[Text]:
    """What is drawn in a picture comes from a table and from settings, which are searched too."""
    if content.startswith((b"\x89PNG", b"\xff\xd8\xff", b"RIFF")):
        with Image.open(io.BytesIO(content)) as image:
            notes = [*image.info.values(), *image.getexif().values()]
        yield "a picture's metadata", "\n".join(own for own in notes if isinstance(own, str))
    elif content.startswith(b"%PDF"):
        described = re.sub(rb"(?s)stream\r?\n.*?endstream", b"", content)
        strings = re.findall(rb"\(((?:\\.|[^\\)])*)\)", described)
        yield "a PDF's metadata", b"\n".join(strings).replace(b"\0", b"").decode("latin-1")
    else:
        text = content.decode(errors="replace")
        for embedded in _EMBEDDED.findall(text):
            yield from _in_bytes(base64.b64decode(embedded + "=="))
        yield "", html.unescape(_EMBEDDED.sub("", text))


def _in_parquet(file: Path) -> Iterator[Text]:
    metadata = pl.read_parquet_metadata(file)
    metadata.pop("ARROW:schema", None)  # which encodes the names of the columns
    frame = pl.scan_parquet(file, glob=False, hive_partitioning=False)
    schema = frame.collect_schema()
    yield "its metadata", "\n".join([*_strings(metadata), *schema])
    for column, kind in schema.items():
        if re.search("String|Categorical|Enum|Binary", str(kind)):  # however deeply nested
            cells = frame.select(pl.nth(schema.names().index(column))).collect().to_series()
            cells = cells.unique() if kind == pl.String else cells
            yield f"column '{column}'", "\n".join(_strings(cells.to_list()))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif isinstance(value, dict | list):
        for own in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(own)
