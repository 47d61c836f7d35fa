"""Weights and photos that change between planning and use, and numbers that are not finite."""

import base64
import hashlib
import json
import math
import os
import shutil
import sys

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.numpy import load_file, save
from transformers import AutoTokenizer, BertConfig, BertForSequenceClassification

from batches import batches
from project import invoke
from specs import judge_of
from tinted import photo, write_photos
from vlmcal import Decider
from vlmcal.data.memo import DigestMemo
from vlmcal.decider import fitting
from vlmcal.decider.models import find_model
from vlmcal.decider.readings import Asker
from vlmcal.digests import digest
from vlmcal.engine import released
from vlmcal.engine.backends.transformers.runner import TransformersRunner
from vlmcal.engine.finite import NotFiniteError, is_finite_frame
from vlmcal.engine.records import Records
from vlmcal.engine.shard import ShardRun
from vlmcal.judging.embedding import cluster_draws
from vlmcal.judging.judge import Pair
from vlmcal.judging.judges import model_judge
from vlmcal.models.weights import Weights, WeightsChangedError, folder_revision
from vlmcal.site import Site
from vlmcal.stages import cluster
from vlmcal.stages.job import Job
from vlmcal.study.prompts import Prompts

PAIRS = [Pair("Which organ?", "liver", "lung")]


def overwrite(folder, factor=-1.0):
    """In place and to the same size, as a training job would. Returns what restores the file."""
    file = folder / "model.safetensors"
    before, times = file.read_bytes(), file.stat()
    changed = save({k: v * factor for k, v in load_file(file).items()}, {"format": "pt"})
    with file.open("r+b") as opened:
        opened.write(changed)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    return lambda: file.write_bytes(before)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("VLMCAL_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def model(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


@pytest.fixture
def read(model, store):
    """Plans a job on three photos, and gives the function that runs it."""
    spec = find_model({"id": str(model), "dtype": "float32", "batch_size": 2}, 640)
    asker = Asker(spec, Prompts().swap, "Is it red?")
    asks = [ask for number in "012" for ask in asker.asks(number, both_orders=True)]

    def run(store=store):
        shard = ShardRun(spec, store, lambda number: photo(int(number)), model, None)
        logprobs = shard.answer(asks, "reading")["option_logprobs"].to_list()
        return logprobs, shard.facts()["requests"]["computed"]

    return run


def around_batch(monkeypatch, number, act):
    """Lets `act` see the records of one batch, as soon as the model has given them."""
    calls, answer = [], TransformersRunner.answer

    def answering(*given):
        calls.append(records := answer(*given))
        if len(calls) == number:
            act(records)
        return records

    monkeypatch.setattr(TransformersRunner, "answer", answering)


def test_a_checkpoint_overwritten_after_planning_gives_no_record(read, model, store, tmp_path):
    right, restore = read(tmp_path / "other store"), overwrite(model)
    with pytest.raises(WeightsChangedError, match=f"{model} changed after this run began"):
        read()
    assert not batches(store)
    restore()
    assert read() == right


@pytest.mark.parametrize("restored_at_once", [False, True])
def test_a_checkpoint_overwritten_during_a_job_keeps_only_what_came_before(
    read, model, store, monkeypatch, restored_at_once
):
    restores = []

    def slip(_):
        restores.append(overwrite(model))
        if restored_at_once:
            restores[0]()

    around_batch(monkeypatch, 2, slip)
    with pytest.raises(WeightsChangedError, match=r"model\.safetensors changed while"):
        read()
    restores[0]()
    assert read()[1] == 4


def test_a_decider_refuses_weights_that_change_before_or_after_they_load(tinted, model):
    early, late = (Decider.load(tinted / "decider", model=str(model)) for _ in range(2))
    assert early.decide(photo(0)).decision == "no"
    overwrite(model)
    for decider in (early, late):
        with pytest.raises(WeightsChangedError, match=str(model)):
            decider.decide(photo(0))


def test_a_decider_outlives_weights_that_are_cut_short_in_mid_pass(tinted, model, monkeypatch):
    decider, answer = Decider.load(tinted / "decider", model=str(model)), TransformersRunner.answer
    monkeypatch.setattr(
        TransformersRunner,
        "answer",
        lambda *given: os.truncate(model / "model.safetensors", 0) or answer(*given),
    )
    with pytest.raises(WeightsChangedError):
        decider.decide(photo(0))


def test_a_photo_replaced_during_fit_is_refused(tiny_folder, store, tmp_path, monkeypatch):
    write_photos(tmp_path, 24)
    flags = ["--question", "Red?", "--model", tiny_folder, "--out", tmp_path / "out"]
    first = min(tmp_path.glob("*.png"), key=lambda f: hashlib.sha256(f.read_bytes()).hexdigest())
    monkeypatch.setattr(
        fitting, "find_model", lambda *given: photo(99).save(first) or find_model(*given)
    )
    said = invoke("fit", tmp_path / "labels.csv", *flags, status=2).stderr
    assert f"{first} changed after this run began" in said
    assert (batches(store), (tmp_path / "out").exists()) == ({}, False)


@pytest.fixture
def snapshot(tmp_path):
    """A model in the layout of the Hugging Face cache."""
    blob = tmp_path / "models--a--b/blobs" / hashlib.sha256(b"downloaded").hexdigest()
    folder = blob.parents[1] / "snapshots" / ("1" * 40)
    for made in (blob.parent, folder):
        made.mkdir(parents=True)
    blob.write_bytes(b"downloaded")
    (folder / "model.safetensors").symlink_to(f"../../blobs/{blob.name}")
    return folder


@pytest.mark.parametrize("in_place", [True, False])
def test_weights_saved_into_the_hub_cache_are_refused(snapshot, store, in_place):
    file = snapshot / "model.safetensors"

    def write(content):
        if not in_place:
            file.unlink()
        file.write_bytes(content)
        while in_place and file.stat().st_ctime_ns == file.lstat().st_ctime_ns:
            file.write_bytes(content)

    write(b"downloaded")
    weights = Weights(snapshot, snapshot.name, store)
    (snapshot / "README.md").write_text("downloaded later")
    weights.refuse_changes()
    write(b"fine-tuned")
    with pytest.raises(WeightsChangedError, match="not the file that was downloaded"):
        Weights(snapshot, snapshot.name, store)


def test_a_publishers_code_leaves_its_folder_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (tmp_path / "inference.py").write_text("ANSWER = 1\n")
    assert released._import(tmp_path / "inference.py").ANSWER == 1
    assert [file.name for file in tmp_path.iterdir()] == ["inference.py"]


@pytest.fixture
def nli(tiny_folder, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder)
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1}
    labels = {0: "neutral", 1: "entailment"}
    config = BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, id2label=labels, **sizes)
    torch.manual_seed(0)
    BertForSequenceClassification(config).save_pretrained(tmp_path / "nli")
    tokenizer.save_pretrained(tmp_path / "nli")
    return tmp_path / "nli"


