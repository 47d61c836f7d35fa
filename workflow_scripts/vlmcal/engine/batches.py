"""Answer one batch of requests on a model that runs in this process."""

import base64
import time
from collections import Counter
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np
import torch

from vlmcal.engine.chat import Chat
from vlmcal.engine.model import Step
from vlmcal.engine.paths import DecodingPath, Prompt
from vlmcal.engine.requests import Draws, Filters, Readout, Request, Trace, View
from vlmcal.engine.runner import PreparedView, Record
from vlmcal.engine.sampler import Draw, complete


class LocalModel(Protocol):
    chat: Chat
    tokenizer: Any
    stop_tokens: set[int]
    checkpoint_filters: Filters

    def score_without_image(self, texts: list[str], replies: list[list[int]]) -> list[list[float]]:
        """The log-probability of each token of each reply."""


@torch.inference_mode()
def answer_batch(
    model: LocalModel,
    path: DecodingPath,
    batch: list[Request],
    prepared_views: dict[View, PreparedView],
) -> dict[Request, Record]:
    started = time.perf_counter()
    prompts: dict[Prompt, int] = {}
    texts = {r: model.chat.text(r.prompt, r.reply_prefix, image=True) for r in batch}
    rows = {r: prompts.setdefault((prepared_views[r.view], texts[r]), len(prompts)) for r in batch}
    step = path.start(list(prompts))
    records = _read_out(model, step, rows)
    seconds = dict.fromkeys(batch, (time.perf_counter() - started) / len(batch))

    started = time.perf_counter()
    draws = {r: _draws(model, r, rows[r]) for r in batch if r not in records}
    complete([draw for own in draws.values() for draw in own], path, step, model.stop_tokens)
    records |= {request: _written(model, own) for request, own in draws.items()}
    # Decoding is charged by the distinct tokens that a request's draws came to.
    work = {request: 1 + _distinct_tokens(own) for request, own in draws.items()}
    pace = (time.perf_counter() - started) / max(1, sum(work.values()))
    seconds |= {request: seconds[request] + pace * own for request, own in work.items()}

    if blind := [r for r in draws if isinstance(r.task, Trace) and r.task.blind]:
        started = time.perf_counter()
        unseen = [model.chat.text(r.prompt, r.reply_prefix, image=False) for r in blind]
        replies = [draws[r][0].tokens or [draws[r][0].end or 0] for r in blind]
        for request, own in zip(blind, model.score_without_image(unseen, replies), strict=True):
            records[request]["blind_logprobs"] = own
        share = (time.perf_counter() - started) / len(blind)
        seconds |= {request: seconds[request] + share for request in blind}

    askers = Counter(request.view for request in batch)
    for request, row in rows.items():
        own_seconds = seconds[request] + prepared_views[request.view].seconds / askers[request.view]
        records[request] |= {"prompt_tokens": len(path.prompt_tokens[row]), "seconds": own_seconds}
    for view in askers:
        prepared_views[view].seconds = 0.0
    return records


def _draws(model: LocalModel, request: Request, row: int) -> list[Draw]:
    task = request.task
    if isinstance(task, Trace):
        return [Draw(row, 0, Filters(), task.max_tokens, np.random.default_rng(0), not task.blind)]
    assert isinstance(task, Draws)
    filters = task.filters or model.checkpoint_filters
    randoms = (np.random.default_rng(request.draw_seed(draw)) for draw in range(task.n))
    return [Draw(row, task.temperature, filters, task.max_tokens, random) for random in randoms]


def _distinct_tokens(draws: list[Draw]) -> int:
    """Draws that begin alike count those tokens once."""
    nodes: dict[tuple[int, int], int] = {}
    for draw in draws:
        node = -1
        for token in draw.tokens:
            node = nodes.setdefault((node, token), len(nodes))
    return len(nodes)


def _written(model: LocalModel, draws: list[Draw]) -> Record:
    written = [
        {
            "text": model.tokenizer.decode(draw.tokens, skip_special_tokens=True),
            "logprobs": draw.logprobs,
            "end_logprob": draw.end_logprob,
        }
        for draw in draws
    ]
    hidden = {} if draws[0].hidden is None else {"hidden": _packed(draws[0].hidden)}
    return {"draws": written, "filters": asdict(draws[0].filters)} | hidden


def _read_out(model: LocalModel, step: Step, rows: dict[Request, int]) -> dict[Request, Record]:
    """Fetching the rows also waits for the device, so the prompts are timed in full."""
    read = {r: r.task for r in rows if isinstance(r.task, Readout)}
    wanted = [rows[request] for request in read]
    records = {}
    for (request, task), logits, hidden in zip(
        read.items(), step.logits[wanted].cpu(), step.hidden[wanted].cpu(), strict=True
    ):
        logprobs, options = (
            logits.double().log_softmax(dim=0),
            model.chat.option_tokens(task.options),
        )
        records[request] = {
            "option_logprobs": [float(logprobs[tokens].logsumexp(dim=0)) for tokens in options],
            "hidden": _packed(hidden),
        }
    return records


def _packed(hidden: torch.Tensor) -> str:
    return base64.b64encode(hidden.float().cpu().numpy().astype("<f4").tobytes()).decode()
