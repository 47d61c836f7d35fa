"""Count the files that studies/medical.yaml leaves in the store, if every reply hits its cap.

The requests and the store are the real ones, and the replies are made up. It needs $VLMCAL_DATA.
"""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from specs import spec_of
from vlmcal.data.memo import DigestMemo
from vlmcal.data.questions import questions_of
from vlmcal.engine.asks import Ask
from vlmcal.engine.backends.transformers.runner import REQUESTS_PER_BATCH
from vlmcal.engine.records import Records
from vlmcal.engine.requests import Draws, Request
from vlmcal.engine.stored import StoredReplies
from vlmcal.planning.loads import plan_loads
from vlmcal.planning.project import Project
from vlmcal.planning.shards import plan_model_jobs
from vlmcal.strategies.asking import list_asks
from vlmcal.study.loading import load_study

FILE = Path(__file__).parents[1] / "studies/medical.yaml"
MODEL = "qwen3-vl-8b"  # one of those that draw the most
VERDICTS = 100_000
LOGPROBS = [-random.random() for _ in range(4096)]


def reply(request: Request) -> dict[str, Any]:
    assert isinstance(request.task, Draws)
    length = request.task.max_tokens
    draw = {"text": "word " * length, "logprobs": LOGPROBS[:length], "end_logprob": None}
    return {"draws": [draw] * request.task.n, "prompt_tokens": 1000, "seconds": 0.1}


def with_follow_ups(ask: Ask | None) -> Iterator[Request]:
    while ask:
        yield ask.request
        ask = ask.follow_up(reply(ask.request)["draws"][0]["text"])


def count(folder: Path) -> tuple[int, float]:
    """Files and folders, and gigabytes."""
    paths = list(folder.rglob("*"))
    return len(paths), sum(path.stat().st_size for path in paths) / 1e9


def main(store: Path) -> None:
    study = load_study(FILE)
    items = Project(study, FILE, DigestMemo(), fetch=False, folder=store / study.name).items
    models = {name: spec_of(revision=name) for name in study.models}
    jobs = {job.digest: job for job in plan_model_jobs(study, items, models)}
    loads = plan_loads(jobs.values())
    for load in (load for load in loads if load.model == MODEL):
        requests = []
        for job in map(jobs.__getitem__, load.jobs):
            ((dataset, shard),) = job.parts
            questions = questions_of(items[dataset], study.shards).filter(shard=shard)
            asks = list_asks(questions, job.settings)
            requests += [request for ask in asks for request in with_follow_ups(ask)]
        requests.sort(key=lambda request: (request.view.number > 0, request.view.image_id))
        stored, size = StoredReplies(store, models[MODEL]), REQUESTS_PER_BATCH["cuda"]
        for first in range(0, len(requests), size):
            batch = {request: reply(request) for request in requests[first : first + size]}
            stored.add(batch, dict.fromkeys(batch, load.digest[:16]))
    verdicts, size = Records(store / "verdicts", "0" * 16), study.judge.batch_size
    verdict = {"texts": ["A question and two answers. " * 15], "margin": LOGPROBS[0]}
    for first in range(0, VERDICTS, size):
        verdicts.add({f"{number:064}": verdict for number in range(first, first + size)})

    files, gigabytes = count(store / "records")
    images = {image_id for frame in items.values() for image_id in frame["image_id"]}
    print(f"{len(loads)} jobs load a model, and make {len(jobs)} outputs.")
    print(f"Records of one model: {files} files and folders, {gigabytes:.2f} GB.")
    print(f"Of {len(models)} such models: {files * len(models)}, {gigabytes * len(models):.1f} GB.")
    print(f"Outputs, with their sidecars and entries in the ledger: {3 * len(jobs)}.")
    print(f"Prepared images and their folders: {len(images) + len({i[:2] for i in images})}.")
    print(f"{VERDICTS} verdicts: {count(store / 'verdicts')[0]} files.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
