"""The CUDA branch, on pretend GPUs. docs/gpu.md says what they can and cannot show."""

import importlib.util
import logging
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
import transformers as hf

import architectures
from pretend_gpus import aten, pretend
from project import REPOSITORY
from specs import judge_of, spec_of
from vlmcal.engine import attention, budget, devices, forest
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.transformers import kernels
from vlmcal.engine.backends.transformers.runner import load
from vlmcal.engine.requests import Draws, Request, Trace, View
from vlmcal.judging import llm, nli
from vlmcal.models.hardware import gpu_gb, weights_gb
from vlmcal.planning.cluster import Cluster
from vlmcal.planning.resources import Need, request

found = importlib.util.spec_from_file_location("gpu_check", REPOSITORY / "benchmarks/gpu_check.py")
found.loader.exec_module(gpu_check := importlib.util.module_from_spec(found))

pytestmark = pytest.mark.filterwarnings("ignore:The following device_map keys")
FAST = architectures.ALL[:-1]
TINY = {
    "shapes": [gpu_check.Shape("tiny", 0, {}, {})],
    "work": gpu_check.Work(3, 96, 2, 5, 3, 2, 4),
}
# Its keys and values outweigh all else, as a real model's do.
DEEP = {"num_hidden_layers": 12, "num_attention_heads": 8, "num_key_value_heads": 8, "head_dim": 32}
DEEP["rope_parameters"] = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [8, 4, 4]}
each = pytest.mark.parametrize("build", FAST, ids=lambda build: build.__name__)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return architectures.save_tokenizer(tmp_path_factory.mktemp("tokenizer"))


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory, source):
    saved = {}

    def folder(build):
        if build not in saved:
            saved[build] = architectures.save(build, tmp_path_factory.mktemp("model"), source)
        return saved[build]

    return folder


def deep(source):
    return architectures.qwen3_vl(source, text_keys=DEEP)


def views(count, side):
    return {View(str(i), 640): gpu_check.noise(side, side, i) for i in range(count)}


def test_gpu_check_holds_every_architecture_on_one_and_two_gpus_to_the_cpu(capsys):
    with pretend(2, 2e8) as gpus:
        assert gpu_check.main(**TINY) == 0
    lines = capsys.readouterr().out.splitlines()[1:]
    assert {line.split()[0] for line in lines} == {"ok"}
    for build in architectures.ALL:
        assert sum(line.split()[1] == build.__name__ for line in lines) == 2
    assert sum(" 60 tokens in " in line for line in lines) == 2  # 3 views x 2 x (3 x 2 + 4)
    assert gpus.peak[1] > 0


def test_gpu_check_fails_without_a_gpu_and_for_a_budget_that_is_overrun(capsys, source):
    with pretend(1, 2e8), pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget.Load, "bytes", lambda _: 0)
        patch.setattr(devices, "spare_bytes", lambda _: 10_000)
        assert not gpu_check.check_real_size(*TINY.values(), source)
        patch.setattr(torch.cuda, "is_available", lambda: False)
        assert gpu_check.main() == 2
    said = capsys.readouterr()
    assert "over its budget" in said.out
    assert "needs an NVIDIA GPU, and checked nothing" in said.err


def test_planted_faults_are_caught(source, tmp_path, monkeypatch, capsys):
    def check():
        with pretend(2):
            return gpu_check.check_architecture(architectures.idefics3, source, tmp_path)

    plan, blocks = attention.TreeAttention._plan, forest.Forest._blocks
    with monkeypatch.context() as patch:  # an index that stays on the first GPU
        patch.setattr(
            attention.TreeAttention,
            "_plan",
            lambda self, *given: plan(self, *given)._replace(slots=self.slots),
        )
        with pytest.raises(RuntimeError, match=r"same device.*cuda:1, cuda:0"):
            check()
    assert "ok      idefics3 on 1 GPU" in capsys.readouterr().out

    def all_read_the_first_tree(self, growth):
        (whole,), places = blocks(self, growth)
        return [whole._replace(capacity=0)], places

    monkeypatch.setattr(forest.Forest, "_blocks", all_read_the_first_tree)
    assert not check()


def test_pretending_leaves_nothing_behind(folder_of):
    def state():
        hidden = torch._C._only_lift_cpu_tensors(), torch.backends.cuda.cudnn_sdp_enabled()
        seen = hf.utils.is_torch_cuda_available(), torch.cuda.is_available()
        return hidden, seen, torch.tensor, hf.PreTrainedModel.from_pretrained

    before, folder = state(), folder_of(architectures.llava)
    with pretend():
        hf.utils.is_torch_cuda_available.cache_clear()
        assert hf.utils.is_torch_cuda_available()
        assert load(spec_of(id=str(folder), device="auto"), folder).facts["device"] == "cuda"
        assert not torch.backends.cuda.cudnn_sdp_enabled()  # which plans for each new shape
    assert state() == before
    with torch.device("meta"):
        assert torch.tensor([]).is_meta


