"""The mlx backend on MLX's own build, with SmolVLM quantised here."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch

from local_model import VIEW, load, photo, plain_inputs
from project import invoke
from specs import spec_of
from tinted import photo as tinted_photo
from tinted import write_photos
from tiny_model import SMOLVLM
from vlmcal import Decider
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.backend import open_runner
from vlmcal.engine.requests import Draws, Request

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("mlx_vlm"), reason="needs mlx-vlm"),
]


def opened(folder):
    return open_runner(spec_of(id=str(folder), backend="mlx"), folder)


def ask(folder, requests, image):
    answering = Answering(opened(folder), None)
    (sights,) = answering.groups({VIEW: 1}, lambda _: image)
    return {
        r: record for batch in answering.batches(requests, sights) for r, record in batch.items()
    }


def test_four_bit_smolvlm_sees_the_picture(hub, tmp_path):
    script = "import mlx_vlm, sys; mlx_vlm.convert(*sys.argv[1:], quantize=True, dtype='float32')"
    subprocess.run([sys.executable, "-c", script, hub(SMOLVLM), tmp_path / "q"], check=True)
    assert json.loads((tmp_path / "q/config.json").read_text())["quantization"]["bits"] == 4
    request = Request(VIEW, "What animal is this? Answer in one word.", Draws(5))
    (draw,) = ask(tmp_path / "q", [request], photo("chelsea.png"))[request]["draws"]
    assert ("cat" in draw["text"].lower(), draw["end_logprob"] is not None) == (True, True)


def test_it_computes_what_transformers_does(tiny_folder):
    backend, model = opened(tiny_folder), load(tiny_folder)
    given = [model.chat.text("Why?", image=False)], [[700, 800, 900]]
    assert backend.score_without_image(*given)[0] == pytest.approx(
        model.score_without_image(*given)[0], abs=1e-3
    )
    step = backend.start([(backend.look(photo()), backend.chat.text("Why?", image=True))])
    assert backend.prompt_tokens == plain_inputs(model, "Why?")["input_ids"].tolist()
    with torch.no_grad():
        expected = model.network(**plain_inputs(model, "Why?")).logits[:, -1]
    assert (step.logits - expected).abs().max() < 1e-3
    assert torch.allclose(model.network.lm_head(step.hidden), step.logits, atol=1e-3)


def test_forked_rows_are_what_each_would_be_alone(tiny_folder):
    backend = opened(tiny_folder)

    def after(*moves):
        backend.start([(backend.look(photo()), backend.chat.text("Why?", image=True))])
        return [backend.extend(*move) for move in moves][-1].logits

    together = after(([0, 0], [700, 800]), ([1, 0, 1], [1, 2, 3]))
    alone = [
        after(([0], [first]), ([0], [second])) for first, second in ((800, 1), (700, 2), (800, 3))
    ]
    assert torch.allclose(together, torch.cat(alone), atol=1e-4)


def test_a_decider(tiny_folder, tmp_path):
    write_photos(tmp_path, 40)
    flags = [
        "--question",
        "Red?",
        "--model",
        tiny_folder,
        "--backend",
        "mlx",
        "--out",
        tmp_path / "d",
    ]
    invoke("fit", tmp_path / "labels.csv", *flags)
    decider = Decider.load(tmp_path / "d")
    assert [decider.decide(tinted_photo(n), 0.6).decision for n in (98, 99)] == ["no", "yes"]
