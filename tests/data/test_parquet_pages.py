import random
import tracemalloc

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from vlmcal.data import parquet_pages
from vlmcal.data.embedded import reading_parquet
from vlmcal.data.parquet_pages import column_values
from vlmcal.errors import InputError


def blob(draw, size):
    """Noise and repeats in turn, for which a compressor needs every kind of element."""
    parts = [draw.randbytes(draw.choice([3, 70, 300, size // 4])) for _ in range(4)]
    return b"".join(draw.choices(parts, k=20))[:size]


@pytest.fixture(scope="module")
def lists():
    draw = random.Random(0)
    pool = [None, b"", *(blob(draw, 9000) for _ in range(150))]
    return [None, [], *(draw.choices(pool, k=draw.choice([1, 1, 1, 2])) for _ in range(250))]


@pytest.mark.parametrize("codec", ["none", "snappy", "zstd", "gzip", "brotli", "lz4", "polars"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"use_dictionary": False, "row_group_size": 100},
        {
            "data_page_version": "2.0",
            "write_batch_size": 16,
            "dictionary_pagesize_limit": 10**5,
            "data_page_size": 1000,
        },
        {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY"},
    ],
)
def test_values_are_those_that_were_written(tmp_path, monkeypatch, lists, codec, settings):
    monkeypatch.setattr(parquet_pages, "BLOCK", 2**16)
    firsts = [own[0] if own else None for own in lists]
    structs = [own and [{"bytes": value} for value in own] for own in lists]
    table, file = pa.table({"flat": firsts, "nested": structs}), tmp_path / "t.parquet"
    if codec == "polars":
        pl.DataFrame(table).write_parquet(file, row_group_size=settings.get("row_group_size"))
    else:
        pq.write_table(
            table,
            file,
            compression=codec,
            compression_level={"brotli": 1, "gzip": 1}.get(codec),
            **settings,
        )
    for leaf, cells in enumerate([[[value] for value in firsts], lists]):
        written = [(n, v) for n, own in enumerate(cells, 1) for v in own or [] if v is not None]
        assert sorted(column_values(file, leaf)) == sorted(written)
        some = {3, 99, 252}
        assert sorted(column_values(file, leaf, some)) == sorted(v for v in written if v[0] in some)


@pytest.mark.parametrize("codec", ["snappy", "zstd"])
def test_a_page_of_many_images_is_never_held_whole(tmp_path, codec):
    draw, file = random.Random(0), tmp_path / "t.parquet"
    pq.write_table(
        pa.table({"image": [draw.randbytes(10**5) for _ in range(500)]}), file, compression=codec
    )
    before, held, count = pa.total_allocated_bytes(), 0, 0
    tracemalloc.start()
    for _ in column_values(file, 0):
        held, count = max(held, pa.total_allocated_bytes() - before), count + 1
    held += tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 500
    assert held < 15e6  # of 50 MB


def test_a_damaged_page_gives_a_message_or_other_bytes_but_no_crash(tmp_path):
    draw, file, refused = random.Random(0), tmp_path / "t.parquet", 0
    pq.write_table(pa.table({"image": [[draw.randbytes(9)] for _ in range(9)]}), file)
    whole = file.read_bytes()
    for position in range(
        4, 4 + pq.read_metadata(file).row_group(0).column(0).total_compressed_size
    ):
        file.write_bytes(whole[:position] + draw.randbytes(1) + whole[position + 1 :])
        try:
            with reading_parquet(file):
                list(column_values(file, 0))
        except InputError:
            refused += 1
    assert refused > 10
