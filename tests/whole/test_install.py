"""A wheel and a git URL, in a clean environment. Run with `make test-install`."""

import os
import subprocess
import sys
import venv

import pytest

from deposited import tables_of
from project import REPOSITORY

pytestmark = pytest.mark.install


def test_from_install_to_report(tmp_path):
    def run(program, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [tmp_path / "env/bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-5000:]
        return done.stdout

    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, REPOSITORY], check=True
    )
    venv.create(tmp_path / "env", with_pip=True)
    run(
        "pip",
        "install",
        "--no-compile",
        "--constraint",
        REPOSITORY / "envs/pins.txt",
        *tmp_path.glob("*.whl"),
    )
    run("vlmcal", "init", "mine")
    assert "Report: " in run("vlmcal", "run", "mine/study.yaml")
    assert "match their provenance" in run("vlmcal", "verify", "results/my-study")
    assert "outside git" in run("vlmcal", "why", "results/my-study/figures/reliability.png")
    assert "Nothing would run" in run("vlmcal", "plan", "mine/study.yaml", "--profile", "slurm")
    run("vlmcal", "export", "results/my-study", "--out", "deposit.zip")
    (tmp_path / "results").rename(tmp_path / "away")
    assert "The versions are the same." in run("vlmcal", "rebuild", "deposit.zip", "--out", "new")
    assert tables_of(tmp_path / "new") == tables_of(tmp_path / "away/my-study") != {}
    (tmp_path / "away").rename(tmp_path / "results")
    run("vlmcal", "init", "paper", "--study", "medical")
    assert "Qwen3-VL" in (tmp_path / "paper/study.yaml").read_text()

    run("pip", "install", "--force-reinstall", "--no-deps", f"git+{REPOSITORY.as_uri()}")
    run("vlmcal", "init", "again")
    assert "Report: " in run("vlmcal", "run", "again/study.yaml", "--config", "name=again")
