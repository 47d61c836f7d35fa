"""The user's check of the judge: its sheets, its overrides, and what the report then says."""

import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from checked import (
    check,
    fill,
    filled,
    judge,
    open_study,
    replies,
    rows_of,
    said,
    save,
    sheet_of,
    verdicts_in,
)
from imported import importing, write_rows
from locking import registry
from project import Project, invoke
from small_models import save_judge
from small_study import verify, why
from synthetic import plan_of
from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.judging.corrections import overridden_rows, verdict_id, with_overrides
from vlmcal.protocol.corrections import Corrections

RIGHT = verdict_id("What is 1?", "a van 1 says alpha", ["van 1"])
SHARED = verdict_id("What is 2?", "bus 2", ["van 2"])


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    project = open_study(tmp_path_factory.mktemp("drawn"))
    judge(project, "sample", "--size", 45)
    return project


@pytest.fixture
def project(drawn, tmp_path):
    return Project(shutil.copytree(drawn.folder, tmp_path / "copy"))


@pytest.fixture(scope="module")
def clean(drawn, tmp_path_factory):
    project = Project(shutil.copytree(drawn.folder, tmp_path_factory.mktemp("clean") / "copy"))
    fill(project)
    return check(project)


def corrections_of(project):
    return Corrections.read(project.folder, "study.corrections")


def test_a_judge_is_called_unchecked_until_its_sample_is_filled(tmp_path, project):
    words = said(check(open_study(tmp_path / "new")))
    assert "The judge is unchecked" in words
    assert "Check a random sample" in words
    assert "have no check yet" in said(check(project))


def test_a_study_without_open_answers_has_no_check(tmp_path):
    rows = [{"model": "m", "id": 1, "reply": "no", "reference": "yes"}]
    project = importing(tmp_path, rows)
    assert "judge_check" not in plan_of(project).results.analyses
    assert "lists no verdicts" in judge(project, "sample", status=2)


def test_a_filled_sample_corrects_each_model_and_says_what_it_leaves(clean):
    whole, alpha, beta = clean.to_dicts()
    assert (whole["judged"], whole["verdicts"], whole["kappa"]) == (80, 60, 0)
    assert (alpha["n"], alpha["judged"], alpha["accuracy"]) == (60, 40, pytest.approx(1 / 3))
    assert alpha["corrected"] == pytest.approx(1 / 3 + 40 / 60 * (1 - alpha["agreement"]))
    assert 1 / 3 < beta["corrected_low"] < 2 / 3 < beta["corrected_high"]
    assert "unchecked" not in said(clean)
    assert "ECE, AUROC and every other figure on open questions rest on uncorrected" in said(clean)


def test_the_sheet_is_the_same_whatever_the_judge_said_and_names_no_model(project):
    before = {file.name: file.read_bytes() for file in sheet_of(project).parent.glob("sample*")}
    shutil.rmtree(sheet_of(project).parent)
    other = verdicts_in(project).with_columns(
        accepted=pl.int_range(pl.len()) % 2 == 0, model=pl.col("model").str.reverse()
    )
    other.reverse().write_parquet(project.results / "work/corrections.verdicts.parquet")
    judge(project, "sample", "--size", 45)
    assert {name: (sheet_of(project).parent / name).read_bytes() for name in before} == before
    rows = rows_of(sheet_of(project))
    assert list(rows[0]) == ["id", "question", "reference", "answer", "correct", "note"]
    assert len({row["id"] for row in rows}) == len(rows) in (45, 46)


def test_drawing_again_changes_nothing_and_a_sample_cannot_shrink(project):
    fill(project)
    before = corrections_of(project)
    project.configure(seed=7)
    assert "All are checked" in judge(project, "sample")
    assert "cannot shrink" in judge(project, "sample", "--size", 25)
    assert corrections_of(project) == before


def test_an_enlarged_sample_keeps_its_checks_and_pays_for_the_second_look(project, tmp_path):
    at_once = Project(shutil.copytree(project.folder, tmp_path / "at_once"))
    fill(project)
    for own in (project, at_once):
        judge(own, "sample", "--size", 52)
        fill(own, "sample-2")
    fill(at_once)
    first, second = ({row["id"] for row in rows_of(sheet_of(project, f"sample-{n}"))} for n in "12")
    assert (first & second, len(first | second) >= 52) == (set(), True)
    twice, once = check(project), check(at_once)
    assert twice["corrected"].to_list() == once["corrected"].to_list()
    assert twice["agreement_low"][0] < once["agreement_low"][0]
    assert ("2 looks" in said(twice), "looks" in said(once)) == (True, False)


