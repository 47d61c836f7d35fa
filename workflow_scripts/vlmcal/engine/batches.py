"""Answer the requests about one view, batch by batch."""

import base64
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from vlmcal.engine.model import Step, VisionLanguageModel
from vlmcal.engine.paths import DecodingPath, PlainPath
from vlmcal.engine.requests import Draws, Readout, Request
from vlmcal.engine.sampler import Draw, complete
from vlmcal.engine.token_tree import ARCHITECTURES, TokenTree

Record = dict[str, Any]
TOKENS_PER_BATCH = 16_384  # bounds the cache even if no two draws agree and all hit their cap


class ViewRunner:
    """Holds a view's encoded image, so that later requests about it cost no vision pass."""

    def __init__(
        self, model: VisionLanguageModel, image: Image, batch_size: int, fast_path: bool
    ) -> None:
        self._model, self._batch_size = model, batch_size
        started = time.perf_counter()
        fast = fast_path and model.network.config.model_type in ARCHITECTURES
        with torch.inference_mode():
            self.path: DecodingPath = (TokenTree if fast else PlainPath)(model, image)
        self._unshared_seconds = time.perf_counter() - started

    def answer(self, requests: list[Request]) -> Iterator[dict[Request, Record]]:
        """Yield each batch's records. A request's `seconds` is its share of the time."""
        view_share, self._unshared_seconds = self._unshared_seconds / len(requests), 0.0
        for batch in self._batches(requests):
            started = time.perf_counter()
            records = self._run(batch)
            seconds = view_share + (time.perf_counter() - started) / len(batch)
            yield {request: record | {"seconds": seconds} for request, record in records.items()}

    def _batches(self, requests: list[Request]) -> Iterator[list[Request]]:
        """Requests with the same text stay together where they fit, and share its row."""
        batch: list[Request] = []
        for request in sorted(requests, key=lambda r: (r.prompt, r.reply_prefix)):
            widened = [*batch, request]
            texts = {(r.prompt, r.reply_prefix) for r in widened}
            tokens = sum(r.task.n * r.task.max_tokens for r in widened if isinstance(r.task, Draws))
            fits = len(widened) <= self._batch_size and tokens <= TOKENS_PER_BATCH
            if batch and not (fits and (self.path.shares_prefix or len(texts) == 1)):
                yield batch
                widened = [request]
            batch = widened
        yield batch

    @torch.inference_mode()
    def _run(self, batch: list[Request]) -> dict[Request, Record]:
        texts: dict[str, int] = {}
        rows = {
            r: texts.setdefault(
                self._model.chat.text(r.prompt, r.reply_prefix, image=True), len(texts)
            )
            for r in batch
        }
        step = self.path.start(list(texts))
        draws = {r: self._draws(r, r.task, rows[r]) for r in batch if isinstance(r.task, Draws)}
        everything = [draw for group in draws.values() for draw in group]
        complete(everything, self.path, step.logits, self._model.stop_tokens)

        records = {}
        for request, row in rows.items():
            if isinstance(request.task, Readout):
                record = self._read_out(request.task, step, row)
            else:
                record = self._written(draws[request])
            records[request] = record | {"prompt_tokens": len(self.path.prompt_tokens[row])}
        return records

    def _draws(self, request: Request, task: Draws, row: int) -> list[Draw]:
        filters = task.filters or self._model.checkpoint_filters
        randoms = (np.random.default_rng(request.draw_seed(draw)) for draw in range(task.n))
        return [Draw(row, task.temperature, filters, task.max_tokens, r) for r in randoms]

    def _written(self, draws: list[Draw]) -> Record:
        written = [
            {
                "text": self._model.tokenizer.decode(draw.tokens, skip_special_tokens=True),
                "logprobs": draw.logprobs,
                "end_logprob": draw.end_logprob,
            }
            for draw in draws
        ]
        return {"draws": written, "filters": asdict(draws[0].filters)}

    def _read_out(self, task: Readout, step: Step, row: int) -> Record:
        logprobs = step.logits[row].double().log_softmax(dim=0)
        options = self._model.chat.option_tokens(task.options)
        return {
            "option_logprobs": [float(logprobs[tokens].logsumexp(dim=0)) for tokens in options],
            "hidden": base64.b64encode(step.hidden[row].numpy().astype("<f4").tobytes()).decode(),
        }
