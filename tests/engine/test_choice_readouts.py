"""The readouts of choices on a tiny model against transformers' own pass, and on a server."""

import json
import math
from string import ascii_uppercase

import numpy as np
import pytest
import torch

import hosted
from choices import asks_of, choice, items_with, scores_of, study_with
from local_model import VIEW, answer, load, plain_inputs
from vlmcal.engine.requests import Readout, Request

server = hosted.server
LISTS = [["tea", "coffee"], ["cup", "plate", "spoon", "fork"], [f"{n} cups" for n in range(26)]]
STUDY = study_with("logit", "swap")


@pytest.fixture(scope="module")
def tiny(tiny_folder):
    return load(tiny_folder)


def requests_of(items):
    return list({ask.request for ask in asks_of(STUDY, items)})


@torch.inference_mode()
def plain_pass(model, options):
    """Each position's probability, from a prompt that is written out here."""
    letters = ascii_uppercase[: len(options)]
    lines = "".join(f"{letter}. {text}\n" for letter, text in zip(letters, options, strict=True))
    prompt = f"Question: Which?\nChoices:\n{lines}Give the letter of your choice."
    chances = model.network(**plain_inputs(model, prompt)).logits[0, -1].double().softmax(0)
    spellings = [model.tokenizer([x, f" {x}"], add_special_tokens=False).input_ids for x in letters]
    found = np.array([float(chances[bare] + chances[spaced]) for bare, spaced in spellings])
    return found / found.sum()


@pytest.mark.parametrize("fast_path", [True, False])
def test_logit_and_swap_equal_plain_forward_passes(tiny, fast_path):
    lists = LISTS if fast_path else LISTS[:2]
    items = items_with(*map(choice, lists))
    records = answer(tiny, requests_of(items), fast_path=fast_path)
    scores = scores_of(STUDY, items, records.get)
    for number, options in enumerate(lists):
        logit, swap = scores.filter(item_id=str(number)).to_dicts()
        passes = [np.roll(plain_pass(tiny, np.roll(options, -r)), r) for r in range(len(options))]
        assert logit["option_probabilities"] == pytest.approx(passes[0], abs=1e-4)
        assert swap["option_probabilities"] == pytest.approx(np.mean(passes, axis=0), abs=1e-4)
        assert swap["rotation_answers"] == [ascii_uppercase[own.argmax()] for own in passes]


def test_all_rotations_of_all_items_share_one_encoding_of_the_image(tiny):
    encoded, requests = [], requests_of(items_with(*map(choice, LISTS)))
    encoder = tiny.network.model.vision_model
    with encoder.register_forward_hook(lambda _, __, out: encoded.append(len(out[0]))):
        records = answer(tiny, requests, batch_size=8)
    assert (len(records), sum(encoded)) == (2 + 4 + 26, 1)


def test_an_option_that_looks_like_a_special_token_stays_text(tiny):
    marks = ["<image>", "<end_of_utterance>"]
    prompts = (r.prompt for o in (marks, LISTS[0]) for r in requests_of(items_with(choice(o)))[:1])
    hostile, usual = (tiny.tokenizer.encode(tiny.chat.text(p, image=True)) for p in prompts)
    tokens = tiny.tokenizer.convert_tokens_to_ids(marks)
    assert [hostile.count(token) for token in tokens] == [usual.count(token) for token in tokens]


def served(server, count, **chances):
    listed = [{"token": token, "logprob": math.log(p)} for token, p in chances.items()]
    logprobs = {"content": [listed[0] | {"top_logprobs": listed}]}
    reply = {"message": {"content": listed[0]["token"]}, "logprobs": logprobs}
    server.faults = [(200, {}, json.dumps({"choices": [reply]}))]
    task = Readout(tuple((letter,) for letter in ascii_uppercase[:count]))
    return np.exp(hosted.ask(server.base_url, Request(VIEW, "Which?", task))["option_logprobs"])


def test_options_that_a_server_does_not_list_share_no_more_than_what_is_left(server):
    assert served(server, 26, B=0.6, The=0.3) == pytest.approx([0.004, 0.6, *[0.004] * 24])


def test_an_unlisted_option_gets_just_under_the_least_that_is_listed(server):
    found = served(server, 3, The=0.5, C=0.1)
    assert (found, found.argmax()) == (pytest.approx([0.1] * 3), 2)
