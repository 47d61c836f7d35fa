"""`vlmcal decide`, which imports what it needs when it runs."""

import itertools
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, TextIO

import typer

from vlmcal.cli.decider_options import (
    BaseUrl,
    Device,
    Encoder,
    Folder,
    Moved,
    NoGuard,
    TrustCode,
    option,
    share,
)
from vlmcal.errors import InputError, exit_on_input_error


def decide(
    folder: Folder,
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Files or folders.")],
    threshold: Annotated[
        float | None,
        option("T", "Abstain below it. By default the certified one, or 0.9.", parser=share),
    ] = None,
    out: Annotated[Path | None, option("FILE", "A new .jsonl or .csv file.")] = None,
    form: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help="jsonl or csv.")
    ] = None,
    sheet: Annotated[
        Path | None, option("FILE", "A new CSV of the deferred photos, for staff.")
    ] = None,
    model: Moved = None,
    device: Device = "auto",
    base_url: BaseUrl = None,
    trust_code: TrustCode = False,
    encoder: Encoder = None,
    no_guard: NoGuard = False,
) -> None:
    """Answer or abstain for each photo. Exit status 1 if any could not be read."""
    from vlmcal.decider import deciding
    from vlmcal.decider.decider import Decider

    with exit_on_input_error(), ExitStack() as opened:
        if out and not form and out.suffix.lower() not in (".csv", ".jsonl", ".json", ".ndjson"):
            raise InputError(f"{out}: end the name in .csv or .jsonl, or give --format.")
        form = form or ("csv" if out and out.suffix.lower() == ".csv" else "jsonl")
        if form not in ("jsonl", "csv"):
            raise InputError(f"--format is jsonl or csv, not '{form}'.")
        if sheet and sheet.suffix.lower() != ".csv":
            raise InputError(f"the sheet {sheet} is written as CSV, so end its name in .csv.")
        if out and sheet and out.resolve() == sheet.resolve():
            raise InputError(f"--out and --sheet both name {out}. Give each its own file.")
        for file in (out, sheet):
            if file and file.exists():
                raise InputError(f"{file} exists, and may hold someone's work. Name a new file.")
        files = deciding.photo_files(photos)
        decider = Decider.load(
            folder,
            model=model,
            device=device,
            base_url=base_url,
            trust_code=trust_code,
            encoder=encoder,
            guard=not no_guard,
        )
        lines = deciding.decide_all(decider, files, threshold)
        first = next(lines)  # so that a model which does not load leaves no empty files
        stream = opened.enter_context(_created(out, form)) if out else sys.stdout
        writers = [
            deciding.csv_writer(stream, decider) if form == "csv" else deciding.json_writer(stream)
        ]
        if sheet:
            stream = opened.enter_context(_created(sheet, "csv"))
            writers.append(deciding.sheet_writer(stream, sheet.parent, decider.tasks))
        failed = 0
        for line in itertools.chain([first], lines):
            failed += "error" in line
            for write in writers:
                write(line)
    if failed:
        print(f"vlmcal: {failed} of {len(files)} photos could not be decided.", file=sys.stderr)
        raise typer.Exit(1)


def _created(file: Path, form: str) -> TextIO:
    """Excel reads a CSV as UTF-8 only if it starts with a byte-order mark."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        encoding = "utf-8-sig" if form == "csv" else "utf-8"
        return file.open("x", encoding=encoding, errors="backslashreplace", newline="")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}.") from None
