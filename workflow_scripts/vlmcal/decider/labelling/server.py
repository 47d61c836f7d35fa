"""The page on which to label, and the routes behind it."""

import io
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from vlmcal.decider.labelling import advice
from vlmcal.decider.labelling.learner import Learner
from vlmcal.decider.labelling.session import ConflictError, Session
from vlmcal.decider.labelling.table import WriteError
from vlmcal.decider.pages.response import page_response
from vlmcal.decider.request_guard import Limits, RequestGuard
from vlmcal.errors import InputError

SHOWN_SIDE = 1280  # pixels, which is twice what a model sees
MOST_SKIPPED_SHOWN = 50
Text = Annotated[str, Body(embed=True)]
Reply = dict[str, Any]


def make_app(session: Session, learner: Learner, encoder: str | None, token: str | None) -> FastAPI:
    """`page` names the browser's tab. A reply to it lists the photos that it should hold."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(RequestGuard, limits=Limits(token))
    pool, question = session.pool, session.table.question

    def turn(page: str, first: str | None = None) -> Reply:
        names = session.photos_for(page, first=first)
        labels = session.labels()
        return {
            "photos": [{"name": name, "id": pool.ids[name]} for name in names],
            "labelled": len(labels),
            "left": session.left(),
            "last": labels[-1].name if labels else None,
        }

    @app.exception_handler(InputError)
    def refuse(_: Request, error: InputError) -> JSONResponse:
        status = {ConflictError: 409, WriteError: 507}.get(type(error), 503)
        return JSONResponse({"detail": str(error)}, status)

    @app.get("/")
    def index() -> HTMLResponse:
        return page_response(__package__, "page.html")

    @app.post("/v1/next")
    def upcoming(page: Text) -> Reply:
        return turn(page) | {"question": question.text, "classes": question.classes}

    @app.post("/v1/label")
    def label(page: Text, name: Text, id: Text, answer: Text) -> Reply:
        session.label(name, id, answer)
        return turn(page)

    @app.post("/v1/undo")
    def undo(page: Text, name: Text) -> Reply:
        session.undo(name)
        return turn(page, first=name)

    @app.get("/v1/photo")
    def photo(name: str) -> Response:
        """Upright and as a JPEG, since browsers show few of the formats that vlmcal reads."""
        if name not in pool.ids or (image := pool.load(name, SHOWN_SIDE)) is None:
            raise HTTPException(404, "There is no such photo.")
        image.save(content := io.BytesIO(), "JPEG", quality=90)
        headers = {"Cache-Control": "no-store"}
        return Response(content.getvalue(), media_type="image/jpeg", headers=headers)

    @app.get("/v1/standing")
    def standing() -> Reply:
        labels, skipped, measured = session.labels(), session.skipped(), learner.standing
        return {
            "quality": advice.quality(measured, question),
            "trend": advice.trend(measured),
            "guarantee": advice.guarantee(labels, question, session.order.share, session.left()),
            "command": advice.fit_command(session, encoder),
            "warnings": advice.warnings(session, labels, learner.fault),
            "encoded": learner.encoded,
            "skipped": len(skipped),
            "reasons": skipped[:MOST_SKIPPED_SHOWN],
        }

    return app
