"""Draw many replies at once. Draws that agree so far share a row, and finished ones leave.

Tokens are chosen on the model's device, and only the choices come back: once for each step and
kind of sampling, however many rows there are.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from vlmcal.engine.model import Step
from vlmcal.engine.paths import DecodingPath
from vlmcal.engine.requests import Filters
from vlmcal.errors import InputError

LOGITS_AT_ONCE = {"cpu": 500_000, "cuda": 40_000_000}  # what a CPU's cache and a GPU's memory hold


@dataclass(eq=False)
class Draw:
    """Each draw has its own random numbers, so its batch has no say in what it draws."""

    prompt: int  # the row at which it starts
    temperature: float
    filters: Filters
    max_tokens: int
    random: np.random.Generator
    keeps_hidden: bool = False
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    end: int | None = None  # these two stay None if the draw hits its cap
    end_logprob: float | None = None
    hidden: Tensor | None = None  # from which its last token, or its end, was chosen


def complete(draws: list[Draw], path: DecodingPath, step: Step, stops: Collection[int]) -> None:
    """Run the draws to their ends, from the `step` with which `path` started."""
    row_of = {draw: draw.prompt for draw in draws}
    while row_of:
        alike: dict[tuple[float, Filters], dict[int, list[Draw]]] = defaultdict(dict)
        for draw, row in row_of.items():
            alike[draw.temperature, draw.filters].setdefault(row, []).append(draw)
        chosen: dict[Draw, tuple[int, float]] = {}
        for by_row in alike.values():
            chosen |= _choose(by_row, step.logits, path.prompt_tokens)

        next_rows: dict[tuple[int, int], int] = {}
        alive = {}
        for draw, row in row_of.items():
            token, logprob = chosen[draw]
            if draw.keeps_hidden:
                draw.hidden = step.hidden[row]
            if token in stops:
                draw.end, draw.end_logprob = token, logprob
                continue
            draw.tokens.append(token)
            draw.logprobs.append(logprob)
            if len(draw.tokens) < draw.max_tokens:
                alive[draw] = next_rows.setdefault((row, token), len(next_rows))
        if row_of := alive:
            step = path.extend([row for row, _ in next_rows], [token for _, token in next_rows])


def _choose(
    by_row: dict[int, list[Draw]], logits: Tensor, prompts: list[list[int]]
) -> dict[Draw, tuple[int, float]]:
    """Each draw's next token and its log-probability. All are sampled in the same way."""
    logits = logits if logits.device.type in LOGITS_AT_ONCE else logits.cpu()  # MPS has no float64
    rows, groups = list(by_row), list(by_row.values())
    size = max(1, LOGITS_AT_ONCE[logits.device.type] // logits.shape[1])
    points = np.zeros((len(groups), max(map(len, groups))))
    for own, group in zip(points, groups, strict=True):
        own[: len(group)] = [draw.random.random() for draw in group]

    found = []
    for first in range(0, len(rows), size):
        part = slice(first, first + size)
        logprobs = _distribution(logits[rows[part]], [g[0] for g in groups[part]], prompts)
        drawn = torch.from_numpy(points[part]).to(logits.device)
        if groups[0][0].temperature == 0:
            tokens = logprobs.argmax(dim=1, keepdim=True).expand_as(drawn)
        else:
            cumulative = logprobs.exp().cumsum(dim=1)
            tokens = torch.searchsorted(cumulative, drawn * cumulative[:, -1:], right=True)
            tokens = tokens.clamp(max=logprobs.shape[1] - 1)
        found.append(torch.stack([tokens.double(), logprobs.gather(1, tokens)], dim=2))
    choices = torch.cat(found).cpu().numpy()
    if not np.isfinite(choices).all():
        raise InputError("the model overflowed. Set its 'dtype' to float32.")
    return {
        draw: (int(token), logprob)
        for group, own in zip(groups, choices.tolist(), strict=True)
        for draw, (token, logprob) in zip(group, own, strict=False)
    }


def _distribution(logits: Tensor, draws: list[Draw], prompts: list[list[int]]) -> Tensor:
    """Log-probabilities, with the filters in the order that transformers' generate uses."""
    scores, temperature, filters = logits.double(), draws[0].temperature, draws[0].filters
    seen = torch.zeros(0)
    if filters.repetition_penalty != 1:
        contexts = [torch.tensor(prompts[draw.prompt] + draw.tokens) for draw in draws]
        seen = pad_sequence(contexts, batch_first=True, padding_value=-1)
        seen = seen.where(seen >= 0, seen[:, :1]).to(scores.device)  # a repeat is penalised once
        scores = RepetitionPenaltyLogitsProcessor(float(filters.repetition_penalty))(seen, scores)
    if temperature > 0:
        scores = scores / temperature
        if filters.top_k is not None:
            scores = TopKLogitsWarper(filters.top_k)(seen, scores)
        if filters.top_p < 1:
            scores = TopPLogitsWarper(filters.top_p)(seen, scores)
    return scores.log_softmax(dim=1)