def by_step(runner, gpus, requests, images):
    """The counts from the start of each decoding step's pass to that of the next."""
    extend, marks = runner.path.extend, []
    runner.path.extend = lambda *given: marks.append(gpus.counts.copy()) or extend(*given)
    gpu_check.answer(runner, requests, images)
    runner.path.extend = extend
    return [after - before for before, after in pairwise(marks)]


@each
def test_a_step_waits_once_and_sends_a_few_numbers_a_row(folder_of, build, monkeypatch):
    images, words = views(2, 96), gpu_check.prompt(150, 0)
    tasks = [Draws(5, 6, 1.0, gpu_check.QWENS), Draws(5, 6, 1.0), Draws(5)]
    requests = [Request(view, words, task) for view in images for task in tasks]
    with pretend(2) as gpus:
        runner = gpu_check.tiny_runner(folder_of(build), 2)
        runner.model.stop_tokens = set()
        steps = by_step(runner, gpus, requests, images)
        assert [(step["waits"], step["uploads"]) for step in steps] == [(1, 2)] * 3
        # One row's mask alone would take more than this.
        assert max(step["uploaded_bytes"] for step in steps) <= 120 * 26
        if build is architectures.idefics3:  # a step that prunes the trees fetches what they need
            monkeypatch.setattr(forest, "SPARE_SLOTS", 1)
            monkeypatch.setattr(forest, "SPARE_STEPS", 1)
            longer = [replace(own, task=replace(own.task, max_tokens=9)) for own in requests]
            steps = by_step(runner, gpus, longer, images)
            assert max((step["waits"], step["uploads"]) for step in steps) == (2, 4)


def test_a_step_has_few_operations_a_layer_and_never_sorts_or_widens_the_vocabulary(folder_of):
    images, operations = views(2, 96), []
    requests = [Request(view, "w1", Draws(4, 6, 1.0, gpu_check.QWENS)) for view in images]
    for build in (architectures.qwen3_vl, deep):
        with pretend() as gpus:
            runner, gpus.log = gpu_check.tiny_runner(folder_of(build), 1), []
            operations.append(by_step(runner, gpus, requests, images)[-1]["operations"])
    assert (operations[1] - operations[0]) / (12 - 2) <= 27

    vocabulary = len(runner.model.tokenizer)
    wide = [(kind, own) for kind, found in gpus.log for own in found if vocabulary in own[0]]
    assert {dtype for _, (_, dtype, _) in wide} == {torch.float32}
    assert {kind for kind, _ in wide} & {aten.topk, aten.sort} == {aten.topk}
    passes = [own for kind, own in gpus.log if kind is aten.scaled_dot_product_attention]
    strides = [own[3][2] for own in passes if len(own) == 5]  # of those with a mask
    assert {stride % forest.ALIGNMENT for own in strides for stride in own[:-1]} == {0}


def peak_beyond_weights(gpus, work):
    weights, gpus.peak = gpus.live.copy(), gpus.live.copy()
    work()
    assert (gpus.live - weights).total() < 100  # Qwen keeps its last offsets
    return max((gpus.peak - weights).values())


@each
@pytest.mark.parametrize(
    ("side", "words", "task"),
    [
        (320, 3, gpu_check.LETTERS),
        (64, 200, gpu_check.LETTERS),
        (64, 3, Draws(4, 40, 9.0, replace(gpu_check.QWENS, top_k=None))),
        (64, 3, Trace(4, blind=True)),
    ],
    ids=["encoding", "prompts", "draws", "blind"],
)
def test_a_batch_stays_within_its_bound(folder_of, build, side, words, task, monkeypatch):
    images, bounds, bound = views(2, side), [], budget.Load.bytes
    requests = [Request(view, gpu_check.prompt(words, i), task) for view in images for i in (0, 1)]
    monkeypatch.setattr(budget.Load, "bytes", lambda own: bounds.append(bound(own)) or bounds[-1])
    with pretend() as gpus:
        runner = gpu_check.tiny_runner(folder_of(build), 1)
        peak = peak_beyond_weights(gpus, lambda: gpu_check.answer(runner, requests, images))
    assert peak <= bounds[-1]


