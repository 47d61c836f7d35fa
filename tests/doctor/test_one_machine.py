"""`vlmcal doctor` without a cluster, with a fault planted for each check."""

import json
import shutil
import sys
from types import ModuleType, SimpleNamespace

import pytest
import torch

from mock_hub import COMMIT, DESCRIPTIONS, mock_hub
from mock_server import mock_server
from patient import examine
from project import Project, invoke
from synthetic import stand_in_model
from vlmcal.data.room import Room
from vlmcal.doctor import disk
from vlmcal.models import hardware

PLUGIN = """
import os, time
import vlmcal

@vlmcal.register.backend("odd")
class Odd(vlmcal.Backend):
    def generate(self, call):
        {body}
"""


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def hub(tmp_path):
    with mock_hub(tmp_path / "cache") as hub:
        yield hub


@pytest.fixture
def gpu(programs, monkeypatch):
    """A driver that lists one GPU, which this CUDA 13 build of torch has not started."""

    def install(name, driver, capability, free_mib):
        answers = {"name*": f"{name}, {driver}, {capability}", "memory*": f"{free_mib} MiB"}
        cases = " ".join(f"*={asked}) echo '{said}';;" for asked, said in answers.items())
        programs(**{"nvidia-smi": f'case "$1" in {cases} esac'})
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90"])
        hardware._cuda_capability.cache_clear()

    yield install
    hardware._cuda_capability.cache_clear()


def test_a_sound_study_passes_and_leaves_no_work_behind(project):
    done = invoke("doctor", project.file, "--results", project.folder / "results")
    assert "ok          request, tiny: it answered on " in done.stdout
    assert done.stdout.endswith("All 10 checks passed.\n")
    assert {file.name for file in files_in(project.folder / "results")} <= {"memo.json"}


def test_a_sealed_study_and_its_store_are_left_as_they_are(sealed_run, tmp_path, in_process):
    project = sealed_run.copy(tmp_path / "copy")
    before = files_in(project.folder)
    report = examine(project)
    assert {"request (judge)", "weights (judge)", "memory (judge)"} <= report.of("ok").keys()
    assert "passed" in report.summary
    changed = files_in(project.folder).items() ^ before.items()
    assert {file.name for file, _ in changed} <= {"memo.json"}


def test_every_fault_is_named_at_once(project, tmp_path, in_process, monkeypatch):
    stand_in_model(tmp_path / "broken")
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    tiny = project.study["models"]["tiny"]
    models = {"lost": {"id": "./lost"}, "broken": {"id": str(tmp_path / "broken")}}
    project.configure(
        models={"tiny": tiny, "small": tiny | {"dtype": "nf4"}, **models},
        datasets={"mine": {"path": "itmes.csv"}},
    )
    report = examine(project)
    faults = report.of("fault")
    assert faults.keys() == {"study tiny", "weights lost", "request broken", "packages small"}
    assert "no data at" in faults["study tiny"]
    assert "could not be loaded" in faults["request broken"]
    assert "pip install '.[nf4]'" in faults["packages small"]
    assert "request tiny" in report.of("ok")
    assert {"request lost", "request small", "disk store"} <= report.of("not checked").keys()


def test_a_study_that_cannot_be_planned_passes_nothing_that_rests_on_the_plan(project):
    project.configure(heads={"tasks": {"dent": {}}})
    report = examine(project)
    assert "no yes/no item has the family 'dent'" in report.of("fault")["study tiny"]
    assert {"request all", "disk all", "driver all"} <= report.of("not checked").keys()


def test_a_fresh_site_gets_no_weights_and_no_all_clear(project, hub, tmp_path, in_process):
    weights = {"model.safetensors": b"weights"}
    hub.models = dict.fromkeys(["lab/open", "lab/gated"], DESCRIPTIONS | weights)
    hub.models["lab/pickled"], hub.gated = DESCRIPTIONS | {"model.bin": b""}, {"lab/gated"}
    rad = {"format": "vqa_rad", "path": "rad", "download": True}
    project.configure(
        models={"open": {"id": "lab/open"}}, datasets={"rad": rad}, strategies=["swap"]
    )
    report = examine(project)
    assert report.summary == "No fault so far, but 3 checks could not be made, and may hide more."
    assert report.of("not checked").keys() == {"data rad", "memory open", "request open"}
    assert "--download" in report.of("not checked")["request open"]

    project.configure(models={n: {"id": f"lab/{n}"} for n in ("gated", "absent", "pickled")})
    faults = examine(project).of("fault")
    assert "is gated. Accept its terms" in faults.pop("weights gated")
    assert "Check the spelling" in faults.pop("weights absent")
    assert "no safetensors weights" in faults.pop("weights pickled")
    assert (faults, set(hub.fetched) - set(DESCRIPTIONS)) == ({}, set())
    assert not any((tmp_path / "cache").glob("*/refs/*"))


