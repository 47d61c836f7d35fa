import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stored_cases import cases
from vlmcal import CalibrationPipeline, CalibrationWarning, evaluate_calibration, registry
from vlmcal import train_val_test_split as split
from vlmcal.calibration.evaluation import calibrated
from vlmcal.study.methods import Calibration

CASES = cases("calibration")
FIT = CASES[0]["fit"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize("method", Calibration().methods)
def test_calibrators_match_the_reference(case, method):
    fit, query, pipeline = case["fit"], case["query"], CalibrationPipeline(method)
    assert pipeline.requires_hallucination_scores == method.startswith("hac_")
    assert pipeline.fit(fit["confidence"], fit["correct"], fit["hallucination"]) is pipeline
    found = pipeline.transform(query["confidence"], hallucination_scores=query["hallucination"])
    assert found == pytest.approx(case["calibrated"][method], abs=2e-3)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_evaluation_matches_the_reference(case):
    report = evaluate_calibration(case["fit"]["correct"], case["fit"]["confidence"])
    assert {key: report[key] for key in case["metrics"]} == pytest.approx(case["metrics"], abs=1e-8)
    assert sum(row["size"] for row in report["bin_data"]) == report["num_samples"] == 500


def test_the_study_file_offers_every_calibrator():
    assert [own.name for own in registry.calibrator.built_ins()] == Calibration().methods
    assert CalibrationPipeline().method == "temperature_scaling"


@pytest.mark.parametrize("method", Calibration().methods)
def test_separable_answers_give_a_finite_rising_map_and_a_warning(method):
    pipeline, grid = CalibrationPipeline(method), np.linspace(0, 1, 101)
    with pytest.warns(CalibrationWarning):
        pipeline.fit([0.2, 0.3, 0.8, 0.9], [0, 0, 1, 1], [1, 1, 1, 1])
    calibrated = pipeline.transform(grid, np.ones(101))
    assert np.isfinite(calibrated).all()
    assert (np.diff(calibrated) >= 0).all()
    assert calibrated[90] > calibrated[20]


@given(
    st.sampled_from(list(Calibration().methods)),
    st.lists(st.tuples(st.floats(0, 1), st.booleans(), st.floats(-50, 50)), max_size=30),
)
def test_any_fit_gives_probabilities(method, rows):
    confidence, correct, hallucination = zip((1, 0, 0), (0, 1, 0), *rows, strict=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", CalibrationWarning)
        calibrated = CalibrationPipeline(method).fit_transform(confidence, correct, hallucination)
    assert ((calibrated >= 0) & (calibrated <= 1)).all()


def test_a_reversed_ranking_and_a_bound_are_warned_of():
    flipped = 1 - np.array(FIT["correct"])
    with pytest.warns(CalibrationWarning, match="reverses the ranking"):
        CalibrationPipeline("platt").fit(FIT["confidence"], flipped)
    with pytest.warns(CalibrationWarning, match="hallucination coefficient hit its bound"):
        CalibrationPipeline("hac_platt").fit(
            FIT["confidence"], FIT["correct"], -np.array(FIT["hallucination"])
        )


def test_a_constant_confidence_calibrates_to_the_accuracy():
    pipeline = CalibrationPipeline("platt").fit([1.0] * 4, [1, 1, 1, 0])
    assert pipeline.transform([0.1, 1.0]) == pytest.approx([0.75, 0.75])


@pytest.mark.filterwarnings("ignore::vlmcal.CalibrationWarning")
def test_an_empty_histogram_bin_borrows_from_its_neighbours():
    pipeline = CalibrationPipeline("histogram_binning", num_bins=5)
    pipeline.fit([0.3, 0.3, 0.7, 0.7], [0, 1, 1, 1])
    assert pipeline.transform([0.1, 0.5, 0.9]) == pytest.approx([0.5, 0.75, 1])


@pytest.mark.parametrize("method", ["hac_platt", "hac_gate"])
def test_hac_lambda_shrinks_the_hallucination_coefficient(method, monkeypatch):
    def coefficient():
        fitted = CalibrationPipeline(method).fit(
            FIT["confidence"], FIT["correct"], FIT["hallucination"]
        )
        return abs(fitted.parameters["hallucination"])

    usual = coefficient()
    monkeypatch.setattr(CalibrationPipeline, "HAC_LAMBDA", 10)
    assert coefficient() < usual / 20


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: CalibrationPipeline("plat"), "Did you mean 'platt'"),
        (lambda: CalibrationPipeline().transform([0.5]), "not fitted"),
        (lambda: CalibrationPipeline().fit([0.2, 0.9], [1, 1]), "one class"),
        (lambda: CalibrationPipeline().fit([20, 90], [0, 1]), "between 0 and 1"),
        (lambda: CalibrationPipeline("hac_gate").fit([0.2, 0.9], [0, 1]), "hallucination_scores"),
        (lambda: CalibrationPipeline("hac_gate").fit([0.2, 0.9], [0, 1], [1]), "lengths"),
        (lambda: evaluate_calibration([1, 1, 0], [0.5] * 3, 15, "platt"), "one class"),
        (lambda: split([1]), "at least two"),
        (lambda: split([1, 2], val_fraction=1), "val_fraction"),
        (lambda: split([1, 2], groups="image"), "no column 'image'"),
        (lambda: split([1, 2], groups=["a", None]), "missing"),
    ],
)
def test_misuse_is_refused_by_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_evaluation_with_a_method_scores_out_of_fold():
    random = np.random.default_rng(0)
    correct, confidence = random.integers(0, 2, 300), random.random(300)
    with warnings.catch_warnings(action="ignore"):
        report = evaluate_calibration(correct, confidence, 100, "histogram_binning")
    assert report["brier"] > 0.27  # scored on the answers it was fitted to, it would be below 0.25
    assert report["auroc"] == pytest.approx(0.5, abs=0.08)


@pytest.mark.filterwarnings("ignore::vlmcal.CalibrationWarning")
@pytest.mark.parametrize("method", Calibration().methods)
def test_a_folds_labels_have_no_say_in_its_calibration(method):
    confidence, correct, signal = (np.array(column, dtype=float) for column in FIT.values())
    fold = np.arange(500) % 5
    one, other = (
        calibrated(CalibrationPipeline(method), labels, confidence, signal, fold)
        for labels in (correct, np.where(fold == 0, 1 - correct, correct))
    )
    assert (one[fold == 0] == other[fold == 0]).all()
    assert (one[fold != 0] != other[fold != 0]).any()


def hugging_face(rows):
    from datasets import Dataset

    return Dataset.from_list(rows)


@pytest.mark.parametrize("container", [list, pl.DataFrame, hugging_face])
def test_splits_are_seeded_complete_and_keep_groups_whole(container):
    data = container([{"id": i, "image": i // 5} for i in range(100)])

    def ids(*arguments, **options):
        parts = split(data, *arguments, **options)
        assert all(type(part) is type(data) for part in parts)
        return [[row["id"] for row in p] if container is list else list(p["id"]) for p in parts]

    validation, test = ids()
    assert (len(validation), sorted(validation + test)) == (30, list(range(100)))
    assert ids(0.3, 42) == [validation, test] != ids(seed=1)
    validation, test = ids(groups="image")
    assert len(validation) == 30
    assert not {i // 5 for i in validation} & {i // 5 for i in test}
