"""The openai backend against a mock, and against a real server."""

import json
import math
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from scipy.stats import binomtest

import hosted
from hosted import KEY, SWAP, ask
from local_model import LETTERS, VIEW, photo
from project import REPOSITORY, Project, invoke, write_table
from slurm import wait_for
from tinted import is_red, write_photos
from tinted import photo as tinted_photo
from tiny_model import SMOLVLM
from vlmcal import Decider
from vlmcal.analyses.rivals.compute import read_verdict
from vlmcal.engine.requests import Draws, Filters, Request
from vlmcal.errors import InputError
from vlmcal.study.loading import load_study
from vlmcal.study.model import Server
from vlmcal.study.schema import Study

server = hosted.server


def test_a_readout_sums_spellings_and_continues_the_reply(server):
    assert ask(server.base_url, SWAP)["option_logprobs"] == pytest.approx(
        [math.log(0.48), math.log(0.08)]
    )
    (call,) = server.calls
    assert (call["key"], call["messages"][1]["content"]) == (f"Bearer {KEY}", "Answer:")


def test_draws_have_their_own_seeds_and_bounded_concurrency(server):
    server.delay = 0.05
    request = Request(VIEW, "?", Draws(4, 12, 0.5, Filters(top_k=5), stream="clean"))
    draws = ask(
        server.base_url,
        request,
        concurrency=3,
        extra_body={"min_p": ".0", "top_p": None, "think": "False"},
    )["draws"]
    assert (len({call["seed"] for call in server.calls}), server.most_inside) == (12, 3)
    assert {key: server.calls[0].get(key) for key in ("top_k", "min_p", "top_p", "think")} == {
        "top_k": 5,
        "min_p": 0,
        "top_p": None,
        "think": False,
    }
    assert [draw["logprobs"] for draw in draws] == [[pytest.approx(math.log(64 / 68))]] * 12


@pytest.mark.parametrize("end", [None, "", "<|im_end|>"])
def test_a_listed_end_token_is_no_part_of_the_reply(server, end):
    listed = [(" Cat", -1.0), (".", -2.0), *[(end, -3.0)] * (end is not None)]
    tokens = [{"token": token, "logprob": logprob} for token, logprob in listed]
    choice = {"message": {"content": "Cat."}, "logprobs": {"content": tokens}}
    server.faults = [(200, {}, json.dumps({"choices": [choice]}))]
    (draw,) = ask(server.base_url, Request(VIEW, "?", Draws(4)))["draws"]
    assert (draw["logprobs"], draw["end_logprob"]) == ([-1, -2], 0 if end is None else -3)


def test_it_retries_and_waits_as_long_as_it_is_told(server):
    server.faults = ["hang up", (503, {"Retry-After": "soon"}, ""), (429, {"Retry-After": 0.9}, "")]
    assert "option_logprobs" in ask(server.base_url, SWAP)
    assert len(server.calls) == 4
    assert server.calls[3]["time"] - server.calls[2]["time"] >= 1


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([(500, {}, "down")] * 7, "answered 500: 'down'"),
        (["hang up"] * 7, "did not answer"),
        ([(401, {}, f"Bad key {KEY}")], r"Bad key \[key\].*VLMCAL_API_KEY"),
        ([(400, {}, "logprobs is not supported")], "no log-probabilities"),
        ([(307, {"Location": "/v1/chat/completions"}, "")], "answered 307"),
        ([(200, {}, "<html>")], "sent no JSON"),
        ([(200, {}, '{"choices": []}')], "no chat completion"),
    ],
)
def test_a_fault_ends_in_a_message_without_the_key(server, faults, message):
    server.faults = list(faults)
    with pytest.raises(InputError, match=message) as refusal:
        ask(server.base_url, SWAP)
    assert (KEY in str(refusal.value), len(server.calls)) == (False, len(faults))


def test_what_a_server_lacks_is_refused(server):
    server.has_logprobs = False
    assert ask(server.base_url, Request(VIEW, "?", Draws(4)))["draws"][0]["text"] == "Yes"
    for request in (SWAP, Request(VIEW, "?", Draws(4, 1, 0.7, stream="perturbed"))):
        with pytest.raises(InputError, match="returns no log-probabilities"):
            ask(server.base_url, request)
    study = {
        "name": "s",
        "models": {"m": {"id": "m", "backend": "openai"}},
        "datasets": {"d": {"path": "t"}},
    }
    for needs in ({"hallucination": ["probe"]}, {"heads": {"tasks": {"d": {}}}}):
        with pytest.raises(ValueError, match="no hidden states"):
            Study(**study, **needs)
    with pytest.raises(ValueError, match="no login"):
        Server(base_url="http://:secret@127.0.0.1/v1")


