"""Hosted models, on the mock: thinking, failures, paid calls, and the check before unsealing."""

import json
import math
import shutil

import pytest

import hosted
from hosted import SWAP, ask
from local_model import VIEW
from project import Project, closed_project, invoke, write_table
from scored import outcome, score, swap
from synthetic import stand_in_model
from tinted import is_red, photo, write_photos
from vlmcal import Decider
from vlmcal.data.memo import DigestMemo
from vlmcal.engine.asks import Ask
from vlmcal.engine.backends.openai.runner import OpenAiRunner
from vlmcal.engine.requests import Draws, Request
from vlmcal.engine.shard import ShardRun
from vlmcal.errors import InputError
from vlmcal.models.finder import ModelFinder
from vlmcal.study.model import Model, Server

server = hosted.server
WRITTEN = Request(VIEW, "?", Draws(4))
NO_QUOTA = json.dumps({"error": {"message": "Check your plan.", "code": "insufficient_quota"}})


def sent(content="A", top=None, ending="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": ending}
    if top:
        listed = [{"token": token, "logprob": logprob} for token, logprob in top.items()]
        choice["logprobs"] = {"content": [listed[0] | {"top_logprobs": listed}]}
    return 200, {}, json.dumps({"choices": [choice]})


def test_thinking_is_off_unless_the_user_says_otherwise(server):
    server.thinks = True
    assert ask(server.base_url, SWAP)["option_logprobs"][0] == pytest.approx(math.log(0.48))
    for own in ({"x": "1"}, {"enable_thinking": "true"}, None):
        ask(server.base_url, SWAP, extra_body={"chat_template_kwargs": own})
    assert [call.get("chat_template_kwargs") for call in server.calls[1:]] == [
        {"enable_thinking": False, "x": 1},
        {"enable_thinking": True},
        None,
    ]


@pytest.mark.parametrize(
    "complaint", ["Unrecognized argument: {}", "Extra inputs are not permitted"]
)
def test_a_strict_server_is_asked_without_vllms_keys_and_the_user_is_told(
    server, capsys, complaint
):
    server.unknown_keys = {
        "chat_template_kwargs",
        "continue_final_message",
        "add_generation_prompt",
    }
    server.complaint = complaint
    backend = OpenAiRunner("m", Server(base_url=server.base_url))
    for _ in range(2):
        record = backend.answer([SWAP], {VIEW: backend.look(photo(1))})[SWAP]
        assert record["option_logprobs"][0] == pytest.approx(math.log(0.48))
    assert (len(server.calls), backend.facts["refused_keys"]) == (4, sorted(server.unknown_keys))
    assert capsys.readouterr().err.count("does not take") == 2


def test_a_key_that_the_user_set_is_never_left_out(server):
    server.unknown_keys = {"chat_template_kwargs"}
    with pytest.raises(InputError, match=r"400.*chat_template_kwargs"):
        ask(server.base_url, WRITTEN, extra_body={"chat_template_kwargs": {"x": "1"}})


@pytest.mark.parametrize(
    ("top", "chances"),
    [
        ({"A": math.log(0.9), "The": math.log(0.02), "B": -9999.0}, [0.9, 0.02]),
        ({"A": math.log(0.9), "The": math.log(0.02), "x": -9999.0}, [0.9, 0.02]),
        ({"A": math.log(0.9), "B": -9999.0}, [0.9, 0.1]),
        ({"A": 0.0, "B": None}, [1, 1e-7]),
    ],
)
def test_a_token_marked_as_not_listed_has_no_log_probability(server, top, chances):
    server.faults = [sent(top=top)]
    found = ask(server.base_url, SWAP)["option_logprobs"]
    assert found == pytest.approx(list(map(math.log, chances)))


def test_a_drawn_token_that_is_not_listed_gets_the_least_that_is(server):
    server.faults = [sent("Rare", {"Rare": -9999.0, "Cat": -1.0, "Dog": -3.0})]
    assert ask(server.base_url, WRITTEN)["draws"][0]["logprobs"] == [-3]


def test_a_readout_with_almost_no_mass_is_not_ok(server):
    faint, sound = [math.log(1e-5), math.log(2e-5)], [math.log(0.011), math.log(0.001)]
    assert [swap(*passes)["status"] for passes in [(faint, faint), (sound, faint)]] == [
        "low_mass"
    ] * 2
    assert swap(sound, sound)["status"] == "ok"
    server.faults = [sent("The", {"The": -0.1, "It": -3.0})]
    unlisted = {"option_logprobs": ask(server.base_url, SWAP)["option_logprobs"]}
    assert outcome(score("logit", [unlisted], "yes")) == (None, None, False, "low_mass")


