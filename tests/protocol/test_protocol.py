"""Sealing, amendments and label review, through the real commands."""

import json
import shutil

import polars as pl
import pytest

from deposited import holders, members, round_trip
from locking import registry
from project import Project, invoke, write_table
from simulated import fill_store, make_project, truth, write_items
from synthetic import plan_of
from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.protocol.lock import Lock
from vlmcal.protocol.sheets import review_key

PHOTOS = 60


def make(folder, **study):
    project = make_project(
        folder,
        PHOTOS,
        ["sharp", "dull"],
        protocol={"sealed": True},
        benchmark={"comparisons": {"P1": ["sharp", "dull"]}},
        **{"analyses": ["declared", "dev_vs_test"]} | study,
    )
    fill_store(project)
    return project


@pytest.fixture(scope="module")
def interim(tmp_path_factory):
    project = make(
        tmp_path_factory.mktemp("sealed"), review={"model": "rater", "datasets": ["main"]}
    )
    refused = project.vlmcal("run", "study.yaml")
    assert (refused.returncode, "vlmcal protocol lock" in refused.stderr) == (2, True)
    assert project.vlmcal("protocol", "lock", "study.yaml").returncode == 0
    project.run()
    return project


@pytest.fixture
def project(interim, tmp_path):
    return Project(shutil.copytree(interim.folder, tmp_path / "copy"))


@pytest.fixture
def locked(tmp_path):
    project = make(tmp_path)
    registry(project).lock()
    return project


def settle(project, labels=()):
    """Fill in the sheet as a person who sides with the data set, but for `labels`."""
    verdicts = {
        review_key(file_digest(project.folder / image), question): answer
        for image, question, answer, *_ in pl.read_csv(project.folder / "main.csv").rows()
    } | dict(labels)
    sheet = pl.read_csv(project.results / "review/main/sheet.csv")
    (project.folder / "study.review").mkdir()
    sheet.with_columns(label=pl.col("id").replace(verdicts)).write_csv(
        project.folder / "study.review/done.csv"
    )


def test_the_interim_scores_the_dev_split_alone(interim):
    test = interim.scores().filter(split="test")
    assert (test["p_yes"].count(), test["correct"].count(), test["label"].count()) == (240, 0, 0)
    assert set(interim.table("declared")["split", "standing"].rows()) == {
        ("dev", "development interim")
    }
    assert not (interim.results / "tables/dev_vs_test.csv").exists()
    assert (
        "These analyses wait for it: Development against test"
        in (interim.results / "report.html").read_text()
    )


def test_the_report_names_the_sections_that_count_labels_which_were_never_sealed(tmp_path):
    project = make(tmp_path, analyses=["overconfidence", "dev_vs_test"])
    registry(project).lock()
    registry(project).unseal()
    project.run("report.html")
    page = (project.results / "report.html").read_text()
    assert "whose labels were never sealed: Overconfidence.</p>" in page


def test_while_sealed_no_result_depends_on_a_test_label(tmp_path):
    contents = []
    for flip in (False, True):
        heads = {"tasks": {"dent": {}}}
        project = make(
            tmp_path / str(flip), heads=heads, analyses=["overconfidence", "head_fits", "heads"]
        )
        write_items(project.folder, PHOTOS, flip_test=flip)
        registry(project).lock()
        project.run()
        files = [
            f
            for end in ("parquet", "csv", "safetensors")
            for f in project.results.rglob(f"*.{end}")
        ]
        read = {".parquet": lambda file: sorted(map(str, pl.read_parquet(file).rows()))}
        contents.append(
            {f.relative_to(project.results): read.get(f.suffix, file_digest)(f) for f in files}
        )
    assert len(contents[0]) > 20
    assert contents[0] == contents[1]


