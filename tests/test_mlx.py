"""The mlx backend on MLX's own build, with SmolVLM quantised here."""

import json

import numpy as np
import pytest

from project import invoke
from test_engine import LETTERS, VIEW, answer, load, photo, texts
from tinted import photo as tinted_photo
from tinted import write_photos
from tiny_model import SMOLVLM
from vlmcal import Decider
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends import open_backend
from vlmcal.engine.outputs import hidden_of
from vlmcal.engine.requests import Draws, Request, Trace
from vlmcal.study.model import Model

pytestmark = pytest.mark.slow
mlx_vlm = pytest.importorskip("mlx_vlm")


def ask(folder, requests, image):
    spec = Model(id=str(folder), backend="mlx").model_dump() | {"max_side": 640}
    answering = Answering(open_backend(spec, folder), None)
    (sights,) = answering.groups({VIEW: 1}, lambda _: image)
    return {
        r: record for batch in answering.batches(requests, sights) for r, record in batch.items()
    }


def test_four_bit_smolvlm_sees_the_picture(hub, tmp_path):
    mlx_vlm.convert(
        str(hub(SMOLVLM)), str(tmp_path / "q"), quantize=True, q_bits=4, dtype="float32"
    )
    assert json.loads((tmp_path / "q/config.json").read_text())["quantization"]["bits"] == 4
    request = Request(VIEW, "What animal is this? Answer in one word.", Draws(5))
    (draw,) = ask(tmp_path / "q", [request], photo("chelsea.png"))[request]["draws"]
    assert ("cat" in draw["text"].lower(), draw["end_logprob"] is not None) == (True, True)


def test_unquantised_it_agrees_with_transformers(tiny_folder):
    image = photo().resize((128, 128))
    tasks = [LETTERS, Draws(4, 6, 0.3), Trace(3, blind=True)]
    readout, draws, trace = requests = [Request(VIEW, "Why?", task) for task in tasks]
    ours, theirs = ask(tiny_folder, requests, image), answer(load(tiny_folder), requests, image)
    assert ours[readout]["option_logprobs"] == pytest.approx(
        theirs[readout]["option_logprobs"], abs=0.02
    )
    assert np.abs(hidden_of(ours[readout]) - hidden_of(theirs[readout])).max() < 0.02
    assert ours[trace]["blind_logprobs"] == pytest.approx(theirs[trace]["blind_logprobs"], abs=0.02)
    assert len(set(texts(ours[draws]))) > 1
    assert texts(ours[draws]) == texts(theirs[draws])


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
