"""Explain each technical term once, where the report first uses it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from vlmcal.reporting.terms import CALIBRATORS, SCORES, STRATEGIES, capitalised


class Term(NamedTuple):
    name: str
    meaning: str
    pattern: str  # of the words that count as a use of it


TERMS = [
    Term(
        "95% interval",
        "the range that the true value plausibly lies in, given this much data",
        r"95% (sampling )?interval|Intervals are 95%",
    ),
    Term("Points", "percentage points", r"\d points?"),
    Term(
        "ECE",
        "expected calibration error, the mean distance between confidence and accuracy; 0 is best",
        "ECE",
    ),
    Term(
        "ACE",
        "adaptive calibration error, the mean distance between confidence and accuracy in bins "
        "of equally many answers; 0 is best",
        "ACE",
    ),
    Term(
        "AUROC",
        "the chance that a right answer has a higher confidence than a wrong one (in a yes/no "
        "benchmark, a true yes than a true no); 0.5 is guessing and 1 is best",
        "AUROC",
    ),
    Term("AURC", "the mean error rate over all degrees of abstaining; lower is better", "AURC"),
    Term("Brier score", "the mean squared error of the confidence; lower is better", "Brier"),
    Term(
        "HAC",
        "hallucination-aware calibration, which also weighs a score of how likely the answer is "
        "made up",
        "HAC",
    ),
    Term(
        "Calibration",
        "correcting confidence so that answers given at 80% are right 80% of the time",
        r"[Cc]alibrat(ion|ors?)(?! report| error)",
    ),
    Term("Held-out answers", "answers that the correction was not fitted on", r"[Hh]eld.out"),
    Term("Fold", "one of the parts of the data that are held out in turn", r"folds?"),
    Term("Strategy", "a way to get a confidence from a model", r"[Ss]trateg(y|ies)"),
    Term(
        "Group",
        "questions that are not independent, such as those on one image; intervals count groups",
        r"[Gg]roups?",
    ),
    Term(
        "Holm's correction",
        "raises each p-value so that many tests together give a false claim at most 5% of the time",
        "Holm",
    ),
    Term("Paired test", "a comparison of two sides on the same questions", r"[Pp]aired"),
    Term("Bootstrap", "finding an interval by drawing the groups again at random", "bootstrap"),
    Term("Parsed", "of a reply, that its answer or confidence could be read", r"[Pp]arsed"),
    Term("Pooled", "all data sets, or all families of questions, taken together", r"[Pp]ooled"),
    Term(
        "Noise floor",
        "the error that even perfect confidence would show on so few answers",
        "noise floor",
    ),
    Term(
        "Coverage",
        "the share of questions that are answered; of conformal sets, the share that hold the "
        "right option",
        r"[Cc]overage",
    ),
    Term("Readout", "a confidence read from the model's token probabilities", r"[Rr]eadouts?"),
    Term("Head", "a small classifier that is fitted on the model's inner state", r"[Hh]eads?"),
    Term("Arm", "one of the compared ways to turn a model's output into a decision", r"[Aa]rms?"),
    Term("Conformal set", "a short list of options that should hold the right one", "[Cc]onformal"),
    Term("LAC", "the conformal set of all options that are likely enough", "LAC"),
    Term("APS", "the conformal set of the likeliest options, up to a total probability", "APS"),
    Term("Kappa", "agreement beyond chance; 0 is chance and 1 is perfect", r"[Kk]appa"),
    Term("McNemar's test", "compares the questions that only one side got right", "McNemar"),
    *(
        Term(f"{capitalised(words)} confidence", meaning, rf"{words}(?! interval)")
        for words, meaning in STRATEGIES.values()
    ),
    *(
        Term(capitalised(words), meaning, f"{words}|{capitalised(words)}")
        for words, meaning in (*CALIBRATORS.values(), *SCORES.values())
        if meaning
    ),
]


class Glossary:
    """It is shown the page's blocks in their order, and remembers what it has explained."""

    def __init__(self) -> None:
        self._waiting = list(TERMS)

    def new_in(self, *texts: str | Iterable[str] | None) -> list[Term]:
        """The terms that no earlier block has used, in the order in which these texts use them."""
        text = "\n".join(own if isinstance(own, str) else "\n".join(own or ()) for own in texts)
        uses = {
            term: re.search(rf"(?<![A-Za-z_])({term.pattern})\b", text) for term in self._waiting
        }
        self._waiting = [term for term, use in uses.items() if not use]
        return [
            term for _, term in sorted((use.start(), term) for term, use in uses.items() if use)
        ]
