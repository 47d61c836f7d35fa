"""The places in the server's queue, which a stalled upload cannot keep from a live one."""

import asyncio
from time import monotonic

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

UPLOAD_SECONDS = 120  # for a whole upload, however steadily it comes
# An upload has stalled if it brings fewer bytes than these in that time.
STALL_BYTES, STALL_SECONDS = 4096, 1.0


def too_large(most_bytes: int, what: str = "a photo") -> HTTPException:
    return HTTPException(413, f"The limit for {what} is {most_bytes / 1e6:g} MB.")


class Upload:
    """A request's body, held to a size and to times. One that comes in chunks states no length."""

    def __init__(
        self, receive: Receive, most_bytes: int, idle_seconds: float, what: str = "a photo"
    ) -> None:
        self._what = what
        self._receive, self._most_bytes, self._idle_seconds = receive, most_bytes, idle_seconds
        self._received, self._started = 0, monotonic()
        self._first: Message | None = None
        self._wait: asyncio.Timeout | None = None
        self.progressed = self._started  # when it last brought another STALL_BYTES

    @property
    def is_awaited(self) -> bool:
        return self._wait is not None and not self._wait.expired()

    async def is_sending(self) -> bool:
        """Whether any of it comes promptly. What comes is kept for `receive`."""
        try:
            self._first = await asyncio.wait_for(self._receive(), STALL_SECONDS)
        except TimeoutError:
            return False
        return bool(self._first.get("body"))

    async def receive(self) -> Message:
        message, self._first = self._first or await self._next(), None
        before = self._received
        self._received += len(message.get("body", b""))
        if self._received > self._most_bytes:
            raise too_large(self._most_bytes, self._what)
        if self._received // STALL_BYTES > before // STALL_BYTES:
            self.progressed = monotonic()
        return message

    def time_out(self) -> None:
        assert self._wait is not None
        self._wait.reschedule(asyncio.get_running_loop().time())

    async def _next(self) -> Message:
        left = self._started + UPLOAD_SECONDS - monotonic()
        try:
            async with asyncio.timeout(min(left, self._idle_seconds)) as self._wait:
                return await self._receive()
        except TimeoutError:
            raise HTTPException(408, "The upload took too long.", {"Connection": "close"}) from None
        finally:
            self._wait = None


class Places:
    def __init__(self, count: int) -> None:
        self._count = count
        self._holders: set[Upload] = set()

    async def enter(self, upload: Upload) -> bool:
        """Whether it got a place: a free one, or that of the upload that has stalled longest."""
        some_are_coming = any(holder.is_awaited for holder in self._holders)
        if self._is_full and some_are_coming and await upload.is_sending():
            await self._make_room()
        if self._is_full:
            return False
        self._holders.add(upload)
        return True

    def leave(self, upload: Upload) -> None:
        self._holders.discard(upload)

    async def _make_room(self) -> None:
        if self._is_full and not self._stalled:  # it takes this long to tell
            await asyncio.sleep(STALL_SECONDS)
        if self._is_full and (stalled := self._stalled):
            longest = min(stalled, key=lambda holder: holder.progressed)
            longest.time_out()
            self.leave(longest)

    @property
    def _is_full(self) -> bool:
        return len(self._holders) >= self._count

    @property
    def _stalled(self) -> list[Upload]:
        """An upload that is whole, and waits for the model, has not stalled."""
        since = monotonic() - STALL_SECONDS
        return [own for own in self._holders if own.is_awaited and own.progressed <= since]
