"""From a model's raw outputs to answers. No reference answer is seen here."""

from collections import defaultdict
from typing import Any

import polars as pl

from vlmcal import registry
from vlmcal.data.questions import QUESTION, QUESTION_SCHEMA, with_options
from vlmcal.engine.requests import CLEAN
from vlmcal.registry import Chosen
from vlmcal.strategies.strategy import GREEDY, Reply, Strategy

Row = dict[str, Any]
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
CHOICE_READOUT_SCHEMA = pl.Schema(
    {"option_probabilities": pl.List(pl.Float64), "rotation_answers": pl.List(pl.String)}
)
ANSWER_SCHEMA = pl.Schema(
    {
        **QUESTION_SCHEMA,
        **dict.fromkeys(["role", "text", "answer"], pl.String()),
        **dict.fromkeys(["view", "draw", "generations", "prompt_tokens"], pl.Int64()),
        **dict.fromkeys(
            ["confidence", "mean_logprob", "seconds", *READOUT_COLUMNS],
            pl.Float64(),
        ),
        **dict.fromkeys(["forced", "capped", "low_mass"], pl.Boolean()),
        "tokens": pl.List(pl.Int64),  # of each generation
        **dict.fromkeys(["logprobs", "blind_logprobs"], pl.List(pl.Float64)),  # of a traced answer
        **CHOICE_READOUT_SCHEMA,
    }
)


def read_replies(outputs: pl.DataFrame, settings: Chosen | None = None) -> pl.DataFrame:
    """A row for each answer. `settings` has those of any strategy that has its own."""
    rows = []
    for (role,), own in with_options(outputs).partition_by("role", as_dict=True).items():
        name = CLEAN if role == GREEDY else str(role)
        strategy = registry.strategy.make(name, (settings or {}).get(name))
        replies: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
        for row in own.iter_rows(named=True):
            row["options"] = row["options"] and tuple(row["options"])
            draw = row["draw"] if strategy.reads_each_draw else 0
            replies[*(row[column] for column in REPLY[:-1]), draw].append(row)
        with registry.strategy.entry(name).named_in_errors():
            rows += [
                dict(zip(REPLY, reply, strict=True)) | _cost(steps) | _read(strategy, steps)
                for reply, steps in replies.items()
            ]
    return pl.DataFrame(rows, schema=ANSWER_SCHEMA).sort(REPLY)


def _cost(steps: list[Row]) -> Row:
    written = [step for step in steps if step["text"] is not None]
    return {
        "text": written[0]["text"] if written else None,
        "generations": len(written),
        "tokens": [len(step["logprobs"]) for step in written],
        "prompt_tokens": sum(step["prompt_tokens"] for step in steps),
        "seconds": sum(step["seconds"] for step in steps),
        "forced": False,
        "low_mass": False,
        "capped": any(s["end_logprob"] is None for s in written if s["step"] != "forced"),
    }


def _read(strategy: Strategy, steps: list[Row]) -> Row:
    replies = [
        Reply(
            step["question"],
            step["kind"],
            step["step"],
            step["text"] or "",
            step["reply_prefix"] or "",
            step["option_logprobs"] or (),
            (step["logprobs"] or [step["end_logprob"]]) if strategy.needs_logprobs else None,
            step["options"] or (),
        )
        for step in steps
    ]
    reading = strategy.checked_reading(replies)
    return {"answer": reading.answer, "confidence": reading.confidence, **reading.columns}
