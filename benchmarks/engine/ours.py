"""Run the model jobs of a small study into an empty store, as the workflow would."""

import json
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import polars as pl
from torch.nn.modules import module

from vlmcal.data.images import MAX_SIDE
from vlmcal.data.memo import DigestMemo
from vlmcal.data.questions import questions_of
from vlmcal.engine import shard
from vlmcal.engine.backends.transformers import runner as transformers_backend
from vlmcal.engine.prepared import PreparedImages
from vlmcal.models.finder import ModelFinder
from vlmcal.planning.inputs import resolve_vision
from vlmcal.planning.shards import plan_model_jobs
from vlmcal.strategies.asking import list_asks
from vlmcal.study.schema import Study

job, spent = json.load(sys.stdin), Counter()
study = Study(
    name="bench",
    models={"m": {"id": job["model"], "dtype": job["dtype"]}},
    datasets={"d": {"path": "none"}},
    **{key: job[key] for key in ("strategies", "hallucination", "sampling") if key in job},
)
unused = dict.fromkeys(["paraphrase", "shared", "image"], pl.lit(None, pl.String))
items = pl.DataFrame(job["items"]).with_columns(**unused)
models = resolve_vision(
    study, Path(), ModelFinder(Path(), Path("none"), {}, DigestMemo(), fetch=False)
)
backend = transformers_backend.load(models["m"], Path())
shard.open_runner = lambda *_: backend  # both jobs of a VASE run are timed on one loaded model


def profile(name: str, part: module.Module) -> None:
    part.register_forward_pre_hook(lambda *_: spent.update({name: -time.perf_counter()}))
    part.register_forward_hook(lambda *_: spent.update({name: time.perf_counter()}))


profile("vision", backend.model.network.model.vision_model)
profile("language", backend.model.network.model.text_model)
check = backend.check


def check_untimed(*given: object) -> None:
    before = spent.copy()
    check(*given)
    spent.clear()
    spent.update(before)


backend.check = check_untimed
with tempfile.TemporaryDirectory() as store:
    for planned in plan_model_jobs(study, {"d": items}, models):
        load = PreparedImages(Path(store), MAX_SIDE).loader(Path(job["images"]))
        run = shard.ShardRun(models["m"], Path(store), load, Path(), "bench")
        frame = run.answer(list_asks(questions_of(items, 1), planned.settings), planned.rule)
        assert run.facts()["fast_path"]
        spent["seconds"] += run.facts()["seconds"]["work"]
        spent["draws"] += frame.height
        spent["prompt_tokens"] += frame.unique("request")["prompt_tokens"].sum()
        spent["tokens"] += frame["logprobs"].list.len().sum()
spent["times_vision"] = spent["seconds"] / spent["vision"]
spent["peak_gb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
print(json.dumps({name: round(value, 3) for name, value in spent.items()}))
