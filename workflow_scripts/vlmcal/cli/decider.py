"""`vlmcal fit`, `decide` and `serve`. Each imports what it needs when it runs."""

import itertools
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from vlmcal.errors import InputError, exit_on_input_error, install_hint
from vlmcal.paths import for_shell

TOKEN = "VLMCAL_TOKEN"
SHORTEST_TOKEN = 16
STOP_SECONDS = 3  # that requests in progress are given after SIGTERM
_MODEL, _GUARANTEE, _TASKS = "The model", "A guarantee", "Several tasks on one pass"


def _share(text: str) -> float:
    from vlmcal.data.cells import probability

    try:
        return probability(str(text), "it")
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def _option(metavar: str, words: str, panel: str | None = None, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel=panel, **more)


Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The decider's folder.")]
Device = Annotated[str, _option("NAME", "auto, cuda, mps or cpu.", _MODEL)]
BaseUrl = Annotated[
    str | None, _option("URL", "The address of an OpenAI-compatible server.", _MODEL)
]
Moved = Annotated[str | None, _option("ID", "Where the decider's own model now is.", _MODEL)]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run a publisher's code.", rich_help_panel=_MODEL)
]


def fit(
    labels: Annotated[
        list[Path],
        typer.Argument(
            metavar="TABLE...",
            help="Tables with image and answer, or folders with a folder for each class.",
        ),
    ],
    question: Annotated[str, _option("TEXT", "A yes/no question about one photo.")],
    model: Annotated[str, _option("ID", "A Hugging Face id, or a folder.")],
    out: Annotated[Path, _option("DIR", "The decider's folder.")],
    yes: Annotated[
        list[str] | None, _option("CLASS", "A class that means yes. Repeatable.")
    ] = None,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Leave bad photos out.")
    ] = False,
    seed: Annotated[int, _option("N", "Of the folds and the held-out photos.", min=0)] = 42,
    target: Annotated[
        float | None, _option("SHARE", "The accuracy to certify.", _GUARANTEE, parser=_share)
    ] = None,
    max_miss: Annotated[
        float | None,
        _option("SHARE", "Of the true yeses, the most that get a no.", _GUARANTEE, parser=_share),
    ] = None,
    max_false_alarm: Annotated[
        float | None,
        _option("SHARE", "Of the true noes, the most that get a yes.", _GUARANTEE, parser=_share),
    ] = None,
    delta: Annotated[
        float, _option("SHARE", "The chance that any promise fails.", _GUARANTEE, parser=_share)
    ] = 0.1,
    holdout: Annotated[
        float | None,
        _option("SHARE", "Of the photos; 0.3 with a promise.", _GUARANTEE, parser=_share),
    ] = None,
    task: Annotated[
        list[str] | None, _option("NAME", "A column or class. Repeatable.", _TASKS)
    ] = None,
    chain: Annotated[
        tuple[str, str] | None, _option("GATE THEN", "Skip THEN if GATE is a confident no.", _TASKS)
    ] = None,
    backend: Annotated[
        str, _option("NAME", "transformers, vllm, mlx or openai.", _MODEL)
    ] = "transformers",
    revision: Annotated[str | None, _option("COMMIT", "By default the newest.", _MODEL)] = None,
    dtype: Annotated[
        str, _option("NAME", "auto, bfloat16, float16, float32 or nf4.", _MODEL)
    ] = "auto",
    device: Device = "auto",
    max_side: Annotated[
        int, _option("PIXELS", "Photos are scaled down to this.", _MODEL, min=1)
    ] = 640,
    letter_prefix: Annotated[
        str | None, _option("TEXT", "Starts the model's turn.", _MODEL)
    ] = None,
    base_url: BaseUrl = None,
    trust_code: TrustCode = False,
) -> None:
    """Build a decider from labelled photos, and say what to expect of it."""
    from vlmcal import registry
    from vlmcal.data.memo import DigestMemo
    from vlmcal.decider.fit_options import FitOptions
    from vlmcal.decider.fitting import fit_decider
    from vlmcal.decider.photos import read_photos

    given: dict[str, Any] = {"id": model, "backend": backend, "revision": revision, "dtype": dtype}
    given |= {"device": device, "letter_prefix": letter_prefix, "trust_code": trust_code}
    given |= {"server": {"base_url": base_url}} if base_url else {}
    with exit_on_input_error():
        if registry.backend[backend].is_served and not base_url:
            raise InputError(f"--backend {backend} needs the server's address, in --base-url.")
        options = FitOptions.checked(
            question, task or [], chain, target, delta, holdout, seed, max_miss, max_false_alarm
        )
        if yes and (task or not any(source.is_dir() for source in labels)):
            raise InputError("--yes names a class of a folder, for a decider without --task.")
        for source in labels:
            if out.resolve().is_relative_to(source.resolve()):
                raise InputError(
                    f"--out lies in {source}, and would pass for a class. Put it beside."
                )
        photos = read_photos(labels, options.tasks, yes or [], DigestMemo(), skip=skip_unreadable)
        print(fit_decider(photos, given, max_side, options, out))
    print(f"Saved in {out}, with a plot in expectations.png.")
    print(f"Next: vlmcal decide {for_shell(out)} PHOTO")


