"""Draw many replies at once. Draws that agree so far share a row, and finished ones leave.

Tokens are chosen on the model's device, and only the choices come back: once for each step,
however many rows and kinds of sampling there are. The filters are those of transformers'
`generate`, in its order.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from vlmcal.engine.model import Step, send
from vlmcal.engine.paths import DecodingPath
from vlmcal.engine.requests import Filters
from vlmcal.errors import InputError

LOGITS_AT_ONCE = {"cpu": 250_000, "cuda": 16_000_000}  # in float64; a CPU's should fit its cache
MORE_WITH_TOP_K = 8  # which copies only its candidates to float64
FLOAT64_COPIES = 8
SPARE_CANDIDATES = 32  # top-k also keeps whatever ties with the k-th, as 16-bit logits often do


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
    kinds: dict[tuple[float, Filters], int] = {}
    kind_of = {d: kinds.setdefault((d.temperature, d.filters), len(kinds)) for d in draws}
    penalised = any(filters.repetition_penalty != 1 for _, filters in kinds)
    seen = _seen(path.prompt_tokens, _logits(step)) if penalised else None
    row_of = {draw: draw.prompt for draw in draws}
    while row_of:
        alike: dict[int, dict[int, list[Draw]]] = defaultdict(lambda: defaultdict(list))
        for draw, row in row_of.items():
            alike[kind_of[draw]][row].append(draw)
        chosen = _choose(list(alike.values()), _logits(step), seen)

        next_rows: dict[tuple[int, int], int] = {}
        alive = {}
        for draw, row in row_of.items():
            token, logprob = chosen[draw]
            if token in stops:
                draw.end, draw.end_logprob = token, logprob
            else:
                draw.tokens.append(token)
                draw.logprobs.append(logprob)
            if draw.end is None and len(draw.tokens) < draw.max_tokens:
                alive[draw] = next_rows.setdefault((row, token), len(next_rows))
            elif draw.keeps_hidden:
                draw.hidden = step.hidden[row].clone()
        if row_of := alive:
            parents, tokens = [row for row, _ in next_rows], [token for _, token in next_rows]
            if seen is not None:
                rows, new = send(seen.device, np.array(parents), np.array(tokens))
                seen = seen[rows].scatter_(1, new[:, None], True)
            del step  # so that two steps' logits are not held at once
            step = path.extend(parents, tokens)


def working_bytes(device: str, rows: int, vocabulary: int) -> int:
    """The most that choosing tokens takes beside the logits, which is when top-p sorts them all."""
    at_once = max(vocabulary, LOGITS_AT_ONCE.get(device, 0))
    return rows * vocabulary + FLOAT64_COPIES * 8 * min(rows * vocabulary, at_once)


def _logits(step: Step) -> Tensor:
    """MPS has no float64."""
    return step.logits if step.logits.device.type in LOGITS_AT_ONCE else step.logits.cpu()


def _seen(prompts: list[list[int]], logits: Tensor) -> Tensor:
    """For each row, which tokens it holds."""
    size = logits.shape[1]
    places = np.concatenate([row * size + np.unique(own) for row, own in enumerate(prompts)])
    seen = torch.zeros(len(prompts) * size, dtype=torch.bool, device=logits.device)
    return seen.index_fill_(0, send(logits.device, places)[0], True).view(-1, size)


def _choose(
    kinds: list[dict[int, list[Draw]]], logits: Tensor, seen: Tensor | None
) -> dict[Draw, tuple[int, float]]:
    """Each draw's next token and its log-probability. Draws are listed by kind and then by row."""
    tables = []  # each line holds a row's number, and then a random number for each of its draws
    for by_row in kinds:
        tables.append(np.zeros((len(by_row), 1 + max(map(len, by_row.values())))))
        for line, (row, group) in zip(tables[-1], by_row.items(), strict=True):
            line[: 1 + len(group)] = [row, *(draw.random.random() for draw in group)]
    sent, firsts = send(logits.device, *tables), [next(iter(k.values()))[0] for k in kinds]

    for spare in (SPARE_CANDIDATES, logits.shape[1]):  # the second only if very many logits tie
        found = [
            _sample(logits, seen, table, first, spare)
            for table, first in zip(sent, firsts, strict=True)
        ]
        choices = torch.cat([part for parts in found for part in parts]).cpu().numpy()
        if (choices[:, 0] >= 0).all():
            break
    if not np.isfinite(choices).all():
        raise InputError("the model overflowed. Set its 'dtype' to float32.")

    chosen, first, listed = {}, 0, choices.tolist()
    for by_row, table in zip(kinds, tables, strict=True):
        for group in by_row.values():
            for place, draw in enumerate(group, first):
                chosen[draw] = int(listed[place][0]), listed[place][1]
            first += table.shape[1] - 1
    return chosen


