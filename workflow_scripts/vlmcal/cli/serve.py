"""`vlmcal serve`, which imports what it needs when it runs."""

from typing import Annotated

from vlmcal.cli.decider_options import BaseUrl, Device, Folder, Moved, TrustCode, option
from vlmcal.errors import InputError, exit_on_input_error, install_hint

STOP_SECONDS = 3  # that requests in progress are given after SIGTERM


def serve(
    folder: Folder,
    host: Annotated[
        str, option("ADDRESS", "Any but loopback needs a token in $VLMCAL_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, option("N", "The port.", min=0, max=65535)] = 8000,
    max_upload_mb: Annotated[float, option("MB", "Larger uploads get 413.", min=0.001)] = 25,
    max_queue: Annotated[int, option("N", "Further uploads get 429.", min=1)] = 16,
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

            from vlmcal.decider.request_guard import Limits, token_for
            from vlmcal.decider.server import make_app
        except ImportError:
            raise InputError(f"serving {install_hint('serve')}") from None
        token = token_for(host)
        decider = Decider.load(
            folder, model=model, device=device, base_url=base_url, trust_code=trust_code
        )
        app = make_app(decider, Limits(token, round(max_upload_mb * 1e6), max_queue))
    uvicorn.run(app, host=host, port=port, timeout_graceful_shutdown=STOP_SECONDS)