def decide(
    folder: Folder,
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Files or folders.")],
    threshold: Annotated[
        float | None,
        _option("T", "Abstain below it. By default the certified one, or 0.9.", parser=_share),
    ] = None,
    out: Annotated[Path | None, _option("FILE", "A new .jsonl or .csv file.")] = None,
    form: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help="jsonl or csv.")
    ] = None,
    sheet: Annotated[
        Path | None, _option("FILE", "A new CSV of the deferred photos, for staff.")
    ] = None,
    model: Moved = None,
    device: Device = "auto",
    base_url: BaseUrl = None,
    trust_code: TrustCode = False,
) -> None:
    """Answer yes, no or abstain for each photo. Exit status 1 if any could not be read."""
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
            folder, model=model, device=device, base_url=base_url, trust_code=trust_code
        )
        lines = deciding.decide_all(decider, files, threshold)
        first = next(lines)  # so that a model which does not load leaves no empty files
        stream = opened.enter_context(_created(out, form)) if out else sys.stdout
        writers = [
            deciding.csv_writer(stream, decider.tasks)
            if form == "csv"
            else deciding.json_writer(stream)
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


def serve(
    folder: Folder,
    host: Annotated[
        str, _option("ADDRESS", f"Any but loopback needs a token in ${TOKEN}.")
    ] = "127.0.0.1",
    port: Annotated[int, _option("N", "The port.", min=0, max=65535)] = 8000,
    max_upload_mb: Annotated[float, _option("MB", "Larger uploads get 413.", min=0.001)] = 25,
    max_queue: Annotated[int, _option("N", "Further uploads get 429.", min=1)] = 16,
    model: Moved = None,
    device: Device = "auto",
    base_url: BaseUrl = None,
    trust_code: TrustCode = False,
) -> None:
    """Decide over HTTP, with a page for staff."""
    from vlmcal.decider.decider import Decider

    with exit_on_input_error():
        try:
            import uvicorn

            from vlmcal.decider.request_guard import Limits, is_loopback
            from vlmcal.decider.server import make_app
        except ImportError:
            raise InputError(f"serving {install_hint('serve')}") from None
        token = os.environ.get(TOKEN) or None
        if (token or not is_loopback(host)) and not (
            token and len(token) >= SHORTEST_TOKEN and token.isascii()
        ):
            raise InputError(
                f"to serve on {host} with a token, set ${TOKEN} to a secret of at least "
                f"{SHORTEST_TOKEN} ASCII characters. Any address but loopback needs one."
            )
        decider = Decider.load(
            folder, model=model, device=device, base_url=base_url, trust_code=trust_code
        )
        app = make_app(decider, Limits(token, round(max_upload_mb * 1e6), max_queue))
    uvicorn.run(app, host=host, port=port, timeout_graceful_shutdown=STOP_SECONDS)


def _created(file: Path, form: str) -> TextIO:
    """Excel reads a CSV as UTF-8 only if it starts with a byte-order mark."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        encoding = "utf-8-sig" if form == "csv" else "utf-8"
        return file.open("x", encoding=encoding, errors="backslashreplace", newline="")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}.") from None
