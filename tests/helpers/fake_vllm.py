"""Stands in for vLLM under the real worker, to fail on demand and to pretend to have GPUs.

`install` copies this file into a bare environment. $FAKE_VLLM names a folder whose `plan.json`
says how to behave, and in which each call is noted.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path
from types import SimpleNamespace

import PIL

__version__ = "0.0.fake"
PLATFORMS = """
from types import SimpleNamespace
from vllm import plan
current_platform = SimpleNamespace(device_type=plan().get("device", "cpu"))
"""
TORCH = """
from types import SimpleNamespace
from vllm import __version__, plan
cuda = SimpleNamespace(
    device_count=lambda: plan().get("gpus", 0),
    get_device_properties=lambda _: SimpleNamespace(name="Pretend 80", total_memory=85e9),
)
"""


def install(folder):
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/*/site-packages")
    (site / "vllm").mkdir()
    shutil.copy(__file__, site / "vllm/__init__.py")
    (site / "vllm/platforms.py").write_text(PLATFORMS)
    (site / "torch.py").write_text(TORCH)
    (site / "transformers.py").write_text("from vllm import __version__")
    (site / "PIL").symlink_to(Path(PIL.__file__).parent)
    return folder


def plan():
    return json.loads((Path(os.environ["FAKE_VLLM"]) / "plan.json").read_text())


def _reach(stage, **noted):
    with (Path(os.environ["FAKE_VLLM"]) / f"{stage}.jsonl").open("a") as file:
        print(json.dumps(noted), file=file)
    fault = plan().get(stage)
    if fault == "hang":
        time.sleep(600)
    elif fault == "exit":
        os._exit(3)
    elif fault in ("SIGKILL", "SIGSEGV"):
        os.kill(os.getpid(), getattr(signal, fault))
    elif fault:
        raise RuntimeError(fault)


class SamplingParams(SimpleNamespace):
    n, logprob_token_ids = 1, ()


class LLM:
    def __init__(self, **arguments):
        print("vLLM logs to its standard output")
        self._max_logprobs = arguments.get("max_logprobs", 20)
        # Like a process that holds a second GPU, it keeps the connection open and ignores SIGTERM.
        helper = subprocess.Popen(
            "trap '' TERM; exec sleep 600", shell=True, pass_fds=[int(sys.argv[1])]
        )
        _reach("load", arguments=arguments, pids=[os.getpid(), helper.pid], env=dict(os.environ))

    def generate(self, prompts, sampling, use_tqdm):
        names = [prompt["multi_modal_uuids"]["image"][0] for prompt in prompts]
        _reach("generate", sampling=[vars(own) for own in sampling], images=names)
        if max(own.logprobs for own in sampling) > self._max_logprobs:
            raise ValueError("Requested sample logprobs are greater than max allowed")
        return [
            SimpleNamespace(
                prompt_token_ids=prompt["prompt_token_ids"],
                outputs=[_reply(own, index) for index in range(own.n)],
            )
            for prompt, own in zip(prompts, sampling, strict=True)
        ]


def _reply(sampling, index):
    tokens = plan().get("tokens", [40] * sampling.max_tokens)[: sampling.max_tokens]
    asked = () if plan().get("forgets_options") else sampling.logprob_token_ids
    steps = [{own: SimpleNamespace(logprob=-3.0) for own in (token, *asked)} for token in tokens]
    return SimpleNamespace(index=index, token_ids=tokens, logprobs=steps)
