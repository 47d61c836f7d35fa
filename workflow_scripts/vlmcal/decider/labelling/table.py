"""The table of labels, which is replaced whole at each change, with all that users add to it."""

import csv
import fcntl
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path

from vlmcal.atomic import atomic
from vlmcal.data.cells import file_name, inert_path
from vlmcal.data.memo import stamp_of
from vlmcal.data.tables import MOST_LINES_ABOVE_HEADER, SEPARATORS, Row, column_name
from vlmcal.data.text import WINDOWS, read_text
from vlmcal.decider.label_sources import ANSWER, DRAWN
from vlmcal.decider.labelling.question import Question
from vlmcal.errors import InputError

IMAGE, QUESTION, FINGERPRINT = "image", "question", "fingerprint"
REQUIRED = (IMAGE, ANSWER, DRAWN, QUESTION)
COLUMNS = (*REQUIRED, FINGERPRINT)
PICKED = "picked"
FORMAT_VERSION = 1  # which starts each fingerprint
_FINGERPRINT = re.compile(r"v(\d{1,9})-(\d{1,18})-[0-9a-f]+")
_ELSEWHERE = "It is left as it is. Give --out a new file."


class WriteError(InputError):
    """The table could not be written, and is as it was."""


def fingerprint(size: int, image_id: str) -> str:
    """What finds a photo again once it has moved. The size spares reading all the others."""
    return f"v{FORMAT_VERSION}-{size}-{image_id[:16]}"


def size_in(row: Row) -> int | None:
    found = _FINGERPRINT.fullmatch(row[FINGERPRINT].strip())
    return int(found[2]) if found else None


