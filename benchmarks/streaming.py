"""Peak memory on a table of 200 MB of embedded images, and on one of 2 GB. It needs Linux.

Run with `make bench-streaming`. Each image is a small JPEG that random bytes fill up, so
that the tables are large but quick to decode. A step's memory is that of its largest process.
"""

import base64
import io
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

VLMCAL = Path(sys.executable).parent / "vlmcal"
SIZES, MOST_GROWTH = (200 * 10**6, 2 * 10**9), 1.3
STEPS = {
    "check": ["check", "s.yaml"],
    "planning": ["plan", "s.yaml"],
    "ingest and preprocess": ["run", "s.yaml", "work/images/d/shard-0"],
}
MODEL_FILES = ("config.json", "preprocessor_config.json", "chat_template.json", "model.safetensors")


class Form(NamedTuple):
    file: str
    image_bytes: int
    rows_in_group: int | None = None
    is_flat: bool = True  # whether its memory is held to the limit


FORMS = {
    "Parquet, groups of 100 images of 1 MB": Form("t.parquet", 10**6, 100),
    "TSV, images of 1 MB": Form("t.tsv", 10**6),
    "Parquet, one group, images of 100 kB": Form("t.parquet", 10**5),
    # Arrow's writer puts 1,024 of these in a page, which is decompressed whole.
    "Parquet, one group, images of 1 MB": Form("t.parquet", 10**6, is_flat=False),
}


def write_table(folder: Path, form: Form, size: int) -> None:
    """This runs in a process of its own, since a child would inherit the peak of this one."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from PIL import Image

    table, draw = folder / form.file, random.Random(0)
    Image.effect_mandelbrot((32, 24), (-2, -1, 1, 1), 50).save(jpeg := io.BytesIO(), "JPEG")

    def image() -> bytes:
        return jpeg.getvalue() + draw.randbytes(form.image_bytes - jpeg.tell())

    if table.suffix == ".tsv":
        with table.open("wb") as file:
            file.write(b"index\tquestion\tA\tB\tanswer\timage\n")
            for index in range(size * 3 // 4 // form.image_bytes):
                file.write(b"%d\tWhich?\tx\ty\tA\t%b\n" % (index, base64.b64encode(image())))
        return
    item = {"question": "Which?", "options": ["x", "y"], "answer": "A"}
    parts = [
        pa.Table.from_pylist([item | {"image": {"bytes": image(), "path": ""}} for _ in range(100)])
        for _ in range(size // form.image_bytes // 100)
    ]
    pq.write_table(
        pa.concat_tables(parts).combine_chunks(), table, row_group_size=form.rows_in_group
    )


def bytes_read() -> int:
    """By this process and the children that it has waited for."""
    return int(Path("/proc/self/io").read_text().split()[1])


def run(folder: Path, arguments: list[str]) -> tuple[float, float]:
    """The megabytes at the peak, and the megabytes read."""
    before, log = bytes_read(), folder / "log"
    with log.open("w") as output:
        child = subprocess.Popen([VLMCAL, *arguments], cwd=folder, stdout=output, stderr=output)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(log.read_text())
    return usage.ru_maxrss * 1024 / 1e6, (bytes_read() - before) / 1e6


def measure(form: Form, size: int) -> dict[str, float]:
    """Each step's peak, and what a second planning reads."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        writer = multiprocessing.Process(target=write_table, args=(folder, form, size))
        writer.start()
        writer.join()
        (folder / "model").mkdir()
        for file in MODEL_FILES:
            (folder / "model" / file).write_text("{}")  # planned for, and never loaded
        (folder / "s.yaml").write_text(
            f"name: s\nmodels: {{m: {{id: model}}}}\ndatasets: {{d: {{path: {form.file}}}}}\n"
            "strategies: [logit]\nhallucination: []\nshards: 1\n"
        )
        if not form.is_flat:
            return {"check": run(folder, STEPS["check"])[0]}
        peaks = {step: run(folder, arguments)[0] for step, arguments in STEPS.items()}
        return peaks | {"read by planning again": run(folder, STEPS["planning"])[1]}


if __name__ == "__main__":
    growths = []
    for name, form in FORMS.items():
        small, large = (measure(form, size) for size in SIZES)
        for step in small:
            growth = large[step] / small[step]
            growths += [growth] if form.is_flat else []
            print(
                f"{name}, {step}: {small[step]:.0f} to {large[step]:.0f} MB, {growth:.2f}",
                flush=True,
            )
    if max(growths) > MOST_GROWTH:
        sys.exit(f"A figure grew {max(growths):.2f} times, and the limit is {MOST_GROWTH}.")
