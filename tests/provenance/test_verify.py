"""`verify` passes only what it checked, and `why` says when a file is not what was made."""

import json
import shutil

import pytest
from PIL import Image

from project import closed_rows, invoke, write_table
from small_study import kinds, replace_in, verify, why
from synthetic import plan_of, stand_in_model
from vlmcal.digests import file_digest
from vlmcal.engine.records import Records
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.outdated import why_outdated
from vlmcal.provenance.ledger import Ledger

TABLE, HEAD = "tables/head_fits.csv", "heads/small/red/H-task"


@pytest.fixture
def project(sealed_run, tmp_path):
    """A copy of the whole project, beside an original that stays as it is."""
    return sealed_run.copy(tmp_path / "copy")


@pytest.fixture(scope="module")
def every_result(sealed_run):
    files = [*sealed_run.results.glob("tables/*"), *sealed_run.results.glob("heads/*")]
    names = {f"{file.parent.name}/{file.name}" for file in files if ".prov." not in file.name}
    assert {TABLE, "heads/small"} < names
    return names | {"scores.parquet", "report.html"}


def remove(folder, *patterns):
    for pattern in patterns:
        paths = list(folder.glob(pattern))
        assert paths
        for path in paths:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def flip_labels(project):
    replace_in(project.folder / "tints.csv", "Red?,yes", "Red?,no", 5)


def amend(project):
    results = project.results.parent
    invoke("protocol", "amend", project.file, "--reason", "A slip", "--results", results)


@pytest.mark.parametrize(
    "gone",
    [[], ["work"], ["work", "logs", ".snakemake", "../store"], ["provenance"], ["work/**/*.json"]],
    ids=str,
)
def test_an_untouched_study_passes_whatever_intermediate_files_remain(project, every_result, gone):
    remove(project.results, *gone)
    said = invoke("verify", project.results).stdout
    assert f"All {len(every_result)} results match their provenance" in said
    assert f"up to date with {project.file}," in said
    assert ("deleted intermediate files" in said) == ("work" in gone)


@pytest.mark.parametrize("gone", [[], ["work"], ["work", "../store"]], ids=str)
def test_changed_labels_are_stale_whatever_intermediate_files_remain(project, every_result, gone):
    remove(project.results, *gone)
    flip_labels(project)
    amend(project)
    faults = verify(project.results)
    assert faults["scores.parquet"] == faults["heads/small"] == "stale: the data changed for label"
    assert set(kinds(faults).values()) == {"stale"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: replace_in(p.folder / "model/config.json", "{", "{ "), "the model or its"),
        (lambda p: replace_in(p.folder / "judge/config.json", "{", "{ "), "judge changed"),
        (lambda p: p.configure(sampling={"n": 3, "max_tokens": 9}), "the model or its requests"),
        (lambda p: p.configure(duplicates={"max_distance": 3}), "max_distance changed"),
    ],
)
def test_models_and_settings_are_compared_without_work(project, change, cause):
    remove(project.results, "work")
    change(project)
    amend(project)
    assert verify(project.results)["scores.parquet"].startswith(f"stale: {cause}")


def test_code_is_compared_without_work(project, monkeypatch):
    from vlmcal.provenance import code

    read = code._own_module

    def edited(module):
        found = read(module)
        return found._replace(digest=found.digest + "edited" * (module == "vlmcal.stages.parse"))

    remove(project.results, "work")
    monkeypatch.setattr(code, "_own_module", edited)
    faults = verify(project.results)
    assert faults[TABLE] == "stale: the code of parse changed"
    assert "tables/datasets.csv" not in faults


