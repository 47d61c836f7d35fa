"""Multiple-choice rows: chance, temperature over all options, and the yes/no analyses."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from correlated import draw_groups
from many_models import as_choices, computed, rows_of
from specs import sliced
from vlmcal import CalibrationPipeline
from vlmcal.analyses.conclusions import findings
from vlmcal.analyses.readouts import in_both_orders, native
from vlmcal.analyses.settings import Readouts


@pytest.fixture
def random():
    return np.random.default_rng(0)


def chance_finding(scores):
    tests = computed("chance", scores, resamples=499)
    return tests, findings({"chance": tests}, by_item=False)["chance"]


def test_a_model_that_guesses_is_said_to(random):
    group = draw_groups(random, 200)
    means = {"guesser": 0.25, "able": 0.6, "perverse": 0.05, "perfect": 1}
    rows = (rows_of(random, group, name, mean=mean, spread=0) for name, mean in means.items())
    tests, finding = chance_finding(pl.concat(map(as_choices, rows)))
    verdicts = ["inconclusive", "above chance", "below chance", "above chance"]
    assert (tests["verdict"].to_list(), set(tests["b"])) == (verdicts, {0.25})
    assert finding.headline.endswith("not clearly better than chance in 2 of 4 models.")


def test_chance_is_the_mean_over_the_choices_alone(random):
    rows = rows_of(random, np.arange(90), "m")
    scores = [as_choices(rows[:30], 2), as_choices(rows[30:60], 4), rows[60:]]
    tests, _ = chance_finding(pl.concat(scores, how="diagonal"))
    assert tests["n", "b"].row(0) == (60, 0.375)


def test_a_model_that_beats_chance_with_one_letter_is_pointed_out(random):
    rows = as_choices(rows_of(random, np.arange(300), "m"))
    letters = pl.Series(np.resize(list("AABC"), 300))
    _, finding = chance_finding(rows.with_columns(reference=letters, correct=letters == "A"))
    assert "above chance in 1 of 1" in finding.headline
    assert "always giving the commonest" in finding.details[-1]


def too_sharp(random, rows, options, temperature):
    """Probabilities that are true once their logits are divided by `temperature`."""
    logits = 0.7 * random.normal(size=(rows, options))
    true, stated = softmax(logits, axis=1), softmax(temperature * logits, axis=1)
    return stated, true.max(axis=1), random.random(rows) < true.max(axis=1)


def test_temperature_scaling_of_a_choice_is_the_softmax_of_its_logits_over_the_temperature(random):
    stated, _, correct = too_sharp(random, 8000, 6, 3)
    ordered = np.sort(stated)
    pipeline = CalibrationPipeline("temperature_scaling")
    scaled = pipeline.fit_transform(ordered[:, -1], correct, rivals=ordered[:, :-1])
    temperature = pipeline.parameters["temperature"]
    assert temperature == pytest.approx(3, rel=0.08)
    assert scaled == pytest.approx(softmax(np.log(stated) / temperature, axis=1).max(axis=1))
    with pytest.raises(ValueError, match="both fit and transform"):
        pipeline.transform(ordered[:, -1])


def test_one_rival_is_the_yes_no_formula(random):
    stated, _, correct = too_sharp(random, 500, 2, 3)
    confidence, pipeline = stated.max(axis=1), CalibrationPipeline("temperature_scaling")
    padded = np.tile([1, np.nan], (500, 1))
    assert pipeline.fit_transform(confidence, correct, rivals=padded) == pytest.approx(
        pipeline.fit_transform(confidence, correct), abs=1e-6
    )


@pytest.mark.parametrize("rivals", [[0.1, 0.2], [[-1.0], [2.0]], [[np.nan], [1]], [[1]]])
def test_rivals_that_are_no_probabilities_of_each_answer_are_refused(rivals):
    with pytest.raises(ValueError, match="rivals"):
        CalibrationPipeline().fit([0.6, 0.7], [0, 1], rivals=rivals)


@pytest.mark.parametrize("has_probabilities", [True, False])
def test_a_study_calibrates_choices_to_well_under_a_half(random, has_probabilities):
    stated, true, correct = too_sharp(random, 3000, 4, 4)
    rows = as_choices(rows_of(random, np.arange(3000), "m")).with_columns(
        confidence=stated.max(axis=1), correct=correct
    )
    if has_probabilities:
        rows = rows.with_columns(option_probabilities=pl.Series(stated.tolist()))
    calibrated = computed("calibrated", rows, methods={"temperature_scaling": {}, "platt": {}})
    assert true.mean() < 0.46 < 0.7 < stated.max(axis=1).mean()
    for method in ("temperature_scaling", "platt"):
        assert np.abs(calibrated[method].to_numpy() - true).mean() < 0.035


def test_the_yes_no_analyses_take_no_choice_and_no_imported_model():
    scores = pl.DataFrame({"model": ["m", "m", "theirs"], "kind": ["closed", "choice", "closed"]})
    scores = scores.with_columns(
        strategy=pl.lit("swap"),
        wording=pl.lit("original"),
        logit_yes_yes_first=pl.Series([1, 1, None]),
    )
    for rows in (native(scores, sliced(Readouts)), in_both_orders(scores)):
        assert rows["model", "kind"].rows() == [("m", "closed")]
