"""`vlmcal rebuild`, which imports what it needs when it runs."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vlmcal.errors import bullets, exit_on_input_error

if TYPE_CHECKING:
    from vlmcal.deposit.rebuilding import Rebuilt

SORTS = {"tables": "Table files", "figures": "Figure files", "work": "Intermediate frames"}
MOST_DIFFERENCES_SHOWN = 60


def rebuild(
    deposit: Annotated[Path, typer.Argument(metavar="FILE.zip", help="From 'vlmcal export'.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the results.")],
    trust_plugins: Annotated[
        bool, typer.Option("--trust-plugins", help="Consent to run the deposit's plug-ins.")
    ] = False,
) -> None:
    """Compute a deposit's results again, with no model, data or network. Exit 1 if they differ."""
    sys.dont_write_bytecode = True  # which would lie outside --out
    from vlmcal.deposit import rebuilding

    with exit_on_input_error():
        found = rebuilding.rebuild(deposit, out, runs_plugins=trust_plugins)
    print(*_lines(found), sep="\n")
    print(f"Report: {out / 'report.html'}\nAll of this is in {out / rebuilding.SUMMARY}")
    raise typer.Exit(int(not found.agrees))


def _lines(found: "Rebuilt") -> Iterator[str]:
    yield f"Every file matches its checksum. The deposit's SHA-256 is {found.deposit_sha256}"
    if found.sealed:
        yield "Its test split is sealed, so these results are interim."
    equal, different = (Counter(map(_sort, own)) for own in (found.equal, found.different))
    for sort, count in sorted((equal + different).items(), reverse=True):
        yield f"{sort} computed again: {equal[sort]} of {count} equal the deposit's."
    copied = [f"{sort} ({len(names)})" for sort, names in found.copied.items()]
    yield f"Copied, and not computed again:{bullets(copied)}"
    yield "The settings came from the jobs' records. The study file and its sheets were not read."
    if found.different:
        names = sorted(found.different, key=lambda name: not name.startswith("tables/"))
        lines = [f"{name}: {found.different[name]}" for name in names]
        yield f"These differ:{bullets(lines, MOST_DIFFERENCES_SHOWN)}"
    if found.other_versions:
        yield f"The versions are not the deposit's:{bullets(found.other_versions)}"
    elif found.different:
        yield (
            "The versions are the same. Another processor can move a number's last digits, and "
            "other fonts a figure. Any larger difference means that the deposit's results do not "
            "follow from its replies."
        )
    else:
        yield "The versions are the same."


def _sort(name: str) -> str:
    return SORTS.get(name.partition("/")[0], "Scores, heads and pages")
