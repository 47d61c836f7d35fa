"""Small benchmarks in the forms in which they are published."""

import base64
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image


def picture(seed, kind="PNG", size=(12, 9)):
    pixels = np.random.default_rng(seed).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(saved := io.BytesIO(), kind)
    return saved.getvalue()


def encoded(seed, kind="PNG", size=(12, 9)):
    return base64.b64encode(picture(seed, kind, size)).decode()


def benchmark_rows(numbers, image=lambda n: {"bytes": picture(n), "path": f"{n}.png"}):
    """Item n shows picture n, and its right option is number n modulo 3."""
    options = ["red", "green", "blue"]
    return [
        {"image": image(n), "question": f"Which {n}?", "options": options, "answer": options[n % 3]}
        for n in numbers
    ]


def parquet(rows, **settings):
    pq.write_table(pa.Table.from_pylist(rows), saved := io.BytesIO(), **settings)
    return saved.getvalue()
