"""Stored replies stay valid only while the same request means the same thing.

If this fails, either undo the change, or raise `SEMANTICS_VERSION` and record the new values.
"""

import json
from dataclasses import fields, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from local_model import FEW, LETTERS, VIEW, answer, load, photo, texts
from released import FIRST
from specs import judge_of, spec_of
from stored_cases import cases
from vlmcal.data.perturbations import perturb
from vlmcal.engine.asks import Ask, digest_asks, name_measurement, name_output
from vlmcal.engine.requests import (
    SEMANTICS_VERSION,
    Draws,
    Filters,
    Readout,
    Released,
    Request,
    Trace,
    View,
)
from vlmcal.engine.stored import records_folder
from vlmcal.judging.verdicts import verdicts_folder

MODEL = spec_of()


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


def test_every_kind_of_key_is_the_one_that_the_release_computed():
    clean, perturbed = View("i", 640), View("i", None, 2, "vase")
    requests = {
        "readout": Request(clean, "Is it é?", Readout((("A",), ("B", "b"))), "Answer:"),
        "greedy": Request(clean, "Why?", Draws(3)),
        "sampled": Request(
            perturbed, "Why?", Draws(3, 4, 0.7, Filters(0.9, 50, 1.1), 42, "sampling")
        ),
        "checkpoint_filters": Request(clean, "Why?", Draws(3, 4, 0.7, None, 42, "clean")),
        "trace": Request(clean, "Why?", Trace(8, blind=True)),
        "released": Request(clean, "Why?", Released("One photo.", "answer")),
    }
    asks = [Ask("q", "closed", name, request) for name, request in requests.items()]
    asks.append(
        Ask("q", "open", "two_stage", requests["greedy"], "first", ("a", "b"), "Probability:")
    )
    assert json.loads((FIRST / "keys.json").read_text()) == {
        "requests": {name: request.key(MODEL) for name, request in requests.items()},
        "draw_seed": str(requests["sampled"].draw_seed(1)),
        "asks": digest_asks(asks),
        "output": name_output(digest_asks(asks), MODEL),
        "measurement": name_measurement(digest_asks(asks), MODEL, 1),
        "records": records_folder(Path(), MODEL).as_posix(),
        "verdicts": verdicts_folder(Path(), judge_of()).as_posix(),
    }


@pytest.mark.parametrize(
    "value",
    [
        VIEW,
        FEW,
        LETTERS,
        Draws(1),
        Trace(1, True),
        Released("", ""),
        Request(VIEW, "", LETTERS),
        Ask("", "", "", Request(VIEW, "", LETTERS)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_no_field_is_left_out_of_a_key(value):
    """Two requests that differed only in such a field would share one stored reply."""
    for field in fields(value):
        own = getattr(value, field.name)
        other = SimpleNamespace(stored=lambda: "other") if hasattr(own, "stored") else "other"
        assert replace(value, **{field.name: other}).stored() != value.stored(), field.name
