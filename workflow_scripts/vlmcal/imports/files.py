"""Find an import's files, and read each as rows under vlmcal's own column names."""

import glob
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from vlmcal.data.tables import SUFFIXES, Row, column_name, read_table
from vlmcal.errors import InputError
from vlmcal.imports import lmms_eval, vlmevalkit
from vlmcal.paths import with_home
from vlmcal.study.imports import COLUMNS, Outputs


@dataclass(frozen=True)
class File:
    name: str  # as the study reaches it, which stays the same when the project moves
    path: Path
    model: str | None  # if the study names it


@dataclass(frozen=True)
class Table:
    """One file's rows, each after its place."""

    file: File
    rows: list[tuple[str, Row]]
    tool: str | None = None  # that wrote it
    warnings: Sequence[str] = ()


def find_files(given: Outputs, roots: Sequence[Path]) -> list[File]:
    """A file that is reached twice, as through VLMEvalKit's links, counts once."""
    if isinstance(given.path, dict):
        named: list[tuple[str | None, str]] = list(given.path.items())
    else:
        paths = [given.path] if isinstance(given.path, str) else given.path
        named = [(given.model, path) for path in paths]
    files: dict[Path, File] = {}
    for model, written in named:
        for name, path in _matches(written, roots):
            first = files.setdefault(path.resolve(), File(name, path, model))
            if first.model != model:
                raise InputError(f"{name} is given for both {first.model!r} and {model!r}.")
    return list(files.values())


def _matches(written: str, roots: Sequence[Path]) -> list[tuple[str, Path]]:
    """What a file, a folder or a pattern stands for, under the first root that has any."""
    pattern = with_home(written)
    for root in roots:
        if (root / pattern).exists():
            names = [str(pattern)]
        else:  # Path.glob takes no absolute pattern
            names = sorted(glob.glob(str(pattern), root_dir=root, recursive=True))  # noqa: PTH207
        if names:
            return [
                ((name / file.relative_to(root / name)).as_posix(), file)
                for name in map(Path, names)
                for file in _files_in(root / name)
            ]
    places = " or ".join(dict.fromkeys(str(root / pattern) for root in roots))
    raise InputError(
        f"no file at {places}. Correct the import's 'path', or name the folder that holds it "
        "with 'data_root' or $VLMCAL_DATA."
    )


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    tables = sorted(file for file in path.glob("[!.~]*") if file.suffix.lower() in SUFFIXES)
    logs = [*lmms_eval.logs_in(path), *vlmevalkit.predictions_in(path)]
    if logs:  # the tables beside them that are named like these are the tool's summaries
        tables = [
            file
            for file in tables
            if not (file.name.endswith("results.json") or file.name.startswith(f"{path.name}_"))
        ]
    if found := sorted({*logs, *tables}):
        return found
    raise InputError(f"{path} holds no table, and no log of lmms-eval or VLMEvalKit.")


def read_tables(files: list[File], given: Outputs) -> list[Table]:
    """Where logs cover several tasks, each id begins with its task, since all count from 0."""
    tasks = {lmms_eval.task_of(file.name) for file in files if lmms_eval.is_log(file.path)}
    return [_read(file, given, sorted(tasks)) for file in files]


def _read(file: File, given: Outputs, tasks: list[str]) -> Table:
    name = PurePosixPath(file.name)
    if lmms_eval.is_log(file.path):
        rows, warnings = lmms_eval.read_log(file.path, name, given.columns, tasks)
        return Table(file, rows, lmms_eval.NAME, warnings)
    rows = _read_table(file.path, given)
    if not vlmevalkit.is_predictions(rows[0][1], given.columns):
        return Table(file, _with_underscores(_renamed(rows, rows, given, file)))
    ours, warnings = vlmevalkit.read_predictions(rows, name, is_named=bool(file.model))
    return Table(file, _renamed(ours, rows, given, file), vlmevalkit.NAME, warnings)


def _read_table(path: Path, given: Outputs) -> list[tuple[str, Row]]:
    theirs = [column_name(given.columns.get(ours, ours)) for ours in COLUMNS]
    try:
        return read_table(path, [column_name(given.columns.get("id", "id"))], optional=theirs)
    except InputError as error:
        with suppress(InputError):
            return read_table(path, vlmevalkit.REQUIRED)
        hint = " Other names go under 'columns', as in {id: question_id}."
        raise InputError(f"{error}{hint * ('no column named' in str(error))}") from None


def _with_underscores(rows: list[tuple[str, Row]]) -> list[tuple[str, Row]]:
    """People also write "Logit A" and "score-entropy"."""
    header = rows[0][1]
    spaced = {
        own: re.sub("[ -]", "_", own) for own in header if re.match("(logit|score)[ _-]", own)
    }
    names = {own: name for own, name in spaced.items() if name not in header}
    if not names:
        return rows
    return [(place, {names.get(own, own): row[own] for own in row}) for place, row in rows]


def _renamed(
    rows: list[tuple[str, Row]], written: list[tuple[str, Row]], given: Outputs, file: File
) -> list[tuple[str, Row]]:
    """`rows`, with the cells of the `written` rows that `columns` names laid over them."""
    names = {ours: column_name(theirs) for ours, theirs in given.columns.items()}
    header = written[0][1]
    if lacking := [ours for ours, theirs in names.items() if theirs not in header]:
        raise InputError(
            f"{file.name}: no column named {given.columns[lacking[0]]!r}, which 'columns' gives "
            f"for '{lacking[0]}'; it has {', '.join(map(repr, filter(None, header)))}."
        )
    if not names:
        return rows
    taken = set(names.values()) if rows is written else set()
    return [
        (
            place,
            {column: cell for column, cell in row.items() if column not in taken}
            | {ours: cells[theirs] for ours, theirs in names.items()},
        )
        for (place, row), (_, cells) in zip(rows, written, strict=True)
    ]