def test_a_decider_neither_fits_nor_decides_on_such_a_readout(
    server, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("VLMCAL_STORE", str(tmp_path / "store"))
    write_photos(tmp_path, 24)
    flags = ["--question", "Red?", "--backend", "openai", "--base-url", server.base_url]
    fit = ["fit", tmp_path / "labels.csv", *flags, "--no-guard", "--out", tmp_path / "d", "--model"]
    invoke(*fit, "m")
    server.thinks, server.unknown_keys = True, {"chat_template_kwargs"}
    with pytest.raises(InputError, match="almost none to the two letters"):
        Decider.load(tmp_path / "d", base_url=server.base_url).decide(photo(1))
    assert "almost none to the letters, for 24 photos" in invoke(*fit, "other", status=2).stderr

    for file in (tmp_path / "d").rglob("*.json"):  # as the first release wrote them
        stored = json.loads(file.read_text())
        file.write_text(json.dumps({k: stored[k] for k in stored.keys() - {"checksum", "digests"}}))
    assert 0 < Decider.load(tmp_path / "d", base_url=server.base_url).decide(photo(1)).p_yes < 1
    assert "may mean nothing" in capsys.readouterr().err


def run_shard(server, store, requests, concurrency=1):
    model = Model(
        id="m", backend="openai", server={"base_url": server.base_url, "concurrency": concurrency}
    )
    spec = ModelFinder(store, None, {}, DigestMemo(), fetch=True).resolve(model, 640)
    run = ShardRun(spec, store, lambda _: photo(1), store, None)
    return run.answer([Ask(r.prompt, "closed", "sampling", r) for r in requests], "test")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (sent(None), "sent no content"),
        (sent(None, refusal="I cannot help."), "refused to answer.*I cannot help"),
        (sent("", ending="content_filter"), "refused to answer"),
        (sent("", ending="length"), "spent its tokens on reasoning"),
        (sent(None, ending="length", reasoning_content="Hmm"), "spent its tokens on reasoning"),
        (sent("\n", reasoning="Hmm"), "spent its tokens on reasoning"),
        (sent("Ye", ending="abort"), "broke off"),
        ((200, {}, '{"error": {"message": "Overloaded"}}'), "no chat completion.*Overloaded"),
        ((429, {}, NO_QUOTA), "quota is spent"),
    ],
)
def test_a_failure_is_not_retried_or_stored(server, tmp_path, fault, message):
    server.faults = [fault]
    with pytest.raises(InputError, match=message):
        run_shard(server, tmp_path, [WRITTEN])
    assert (len(server.calls), list(tmp_path.rglob("*.json"))) == (1, [])
    assert run_shard(server, tmp_path, [WRITTEN])["text"].to_list() == ["Yes"]


def test_a_model_that_ends_at_once_has_replied(server):
    server.faults = [sent("")]
    assert ask(server.base_url, WRITTEN)["draws"][0]["text"] == ""


def test_a_rate_limit_is_waited_out_and_then_named(server):
    server.faults = [(429, {}, "Quota for requests per minute exceeded")] * 7
    with pytest.raises(InputError, match="rate limit"):
        ask(server.base_url, WRITTEN)
    assert len(server.calls) == 7


@pytest.mark.parametrize("concurrency", [1, 4])
def test_no_call_is_paid_for_twice_whichever_fails(server, tmp_path, concurrency):
    requests = [Request(VIEW, prompt, Draws(4, 10, 0.7)) for prompt in ("a?", "b?", "c?")]
    server.faults = [*[None] * 14, (400, {}, "Bad image")]
    with pytest.raises(InputError, match="Bad image"):
        run_shard(server, tmp_path, requests, concurrency)
    draws = run_shard(server, tmp_path, requests, concurrency)
    assert (draws["text"].to_list(), len(server.calls)) == (["Yes"] * 30, 31)
    assert list((tmp_path / "calls").iterdir()) == []


def protocol(project, action, status=0):
    results = ["--results", project.folder / "results"]
    return invoke("protocol", action, project.file, *results, status=status)


@pytest.fixture
def locked(server, tmp_path):
    write_photos(tmp_path, 8)
    rows = [(f"{n}.png", "Red?", is_red(n), "dev" if n < 4 else "test") for n in range(8)]
    write_table(tmp_path / "t.csv", rows, ["image", "question", "answer", "split"])
    served = {"backend": "openai", "server": {"base_url": server.base_url}}
    project = Project(tmp_path)
    project.configure(
        name="hosted",
        models={"own": {"id": "own"} | served},
        assistants={"hosted": {"id": "rival"} | served},
        datasets={"mine": {"path": "t.csv"}},
        strategies=["swap"],
        hallucination=[],
        rivals={"models": ["hosted"]},
        analyses=["rivals"],
    )
    protocol(project, "lock")
    return project


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([None, (404, {}, "The model was shut down")], "hosted: http"),
        ([None, sent("", ending="length")], "spent its tokens on reasoning"),
        ([None, sent("<think>The image", ending="length")], "hosted: its tokens ran out"),
        ([sent("<think>", {"<think>": 0.0, "A": -12.0})], "own: its readout put almost no"),
    ],
)
def test_a_study_stays_sealed_until_every_server_answers(server, locked, faults, message):
    lock = (locked.folder / "study.lock.json").read_bytes()
    server.faults = list(faults)
    assert message in protocol(locked, "unseal", status=2).stderr
    assert (locked.folder / "study.lock.json").read_bytes() == lock
    assert "Unsealed" in protocol(locked, "unseal").stdout
    assert [call["model"] for call in server.calls] == ["own", "rival"] * 2
    assert not any("Red?" in json.dumps(call["messages"]) for call in server.calls)


def test_a_local_model_or_judge_that_never_ran_is_loaded_before_unsealing(tmp_path, tiny_folder):
    project = closed_project(tmp_path, tiny_folder, judge={"id": "judge", "dtype": "float32"})
    rows = [(f"{n}.png", "What?", ("yes", "cat")[n % 2], ("dev", "test")[n // 3]) for n in range(6)]
    write_table(tmp_path / "items.csv", rows, ["image", "question", "answer", "split"])
    broken = shutil.copytree(tiny_folder, tmp_path / "broken")
    (broken / "model.safetensors").write_text("half a download")
    stand_in_model(tmp_path / "judge")
    (tmp_path / "judge/config.json").write_text('{"id2label": {"0": "entailment"}}')
    project.configure(models=project.study["models"] | {"b": {"id": "broken", "dtype": "float32"}})
    protocol(project, "lock")
    problems = protocol(project, "unseal", status=2).stderr.partition("every model answers")[2]
    assert [name in problems for name in (" b: ", " the judge: ", " tiny: ")] == [True, True, False]
