"""Logs that are written without a model."""

import io
import random
import time
from types import SimpleNamespace
from unittest.mock import patch

from tinted import photo
from vlmcal.decider.log.recording import Log
from vlmcal.decider.log.reviewing import Queue
from vlmcal.decider.log.settings import Settings


def described(id="a" * 12, promises=(), chain=None, **changes):
    """All that a log reads of a decider. A promise is (task, kind, value)."""
    promises = [SimpleNamespace(task=task, kind=kind, value=v) for task, kind, v in promises]
    about = {"question": "Is it red?", "tasks": ["answer"], "answers": ["yes", "no"], "delta": 0.1}
    about["fitted_ids"] = set
    return SimpleNamespace(id=id, promises=promises, about={"chain": chain}, **about | changes)


def open_log(folder, decider=None, seed=0, **settings):
    log = Log(folder, decider or described(), Settings(**settings), random.Random(seed))
    with log.database.using() as db:
        db.execute("PRAGMA synchronous = OFF")
    return log


def record(log, decision, number=0, *, audit, at=None, **more):
    """Record a decision on the photo `number`, with the coin and the time given."""
    coin = SimpleNamespace(random=lambda: -1 if audit else 2)
    with patch.object(log, "_coin", coin), patch("time.time", return_value=at or time.time()):
        return log.record(
            said(decision) if isinstance(decision, str) else decision, png(number), **more
        )


def said(decision, **more):
    reason = {"reason": "unsure"} if decision == "abstain" else {}
    p_yes = {"yes": 0.95, "no": 0.05}.get(decision, 0.6)
    fields = {"p_yes": p_yes, "confidence": max(p_yes, 1 - p_yes), "threshold": 0.9}
    return fields | {"decision": decision} | reason | more


def png(number):
    file = io.BytesIO()
    photo(number).save(file, "PNG")
    return file.getvalue()


def answer_next(log, answer):
    """Answer the oldest waiting photo. `answer` is a word, or one for each task."""
    queue = Queue(log)
    ticket = queue.take()
    queue.answer(ticket, answer if isinstance(answer, dict) else {"answer": answer})
    return ticket
