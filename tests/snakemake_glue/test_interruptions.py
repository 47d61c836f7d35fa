"""Runs that are killed, fill their disk or share a store all end with the same scores."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from batches import batches, stored_keys
from project import closed_project

pytestmark = pytest.mark.slow
QUESTIONS = 60
REQUESTS = 3 * QUESTIONS


def make(folder, tiny_folder, analyses=()):
    """Only a run that may be stopped after its requests needs an analysis."""
    sampling = {"n": 3, "max_tokens": 8}
    return closed_project(folder, tiny_folder, QUESTIONS, sampling=sampling, analyses=[*analyses])


def start(project):
    command = [Path(sys.executable).parent / "vlmcal", "run", "study.yaml"]
    environment = os.environ | project.environment
    return subprocess.Popen(command, cwd=project.folder, env=environment, start_new_session=True)


@pytest.fixture(scope="module")
def whole(tmp_path_factory, tiny_folder):
    project = make(tmp_path_factory.mktemp("whole"), tiny_folder, ["overconfidence"])
    started = time.monotonic()
    project.run()
    project.seconds = time.monotonic() - started
    return project


def assert_ends_like(whole, project, store):
    kept = batches(store)
    project.run()
    assert kept.keys() <= batches(store).keys()
    assert stored_keys(store) == stored_keys(whole.folder / "results/store")
    assert set(stored_keys(store).values()) == {1}
    assert project.scores().equals(whole.scores())
    assert project.vlmcal("verify", project.results).returncode == 0


@pytest.mark.parametrize("seed", range(10))
def test_kill_at_a_random_moment(whole, tmp_path, tiny_folder, seed):
    """Imports take most of a tiny run, so every other moment is chosen among its requests."""
    project, store, share = (
        make(tmp_path, tiny_folder, whole.study["analyses"] if seed % 2 else []),
        tmp_path / "results/store",
        random.Random(seed).random(),
    )
    with start(project) as run:
        if seed % 2:
            time.sleep(0.9 * share * whole.seconds)
        while not seed % 2 and len(batches(store)) < share * REQUESTS:
            assert run.poll() is None
            time.sleep(0.01)
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
    assert_ends_like(whole, project, store)


@pytest.fixture
def small_disk(tmp_path):
    def resize(kilobytes, *options):
        flags = ["-t", "tmpfs", "-o", ",".join([*options, f"size={kilobytes}k"])]
        return subprocess.run(["mount", *flags, "tmpfs", tmp_path / "results"]).returncode

    (tmp_path / "results").mkdir()
    if resize(1):
        pytest.skip("only root can mount a small disk")
    yield lambda kilobytes: resize(kilobytes, "remount")
    subprocess.run(["umount", "--lazy", tmp_path / "results"], check=True)


def test_a_full_disk(whole, tmp_path, tiny_folder, small_disk):
    project, store = make(tmp_path, tiny_folder), tmp_path / "results/store"
    small_disk(300)
    done = project.vlmcal("run", "study.yaml")
    assert done.returncode != 0
    assert "No space left on device. Make room" in done.stderr
    assert 0 < len(batches(store)) < REQUESTS
    small_disk(50_000)
    assert_ends_like(whole, project, store)


def test_two_runs_share_a_store(whole, tmp_path, tiny_folder):
    projects = [make(tmp_path / name, tiny_folder) for name in "ab"]
    for project in projects:
        project.environment["VLMCAL_STORE"] = str(tmp_path / "store")
    runs = [start(project) for project in projects]
    while not (projects[0].results / "origin.json").exists():
        assert runs[0].poll() is None
        time.sleep(0.05)
    intruder = projects[0].vlmcal("run", "study.yaml")
    assert (intruder.returncode, "another run is working" in intruder.stderr) == (2, True)
    assert [run.wait() for run in runs] == [0, 0]
    assert (
        stored_keys(tmp_path / "store").keys() == stored_keys(whole.folder / "results/store").keys()
    )
    for project in projects:
        assert project.scores().equals(whole.scores())
        assert project.vlmcal("verify", project.results).returncode == 0
