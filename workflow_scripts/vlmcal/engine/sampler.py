"""Draw many replies at once. Draws that agree so far share a row, and finished ones leave."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import torch
from transformers import RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from vlmcal.engine.paths import DecodingPath
from vlmcal.engine.requests import Filters
from vlmcal.errors import InputError


@dataclass
class Draw:
    """Each draw has its own random numbers, so its batch has no say in what it draws."""

    prompt: int  # the row at which it starts
    temperature: float
    filters: Filters
    max_tokens: int
    random: np.random.Generator
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    end_logprob: float | None = None  # stays None if the draw hits its cap


def complete(
    draws: list[Draw], path: DecodingPath, logits: torch.Tensor, stop_tokens: Collection[int]
) -> None:
    """Run the draws to their ends, from the `logits` with which `path` started."""
    alive = [(draw.prompt, draw) for draw in draws]
    while alive:
        alike: dict[tuple[int, float, Filters], list[Draw]] = defaultdict(list)
        for row, draw in alive:
            alike[row, draw.temperature, draw.filters].append(draw)

        next_rows: dict[tuple[int, int], int] = {}
        alive = []
        for (row, temperature, filters), group in alike.items():
            context = path.prompt_tokens[group[0].prompt] + group[0].tokens
            logprobs = _distribution(logits[row], context, temperature, filters)
            for draw, token in zip(group, _choose(group, logprobs), strict=True):
                if token in stop_tokens:
                    draw.end_logprob = float(logprobs[token])
                    continue
                draw.tokens.append(token)
                draw.logprobs.append(float(logprobs[token]))
                if len(draw.tokens) < draw.max_tokens:
                    alive.append((next_rows.setdefault((row, token), len(next_rows)), draw))
        if alive:
            logits = path.extend([r for r, _ in next_rows], [t for _, t in next_rows]).logits


def _distribution(
    logits: torch.Tensor, context: list[int], temperature: float, filters: Filters
) -> torch.Tensor:
    """Log-probabilities, with the filters in the order that transformers' generate uses."""
    if not logits.max().isfinite():  # a readout keeps its NaN instead, as an error record
        raise InputError("the model overflowed. Set its 'dtype' to float32.")
    scores = logits[None].double()
    if filters.repetition_penalty != 1:
        penalty = RepetitionPenaltyLogitsProcessor(float(filters.repetition_penalty))
        scores = penalty(torch.tensor([context]), scores)
    if temperature > 0:
        scores = scores / temperature
        if filters.top_k is not None:
            scores = TopKLogitsWarper(filters.top_k)(torch.tensor([context]), scores)
        if filters.top_p < 1:
            scores = TopPLogitsWarper(filters.top_p)(torch.tensor([context]), scores)
    return scores[0].log_softmax(dim=0)


def _choose(group: list[Draw], logprobs: torch.Tensor) -> list[int]:
    if group[0].temperature == 0:
        return [int(logprobs.argmax())] * len(group)
    cumulative = logprobs.exp().cumsum(dim=0).numpy()
    points = np.array([draw.random.random() for draw in group]) * cumulative[-1]
    return [int(token) for token in np.searchsorted(cumulative, points, side="right")]
