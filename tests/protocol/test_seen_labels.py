"""A label that a run has used is never sealed or pre-registered again."""

import json
import os
import shutil

import polars as pl
import pytest

from locking import HEADER, make_study, registry, rows, run, scores_of, standing, start_run
from project import Project, invoke, write_table
from synthetic import plan_of
from vlmcal.errors import InputError
from vlmcal.stages.score import record_as_seen

SEEN = "labels have been seen"
HALVES = {"dev": 0.5, "test": 0.5}


@pytest.fixture
def project(tmp_path):
    return make_study(tmp_path, heads=None, analyses=None)


def read_from(project, path="cars.csv", name="cars", **keys):
    project.configure(datasets={name: {"path": path, **keys}})


def pilot(project):
    """Score every item with no split, and then ask for one."""
    read_from(project)
    run(project)
    read_from(project, split=HALVES)


def copy_of(project, **keys):
    copy = Project(project.folder)
    copy.file = project.folder / "copy.yaml"
    copy.configure(**project.study | keys)
    return copy


def status(project):
    arguments = [project.file, "--results", project.folder / "results", "--json"]
    return json.loads(invoke("protocol", "status", *arguments).stdout)


def rename_everything(project):
    (project.folder / "cars.csv").rename(project.folder / "autos.csv")
    read_from(project, "autos.csv", "autos", split=HALVES)
    project.configure(name="fresh", seed=7)


def keep_only(kept):
    def slip(project):
        for place in {"results/cars", "results/store", ".vlmcal-seen"} - {kept}:
            shutil.rmtree(project.folder / place)
        if kept == "results/cars":
            (project.results / "scores.parquet").unlink()
            project.results.rename(project.folder / "results/old")

    return slip


def reword(project, opposite=False):
    flipped = {"yes": "no", "no": "yes"} if opposite else {}
    table = [(i, q, flipped.get(a, a), *rest) for i, q, a, *rest in rows("A dent?", "Any rust?")]
    write_table(project.folder / "cars.csv", table, HEADER)


@pytest.mark.parametrize(
    "slip",
    [
        lambda project: None,
        rename_everything,
        keep_only("results/cars"),
        keep_only("results/store"),
        keep_only(".vlmcal-seen"),
        reword,
        lambda project: reword(project, opposite=True),
    ],
)
def test_what_a_pilot_scored_cannot_be_locked_as_a_test_split(project, slip):
    pilot(project)
    slip(project)
    arguments = [project.file, "--results", project.folder / "results"]
    refused = invoke("protocol", "lock", *arguments, status=2)
    assert SEEN in refused.stderr
    assert "the study 'cars' scored" in refused.stderr
    assert not (project.folder / "study.lock.json").exists()


def test_another_question_about_the_same_photos_can_be_locked(project):
    write_table(project.folder / "cars.csv", rows()[::2], HEADER)
    pilot(project)
    write_table(project.folder / "cars.csv", rows()[1::2], HEADER)
    registry(project).lock()
    run(project)
    registry(project).unseal()
    run(project)
    assert standing(project) == "pre-registered"


def test_results_from_before_the_record_count_even_after_they_are_deleted(project):
    read_from(project)
    project.results.mkdir(parents=True)
    scores_of(plan_of(project)).write_parquet(project.results / "scores.parquet")
    rename_everything(project)
    for _ in range(2):
        with pytest.raises(InputError, match=SEEN):
            registry(project).lock()
        shutil.rmtree(project.folder / "results", ignore_errors=True)


def test_a_run_records_the_older_scores_that_it_replaces(project):
    read_from(project)
    project.results.mkdir(parents=True)
    scores_of(plan_of(project)).write_parquet(project.results / "scores.parquet")
    read_from(project, max_images=1)
    run(project)
    read_from(project, split=HALVES)
    with pytest.raises(InputError, match="scored 28 of the 28 test items"):
        registry(project).lock()


@pytest.mark.parametrize("fitted", ["dev", "train"])
def test_no_amendment_moves_a_scored_item_into_the_test_split(project, fitted):
    read_from(project, split={fitted: 0.5, "test": 0.5})
    registry(project).lock()
    project.configure(seed=1)
    registry(project).amend("Nothing has been scored yet.")
    run(project)
    project.configure(seed=2)
    with pytest.raises(InputError, match=SEEN):
        registry(project).amend("Another seed.")
    project.configure(seed=1, margins={"auroc": 0.03})
    registry(project).amend("This moves no item.")
    assert status(project)["state"] == "sealed"


def test_labels_that_wait_for_review_count_as_seen(project):
    read_from(project)
    plan = start_run(project)
    waiting = {"label": pl.lit(None, pl.Boolean), "label_source": pl.lit("pending")}
    record_as_seen(scores_of(plan).with_columns(**waiting), plan.folder, plan.site)
    read_from(project, split=HALVES)
    with pytest.raises(InputError, match=SEEN):
        registry(project).lock()


