"""`vlmcal label`, which imports what it needs when it runs."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from vlmcal.cli.decider_options import MODEL_PANEL, Device, option, share
from vlmcal.cli.serve import STOP_SECONDS
from vlmcal.errors import InputError, exit_on_input_error, install_hint

RANDOM_SHARE = 0.25


def label(
    photos: Annotated[Path, typer.Argument(metavar="PHOTOS", help="A folder of photos.")],
    question: Annotated[str, option("TEXT", "The question about each photo.")],
    out: Annotated[Path, option("TABLE", "The CSV file to write, or to go on with.")],
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class", metavar="NAME", help="An answer in place of yes and no. Repeatable."
        ),
    ] = None,
    random_share: Annotated[
        float, option("SHARE", "Of the labels. Only these can certify.", parser=share)
    ] = RANDOM_SHARE,
    seed: Annotated[int, option("N", "Of the random photos.", min=0)] = 42,
    host: Annotated[
        str, option("ADDRESS", "Any but loopback needs a token in $VLMCAL_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, option("N", "The port.", min=0, max=65535)] = 8000,
    encoder: Annotated[
        str | None, option("ID", "An image encoder's Hugging Face id, or folder.", MODEL_PANEL)
    ] = None,
    device: Device = "auto",
) -> None:
    """Label photos on a page, the most useful ones first, in a table that fit reads."""
    from vlmcal.decider.encoding import Encoder, find_encoder
    from vlmcal.decider.labelling.advice import fit_command
    from vlmcal.decider.labelling.learner import Learner
    from vlmcal.decider.labelling.photo_pool import PhotoPool
    from vlmcal.decider.labelling.question import Question
    from vlmcal.decider.labelling.session import Session
    from vlmcal.decider.labelling.table import LabelTable

    with exit_on_input_error():
        try:
            import uvicorn

            from vlmcal.decider.labelling.server import make_app
            from vlmcal.decider.request_guard import token_for
        except ImportError:
            raise InputError(f"labelling {install_hint('serve')}") from None
        token, table = token_for(host), LabelTable(out, Question.checked(question, classes or []))
        with _listen(host, port) as listening:
            session = Session(PhotoPool(photos), table, seed, random_share)
            learner = Learner(session, lambda: Encoder(find_encoder(encoder), device))
            app = make_app(session, learner, encoder, token)
            config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=STOP_SECONDS)
            print(f"{len(session.pool.sizes):,} photos, {len(session.labels()):,} labelled.")
            print(f"Open {_address(listening)}, and stop with Ctrl-C.", flush=True)
            learner.start()
            with suppress(KeyboardInterrupt):  # which uvicorn raises again once it has stopped
                uvicorn.Server(config).run([listening])
            learner.stop()
        print(f"{len(session.labels()):,} labels are in {out}.")
        print(f"Next: {fit_command(session, encoder)}")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Check --host, or give "
            "another --port."
        ) from None


def _address(listening: socket.socket) -> str:
    """Another device cannot open the address that stands for all of this machine's."""
    host, port, *_ = listening.getsockname()
    if host in ("0.0.0.0", "::"):
        return f"http://{socket.gethostname()}:{port} (or this machine's address)"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
