"""Images that lie inside a table. They are read where they are, and never unpacked.

Such an image is named like a file, as `test.parquet#row=17,column=2` or, for base64 in a text
file, `dev.tsv#bytes=120-8816`. The name is all that a job needs to find it.
"""

import base64
import re
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from vlmcal.errors import InputError

THREADS, ROWS_AT_ONCE = 4, 8
_NAME = re.compile(r"(.+)#(?:row=(\d+),column=(\d+)|bytes=(\d+)-(\d+))", re.DOTALL)
# How JPEG, PNG, GIF, WebP, TIFF, BMP, and AVIF or HEIC begin. JSON may write / as \/.
_SIGNATURES = rb"\\?/9j\\?/|iVBORw0KGgo|R0lGOD|UklGR|SUkqA|TU0AK|Qk.{6}AAAA|AAAA.GZ0eXB"
_LETTER = rb"[A-Za-z0-9+/\\]"
_BEGINS = rb"(?=(?=%b)%b{40}|[A-Za-z0-9+/]{1024})" % (_SIGNATURES, _LETTER)
# Between double quotes it may be wrapped into lines, as MIME wraps it.
BASE64 = re.compile(
    rb'(?<=")%b(?:[A-Za-z0-9+/=\r\n]++|\\[/rn])*+(?="|\\?\Z)' % _BEGINS
    + rb"|(?<!%b)%b(?:[A-Za-z0-9+/]++|\\/)*+=*" % (_LETTER, _BEGINS)
)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Fetched:
    """An embedded image that has been read already. It stands in for the path that names it."""

    path: Path
    content: bytes

    def __str__(self) -> str:
        return str(self.path)


ImageFile = Path | Fetched


def in_row(table: str, row: int, leaf: int) -> str:
    return f"{table}#row={row},column={leaf}"


def in_span(table: str, start: int, end: int) -> str:
    return f"{table}#bytes={start}-{end}"


def table_of(image: Path | str) -> Path | None:
    """The table that holds this image, or None if the image is a file of its own."""
    found = _NAME.fullmatch(name) if "#" in (name := str(image)) else None
    return Path(found[1]) if found else None


def read_image_bytes(image: ImageFile) -> bytes:
    if isinstance(image, Fetched):
        return image.content
    return next(_fetch([image])).content if table_of(image) else image.read_bytes()


def map_images(
    work: Callable[[ImageFile], Result], images: Iterable[Path], unread: Container[Path] = ()
) -> Iterator[tuple[Path, Result]]:
    """Work on each image in threads, in no fixed order, with one pass over each table.

    That pass leaves out the `unread` images, which the work is unlikely to read.
    """
    ahead = {image: table_of(image) and image not in unread for image in images}
    running: deque[tuple[Path, Future[Result]]] = deque()

    def sources() -> Iterator[tuple[Path, ImageFile]]:
        yield from ((image, image) for image in ahead if not ahead[image])
        yield from ((own.path, own) for own in _fetch(filter(ahead.get, ahead)))

    with ThreadPoolExecutor(THREADS) as threads:
        for path, source in sources():
            running.append((path, threads.submit(work, source)))
            if len(running) > 2 * THREADS:  # so that few images wait in memory
                done, result = running.popleft()
                yield done, result.result()
        yield from ((done, result.result()) for done, result in running)


@contextmanager
def reading_parquet(table: Path) -> Iterator[None]:
    """Turn whatever a damaged file raises into a message."""
    import polars as pl
    import pyarrow as pa

    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise InputError(f"{table}: not a readable Parquet file ({error}).") from None


def column_values(
    table: Path, leaf: int, rows: Container[int] | None = None
) -> Iterator[tuple[int, bytes]]:
    """Each value in a physical column of a Parquet file, after its row's number, from 1.

    A null gives no value, and a list gives several. With `rows`, the others are passed over.
    Arrow holds one of the file's pages at a time, however large its row group is.
    """
    import pyarrow.parquet as pq

    with pq.ParquetFile(table, buffer_size=2**20, pre_buffer=False) as file:
        column, end = file.schema.column(leaf).path, 1
        for group in range(file.num_row_groups):
            first, end = end, end + file.metadata.row_group(group).num_rows
            wanted = {row for row in range(first, end) if rows is None or row in rows}
            if not wanted:
                continue
            batches = file.iter_batches(ROWS_AT_ONCE, [group], [column], use_threads=False)
            cells = (cell for batch in batches for cell in batch.column(0))
            for row, cell in zip(range(first, max(wanted) + 1), cells, strict=False):
                if row in wanted:
                    yield from ((row, value) for value in _values_in(cell.as_py()))


def _values_in(cell: object) -> list[bytes]:
    if isinstance(cell, dict | list):
        parts = cell.values() if isinstance(cell, dict) else cell
        return [value for part in parts for value in _values_in(part)]
    return [cell.encode()] if isinstance(cell, str) else [cell] if isinstance(cell, bytes) else []


def _fetch(images: Iterable[Path]) -> Iterator[Fetched]:
    rows: dict[tuple[Path, int], dict[int, Path]] = defaultdict(dict)
    for image in images:
        (found,) = _NAME.finditer(str(image))
        if found[2]:
            rows[Path(found[1]), int(found[3])][int(found[2])] = image
        else:
            yield Fetched(image, _decoded(read_span(Path(found[1]), int(found[4]), int(found[5]))))
    for (table, leaf), waiting in rows.items():
        with reading_parquet(table):
            for row, value in column_values(table, leaf, set(waiting)):
                if value and row in waiting:
                    found_text = BASE64.search(value) if value.isascii() else None
                    yield Fetched(
                        waiting.pop(row), _decoded(found_text[0]) if found_text else value
                    )
        if waiting:
            raise InputError(f"{table} changed after this run began. Run it again.")


def read_span(table: Path, start: int, end: int) -> bytes:
    try:
        with table.open("rb") as file:
            file.seek(start)
            return file.read(end - start)
    except OSError as error:
        raise InputError(
            f"{table} can no longer be read ({error.strerror}). Restore it, and run again."
        ) from None


def _decoded(text: bytes) -> bytes:
    """Base64 that was cut short comes back as it is, and is then named as no image."""
    try:
        return base64.b64decode(text.replace(b"\\r", b"").replace(b"\\n", b"") + b"==")
    except ValueError:
        return text
