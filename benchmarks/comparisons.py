"""Time the paper's 27 primary tests against scipy's bootstrap over scikit-learn's metrics.

Run with `make bench-comparisons`. The 909 items and the models' logits are synthetic.
"""

import sys
import time

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit
from sklearn.metrics import brier_score_loss, roc_auc_score

from vlmcal.analyses.declared import DeclaredSettings
from vlmcal.analyses.declared.compute import PRIMARY, bootstrap_family
from vlmcal.locations import WORKFLOW
from vlmcal.planning.plan import Plan
from vlmcal.study.loading import load_study

FAMILIES = {"damage": 148, "attributes": 174, "presence": 299, "colour": 288}
REFERENCE_RESAMPLES = 1000
MOST_SECONDS, LEAST_RATIO = 20, 30
MOST_ERRORS = 4  # Monte Carlo standard errors between two ends of an interval


def aurc(label, p_yes):
    """scikit-learn has none. These items have no ties but their own copies."""
    wrong = ((p_yes >= 0.5) != label)[np.argsort(-np.abs(p_yes - 0.5))]
    return np.mean(wrong.cumsum() / np.arange(1, len(wrong) + 1))


METRICS = {"auroc": roc_auc_score, "brier": brier_score_loss, "aurc": aurc}


def reference(metric, label, a, b, strata):
    def difference(*drawn):
        rows = np.concatenate(drawn)
        return metric(label[rows], a[rows]) - metric(label[rows], b[rows])

    return stats.bootstrap(
        strata,
        difference,
        n_resamples=REFERENCE_RESAMPLES,
        vectorized=False,
        method="percentile",
        rng=0,
    )


def main():
    study = load_study(WORKFLOW / "studies" / "decisions.yaml")
    random = np.random.default_rng(0)
    family = np.repeat(list(FAMILIES), list(FAMILIES.values()))
    label = random.random(len(family)) < 0.5
    seen = 2.1 * (label - 0.5) + random.normal(size=len(label))
    logits = {m: random.uniform(1.5, 4) * random.normal(seen, 0.3) for m in study.models}
    ids = np.arange(len(label)).astype(str)
    items = pl.DataFrame(
        {"item_id": ids, "group": ids, "family": family, "dataset": family, "label": label}
    )
    arms = pl.concat(
        items.with_columns(model=pl.lit(m), arm=pl.lit("raw"), logit=logits[m]) for m in logits
    )
    settings = DeclaredSettings.of(Plan.model_construct(study=study), evaluated="test")
    started = time.perf_counter()
    tests = bootstrap_family(arms, PRIMARY, settings)
    ours = time.perf_counter() - started

    strata = [np.flatnonzero((family == f) & (label == y)) for f in FAMILIES for y in (0, 1)]
    started, worst = time.perf_counter(), 0
    for test in tests:
        a, b = (expit(logits[test[side]]) for side in ("model_a", "model_b"))
        found = reference(METRICS[test["metric"]], label, a, b, strata)
        apart = np.subtract(
            found.confidence_interval, [test["difference_low"], test["difference_high"]]
        )
        error = (
            2.7 * found.standard_error * np.sqrt(1 / REFERENCE_RESAMPLES + 1 / settings.resamples)
        )
        worst = max(worst, np.abs(apart).max() / error)
    ratio = (time.perf_counter() - started) / REFERENCE_RESAMPLES / (ours / settings.resamples)

    print(f"{len(tests)} tests, {settings.resamples} resamples, {len(label)} items: {ours:.1f} s")
    print(f"{ratio:.0f} times as fast for each resample as scipy.stats.bootstrap")
    print(f"the intervals' ends differ by at most {worst:.1f} Monte Carlo standard errors")
    met = ours < MOST_SECONDS and ratio >= LEAST_RATIO and worst <= MOST_ERRORS
    sys.exit(0 if met else "a target was missed")


if __name__ == "__main__":
    main()
