"""What a job needs from a model that a backend has opened."""

from dataclasses import dataclass
from typing import Any, Protocol

from PIL.Image import Image

from vlmcal.engine.requests import Request, View

Record = dict[str, Any]


@dataclass(eq=False)
class PreparedView:
    """A view, with the work that all requests about it share."""

    image: Image
    inputs: Any = None  # the image as the backend takes it
    trunk: Any = None  # the model's state after the image. It may be dropped to save memory
    seconds: float = 0.0  # spent on it, and not yet charged to a request
    share: float = 0.0  # that its trunk takes of the memory for all views that are held at once


class Runner(Protocol):
    batch_size: int  # in requests, unless the study sets one
    on_cpu: bool  # and so with no time in which to prepare the next images
    facts: dict[str, Any]  # for the job's sidecar

    def look(self, image: Image) -> PreparedView:
        """Prepare an image. This uses no device, and may be called from several threads."""

    def check(self, request: Request, prepared: PreparedView) -> None:
        """Test the runner on a real request. This is called once, before any work."""

    def take(
        self, requests: list[Request], prepared_views: dict[View, PreparedView], most: int
    ) -> list[Request]:
        """The next batch: at least the first of the requests."""

    def answer(
        self, batch: list[Request], prepared_views: dict[View, PreparedView]
    ) -> dict[Request, Record]:
        """A record for each request, whose `seconds` is that request's share of the time."""
