"""Our numbers beside the paper's."""

import json
import shutil

import polars as pl
import pytest
from huggingface_hub import constants

from synthetic import fill_store, make_project
from vlmcal.analyses.published import PaperSettings, report
from vlmcal.analyses.published.compute import METRICS, compare
from vlmcal.locations import PUBLISHED
from vlmcal.reporting.markup import to_latex, to_markdown

THEIRS = pl.read_csv(PUBLISHED, infer_schema_length=None)
FORMATS = {"rad": "vqa_rad", "slake": "slake", "med": "vqa_med_2019"}
IDS = {"qwen_8b": "Qwen/Qwen3-VL-8B-Instruct", "other": "a/b"}


def beside(formats=FORMATS, hallucination=("vase",), value=0.5):
    cell = {"strategy": "sampling", "kind": "closed", "n": 7, "parse_rate": 1.0, "note": "why"}
    cell |= {"ece_floor": 0.1, "ace_floor": 0.1, "fit": "bounded", "method": "hac_gate"}
    cell |= {metric: value for metrics in METRICS.values() for metric in metrics}
    rows = [cell | {"model": model, "dataset": d} for model in IDS for d in ("pooled", *formats)]
    ours = pl.DataFrame(rows).with_columns(pl.col(pl.Null).cast(pl.Float64))
    settings = PaperSettings(
        compared=[], formats=formats, ids=IDS, hac_scores=hallucination, published=""
    )
    return compare(dict.fromkeys(METRICS, ours), THEIRS, settings)


def test_each_row_keeps_ours_and_theirs_apart():
    rows = beside()
    assert set(rows["model"]) == {"qwen_8b"}
    assert set(rows["ours"]) == {0.5}
    assert set(rows["table"]) == {7, 8, 9, 10, 12, 13, 14, 15}
    row = rows.filter(table=8, metric="accuracy").row(0, named=True)
    assert (row["dataset"], row["published"], row["n"], row["published_n"]) == (
        "rad",
        0.741,
        7,
        251,
    )
    assert row["difference"] == pytest.approx(-0.241)


def test_an_undefined_number_of_ours_stays_undefined():
    rows = beside(value=None)
    assert rows["ours"].null_count() == rows["difference"].null_count() == rows.height > 0
    assert set(rows["note"]) == {"why"}


def test_only_like_is_set_beside_like():
    assert "pooled" not in beside({"rad": "vqa_rad", "mine": "table"})["dataset"]
    assert set(beside(hallucination=["radflag"])["method"]) == {""}


def test_the_published_tables_agree_with_the_papers_own_summaries():
    """A check on the transcription: Table 2's caption gives this mean gain as 10.1 points."""
    auroc = THEIRS.filter(table=12, dataset="pooled", kind="open", strategy="vanilla")
    hac, raw = (
        auroc.filter(method=m)["value"].mean() for m in ("hac_platt_confidence", "uncalibrated")
    )
    assert hac - raw == pytest.approx(0.101, abs=0.0005)
    assert not THEIRS.drop("table", "value", "sd").is_duplicated().any()


def test_markup_escapes_what_it_would_otherwise_read():
    table = report.table(beside().head(1).with_columns(note=pl.lit("5% & a|b <i>")))
    assert r"qwen\_8b" in to_latex(table)
    assert r"5\% \& a\textbar{}b \textless{}i\textgreater{}" in to_latex(table)
    assert r"5% & a\|b \<i>" in to_markdown(table)


@pytest.mark.slow
def test_a_study_with_one_of_the_papers_models_reports_both_numbers(tmp_path, monkeypatch):
    project = make_project(tmp_path, {"qwen": {}}, {"images": (40, 1, 0)}, strategies=["sampling"])
    snapshot = tmp_path / "hub/models--Qwen--Qwen3-VL-8B-Instruct/snapshots" / ("1" * 40)
    shutil.move(tmp_path / "qwen", snapshot)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    project.environment = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    shutil.move(tmp_path / "images", tmp_path / "slake/imgs")
    asked = {"q_lang": "en", "answer": "Yes"}
    records = [
        asked | {"qid": n, "img_name": f"{n % 40}.png", "question": f"{n}?"} for n in range(200)
    ]
    (tmp_path / "slake/test.json").write_text(json.dumps(records))
    project.configure(
        models={"qwen": {"id": IDS["qwen_8b"]}},
        datasets={"slake": {"format": "slake", "path": "slake"}},
        analyses=["overconfidence", "published"],
    )
    fill_store(project, {"qwen": 0.0})
    project.run()

    rows = {row["metric"]: row for row in project.table("published").filter(table=9).to_dicts()}
    ours = project.table("overconfidence").row(0, named=True)
    assert (rows["accuracy"]["ours"], rows["accuracy"]["published"]) == (ours["accuracy"], 0.786)
    assert rows["ace"]["ours_floor"] > ours["ace_floor"]  # beside theirs, ties are cut
    assert "was not measured here" in (project.results / "report.html").read_text()
