"""The vllm backend's own logic and its failures, with a fake vLLM under the real worker."""

import json
import math
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from string import ascii_uppercase

import psutil
import pytest
from PIL import Image
from pydantic import ValidationError

import fake_vllm
from build_vllm_cpu import VLLM
from project import closed_project, invoke
from specs import spec_of
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.backend import open_runner
from vlmcal.engine.backends.vllm import environment, placement
from vlmcal.engine.backends.vllm.process import WorkerProcess
from vlmcal.engine.requests import Draws, Readout, Request, Trace, View
from vlmcal.errors import InputError
from vlmcal.models import hardware
from vlmcal.planning.environments import refuse_missing_environments
from vlmcal.planning.making import make_plan
from vlmcal.planning.resources import Resources
from vlmcal.study.loading import load_study
from vlmcal.study.schema import Study

VIEW, IMAGE = View("image", 640), Image.new("RGB", (40, 30), "red")
LETTERS = Request(VIEW, "Which?", Readout((("A",), ("B",))))
END = 49279  # SmolVLM's end of a reply


class Fake:
    def __init__(self, folder, model):
        self.folder, self.model = folder, model
        self.behave()

    def behave(self, **plan):
        (self.folder / "plan.json").write_text(json.dumps(plan))

    def calls(self, stage):
        return list(map(json.loads, (self.folder / f"{stage}.jsonl").read_text().splitlines()))

    def open(self, **keys):
        return open_runner(spec_of(id=str(self.model), backend="vllm", **keys), self.folder)

    def assert_nothing_is_left(self):
        (load,) = self.calls("load")
        wait_until(lambda: not any(map(is_running, load["pids"])))


@pytest.fixture(scope="module")
def fake_environment(tmp_path_factory):
    return fake_vllm.install(tmp_path_factory.mktemp("vllm"))


@pytest.fixture
def fake(fake_environment, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("VLMCAL_VLLM", str(fake_environment))
    monkeypatch.setenv("FAKE_VLLM", str(tmp_path))
    return Fake(tmp_path, tiny_folder)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def answer(runner, *requests):
    return runner.answer(list(requests), {VIEW: runner.look(IMAGE)})


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("SIGKILL", "was killed, most likely for lack of main memory"),
        ("SIGSEGV", r"crashed \(Segmentation fault"),
        ("exit", r"crashed \(exit status 3\)"),
        ("CUDA out of memory.", r"ran out of memory \(.*CUDA.*more or larger GPUs"),
        ("No available memory for the cache blocks.", "ran out of memory"),
        ("Unknown\narchitecture", r"failed \(RuntimeError: Unknown architecture\)"),
    ],
)
def test_a_failed_start_is_explained_and_leaves_no_process(fake, fault, said):
    fake.behave(load=fault)
    with pytest.raises(InputError, match=said):
        fake.open()
    fake.assert_nothing_is_left()


def test_a_start_that_hangs_is_stopped(fake):
    fake.behave(load="hang")
    with pytest.raises(InputError, match=r"no answer in 0.02 minutes.*settings.start_minutes"):
        fake.open(settings={"start_minutes": 0.02})


@pytest.mark.parametrize(
    ("fault", "minutes", "said"),
    [("hang", 0.005, "settings.batch_minutes"), ("SIGKILL", 5, "was killed")],
)
def test_a_worker_that_fails_in_a_batch_is_never_asked_again(fake, fault, minutes, said):
    runner = fake.open(settings={"batch_minutes": minutes})
    fake.behave(generate=fault)
    with pytest.raises(InputError, match=said):
        answer(runner, LETTERS)
    fake.assert_nothing_is_left()
    with pytest.raises(InputError, match="stopped after an earlier failure"):
        answer(runner, LETTERS)


def test_a_busy_worker_and_its_children_die_with_a_killed_parent(fake):
    fake.behave(load="hang")
    script = f"from {WorkerProcess.__module__} import WorkerProcess\n"
    script += "WorkerProcess('m').call('load', {}, minutes=10, setting='')"
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        noted = fake.folder / "load.jsonl"
        wait_until(lambda: noted.exists() and noted.read_text().endswith("\n"))
        assert all(map(is_running, fake.calls("load")[0]["pids"]))
        parent.kill()
    fake.assert_nothing_is_left()


def test_it_is_private_and_quiet_and_ends_with_its_runner(fake, monkeypatch, capfd):
    monkeypatch.setenv("VLLM_NO_USAGE_STATS", "0")
    monkeypatch.setenv("PYTHONPATH", "/ours")
    assert fake.open().facts["vllm"]["versions"]["vllm"] == fake_vllm.__version__
    fake.assert_nothing_is_left()
    own = fake.calls("load")[0]["env"]
    assert [own[k] for k in ("VLLM_NO_USAGE_STATS", "DO_NOT_TRACK", "HF_HUB_OFFLINE")] == ["1"] * 3
    assert (own["VLLM_HOST_IP"], "PYTHONPATH" in own) == ("127.0.0.1", False)
    printed = capfd.readouterr()
    assert (printed.out, "vLLM logs" in printed.err) == ("", True)


