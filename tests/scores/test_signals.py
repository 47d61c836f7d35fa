"""Hallucination scores that need no sampling, and HAC on several scores."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from project import closed_project
from specs import sliced, statistic
from vlmcal import CalibrationPipeline, auroc, registry
from vlmcal.analyses.cells import cells
from vlmcal.analyses.folds import folds_of
from vlmcal.analyses.settings import Folds
from vlmcal.analyses.signals import held_out_signal, signals
from vlmcal.digests import digest

SETTINGS = {"seed": 0, "resamples": 499}


def test_hac_takes_several_scores(monkeypatch):
    random = np.random.default_rng(0)
    confidence, scores = random.random(3000), random.normal(size=(3000, 3))
    correct = random.random(3000) < expit(2 * confidence - scores @ [1, 0.5, -1])
    monkeypatch.setattr(CalibrationPipeline, "HAC_LAMBDA", 0)
    two = CalibrationPipeline("hac_platt_confidence").fit(confidence, correct, scores[:, :2])
    features = np.column_stack([confidence, scores[:, :2]])
    expected = (
        LogisticRegression(C=np.inf, tol=1e-10).fit(features, correct).predict_proba(features)
    )
    assert two.transform(confidence, scores[:, :2]) == pytest.approx(expected[:, 1], abs=1e-4)
    with pytest.raises(ValueError, match="fitted on 2 scores"):
        two.transform(confidence, scores)
    for method, sign in (("hac_platt", -1), ("hac_gate", 1)):
        with pytest.warns(UserWarning, match="hallucination_2 coefficient hit its bound"):
            fitted = CalibrationPipeline(method).fit(confidence, correct, scores).parameters
        assert (
            sign * fitted["hallucination_0"]
            > sign * fitted["hallucination_1"]
            > fitted["hallucination_2"]
            == 0
        )


def planted(knows, images=80, each=5):
    """An image's answers are all right or all wrong, and its hidden states give the image away."""
    random = np.random.default_rng(0)
    right = np.repeat(random.random(images) < 0.5, each)
    hidden = np.repeat(random.normal(size=(images, 100)), each, axis=0) + knows * right[:, None]
    scores = pl.DataFrame(
        {
            "image_id": [digest(n // each) for n in range(len(right))],
            "question": list(map(str, range(len(right)))),
            "correct": right,
            "confidence": random.random(len(right)),
            "mean_nll": random.random(len(right)),
            "vase": random.normal(size=len(right)) - 2.0 * right,
        }
    ).with_columns(
        model=pl.lit("m"),
        dataset=pl.lit("d"),
        strategy=pl.lit("sampling"),
        kind=pl.lit("open"),
        options=pl.lit(None, pl.List(pl.String)),
        group="image_id",
        read_share=1.0,
    )
    return scores, scores.with_columns(hidden=pl.Series(hidden.tolist()))


@pytest.mark.parametrize("group_by", ["image", "question"])
@pytest.mark.parametrize(("knows", "low", "high"), [(0, 0.3, 0.65), (0.6, 0.95, 1)])
def test_the_probe_finds_what_is_there_and_cannot_memorise_images(group_by, knows, low, high):
    scores, states = planted(knows)
    (cell,) = cells(scores)
    fold = folds_of(cell, sliced(Folds, group_by=group_by, **SETTINGS))
    assert low <= auroc(cell.correct, expit(-held_out_signal(cell, fold, "probe", states))) <= high
    training, _ = signals(cell, fold != 0, cell, fold == 0, ["probe"], states)
    assert low <= auroc(cell.correct[fold != 0], expit(-training[:, 0])) <= high


def test_held_out_labels_reach_no_probe():
    scores, states = planted(0.3)
    (cell,) = cells(scores)
    test = folds_of(cell, sliced(Folds, **SETTINGS)) == 0
    (flipped,) = cells(scores.with_columns(pl.col("correct") ^ pl.Series(test)))
    one, other = (signals(own, ~test, own, test, ["probe"], states) for own in (cell, flipped))
    assert [side.tolist() for side in one] == [side.tolist() for side in other]


def test_gain_against_cost_recovers_what_was_planted():
    scores, states = planted(0.6)
    prices = {"traced": 0.1, "greedy": 0.1, "clean": 0.4, "perturbed": 5.0, "sampling": 9.0}
    answers = pl.concat(
        scores.with_columns(role=pl.lit(role), seconds=s) for role, s in prices.items()
    )
    names = ["vase", "mean_nll", "probe"]
    roles = {name: registry.score[name].roles() for name in names}
    settings = SETTINGS | {"hallucination": names, "roles": roles, "unsampled": names[1:]}
    rows = statistic("signal_cost", scores, answers.lazy(), states, **settings)
    assert rows["seconds"].to_list() == pytest.approx([5.5, 0.1, 0.1, 0.1])
    assert (rows["verdict"] == "HAC better").to_list() == [True, False, True, True]


def test_every_score_through_the_workflow(tmp_path, tiny_folder):
    names = [own.name for own in registry.score.built_ins() if not own.is_sampled()]
    project = closed_project(
        tmp_path,
        tiny_folder,
        24,
        strategies=["logit"],
        hallucination=names,
        calibration={"methods": ["hac_gate"], "folds": 2, "hac_scores": ["probe", "mean_nll"]},
        analyses=["signal_cost", "hac"],
    )
    project.run("report.html", "work/calibration/tiny.fits.parquet")
    (file,) = project.folder.glob("results/store/sample/*.parquet")
    raw = pl.read_parquet(file).filter(question="Is it number 0?")
    seen, blind = (
        raw.filter(role="contrast", step=s)["logprobs"][0].to_numpy() for s in ("first", "blind")
    )
    row = project.scores().filter(question="Is it number 0?").row(0, named=True)
    expected = [-seen.mean(), -seen.min(), seen.std(), blind.mean() - seen.mean()]
    assert [row[name] for name in names if name != "probe"] == pytest.approx(expected)
    assert project.table("signal_cost")["score"].to_list() == [*names, "all without sampling"]
    assert project.table("signal_cost")["seconds"].min() > 0
    assert project.table("hac_test")["score"].to_list() == ["probe + mean_nll"]
    assert (
        "hallucination_1"
        in pl.read_parquet(project.results / "work/calibration/tiny.fits.parquet")["parameters"][0]
    )
