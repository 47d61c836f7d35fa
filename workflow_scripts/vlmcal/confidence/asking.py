"""List what a model job must ask. Planning and the job itself both call this."""

from importlib import import_module
from typing import Any

import polars as pl

from vlmcal.confidence.question import Question
from vlmcal.data.questions import QUESTION
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import View


def list_asks(questions: pl.DataFrame, settings: dict[str, Any]) -> list[Ask]:
    """`settings["roles"]` maps each strategy or kind of draw to the module that asks for it."""
    if not settings["paraphrases"]:
        questions = questions.filter(wording="original")
    if settings["closed_only"]:
        questions = questions.filter(kind="closed")
    if "only" in settings:
        questions = questions.filter(pl.col("image_id").is_in(settings["only"]))
    modules = {role: import_module(module) for role, module in sorted(settings["roles"].items())}
    return [
        ask
        for image_id, text, kind in questions.select(QUESTION).unique().sort(QUESTION).iter_rows()
        for role, module in modules.items()
        for ask in module.asks(
            role, Question(text, kind, View(image_id, settings["max_side"]), settings)
        )
    ]
