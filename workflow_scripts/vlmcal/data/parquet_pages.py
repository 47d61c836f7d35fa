"""Read one Parquet column of large values, such as images, a value at a time.

Arrow and polars decompress a whole page at once, and Arrow's writer puts up to 1,024 values in a
page whatever their size. A page of photos can thus hold a gigabyte, so pages are streamed here.
The layout is that of parquet.thrift, at https://github.com/apache/parquet-format.
"""

import io
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

BLOCK = 2**20  # a multiple of the 65,536 bytes that Snappy compresses at a time
DATA_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 = 0, 2, 3
PLAIN = 0
STREAMED_CODECS = {"UNCOMPRESSED", "SNAPPY", "ZSTD", "GZIP", "BROTLI"}
STREAMED_ENCODINGS = {"PLAIN", "RLE", "BIT_PACKED", "PLAIN_DICTIONARY", "RLE_DICTIONARY"}
Stream = io.BufferedIOBase
Value = tuple[int, bytes]  # the number of its row, from 1, and its content


class Page(NamedTuple):
    kind: int
    start: int  # of its body, in the file
    stored_size: int
    size: int
    details: dict[int, Any]  # the header of its kind, by the numbers of Thrift's fields


def column_values(path: Path, leaf: int, rows: Collection[int] | None = None) -> Iterator[Value]:
    """Each value that is not null, in no fixed order. A list gives its row several.

    `leaf` counts the file's physical columns. With `rows`, the other rows are passed over.
    """
    with pq.ParquetFile(path, buffer_size=BLOCK, pre_buffer=False) as table:
        end = 1
        for number in range(table.num_row_groups):
            group = table.metadata.row_group(number)
            first, end, chunk = end, end + group.num_rows, group.column(leaf)
            wanted = {row for row in range(first, end) if rows is None or row in rows}
            if not wanted:
                continue
            if chunk.compression in STREAMED_CODECS and {*chunk.encodings} <= STREAMED_ENCODINGS:
                with pa.OSFile(str(path)) as file:
                    yield from _streamed(file, chunk, table.schema.column(leaf), first, wanted)
                continue
            batches = table.iter_batches(8, [number], [chunk.path_in_schema], use_threads=False)
            cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
            for row, cell in enumerate(cells, first):
                yield from ((row, value) for value in leaves_of(cell) if row in wanted)


def leaves_of(cell: Any) -> list[bytes]:
    """The values in a cell of lists and structs."""
    if isinstance(cell, dict | list):
        parts = cell.values() if isinstance(cell, dict) else cell
        return [value for part in parts for value in leaves_of(part)]
    return [] if cell is None else [cell.encode() if isinstance(cell, str) else cell]


def _streamed(file: Any, chunk: Any, column: Any, first: int, wanted: set[int]) -> Iterator[Value]:
    """The dictionary is read last, once it is known which rows refer to each of its entries."""
    row, dictionary = first - 1, None
    rows_of_entry: dict[int, list[int]] = defaultdict(list)
    for page in _pages(file, chunk):
        count = page.details.get(1, 0)
        if page.kind == DICTIONARY_PAGE:
            dictionary = page
        elif not column.max_repetition_level and wanted.isdisjoint(range(row + 1, row + 1 + count)):
            row += count
        elif count:
            repeated, defined, body = _opened(file, page, chunk.compression, column)
            starts = [row + n for n in accumulate(level == 0 for level in repeated)]
            filled = [
                own
                for own, level in zip(starts, defined, strict=True)
                if level == column.max_definition_level
            ]
            row = starts[-1]
            if page.details[2 if page.kind == DATA_PAGE else 4] == PLAIN:
                yield from _plain(body, [[own] if own in wanted else [] for own in filled])
            elif filled:
                entries = _run_lengths(body, _read(body, 1)[0], len(filled))
                for own, entry in zip(filled, entries, strict=True):
                    rows_of_entry[entry] += [own] if own in wanted else []
    if dictionary and rows_of_entry:
        body = _body(
            file, dictionary.start, dictionary.stored_size, dictionary.size, chunk.compression
        )
        yield from _plain(body, [rows_of_entry[n] for n in range(dictionary.details[1])])


def _pages(file: Any, chunk: Any) -> Iterator[Page]:
    position = min(filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)))
    end = position + chunk.total_compressed_size
    while position < end:
        file.seek(position)
        header = _thrift_struct(file)
        details = header.get(5) or header.get(7) or header.get(8) or {}
        page = Page(header[1], file.tell(), header[3], header[2], details)
        if min(page.size, page.stored_size) < 0:
            raise ValueError("a page has a negative size")
        position = page.start + page.stored_size
        yield page


