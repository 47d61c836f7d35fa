"""Put requests to a model in this process, and compare its replies with transformers' own."""

import base64
from collections import Counter

import numpy as np
import pytest
import torch

from specs import spec_of
from vlmcal import load_image
from vlmcal.data.formats.scikit_image import ScikitImage
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.transformers import runner as transformers_backend
from vlmcal.engine.requests import Draws, Filters, Readout, Request, View

VIEW = View("image", 640)
# Among thousands of about equally likely tokens, rounding alone would change a draw.
FEW = Filters(top_k=8)
LETTERS = Readout((("A",), ("B",)))
PROMPTS = ["Describe this picture.", "Describe " + "very " * 55 + "briefly what is here.", "Why?"]


def photo(name="coffee.png"):
    return load_image(ScikitImage().image_folder(None) / name)


def load(folder, **settings):
    return transformers_backend.load(spec_of(id=str(folder), **settings), folder).model


def answer(model, requests, image=None, batch_size=32, fast_path=True):
    """`image` is that of every view, or a mapping from each."""
    backend = transformers_backend.TransformersRunner(model, fast_path)
    assert (backend.path.name != "plain") == fast_path
    look = image.get if isinstance(image, dict) else lambda _: image or photo()
    answering, records = Answering(backend, batch_size), {}
    for views in answering.groups(Counter(request.view for request in requests), look):
        for batch in answering.batches([r for r in requests if r.view in views], views):
            records |= batch
    return records


def texts(record):
    return [draw["text"] for draw in record["draws"]]


def plain_inputs(model, prompt, image=None):
    content = [{"type": "image", "image": image or photo()}, {"type": "text", "text": prompt}]
    return model.processor.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        **({"enable_thinking": False} if "thinking" in model.processor.chat_template else {}),
    )


@torch.inference_mode()
def assert_matches_transformers(model, prompts, image=None, **options):
    tasks = (LETTERS, Draws(max_tokens=10))
    records = answer(
        model, [Request(VIEW, p, task) for p in prompts for task in tasks], image, **options
    )
    for prompt in prompts:
        readout, greedy = (records[Request(VIEW, prompt, task)] for task in tasks)
        inputs = plain_inputs(model, prompt, image)
        plain = model.network(**inputs, output_hidden_states=True)
        logprobs = plain.logits[0, -1].log_softmax(0)
        letters = [
            [model.tokenizer.encode(s, add_special_tokens=False)[0] for s in (x, f" {x}")]
            for x in "AB"
        ]
        expected = [logprobs[tokens].logsumexp(0).item() for tokens in letters]
        assert readout["option_logprobs"] == pytest.approx(expected, abs=2e-4)
        hidden = np.frombuffer(base64.b64decode(readout["hidden"]), "<f4")
        assert hidden == pytest.approx(plain.hidden_states[-1][0, -1].numpy(), abs=5e-4)
        assert readout["prompt_tokens"] == inputs["input_ids"].shape[1]

        written = model.network.generate(**inputs, max_new_tokens=10, do_sample=False)
        reply = written[0, inputs["input_ids"].shape[1] :]
        assert texts(greedy) == [model.tokenizer.decode(reply, skip_special_tokens=True)]
