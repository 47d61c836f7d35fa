"""List what a model job must ask. Planning and the job itself both call this."""

import polars as pl

from vlmcal import registry
from vlmcal.data.questions import QUESTION, with_options
from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import View
from vlmcal.strategies.question import Asking, Question


def list_asks(questions: pl.DataFrame, asking: Asking) -> list[Ask]:
    """The asks in the order of their questions, which is part of an output's name."""
    if not asking.paraphrases:
        questions = questions.filter(wording="original")
    if asking.closed_only:
        questions = questions.filter(pl.col("kind") != "open")
    if not asking.choices:
        questions = questions.filter(pl.col("kind") != "choice")
    if asking.only is not None:
        questions = questions.filter(pl.col("image_id").is_in(asking.only))
    rows = with_options(questions).select(QUESTION).unique().sort(QUESTION).rows()
    by_role = []
    for role in sorted(asking.roles):
        strategy = registry.strategy.make(role, asking.roles[role])
        takes_choices = strategy.suits_choices()
        asked = (
            Question(text, kind, View(image, asking.max_side), role, asking, tuple(options or ()))
            for image, text, kind, options in rows
        )
        with registry.strategy.entry(role).named_in_errors():
            by_role.append(
                [
                    list(strategy.ask(question)) if takes_choices or not question.options else []
                    for question in asked
                ]
            )
    return [
        ask for of_question in zip(*by_role, strict=True) for asks in of_question for ask in asks
    ]
