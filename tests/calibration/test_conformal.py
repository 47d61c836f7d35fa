import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.model_selection import train_test_split

from vlmcal import conformal_sets, ece

METHODS = ["lac", "aps"]
EVEN = [[0.5, 0.5]] * 20


def letters(sets):
    return ["".join("ABCDEF"[index] for index in np.flatnonzero(row)) for row in sets]


def calibrated_items(random, count, options=4):
    table = random.dirichlet(np.full(options, 0.6), count)
    return table, (table.cumsum(axis=1) < random.random((count, 1))).sum(axis=1)


def by_definition(fit, labels, rows, alpha, method):
    """The formulas, on exact fractions and one option at a time."""

    def score(row, option):
        return 1 - row[option] if method == "lac" else sum(p for p in row if p >= row[option])

    scores = [*sorted(map(score, fit, labels)), math.inf]
    cut = scores[math.ceil((len(fit) + 1) * (1 - alpha)) - 1]
    return [
        [score(row, option) <= cut or p == max(row) for option, p in enumerate(row)] for row in rows
    ]


def test_sets_by_hand():
    # The true options score 0.3, 0.5, 0.7 and 0.9 by LAC, and 0.7, 0.5, 0.9 and 1 by APS.
    fit = [[0.7, 0.2, 0.1], [0.3, 0.5, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]]
    rows = [[0.3, 0.6, 0.1], [0.25, 0.2, 0.55], [0.02, 0.95, 0.03]]
    lac, aps = (conformal_sets(fit, [0, 1, 2, 0], rows, 0.4, method) for method in METHODS)
    assert lac.dtype == bool
    assert lac.shape == (3, 3)
    assert letters(lac) == ["AB", "C", "B"]  # the cut is the third of four scores, 0.7
    assert letters(aps) == ["AB", "AC", "B"]  # 0.9, which the last row's likeliest option exceeds


@pytest.mark.parametrize("method", METHODS)
def test_ties_and_unequal_rows_follow_the_definition_in_exact_arithmetic(method):
    random = np.random.default_rng(0)
    for _ in range(60):
        counts = [5, 2, *random.integers(2, 6, random.integers(1, 40)), 5]
        exact = [
            [Fraction(int(k), 10) for k in random.multinomial(10, [1 / n] * n)] for n in counts
        ]
        rows, labels = [list(map(float, row)) for row in exact], random.integers(counts)
        alpha = Fraction(int(random.integers(1, 10)), 10)
        found = conformal_sets(rows, labels, rows, float(alpha), method)
        expected = by_definition(exact, labels, exact, alpha, method)
        assert found.tolist() == [row + [False] * (5 - len(row)) for row in expected]


@pytest.mark.parametrize(("items", "alpha", "rank"), [(9, 0.7, 3), (8, 1 / 3, 6), (99, 0.45, 55)])
def test_rounding_does_not_move_the_rank(items, alpha, rank):
    assert math.ceil((items + 1) * (1 - alpha)) == rank + 1
    unlikely = np.linspace(0.4, 0.01, items + 1)
    rows = np.column_stack([unlikely, 1 - unlikely])
    assert conformal_sets(rows[:items], [0] * items, rows, alpha)[:, 0].sum() == rank


@pytest.mark.parametrize("method", METHODS)
def test_too_few_fitting_items_give_every_option(method):
    rows = [[1, 0, 0], [0.9, 0.1]]
    fit = [[0.9, 0.1, 0], [0.9, 0.1]] * 5
    assert letters(conformal_sets(fit[:8], [0] * 8, rows, 0.1, method)) == ["ABC", "AB"]
    assert letters(conformal_sets(fit[:9], [0] * 9, rows, 0.1, method)) == ["A", "A"]


@pytest.mark.parametrize("method", METHODS)
def test_a_set_is_never_empty_and_does_not_depend_on_the_order_of_options(method):
    rows = [[0.3, 0.4, 0.3], [0.4, 0.2, 0.4]]
    sure = [[0.7, 0.2, 0.1]] * 20
    assert letters(conformal_sets(sure, [0] * 20, rows, 0.1, method)) == ["B", "AC"]


def test_a_cut_of_1_admits_every_option_in_single_precision_too():
    rows = softmax(np.random.default_rng(0).normal(size=(200, 6)).astype(np.float32), axis=1)
    assert conformal_sets(rows, rows.argmin(axis=1), rows, 0.5, "aps").all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sharpness", [1, 3])
