"""The server's page of a log's report."""

import threading
import time
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from vlmcal.decider.log.database import LogError
from vlmcal.decider.monitoring.report import Report, report_on
from vlmcal.decider.pages.response import page_response
from vlmcal.errors import InputError
from vlmcal.progress import say


def monitor_routes(folder: Path, guarded: list[Any]) -> APIRouter:
    """`guarded` tells the OpenAPI page to ask for the token, which guards all under /v1/."""
    router, one_at_a_time = APIRouter(), threading.Lock()

    @router.get("/v1/monitor", dependencies=guarded)
    def monitor(since: str | None = None) -> Report:
        """What the log shows, as `vlmcal monitor --json` prints it."""
        try:
            with one_at_a_time:  # each report holds the log's decisions in memory
                return report_on(folder, time.time(), since)
        except LogError as error:
            say(f"vlmcal: {error}")
            raise HTTPException(
                503, "The log cannot be read. The server's output says why."
            ) from None
        except InputError as error:
            raise HTTPException(422, str(error)) from None

    @router.get("/monitor", include_in_schema=False)
    async def page() -> HTMLResponse:
        return page_response(__package__, "monitor.html")

    return router
