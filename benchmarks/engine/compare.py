"""Time the engine against medvlm 0.1.0 on SmolVLM-500M. Run with `make bench`.

Each piece of work has a process of its own, in turn, with all cores. Both tools get the same
prepared images, prompts, precision, sampler and counts. Loading the model is left out. Name some
of PARTS to run only those.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from vlmcal.data.datasets import load_items, locate_images
from vlmcal.data.images import MAX_SIDE
from vlmcal.data.memo import DigestMemo
from vlmcal.data.splits import seeded_order
from vlmcal.engine.prepared import PreparedImages
from vlmcal.models import snapshots
from vlmcal.models.hardware import automatic_dtype
from vlmcal.study.schema import Study

MODEL, HERE = "HuggingFaceTB/SmolVLM-500M-Instruct", Path(__file__).parent
REFERENCE = HERE.parents[1] / ".venv-reference" / "bin" / "python"
PARTS = ["sampling", "vqa_rad", "slake", "draws", "swap", "memory"]
COUNTS = {"vqa_rad": [2, 2, 2, 2, 3], "slake": [11]}  # questions of each image: the sets' means
SMALL_SIDE = 128  # for the growth of memory, to which the vision encoder's size adds nothing
Figures = dict[str, float]


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.met = scratch, True
        self.model = snapshots.download(MODEL, None, snapshots.EVERYTHING)

    def items(self, name: str) -> pl.DataFrame:
        """With `image` as the path of the original, images in seeded order."""
        data = Path(os.environ["VLMCAL_DATA"])
        datasets = {name: {"format": name, "path": name}}
        spec = Study(name="b", models={"m": {"id": MODEL}}, datasets=datasets).spec_of(name)
        items = load_items(spec, data / name, DigestMemo())
        order = {image: i for i, image in enumerate(seeded_order(set(items["image_id"]), 0))}
        items = items.unique(["image_id", "question"], keep="first", maintain_order=True)
        items = items.with_columns(image=f"{locate_images(spec, [data])}/" + pl.col("image"))
        return items.sort(pl.col("image_id").replace_strict(order), maintain_order=True)

    def typical(self, name: str, times: int = 1) -> pl.DataFrame:
        images, chosen = self.items(name).partition_by("image_id"), []
        for count in COUNTS[name] * times:
            chosen.append(images.pop([len(own) for own in images].index(count)))
        return pl.concat(chosen)

    def run(self, tool: str, items: pl.DataFrame, **work: object) -> Figures:
        for image_id, image in items.select("image_id", "image").unique().rows():
            png = PreparedImages(self.scratch, MAX_SIDE).prepare(Path(image), image_id)
            (self.scratch / f"{image_id}.png").write_bytes(png)
        job = {
            "model": str(self.model),
            "dtype": automatic_dtype("auto"),
            "images": str(self.scratch),
        }
        job |= {"items": items.select("image_id", "question", "kind").to_dicts()} | work
        prompts = Study.model_fields["prompts"].default
        job["prompts"] = {
            kind: prompts.sampling.replace("{form}", getattr(prompts, f"{kind}_form"))
            for kind in ("closed", "open")
        }
        python = REFERENCE if tool == "reference" else sys.executable
        done = subprocess.run(
            [python, HERE / f"{tool}.py"],
            input=json.dumps(job),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        print(f"  {tool}, {items.height} questions: {done.stdout.splitlines()[-1]}", flush=True)
        return json.loads(done.stdout.splitlines()[-1])

    def report(self, what: str, ratio: float, least: float = 0, most: float = float("inf")) -> None:
        met = least <= ratio <= most
        self.met &= met
        target = f"at least {least:g}" if least else f"at most {most:g}"
        print(f"{what}: {ratio:.2f} times ({target}: {'met' if met else 'MISSED'})", flush=True)

    def around_reference(self, items: pl.DataFrame, *, vase: bool) -> tuple[Figures, Figures]:
        """Ours is the mean of a run before and one after, which evens out the machine's drift."""
        work = {"strategies": ["sampling"], "hallucination": ["vase"] * vase}
        before = self.run("ours", items, **work)
        theirs = self.run("reference", items, vase=vase)
        after = self.run("ours", items, **work)
        return {name: (before[name] + after[name]) / 2 for name in before}, theirs

    def against_reference(self, name: str, least: float) -> None:
        both, theirs = self.around_reference(self.typical(name), vase=True)
        whole = theirs["sampling"] + theirs["vase"]
        self.report(f"Sampling and VASE on {name}, speed", whole / both["seconds"], least=least)
        self.report("Peak memory", both["peak_gb"] / theirs["peak_gb"], most=1)

    def sampling(self) -> None:
        ours, theirs = self.around_reference(self.typical("vqa_rad", times=3), vase=False)
        self.report("Sampling on vqa_rad, speed", theirs["sampling"] / ours["seconds"], least=10)

    def vqa_rad(self) -> None:
        self.against_reference("vqa_rad", 4.5)

    def slake(self) -> None:
        self.against_reference("slake", 10)

    def draws(self) -> None:
        closed = self.items("vqa_rad").filter(kind="closed").head(20)
        few, many = (
            self.run("ours", closed, strategies=["sampling"], hallucination=[], sampling={"n": n})
            for n in (20, 100)
        )
        self.report("N = 100 against N = 20, time", many["seconds"] / few["seconds"], most=1.5)

    def swap(self) -> None:
        closed = self.items("vqa_rad").filter(kind="closed")
        closed = closed.unique("image_id", keep="first", maintain_order=True).head(12)
        swap = self.run("ours", closed, strategies=["swap"], hallucination=[])
        plain = self.run("plain", closed)
        self.report(
            "Swap against one plain pass, time", swap["seconds"] / plain["seconds"], most=1.25
        )

    def memory(self) -> None:
        small = self.scratch / "small"
        small.mkdir()
        for file in self.model.iterdir():
            (small / file.name).symlink_to(file)
        sizes = {key: {"longest_edge": SMALL_SIDE} for key in ("size", "max_image_size")}
        tokens = {"image_seq_len": (SMALL_SIDE // 64) ** 2}
        for name, changes in (
            ("preprocessor_config.json", sizes),
            ("processor_config.json", tokens),
        ):
            settings = json.loads((small / name).read_text()) | changes
            (small / name).unlink()
            (small / name).write_text(json.dumps(settings))
        every = pl.concat(map(self.items, ["vqa_med_2019", "vqa_rad", "slake"]))
        every = every.unique("image_id", keep="first", maintain_order=True)
        every = every.with_columns(question=pl.lit("Is this an X-ray?"), kind=pl.lit("closed"))
        if every.height < 500:
            sys.exit(f"the data sets hold only {every.height} of the 500 images")
        work = {"strategies": ["sampling"], "hallucination": [], "sampling": {"max_tokens": 4}}
        few, many = (self.run("ours", every.head(n), model=str(small), **work) for n in (50, 500))
        self.report(
            "500 images against 50, peak memory", many["peak_gb"] / few["peak_gb"], most=1.1
        )


def main() -> None:
    if not os.environ.get("VLMCAL_DATA"):
        sys.exit("Set VLMCAL_DATA to the folder that holds vqa_rad, slake and vqa_med_2019.")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for part in sys.argv[1:] or PARTS:
            getattr(bench, part)()
    sys.exit(0 if bench.met else 1)


if __name__ == "__main__":
    main()
