"""The options that the commands for deciders share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vlmcal.errors import InputError

MODEL_PANEL = "The model"


def share(text: str) -> float:
    from vlmcal.data.cells import probability

    try:
        return probability(str(text), "it")
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def option(metavar: str, words: str, panel: str | None = None, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel=panel, **more)


Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The decider's folder.")]
Device = Annotated[str, option("NAME", "auto, cuda, mps or cpu.", MODEL_PANEL)]
BaseUrl = Annotated[
    str | None, option("URL", "The address of an OpenAI-compatible server.", MODEL_PANEL)
]
Moved = Annotated[str | None, option("ID", "Where the decider's own model now is.", MODEL_PANEL)]
Encoder = Annotated[
    str | None, option("ID", "Where the decider's own encoder now is.", MODEL_PANEL)
]
NoGuard = Annotated[
    bool, typer.Option("--no-guard", help="Also answer for unfamiliar photos. Voids any promise.")
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run a publisher's code.", rich_help_panel=MODEL_PANEL)
]
