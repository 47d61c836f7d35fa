"""Read one import, from its files to its outputs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.imports.files import File, Table, find_files, read_tables
from vlmcal.imports.outputs import Output, Problems, read_outputs
from vlmcal.imports.runs import name_strategies
from vlmcal.imports.unread_columns import check_unread_columns
from vlmcal.study.imports import Outputs


@dataclass(frozen=True)
class Read:
    digests: dict[str, str]  # by file
    outputs: list[Output]
    warnings: list[str]


def read_files(given: Outputs, roots: Sequence[Path]) -> Read:
    files = find_files(given, roots)
    digests = _digests(files)
    outputs, warnings = [], []
    tables = {table.file.name: table for table in read_tables(files, given)}
    by_file = {}
    for name, table in tables.items():
        by_file[name], own = read_outputs(table, given.strategy)
        outputs += by_file[name]
        warnings += [*table.warnings, *own, *([] if table.tool else check_unread_columns(table))]
    _refuse_repeated_runs(tables, by_file)
    name_strategies([output for output in outputs if not output.strategy])
    if _digests(files) != digests:
        raise InputError("its files changed while they were read. Try again once they are written.")
    return Read(digests, outputs, list(dict.fromkeys(warnings)))


def _digests(files: list[File]) -> dict[str, str]:
    try:
        return {file.name: file_digest(file.path) for file in files}
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from None


def _refuse_repeated_runs(tables: dict[str, Table], outputs: dict[str, list[Output]]) -> None:
    """A tool logs a question once, so a repeat is another run or data set, and no further draw."""
    problems, places = Problems(), defaultdict[tuple[str | None, ...], dict[str, None]](dict)
    for name in (name for name, table in tables.items() if table.tool):
        for output in outputs[name]:
            places[output.model, output.strategy, output.item_id][output.place] = None
    for (model, _, item_id), own in places.items():
        if len(own) > 1:
            problems.add(
                "an id is repeated in one model's logs, as when they hold two runs or two data "
                "sets. Name one file for each model, with 'path: {MODEL: FILE}'",
                f"id {item_id!r} of {model}: {' and '.join(list(own)[:3])}",
            )
    problems.refuse()
