"""Choose a scorer for simulated readings, as `fit` would for real photos."""

from types import SimpleNamespace

import numpy as np

from specs import spec_of
from vlmcal.calibration.head import Head
from vlmcal.decider.candidates import Candidates, Examples
from vlmcal.decider.card import write_card
from vlmcal.decider.choosing import choose
from vlmcal.decider.dividing import divide
from vlmcal.decider.fit_options import FitOptions
from vlmcal.decider.trial import Trial


def options_for(target=None, holdout=None, **more):
    return FitOptions.checked("?", [], None, target, 0.1, holdout, 0, **more)


def trial_of(label, logit, groups=None, familiar=None):
    familiar = np.ones(len(label), dtype=bool) if familiar is None else familiar
    return Trial(label, logit, familiar, np.arange(len(label)) if groups is None else groups)


def nearest_mean(features, label, groups, _):
    """A quick head in place of the encoder's, with logits that leave out each photo's group."""

    def fitted(rows):
        yes, no = (features[rows & (label == value)].mean(axis=0) for value in (1, 0))
        return Head((yes + no) / 2, np.ones(len(yes)), yes - no, 0.0)

    fold, held_out = np.unique(groups, return_inverse=True)[1] % 5, np.empty(len(label))
    for number in np.unique(fold):
        held_out[fold == number] = fitted(fold != number).logit(features[fold == number])
    return fitted(fold >= 0), held_out


def chosen(readings, label, methods, options=None, groups=None, copies=None, **more):
    """The `scorer`, what was `found`, the `sides` and the `card`."""
    options, everyone = options or options_for(), np.ones(len(label), dtype=bool)
    groups = groups or [str(number) for number in range(len(label))]
    classes, fair = more.get("classes"), more.get("fair", everyone)
    photos = SimpleNamespace(
        labels={"t": label}, groups=groups, copies=copies or groups, fair=fair, classes=classes
    )
    sides = divide(photos, "t", options)
    examples = Examples(readings, label, groups, photos.copies, len(classes or ()))
    candidates = Candidates(methods, options.seed, nearest_mean)
    familiar = more.get("familiar", everyone)
    scorer, found = choose(examples, candidates, options, sides, fair, familiar)
    about = options.stored() | {"tasks": {"t": found}} | ({"classes": classes} if classes else {})
    return SimpleNamespace(
        scorer=scorer, found=found, sides=sides, card=write_card(about, spec_of())
    )
