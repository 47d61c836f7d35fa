"""A decider over HTTP, with a page for staff."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, File, Form, HTTPException, Query, UploadFile
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from PIL import Image
from pydantic import BaseModel

from vlmcal.decider.decider import Decider, Decision
from vlmcal.decider.request_guard import Limits, RequestGuard
from vlmcal.errors import InputError
from vlmcal.models.weights import WeightsChangedError
from vlmcal.progress import say

_THRESHOLD = "Abstain below this confidence. By default the certified threshold, or else 0.9."
PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src blob: data:; connect-src 'self'"
)


class Answer(BaseModel):
    p_yes: float | None
    confidence: float | None
    decision: Literal["yes", "no", "abstain", "skipped"]
    threshold: float


class Answers(Answer):
    image: str | None
    tasks: dict[str, Answer] | None = None


class About(BaseModel):
    question: str
    thresholds: dict[str, float]
    cuts: dict[str, dict[str, float]] = {}
    most_bytes: int


def make_app(decider: Decider, limits: Limits) -> FastAPI:
    """The model is loaded here. One thread does all its work, which MLX insists on."""
    worker = ThreadPoolExecutor(1)
    worker.submit(decider.decide, Image.new("RGB", (64, 64), "grey")).result()
    app: FastAPI = FastAPIOffline(title="vlmcal decider", version="1", redoc_url=None)
    app.add_middleware(RequestGuard, limits=limits)
    # The doorman checks the token. This only tells the OpenAPI page to ask for it.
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

    @app.post("/v1/decide", dependencies=guarded, response_model_exclude_unset=True)
    async def decide(
        photo: Annotated[UploadFile, File()],
        threshold: Annotated[float | None, Form(ge=0, le=1, description=_THRESHOLD)] = None,
        in_query: Annotated[
            float | None, Query(alias="threshold", ge=0, le=1, include_in_schema=False)
        ] = None,
    ) -> Answers:
        """Answer the decider's question about one photo, which is not kept."""
        chosen = in_query if threshold is None else threshold
        found = await asyncio.wrap_future(worker.submit(work, await photo.read(), chosen))
        return Answers(image=photo.filename, **found)

    @app.get("/v1/decider", dependencies=guarded, response_model_exclude_defaults=True)
    async def about() -> About:
        """The question, and each task's default threshold, or its `cuts` on P(yes)."""
        thresholds = {task: decider.default_threshold(task) for task in decider.tasks}
        cuts = {task: own._asdict() for task, own in decider.cuts.items()}
        return About(
            question=decider.question,
            thresholds=thresholds,
            cuts=cuts,
            most_bytes=limits.most_bytes,
        )

    @app.get("/v1/health", include_in_schema=False)
    @app.get("/health")
    def health() -> dict[str, str]:
        try:
            decider.refuse_changed_weights()
        except WeightsChangedError as error:
            raise _unavailable(error) from None
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        html = (files("vlmcal.decider") / "page.html").read_text(encoding="utf-8")
        return HTMLResponse(html, headers={"Content-Security-Policy": PAGE_POLICY})

    return app


def _unavailable(error: WeightsChangedError) -> HTTPException:
    """The path goes to the log alone, because anyone may ask for the server's health."""
    say(f"vlmcal: {error}")
    return HTTPException(503, "The model's files have changed. Restore them, and restart vlmcal.")
