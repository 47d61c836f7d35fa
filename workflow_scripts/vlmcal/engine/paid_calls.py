"""The replies that a server has sent, kept from their arrival until their request is stored."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, runtime_checkable

from vlmcal.engine.records import Records
from vlmcal.engine.requests import Request
from vlmcal.models.spec import ModelSpec


class PaidCalls:
    """A request takes one call for each draw, and becomes a record only once it has them all."""

    def __init__(self, store: Path, model: ModelSpec) -> None:
        self._folder, self._model = store / "calls", model

    def of(self, request: Request) -> Records:
        """The request's replies so far, by the number of the draw."""
        return Records(self._folder / request.key(self._model))

    def discard(self, requests: Iterable[Request]) -> None:
        for request in requests:
            shutil.rmtree(self._folder / request.key(self._model), ignore_errors=True)


@runtime_checkable
class ChargesByCall(Protocol):
    """A backend whose every call may cost money."""

    paid: PaidCalls | None
