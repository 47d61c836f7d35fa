"""Turn away what the server should not take, before an upload is read."""

import asyncio
import hmac
import ipaddress
import os
from dataclasses import dataclass

from starlette.datastructures import URL, Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from vlmcal.decider.uploads import Places, Upload, too_large
from vlmcal.errors import InputError

TOKEN = "VLMCAL_TOKEN"
SHORTEST_TOKEN = 16
UPLOAD_ROUTE = "/v1/decide"
MOST_OTHER_BYTES = 1_000_000  # in a request to any other route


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


def token_for(host: str) -> str | None:
    """The token in the environment, without which a server may listen only on loopback."""
    token = os.environ.get(TOKEN, "").rstrip()  # HTTP drops the white space that ends a header
    if not token and is_loopback(host):
        return None
    if len(token) < SHORTEST_TOKEN or not token.isascii():
        raise InputError(
            f"to serve on {host} with a token, set ${TOKEN} to a secret of at least "
            f"{SHORTEST_TOKEN} ASCII characters. Any address but loopback needs one."
        )
    return token


class RequestGuard:
    """The token guards all routes under /v1/. Only a photo's upload takes a place in the queue."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits, self._places = app, limits, Places(limits.most_waiting)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif refusal := self._refusal(scope):
            await _response(refusal)(scope, receive, send)
        elif _is_upload(scope):
            await self._admit(scope, receive, send)
        elif scope["method"] in ("GET", "HEAD"):
            await self._app(scope, receive, send)
        else:
            body = Upload(receive, MOST_OTHER_BYTES, self._limits.idle_seconds, "a request")
            await self._app(scope, body.receive, send)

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
        if _is_upload(scope) and int(headers.get("content-length", 0)) > limits.most_bytes:
            return too_large(limits.most_bytes)
        return None


def _is_upload(scope: Scope) -> bool:
    return bool(scope["method"] == "POST" and scope["path"].rstrip("/") == UPLOAD_ROUTE)


def _response(refusal: HTTPException) -> JSONResponse:
    return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
