"""`vlmcal plan` before anything is downloaded, and how far its estimates hold."""

import json

import pytest

from mock_hub import DESCRIPTIONS, mock_hub
from project import REPOSITORY, Project, invoke
from synthetic import plan_of
from vlmcal import registry
from vlmcal.data import downloads, room
from vlmcal.data.datasets import count_items, load_items
from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.planning.estimates import disk_needs, gpu_hours
from vlmcal.planning.stand_ins import stand_in_items
from vlmcal.planning.workload import Workload
from vlmcal.study.loading import load_study

MEDICAL = REPOSITORY / "studies" / "medical.yaml"


def test_the_medical_study_is_planned_on_a_fresh_site_offline(tmp_path):
    places = {"VLMCAL_DATA": str(tmp_path / "data"), "HF_HOME": str(tmp_path / "hub")}
    site = Project(tmp_path, HF_HUB_OFFLINE="1", **places)
    done = site.vlmcal("plan", MEDICAL, "--profile", "slurm")
    assert done.returncode == 0, done.stderr
    # 8 models x 2,012 questions x 20 requests; 8 models x 4 shards; 131B weights of 2 bytes.
    assert "321920 requests to compute. Device hours: 24 (estimate)." in done.stdout
    assert "Jobs that load a vision model: about 32." in done.stdout
    for words in (
        "Jobs (estimates)",
        "Downloads (estimates): at least 262 GB",
        "Disk (estimates)",
        "with 640-pixel images and 288 loads. It is not measured",
        "Not known: the items of vqa_rad, slake, vqa_med_2019",
        "Not known: the size of Qwen/Qwen3-4B-Instruct-2507",
        "Not known: the judge's hours",
    ):
        assert words in done.stdout
    assert [file.name for file in tmp_path.iterdir()] == ["results"]


@pytest.fixture
def fresh(tmp_path):
    project = Project(tmp_path)
    project.configure(
        name="fresh",
        models={"large": {"id": "lab/large"}},
        datasets={"rad": {"format": "vqa_rad", "path": "rad", "download": True}},
        strategies=["swap"],
        hallucination=[],
        analyses=["overconfidence"],
    )
    return project


def test_sizes_come_from_the_hub_and_nothing_is_downloaded(fresh, tmp_path):
    with mock_hub(tmp_path / "cache") as hub:
        hub.models["lab/large"] = DESCRIPTIONS | {"model.safetensors": b"", "model.bin": b"other"}
        hub.claimed_sizes["model.safetensors"], hub.parameters["lab/large"] = 96 * 10**9, 48 * 10**9
        flags = ["--results", tmp_path / "results", "--profile", "slurm", "--json"]
        found = json.loads(invoke("plan", fresh.file, *flags).stdout)
    assert (hub.fetched, (tmp_path / "cache").exists(), (tmp_path / "rad").exists()) == ([], 0, 0)
    estimates, weights = found["estimates"], 96 * 10**9 + sum(map(len, DESCRIPTIONS.values()))
    sizes = {own["name"]: own["bytes"] for own in estimates["downloads"]}
    assert sizes == {"rad": 1_419_295 + 16_500_000, "lab/large": weights}
    assert {own["name"]: own["bytes"] for own in estimates["disk"]}["model cache"] == weights
    assert (estimates["datasets"], found["model_loads"]) == (["rad"], 1)

    # The released keys hold only what was timed. Each of 251 questions is asked in two orders.
    (job,) = (job for job in found["jobs"] if "model" in job)
    assert (found["device_hours"], found["untimed_requests"], job["device_hours"]) == (0, 502, None)
    assert job["resources"]["gpu"] == 2
    seconds = 502 * 0.138 * (0.5 + 48 / 16) + 48 * 3.96
    assert estimates["gpu_hours"] == pytest.approx(2 * seconds / 3600)


def test_hours_for_h100s_are_not_passed_off_as_a_laptops(fresh, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with mock_hub(tmp_path / "cache"):
        printed = invoke("plan", fresh.file, "--results", tmp_path / "results").stdout
    assert "Not known: the hours on this machine, which has no NVIDIA GPU" in printed
    assert "Not known: the parameters of large, which count as 8B" in printed


@pytest.mark.parametrize("dataset", [{"format": "vqa_rad"}, {"download": True}])
def test_missing_data_that_no_run_would_download_is_an_error(fresh, tmp_path, dataset):
    fresh.configure(datasets={"rad": {"path": "rad", **dataset}})
    refused = invoke("plan", fresh.file, "--results", tmp_path / "results", status=2)
    assert "datasets.rad: no data at" in refused.stderr


def test_the_rates_give_back_the_calculation_that_they_come_from():
    models = [(size, 2 if size == 38 else 1) for size in (2, 8, 32, 2, 8, 38, 7, 34)]
    work, loads = (
        sum(gpu_hours(size, gpus, *counts) for size, gpus in models)
        for counts in ((40_240, 0), (0, 288 / 8))
    )
    assert (round(work, 1), round(loads, 1)) == (23.2, 6.7)


def test_stand_ins_have_the_counts_of_the_real_data(real_data):
    study = load_study(MEDICAL)
    for name, dataset in study.datasets.items():
        real = load_items(study.spec_of(name), real_data / dataset.path, DigestMemo())
        stand_ins = stand_in_items(study.spec_of(name))
        assert count_items(stand_ins) == count_items(real)
        assert set(stand_ins["split"]) == set(real["split"])


def test_stand_ins_are_cut_as_the_study_says():
    study = load_study(MEDICAL, {"datasets": {"vqa_med_2019": {"max_images": 30}}})
    assert stand_in_items(study.spec_of("vqa_med_2019")).height == 30


def test_the_estimate_of_files_covers_a_real_run(closed_run, tmp_path, monkeypatch):
    monkeypatch.setenv("VLMCAL_STORE", str(tmp_path / "empty"))
    plan = plan_of(closed_run)
    files = {place.name: place.files for place in disk_needs(plan, Workload(plan), [])}
    for name, folder in (("store", "store"), ("results", "tiny")):
        made = len(list((closed_run.folder / "results" / folder).rglob("*")))
        assert 0.8 * made < files[name] < 2 * made, (name, made)


def test_data_is_not_downloaded_to_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(room, "room_in", lambda _: room.Room(0, 10**6, None))
    parts = [part._replace(url="http://127.0.0.1:0") for part in registry.format["slake"].downloads]
    with pytest.raises(InputError, match=r"would take 426 MB, and .* has 1 MB free.*\$VLMCAL_DATA"):
        downloads.download_dataset(parts, tmp_path / "slake")
