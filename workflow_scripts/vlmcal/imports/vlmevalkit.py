"""The predictions that VLMEvalKit writes: its data set's table, with a column `prediction`.

They lie in `<model>/<model>_<data set>.xlsx`, or `.tsv` or `.json`, often in a folder for the run
below that of the model. A result file adds the tool's own verdicts to the same rows.
"""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from string import ascii_lowercase

from vlmcal.data.cells import listed
from vlmcal.data.options import CIRCULAR_STEP
from vlmcal.data.tables import Listed, Row
from vlmcal.errors import bullets

NAME = "VLMEvalKit"
REQUIRED = ("index", "prediction")
SPLITS = ("train", "dev", "val", "validation", "test")
_FAILED = "Failed to obtain answer"
_SUMMARY = re.compile(r"_(result|score|acc|auxmatch|rating|config|meta)$")
_BENCHMARK = re.compile(
    r"_(MM[A-Z]|SEED|POPE|AI2D|ScienceQA|RealWorld|Hallusion|Math[A-Z]|OCR|BLINK|CCBench|GQA"
    r"|ChartQA|[A-Za-z-]*VQA|VizWiz|LLaVABench)"
)


def predictions_in(folder: Path) -> list[Path]:
    """The files that are named after their model's folder, less the tool's summaries.

    That folder has links to the latest run's files, so the runs count only where it has none.
    """
    files = [
        file
        for pattern in ("*", "*/*", "*/*/*")
        for file in folder.glob(pattern)
        if file.suffix in (".xlsx", ".tsv", ".json") and not _SUMMARY.search(file.stem)
    ]
    latest = [file for file in files if file.name.startswith(f"{file.parent.name}_")]
    linked = {file.parent for file in latest}
    return latest + [
        file
        for file in files
        if file.name.startswith(f"{file.parent.parent.name}_") and file.parent.parent not in linked
    ]


def is_predictions(header: Row, columns: Mapping[str, str]) -> bool:
    """A table that names a reply or a verdict in vlmcal's way is the user's own."""
    own = {"reply", "correct", "logit_a"} & {*header, *columns}
    return set(REQUIRED) <= header.keys() and not own


def read_predictions(
    rows: list[tuple[str, Row]], name: PurePosixPath, *, is_named: bool
) -> tuple[list[tuple[str, Row]], list[str]]:
    """The rows under vlmcal's column names, and warnings."""
    header, model, warnings = rows[0][1], _model_of(name), []
    if not (model or is_named or "model" in header):
        warnings.append(f"{name} does not show its model's name. Give it with 'model' or 'path'")
    if {"hit", "score"} & header.keys():
        warnings.append(
            f"{name}: VLMEvalKit's verdicts are not used, since vlmcal grades each reply itself. "
            "A result file of a circular evaluation also holds only each question's first rotation"
        )
    if failed := [f"{name}, {place}" for place, row in rows if _FAILED in row["prediction"]]:
        warnings.append(
            f"these requests failed in VLMEvalKit, and count as wrong answers:{bullets(failed)}"
        )
    if joint := [f"{name}, {place}" for place, row in rows if "<AND>" in row.get("answer", "")]:
        warnings.append(
            "these references join several parts with <AND>, as MM-Vet's do. vlmcal grades a reply "
            f"against the whole text, and gives no partial credit:{bullets(joint)}"
        )
    groups = rotation_groups([row["index"] for _, row in rows])
    return [
        (place, {"model": model or name.stem} | _row(row, group))
        for (place, row), group in zip(rows, groups, strict=True)
    ], warnings


def _row(row: Row, rotated: str) -> Row:
    added = ("model", "strategy", "question", "confidence", *ascii_lowercase)
    kept = {key: cell for key, cell in row.items() if key in added or key.startswith("score_")}
    split = row.get("split", "").lower()
    # MathVista lists its options in one cell, and has the right one's letter apart.
    options = listed(row.get("options") or row.get("choices", "")) or ()
    answer = (options and row.get("answer_option")) or row.get("answer", "")
    return kept | {
        "options": Listed(options) if options else "",
        "id": row["index"],
        "reply": "" if _FAILED in row["prediction"] else row["prediction"],
        "reference": references_in(answer),
        "group": row.get("g_index") or rotated or row.get("image_path", ""),
        "family": row.get("category", ""),
        "split": split if split in SPLITS else "",
    }


def rotation_groups(indices: list[str]) -> list[str]:
    """Each row's question, if some rows are rotations of others, as in MMBench. Else all are ""."""
    if not all(index.isdecimal() for index in indices):
        return [""] * len(indices)
    numbers = list(map(int, indices))
    questions = [number % CIRCULAR_STEP for number in numbers]
    is_circular = max(numbers) >= CIRCULAR_STEP and set(questions) <= set(numbers)
    return [str(question) if is_circular else "" for question in questions]


def references_in(cell: str) -> str:
    """A printed list of texts holds several people's answers. "[2014, 2016]" is one answer."""
    if "<OR>" in cell and "<AND>" not in cell:  # as in MM-Vet
        return Listed(map(str.strip, cell.split("<OR>")))
    parts = listed(cell) if "'" in cell or '"' in cell else None
    return Listed(parts) if parts else cell


def _model_of(name: PurePosixPath) -> str | None:
    for folder in name.parts[-3:-1][::-1]:
        if name.stem.startswith(f"{folder}_"):
            return folder
    benchmark = _BENCHMARK.search(name.stem, 1)
    return name.stem[: benchmark.start()] if benchmark else None
