"""A decider over HTTP, with a page for staff."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, File, Form, HTTPException, Query, UploadFile
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from PIL import Image
from pydantic import BaseModel, Field
from starlette.formparsers import MultiPartParser

from vlmcal.decider.decider import Decider, Decision
from vlmcal.decider.guard import FAULTS
from vlmcal.decider.log.recording import Log
from vlmcal.decider.log.routes import add_log
from vlmcal.decider.monitoring.routes import monitor_routes
from vlmcal.decider.pages.response import page_response
from vlmcal.decider.request_guard import UPLOAD_ROUTE, Limits, RequestGuard
from vlmcal.errors import InputError
from vlmcal.models.weights import WeightsChangedError
from vlmcal.progress import say

_THRESHOLD = (
    "Abstain below this confidence. By default the certified threshold, or else 0.9. "
    "Any other voids the decider's promises."
)
# No limit, so that an upload stays in memory: it leaves no trace, and needs no room on a disk.
MultiPartParser.spool_max_size = 0


class Answer(BaseModel):
    p_yes: float | None
    confidence: float | None
    decision: str = Field(description="yes, no or a class; or else abstain or skipped.")
    threshold: float
    probabilities: dict[str, float] | None = None
    reason: Literal["unsure", "unfamiliar"] | None = None
    unfamiliar: str | None = None


class Answers(Answer):
    image: str | None
    decider: str
    id: str | None = Field(None, description="The decision's, if the server keeps a log.")
    tasks: dict[str, Answer] | None = None


class About(BaseModel):
    id: str
    question: str
    tasks: list[str]
    chain: list[str] | None = None
    classes: list[str] | None = None
    thresholds: dict[str, float]
    cuts: dict[str, dict[str, float]] = {}
    promises: list[dict[str, str | float]] = []
    unfamiliar: dict[str, str]
    most_bytes: int
    log: bool


def make_app(decider: Decider, limits: Limits, log: Log | None = None) -> FastAPI:
    """The model is loaded here. One thread does all its work, which MLX insists on."""
    worker = ThreadPoolExecutor(1)
    worker.submit(decider.decide, Image.new("RGB", (64, 64), "grey")).result()
    app: FastAPI = FastAPIOffline(title="vlmcal decider", version="1", redoc_url=None)
    app.add_middleware(RequestGuard, limits=limits)
    # RequestGuard checks the token. This only tells the OpenAPI page to ask for it.
    guarded = [Depends(HTTPBearer(auto_error=False))] if limits.token else []

    def work(content: bytes, threshold: float | None) -> Decision:
        try:
            image = decider.prepare(content)
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        try:
            return decider.judge(decider.read(image), threshold)
        except WeightsChangedError as error:
            raise _unavailable(error) from None
        except InputError as error:
            raise HTTPException(502, str(error)) from None

    @app.post(UPLOAD_ROUTE, dependencies=guarded, response_model_exclude_unset=True)
    async def decide(
        photo: Annotated[UploadFile, File()],
        threshold: Annotated[float | None, Form(ge=0, le=1, description=_THRESHOLD)] = None,
        in_query: Annotated[
            float | None, Query(alias="threshold", ge=0, le=1, include_in_schema=False)
        ] = None,
    ) -> Answers:
        """Answer the decider's question about one photo. Only a log keeps any of it."""
        chosen, content = in_query if threshold is None else threshold, await photo.read()
        found = await asyncio.wrap_future(worker.submit(work, content, chosen))
        if log:
            own = chosen if _overrides(decider, chosen) else None
            found["id"] = await asyncio.to_thread(log.record, found, content, photo.filename, own)
        return Answers(image=photo.filename, **found)

    @app.get("/v1/decider", dependencies=guarded, response_model_exclude_defaults=True)
    async def about() -> About:
        """The question, the promises, and each task's threshold or its `cuts` on P(yes)."""
        return About(
            id=decider.id,
            question=decider.question,
            tasks=decider.tasks,
            chain=decider.about["chain"],
            classes=decider.classes,
            thresholds={task: decider.default_threshold(task) for task in decider.tasks},
            cuts={task: own._asdict() for task, own in decider.cuts.items()},
            promises=[promise._asdict() for promise in decider.promises],
            unfamiliar=FAULTS,
            most_bytes=limits.most_bytes,
            log=log is not None,
        )

    @app.get("/v1/health", include_in_schema=False)
    @app.get("/health")
    def health() -> dict[str, str]:
        try:
            decider.refuse_changed_weights()
        except WeightsChangedError as error:
            raise _unavailable(error) from None
        if log:
            log.refuse_without_room()
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return page_response("vlmcal.decider.pages", "decide.html")

    if log:
        add_log(app, log, guarded)
        app.include_router(monitor_routes(log.folder, guarded))
    return app


def _overrides(decider: Decider, threshold: float | None) -> bool:
    """A caller who spells out the decider's own threshold changes nothing."""
    return threshold is not None and any(
        task in decider.cuts
        or not math.isclose(threshold, decider.default_threshold(task), rel_tol=1e-12)
        for task in decider.tasks
    )


def _unavailable(error: WeightsChangedError) -> HTTPException:
    """The path goes to the operator alone, because anyone may ask for the server's health."""
    say(f"vlmcal: {error}")
    return HTTPException(503, "The model's files have changed. Restore them, and restart vlmcal.")