def test_two_models_that_change_places_outdate_what_was_read_from_them(project):
    stand_in_model(project.folder / "other")
    write_table(project.folder / "few.csv", [[f"photos/{a}", *b] for a, *b in closed_rows()])
    project.file = project.folder / "two.yaml"

    def plan(**ids):
        models = {name: {"id": folder, "dtype": "float32"} for name, folder in ids.items()}
        datasets = {"few": {"path": "few.csv"}}
        project.configure(name="two", models=models, datasets=datasets, strategies=["swap"])
        return plan_of(project)

    before = plan(a="model", b="other")
    outputs = [before.output_of(job) for job in before.model_jobs if job.model == "a"]
    job = describe_job(before, "parse", {"model": "a", "dataset": "few"})
    job["inputs"] = {"outputs": dict.fromkeys(outputs, "a digest")}
    assert why_outdated(job, before) is None
    assert why_outdated(job, plan(a="other", b="model")) == "the model or its requests have changed"


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (flip_labels, "differs from study.lock.json"),
        (lambda p: replace_in(p.file, "bootstrap", "bootsrap"), "bootsrap"),
        (lambda p: p.file.write_bytes(b"name: [\x00"), "study.yaml"),
        (lambda p: p.file.unlink(), "study.yaml is gone"),
        (lambda p: p.file.rename(p.folder / "final.yaml"), "study.yaml is gone"),
        (lambda p: remove(p.folder, "tints.csv"), "no data at"),
        (lambda p: remove(p.folder, "photos/3.png"), "3.png"),
        (lambda p: remove(p.folder, "judge/model.safetensors"), "safetensors"),
        (lambda p: replace_in(p.folder / "study.lock.json", "199", "99"), "edited or damaged"),
        (lambda p: remove(p.results, "origin.json"), "origin.json"),
        (lambda p: (p.results / "origin.json").write_text("{}"), "origin.json"),
    ],
)
def test_without_its_study_every_result_is_unchecked(project, every_result, slip, cause):
    results = project.results
    slip(project)
    assert kinds(verify(results)) == dict.fromkeys({*every_result, "study"}, "unchecked")
    assert cause in invoke("verify", results, status=1).stdout


def test_a_study_file_that_has_moved_can_be_named(project):
    results, moved = project.results, project.file.rename(project.folder / "final.yaml")
    (project.folder / "study.lock.json").rename(project.folder / "final.lock.json")
    assert verify(results, "--study", moved) == {}
    remove(results, "origin.json")
    assert verify(results, "--study", moved) == {}


def test_results_that_were_copied_alone_are_held_to_their_study(sealed_run, tmp_path):
    archive = shutil.copytree(sealed_run.results, tmp_path / "deep/in/an/archive")
    assert f"up to date with {sealed_run.file}," in invoke("verify", archive).stdout


def test_a_changed_lock_outdates_what_quotes_it(project):
    project.configure(margins={"auroc": 0.5})
    amend(project)
    assert verify(project.results) == {"report.html": "stale: protocol changed for report"}
    invoke("protocol", "unseal", project.file, "--results", project.results.parent)
    assert verify(project.results)["scores.parquet"] == "stale: sealed changed for label"


def test_a_deleted_lock_does_not_pass(project):
    remove(project.folder, "study.lock.json")
    assert "report.html" in verify(project.results)


@pytest.mark.parametrize(
    ("gone", "missing"),
    [
        (["heads", "work"], {"heads/small"}),
        (["scores.*"], {"scores.parquet"}),
        (
            ["report.*", "tables/splits.*"],
            {"report.html", *(f"tables/splits.{e}" for e in ("csv", "md", "tex"))},
        ),
    ],
)
def test_a_result_is_missing_even_if_its_sidecar_went_with_it(project, gone, missing):
    remove(project.results, *gone)
    assert verify(project.results) == dict.fromkeys(missing, "missing")
    assert missing <= set(plan_of(project).targets)


def test_a_chain_whose_records_are_lost_is_unchecked(project, every_result):
    remove(project.results, "work", "provenance", "../store/provenance")
    assert kinds(verify(project.results)) == dict.fromkeys(every_result, "unchecked")


def test_a_result_that_was_made_from_an_edited_file_stays_stale_once_that_is_deleted(project):
    """The record of `score` is put as a run would leave it after the edit."""
    judged, beside = project.results / "work/judged.parquet", project.results / "scores.prov.json"
    before = file_digest(judged)
    judged.write_bytes(judged.read_bytes() + b"edited")
    replace_in(beside, before, file_digest(judged))
    Ledger(project.results, project.results.parent / "store").add(json.loads(beside.read_text()))
    assert verify(project.results)["work/judged.parquet"] == "edited"
    remove(project.results, "work")
    assert verify(project.results)[TABLE] == "stale: it was made from an edited work/judged.parquet"


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-40])


