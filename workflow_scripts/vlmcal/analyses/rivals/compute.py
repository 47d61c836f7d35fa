"""Each calibrated model against a rival's verdict in words: Section 8 of the yes/no paper."""

import re

import polars as pl

from vlmcal.analyses.deciding import ITEM, NO_LOGITS, column, compare_accuracy, frame_of, parts
from vlmcal.analyses.readouts import FAMILY
from vlmcal.analyses.rivals import RivalSettings
from vlmcal.data.answers import normalise
from vlmcal.stats.decisions import Decisions
from vlmcal.strategies.parsers.answers import committed_words

_DENIAL = re.compile(r"\b(?:no|not|never|neither|without)\b|n['\u2019]t\b")
NUMBERS = ["accuracy", "rival_accuracy", "unread", "only_ours", "only_rival", "p"]


def compute(
    arms: pl.DataFrame, items: pl.DataFrame, replies: pl.DataFrame, settings: RivalSettings
) -> pl.DataFrame:
    rivals, rows = settings.rivals, []
    tested = arms.filter(split="test", arm=FAMILY).join(
        items.select(*ITEM, "image_id", "question"), on=ITEM, maintain_order="left"
    )
    said = replies.select("image_id", "question", "text", rival="model").unique()
    paired = tested.join(said, on=["image_id", "question"], maintain_order="left")
    for key, own in parts(paired.sort("rival", maintain_order=True), "model", "rival"):
        own = own.drop_nulls("logit")
        if own.is_empty():
            rows.append(key | {"n": 0, "note": NO_LOGITS})
            continue
        verdicts = pl.Series(
            [read_verdict(t, rivals.verdicts) for t in own["text"]], dtype=pl.String
        )
        theirs = (verdicts.eq_missing(rivals.means_yes) == own["label"]).to_numpy()
        ours = Decisions(column(own, "label"), column(own, "logit")).correct
        counts = [verdicts.null_count(), (ours > theirs).sum(), (theirs > ours).sum()]
        test = compare_accuracy(own, ours, theirs.astype(float), settings)
        values = [test["a"], test["b"], *counts, test["p"]]
        rows.append(key | {"n": own.height} | dict(zip(NUMBERS, values, strict=True)))
    return frame_of(rows, ["model", "rival"], NUMBERS)


def read_verdict(text: str, verdicts: list[str]) -> str | None:
    """The verdict that a reply opens with, or else the only one that it names and does not deny."""
    reply = normalise(committed_words(text))
    patterns = {verdict: rf"\b{re.escape(normalise(verdict))}\b" for verdict in verdicts}
    opening = [verdict for verdict, pattern in patterns.items() if re.match(pattern, reply)]
    if opening:
        return max(opening, key=len)
    clauses = re.split(r"[.,;:!?]| but ", reply)
    affirmed = " ".join(_DENIAL.split(clause)[0] for clause in clauses)
    named = [verdict for verdict, pattern in patterns.items() if re.search(pattern, affirmed)]
    return named[0] if len(named) == 1 else None