@pytest.mark.parametrize("lost", [None, "results", "study.lock.json", "both copies of the lock"])
def test_the_seal_holds_for_a_copy_of_the_study_file(project, lost):
    registry(project).lock()
    run(project)
    if lost == "results":
        shutil.rmtree(project.folder / "results")
    elif lost:
        (project.folder / "study.lock.json").unlink()
    if lost == "both copies of the lock":
        (project.results / "protocol/lock.json").unlink()
    with pytest.raises(InputError, match=r"copy\.yaml has no lock, but .* is sealed"):
        start_run(copy_of(project))


def test_a_copy_that_names_the_lock_runs_sealed(project):
    registry(project).lock()
    assert start_run(copy_of(project, protocol={"lock": "study.lock.json"})).protocol.sealed


def test_a_look_under_another_name_breaks_the_seal_for_good(project):
    registry(project).lock()
    run(copy_of(project, name="look"))
    assert (status(project)["state"], status(project)["sealed"]) == ("broken", False)
    with pytest.raises(InputError, match=SEEN):
        start_run(project)
    assert "cannot be sealed" in invoke("check", project.file).stderr
    registry(project).unseal()
    for place in ("results", ".vlmcal-seen"):
        shutil.rmtree(project.folder / place)
    assert standing(project) == "exploratory"
    assert "the study 'look' scored 28 of the 28" in status(project)["seen"][0]


def test_an_earlier_version_of_the_lock_seals_nothing_again(project):
    lock = project.folder / "study.lock.json"
    registry(project).lock()
    sealed = lock.read_text()
    registry(project).unseal()
    run(project)
    lock.write_text(sealed)
    with pytest.raises(InputError, match=SEEN):
        start_run(project)
    project.configure(margins={"auroc": 0.03})
    with pytest.raises(InputError, match=SEEN):
        registry(project).amend("With hindsight.")
    project.configure(margins={})
    shutil.copy(project.results / "protocol/lock.json", lock)
    assert standing(project) == "pre-registered"
    lock.unlink()
    with pytest.raises(InputError, match=SEEN):
        registry(project, "other results").lock()


@pytest.mark.parametrize("slip", ["set back", "locked again"])
def test_events_that_a_lock_has_lost_are_kept_and_named(project, slip, capsys):
    lock = project.folder / "study.lock.json"
    registry(project).lock()
    first = lock.read_text()
    project.configure(margins={"auroc": 0.03})
    registry(project).amend("After the interim.")
    amended = lock.read_text()
    assert status(project)["earlier_locks"] == []
    if slip == "set back":
        project.configure(margins={})
        lock.write_text(first)
        assert "amend at" in status(project)["earlier_locks"][0]
        start_run(project)
    else:
        lock.unlink()
        registry(project).lock()
    assert "lacks these events of an earlier lock" in capsys.readouterr().err
    assert "amend at" in status(project)["earlier_locks"][0]
    assert [own.read_text() for own in project.results.glob("protocol/lock-*")] == [amended]


def test_later_studies_of_the_same_items_take_nothing_from_an_unsealed_one(project):
    twin = copy_of(project, name="twin")
    for step in ("lock", "unseal"):
        for own in (project, twin):
            getattr(registry(own), step)()
    for own in (project, twin):
        run(own)
    assert standing(project) == standing(twin) == "pre-registered"


def test_earlier_results_that_turn_up_after_unsealing_count(project):
    registry(project).lock()
    registry(project).unseal()
    found = project.folder / "results/pilot/scores.parquet"
    found.parent.mkdir()
    scores_of(plan_of(project)).write_parquet(found)
    os.utime(found, (1e9, 1e9))
    assert standing(project) == "exploratory"


def test_a_damaged_record_is_read_from_its_copies_or_else_refused(project):
    pilot(project)
    (project.results / "scores.parquet").unlink()
    *others, last = project.folder.rglob("*seen/*.json")
    for copies, message in [(others, SEEN), ([last], "is damaged")]:
        for file in copies:
            file.write_text(file.read_text().replace("dented", "dinted"))
        with pytest.raises(InputError, match=message):
            registry(project).lock()


def test_a_test_item_that_is_also_a_dev_item_is_dropped_or_refused(project):
    table = [(*row[:3], ("dev", "test")[n >= 40]) for n, row in enumerate(rows())]
    table.append((*table[0][:3], "test"))
    write_table(project.folder / "cars.csv", table, (*HEADER[:3], "split"))
    read_from(project)
    project.configure(duplicates={"max_distance": None})
    with pytest.raises(InputError, match="1 test items are also outside the test split"):
        registry(project).lock()
    project.configure(duplicates={})
    registry(project).lock()
    run(project)
    assert status(project)["state"] == "sealed"
