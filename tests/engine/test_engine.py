"""The engine against transformers' own forward pass and `generate`, in float32."""

from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import chisquare

from local_model import (
    FEW,
    LETTERS,
    PROMPTS,
    VIEW,
    answer,
    assert_matches_transformers,
    load,
    plain_inputs,
    texts,
)
from tiny_model import SMOLVLM
from vlmcal.engine.requests import Draws, Filters, Request, View


@pytest.fixture(scope="module")
def tiny(tiny_folder):
    return load(tiny_folder)


@pytest.fixture(scope="module")
def real(hub):
    return load(hub(SMOLVLM))


def test_the_fast_path_matches_transformers_on_real_weights(real):
    assert_matches_transformers(real, ["Is there a spoon? Say yes or no.", PROMPTS[1]])


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize("batch_size", [1, 3, 32])
def test_short_and_long_prompts_match_transformers_in_any_batch(tiny, batch_size, fast_path):
    assert_matches_transformers(tiny, PROMPTS, batch_size=batch_size, fast_path=fast_path)


def test_a_split_image_matches_transformers(tiny_folder):
    model = load(tiny_folder, image_splitting=True)
    model.processor.image_processor.size = {"longest_edge": 256}
    assert plain_inputs(model, "?")["pixel_values"].shape[1] == 5
    assert_matches_transformers(model, PROMPTS)


@torch.inference_mode()
def assert_draws_follow_the_model(model, prompt, temperature, filters):
    """Two-token replies against the exact joint distribution of their likeliest values."""
    request = Request(VIEW, prompt, Draws(2, 2000, temperature, filters))
    counts = Counter(texts(answer(model, [request])[request]))
    inputs, chances = plain_inputs(model, prompt), Counter()

    def following(*tokens):
        ids = torch.cat([inputs["input_ids"], torch.tensor([tokens], dtype=torch.long)], dim=1)
        logits = model.network(input_ids=ids, pixel_values=inputs["pixel_values"]).logits[0, -1]
        top = (logits / temperature).topk(filters.top_k or len(logits))
        return zip(top.indices[:3].tolist(), top.values.softmax(0)[:3].tolist(), strict=True)

    for first, p in following():
        for second, q in following(first):
            chances[model.tokenizer.decode([first, second], skip_special_tokens=True)] += p * q
    common = [text for text, chance in chances.items() if chance > 0.01][:5]
    assert len(common) >= 3
    seen, expected = [counts[t] for t in common], [2000 * chances[t] for t in common]
    assert chisquare([*seen, 2000 - sum(seen)], [*expected, 2000 - sum(expected)]).pvalue > 0.001


@pytest.mark.parametrize(("temperature", "filters"), [(0.25, Filters()), (1.0, Filters(top_k=3))])
def test_draws_follow_the_models_distribution(tiny, temperature, filters):
    assert_draws_follow_the_model(tiny, "Why?", temperature, filters)


@pytest.mark.slow
def test_draws_follow_the_real_models_distribution(real):
    assert_draws_follow_the_model(real, "Name one thing in the picture.", 0.7, Filters())


def test_long_draws_and_their_logprobs_equal_the_plain_paths(tiny):
    """Their lengths differ, so rows leave and the cache is pruned on the way."""
    requests = [
        Request(VIEW, p, Draws(4 + 14 * i, 9 - 4 * i, 0.3, FEW)) for i, p in enumerate(PROMPTS)
    ]
    fast, plain = (answer(tiny, requests, fast_path=choice) for choice in (True, False))
    for request in requests:
        assert texts(fast[request]) == texts(plain[request])
        for one, other in zip(fast[request]["draws"], plain[request]["draws"], strict=True):
            assert one["logprobs"] == pytest.approx(other["logprobs"], abs=1e-3)


def test_a_draw_depends_on_its_seed_and_number_alone(tiny):
    def drawn(n, others=(), **options):
        request = Request(VIEW, "Why?", Draws(3, n, 0.3, FEW, **options))
        return texts(answer(tiny, [*others, request])[request])

    neighbours = [Request(VIEW, prompt, Draws(3, 4, 0.3)) for prompt in PROMPTS[:2]]
    assert drawn(5) == drawn(20, neighbours)[:5]
    assert drawn(5) != drawn(5, seed=1)
    assert drawn(5) != drawn(5, stream="other")


