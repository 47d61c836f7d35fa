"""The choice of a device, on machines that a mock nvidia-smi describes."""

import os
from types import SimpleNamespace

import pytest
import torch

from specs import judge_of, spec_of
from vlmcal.engine import devices
from vlmcal.engine.backends.transformers import runner
from vlmcal.errors import InputError
from vlmcal.judging import llm, nli

CU130 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Describes a GPU. As on a real one, CUDA starts whenever the driver is new enough."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_GPUS", "SLURM_GPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CU130)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    def describe(name=None, driver="0", capability="0.0", cuda="13.0", starts=None, billions=8):
        old = f'case "$1" in *compute_cap*) exit 2;; esac; echo "{name}, {driver}"'
        script = old if float(driver[:3]) < 510 else f'echo "{name}, {driver}, {capability}"'
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script if name else 'exit 6'}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        starts = bool(cuda) and driver >= "580" if starts is None else starts
        major, minor = map(int, capability.split("."))
        gpu = SimpleNamespace(name=name, major=major, minor=minor)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(starts))
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: gpu)
        monkeypatch.setattr(devices, "parameters_in", lambda _: billions * 1e9)

    return describe


def chosen(device="auto"):
    return devices.choose_device(spec_of(device=device), None)


@pytest.mark.parametrize(
    ("gpu", "said"),
    [
        (("A100", "535.104.05", "8.0"), "driver 580 or newer.* 535.104.05. Install the cu126"),
        (("A100", "470.82", "8.0"), "driver 470.82. Have the driver updated"),
        (("B200", "570.86", "10.0"), "driver 570.86. Have the driver updated"),
        (("V100", "580.65", "7.0"), "capability 7.0.*no kernels.*Install the cu126"),
        (("V100", "535.54", "7.0"), "capability 7.0.*no kernels.*Install the cu126"),
        (("H100", "580.65", "9.0", None), "built without CUDA"),
        (("H100", "580.65", "9.0", "13.0", False), "cannot start CUDA"),
    ],
)
def test_an_unusable_gpu_is_explained_and_never_passed_over_in_silence(machine, capsys, gpu, said):
    machine(*gpu)
    for device in ("auto", "cuda"):
        with pytest.raises(InputError, match=said):
            chosen(device)
    assert (chosen("cpu"), capsys.readouterr().err) == ("cpu", "")
    machine(*gpu, billions=0.5)
    assert chosen() == "cpu"
    assert f"runs on the CPU. {devices.gpu_fault()}" in capsys.readouterr().err


@pytest.mark.parametrize("capability", ["7.5", "8.9", "9.0", "10.3", "13.0"])
def test_a_gpu_that_works_is_used(machine, capability):
    machine("GPU", "580.65", capability)
    assert (devices.gpu_fault(), chosen()) == (None, "cuda")


def test_no_gpu_or_a_hidden_one_is_no_fault(machine, monkeypatch, capsys):
    machine()
    assert chosen() == "cpu"
    machine("A100", "535.54", "8.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert (chosen(), capsys.readouterr().err) == ("cpu", "")


@pytest.mark.parametrize("variable", ["SLURM_GPUS", "SLURM_GPUS_ON_NODE"])
def test_a_large_model_does_not_sit_on_the_cpu_while_it_holds_a_gpu(machine, monkeypatch, variable):
    machine()
    monkeypatch.setenv(variable, "1")
    with pytest.raises(InputError, match="holds a GPU, but nvidia-smi lists none"):
        chosen()


def test_judges_and_released_models_are_held_to_the_same_rule(machine, tmp_path, monkeypatch):
    machine("A100", "535.54", "8.0")
    for judge in (llm, nli):
        with pytest.raises(InputError, match="cu126"):
            judge.load_scorer(judge_of(device="auto"), tmp_path)
    monkeypatch.setattr(runner, "model_folder", lambda *_: tmp_path)
    with pytest.raises(InputError, match="cu126"):
        runner.load(spec_of(device="auto", release="clef"), tmp_path)
