"""The vllm backend on vLLM's CPU build, against our own engine, with SmolVLM in float32."""

import os
from collections import Counter
from dataclasses import replace
from string import ascii_uppercase

import pytest

from build_vllm_cpu import why_not
from local_model import LETTERS, photo
from project import closed_project
from specs import spec_of
from tiny_model import SMOLVLM
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.backend import open_runner
from vlmcal.engine.requests import Draws, Filters, Readout, Request, Trace, View

pytestmark = [pytest.mark.vllm, pytest.mark.skipif(bool(why_not()), reason=why_not() or "")]

ROUNDING = 1e-3  # of a log-probability
VIEWS = [View("coffee.png", 640), View("chelsea.png", 640)]
CHOICE, WHAT = "Is this a cat?\nA. yes\nB. no", "What is this? Answer in one word."
# No list of the likeliest tokens would hold these.
UNLIKELY = Readout((("Yes", "yes"), ("No", "no"), ("volcano",), ("Tuesday",)))
ALPHABET = Readout(tuple((letter,) for letter in ascii_uppercase))
READOUTS = [
    Request(view, prompt, task, prefix)
    for view in VIEWS
    for prompt, task, prefix in [
        (CHOICE, LETTERS, "Answer:"),
        ("Is <image> red?", UNLIKELY, ""),
        (CHOICE, ALPHABET, "Answer:"),
    ]
]
GREEDY = [
    Request(view, prompt, task, prefix)
    for view in VIEWS
    for prompt, task, prefix in [
        (WHAT, Draws(12, n=2), ""),
        (WHAT, Trace(12, blind=False), ""),
        ("Describe this.", Draws(12, filters=Filters(repetition_penalty=1.5)), "I see"),
    ]
]
SAMPLED = [
    Request(VIEWS[1], WHAT, Draws(4, 12, temperature, filters))
    for temperature, filters in [
        (1.0, Filters()),
        (1.3, None),
        (1.8, Filters(top_k=3)),
        (1.5, Filters(top_p=0.6, top_k=20, repetition_penalty=1.2)),
    ]
]


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VLMCAL_VLLM", os.environ["VLLM_CPU_ENV"])
        # Even in eager mode vLLM compiles one small function, which takes longer than the tests.
        patch.setenv("TORCHDYNAMO_DISABLE", "1")
        yield


def prepared(folder, **keys):
    """A function that answers requests, with each view encoded once."""
    answering = Answering(open_runner(spec_of(id=str(folder), **keys), folder), None)
    (views,) = answering.groups(Counter(VIEWS), lambda view: photo(view.image_id))
    answering.runner.check(READOUTS[0], views[VIEWS[0]])
    return lambda requests: {
        request: record
        for batch in answering.batches(requests, views)
        for request, record in batch.items()
    }


@pytest.fixture(scope="module")
def ask_vllm(hub):
    # The prompts then outgrow one step, at which a seeded request once crashed vLLM.
    return prepared(hub(SMOLVLM), backend="vllm", settings={"max_length": 128})


@pytest.fixture(scope="module")
def theirs(ask_vllm):
    return ask_vllm([*READOUTS, *GREEDY, *SAMPLED])


@pytest.fixture(scope="module")
def ours(hub):
    return prepared(hub(SMOLVLM), fast_path=True)([*READOUTS, *GREEDY, *SAMPLED])


def assert_same_draw(found, expected):
    assert found["text"] == expected["text"]
    assert found["logprobs"] == pytest.approx(expected["logprobs"], abs=ROUNDING)
    assert found["end_logprob"] == pytest.approx(expected["end_logprob"], abs=ROUNDING)


def test_readouts_agree_even_far_down_the_vocabulary(ours, theirs):
    for request in READOUTS:
        expected = ours[request]["option_logprobs"]
        assert theirs[request]["option_logprobs"] == pytest.approx(expected, abs=ROUNDING)
    assert min(theirs[READOUTS[1]]["option_logprobs"]) < -12


def test_prompts_and_filters_are_ours(ours, theirs):
    for key in ("prompt_tokens", "filters"):
        assert {r: theirs[r].get(key) for r in ours} == {r: ours[r].get(key) for r in ours}


def test_greedy_replies_agree(ours, theirs):
    for request in GREEDY:
        for found, expected in zip(theirs[request]["draws"], ours[request]["draws"], strict=True):
            assert_same_draw(found, expected)
    assert "cat" in theirs[GREEDY[3]]["draws"][0]["text"].lower()
    assert {theirs[r]["draws"][0]["end_logprob"] is None for r in GREEDY} == {True, False}


@pytest.mark.parametrize("asked", SAMPLED, ids=["plain", "checkpoint", "top_k", "all"])
def test_a_draw_has_the_log_probabilities_that_our_engine_gives_it(ours, theirs, asked):
    expected = {draw["text"]: draw for draw in ours[asked]["draws"]}
    shared = [draw for draw in theirs[asked]["draws"] if draw["text"] in expected]
    assert len(theirs[asked]["draws"]) == 12
    assert any(sum(draw["logprobs"]) < -0.05 for draw in shared)
    for draw in shared:
        assert_same_draw(draw, expected[draw["text"]])


def test_draws_follow_their_seed_and_not_their_batch_or_number(ask_vllm, theirs):
    def texts(**changes):
        request = replace(SAMPLED[2], task=replace(SAMPLED[2].task, **changes))
        return [draw["text"] for draw in ask_vllm([request])[request]["draws"]]

    first = [draw["text"] for draw in theirs[SAMPLED[2]]["draws"]]
    assert len(set(first)) > 1
    assert texts(n=8) == first[:8]
    assert texts(seed=1) != first


def test_a_study_runs_and_then_needs_neither_a_job_nor_the_environment(hub, tmp_path):
    models = {"smol": {"id": str(hub(SMOLVLM)), "backend": "vllm", "dtype": "float32"}}
    project = closed_project(tmp_path / "study", None, questions=2, models=models)
    project.environment["VLMCAL_VLLM"] = str(tmp_path / "absent")
    refused = project.vlmcal("run", "study.yaml")
    assert (refused.returncode, "vlmcal setup vllm" in refused.stderr) == (2, True)
    assert not project.model_sidecars()

    absent = project.environment.pop("VLMCAL_VLLM")
    project.run()
    assert Counter(project.scores()["strategy"]) == {"swap": 2, "sampling": 2}
    loaded = [own for own in project.model_sidecars().values() if own["requests"]["computed"]]
    assert {(own["backend"], own["vllm"]["versions"]["vllm"]) for own in loaded} == {
        ("vllm", "0.32.0")
    }

    project.environment["VLMCAL_VLLM"] = absent
    again = project.run()
    assert "Nothing to be done" in again.stdout + again.stderr
