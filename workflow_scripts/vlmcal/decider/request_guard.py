"""Turn away what the server should not take, before an upload is read."""

import asyncio
import hmac
import ipaddress
from dataclasses import dataclass

from starlette.datastructures import URL, Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from vlmcal.decider.uploads import Places, Upload, too_large


@dataclass(frozen=True)
class Limits:
    token: str | None = None
    most_bytes: int = 25_000_000
    most_waiting: int = 16
    idle_seconds: float = 15  # after which an upload that brings nothing is given up


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class RequestGuard:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits, self._places = app, limits, Places(limits.most_waiting)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            await _response(refusal)(scope, receive, send)
        elif scope["type"] == "http" and scope["method"] == "POST":
            await self._admit(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = Upload(receive, self._limits.most_bytes, self._limits.idle_seconds)
        try:
            if await self._places.enter(upload):
                await self._app(scope, upload.receive, send)
            else:
                busy = "The decider is busy. Try again shortly."
                await _response(HTTPException(429, busy, {"Retry-After": "2"}))(
                    scope, receive, send
                )
        except asyncio.CancelledError:  # by uvicorn, which would answer 500 and log a traceback
            await _response(HTTPException(503, "The decider is stopping."))(scope, receive, send)
        finally:
            self._places.leave(upload)

    def _refusal(self, scope: Scope) -> HTTPException | None:
        headers, limits = Headers(scope=scope), self._limits
        if limits.token is None:
            # Or any web page that the user opens could use this server, under a name of its own.
            host = headers.get("host", "")
            origin = URL(headers.get("origin", f"//{host}")).netloc
            if origin != host or not is_loopback(URL(f"//{host}").hostname or ""):
                return HTTPException(
                    403, "Without a token, this server answers only its own machine."
                )
        elif scope["path"].startswith("/v1/") and scope["path"] != "/v1/health":
            given = headers.get("authorization", "").encode("latin-1")
            if not hmac.compare_digest(given, f"Bearer {limits.token}".encode()):
                return HTTPException(
                    401, "The token is missing or wrong.", {"WWW-Authenticate": "Bearer"}
                )
        if scope["method"] == "POST" and int(headers.get("content-length", 0)) > limits.most_bytes:
            return too_large(limits.most_bytes)
        return None


def _response(refusal: HTTPException) -> JSONResponse:
    return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