def test_download_fetches_and_pins_what_is_then_tried(project, hub, tiny_folder, in_process):
    hub.models["lab/tiny"] = {file.name: file.read_bytes() for file in tiny_folder.iterdir()}
    project.configure(models={"tiny": {"id": "lab/tiny", "dtype": "float32"}})
    assert "passed" in examine(project, "--download").summary
    pins = json.loads((project.results / "pins.json").read_text())
    assert pins["revisions"] == {"lab/tiny@main": COMMIT}


def test_a_newer_commit_on_the_hub_is_a_warning_that_moves_nothing(
    project, hub, tiny_folder, tmp_path, in_process
):
    repository = tmp_path / "cache" / "models--lab--tiny"
    shutil.copytree(tiny_folder, repository / "snapshots" / ("1" * 40))
    hub.models["lab/tiny"] = DESCRIPTIONS | {"model.safetensors": b"new"}
    project.configure(models={"tiny": {"id": "lab/tiny", "dtype": "float32"}})
    before = files_in(repository)
    assert f"'revision: {'1' * 40}'" in examine(project).of("warning")["weights tiny"]
    assert files_in(repository) == before


def test_a_publishers_code_needs_consent(project, tiny_folder, in_process):
    project.configure(models={"tiny": {"id": str(tiny_folder), "release": "clef"}})
    report = examine(project)
    assert "'trust_code: true'" in report.of("fault")["weights tiny"]
    assert "request tiny" in report.of("not checked")


@pytest.mark.parametrize(
    ("room", "status", "words"),
    [
        (Room(0, 10**6, None), "fault", "has 1 MB free, and needs about"),
        (Room(0, 10**12, 100), "fault", "has 100 inodes free"),
        (Room(0, None, None), "not checked", "does not say how much is free"),
    ],
)
def test_a_full_disk(project, in_process, monkeypatch, room, status, words):
    monkeypatch.setattr(disk, "room_in", lambda _: room)
    found = examine(project).of(status)
    assert (found.keys(), words in found["disk store"]) == ({"disk store", "disk results"}, True)


def test_a_cache_too_small_and_a_store_that_cannot_be_made(project, hub, in_process, monkeypatch):
    hub.models["lab/huge"] = DESCRIPTIONS | {"model.safetensors": b""}
    hub.claimed_sizes["model.safetensors"], hub.parameters["lab/huge"] = 10**17, 10**13
    project.configure(models={"huge": {"id": "lab/huge"}})
    monkeypatch.setenv("VLMCAL_STORE", str(project.file / "store"))
    faults = examine(project).of("fault")
    assert "$HF_HOME" in faults["disk model cache"]
    assert "cannot write in" in faults["disk store"]
    assert "Use a larger machine" in faults["memory huge"]


@pytest.mark.parametrize(
    ("card", "words"),
    [(("A100", "550.54", 8.0), "needs driver 580"), (("V100", "580.65", 7.0), "capability 7.0")],
)
def test_a_gpu_that_this_torch_cannot_use(project, gpu, in_process, card, words):
    gpu(*card, 40_000)
    (fault,) = examine(project).of("fault").items()
    assert (fault[0], words in fault[1], "cu126" in fault[1]) == ("driver this machine", True, True)


def test_gpu_memory_is_held_against_each_model_and_the_judge(project, hub, gpu, in_process):
    gpu("T4", "580.65", 7.5, 15_000)
    for name, billions in {"small": 2, "large": 32, "judge": 14}.items():
        hub.models[f"lab/{name}"] = DESCRIPTIONS | {"model.safetensors": b""}
        hub.parameters[f"lab/{name}"] = billions * 10**9
    with (project.folder / "items.csv").open("a") as table:
        table.write("0.png,What is it?,noise\n")
    project.configure(
        models={"small": {"id": "lab/small", "dtype": "bfloat16"}, "large": {"id": "lab/large"}},
        judge={"kind": "llm", "id": "lab/judge"},
    )
    report = examine(project)
    # 1.1 x 2 bytes x 32B + 4 GB, and 15,000 MiB
    assert "needs about 74 GB, and 1 GPU(s) have 16 GB free" in report.of("fault")["memory large"]
    assert "needs about 35 GB" in report.of("fault")["memory (judge)"]
    assert "T4 has no bfloat16" in report.of("warning")["memory small"]


