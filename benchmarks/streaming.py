"""Peak memory on a table of 200 MB of embedded images, and on one of 2 GB. It needs Linux.

Run with `make bench-streaming`. Each image is a small JPEG that random bytes fill up to 1 MB, so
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

VLMCAL = Path(sys.executable).parent / "vlmcal"
IMAGE_BYTES, SIZES, MOST_GROWTH = 10**6, (200 * 10**6, 2 * 10**9), 1.2
FORMS = {
    "Parquet in row groups of 100": ("t.parquet", 100),
    "Parquet in one row group": ("t.parquet", None),
    "TSV": ("t.tsv", None),
}
STEPS = {
    "check": ["check", "s.yaml"],
    "planning": ["plan", "s.yaml"],
    "ingest": ["run", "s.yaml", "work/datasets/d.questions.parquet"],
    "preprocess": ["run", "s.yaml", "work/images/d/shard-0"],
}
MODEL_FILES = ("config.json", "preprocessor_config.json", "chat_template.json", "model.safetensors")


def write_table(table: Path, size: int, rows_in_group: int | None) -> None:
    """This runs in a process of its own, since a child would inherit the peak of this one."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from PIL import Image

    draw = random.Random(0)
    Image.effect_mandelbrot((160, 120), (-2, -1, 1, 1), 50).save(jpeg := io.BytesIO(), "JPEG")

    def image() -> bytes:
        return jpeg.getvalue() + draw.randbytes(IMAGE_BYTES - jpeg.tell())

    if table.suffix == ".tsv":
        with table.open("wb") as file:
            file.write(b"index\tquestion\tA\tB\tanswer\timage\n")
            for index in range(size * 3 // 4 // IMAGE_BYTES):
                file.write(b"%d\tWhich?\tx\ty\tA\t%b\n" % (index, base64.b64encode(image())))
        return
    item = {"question": "Which?", "options": ["x", "y"], "answer": "A"}
    parts = [
        pa.Table.from_pylist([item | {"image": {"bytes": image(), "path": ""}} for _ in range(100)])
        for _ in range(size // IMAGE_BYTES // 100)
    ]
    pq.write_table(pa.concat_tables(parts).combine_chunks(), table, row_group_size=rows_in_group)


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


def measure(name: str, rows_in_group: int | None, size: int) -> tuple[dict[str, float], float]:
    """Each step's peak, and what a second planning reads."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        arguments = (folder / name, size, rows_in_group)
        writer = multiprocessing.Process(target=write_table, args=arguments)
        writer.start()
        writer.join()
        (folder / "model").mkdir()
        for file in MODEL_FILES:
            (folder / "model" / file).write_text("{}")  # planned for, and never loaded
        (folder / "s.yaml").write_text(
            f"name: s\nmodels: {{m: {{id: model}}}}\ndatasets: {{d: {{path: {name}}}}}\n"
            "strategies: [logit]\nhallucination: []\nshards: 1\n"
        )
        peaks = {step: run(folder, arguments)[0] for step, arguments in STEPS.items()}
        return peaks, run(folder, STEPS["planning"])[1]


if __name__ == "__main__":
    growths = []
    for form, layout in FORMS.items():
        (small, read_small), (large, read_large) = (measure(*layout, size) for size in SIZES)
        for step in STEPS:
            growths.append(large[step] / small[step])
            print(f"{form}, {step}: {small[step]:.0f} to {large[step]:.0f} MB, {growths[-1]:.2f}")
        print(f"{form}: planning again reads {read_small:.0f} to {read_large:.0f} MB", flush=True)
    if max(growths) > MOST_GROWTH:
        sys.exit(f"Memory grew {max(growths):.2f} times, and the limit is {MOST_GROWTH}.")