class LabelTable:
    """`rows` hold their cells as they were written. Change them only within `editing`."""

    def __init__(self, path: Path, question: Question) -> None:
        if path.suffix.lower() != ".csv" or path.is_dir():
            raise InputError(f"--out {path} must name a file that ends in .csv.")
        self.path, self.question = path, question
        self._folder, self._file = path.parent.resolve(), path.resolve()
        self._stamp: str | None = None
        self._read("")

    def refresh(self) -> bool:
        """Read the file if anyone else has changed it, and say whether they had."""
        stamp = self._stamp_now()
        if stamp == self._stamp:
            return False
        self._read(read_text(self.path) if stamp and self._file.stat().st_size else "")
        self._stamp = stamp
        return True

    @contextmanager
    def editing(self) -> Iterator[bool]:
        """Keep other processes out, yield what `refresh` says, and then put the rows on disk."""
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.with_name(f".{self._file.name}.lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                was_changed = self.refresh()
                self._stamp = None  # so that the file is read again unless it is written
                yield was_changed
                self._write()
        except OSError as error:
            raise WriteError(
                f"cannot write {self.path}: {error.strerror}. The labels so far are safe. Make "
                "room or allow writing, and try again."
            ) from None

    def file_of(self, row: Row) -> Path:
        return Path(os.path.normpath(self._folder / file_name(row[IMAGE].strip(), self._folder)))

    def answer_of(self, row: Row) -> str | None:
        cell = row[ANSWER].strip()
        if cell not in self._meanings:
            self._meanings[cell] = self.question.meaning(cell) if cell else None
        return self._meanings[cell]

    def add(self) -> Row:
        """A new row. `fit` wants one spelling of the question in all of them."""
        asked = next(filter(None, (row[QUESTION] for row in self.rows)), _inert(self.question.text))
        self.rows.append(dict.fromkeys(self._headers, "") | {QUESTION: asked})
        return self.rows[-1]

    def point(self, row: Row, file: Path) -> None:
        row[IMAGE] = inert_path(os.path.relpath(file, self._folder))

    def answer(self, row: Row, answer: str) -> None:
        row[ANSWER] = _inert(answer)

    def take_back(self, row: Row) -> None:
        """A row that holds a user's own cells stays, without its answer."""
        row[ANSWER] = ""
        if not any(cell.strip() for column, cell in row.items() if column not in COLUMNS):
            self.rows[:] = [own for own in self.rows if own is not row]

    def _stamp_now(self) -> str:
        return stamp_of(self._file.stat()) if self._file.exists() else ""

    def _read(self, text: str) -> None:
        """The general table reader tidies headers and cells, and these must be written back."""
        self._separator, self._above, header, lines = self._split(text.strip() and text)
        names = [column_name(cell) for cell in header]
        if twice := [name for name in COLUMNS if names.count(name) > 1]:
            raise InputError(f"{self.path}: two columns are named '{twice[0]}'. Rename one.")
        self._headers = {
            name if name in COLUMNS else f"column {n}": cell
            for n, (name, cell) in enumerate(zip(names, header, strict=True))
        }
        self._headers.setdefault(FINGERPRINT, FINGERPRINT)
        self._meanings: dict[str, str | None] = {}
        self.rows: list[Row] = []
        for number, cells in lines:
            place = f"{self.path}, line {number}"
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{place}: a cell lies under no header. Name its column.")
            if any(cell.strip() for cell in cells) and [*map(column_name, cells)] != names:
                row = dict(zip_longest(self._headers, cells[: len(header)], fillvalue=""))
                self._check(row, place)
                self.rows.append(row)

    def _split(self, text: str) -> tuple[str, str, list[str], list[tuple[int, list[str]]]]:
        """The separator, the text above the header, the header, and the numbered rows."""
        lines = io.StringIO(text or ",".join(COLUMNS)).readlines()
        for above, line in enumerate(lines[: MOST_LINES_ABOVE_HEADER + 1]):
            for separator in SEPARATORS:
                if {*REQUIRED} <= {column_name(c).strip('"') for c in line.split(separator)}:
                    spaced = separator != "\t"
                    reader = csv.reader(
                        lines[above:], delimiter=separator, skipinitialspace=spaced, strict=True
                    )
                    try:
                        (_, header), *rows = ((above + reader.line_num, own) for own in reader)
                    except csv.Error as error:
                        raise InputError(
                            f"{self.path}, line {above + reader.line_num}: {error}. Check the "
                            "quotes."
                        ) from None
                    if {*REQUIRED} <= {*map(column_name, header)}:
                        return separator, "".join(lines[:above]), header, rows
        raise InputError(
            f"{self.path} is no table of `vlmcal label`, which has the columns "
            f"{', '.join(REQUIRED)}. {_ELSEWHERE} `vlmcal fit` takes both tables together."
        )

    def _check(self, row: Row, place: str) -> None:
        version = _FINGERPRINT.match(row[FINGERPRINT].strip())
        if version and int(version[1]) > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer vlmcal. Upgrade vlmcal.")
        ours, theirs = self.question.text, row[QUESTION].strip()
        # Excel's plain CSV has a question mark for each letter that Windows' code page lacks.
        spellings = (ours, ours.encode(WINDOWS, "replace").decode(WINDOWS))
        if theirs and _plain(theirs) not in map(_plain, spellings):
            raise InputError(
                f"{self.path} answers another question: '{theirs}'. Give that with --question to "
                "go on with it, or give --out a new file."
            )
        if row[ANSWER].strip() and not self.answer_of(row):
            raise InputError(
                f"{place}: the answer '{row[ANSWER][:40]}' is none of "
                f"{', '.join(self.question.answers)}. Correct it, or name all of the table's "
                "classes with --class."
            )

    def _write(self) -> None:
        """Excel takes a file for UTF-8 only if it starts with a byte order mark."""
        with atomic(self._file) as draft:
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                file.write(self._above.replace("\n", "\r\n"))
                lines = csv.writer(file, delimiter=self._separator)
                lines.writerows(row.values() for row in (self._headers, *self.rows))
            if self._file.exists():
                self._file.open("a").close()  # a rename would get round a table's being read-only
                shutil.copymode(self._file, draft)
        folder = os.open(self._file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could undo the rename
        finally:
            os.close(folder)
        self._stamp = self._stamp_now()


def _inert(text: str) -> str:
    return f"'{text}" if text.startswith(tuple("=+-@")) else text


def _plain(question: str) -> list[str]:
    return question.lstrip("'").casefold().split()