def rotate(file):
    with Image.open(file) as image:
        image.rotate(90).save(file)


@pytest.mark.parametrize(
    ("pattern", "damage", "kind"),
    [
        ("readout/*.parquet", cut_short, "edited"),
        ("verdicts/*/*.json", cut_short, "damaged"),
        ("records/*/*/*-0/*.json", cut_short, "damaged"),
        ("records/*/*/*-0/*.json", lambda f: replace_in(f, 'tokens": ', 'tokens": 1'), "damaged"),
        ("images/*/*/*.png", cut_short, "damaged"),
        ("images/*/*/*.png", rotate, "damaged"),
    ],
)
def test_a_damaged_file_in_the_store_is_named_and_left_alone(project, pattern, damage, kind):
    remove(project.results, "work")
    file = min(project.folder.glob(f"results/store/{pattern}"))
    damage(file)
    name = f"../{file.relative_to(project.results.parent)}"
    for _ in range(2):
        assert kinds(verify(project.results))[name] == kind


@pytest.mark.parametrize("kind", ["records", "verdicts"])
def test_a_damaged_file_of_several_batches_is_named_too(project, kind):
    """The project's own batches are the first release's, with a file each."""
    (folder,) = project.folder.glob(f"results/store/{kind}/*")
    if kind == "records":
        folder /= project.scores()["image_id"][0][0]
    records = Records(folder)
    for key in "ab":
        records.add({key: {"margin": 0.25}})
    assert verify(project.results) == {}
    (file,) = folder.glob("*.jsonl")
    replace_in(file, "0.25", "0.75")
    name = f"../{file.relative_to(project.results.parent)}"
    assert kinds(verify(project.results)) == {name: "damaged"}


def test_a_raw_output_is_checked_without_its_sidecar(project):
    first, second = (
        min(project.folder.glob(f"results/store/{rule}/*.parquet"))
        for rule in ("sample", "readout")
    )
    remove(project.folder, "results/store/sample/*.prov.json")
    assert verify(project.results) == {}
    shutil.copy(second, first)
    assert verify(project.results)[f"../store/sample/{first.name}"] == "edited"


def test_a_rotated_image_under_work_is_edited(project):
    rotate(min(project.results.glob("work/images/tints/shard-0/*.png")))
    assert verify(project.results) == {"work/images/tints/shard-0": "edited"}


def test_an_edited_head_is_named_with_all_that_was_made_from_it(project):
    replace_in(project.results / HEAD / "head.json", '"intercept": ', '"intercept": 9e9, "was": ')
    faults = verify(project.results)
    assert (faults["heads/small"], faults[TABLE]) == ("edited", "stale: heads/small was edited")
    assert not why(project.results / HEAD)["unchanged"]
    assert why(project.results / HEAD / "head.safetensors")["unchanged"]


@pytest.mark.parametrize("gone", [[], ["tables/splits.prov.json"]], ids=str)
@pytest.mark.parametrize("other", [TABLE, "tables/splits.md"])
def test_why_says_that_a_table_was_overwritten_by_another(project, other, gone):
    table = project.results / "tables/splits.csv"
    before = why(table)
    shutil.copy(project.results / other, table)
    remove(project.results, *gone)
    after = why(table)
    assert (before["unchanged"], before["copy_of"]) == (True, None)
    assert (after["id"], after["unchanged"], after["copy_of"]["file"]) == (
        before["id"],
        False,
        other,
    )
    said = invoke("why", table).stdout
    assert "CHANGED" in said
    assert f"wrote as {other}" in said


@pytest.mark.parametrize("name", ["heads/small", HEAD, f"{HEAD}/head.json"])
def test_why_gives_the_chain_of_a_head_and_of_its_copy(sealed_run, tmp_path, name):
    head = sealed_run.results / name
    found = why(head)
    rules = [job["rule"] for job in found["jobs"]]
    assert (rules[0], found["unchanged"]) == ("fit_heads", True)
    assert {"features", "readout", "label"} < set(rules)
    copy = (shutil.copytree if head.is_dir() else shutil.copy)(head, tmp_path / "for_a_colleague")
    traced = why(copy, "--results", sealed_run.results)
    assert (traced["jobs"], traced["copy_of"]["file"]) == (found["jobs"], name)
