"""Run a backend that answers one call at a time, and check all that it returns."""

import math
import time
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from PIL.Image import Image

from vlmcal import registry
from vlmcal.engine.backends.backend import Backend, Call
from vlmcal.engine.requests import Draws, Filters, Readout, Released, Request, View
from vlmcal.engine.runner import PreparedView, Record
from vlmcal.errors import InputError
from vlmcal.models.snapshots import model_folder
from vlmcal.models.spec import ModelSpec

ROUNDING = 1e-3  # by which half-precision probabilities may add up to more than 1


class OneByOne:
    """A batch is one request, so each is stored as soon as it is answered."""

    batch_size, on_cpu = 1, True

    def __init__(self, backend: Backend, model: ModelSpec, study_folder: Path) -> None:
        self._backend = backend
        self.facts: dict[str, Any] = {"device": "plug-in", "fast_path": False}
        folder = model_folder(model.id, model.revision, study_folder) if model.has_files else None
        backend.load(model.id, folder)

    def look(self, image: Image) -> PreparedView:
        return PreparedView(image)

    def check(self, request: Request, prepared: PreparedView) -> None:
        """Every reply is checked as it arrives."""

    def take(
        self, requests: list[Request], prepared_views: dict[View, PreparedView], most: int
    ) -> list[Request]:
        return requests[:1]

    def answer(
        self, batch: list[Request], prepared_views: dict[View, PreparedView]
    ) -> dict[Request, Record]:
        (request,), started = batch, time.perf_counter()
        with registry.backend.entry(type(self._backend).name).named_in_errors():
            record = self._record(request, prepared_views[request.view].image)
        return {request: record | {"prompt_tokens": 0, "seconds": time.perf_counter() - started}}

    def _record(self, request: Request, image: Image) -> Record:
        task, call = request.task, Call(image.copy(), request.prompt, request.reply_prefix)
        assert not isinstance(task, Released)
        if isinstance(task, Readout):
            logprobs = _logprobs(self._backend.option_logprobs(call, task.options))
            if len(logprobs) != len(task.options) or sum(map(math.exp, logprobs)) > 1 + ROUNDING:
                raise InputError(
                    f"option_logprobs must give {len(task.options)} log-probabilities, whose "
                    f"probabilities add up to at most 1, not {logprobs}."
                )
            return {"option_logprobs": logprobs}
        call = replace(call, max_tokens=task.max_tokens)
        if not isinstance(task, Draws):
            return {"draws": [self._draw(call, request)]}
        call = replace(call, temperature=task.temperature, **(task.filters or Filters()).stored())
        calls = (
            replace(call, image=image.copy(), seed=request.draw_seed(n) % 2**31)
            for n in range(task.n)
        )
        return {"draws": [self._draw(own, request) for own in calls]}

    def _draw(self, call: Call, request: Request) -> Record:
        reply: Any = self._backend.generate(call)
        if isinstance(reply, str):
            if request.needs_logprobs:
                raise InputError(
                    "generate gave a text alone, but the study's hallucination scores or "
                    "strategies need (text, log-probabilities). Return both, or remove those."
                )
            return {"text": reply, "logprobs": [], "end_logprob": 0.0}
        if not (isinstance(reply, tuple) and len(reply) == 2 and isinstance(reply[0], str)):
            raise InputError(
                f"generate must give a text or (text, log-probabilities), not {reply!r:.80}."
            )
        logprobs = _logprobs(reply[1])
        if reply[0].strip() and not logprobs:
            raise InputError("generate gave a text, and an empty list of log-probabilities.")
        is_capped = len(logprobs) >= call.max_tokens
        return {"text": reply[0], "logprobs": logprobs, "end_logprob": None if is_capped else 0.0}


def _logprobs(given: Any) -> list[float]:
    values = given.tolist() if hasattr(given, "tolist") else given
    if not (
        isinstance(values, list | tuple)
        and all(
            isinstance(value, Real) and -math.inf < float(value) <= ROUNDING for value in values
        )
    ):
        raise InputError(
            f"log-probabilities must be finite numbers of at most 0, not {given!r:.80}."
        )
    return [min(float(value), 0.0) for value in values]
