"""The whole workflow, with real weights for the model, the judge and the embedder."""

import shutil

import polars as pl
import pytest

from project import Project, write_table
from tiny_model import SMOLVLM
from vlmcal import registry
from vlmcal.data.formats.scikit_image import ScikitImage
from vlmcal.study.methods import JUDGE_MODELS, Embedder

ROWS = [
    ["chelsea.png", "Is this a cat?", "yes", "Does the picture show a cat?"],
    ["chelsea.png", "What animal is this?", "a cat", ""],
    ["coffee.png", "Is this a cat?", "no", ""],
    ["coffee.png", "What is in the cup?", "a small dog", ""],
]

STRATEGIES = {own.name: own for own in registry.strategy.built_ins() if own.is_offered}


@pytest.fixture(scope="module")
def project(tmp_path_factory, hub):
    """Offline, on a cache that holds only snapshots, as one does that was filled by commit."""
    cache = tmp_path_factory.mktemp("hub")
    for snapshot in map(hub, [SMOLVLM, JUDGE_MODELS["nli"], Embedder().id]):
        (pinned := cache / snapshot.parents[1].name / "snapshots").mkdir(parents=True)
        (pinned / snapshot.name).symlink_to(snapshot)
    project = Project(tmp_path_factory.mktemp("real"), HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE="1")
    for name in ("chelsea.png", "coffee.png"):
        shutil.copy(ScikitImage().image_folder(None) / name, project.folder)
    write_table(project.folder / "items.csv", ROWS, ["image", "question", "answer", "paraphrase"])
    project.configure(
        name="real",
        models={"smol": {"id": SMOLVLM}},
        datasets={"photos": {"format": "table", "path": "items.csv"}},
        strategies=list(STRATEGIES),
        sampling={"n": 5, "max_tokens": 8, "cot_max_tokens": 8},
        verbalized={"max_tokens": 8, "force_confidence": True},
        perturbation={"views": 1},
    )
    project.run()
    return project


def test_the_model_sees_the_pictures(project):
    scores = project.scores()
    assert scores.filter(strategy="logit")["correct"].to_list() == [True] * 3
    sampled = scores.filter(strategy="sampling", kind="open").sort("question")
    assert sampled["answer"][0] == "cat"
    assert sampled["correct"].to_list() == [True, False]  # "a cat" needs the judge
    assert scores["option_mass"].min() > 0.9


def test_every_strategy_and_score_has_its_rows(project):
    scores = project.scores()
    original = scores.filter(wording="original")
    expected = {name: 2 if role.rule == "readout" else 4 for name, role in STRATEGIES.items()}
    del expected["released"]  # which SmolVLM has none of
    assert dict(original["strategy"].value_counts().rows()) == expected
    assert set(scores.filter(wording="paraphrase")["strategy"]) == {"swap", "logit"}
    assert original.select("vase", "semantic_entropy", "radflag").null_count().row(0) == (0, 0, 0)


def test_follow_ups_carry_the_first_reply(project):
    (file,) = (project.folder / "results/store/verbalize").glob("*.parquet")
    outputs = pl.read_parquet(file).filter(question="What animal is this?")
    first, second = (outputs.filter(role="two_stage", step=step) for step in ("first", "second"))
    assert second["prompt"].item().endswith(f"Proposed answer: {first['text'].item().strip()}")
    first, forced = (outputs.filter(role="vanilla", step=step) for step in ("first", "forced"))
    assert forced["reply_prefix"].item() == f"{first['text'].item().strip()}\nConfidence:"


def test_too_little_data_is_null_with_its_reason(project):
    fits = project.table("posthoc").filter(pl.col("ece").is_null())
    assert fits.height > 0
    assert fits["note"].null_count() == 0
    assert "only 2 images" in (project.results / "report.html").read_text()


def test_the_llm_judge_has_its_own_rule_and_needs_no_vision_model(project):
    judge = ["--config", "judge={kind: llm, id: HuggingFaceTB/SmolLM2-135M-Instruct}"]
    jobs, project = project.model_sidecars(), Project(project.folder)
    project.run("scores.parquet", *judge)
    sidecar = (project.results / "work/judged.prov.json").read_text()
    assert '"rule": "llm_judge"' in sidecar
    assert project.model_sidecars() == jobs


@pytest.mark.slow
def test_the_three_medical_sets_run_to_a_report(real_data, tmp_path):
    project = Project(tmp_path, VLMCAL_DATA=str(real_data))
    formats = ["vqa_rad", "slake", "vqa_med_2019"]
    project.configure(
        name="medical",
        models={"smol": {"id": SMOLVLM}},
        datasets={name: {"format": name, "path": name, "max_images": 10} for name in formats},
        hallucination=[],
        judge={"kind": "exact"},
    )
    project.run()
    assert project.table("datasets")["images"].to_list() == [10, 10, 10, 30]
    assert project.table("replies").filter(dataset="pooled")["parse_rate"].min() > 0.9