def _opened(file: Any, page: Page, codec: str, column: Any) -> tuple[list[int], list[int], Stream]:
    """A data page's repetition levels, its definition levels, and the stream of its values."""
    count, highest = page.details[1], (column.max_repetition_level, column.max_definition_level)
    if page.kind == DATA_PAGE_V2:  # whose levels are not compressed
        file.seek(page.start)
        encoded = [_read(file, page.details[field]) for field in (6, 5)]
        taken, codec = (
            sum(map(len, encoded)),
            codec if page.details.get(7, True) else "UNCOMPRESSED",
        )
        body = _body(file, page.start + taken, page.stored_size - taken, page.size - taken, codec)
    else:
        body = _body(file, page.start, page.stored_size, page.size, codec)
        encoded = [_read(body, _little(body, 4)) if level else b"" for level in highest]
    repeated, defined = (
        _run_lengths(io.BytesIO(own), level.bit_length(), count) if level else [0] * count
        for own, level in zip(encoded, highest, strict=True)
    )
    return repeated, defined, body


def _plain(body: Stream, rows_of_value: list[list[int]]) -> Iterator[Value]:
    last = max((n for n, rows in enumerate(rows_of_value) if rows), default=-1)
    for rows in islice(rows_of_value, last + 1):
        value = _read(body, _little(body, 4))
        yield from ((row, value) for row in rows)


def _run_lengths(stream: Stream, width: int, count: int) -> list[int]:
    """Parquet's mixture of repeated and of bit-packed numbers."""
    numbers: list[int] = []
    while len(numbers) < count:
        length, is_packed = divmod(_varint(stream), 2)
        if not is_packed:
            numbers += [_little(stream, (width + 7) // 8)] * min(length, count)
        for _ in range(min(length, count) if is_packed else 0):
            eight = int.from_bytes(stream.read(width), "little")
            numbers += [eight >> (n * width) & (2**width - 1) for n in range(8)]
    return numbers[:count]


def _body(file: Any, start: int, stored_size: int, size: int, codec: str) -> Stream:
    stored = file.get_stream(start, stored_size)
    if codec == "SNAPPY":
        return io.BufferedReader(_Joined(_unsnappy(stored, size)))
    plain = stored if codec == "UNCOMPRESSED" else pa.CompressedInputStream(stored, codec.lower())
    return io.BufferedReader(_Joined(iter(lambda: plain.read(BLOCK), b"")))


def _unsnappy(stored: Any, size: int) -> Iterator[bytes]:
    """Snappy has no streaming interface, but no copy in it reaches back into an earlier block.

    So its elements are walked only to find where blocks end, and Arrow decompresses those.
    """
    if not size:
        return
    codec, pending = pa.Codec("snappy"), b""
    _varint(stored)
    while size > 4 * BLOCK:
        pending += stored.read(2 * BLOCK - len(pending))
        position = made = 0
        while made < BLOCK and position < len(pending) - 5:
            length, kind = divmod(pending[position], 4)
            if kind == 0:  # a literal, whose length follows it if that is long
                extra = max(0, length - 59)
                if extra:
                    length = int.from_bytes(pending[position + 1 : position + 1 + extra], "little")
                position, made = position + extra + length + 2, made + length + 1
            elif kind == 1:
                position, made = position + 2, made + length % 8 + 4
            else:
                position, made = position + 2 * kind - 1, made + length + 1
        if made != BLOCK or position > len(pending):  # written without such blocks
            break
        yield codec.decompress(_as_varint(made) + pending[:position], made, asbytes=True)
        pending, size = pending[position:], size - made
    yield codec.decompress(_as_varint(size) + pending + stored.read(), size, asbytes=True)


class _Joined(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._current = blocks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._current.readinto(buffer):
            return count
        self._current = io.BytesIO(next(self._blocks, b""))
        return self._current.readinto(buffer)


def _thrift_struct(file: Any) -> dict[int, Any]:
    """A struct in Thrift's compact protocol, with the types that a page's header has."""
    fields: dict[int, Any] = {}
    number = 0
    while head := _read(file, 1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _zigzag(file)
        if kind in (1, 2):
            fields[number] = kind == 1
        elif kind in (4, 5, 6):
            fields[number] = _zigzag(file)
        elif kind == 8:  # bytes, which only statistics have
            file.seek(_varint(file), io.SEEK_CUR)
        elif kind == 12:
            fields[number] = _thrift_struct(file)
        else:
            raise ValueError("a page's header is damaged")
    return fields


def _read(stream: Any, count: int) -> bytes:
    if not 0 <= count < 2**31 or len(content := stream.read(count)) < count:
        raise ValueError("a page ends too soon")
    return bytes(content)


def _little(stream: Stream, count: int) -> int:
    return int.from_bytes(_read(stream, count), "little")


def _varint(stream: Any) -> int:
    number = shift = 0
    while (byte := _read(stream, 1)[0]) >= 128:
        number, shift = number | (byte - 128) << shift, shift + 7
    return number | byte << shift


def _zigzag(stream: Any) -> int:
    number = _varint(stream)
    return (number >> 1) ^ -(number & 1)


def _as_varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 128 else bytes([128 + number % 128]) + _as_varint(number >> 7)
    )
