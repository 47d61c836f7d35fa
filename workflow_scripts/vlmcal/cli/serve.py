"""`vlmcal serve`, which imports what it needs when it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from vlmcal.errors import InputError, exit_on_input_error, install_hint

if TYPE_CHECKING:
    from vlmcal.decider.log.recording import Log

STOP_SECONDS = 3  # that requests in progress are given after SIGTERM
LOG_PANEL = "The log, which remembers these settings"


def serve(
    folder: Folder,
    host: Annotated[
        str, option("ADDRESS", "Any but loopback needs a token in $VLMCAL_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, option("N", "The port.", min=0, max=65535)] = 8000,
    max_upload_mb: Annotated[float, option("MB", "Larger uploads get 413.", min=0.001)] = 25,
    max_queue: Annotated[int, option("N", "Further uploads get 429.", min=1)] = 16,
    log: Annotated[
        Path | None, option("FOLDER", "Keep each decision there, and a queue for staff.")
    ] = None,
    audit_share: Annotated[
        float | None,
        option("SHARE", "Of all photos, drawn for review. At first 0.1.", LOG_PANEL, parser=share),
    ] = None,
    keep_days: Annotated[
        float | None, option("DAYS", "After which a photo is deleted. At first 90.", LOG_PANEL)
    ] = None,
    max_log_mb: Annotated[
        float | None,
        option("MB", "Beyond which the oldest photos are deleted. At first 10000.", LOG_PANEL),
    ] = None,
    model: Moved = None,
    encoder: Encoder = None,
    no_guard: NoGuard = False,
    device: Device = "auto",
    base_url: BaseUrl = None,
    trust_code: TrustCode = False,
) -> None:
    """Decide over HTTP, with a page for staff."""
    from vlmcal.decider.decider import Decider
    from vlmcal.decider.log.recording import Log
    from vlmcal.decider.log.settings import Settings

    with exit_on_input_error():
        try:
            import uvicorn

            from vlmcal.decider.request_guard import Limits, token_for
            from vlmcal.decider.server import make_app
        except ImportError:
            raise InputError(f"serving {install_hint('serve')}") from None
        token = token_for(host)
        settings = Settings.checked(audit_share, keep_days, max_log_mb)
        if log is None and settings != Settings():
            raise InputError("--audit-share, --keep-days and --max-log-mb need --log FOLDER.")
        decider = Decider.load(
            folder,
            model=model,
            device=device,
            base_url=base_url,
            trust_code=trust_code,
            encoder=encoder,
            guard=not no_guard,
        )
        opened = Log(log, decider, settings) if log else None
        app = make_app(decider, Limits(token, round(max_upload_mb * 1e6), max_queue), opened)
        if opened:
            _introduce(opened)
    uvicorn.run(app, host=host, port=port, timeout_graceful_shutdown=STOP_SECONDS)


def _introduce(log: "Log") -> None:
    from vlmcal.progress import say

    say(
        f"Recording decider {log.decider.id} in {log.folder}. {log.settings.describe()}\n"
        "Staff review photos at /review, and /monitor shows how the decider is doing."
    )
    if not log.settings.audit_share:
        say("warning: without audits, the log can never show whether the decider is right.")
    if deleted := log.delete_due_photos():
        say(f"Deleted {deleted} photos that were too old, or over the cap.")
