"""Check the engine on this machine's GPUs. Run with `make gpu-check`. It downloads nothing.

Every tiny architecture must give on a GPU what it gives on the CPU. Then a random model of a real
size answers a study's mix of requests, and must stay within its memory budget.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import architectures
from specs import spec_of
from vlmcal.engine import devices
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.transformers.runner import FAST_PATHS, TransformersRunner, load
from vlmcal.engine.model import VisionLanguageModel
from vlmcal.engine.outputs import hidden_of
from vlmcal.engine.requests import Draws, Filters, Readout, Request, Trace, View
from vlmcal.models.hardware import automatic_dtype, gpu_gb, weights_gb
from vlmcal.models.presets import fit_processor

LETTERS = Readout((("A",), ("B",)))
QWENS = Filters(top_p=0.8, top_k=20)  # the filters that Qwen3-VL ships
TOLERANCE = 5e-3  # of log-probabilities and hidden states, in float32
MOST_DRAWS_CHANGED = 0.05  # rounding can tip a draw
TIGHT_SHARE = 0.25  # of the budget, at which batches are cut short by memory


class Shape(NamedTuple):
    name: str
    billions: float
    text: dict
    vision: dict


class Work(NamedTuple):
    """Each question has a readout, `draws` short replies, and one long reply."""

    views: int = 16
    side: int = 1024
    questions: int = 3
    words: int = 40
    draws: int = 20
    short: int = 64
    long: int = 256


def qwen_shape(billions, hidden, inner, layers, heads, depth, width, vision_inner):
    rope = {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [24, 20, 20]}
    text = {"hidden_size": hidden, "intermediate_size": inner, "num_hidden_layers": layers}
    text |= {"num_attention_heads": heads, "num_key_value_heads": 8, "head_dim": 128}
    text |= {"vocab_size": 151_936, "rope_parameters": rope}
    vision = {"depth": depth, "hidden_size": width, "intermediate_size": vision_inner}
    vision |= {"num_heads": 16, "out_hidden_size": hidden, "deepstack_visual_indexes": [5, 11, 17]}
    return Shape(f"Qwen3-VL-{billions}B", billions, text, vision)


SHAPES = [
    qwen_shape(8, 4096, 12_288, 36, 32, 27, 1152, 4304),
    qwen_shape(2, 2048, 6144, 28, 16, 24, 1024, 4096),
]


def noise(width, height, seed):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), "u1"))


def prompt(words, seed):
    return " ".join(np.random.default_rng(seed).choice(architectures.WORDS, words))


def answer(runner, requests, images):
    """As a job does it: views in groups, and their requests in batches."""
    answering, records = Answering(runner, None), {}
    for views in answering.groups(Counter(request.view for request in requests), images.get):
        for batch in answering.batches([r for r in requests if r.view in views], views):
            records |= batch
    return records


def tiny_runner(folder, gpus):
    """On no GPU, one, or several. Left to itself, the loader would not split so small a model."""
    spec = spec_of(id=str(folder), device="cuda" if gpus else "cpu", fast_path=bool(gpus))
    runner = load(spec, folder)
    if gpus < 2:
        return runner
    places = architectures.device_map(runner.model.network, gpus)
    network = AutoModelForImageTextToText.from_pretrained(folder, device_map=places).eval()
    processor = AutoProcessor.from_pretrained(folder)
    fit_processor(processor, network.config.model_type, spec)
    return TransformersRunner(VisionLanguageModel(network, processor), fast_path=True)


def tiny_replies(runner):
    """Every kind of request, on views of two shapes. Rows and whole trees leave on the way."""
    sizes = [(200, 130), (96, 300), (200, 130)]
    images = {View(str(i), 640): noise(*size, i) for i, size in enumerate(sizes)}
    first, *others = images
    long, short = prompt(30, 0), prompt(3, 1)
    tasks = [LETTERS, Draws(3, 3, 0.7, QWENS), Trace(3, blind=False), Trace(2, blind=True)]
    requests = [Request(first, long, task) for task in tasks]
    requests += [Request(first, short, Draws(7, 3, 1.0, Filters(0.9, 4, 1.3)))]
    requests += [Request(view, short, Draws(2, 2, 0.2)) for view in others]
    records = answer(runner, requests, images)
    return [records[request] for request in requests]


def disagreement(expected, found):
    """In words, or None if the records agree."""
    gaps, changed = [], []
    for one, other in zip(expected, found, strict=True):
        pairs = list(zip(one.get("draws", []), other.get("draws", []), strict=True))
        changed += (own := [a["text"] != b["text"] for a, b in pairs])
        if not any(own):
            numbers = [(a["logprobs"], b["logprobs"]) for a, b in pairs]
            numbers += [
                (one[k], other[k]) for k in ("option_logprobs", "blind_logprobs") if k in one
            ]
            numbers += [(hidden_of(one), hidden_of(other))] if "hidden" in one else []
            gaps += [np.abs(np.subtract(a, b)).max(initial=0) for a, b in numbers]
    if sum(changed) > max(1, MOST_DRAWS_CHANGED * len(changed)):
        return f"{sum(changed)} of {len(changed)} draws differ"
    return None if np.max(gaps) <= TOLERANCE else f"a number differs by {np.max(gaps):.2g}"


def check_architecture(build, source, folder):
    """The plain path on the CPU, against the usual path on one GPU and on all."""
    architectures.save(build, folder, source)
    expected, passed = tiny_replies(tiny_runner(folder, 0)), True
    for gpus in sorted({1, torch.cuda.device_count()}):
        runner = tiny_runner(folder, gpus)
        fault = disagreement(expected, tiny_replies(runner))
        if runner.facts["fast_path"] != (runner.model.network.config.model_type in FAST_PATHS):
            fault = "its fast path was not used"
        passed &= report(f"{build.__name__} on {gpus} GPU(s), {runner.path.name} path", fault)
    return passed


def random_runner(shape, source, dtype):
    config, processor = architectures.qwen3_vl(
        source, text_keys=shape.text, vision_keys=shape.vision
    )
    torch.manual_seed(0)
    with torch.device("cuda"):
        network = AutoModelForImageTextToText.from_config(config, dtype=getattr(torch, dtype))
    model = VisionLanguageModel(network.eval(), processor)
    model.stop_tokens = set()  # every reply runs to its cap, which is what the budget assumes
    return TransformersRunner(model, fast_path=True)


def workload(work):
    images = {View(str(i), None): noise(work.side, work.side, i) for i in range(work.views)}
    tasks = [LETTERS, Draws(work.short, work.draws, 0.7, QWENS), Draws(work.long)]
    prompts = [prompt(work.words, seed) for seed in range(work.questions)]
    return [Request(view, p, task) for view in images for p in prompts for task in tasks], images


def measure(runner, work):
    """The tokens drawn, the seconds, and the peak of bytes beyond the weights."""
    requests, images = workload(work)
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before, started = torch.cuda.memory_allocated(), time.perf_counter()
    records = answer(runner, requests, images).values()
    torch.cuda.synchronize()
    seconds, peak = time.perf_counter() - started, torch.cuda.max_memory_allocated() - before
    return sum(len(d["logprobs"]) for r in records for d in r.get("draws", [])), seconds, peak


def check_real_size(shapes, work, source):
    dtype, free_gb = automatic_dtype("cuda"), torch.cuda.mem_get_info()[0] / 1e9
    fitting = [s for s in shapes if 1.5 * gpu_gb(weights_gb(s.billions, dtype)) <= free_gb]
    shape = (fitting or shapes[-1:])[0]
    runner, (requests, images) = random_runner(shape, source, dtype), workload(work)
    Answering(runner, None).check(requests[0], images.get)  # which also warms the kernels up
    name = f"{shape.name}'s shape in {dtype}"
    passed = report(f"{name}, fast path against plain", runner.facts["self_check"]["fault"])
    for budget in (runner.budget, int(TIGHT_SHARE * runner.budget)) if passed else ():
        runner.budget = budget
        tokens, seconds, peak = measure(runner, work)
        figures = (
            f"{tokens} tokens in {seconds:.1f} s, {tokens / seconds:.0f} a second; "
            f"peak {peak / 1e9:.3g} GB of a budget of {budget / 1e9:.3g} GB"
        )
        passed &= report(f"{name}: {figures}", "over its budget" if peak > budget else None)
    return passed


def report(what, fault):
    print(f"FAILED  {what}: {fault}" if fault else f"ok      {what}", flush=True)
    return fault is None


def main(builds=architectures.ALL, shapes=SHAPES, work=Work()):  # noqa: B008
    if (fault := devices.gpu_fault()) or not torch.cuda.is_available():
        why = fault or "This machine has none. On a cluster, run it in a job that holds one."
        print(f"gpu-check needs an NVIDIA GPU, and checked nothing. {why}", file=sys.stderr)
        return 2
    print(
        f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()}, torch {torch.__version__}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        source = architectures.save_tokenizer(Path(scratch) / "tokenizer")
        # cuDNN would otherwise round a float32 convolution to ten bits.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            passed = [check_architecture(b, source, Path(scratch) / b.__name__) for b in builds]
        passed.append(check_real_size(shapes, work, source))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
