"""Stored replies stay valid only while the same request means the same thing.

If this fails, either undo the change, or raise `SEMANTICS_VERSION` and record the new values.
"""

import pytest

from conftest import cases
from test_engine import answer, load, photo, texts
from vlmcal.data.perturbations import perturb
from vlmcal.engine.requests import SEMANTICS_VERSION, Draws, Readout, Request, View

MODEL = {"backend": "transformers", "revision": "r", "dtype": "float32", "image_splitting": False}


def observed(tiny_folder):
    model = load(tiny_folder)
    found = {"semantics_version": SEMANTICS_VERSION, "exact": [], "close": []}
    for view in (View("i", 640), View("i", 640, 1, "hedge"), View("i", 640, 2, "vase")):
        image = photo("retina.jpg")
        image = perturb(image, view.image_id, view.number, view.preset) if view.preset else image
        readout = Request(view, "Is it <image>?", Readout((("A",), ("B",))), "Answer:")
        draws = Request(view, "Why?", Draws(3, 3, 0.1, seed=42, stream="sampling"))
        records = answer(model, [readout, draws], image)
        found["exact"] += [readout.key(MODEL), draws.key(MODEL), str(draws.draw_seed(1))]
        found["exact"] += texts(records[draws])
        found["close"] += records[readout]["option_logprobs"]
    return found


def test_requests_keep_their_keys_and_their_results(tiny_folder):
    golden = cases("golden")
    assert observed(tiny_folder) == golden | {"close": pytest.approx(golden["close"], abs=2e-3)}