def test_unconfirmed_labels_go_to_a_blind_sheet(interim):
    counts = {row["split"]: row for row in interim.table("label_review").to_dicts()}
    assert [counts["dev"][key] for key in ("n", "against", "confirmed", "pending")] == [
        60,
        6,
        54,
        6,
    ]
    sheet = pl.read_csv(interim.results / "review/main/sheet.csv")
    assert (sheet.height, sheet["label"].count()) == (6, 0)
    assert set(sheet["definition"]) == {"'=Be strict."}
    assert {file.name for file in interim.results.glob("review/main/[!.]*")} == {
        "sheet.csv",
        *sheet["photo"],
    }
    pending = interim.scores().filter(label_source="pending")
    assert (pending["item_id"].n_unique(), pending["correct"].count()) == (6, 0)
    ratings = [job for job in plan_of(interim).model_jobs if job.purpose == "ratings"]
    assert [(job.model, job.settings.definition) for job in ratings] == [("rater", "=Be strict.")]


def test_a_sheet_filled_in_place_is_not_overwritten(project):
    file = project.results / "review/main/sheet.csv"
    pl.read_csv(file).with_columns(label=pl.lit("yes")).write_csv(file)
    done = project.vlmcal("run", "study.yaml", "--forceall")
    assert (done.returncode, "Move it into" in done.stderr) == (2, True)
    assert pl.read_csv(file)["label"].count() == 6


def test_from_review_to_the_test_split_to_an_exploratory_change(project):
    with pytest.raises(InputError, match=r"6 labels .* wait for a person"):
        registry(project).unseal()
    image = file_digest(project.folder / "0.png")
    opposite = not truth("0.png", "dent")
    settle(
        project,
        {
            review_key(image, "Dented?"): ("No", "YES")[opposite],
            review_key(image, "Rusty?"): "unclear",
        },
    )
    project.configure(margins={"auroc": 0.03})
    assert (
        project.vlmcal("protocol", "amend", "study.yaml", "--reason", "<b>Too tight</b>").returncode
        == 0
    )
    assert project.vlmcal("protocol", "unseal", "study.yaml").returncode == 0
    project.configure(benchmark={"comparisons": {"P1": ["dull", "sharp"]}})
    project.run()
    assert "never sealed" not in (project.results / "report.html").read_text()

    own = project.scores().filter(image_id=image, model="sharp", wording="original").sort("family")
    assert own["label", "label_source"].rows() == [(opposite, "person"), (None, "unclear")]
    assert project.table("label_review").filter(split="dev")["upheld", "overturned", "pending"].row(
        0
    ) == (4, 1, 0)
    assert set(project.table("declared")["split", "standing"].rows()) == {("test", "exploratory")}
    assert set(project.table("dev_vs_test")["standing"]) == {"pre-registered"}
    assert "(exploratory)" in (project.results / "tables/declared.tex").read_text()
    page = (project.results / "report.html").read_text()
    assert "&lt;b&gt;Too tight" in page
    assert "margins.auroc: 0.02 -&gt; 0.03" in page
    status = json.loads(project.vlmcal("protocol", "status", "study.yaml", "--json").stdout)
    assert (status["state"], status["since_unsealing"]) == (
        "unsealed",
        ["benchmark.comparisons.P1"],
    )

    (project.folder / "study.lock.json").unlink()
    with pytest.raises(InputError, match="already scored a test split"):
        registry(project).lock()
    shutil.rmtree(project.results)
    with pytest.raises(InputError, match="already scored a test split"):
        registry(project).lock()


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (lambda p: write_items(p.folder, PHOTOS, flip_test=True), "items.extra.test"),
        (lambda p: (p.folder / "dull/model.safetensors").write_text("new"), "revisions.dull"),
        (lambda p: p.configure(benchmark={}), "benchmark.comparisons.P1"),
        (lambda p: p.configure(images={"max_side": None}), "images.max_side"),
        (lambda p: p.configure(heads={"tasks": {"dent": {}}}), "heads"),
    ],
)
def test_a_sealed_study_refuses_an_unrecorded_change(locked, change, key):
    locked.configure(analyses=["dev_vs_test"])
    registry(locked).amend("So that the comparison can go.")
    change(locked)
    for refused in (lambda: plan_of(locked), registry(locked).unseal):
        with pytest.raises(InputError, match=rf"(?s)differs from study.lock.json.*{key}"):
            refused()
    registry(locked).amend("On purpose.")
    assert plan_of(locked).protocol.sealed


