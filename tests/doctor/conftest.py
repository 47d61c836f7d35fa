from functools import partial

import pytest

from vlmcal.doctor import examination, trial


@pytest.fixture
def in_process(monkeypatch):
    """Trials run in the test's process, which spares importing torch again, and sees its mocks."""

    def run_here(attempts, minutes):
        for attempt in attempts:
            trial.main(attempt.file)

    monkeypatch.setattr(examination, "run_here", run_here)


@pytest.fixture
def project(tmp_path, tiny_folder):
    from project import closed_project

    return closed_project(tmp_path / "project", tiny_folder)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    from mock_nodes import write_programs

    write = partial(write_programs, tmp_path / "programs")
    return lambda **scripts: monkeypatch.setenv("PATH", write(**scripts))