def test_a_decider_on_a_server_goes_only_where_its_user_says(server, tmp_path):
    write_photos(tmp_path, 30)
    flags = [
        "--question",
        "Red?",
        "--model",
        "m",
        "--backend",
        "openai",
        "--base-url",
        server.base_url,
    ]
    assert (
        "calibrated readout"
        in invoke("fit", tmp_path / "labels.csv", *flags, "--out", tmp_path / "d").stdout
    )
    with pytest.raises(ValueError, match="Confirm the address"):
        Decider.load(tmp_path / "d")
    with pytest.raises(ValueError, match="revision: fitted for"):
        Decider.load(tmp_path / "d", base_url=f"{server.base_url}/other")
    assert (
        Decider.load(tmp_path / "d", base_url=server.base_url).decide(tinted_photo(99)).decision
        == "yes"
    )


def test_the_case_study_against_a_hosted_verdict_keeps_the_key_out_of_every_file(server, tmp_path):
    """Every tenth label is wrong, so the calibrated model is right on nine photos in ten."""
    write_photos(tmp_path, 80)
    rows = [(f"{n}.png", is_red(n) ^ (n % 10 == 0), "dev" if n < 40 else "test") for n in range(80)]
    write_table(tmp_path / "t.csv", rows, ["image", "answer", "split"])
    paper = load_study(REPOSITORY / "studies/case_study.yaml")
    project = Project(tmp_path)
    project.configure(**paper.model_dump(mode="json", exclude_unset=True))
    hosted = project.study["assistants"]["hosted"]
    project.configure(
        models={"own": {"id": "m", "backend": "openai", "server": {"base_url": server.base_url}}},
        datasets={"damage": {"path": "t.csv", "question": "Damaged?"}},
        bootstrap={"resamples": 99},
        gates={"items": 2},
    )
    assert "give the address" in project.vlmcal("protocol", "lock", "study.yaml").stderr
    hosted["server"]["base_url"] = server.base_url
    project.configure(assistants={"hosted": hosted})
    assert "name the hosted model" in project.vlmcal("protocol", "lock", "study.yaml").stderr
    project.configure(assistants={"hosted": hosted | {"id": "rival"}})
    assert project.vlmcal("protocol", "lock", "study.yaml").returncode == 0
    assert "verbalize" not in project.would_run()
    assert project.vlmcal("protocol", "unseal", "study.yaml").returncode == 0
    server.calls.clear()
    server.words = {"Yes": "Wear.", "No": "It is not damaged"}
    done = project.run()

    (row,) = project.table("rivals").to_dicts()
    assert [
        row[k] for k in ("n", "accuracy", "rival_accuracy", "unread", "only_ours", "only_rival")
    ] == [40, 0.9, 0.4, 20, 20, 0]
    assert row["p"] == pytest.approx(binomtest(0, 20).pvalue)
    verdicts = [call for call in server.calls if call["model"] == "rival"]
    assert (len(verdicts), "temperature" in verdicts[0], verdicts[0]["key"]) == (
        40,
        False,
        f"Bearer {KEY}",
    )
    assert "20 of 40 verdicts of hosted could not" in (project.results / "report.html").read_text()
    assert KEY not in done.stdout + done.stderr
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("**Damaged**.", "damaged"),
        ("Intact, not damaged", "intact"),
        ("It shows wear", "wear"),
        ("Undamaged", None),
        ("It isn\u2019t visibly damaged", None),
        ("I see no dent; it is intact", "intact"),
        ("Either wear or damaged", None),
    ],
)
def test_reading_a_verdict(reply, verdict):
    assert read_verdict(reply, ["damaged", "wear", "intact"]) == verdict


@pytest.mark.slow
def test_a_real_server(hub, tmp_path):
    """`transformers serve`, which gives no log-probabilities."""
    from transformers import AutoProcessor

    for file in hub(SMOLVLM).iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    processor = AutoProcessor.from_pretrained(tmp_path)
    processor.image_processor.do_image_splitting = False
    processor.save_pretrained(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).parent / "transformers",
        "serve",
        tmp_path,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as process:
        try:
            wait_for(listens, 180)
            given = {"image": photo("chelsea.png"), "model": str(tmp_path), "concurrency": 2}
            request = Request(VIEW, "What animal is this? Answer in one word.", Draws(6, 2, 0.1))
            draws = ask(f"http://127.0.0.1:{port}/v1", request, **given)["draws"]
            assert ["cat" in draw["text"].lower() for draw in draws] == [True, True]
            with pytest.raises(InputError, match="no log-probabilities"):
                ask(f"http://127.0.0.1:{port}/v1", Request(VIEW, "A or B?", LETTERS), **given)
        finally:
            process.terminate()