def _sample(
    logits: Tensor, seen: Tensor | None, table: Tensor, like: Draw, spare: int
) -> list[Tensor]:
    """A token and a log-probability for each random number, a few rows at a time."""
    penalty, vocabulary = like.filters.repetition_penalty, logits.shape[1]
    top_k = like.filters.top_k if like.temperature > 0 else None
    is_narrow = top_k and penalty == 1 and top_k + spare < vocabulary // 100
    at_once = LOGITS_AT_ONCE[logits.device.type] * (MORE_WITH_TOP_K if is_narrow else 1)
    found = []
    for part in table.split(max(1, at_once // vocabulary)):
        rows = part[:, 0].long()
        scores = logits.index_select(0, rows)
        if seen is not None and penalty != 1:
            scores = scores.double()
            lowered = torch.where(scores < 0, scores * penalty, scores / penalty)
            scores = torch.where(seen[rows], lowered, scores)
        if top_k is None:
            tokens, logprobs = _draw(scores.double(), part[:, 1:], like)
        else:
            scores, candidates, is_cut = _likeliest(scores, top_k, spare)
            places, logprobs = _draw(scores.double(), part[:, 1:], like)
            tokens = candidates.gather(1, places).masked_fill_(is_cut, -1)
        found.append(torch.stack([tokens.double(), logprobs], dim=2).view(-1, 2))
    return found


def _likeliest(scores: Tensor, top_k: int, spare: int) -> tuple[Tensor, Tensor, Tensor]:
    """The scores and tokens of a few candidates in the vocabulary's order, and if more tie."""
    vocabulary = scores.shape[1]
    values, tokens = scores.topk(min(top_k + spare, vocabulary))
    least = values[:, min(top_k, vocabulary) - 1, None]
    is_cut = (values[:, -1:] == least) & (least > -torch.inf) & (values.shape[1] < vocabulary)
    tokens, order = tokens.sort()
    return values.masked_fill(values < least, -torch.inf).gather(1, order), tokens, is_cut


def _draw(scores: Tensor, points: Tensor, like: Draw) -> tuple[Tensor, Tensor]:
    """Where each point falls among the cumulative probabilities. `scores` is overwritten."""
    if like.temperature == 0:
        most, best = scores.max(dim=1, keepdim=True)
        total = scores.sub_(most).exp_().sum(dim=1, keepdim=True)
        return best.expand_as(points), total.log().neg().expand_as(points)
    scores.sub_(scores.amax(dim=1, keepdim=True)).div_(like.temperature)
    if like.filters.top_p < 1:
        # On CUDA, transformers' sort of the whole vocabulary also leaves ties in token order.
        rising, order = scores.sort(stable=like.filters.top_k is not None)
        unlikely = rising.softmax(dim=1).cumsum_(dim=1) <= 1 - like.filters.top_p
        unlikely[:, -1].fill_(False)
        scores.masked_fill_(unlikely.scatter(1, order, unlikely), -torch.inf)
    cumulative = scores.exp().cumsum_(dim=1)
    total = cumulative[:, -1:]
    places = torch.searchsorted(cumulative, points * total, right=True)
    places.clamp_(max=scores.shape[1] - 1)
    return places, scores.gather(1, places) - total.log()
