"""`vlmcal init`: a study to start from."""

import json
import shutil
from importlib.resources import files
from itertools import product
from pathlib import Path

import polars as pl
from PIL import Image, ImageDraw

from vlmcal.errors import InputError, suggest
from vlmcal.locations import SLURM_PROFILE, WORKFLOW
from vlmcal.paths import for_shell
from vlmcal.study.json_schema import study_schema

SCHEMA = "study.schema.json"
COLOURS = ["red", "blue", "green", "orange"]
CORNERS = {"circle": 100, "square": 4, "triangle": 3}


def init_study(folder: Path, shipped: str | None) -> None:
    studies = {file.stem: file for file in sorted((WORKFLOW / "studies").glob("*.yaml"))}
    if shipped is not None and shipped not in studies:
        raise InputError(
            f"no study named '{shipped}' ships with vlmcal. {suggest(shipped, studies)}"
        )
    names = ["study.yaml", SCHEMA, *(["cluster.yaml"] if shipped else ["questions.csv", "images"])]
    for name in names:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists. Give another folder: vlmcal init DIR")
    source = studies[shipped] if shipped else files("vlmcal.cli") / "sample_study.yaml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        text = f"# yaml-language-server: $schema={SCHEMA}\n{source.read_text(encoding='utf-8')}"
        (folder / "study.yaml").write_text(text, encoding="utf-8")
        (folder / SCHEMA).write_text(json.dumps(study_schema(), indent=1) + "\n", encoding="utf-8")
        if shipped:
            shutil.copyfile(SLURM_PROFILE / "site.yaml", folder / "cluster.yaml")
        else:
            _write_sample(folder)
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}.") from None
    print(
        f"Wrote {', '.join(names)} in {folder}. Next: vlmcal run {for_shell(folder / 'study.yaml')}"
    )


def _write_sample(folder: Path) -> None:
    """Drawn shapes, whose answers are right by construction."""
    (folder / "images").mkdir()
    rows = []
    for number, (colour, shape) in enumerate(product(COLOURS, CORNERS)):
        image = Image.new("RGB", (256, 256), "white")
        ImageDraw.Draw(image).regular_polygon((128, 128, 90), CORNERS[shape], fill=colour)
        image.save(folder / (name := f"images/{colour}_{shape}.png"))
        other_colour = COLOURS[(COLOURS.index(colour) + 1 + number % 3) % len(COLOURS)]
        other_shape = [*CORNERS][(number + 1) % len(CORNERS)]
        asked = {f"Is the shape {c}?": c == colour for c in (colour, other_colour)}
        asked |= {f"Is the shape a {s}?": s == shape for s in (shape, other_shape)}
        rows += [(name, question, "yes" if true else "no") for question, true in asked.items()]
    pl.DataFrame(rows, ["image", "question", "answer"], orient="row").write_csv(
        folder / "questions.csv"
    )
