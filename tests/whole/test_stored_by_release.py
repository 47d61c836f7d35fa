"""What the released vlmcal stored opens whole, and what it offered is still there."""

import json
import shutil

import polars as pl
import pytest

import vlmcal
from interface import describe
from project import MODEL_RULES, Project, invoke
from released import FIRST, unpack
from small_study import kinds, verify, why
from synthetic import plan_of
from vlmcal.calibration.head import load_head
from vlmcal.calibration.setup import Setup
from vlmcal.data.folds import assign_folds
from vlmcal.decider.models import own_store
from vlmcal.decider.readings import readings_of
from vlmcal.digests import path_digest
from vlmcal.engine import shard
from vlmcal.planning.workload import Workload

INTERFACE = json.loads((FIRST / "interface.json").read_text())
CALIBRATED = "work/calibration/small.calibrated.parquet"


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """As it was released. Copy it to change it."""
    return Project(unpack(tmp_path_factory.mktemp("released")), HF_HUB_OFFLINE="1")


@pytest.fixture(scope="module")
def expected(kept):
    return json.loads((kept.folder / "expected.json").read_text())


@pytest.fixture
def project(kept, tmp_path, monkeypatch):
    """A decider names its model by a relative path, so the copy is the working directory."""
    project = kept.copy(tmp_path / "copy")
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    return project


@pytest.fixture(scope="module")
def upgraded(kept, tmp_path_factory):
    """Run by today's code up to the heads and the calibration, with one raw output to regain."""
    project = kept.copy(tmp_path_factory.mktemp("upgraded") / "project")
    min(project.folder.glob("results/store/verbalize/*.parquet")).unlink()
    project.run(CALIBRATED, "heads/small")
    return project


def status(project):
    return json.loads(invoke("protocol", "status", project.file, "--json").stdout)


def test_every_raw_output_is_found_and_every_request_has_its_record(project):
    plan = plan_of(project)
    assert {job.rule for job in plan.model_jobs} == MODEL_RULES - {"measure"}
    assert all(map(plan.is_finished, plan.model_jobs))
    assert {f"{job.digest}.prov.json" for job in plan.model_jobs} == project.model_sidecars().keys()
    for job in plan.model_jobs:
        plan.stored_output(job).unlink()
    assert [Workload(plan).missing(job) for job in plan.model_jobs] == [0] * len(plan.model_jobs)


def test_a_run_computes_no_request_and_no_verdict_again(kept, upgraded):
    for folder in ("records", "verdicts"):
        before, after = (p.folder / "results/store" / folder for p in (kept, upgraded))
        assert path_digest(after) == path_digest(before)
    assert not list(upgraded.folder.rglob("*.damaged"))
    before = kept.model_sidecars()
    (gathered,) = (job for name, job in upgraded.model_sidecars().items() if job != before[name])
    judged = why(upgraded.results / "work/judged.parquet")["jobs"][0]
    assert judged["id"] != why(kept.results / "work/judged.parquet")["id"]
    for job in (gathered, judged):
        assert job["requests"]["computed"] == 0 < job["requests"]["reused"]


def swap_rows(frame, *columns):
    return frame.filter(strategy="swap").select("item_id", *columns).sort("item_id").rows()


def test_a_locked_study_keeps_its_splits_and_the_groups_that_decide_its_folds(kept, upgraded):
    before, after = (swap_rows(p.scores(), "split", "group", "label") for p in (kept, upgraded))
    assert {split for _, split, _, _ in before} == {"dev", "test"}
    assert after == before


def test_the_same_units_fall_in_the_same_folds(kept, upgraded):
    """The release's calibration folds were of images, and so parted the photos of one group."""
    before, after = (pl.read_parquet(p.results / CALIBRATED) for p in (kept, upgraded))
    before = before.filter(strategy="swap")
    assert assign_folds(before["image_id"], 2, seed=42).tolist() == before["fold"].to_list()
    after = after.filter(strategy="swap")
    assert assign_folds(after["group"], 2, seed=42).tolist() == after["fold"].to_list()


def test_its_heads_open_and_are_those_that_the_same_folds_give_today(kept, upgraded):
    def head(project):
        folder = project.results / "heads/small/red/H-task"
        return load_head(folder, Setup(**json.loads((folder / "head.json").read_text())["setup"]))

    before, after = head(kept), head(upgraded)
    assert after.weights == pytest.approx(before.weights, abs=1e-4)
    assert after.intercept == pytest.approx(before.intercept, abs=1e-4)


def test_its_lock_is_valid_after_unsealing(project):
    found = status(project)
    assert [event["action"] for event in found["events"]] == ["lock", "amend", "unseal"]
    assert (found["state"], found["unrecorded"], found["since_unsealing"]) == ("unsealed", [], [])
    assert plan_of(project).protocol.standing("posthoc") == "pre-registered"


