"""Read a study's folder of corrections: the record of the draws, the checks and the overrides."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from vlmcal.atomic import write_atomically
from vlmcal.data.answers import normalise
from vlmcal.data.cells import is_cannot_tell, yes_or_no
from vlmcal.data.tables import Row, read_rows_of
from vlmcal.digests import digest, file_digest
from vlmcal.errors import InputError
from vlmcal.protocol.sheets import UNCLEAR, filled_sheets

if TYPE_CHECKING:
    from vlmcal.study.schema import Study

FORMAT_VERSION = 1
DRAWS, OVERRIDES = "draws.json", "overrides.csv"
CHECK, OVERRIDE = "correct", "override"  # the column to fill, in a sample and among overrides
_WORDS = {"yes": True, "right": True, "correct": True}
_WORDS |= {"no": False, "wrong": False, "incorrect": False}


@dataclass(frozen=True)
class Draw:
    """The first draw of the sample, or an enlargement."""

    time: str
    seed: int
    threshold: float
    judge: str  # the digest of the judge at that time
    answered: int  # how many checks the user had made, and so could have seen the result of


@dataclass(frozen=True)
class CorrectionsSummary:
    """What a plan knows of the corrections. Each digest is None while there is nothing."""

    folder: str = ""  # relative to the study file
    files: dict[str, str] = field(default_factory=dict)  # the digest of each, by its name there
    overrides: str | None = None
    checks: str | None = None
    draws: list[Draw] = field(default_factory=list)

    @property
    def looks(self) -> int:
        """At how many sizes the user can have seen the sample's result."""
        return 1 + sum(bool(draw.answered) for draw in self.draws[1:])


@dataclass(frozen=True)
class Corrections:
    """What the user has said of verdicts, each of which is known by its id."""

    name: str = ""
    folder: Path = Path()
    files: dict[str, str] = field(default_factory=dict)
    draws: list[Draw] = field(default_factory=list)
    listed: set[str] = field(default_factory=set)  # in a sample's sheet, whether answered or not
    checks: dict[str, bool | None] = field(default_factory=dict)  # None is unclear
    overrides: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, study: "Study", study_file: Path, *, must_exist: bool = True) -> Self:
        named = study.judge.corrections
        folder = study_file.parent / (name := named or f"{study_file.stem}.corrections")
        if folder.is_file() or (named and must_exist and not folder.is_dir()):
            raise InputError(
                f"{study_file}, judge.corrections: {folder} is not a folder. Name the folder that "
                "holds the sheets, or create it."
            )
        return cls.read(study_file.parent, name)

    @classmethod
    def read(cls, study_folder: Path, name: str) -> Self:
        folder = study_folder / name
        files, draws = filled_sheets(folder), _read_draws(folder / DRAWS)
        rows = [
            (f"{file}, {place}", row)
            for file in files
            if file != folder / DRAWS
            for place, row in read_sheet(file)
        ]
        listed = {row["id"].lower() for _, row in rows if CHECK in row}
        if listed and not draws:
            raise InputError(
                f"{folder} has a sheet with the column '{CHECK}', but {DRAWS} is missing, which "
                "shows that its rows were drawn at random. Restore that. If you chose the rows "
                f"yourself, call the column '{OVERRIDE}'."
            )
        overrides = {key: own for key, own in _answers(rows, OVERRIDE).items() if own is not None}
        digests = {file.relative_to(folder).as_posix(): file_digest(file) for file in files}
        return cls(name, folder, digests, draws, listed, _answers(rows, CHECK), overrides)

    @property
    def summary(self) -> CorrectionsSummary:
        thresholds = [(draw.seed, draw.threshold) for draw in self.draws]
        return CorrectionsSummary(
            self.name,
            self.files,
            digest(self.overrides) if self.overrides else None,
            digest([thresholds, self.checks]) if self.checks else None,
            self.draws,
        )

    def record(self, draw: Draw) -> None:
        draws = list(map(asdict, [*self.draws, draw]))
        stored = {"format_version": FORMAT_VERSION, "draws": draws, "digest": digest(draws)}
        write_atomically(self.folder / DRAWS, json.dumps(stored, indent=1) + "\n")

    def refuse_a_change(self, **planned: str | None) -> None:
        """A job reads the folder itself, and must find there the digests that were planned."""
        if any(getattr(self.summary, part) != own for part, own in planned.items()):
            raise InputError(f"{self.folder} changed after this run began. Run it again.")


def read_sheet(file: Path) -> list[tuple[str, Row]]:
    """A sheet from which every row was deleted is no fault."""

    def check(columns: list[str]) -> None:
        if "id" not in columns or not {CHECK, OVERRIDE} & {*columns}:
            raise InputError(
                f"{file}: a sheet of corrections needs the column 'id', and '{CHECK}' or "
                f"'{OVERRIDE}'. Check its header, or move it out of this folder."
            )

    try:
        return read_rows_of(file, ["id", CHECK, OVERRIDE], check)
    except InputError as error:
        if "the table has no rows" not in str(error):
            raise
        return []


def meaning_of(cell: str, where: str) -> bool | None:
    """Whether the user calls an answer right. It is None if they cannot tell."""
    word = yes_or_no(cell) or normalise(cell)
    if word not in (*_WORDS, UNCLEAR, "?") and not is_cannot_tell(cell):
        raise InputError(f"{where} is {cell[:40]!r}. Write right, wrong or {UNCLEAR}.")
    return _WORDS.get(word)


def _answers(rows: list[tuple[str, Row]], column: str) -> dict[str, bool | None]:
    answers: dict[str, bool | None] = {}
    places: dict[str, str] = {}
    for place, row in rows:
        if not row.get(column):
            continue
        key, answer = row["id"].lower(), meaning_of(row[column], f"{place}: '{column}'")
        if not re.fullmatch(r"v[0-9a-f]{15}", key):
            raise InputError(
                f"{place}: {row['id'][:40]!r} is not the id of a verdict. Copy it from the sheet "
                "or the error browser: it is a v and 15 letters or digits."
            )
        if answers.setdefault(key, answer) != answer:
            raise InputError(f"{place}: '{key}' has another answer at {places[key]}. Keep one.")
        places[key] = place
    return answers


def _read_draws(file: Path) -> list[Draw]:
    if not file.exists():
        return []
    try:
        stored = json.loads(file.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{file} was written by a newer vlmcal. Upgrade to use it.")
        if stored["digest"] == digest(stored["draws"]):
            return [Draw(**draw) for draw in stored["draws"]]
    except (OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError):
        pass
    raise InputError(
        f"{file} was edited or damaged, so the sample is not known to be random. Restore it."
    )
