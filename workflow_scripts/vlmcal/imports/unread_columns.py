"""Find the columns of a user's own table that vlmcal does not read, but that change its meaning."""

from collections import defaultdict

from vlmcal.data.cells import as_number
from vlmcal.errors import InputError
from vlmcal.imports.files import Table
from vlmcal.names import SEPARATING_COLUMN
from vlmcal.study.imports import is_import_column

_REMEDY = (
    "If it names ways of asking, write 'columns: {{strategy: {0}}}', and if models, "
    "'columns: {{model: {0}}}'. Give each data set its own file and import"
)


def check_unread_columns(table: Table) -> list[str]:
    """Refuse rows that would pass for draws of one item though a column parts them, or warn."""
    name, warnings = table.file.name, []
    repeats = defaultdict(list)
    for place, row in table.rows:
        repeats[row.get("model"), row.get("strategy"), row["id"]].append((place, row))
    repeated = [rows for rows in repeats.values() if len(rows) > 1]
    for column in (own for own in table.rows[0][1] if own and not is_import_column(own)):
        values = {row[column] for _, row in table.rows}
        parted = [rows for rows in repeated if len({row[column] for _, row in rows}) > 1]
        separates = SEPARATING_COLUMN.fullmatch(column) and column != "run"  # runs give draws
        if parted and separates:
            raise InputError(
                f"{name}: rows with one model and id differ in '{column}', so they are not draws "
                f"of one answer: {' and '.join(place for place, _ in parted[0][:3])}. "
                f"{_REMEDY.format(column)}, or remove the column."
            )
        if not 1 < len(values) <= len(table.rows) / 2:  # then it holds each row's own text
            continue
        if parted and parted == repeated and None in map(as_number, values):
            warnings.append(
                f"{name}: rows with one model and id count as draws, though they differ in "
                f"'{column}'. {_REMEDY.format(column)}"
            )
        elif separates and _varies_within_a_run(table, column):
            warnings.append(
                f"{name}: rows that differ in '{column}' are pooled. {_REMEDY.format(column)}"
            )
    return warnings


def _varies_within_a_run(table: Table, column: str) -> bool:
    found = {(row.get("model"), row.get("strategy"), row[column]) for _, row in table.rows}
    return len(found) > len({run[:2] for run in found})
