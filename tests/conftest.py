import os
from pathlib import Path

import pytest
from huggingface_hub import constants
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

REAL_DATA = os.environ.get("VLMCAL_DATA")
for variable in [name for name in os.environ if name.startswith("VLMCAL_")]:
    del os.environ[variable]  # no test may touch the user's own store or data

# Two workers share the cores, so a thread that spins while it waits takes time from the other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("set VLMCAL_DATA to a folder with vqa_rad, slake and vqa_med_2019")
    return Path(REAL_DATA).resolve()


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from tiny_model import save_tiny_smolvlm

    return save_tiny_smolvlm(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def hub():
    """The folder of a real model, downloaded on first use."""
    from vlmcal.models import snapshots

    return lambda model_id: snapshots.download(model_id, None, snapshots.EVERYTHING)


@pytest.fixture(scope="session")
def closed_run(tmp_path_factory, tiny_folder):
    """A finished study with draws on perturbed views, and calibration. Copy it to change it."""
    from project import closed_project

    project = closed_project(
        tmp_path_factory.mktemp("closed") / "project",
        tiny_folder,
        hallucination=["vase"],
        perturbation={"views": 1},
        calibration={"methods": ["platt"], "folds": 2},
        analyses=["overconfidence", "posthoc"],
    )
    project.first_run = project.run()
    return project


@pytest.fixture(scope="session")
def sealed_run(tmp_path_factory):
    """A finished, sealed study with heads and a judge. Copy it to change it."""
    from small_study import make_sealed_study

    return make_sealed_study(tmp_path_factory.mktemp("sealed") / "project")


@pytest.fixture(scope="session", autouse=True)
def no_store_in_the_users_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME") or constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tinted(tmp_path_factory, tiny_folder):
    """Photos that are reddish or not, and a decider for them in `decider`."""
    from project import invoke
    from tinted import write_photos

    folder = tmp_path_factory.mktemp("tinted")
    write_photos(folder, 120)
    flags = ["--question", "Is it <b>red</b>?", "--model", tiny_folder, "--dtype", "float32"]
    invoke("fit", folder / "labels.csv", *flags, "--out", folder / "decider")
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tiny_encoder import make_tiny_encoder

    return make_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def tinted_quick(tmp_path_factory, tiny_encoder):
    """Like `tinted`, with a decider on an encoder."""
    from project import invoke
    from tinted import write_photos

    folder = tmp_path_factory.mktemp("tinted")
    write_photos(folder, 120)
    flags = ["--question", "Is it <b>red</b>?", "--encoder", tiny_encoder]
    invoke("fit", folder / "labels.csv", *flags, "--out", folder / "decider")
    return folder


@pytest.fixture(autouse=True)
def no_plugin_outlives_its_test():
    from vlmcal import registry

    yield
    registry.load_files([], Path())
