"""Read back the labels that a person has settled."""

from pathlib import Path
from typing import TYPE_CHECKING

from vlmcal.errors import InputError
from vlmcal.protocol.sheets import filled_sheets, read_sheets

if TYPE_CHECKING:
    from vlmcal.study.schema import Study


def sheets_name(study: "Study", study_file: Path) -> str:
    """The folder of filled sheets, relative to the study file."""
    return (study.review.sheets if study.review else None) or f"{study_file.stem}.review"


def blank_sheets(study: "Study") -> list[str]:
    """The folders that the workflow writes, relative to the study's results."""
    return [f"review/{dataset}" for dataset in study.review.datasets] if study.review else []


def read_verdicts(study: "Study", study_file: Path) -> dict[str, str]:
    folder = study_file.parent / sheets_name(study, study_file)
    return read_sheets(filled_sheets(folder)) if study.review else {}


def protect_filled_sheets(
    study: "Study", study_file: Path, results: Path, verdicts: dict[str, str]
) -> None:
    """A run replaces the sheets among the results, so a person's work must not be only there."""
    for file in filled_sheets(results / "review"):
        if read_sheets([file]).keys() - verdicts.keys():
            raise InputError(
                f"{file} holds labels that a run would overwrite. Move it into "
                f"{study_file.parent / sheets_name(study, study_file)}, under any name."
            )


def unsettled(study: "Study", results: Path, verdicts: dict[str, str]) -> int | None:
    """How many labels still wait for a person, or None before the ratings have been made."""
    folders = [results / name for name in blank_sheets(study)]
    if not all(folder.is_dir() for folder in folders):
        return None
    return sum(photo.stem not in verdicts for folder in folders for photo in folder.glob("*.jpg"))