def test_a_working_gpu_is_asked_itself(project, hub, in_process, monkeypatch):
    hub.models["lab/mid"] = DESCRIPTIONS | {"model.safetensors": b""}
    project.configure(models={"mid": {"id": "lab/mid", "size": "32B", "dtype": "bfloat16"}})
    card, computed = SimpleNamespace(name="A100", major=8, minor=0), []
    answers = {"is_available": True, "device_count": 2, "get_device_name": "A100"}
    answers |= {"get_device_properties": card, "mem_get_info": (40e9, 42e9)}
    for name, answer in (answers | {"get_arch_list": ["sm_80"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch, "ones", lambda n, device: computed.append(device) or torch.zeros(n))
    passed = examine(project).of("ok")
    assert "needs about 74 GB, and 2 GPU(s) have 80 GB free" in passed["memory mid"]
    assert ("A100" in passed["driver this machine"], computed) == (True, ["cuda:0", "cuda:1"])


def test_kernels_and_tokenizers_are_told_from_the_small_files(
    project, hub, gpu, in_process, monkeypatch
):
    files = DESCRIPTIONS | {"model.safetensors": b"", "tokenizer_config.json": b'{"a": 1}'}
    hub.models["lab/yi"] = files | {"tokenizer.model": b""}
    recurrent = b'{"text_config": {"layer_types": ["linear_attention"]}}'
    hub.models["lab/qwen"] = files | {"config.json": recurrent, "tokenizer.json": b"{}"}
    project.configure(models={name: {"id": f"lab/{name}"} for name in ("yi", "qwen")})
    for module in ("fla", "causal_conv1d", "sentencepiece", "google.protobuf"):
        monkeypatch.setitem(sys.modules, module, None)
    on_cpu = examine(project).of("fault")
    assert on_cpu.keys() == {"packages yi"}
    assert all(f"pip install {n}" in on_cpu["packages yi"] for n in ("sentencepiece", "protobuf"))

    gpu("H100", "580.65", 9.0, 81_000)
    said = examine(project).of("fault")["packages qwen"]
    assert ("flash-linear-attention" in said, "causal-conv1d" in said) == (True, True)
    for module in ("fla", "causal_conv1d"):
        monkeypatch.setitem(sys.modules, module, ModuleType(module))
    assert "packages qwen" in examine(project).of("ok")


@pytest.mark.parametrize(
    ("backend", "remedy"), [("mlx", "pip install '.[mlx]'"), ("vllm", "vlmcal setup vllm")]
)
def test_a_backend_says_what_it_lacks(
    project, tiny_folder, in_process, monkeypatch, backend, remedy
):
    monkeypatch.setitem(sys.modules, "mlx_vlm", None)
    monkeypatch.setenv("VLMCAL_VLLM", str(project.folder / "nowhere"))
    project.configure(models={"tiny": {"id": str(tiny_folder), "backend": backend}})
    report = examine(project)
    assert remedy in report.of("fault")["packages tiny"]
    assert "request tiny" in report.of("not checked")


def test_a_server_is_shown_only_a_blank_image_and_needs_its_key(project, in_process, monkeypatch):
    with mock_server() as server:
        address = {"base_url": server.base_url, "api_key_env": "LAB_KEY"}
        project.configure(models={"hosted": {"id": "m", "backend": "openai", "server": address}})
        server.faults.append((401, {}, "no key"))
        faults = examine(project).of("fault")
        assert "$LAB_KEY is not set" in faults["key hosted"]
        assert "answered 401" in faults["request hosted"]
        monkeypatch.setenv("LAB_KEY", "a-key-for-the-test")
        report = examine(project)
    assert "passed" in report.summary
    assert "a-key-for-the-test" not in str(report.checks)
    asked = [call["messages"][0]["content"] for call in server.calls]
    assert all("Is it grey?" in text["text"] for _, text in asked)
    assert len({picture["image_url"]["url"] for picture, _ in asked}) == 1


@pytest.mark.parametrize(
    ("body", "minutes", "status", "words"),
    [
        ("os.kill(os.getpid(), 9)", 5, "fault", "status -9, perhaps for lack of memory"),
        ("time.sleep(600)", 0.01, "not checked", "stopped after 0.01 minutes"),
    ],
)
def test_a_model_that_dies_or_hangs(project: Project, body, minutes, status, words):
    (project.folder / "odd.py").write_text(PLUGIN.format(body=body))
    models = {"odd": {"id": "any", "backend": "odd"}}
    project.configure(plugins=["odd.py"], models=models, strategies=["sampling"])
    assert words in examine(project, "--wait", minutes).of(status)["request odd"]


def test_flags_that_the_checks_do_not_follow_are_named(project, in_process):
    assert examine(project, "--sdm", "conda").of("not checked").keys() == {"flags --sdm"}