def planned_judge(folder, store):
    return model_judge(
        judge_of(batch_size=2, revision=folder_revision(folder, DigestMemo())), folder, store
    )


def test_a_judge_that_changes_or_gives_nan_stores_no_verdict(nli, store):
    loaded, planned = planned_judge(nli, store), planned_judge(nli, store)
    loaded.accepts(PAIRS)
    kept = batches(store, "verdicts")
    overwrite(nli, math.nan)
    for judge in (loaded, planned):
        with pytest.raises(WeightsChangedError):
            judge.accepts([Pair("Which side?", "left", "right")])
    with pytest.raises(NotFiniteError, match=r"the judge gave NaN.*liver"):
        planned_judge(nli, store).accepts(PAIRS)
    assert (batches(store, "verdicts"), len(kept)) == (kept, 1)


def draws():
    asked = {"model": "m", "dataset": "d", "image_id": "i", "question": "?", "kind": "open"}
    rest = {"role": "clean", "mean_logprob": -1.0, "text": "", "tokens": 1}
    return pl.DataFrame([asked | rest | {"answer": answer} for answer in ("liver", "lung")])


def test_an_embedder_that_changes_or_gives_nan_makes_no_clusters(nli, store, tmp_path):
    embedder = {"id": str(nli), "revision": folder_revision(nli, DigestMemo())}
    draws().write_parquet(tmp_path / "answers.parquet")
    job = Job(
        {},
        {"answers": [tmp_path / "answers.parquet"]},
        {"clusters.parquet": tmp_path / "clusters.parquet"},
        Site(store, tmp_path, []),
        signs=False,
    )
    overwrite(nli)
    with pytest.raises(WeightsChangedError):
        cluster.run(job, cluster.Settings(embedder=embedder, similarity=0.9))
    with pytest.raises(NotFiniteError, match=r"the embedder gave NaN.*'lung'"):
        cluster_draws(draws(), lambda _: np.array([[1.0], [math.nan]]), 0.9)


def packed(*values):
    return base64.b64encode(np.array(values, "<f4").tobytes()).decode()


@pytest.mark.parametrize(
    "fault", [{"option_logprobs": [math.nan, -1.0]}, {"hidden": packed(0, math.inf)}]
)
def test_a_passing_fault_is_computed_again_and_costs_nothing_else(read, monkeypatch, fault):
    around_batch(monkeypatch, 2, lambda records: next(iter(records.values())).update(fault))
    with pytest.raises(NotFiniteError, match="not stored"):
        read()
    logprobs, computed = read()
    assert (computed, np.isfinite(logprobs).all()) == (3, True)


@pytest.mark.parametrize(
    "record",
    [
        {"margin": math.nan},
        {"option_logprobs": [0.0, -math.inf]},
        {"draws": [{"logprobs": [-1.0, math.nan], "end_logprob": None}]},
        {"draws": [{"logprobs": [], "end_logprob": -math.inf}]},
        {"blind_logprobs": [math.nan]},
        {"hidden": packed(1, math.nan)},
    ],
)
def test_a_number_that_is_not_finite_is_never_added_and_counts_as_missing(tmp_path, record):
    with pytest.raises(NotFiniteError):
        Records(tmp_path).add({"bad": record})
    assert list(tmp_path.iterdir()) == []
    held = {"bad": record, "good": {"text": "NaN", "hidden": packed(1, 2)}}
    batch = {"format_version": 1, "checksum": digest(held), "records": held, "job": None}
    (tmp_path / "1-a.json").write_text(json.dumps(batch))
    assert ("bad" in Records(tmp_path), "good" in Records(tmp_path)) == (False, True)
    Records(tmp_path).add({"bad": {"margin": 2.0}})
    assert Records(tmp_path)["bad"] == {"margin": 2.0}


@pytest.mark.parametrize(
    ("values", "finite"),
    [
        ([1.0, None], True),
        ([1.0, math.inf], False),
        ([[1.0], [], None], True),
        ([None, [1.0, math.nan]], False),
    ],
)
def test_a_frame_is_finite_if_its_lists_are(values, finite):
    assert is_finite_frame(pl.LazyFrame({"text": "NaN", "numbers": values})) == finite
