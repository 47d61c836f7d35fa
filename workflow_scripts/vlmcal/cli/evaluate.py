"""`vlmcal evaluate`, which imports what it needs when it runs."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vlmcal.cli.decider_options import BaseUrl, Device, Encoder, Moved, NoGuard, TrustCode, option
from vlmcal.errors import exit_on_input_error
from vlmcal.progress import say


def evaluate(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="A decider's folder, or several.")
    ],
    on: Annotated[
        list[Path], option("LABELS", "A table, a folder of classes, or a log. Repeatable.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    out: Annotated[Path | None, option("FILE", "An .html contact sheet of the errors.")] = None,
    yes: Annotated[
        list[str] | None, option("CLASS", "A class that means yes. By default, as in fitting.")
    ] = None,
    group_by: Annotated[
        str | None, option("REGEX", "Finds a group in a file's name. By default, as in fitting.")
    ] = None,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Leave bad photos out.")
    ] = False,
    no_guard: NoGuard = False,
    model: Moved = None,
    encoder: Encoder = None,
    device: Device = "auto",
    base_url: BaseUrl = None,
    trust_code: TrustCode = False,
) -> None:
    """Score or compare deciders on newly labelled photos. Exit status 1 if a promise is broken."""
    from vlmcal.decider.decider import Decider
    from vlmcal.decider.evaluation import contact_sheet, scoring, text
    from vlmcal.decider.evaluation.new_photos import read_new_photos

    with exit_on_input_error():
        if out:
            contact_sheet.check_place(out)
        deciders = [
            Decider.load(
                folder,
                model=model,
                device=device,
                base_url=base_url,
                trust_code=trust_code,
                encoder=encoder,
                guard=not no_guard,
            )
            for folder in folders
        ]
        photos = read_new_photos(deciders, on, yes, group_by, skip=skip_unreadable)
        found = scoring.evaluate(deciders, photos)
        if as_json:
            print(json.dumps(asdict(found), indent=2, allow_nan=False))
            for warning in found.warnings:
                say(f"warning: {warning}")
        else:
            print(text.describe(found))
        if out:
            contact_sheet.write_contact_sheet(found, out)
            say(f"The errors' photos are in {out}.")
    if found.has_broken_promise:
        raise typer.Exit(1)