def test_its_lock_is_valid_while_sealed_and_still_holds(project):
    shutil.copy(project.folder / "sealed.lock.json", project.folder / "study.lock.json")
    shutil.rmtree(project.results)  # which has scored the test split
    assert (status(project)["state"], status(project)["unrecorded"]) == ("sealed", [])
    project.configure(bootstrap={"resamples": 5})
    assert "bootstrap.resamples" in invoke("plan", project.file, status=2).stderr


def test_its_results_are_whole_and_can_be_traced(project):
    """Code that has changed since makes them stale, and that is all that may be said of them."""
    faults = verify(project.results)
    gone = {name for name in faults if not (project.results / name).exists()}
    assert {kind for name, kind in kinds(faults).items() if name not in gone} <= {"stale"}
    assert "study" not in faults
    for name in ("figures/reliability.png", "tables/posthoc.csv", "heads/small/red/H-task"):
        found = why(project.results / name)
        assert (found["unchanged"], found["lost"]) == (True, [])
        assert any(line.startswith("model at revision") for line in found["summary"]["Models"])


def assert_same_decision(found, expected):
    for key, value in expected.items():
        if key == "tasks":
            for task, own in value.items():
                assert_same_decision(found["tasks"][task], own)
        else:
            assert found[key] == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("name", ["certified", "chained"])
def test_its_deciders_give_the_same_decisions(project, expected, name):
    decider = vlmcal.Decider.load(f"deciders/{name}")
    for number, decision in expected["decisions"][name].items():
        assert_same_decision(decider.decide(f"photos/{number}.png"), decision)


def test_its_readout_decider_reads_the_same_and_decides_the_same(project, expected):
    """Its slope of -13,879 turns a processor's last bit into 0.002, so each half stands alone."""
    decider = vlmcal.Decider.load("deciders/readout")
    asker = decider._reader.asker
    store = shard.ShardRun(
        asker.model, own_store(), lambda _: pytest.fail("a photo was read"), project.folder, None
    )
    for number, decision in expected["decisions"]["readout"].items():
        photo = project.folder / f"photos/{number}.png"
        asks = asker.asks(path_digest(photo), both_orders=True)
        then = readings_of(store.answer(asks, "reading the release's records"))
        assert decider.read(decider.prepare(photo)).logit == pytest.approx(then.logit, abs=1e-5)
        assert_same_decision(decider.judge(then, None), decision)


def test_fitting_again_reads_no_photo_again(project, monkeypatch):
    monkeypatch.setattr(shard, "open_runner", lambda *_: pytest.fail("the model was loaded"))
    flags = ["--question", "Is it red?", "--model", "model", "--dtype", "float32"]
    invoke("fit", "labels.csv", *flags, "--out", "again")
    assert (project.folder / "again/decider.json").exists()


def test_its_calibrators_give_the_same_confidences(kept, expected):
    assert {"platt", "isotonic", "hac_platt_confidence"} < expected["calibrated"].keys()
    for method, case in expected["calibrated"].items():
        pipeline = vlmcal.CalibrationPipeline.load(kept.folder / f"calibrators/{method}.json")
        found = pipeline.transform(case["confidences"], case["hallucination_scores"])
        assert found == pytest.approx(case["result"], abs=1e-12)


@pytest.fixture(scope="module")
def offered(kept):
    from vlmcal.decider.request_guard import Limits
    from vlmcal.decider.server import make_app

    decider = vlmcal.Decider.load(
        kept.folder / "deciders/certified", model=str(kept.folder / "model")
    )
    return describe(make_app(decider, Limits(None, 1000, 1)))


def test_each_export_takes_its_arguments_and_requires_no_other(offered):
    for name, before in INTERFACE["exports"].items():
        now = offered["exports"][name]
        by_position = [argument for argument in before if not argument.startswith("*")]
        assert now[: len(by_position)] == by_position, name
        added = {a.lstrip("*") for a in now} ^ {a.lstrip("*") for a in before}
        assert added <= {a.lstrip("*") for a in now if "=" in a}, name


def test_each_command_takes_its_flags_and_requires_no_other(offered):
    for name, before in INTERFACE["commands"].items():
        now = offered["commands"][name]
        assert {flag.rstrip("!") for flag in before} <= {flag.rstrip("!") for flag in now}, name
        assert {flag for flag in now if flag.endswith("!")} <= set(before), name


@pytest.mark.parametrize("part", ["study", "routes"])
def test_each_study_key_and_route_exists(offered, part):
    assert set(INTERFACE[part]) <= set(offered[part])


def test_each_rule_exists(project):
    listed = project.run("--list-rules").stdout
    assert set(INTERFACE["rules"]) <= {line.split()[0] for line in listed.splitlines() if line}
