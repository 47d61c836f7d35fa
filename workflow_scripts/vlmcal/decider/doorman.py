"""Turn away what the server should not take, before any of an upload is read."""

import asyncio
import hmac
import ipaddress
from dataclasses import dataclass

from starlette.datastructures import URL, Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_SECONDS = 120  # or a stalled phone would keep its place in the queue


@dataclass(frozen=True)
class Limits:
    token: str | None = None
    most_bytes: int = 25_000_000
    most_waiting: int = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Doorman:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits, self._inside = app, limits, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif refusal := self._refusal(scope):
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            await response(scope, receive, send)
        else:
            uploads = scope["method"] == "POST"
            self._inside += uploads
            try:
                await self._app(scope, self._metered(receive), send)
            finally:
                self._inside -= uploads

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
        if scope["method"] != "POST":
            return None
        if int(headers.get("content-length", 0)) > limits.most_bytes:
            return self._too_large()
        if self._inside >= limits.most_waiting:
            return HTTPException(
                429, "The decider is busy. Try again shortly.", {"Retry-After": "2"}
            )
        return None

    def _metered(self, receive: Receive) -> Receive:
        """An upload in chunks states no length."""
        received, deadline = 0, asyncio.get_running_loop().time() + UPLOAD_SECONDS

        async def metered() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The upload took too long.") from None
            received += len(message.get("body", b""))
            if received > self._limits.most_bytes:
                raise self._too_large()
            return message

        return metered

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"The limit for a photo is {self._limits.most_bytes / 1e6:g} MB.")
