"""A logistic regression from the hidden state to the answer being wrong.

It never sees the group of the row that it scores. So HAC's own training rows, too, get their scores
from probes that did not see them.
"""

from collections.abc import Sequence

import numpy as np

from vlmcal import registry
from vlmcal.data.folds import assign_folds
from vlmcal.scores.score import FittedScore
from vlmcal.stats.arrays import Floats

C, FOLDS = 0.01, 5


@registry.score("probe")
class Probe(FittedScore):
    position = 70

    def fit_and_score(self, hidden: Floats, wrong: Floats, group: Sequence[str]) -> Floats:
        # scikit-learn takes a second to import, and planning never needs it.
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        fold, values = assign_folds(group, FOLDS, seed=0), np.zeros(len(hidden))
        for number in np.unique(fold):
            fitted = np.flatnonzero(fold[: len(wrong)] != number)
            if len(np.unique(wrong[fitted])) == 2:
                scaler = StandardScaler().fit(hidden[fitted])
                probe = LogisticRegression(C=C, max_iter=1000)
                probe.fit(scaler.transform(hidden[fitted]), wrong[fitted])
                # No intercept: it would rank a fold by the labels of the others, against its own.
                values[fold == number] = scaler.transform(hidden[fold == number]) @ probe.coef_[0]
        return values
