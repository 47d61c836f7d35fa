"""What a log adds to a server: the queue for staff, and their verdicts for callers."""

import asyncio
import io
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response, params
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel

from vlmcal.data.images import load_thumbnail
from vlmcal.decider.log.database import LogError, LogFullError
from vlmcal.decider.log.recording import Log
from vlmcal.decider.log.reviewing import LEASE_SECONDS, AnswerError, Queue, Status, TicketError
from vlmcal.decider.pages.response import page_response
from vlmcal.errors import InputError
from vlmcal.progress import say

SHOWN_SIDE = 1600  # pixels
TIDY_SECONDS = 60  # between looks for expired photos, on a server that gets no new ones
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Turn(BaseModel):
    ticket: str | None
    waiting: int
    lease_seconds: float


class Given(BaseModel):
    answers: dict[str, str]


class Verdict(BaseModel):
    id: str
    status: Status
    verdict: str | None
    answers: dict[str, str]
    time: datetime | None


def add_log(app: FastAPI, log: Log, guarded: Sequence[params.Depends]) -> None:
    """The log is closed when the app stops."""

    @asynccontextmanager
    async def tidying(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(_delete_due_photos(log))
        yield
        task.cancel()
        log.close()

    pages = APIRouter(lifespan=tidying, include_in_schema=False)

    @pages.get("/review")
    async def review() -> HTMLResponse:
        return page_response("vlmcal.decider.pages", "review.html")

    app.include_router(pages)
    app.include_router(_routes(log), prefix="/v1", dependencies=guarded)
    for kind in (LogError, TicketError, AnswerError):
        app.add_exception_handler(kind, _refusal)


def _routes(log: Log) -> APIRouter:
    router, queue, decider = APIRouter(), Queue(log), log.decider

    @router.get("/verdicts/{id}")
    def verdict(id: str, response: Response) -> Verdict:
        """What a person said about a decision's photo. `verdict` is for the main task."""
        found = queue.verdict(id)
        if found is None:
            raise HTTPException(404, "The log holds no decision with this id.")
        response.headers.update(_PRIVATE)
        chain = decider.about["chain"]
        return Verdict(
            id=id,
            status=found.status,
            verdict=found.answers.get(chain[1] if chain else decider.tasks[0]),
            answers=found.answers,
            time=datetime.fromtimestamp(found.answered, UTC) if found.answered else None,
        )

    @router.post("/review/next")
    def take() -> Turn:
        """Lease the oldest photo that nobody is looking at. Without one, the ticket is null."""
        return Turn(ticket=queue.take(), waiting=queue.waiting(), lease_seconds=LEASE_SECONDS)

    @router.get("/review/{ticket}/photo", response_class=Response)
    def photo(ticket: str) -> Response:
        """A JPEG made from the photo's pixels, so that nothing else of an upload is ever served."""
        path, shown = queue.photo(ticket), io.BytesIO()
        try:
            load_thumbnail(path, SHOWN_SIDE).save(shown, "JPEG", quality=92)
        except InputError as error:
            _tell_the_operator(error)
            raise HTTPException(410, "The kept photo can no longer be read.") from None
        return Response(shown.getvalue(), media_type="image/jpeg", headers=_PRIVATE)

    @router.put("/review/{ticket}/lease", status_code=204)
    def renew(ticket: str) -> None:
        """Keep the photo from others for another `lease_seconds`."""
        queue.lease(ticket, LEASE_SECONDS)

    @router.delete("/review/{ticket}/lease", status_code=204)
    def give_back(ticket: str) -> None:
        """Let others have the photo."""
        queue.lease(ticket, 0)

    @router.put("/review/{ticket}/verdict", status_code=204)
    def answer(ticket: str, given: Given) -> None:
        """Give each task one of the decider's answers, or `can't tell`."""
        queue.answer(ticket, given.answers)

    @router.delete("/review/{ticket}/verdict", status_code=204)
    def undo(ticket: str) -> None:
        """Withdraw the verdict, and lease the photo again."""
        queue.undo(ticket)

    return router


async def _delete_due_photos(log: Log) -> None:
    while True:
        await asyncio.sleep(TIDY_SECONDS)
        try:
            await asyncio.to_thread(log.delete_due_photos)
        except LogError as error:
            _tell_the_operator(error)


async def _refusal(_: Request, error: Exception) -> JSONResponse:
    """A log's path goes to the operator alone, because anyone may ask for the server's health."""
    if not isinstance(error, LogError):
        return JSONResponse({"detail": str(error)}, 409 if isinstance(error, TicketError) else 422)
    _tell_the_operator(error)
    if isinstance(error, LogFullError):
        detail = "The server's log has no room: its disk is full, or its cap is reached."
        return JSONResponse({"detail": f"{detail} Ask whoever runs it to make room."}, 507)
    detail = "The server cannot use its log. Ask whoever runs it to look at its output."
    return JSONResponse({"detail": detail}, 503)


def _tell_the_operator(error: Exception) -> None:
    with suppress(OSError):  # the output may go to the same full disk
        say(f"vlmcal: {error}")