SAVED = {
    "semicolons": lambda f: save(f, filled(f, ("FALSCH", "WAHR")), "cp1252", delimiter=";"),
    "unicode text": lambda f: save(f, filled(f, ("N", " Yes ")), "utf-16", delimiter="\t"),
    "sorted": lambda f: save(f, sorted(filled(f, ("0", "1")), key=lambda row: row["correct"])),
    "mangled": lambda f: save(
        f, [r | {"answer": "2-Jan", "id": r["id"].upper()} for r in filled(f)]
    ),
    "workbook": lambda f: write_rows(f.with_suffix(".xlsx"), filled(f, ("incorrect", "correct"))),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_sheet_as_spreadsheets_save_it_reads_like_a_clean_one(project, way):
    expected = {row["id"]: row["correct"] == "right" for row in filled(sheet_of(project))}
    SAVED[way](sheet_of(project))
    (sheet_of(project).parent / "~$sample-1.xlsx").write_bytes(b"Excel's lock")
    assert corrections_of(project).checks == expected


def test_no_cell_of_a_sheet_can_be_taken_for_a_formula_a_number_or_a_date(tmp_path):
    texts = ["=1+2", "1/2", "007", "-5", "@home", "1e5", "true blue", 'a "b", c; 肺']
    rows = [
        {"model": "m", "id": n, "question": text, "reference": "+1", "reply": f"Answer: {text}"}
        for n, text in enumerate(texts)
    ]
    project = open_study(tmp_path, rows)
    judge(project, "sample")
    cells = {
        (row["question"], row["reference"], row["answer"]) for row in rows_of(sheet_of(project))
    }
    assert cells == {(f"“{text}”", "“+1”", f"“{text}”") for text in texts}


@pytest.mark.parametrize("way", ["blank", "deleted"])
def test_a_sample_that_was_filled_by_taste_vouches_for_nothing(project, way):
    rows = filled(sheet_of(project))
    agreeing = [row for row in rows if row["correct"] == "wrong"]
    blank = [row | {"correct": ""} for row in rows if row not in agreeing]
    save(sheet_of(project), agreeing + blank * (way == "blank"))
    frame = check(project)
    assert frame["agreement"].count() == frame["corrected"].count() == 0
    assert f"{len(blank)} have no check yet" in said(frame)
    assert "unchecked" in said(frame)
    judge(project, "sample")
    again = sheet_of(project, "sample-2")
    assert (rows_of(again) if again.exists() else []) == blank * (way == "deleted")


@pytest.mark.parametrize("word", ["", "unclear", "can't tell", "?"])
def test_a_few_rows_without_a_grade_widen_the_interval(project, clean, word):
    first, *rest = filled(sheet_of(project))
    save(sheet_of(project), [first | {"correct": word}, *rest])
    found, whole = check(project).row(0, named=True), clean.row(0, named=True)
    assert found["agreement_low"] <= whole["agreement_low"]
    assert found["agreement_high"] >= whole["agreement_high"]
    assert found["checked"] + found["unclear" if word else "waiting"] == whole["checked"]


def test_a_row_that_was_added_by_eye_counts_for_nothing_and_is_named(project, clean):
    rows = filled(sheet_of(project))
    added = min({*verdicts_in(project)["verdict_id"]} - {row["id"] for row in rows})
    save(sheet_of(project), [*rows, {"id": added, "correct": "right"}])
    frame = check(project)
    assert_frame_equal(frame.drop("unused_checks"), clean.drop("unused_checks"))
    assert "1 checked row matched no drawn verdict" in said(frame)
    assert added in judge(project, "sample")


@pytest.mark.parametrize(
    ("rows", "unchecked"),
    [
        ([*replies("alpha"), *replies("beta"), *replies("gamma")], "unchecked for gamma:"),
        ([*replies("alpha", 120), *replies("beta", 120)], "unchecked:"),
    ],
    ids=["model", "items"],
)
def test_what_joins_the_study_later_is_unchecked_until_its_share_is_checked(
    project, rows, unchecked
):
    fill(project)
    write_rows(project.folder / "out.csv", rows)
    assert unchecked in said(check(project))
    judge(project, "sample")
    fill(project, "sample-2")
    frame = check(project)
    assert frame["corrected"].count() == frame.height - 1
    assert "unchecked" not in said(frame)
    assert "looks" not in said(frame)


def test_a_judge_that_changed_after_the_draw_is_scored_anew_and_with_a_caution(project, clean):

    fill(project)
    save_judge(project.folder / "judge")
    project.configure(judge={"id": "judge", "dtype": "float32"})
    frame, verdicts = check(project), verdicts_in(project).filter("drawn")
    truth = verdicts["answer"].str.contains("van")
    assert frame["agreement"][0] == pytest.approx((verdicts["accepted"] == truth).mean())
    assert "The judge has changed" in said(frame)
    assert "The judge has changed" not in said(clean)


def test_an_override_changes_every_row_that_shares_its_verdict_and_no_other(project):
    before = project.scores()
    assert "makes 2 answers right" in judge(project, "override", SHARED, "right", "--note", "=why")
    judge(project, "override", RIGHT, "wrong")
    judge(project, "override", RIGHT.upper(), "yes")
    assert "2 verdicts of the judge, on 3 answers" in said(check(project))
    changed = project.scores().filter(before["correct"] != pl.col("correct"))
    assert changed["model", "item_id"].rows() == [("alpha", "1"), ("alpha", "2"), ("beta", "2")]
    assert_frame_equal(changed, project.scores().filter(label_source="override"))
    assert [row["note"] for row in rows_of(sheet_of(project, "overrides"))] == ["'=why", ""]


def test_overriding_every_error_corrects_nothing_twice(project, clean):
    fill(project)
    errors = verdicts_in(project).filter(pl.col("answer").str.contains("van"))["verdict_id"]
    save(sheet_of(project, "mine"), [{"id": key, "override": "right"} for key in errors])
    frame = check(project)
    assert frame["with_overrides"].to_list()[1:] == pytest.approx([2 / 3] * 2)
    kept = pl.col("^(agreement|kappa|corrected|accuracy).*$")
    assert_frame_equal(frame.select(kept), clean.select(kept))


def test_the_vote_over_all_draws_has_its_own_verdict():
    rows = pl.DataFrame(
        {"item_id": ["1", "2"], "answer": ["bus", "car"], "all_draws_answer": ["car", "bus"]}
    ).with_columns(
        **{name: pl.lit(name) for name in ("model", "dataset", "strategy", "question")},
        **dict.fromkeys(["correct", "all_draws_correct"], False),
        kind=pl.lit("open"),
        label_source=pl.lit("data set"),
    )
    items = rows.select("dataset", "item_id", references=pl.lit(["van"]))
    overridden = overridden_rows(rows, items, [], {verdict_id("question", "car", ["van"]): True})
    graded = with_overrides(rows, overridden)["correct", "all_draws_correct"]
    assert graded.rows() == [(False, True), (True, False)]


def test_a_grade_that_was_imported_is_no_verdict_of_the_judge(tmp_path):
    given = {"model": "theirs", "id": 1, "answer": "bus", "confidence": 0.5, "correct": "no"}
    write_rows(tmp_path / "runs/a.csv", replies("alpha", 3))
    write_rows(tmp_path / "runs/b.csv", [given | {"question": "What is 1?", "reference": "van 1"}])
    project = importing(tmp_path, path="runs/*.csv")
    check(project)
    assert project.scores().filter(model="theirs")["kind"].to_list() == ["open"]
    assert verdicts_in(project)["model"].to_list() == ["alpha"] * 2


def test_an_override_that_matches_no_verdict_any_more_is_named(project):
    judge(project, "override", RIGHT, "right")
    write_rows(project.folder / "out.csv", replies("beta"))
    assert "1 override matched no verdict" in said(check(project))
    assert RIGHT in judge(project, "sample")
    sheet_of(project, "overrides").write_text("id,override\n")
    assert "override" not in said(check(project))


def _edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


BAD = {
    "line 2: 'correct' is 'maybe'": lambda f: f.write_text(f"id,correct\n{RIGHT},maybe"),
    "not the id of a verdict": lambda f: f.write_text("id,override\n17,right"),
    "another answer at": lambda f: f.write_text(f"id,correct\n{RIGHT},yes\n{RIGHT},no"),
    "needs the column": lambda f: f.write_text(f"id,grade\n{RIGHT},yes"),
    "draws.json is missing": lambda f: f.with_name("draws.json").unlink(),
    "edited or damaged": lambda f: _edit(f.with_name("draws.json"), '"seed": 42', '"seed": 43'),
    "newer vlmcal": lambda f: _edit(f.with_name("draws.json"), 'version": 1', 'version": 2'),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_folder_stops_the_study_with_its_cause(project, cause):
    BAD[cause](sheet_of(project))
    assert cause in invoke("check", project.file, status=2).stderr


def test_a_bad_override_or_key_is_refused_and_writes_nothing(project):
    assert "no verdict 'v1'" in judge(project, "override", "v1", "right", status=2)
    assert "right or wrong" in judge(project, "override", RIGHT, "unclear", status=2)
    save(sheet_of(project, "mine"), [{"id": RIGHT, "override": "no"}])
    assert "the other way" in judge(project, "override", RIGHT, "right", status=2)
    assert not sheet_of(project, "overrides").exists()
    project.configure(judge={"kind": "exact", "corrections": "typo"})
    assert "is not a folder" in invoke("check", project.file, status=2).stderr


@pytest.fixture
def locked(tmp_path):
    project = importing(tmp_path, replies("alpha"))
    registry(project).lock()
    check(project)
    return project


def test_sealed_labels_stay_sealed_and_join_the_sample_when_unsealed(locked):
    judge(locked, "sample")
    assert {int(row["question"][9:-2]) % 2 for row in rows_of(sheet_of(locked))} == {0}
    assert "no verdict" in judge(locked, "override", RIGHT, "right", status=2)
    fill(locked)
    assert "unchecked" not in said(check(locked))
    registry(locked).unseal()
    assert "unchecked" in said(check(locked))
    judge(locked, "sample")
    fill(locked, "sample-2")
    protocol = plan_of(locked).protocol
    assert protocol.since_unsealing == ["judge_checks"]
    assert protocol.standing("judge_check") == "exploratory"
    assert protocol.standing("overconfidence") == "pre-registered"


def test_an_override_under_a_lock_is_an_amendment(locked):
    assert not [key for key in plan_of(locked).protocol.terms if key.startswith("judge_")]
    assert "protocol amend" in judge(locked, "override", SHARED, "right")
    with pytest.raises(InputError, match="judge_overrides"):
        plan_of(locked)
    registry(locked).amend("The judge erred.")
    registry(locked).unseal()
    check(locked)
    assert plan_of(locked).protocol.standing("overconfidence") == "pre-registered"
    assert "exploratory" in judge(locked, "override", RIGHT, "right")
    protocol = plan_of(locked).protocol
    assert protocol.unrecorded[0].startswith("judge_overrides")
    assert protocol.standing("overconfidence") == "exploratory"


def test_corrections_rerun_no_model_and_no_judge_and_have_provenance(sealed_run, tmp_path):
    project = Project(shutil.copytree(sealed_run.folder, tmp_path / "copy"), HF_HUB_OFFLINE="1")
    assert "The judge is unchecked" in (project.results / "report.html").read_text()
    judged, models = why(project.results / "work/judged.parquet")["id"], project.model_sidecars()
    verdict = verdicts_in(project).row(0, named=True)
    judge(project, "sample")
    fill(project)
    faults = verify(project.results)
    assert "the checks of the judge" in faults["tables/judge_check.csv"]
    assert "scores.parquet" not in faults

    judge(project, "override", verdict["verdict_id"], "no" if verdict["accepted"] else "yes")
    invoke("protocol", "amend", project.file, "--reason", "x", "--results", project.results.parent)
    assert verify(project.results)["scores.parquet"].startswith("stale")
    project.run("tables/judge_check.csv")
    assert why(project.results / "work/judged.parquet")["id"] == judged
    assert project.model_sidecars() == models
    assert not {"scores.parquet", "tables/judge_check.csv"} & verify(project.results).keys()
    changed = project.scores().filter(label_source="override")
    assert {*changed["correct"]} == {not verdict["accepted"]}
    digest = file_digest(sheet_of(project, "overrides"))
    chain = why(project.results / "scores.parquet")["summary"]
    assert f"study.corrections/overrides.csv, with the SHA-256 {digest}" in chain["Corrections"]


def test_a_sheet_that_is_saved_during_a_run_stops_its_job(project):
    planned = corrections_of(project).summary
    fill(project)
    with pytest.raises(InputError, match="changed after this run began"):
        corrections_of(project).refuse_a_change(checks=planned.checks)