def test_many_views_go_in_one_call_with_n_draws_each(fake):
    requests = [Request(View(f"{n}", 640), "Why?", Draws(2, 20, 1.0)) for n in range(100)]
    answering = Answering(fake.open(), None)
    (views,) = answering.groups(Counter(request.view for request in requests), lambda _: IMAGE)
    (records,) = answering.batches(requests, views)
    (call,) = fake.calls("generate")
    assert [own["n"] for own in call["sampling"]] == [20] * 100
    assert len({own["seed"] for own in call["sampling"]}) == len(set(call["images"])) == 100
    assert {len(record["draws"]) for record in records.values()} == {20}


def test_an_option_sums_its_spellings_and_is_never_made_up(fake):
    runner = fake.open()
    assert answer(runner, LETTERS)[LETTERS]["option_logprobs"] == pytest.approx(
        [math.log(2 * math.exp(-3))] * 2
    )
    fake.behave(forgets_options=True)
    with pytest.raises(InputError, match="did not give the probability of every option"):
        answer(runner, LETTERS)


def test_a_reply_ends_at_its_stop_token_or_its_cap_and_nowhere_else(fake):
    runner, request = fake.open(), Request(VIEW, "Why?", Draws(3))
    for tokens, expected in {(40, 40, END): (2, -3.0), (40, 40, 40): (3, None)}.items():
        fake.behave(tokens=tokens)
        (draw,) = answer(runner, request)[request]["draws"]
        assert (len(draw["logprobs"]), draw["end_logprob"]) == expected
    fake.behave(tokens=[40, 40])
    with pytest.raises(InputError, match="short at 2 of 3 tokens"):
        answer(runner, request)


def test_what_vllm_would_do_otherwise_than_asked_is_refused(fake):
    runner = fake.open()
    with pytest.raises(InputError, match="another prompt than transformers"):
        runner.check(LETTERS, runner.look(IMAGE))  # the fake adds no tokens for the image
    with pytest.raises(InputError, match=r"not at 0\.001"):
        answer(runner, Request(VIEW, "Why?", Draws(3, 2, 0.001)))
    with pytest.raises(InputError, match="scores no given text"):
        answer(runner, Request(VIEW, "Why?", Trace(3, blind=True)))


def test_it_uses_all_the_gpus_of_its_job(fake):
    fake.behave(device="cuda", gpus=2)
    runner = fake.open(device="auto", dtype="bfloat16", settings={"memory_share": 0.8})
    given = fake.calls("load")[0]["arguments"]
    assert (given["tensor_parallel_size"], given["gpu_memory_utilization"]) == (2, 0.8)
    assert (given["enable_prefix_caching"], given["enforce_eager"]) == (True, False)
    assert (given["model"], given["dtype"]) == (str(fake.model), "bfloat16")
    assert (runner.facts["device"], runner.on_cpu) == ("cuda", False)


def test_26_options_are_read_though_vllm_lists_20_tokens_by_default(fake):
    request = Request(VIEW, "Which?", Readout(tuple((letter,) for letter in ascii_uppercase)))
    two_spellings = math.log(2) - 3
    found = answer(fake.open(), request)[request]["option_logprobs"]
    assert found == pytest.approx([two_spellings] * 26)


@pytest.mark.parametrize(
    ("heads", "shared", "needed_gb", "gpus", "expected"),
    [
        (64, 8, 77, 1, (1, 1)),
        (64, 8, 77, 4, (4, 1)),
        (28, 4, 20, 8, (4, 1)),
        (16, 2, 10, 4, (4, 1)),
        (9, 3, 5, 2, (1, 1)),
        (24, 3, 5, 2, (1, 1)),
        (64, 8, 150, 3, (2, 1)),
        (64, 8, 170, 3, (1, 3)),
        (64, 8, 400, 6, (2, 3)),
    ],
)
def test_the_split_divides_the_heads(heads, shared, needed_gb, gpus, expected, capsys):
    config = {"num_attention_heads": heads, "num_key_value_heads": shared}
    placed = placement.on_gpus(config, needed_gb, [78] * gpus)
    assert (placed["tensor_parallel_size"], placed["pipeline_parallel_size"]) == expected
    assert ("warning" in capsys.readouterr().err) == (math.prod(expected) < gpus)


def test_a_cpu_is_not_asked_for_a_longer_context_than_the_model_has():
    assert placement.on_cpu({"max_position_embeddings": 2048}, None)["max_model_len"] == 2048


@pytest.mark.parametrize(
    ("found", "wanted", "held", "said"),
    [
        ("", "auto", False, "can use no GPU"),
        ("cuda", "auto", False, "can use no GPU"),
        ("cpu", "cuda", False, "can use no GPU"),
        ("cpu", "auto", True, "can use no GPU"),
        ("cuda", "cpu", False, "GPUs only"),
    ],
)
def test_it_never_changes_device_in_silence(fake, monkeypatch, found, wanted, held, said):
    monkeypatch.setattr(hardware, "job_holds_gpus", lambda: held)
    fake.behave(device=found)
    with pytest.raises(InputError, match=said):
        fake.open(device=wanted)


