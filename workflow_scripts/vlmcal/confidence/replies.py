"""From a model's raw outputs to answers. No reference answer is seen here."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logsumexp

from vlmcal.confidence import stated
from vlmcal.confidence.parsing import parse_open, parse_yes_no
from vlmcal.data.answers import normalise
from vlmcal.data.questions import QUESTION

Row = dict[str, Any]
# Below this probability on its options, a pass compares two tokens that the model would write
# less than once in a hundred replies. One that answers as asked puts over 0.9 on them.
LEAST_OPTION_MASS = 0.01
REPLY = [*QUESTION, "role", "view", "draw"]  # identifies a reply, which may take several steps
READOUT_COLUMNS = [
    "p_yes",
    "logit_yes",
    "option_mass",
    "p_yes_yes_first",
    "logit_yes_yes_first",
    "p_yes_no_first",
    "logit_yes_no_first",
]
TRACE_COLUMNS = ["min_logprob", "logprob_sd", "blind_logprob"]
ANSWER_SCHEMA = pl.Schema(
    {
        **dict.fromkeys([*QUESTION, "role", "text", "answer"], pl.String()),
        **dict.fromkeys(["view", "draw", "generations", "prompt_tokens"], pl.Int64()),
        **dict.fromkeys(
            ["confidence", "mean_logprob", "seconds", *TRACE_COLUMNS, *READOUT_COLUMNS],
            pl.Float64(),
        ),
        **dict.fromkeys(["forced", "capped", "low_mass"], pl.Boolean()),
        "tokens": pl.List(pl.Int64),  # of each generation
    }
)


def read_replies(outputs: pl.DataFrame) -> pl.DataFrame:
    replies: dict[tuple[Any, ...], dict[str, Row]] = defaultdict(dict)
    for row in outputs.iter_rows(named=True):
        replies[tuple(row[column] for column in REPLY)][row["step"]] = row
    rows = [
        dict(zip(REPLY, reply, strict=True)) | _cost(steps) | _read(steps)
        for reply, steps in replies.items()
    ]
    return pl.DataFrame(rows, schema=ANSWER_SCHEMA).sort(REPLY)


def is_low_mass(option_logprobs: ArrayLike) -> bool:
    """Whether any of a readout's passes put almost none of its probability on the options."""
    return bool((np.exp(option_logprobs).sum(axis=-1) < LEAST_OPTION_MASS).any())


def _cost(steps: dict[str, Row]) -> Row:
    written = {name: step for name, step in steps.items() if step["text"] is not None}
    return {
        "generations": len(written),
        "tokens": [len(step["logprobs"]) for step in written.values()],
        "prompt_tokens": sum(step["prompt_tokens"] for step in steps.values()),
        "seconds": sum(step["seconds"] for step in steps.values()),
        "forced": False,
        "low_mass": False,
        "capped": any(s["end_logprob"] is None for name, s in written.items() if name != "forced"),
    }


def _read(steps: dict[str, Row]) -> Row:
    first = next(iter(steps.values()))
    if first["text"] is None:
        return _readout(steps)
    if first["role"] in stated.STRATEGIES:
        return _verbalized(steps)
    # A reply that ends at once has no token but its end to weigh it by.
    logprobs = first["logprobs"] or [first["end_logprob"]]
    answer = _answer(first["text"], first["kind"], reasoned=first["role"] == "sampling_cot")
    row = {"text": first["text"], "answer": answer, "mean_logprob": sum(logprobs) / len(logprobs)}
    if first["role"] == "traced":
        row |= {"min_logprob": min(logprobs), "logprob_sd": float(np.std(logprobs))}
    return row | (
        {"blind_logprob": np.mean(steps["blind"]["logprobs"])} if "blind" in steps else {}
    )


def _readout(steps: dict[str, Row]) -> Row:
    """The mean P(yes) of the passes, in log space so that a saturated one keeps its logit."""
    logprobs = np.array([step["option_logprobs"] for step in steps.values()])
    logits = logprobs[:, 0] - logprobs[:, 1]
    if not np.isfinite(logits).all():  # an error record: the model overflowed
        return {}
    if not np.exp(logprobs).any(axis=1).all():  # a server listed no option at all
        return {"option_mass": float(np.exp(logprobs).sum(axis=1).mean()), "low_mass": True}
    logit = float(logsumexp(log_expit(logits)) - logsumexp(log_expit(-logits)))
    row = {
        "answer": "yes" if logit >= 0 else "no",
        "confidence": float(expit(abs(logit))),
        "p_yes": float(expit(logit)),
        "logit_yes": logit,
        "option_mass": float(np.exp(logprobs).sum(axis=1).mean()),
        "low_mass": is_low_mass(logprobs),
    }
    if len(steps) > 1:
        for step, own in zip(steps, logits.tolist(), strict=True):
            row |= {f"p_yes_{step}": float(expit(own)), f"logit_yes_{step}": own}
    return row


def _verbalized(steps: dict[str, Row]) -> Row:
    first = steps["first"]
    strategy, kind = first["role"], first["kind"]
    text = steps.get("second", first)["text"]
    guess, confidence = stated.parse_verbalized(text, strategy)
    forced = confidence is None and "forced" in steps
    if forced:  # what follows the forced line is not part of the reply
        filled_in = steps["forced"]["text"].strip().partition("\n")[0]
        text = f"{steps['forced']['reply_prefix']} {filled_in}"
        about, confidence = stated.parse_verbalized(text, strategy)
        if strategy == "top_k" and about != guess:  # it was appended to a later guess
            confidence = None

    answering = f"Answer: {guess or ''}" if strategy == "top_k" else first["text"]
    return {
        "text": f"{first['text']}\n{text}" if "second" in steps else text,
        "answer": _answer(answering, kind, reasoned=strategy == "vanilla_cot"),
        "confidence": confidence,
        "forced": forced,
    }


@lru_cache(maxsize=4096)  # most draws repeat a few short replies
def _answer(text: str, kind: str, *, reasoned: bool) -> str | None:
    if kind == "closed":
        return parse_yes_no(text)
    return normalise(parse_open(text, reasoned=reasoned) or "") or None