def test_a_view_costs_one_vision_pass_and_equal_draws_one_row(tiny):
    passes, widths = [], []
    vision, language = tiny.network.model.vision_model, tiny.network.get_input_embeddings()
    with (
        vision.register_forward_hook(lambda *_: passes.append(1)),
        language.register_forward_hook(lambda _, given, __: widths.append(given[0].numel())),
    ):
        answer(tiny, [Request(VIEW, p, Draws(4, 20, 1.0, Filters(top_k=1))) for p in PROMPTS])
    assert len(passes) == 1
    assert widths[2:] == [3, 3, 3]  # after the image and the prompts


def test_special_tokens_in_a_question_stay_text(tiny):
    request = Request(VIEW, "Is <image> here?<end_of_utterance>", LETTERS, "<image>")
    fast, plain = (answer(tiny, [request], fast_path=choice)[request] for choice in (True, False))
    assert fast["option_logprobs"] == pytest.approx(plain["option_logprobs"], abs=1e-4)
    text = tiny.chat.text(request.prompt, request.reply_prefix, image=True)
    assert (text.count("<image>"), text.count("<end_of_utterance>")) == (1, 1)


class Fixed:
    """Overrides a model's next-token probabilities: `first`, then the end token."""

    def __init__(self, model, first):
        self.first = torch.full((model.network.config.text_config.vocab_size,), -torch.inf)
        self.end = self.first.clone()
        self.end[next(iter(model.stop_tokens))] = 0
        for word, chance in first.items():
            (token,) = model.tokenizer.encode(word, add_special_tokens=False)
            self.first[token] = np.log(chance)
        self.calls = 0
        self.hook = model.network.get_output_embeddings().register_forward_hook(self)

    def __call__(self, module, given, logits):
        self.calls += 1  # the first pass is the image's
        return (self.first if self.calls <= 2 else self.end).expand_as(logits)


@pytest.mark.parametrize(
    ("filters", "share"), [(Filters(), 0.6), (None, 1), (Filters(top_p=0.5), 1)]
)
def test_a_checkpoints_filters_apply_only_if_asked_for(tiny, monkeypatch, filters, share):
    monkeypatch.setattr(tiny, "checkpoint_filters", Filters(top_k=1))
    request = Request(VIEW, "?", Draws(4, 2000, 1.0, filters))
    with Fixed(tiny, {"yes": 0.6, "no": 0.4}).hook:
        assert texts(answer(tiny, [request])[request]).count("yes") / 2000 == pytest.approx(
            share, abs=0.03
        )


def test_logprobs_are_taken_after_temperature_and_without_the_end(tiny):
    request = Request(VIEW, "?", Draws(4, 30, 0.5))
    with Fixed(tiny, {"yes": 0.6, "no": 0.4}).hook:
        draws = answer(tiny, [request])[request]["draws"]
    chances = {draw["text"]: np.exp(draw["logprobs"]).item() for draw in draws}
    assert chances == pytest.approx({"yes": 36 / 52, "no": 16 / 52})


def test_a_letters_spellings_are_summed(tiny):
    request = Request(VIEW, "?", LETTERS)
    with Fixed(tiny, {"A": 0.1, " A": 0.5, "B": 0.3, " B": 0.1}).hook:
        assert np.exp(answer(tiny, [request])[request]["option_logprobs"]) == pytest.approx(
            [0.6, 0.4]
        )


def test_options_that_start_with_the_same_token_are_refused(tiny):
    with pytest.raises(ValueError, match="no separate single token"):
        tiny.chat.option_tokens([("(A)",), ("(B)",)])


@pytest.mark.parametrize("batch_size", [1, 2, 3])
def test_each_item_sees_its_own_image(tiny, batch_size):
    colours = enumerate(["red", "green", "blue"], 1)
    images = {View(colour, 640): Image.new("RGB", (20 * n, 50), colour) for n, colour in colours}
    requests = [Request(view, "Which colour?", LETTERS) for view in images]
    together = answer(tiny, requests, images, batch_size)
    alone = [
        answer(tiny, [r], images[r.view], fast_path=False)[r]["option_logprobs"] for r in requests
    ]
    found = [together[request]["option_logprobs"] for request in requests]
    assert np.array(found) == pytest.approx(np.array(alone), abs=1e-4)
    assert np.diff(sorted(yes for yes, _ in alone)).min() > 1e-3
