"""The sheet on which a person settles the labels that the ratings did not confirm."""

from collections.abc import Iterable
from pathlib import Path

from vlmcal.data.answers import normalise
from vlmcal.data.cells import yes_or_no
from vlmcal.data.tables import SUFFIXES, read_table
from vlmcal.digests import digest
from vlmcal.errors import InputError

SHEET = "sheet.csv"
UNCLEAR = "unclear"
VERDICTS = ("yes", "no", UNCLEAR)


def review_key(image_id: str, question: str) -> str:
    """Names a sheet's row and its photo. The letter keeps spreadsheets from reading a number."""
    return f"r{digest([image_id, question])[:15]}"


def filled_sheets(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("[!.~]*") if not file.name.endswith(".prov.json"))
    return sorted(file for file in files if file.suffix.lower() in SUFFIXES)


def read_sheets(files: Iterable[Path]) -> dict[str, str]:
    """The verdict under each key that has one."""
    verdicts: dict[str, str] = {}
    places: dict[str, str] = {}
    for file in files:
        for line, row in read_table(file, ["id", "label"]):
            key, verdict = row["id"], yes_or_no(row["label"]) or normalise(row["label"]) or None
            if verdict not in (None, *VERDICTS):
                raise InputError(
                    f"{file}, {line}: the label is {row['label']!r}. Write yes, no or {UNCLEAR}."
                )
            if verdict and verdicts.get(key) not in (None, verdict):
                raise InputError(
                    f"{file}, {line}: '{key}' is {verdict} here and {verdicts[key]} at "
                    f"{places[key]}. Keep one of them."
                )
            if verdict:
                verdicts[key], places[key] = verdict, f"{file}, {line}"
    return verdicts
