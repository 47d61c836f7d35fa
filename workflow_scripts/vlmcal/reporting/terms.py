"""The words that are shown for vlmcal's own names. A user's or a plug-in's name stays as it is."""

import re

import polars as pl

# Each name has its words and their meaning. A strategy's words can stand before "confidence".
STRATEGIES = {
    "swap": ("option-swap", "the model's probability for its answer, averaged over option orders"),
    "logit": ("token-probability", "the model's probability for its answer's first token"),
    "released": ("built-in readout", "the probability that a decision model's own code gives"),
    "sampling": (
        "sampling",
        "the model is asked many times, and confidence is how often it agrees",
    ),
    "sampling_cot": ("reasoned sampling", "the model reasons first, in each of many replies"),
    "vanilla": ("stated", "the model is asked to write its confidence as a percentage"),
    "vanilla_cot": ("reasoned stated", "the model reasons, and then writes its confidence"),
    "punish": ("penalty-warned", "the model writes a confidence, warned that errors are punished"),
    "top_k": ("top-guess", "the probability that the model writes for the best of its guesses"),
    "two_stage": ("two-stage", "the model answers, and rates that answer in a new conversation"),
    "linguistic": ("worded", "the model picks a phrase for its confidence, which becomes a number"),
}
CALIBRATORS = {
    "temperature_scaling": ("temperature scaling", "a correction by one fitted number"),
    "platt": ("Platt scaling", "a correction of confidence along a fitted S-shaped curve"),
    "platt_confidence": ("Platt scaling on raw confidence", ""),
    "isotonic": ("isotonic regression", "a correction by a fitted staircase that only rises"),
    "histogram_binning": ("histogram binning", "each range of confidence gets its past accuracy"),
    "hac_platt": ("HAC on log-odds", ""),
    "hac_platt_confidence": ("HAC on raw confidence", ""),
    "hac_gate": ("gated HAC", "confidence is scaled down where the hallucination score is high"),
}
SCORES = {
    "vase": ("VASE", "a hallucination score: how answers scatter, on the image and altered copies"),
    "semantic_entropy": ("semantic entropy", "a hallucination score: how answers vary in meaning"),
    "radflag": ("RadFlag", "a hallucination score: how often answers differ from the likeliest"),
    "mean_nll": ("mean surprise", "how unlikely the model found its own words, on average"),
    "max_nll": ("greatest surprise", "how unlikely the model found its least likely word"),
    "nll_spread": ("spread of surprise", "how much the likelihood of the answer's words varies"),
    "image_contrast": ("image contrast", "how likely the answer remains without the image"),
    "probe": ("hidden-state probe", "a fitted guess at an error, from the model's inner state"),
}
KINDS = {"closed": "yes/no", "choice": "multiple-choice"}
METRICS = {name: name.upper() for name in ("ece", "ace", "auroc", "aurc")}
METRICS |= {"brier": "Brier score", "peak_gb": "peak GB"}
METRICS |= {"shared_ece": "ECE, shared", "shared_coverage": "coverage, shared"}
ARMS = {"single_pass": "single pass"}
ARMS |= {f"{name}_clipped": f"{name}, clipped" for name in ("shared", "family")}
ACROSS = " against "  # joins the strategies of two models that share none

_NAMED = {"strategy": STRATEGIES, "method": CALIBRATORS, "score": SCORES}
_WORDS = {column: {name: own[0] for name, own in names.items()} for column, names in _NAMED.items()}
_ALL = {name: words for names in _WORDS.values() for name, words in names.items()}
_WORDS |= {"kind": KINDS, "metric": METRICS, "arm": ARMS}
# A name that is also an ordinary word is left alone in a sentence.
_UNMISTAKABLE = [name for name in _ALL if "_" in name or name in ("vase", "radflag", "platt")]
_IN_SENTENCE = re.compile(rf"(?<![\w'./-])({'|'.join(_UNMISTAKABLE)})(?![\w'/-]|\.\w)")
_ENDINGS = {"_low": ", lower end", "_high": ", upper end", "_sd": ", sd", "_floor": ", noise floor"}
_IN_HEADING = METRICS | {"platt": "Platt", "hac": "HAC"}
_HEADINGS = {"dataset": "data set", "parse_rate": "share parsed", "p_holm": "Holm p"}


def title(name: str, column: str = "strategy") -> str:
    """The words for one value of a statistic's column."""
    if column == "note":
        return _IN_SENTENCE.sub(lambda found: _ALL[found[0]], name)
    parts = name.split(ACROSS) if column == "strategy" else [name]
    return ACROSS.join(_WORDS.get(column, {}).get(part, part) for part in parts)


def any_title(name: str) -> str:
    """The words for a name that may be a strategy's, a calibrator's or a score's."""
    return _ALL.get(name, name)


def worded(frame: pl.DataFrame) -> pl.DataFrame:
    """A figure's table with words for its strategies, calibrators and scores."""
    for column in _NAMED:
        if frame.schema.get(column) == pl.String:
            taken = set(frame[column])  # a user's name must not merge with one of ours
            free = {name: words for name, words in _WORDS[column].items() if words not in taken}
            frame = frame.with_columns(pl.col(column).replace(free))
    return frame


def heading(key: str) -> str:
    """The words for a column or a setting, such as "ECE, noise floor" for `ece_floor`."""
    for ending, words in _ENDINGS.items():
        if key.endswith(ending):
            return heading(key.removesuffix(ending)) + words
    known = _HEADINGS.get(key) or _ALL.get(key)
    return known or " ".join(_IN_HEADING.get(word, word) for word in key.split("_"))


def capitalised(words: str) -> str:
    """Only a user's key still has an underscore here, and it stays as it was written."""
    return words if "_" in words else words[:1].upper() + words[1:]