def test_large_views_keep_their_trunks_for_follow_ups_within_the_budget(folder_of):
    """The budget holds seven of the eight trunks, and each view is still encoded only once."""
    images, encoded, batches = views(8, 640), [], []

    def work():
        answering = Answering(runner, None)
        for held in answering.groups(Counter(list(images) * 2), images.get):
            for prompt in ("w1", "w1 w2"):
                tasks = (gpu_check.LETTERS, Draws(2, 2, 1.0))
                asked = [Request(view, prompt, task) for view in held for task in tasks]
                batches.extend(map(len, answering.batches(asked, held)))

    with pretend(2) as gpus:
        runner = gpu_check.tiny_runner(folder_of(deep), 1)
        runner.model.images_per_pass = 1
        trunk = 400 * 12 * 2 * 8 * 32 * 4  # tokens, layers, sides, heads, size, float32
        runner.budget = 7 * trunk
        runner.model.network.model.visual.register_forward_hook(lambda *_: encoded.append(1))
        peak = peak_beyond_weights(gpus, work)
        spread = gpu_check.tiny_runner(folder_of(deep), 2).model.network
        assert budget.Sizes.of(spread).token == trunk / 400 / 2
    assert len(encoded) == len(images)
    assert max(batches) >= 4
    assert 3 * trunk < peak < 5.5 * trunk  # three views at once, whose trunks are not held twice


def test_a_gpu_that_runs_out_of_memory_gives_the_same_draws_and_is_left_empty(folder_of, capsys):
    images = views(4, 320)
    requests = [Request(view, "w1", Draws(2, 2, 1.0, gpu_check.QWENS)) for view in images]
    with pretend() as gpus:
        runner, found = gpu_check.tiny_runner(folder_of(deep), 1), []

        def work():
            records = gpu_check.answer(runner, requests, images)
            found.append([records[request] for request in requests])

        gpus.size = gpus.live[0] + peak_beyond_weights(gpus, work) * 3 // 4
        peak_beyond_weights(gpus, work)
    assert "out of memory with a batch of 4" in capsys.readouterr().err
    assert gpu_check.disagreement(*found) is None


@pytest.mark.parametrize(
    ("billions", "attempt", "expected"),
    [(8.8, 1, 1), (33.4, 1, 1), (34.8, 1, 1), (38.4, 1, 2), (34.8, 2, 2), (8.8, 3, 1)],
)
def test_the_loader_uses_the_gpus_that_the_planner_asked_for(
    folder_of, monkeypatch, billions, attempt, expected
):
    """An H100 that is sold as 80 GB has 81,559 MiB. LLaVA-34B has 34.8 billion weights."""
    need = Need(1, 1, gpu_gb(weights_gb(billions, "bfloat16")))
    asked, folder = request(need, Cluster(), attempt)["gpu"], folder_of(architectures.idefics3)
    monkeypatch.setattr(devices, "parameters_in", lambda _: billions * 1e9)

    def used(visible):
        with pretend(visible, 81_000 * 2**20):
            spec = spec_of(id=str(folder), device="auto", dtype="bfloat16")
            return len(
                {weights.device for weights in load(spec, folder).model.network.parameters()}
            )

    if attempt == 1:
        assert used(2) == expected  # outside SLURM
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", str(asked))
    assert (asked, used(asked)) == (expected, expected)


@pytest.mark.parametrize("kind", [llm, nli])
def test_a_judge_on_a_gpu_equals_the_cpu(tmp_path, source, kind):
    tokenizer, text = architectures.tokenizer_and_text(source)
    tokenizer.add_tokens(["yes", "no"])
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }} {% endfor %}"
    labels = {"id2label": {0: "entailment", 1: "neutral"}, "pad_token_id": 0}
    config = hf.LlamaConfig(**text | labels | {"vocab_size": len(tokenizer)})
    auto = hf.AutoModelForCausalLM if kind is llm else hf.AutoModelForSequenceClassification
    architectures.with_seeded_weights(auto.from_config(config)).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    texts = [(gpu_check.prompt(n, n), "w1")[: 1 if kind is llm else 2] for n in (3, 9, 5)]
    expected = kind.load_scorer(judge_of(), tmp_path)(texts)
    with pretend() as gpus:
        assert kind.load_scorer(judge_of(device="auto"), tmp_path)(texts) == pytest.approx(expected)
    assert (len(set(expected)), gpus.peak[0] > 0) == (3, True)


@pytest.mark.parametrize(("count", "notes"), [(0, 0), (1, 1)])
def test_missing_recurrent_kernels_get_one_note_and_only_on_a_gpu(folder_of, capsys, count, notes):
    if importlib.util.find_spec("fla") and importlib.util.find_spec("causal_conv1d"):
        pytest.skip("the kernels are installed")
    logger, passed = logging.getLogger("transformers.integrations.hub_kernels"), []
    logger.warning_once.cache_clear()
    with pretend(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(logger, "handlers", [SimpleNamespace(level=0, handle=passed.append)])
        runner, images = (
            gpu_check.tiny_runner(folder_of(architectures.qwen3_5), count),
            views(1, 64),
        )
        gpu_check.answer(runner, [Request(view, "w1", Draws(2)) for view in images], images)
    assert (capsys.readouterr().err.count(kernels.NOTE), passed) == (notes, [])
