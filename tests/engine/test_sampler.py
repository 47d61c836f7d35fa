"""The sampler against transformers' own filters, over the whole vocabulary in float64."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from vlmcal.engine import sampler
from vlmcal.engine.limit import BatchLimit
from vlmcal.engine.model import Step
from vlmcal.engine.requests import Filters
from vlmcal.engine.sampler import Draw, complete
from vlmcal.errors import InputError

VOCABULARY, PROMPTS, STEPS = 6000, [[1, 2, 2], [7]], 3


def drawn(table, temperature, filters, count=25):
    """The next logits are the row of `table` that the last token picks."""

    def step(tokens):
        return Step(table[[token % len(table) for token in tokens]], torch.zeros(len(tokens), 1))

    path = SimpleNamespace(prompt_tokens=PROMPTS, extend=lambda _, tokens: step(tokens))
    randoms = map(np.random.default_rng, range(count))
    draws = [Draw(i % 2, temperature, filters, STEPS, own) for i, own in enumerate(randoms)]
    complete(draws, path, step([prompt[-1] for prompt in PROMPTS]), ())
    return draws


def by_transformers(table, temperature, filters, seed):
    random, tokens, logprobs = np.random.default_rng(seed), list(PROMPTS[seed % 2]), []
    for _ in range(STEPS):
        seen, scores = torch.tensor([tokens]), table[None, tokens[-1] % len(table)].double()
        scores = RepetitionPenaltyLogitsProcessor(filters.repetition_penalty)(seen, scores)
        if temperature:
            scores = TopKLogitsWarper(filters.top_k or VOCABULARY)(seen, scores / temperature)
            scores = TopPLogitsWarper(filters.top_p)(seen, scores) if filters.top_p < 1 else scores
        own = scores[0].log_softmax(0).numpy()
        point = np.searchsorted(np.exp(own).cumsum(), random.random(), side="right")
        tokens.append(int(point if temperature else own.argmax()))
        logprobs.append(own[tokens[-1]])
    return tokens[-STEPS:], logprobs


@pytest.mark.parametrize("ties", [0.0, 0.05, 4.0], ids=["none", "a few", "hundreds"])
@pytest.mark.parametrize(
    ("temperature", "filters"),
    [
        (0, Filters(top_k=3, repetition_penalty=9.0)),
        (0.7, Filters()),
        (0.7, Filters(0.8, 20)),
        (1.0, Filters(0.9)),
        (1.0, Filters(1.0, 2 * VOCABULARY)),
        (0.5, Filters(0.95, 3, 1.3)),
    ],
)
def test_a_seed_gives_the_draws_of_transformers_filters(ties, temperature, filters, monkeypatch):
    monkeypatch.setitem(sampler.LOGITS_AT_ONCE, "cpu", 2 * VOCABULARY)
    if filters.top_k:  # as on CUDA. A CPU's sort leaves ties in an order of its own
        monkeypatch.setattr(torch, "sort", partial(torch.sort, stable=True))
    table = 2 * torch.randn(5, VOCABULARY, generator=torch.Generator().manual_seed(0))
    table = ((table / ties).floor() * ties).bfloat16() if ties else table
    for seed, draw in enumerate(drawn(table, temperature, filters)):
        tokens, logprobs = by_transformers(table, temperature, filters, seed)
        assert (draw.tokens, draw.logprobs) == (tokens, pytest.approx(logprobs, abs=1e-10))


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("sampling", [(0, Filters()), (1, Filters()), (1, Filters(0.8, 20))])
def test_an_overflow_is_refused(bad, sampling):
    table = torch.arange(VOCABULARY).float()[None]
    table[0, 5] = bad
    with pytest.raises(InputError, match="overflowed"):
        drawn(table, *sampling)


def sizes_tried(fits, batches):
    limit, sizes = BatchLimit(256), []
    for number in range(batches):
        sizes.append(limit.size)
        with limit.halving(limit.size):
            if limit.size > fits(number):
                raise torch.OutOfMemoryError("CUDA out of memory.")
    return sizes


def test_the_batch_limit_recovers_after_one_large_image():
    sizes = sizes_tried(lambda number: 4 if number < 8 else 256, 17)
    assert sizes == [256, 128, 64, 32, 16, 8, 4, 4, 4, 4, 8, 16, 32, 64, 128, 256, 256]


def test_a_device_that_is_too_small_is_tried_ever_more_rarely():
    failures = [i for i, size in enumerate(sizes_tried(lambda _: 64, 200)) if size > 64]
    assert np.diff(failures).tolist() == [1, 5, 9, 17, 33, 65]
