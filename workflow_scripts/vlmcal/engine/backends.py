"""What a job needs from a way of running models."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from PIL.Image import Image
from safetensors import SafetensorError

from vlmcal.engine.requests import Request, View
from vlmcal.errors import InputError

Record = dict[str, Any]


@dataclass(eq=False)
class Sight:
    """A view, with the work that all requests about it share."""

    image: Image
    inputs: Any = None  # the image as the backend takes it
    trunk: Any = None  # the model's state after the image. It may be dropped to save memory
    seconds: float = 0.0  # spent on it, and not yet charged to a request


class Backend(Protocol):
    batch_size: int  # in requests, unless the study sets one
    on_cpu: bool  # and so with no time in which to prepare the next images
    facts: dict[str, Any]  # for the job's sidecar

    def look(self, image: Image) -> Sight:
        """Uses no device, and may be called from several threads."""

    def check(self, request: Request, sight: Sight) -> None:
        """Called once, before any work, with a real request."""

    def take(self, requests: list[Request], sights: dict[View, Sight], most: int) -> list[Request]:
        """The next batch: at least the first of the requests."""

    def answer(self, batch: list[Request], sights: dict[View, Sight]) -> dict[Request, Record]:
        """A record's `seconds` is its request's share of the time."""


def backend_module(spec: dict[str, Any]) -> str:
    return f"vlmcal.engine.{spec['backend']}_backend"


def open_backend(spec: dict[str, Any], study_folder: Path) -> Backend:
    try:
        backend: Backend = import_module(backend_module(spec)).load(spec, study_folder)
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the model '{spec['id']}' could not be loaded ({cause}). Check that its files are "
            "whole, and that this backend knows its architecture."
        ) from None
    return backend