@pytest.mark.parametrize("items", [19, 200])
def test_coverage_is_kept_by_calibrated_and_overconfident_models(method, sharpness, items):
    random, covered = np.random.default_rng(1), []
    for _ in range(400):
        table, labels = calibrated_items(random, items + 100)
        table = softmax(sharpness * np.log(table), axis=1)
        sets = conformal_sets(table[:items], labels[:items], table[items:], 0.1, method)
        covered.append(sets[np.arange(100), labels[items:]].mean())
    error = 3 * np.std(covered) / 20
    assert np.mean(covered) >= 0.9 - error
    if method == "lac":  # APS covers more, since it would often be empty but for the top option
        assert np.mean(covered) <= 0.9 + 1 / (items + 1) + error


def test_frames_and_list_columns_are_read_by_row():
    table, labels = calibrated_items(np.random.default_rng(2), 30)
    expected = conformal_sets(table, labels, table, 0.2)
    for form in (pl.DataFrame(table), pl.Series(table.tolist()), tuple(map(tuple, table))):
        assert (conformal_sets(form, pl.Series(labels), form, 0.2) == expected).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": 0}, "alpha must lie"),
        ({"alpha": 10}, "alpha must lie"),
        ({"alpha": math.nan}, "alpha must lie"),
        ({"alpha": "0.1"}, "alpha must lie"),
        ({"method": "raps"}, "'lac' or 'aps'"),
        ({"probabilities": [0.5, 0.5]}, "a row of numbers for each item"),
        ({"probabilities": [["a", "b"]]}, "a row of numbers for each item"),
        ({"probabilities": None}, "a row of numbers for each item"),
        ({"probabilities": [[1.0]]}, "two options or more"),
        ({"probabilities": [[0.5, 0.5], [60, 40]]}, "between 0 and 1.*row 1 holds 60"),
        ({"probabilities": [[-0.2, 0.9]]}, "softmax"),
        ({"probabilities": [[0.2, 0.3]]}, "sum to 1.*row 0 sums to 0.5"),
        ({"probabilities": [[1, math.nan]]}, "missing"),
        ({"probabilities": [[1, None]]}, "missing"),
        ({"probabilities": [[0.2, 0.3, 0.5]]}, "has 2 options, but .* has 3"),
        ({"fit_probabilities": [], "fit_labels": []}, "no rows"),
        ({"fit_labels": [0]}, "lengths differ"),
        ({"fit_labels": ["A"] * 20}, "not letters"),
        ({"fit_labels": [1, 2] * 10}, "from 0: row 1 has 2"),
        ({"fit_labels": [-1] * 20}, "from 0"),
        ({"fit_labels": [0.5] * 20}, "from 0"),
        ({"fit_probabilities": [[0.2, 0.3, 0.5], [0.5, 0.5]], "fit_labels": [2, 2]}, "row 1 has 2"),
    ],
)
def test_bad_input_is_named(change, message):
    usual = {"fit_probabilities": EVEN, "fit_labels": [0] * 20, "probabilities": EVEN, "alpha": 0.1}
    with pytest.raises(ValueError, match=message):
        conformal_sets(**usual | change)


def test_the_published_figures_of_26_models(real_data):
    """Their cut is NumPy's "higher" quantile, which lies one rank above the formula's.

    Their APS also parts tied options, in an order that depends on the CPU. Ours gives one score.
    """
    folder = real_data / "vlm_logits"
    if not folder.exists():
        pytest.skip("VLMCAL_DATA has no folder vlm_logits")
    logits = pl.read_parquet(folder / "mmbench_logits.parquet")
    published = pl.read_csv(folder / "published_mmbench.csv")
    assert published.height == 26
    fit, test = train_test_split(np.arange(4377), train_size=0.5, random_state=42)
    one_rank_up = 0.1 - 1 / (len(fit) + 1)
    for theirs in published.iter_rows(named=True):
        rows = logits.filter(model=theirs["model"])
        values = rows.select("^logit_.$").to_numpy().astype(np.float64)
        table, untied = softmax(values, axis=1), softmax(values + 1e-9 * np.arange(6), axis=1)
        labels = np.array(["ABCD".index(letter) for letter in rows["reference"]])
        correct = table.argmax(axis=1) == labels
        assert ece(correct, table.max(axis=1)) == pytest.approx(theirs["ece"], abs=1e-6)
        assert correct[test].mean() == pytest.approx(theirs["acc"], abs=1e-12)
        for method, given, alpha, tolerance in [
            ("lac", table, 0.1, 0.012),
            ("lac", table, one_rank_up, 1e-12),
            ("aps", table, 0.1, 0.18),
            ("aps", untied, one_rank_up, 0.012),
        ]:
            sets = conformal_sets(given[fit], labels[fit], given[test], alpha, method)
            found = sets.sum(axis=1).mean(), sets[np.arange(len(test)), labels[test]].mean()
            expected = theirs[f"set_sizes_{method}"], theirs[f"coverage_all_{method}"]
            assert found == pytest.approx(expected, abs=tolerance), (theirs["model"], method)
