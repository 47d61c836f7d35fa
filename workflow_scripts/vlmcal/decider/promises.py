"""What a decider promises, and the thresholds at which it does."""

from typing import Any, Literal, NamedTuple

import numpy as np

from vlmcal.decider.trial import DEFERRED, NO, YES
from vlmcal.stats.arrays import Floats, Integers

USUAL_THRESHOLD = 0.9
Kind = Literal["accuracy", "miss", "false_alarm"]
KINDS: dict[str, Kind] = {
    "target": "accuracy",
    "max_miss": "miss",
    "max_false_alarm": "false_alarm",
}


class Promise(NamedTuple):
    """The least accuracy of the decided photos, or the largest share of misses or false alarms."""

    task: str
    kind: Kind
    value: float


class Cuts(NamedTuple):
    """A threshold on P(yes) for each answer. A photo between them, or on one, goes to a person."""

    no_below: float
    yes_above: float

    def answers(self, p_yes: Floats) -> Integers:
        return np.select([p_yes > self.yes_above, p_yes < self.no_below], [YES, NO], DEFERRED)


def promises_of(about: dict[str, Any]) -> list[Promise]:
    """The promises in a `decider.json`: those that were certified, not all that were asked for."""
    return [
        Promise(name, kind, about[key])
        for name, task in about["tasks"].items()
        for key, kind in KINDS.items()
        if about.get(key)
        and (task["certified_threshold"] if key == "target" else key in task.get("limits", ()))
    ]