def test_how_and_where_a_study_runs_is_no_change(locked):
    rows = pl.read_csv(locked.folder / "main.csv")
    write_table(locked.folder / "moved.csv", rows.reverse().rows(), rows.columns)
    study = locked.study
    study["datasets"]["main"]["path"] = "moved.csv"
    study["models"]["dull"]["batch_size"] = 1
    locked.configure(**study | {"shards": 3, "note": "Hello", "protocol": {"sealed": False}})
    protocol = plan_of(locked).protocol
    assert (protocol.unrecorded, protocol.sealed) == ([], True)
    older = {key: value for key, value in protocol.lock.terms.items() if key != "gates.items"}
    assert protocol.changes_since(older) == []


def test_what_a_change_after_unsealing_makes_exploratory(locked):
    def exploratory():
        plan = plan_of(locked)
        return [
            name for name in plan.results.analyses if plan.protocol.standing(name) == "exploratory"
        ]

    registry(locked).unseal()
    assert exploratory() == []
    locked.configure(analyses=["declared", "dev_vs_test", "paraphrase"])
    assert exploratory() == ["paraphrase"]
    locked.configure(seed=7)
    registry(locked).amend("An amendment does not undo having seen the test split.")
    assert exploratory() == plan_of(locked).results.analyses


def test_the_gates_that_a_benchmark_brings_along_are_pre_registered(locked):
    locked.configure(analyses=["benchmark"])
    assert "until the lock is amended" in invoke("check", locked.file).stderr
    registry(locked).amend("Fewer tables.")
    assert "amended" not in invoke("check", locked.file).stderr
    registry(locked).unseal()
    assert plan_of(locked).protocol.standing("gates") == "pre-registered"


def test_steps_out_of_order_and_edited_locks_are_refused(locked):
    for step, message in [
        (registry(locked).lock, "already locks"),
        (lambda: registry(locked).amend(" "), "needs a reason"),
        (lambda: registry(locked).amend("Why not?"), "nothing to amend"),
    ]:
        with pytest.raises(InputError, match=message):
            step()
    file = locked.folder / "study.lock.json"
    file.write_text(file.read_text().replace('"margins.auroc": 0.02', '"margins.auroc": 0.2'))
    with pytest.raises(InputError, match="edited or damaged"):
        Lock.read(file)
    file.unlink()
    with pytest.raises(InputError, match="not locked yet"):
        registry(locked).unseal()


def test_a_deposit_keeps_the_seal(interim, tmp_path):
    round_trip(interim, tmp_path)
    files, items = members(tmp_path / "deposit.zip"), plan_of(interim).items["main"]
    assert files["study/study.lock.json"] == (interim.folder / "study.lock.json").read_bytes()
    assert holders(tmp_path / "deposit.zip", items.filter(split="dev")["image"][0])
    assert holders(tmp_path / "deposit.zip", *items.filter(split="test")["image"]) == []
    assert [name for name in files if name.endswith((".jpg", "sheet.csv"))] == []
    review = pl.read_parquet(files["results/work/labels/main.review.parquet"]).filter(split="test")
    assert review.height > 0 == review["image_id"].count() == review["key"].count()
    checked = set()
    for file in (tmp_path / "again").rglob("*.parquet"):  # which has the deposit's files too
        frame = pl.read_parquet(file)
        labels = {"references", "reference", "label", "correct"} & {*frame.columns}
        if labels and "split" in frame.columns:
            test = frame.filter(split="test")
            assert [name for name in labels if test[name].count()] == []
            checked |= {file.name} if test.height else set()
    assert {"scores.parquet", "judged.parquet", "main.items.parquet"} <= checked