def test_its_requests_have_their_own_keys_whatever_its_settings():
    key = LETTERS.key(spec_of(backend="vllm"))
    assert key != LETTERS.key(spec_of())
    assert key == LETTERS.key(spec_of(backend="vllm", settings={"compile": False}))


@pytest.mark.parametrize(
    ("model", "study", "said"),
    [
        ({}, {"hallucination": ["probe"]}, "no hidden states.*'probe'"),
        ({}, {"hallucination": ["image_contrast"]}, "scores no given text.*'image_contrast'"),
        ({}, {"heads": {"tasks": {"dent": {}}}}, "no hidden states.*'heads'"),
        ({"id": "Cloudflare/clef-flash"}, {}, "a publisher's readout"),
        ({"dtype": "nf4"}, {}, "takes no 'dtype: nf4'"),
        ({"device": "mps"}, {}, "takes no 'device: mps'"),
        ({"settings": {"memory_share": 2}}, {}, "memory_share"),
    ],
)
def test_the_study_file_refuses_what_it_cannot_do(model, study, said):
    models = {"m": {"id": "a/b", "backend": "vllm"} | model}
    with pytest.raises(ValidationError, match=said):
        Study(name="s", models=models, datasets={"d": {"path": "d.csv"}}, **study)


def plan_of(folder, model_folder, backend):
    models = {"m": {"id": str(model_folder), "backend": backend, "dtype": "bfloat16"}}
    project = closed_project(folder, model_folder, models=models)
    return make_plan(load_study(project.file, {}), project.file, project.results)


def test_it_is_given_the_gpus_of_our_engine_and_more_memory(tiny_folder, tmp_path):
    needs = []
    for backend in ("transformers", "vllm"):
        plan = plan_of(tmp_path / backend, tiny_folder, backend)
        needs.append(Resources(plan).need(plan.model_jobs[0].rule, plan.model_jobs[0].digest))
    assert needs[1].gpu_gb == needs[0].gpu_gb > 0
    assert needs[1].memory_gb > needs[0].memory_gb


def test_its_time_is_not_guessed_from_the_pace_of_another_backend(closed_run, tmp_path):
    project, paced = closed_run.copy(tmp_path / "copy"), {}
    for backend in ("transformers", "vllm"):
        models = {"tiny": project.study["models"]["tiny"] | {"backend": backend}}
        project.configure(models=models, seed=7)
        plan = make_plan(load_study(project.file, {}), project.file, project.results)
        job = next(job for job in plan.model_jobs if job.rule == "sample")
        paced[backend] = Resources(plan).workload.seconds(job)
    assert paced["transformers"] > 0
    assert paced["vllm"] is None


def test_a_missing_environment_is_refused_before_any_job(fake, tmp_path, monkeypatch):
    plan = plan_of(tmp_path / "study", fake.model, "vllm")
    refuse_missing_environments(plan)
    monkeypatch.setenv("VLMCAL_VLLM", str(tmp_path / "absent"))
    with pytest.raises(InputError, match=r"models.m: there is no .*'vlmcal setup vllm'"):
        refuse_missing_environments(plan)
    planned = invoke("plan", plan.file, "--results", plan.folder.parent)
    assert "a run would not start. models.m: there is no" in planned.stderr
    monkeypatch.setenv("VLMCAL_VLLM", "here")
    with pytest.raises(InputError, match="must be an absolute path"):
        refuse_missing_environments(plan)


def test_setup_marks_a_failed_install_and_can_be_run_again(tmp_path, monkeypatch):
    folder, failing = tmp_path / "new", [True]

    def run(command, check):
        if "venv" in command:
            return
        assert Path(command[-1]).read_text() == environment.REQUIREMENTS.read_text()
        if failing.pop():
            fake_vllm.install(folder)
            failing.append(False)
            raise subprocess.CalledProcessError(1, command)

    monkeypatch.setenv("VLMCAL_VLLM", str(folder))
    monkeypatch.setattr(environment.subprocess, "run", run)
    assert "could not be installed" in invoke("setup", "vllm", status=2).output
    with pytest.raises(InputError, match="not installed to its end"):
        environment.python()
    assert str(folder) in invoke("setup", "vllm").output
    assert environment.python() == folder / "bin/python"


def test_setup_leaves_alone_what_is_not_its_own(tmp_path, monkeypatch):
    (tmp_path / "thesis.tex").touch()
    monkeypatch.setenv("VLMCAL_VLLM", str(tmp_path))
    assert "was not made by this command" in invoke("setup", "vllm", status=2).output
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]
    assert "no environment of its own" in invoke("setup", "transformers", status=2).output
    assert "Did you mean 'vllm'" in invoke("setup", "vlm", status=2).output


def test_users_get_the_version_that_is_tested():
    assert VLLM.replace("-cpu", "") in environment.REQUIREMENTS.read_text().split()
