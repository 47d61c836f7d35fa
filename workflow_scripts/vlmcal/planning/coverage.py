"""Check a study's strategies and scores against the kinds of item that a data set has."""

import re
from collections import Counter

import polars as pl

from vlmcal import registry
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say
from vlmcal.study.schema import Study

_NAMES_OTHERS = re.compile(
    r"(?i:\b(?:all|none|both|neither|either|any) (?:of )?the (?:options? )?(?:above|below)\b)"
    r"|^(?i:both |neither |either )?\(?[A-Z]\)?(?:, \(?[A-Z]\)?)*,? "
    r"(?:and|or|nor|&) \(?[A-Z]\)?\.?$"
)


def check_coverage(study: Study, dataset: str, items: pl.DataFrame) -> None:
    """Refuse a data set about which a model is asked nothing, and say what skips its choices."""
    kinds = Counter(items["kind"])
    for model in study.models:
        _refuse_nothing_to_ask(study.strategies_of(model), kinds)
    if not kinds["choice"]:
        return
    if names := [name for name in study.strategies if not registry.strategy[name].suits_choices()]:
        say(
            f"warning: the {kinds['choice']} multiple-choice items of '{dataset}' get no scores "
            f"from {_listed(names)}, which cannot take choices. {_how_to_declare(names)}".strip()
        )
    if study.heads:
        say(
            f"warning: heads are for yes/no items, so they leave out the {kinds['choice']} "
            f"multiple-choice items of '{dataset}'."
        )
    _warn_of_rotation(study, dataset, items.filter(kind="choice"))
    _try_out_plugins(study)


def _warn_of_rotation(study: Study, dataset: str, choices: pl.DataFrame) -> None:
    names = [name for name in study.strategies if registry.strategy[name].rotates_options]
    places = [
        f"item {item}: {option!r}"
        for item, options in (choices.select("item_id", "options").rows() if names else [])
        for option in options
        if _NAMES_OTHERS.search(option)
    ]
    if places:
        say(
            f"warning: these options of '{dataset}' seem to name others by letter or place, so "
            f"they change their meaning when {_listed(names)} rotates them. For such items, read "
            f"the results of 'logit':{bullets(places)}"
        )


def _refuse_nothing_to_ask(names: list[str], kinds: Counter[str]) -> None:
    strategies = [registry.strategy[name] for name in names]
    if (
        kinds["closed"]
        or (kinds["open"] and not all(own.is_readout for own in strategies))
        or (kinds["choice"] and any(own.suits_choices() for own in strategies))
    ):
        return
    if kinds["choice"]:
        raise InputError(
            f"its items are multiple choice, which {_listed(names)} cannot take. Add 'swap' or "
            f"'sampling' to 'strategies'. {_how_to_declare(names)}".strip()
        )
    raise InputError(
        f"no answer here is yes or no, which {' and '.join(names)} need. "
        "Add 'sampling' to 'strategies'."
    )


def _try_out_plugins(study: Study) -> None:
    for plugin in study.used_plugins:
        kind = registry.KINDS[plugin.kind]
        if kind is registry.score or (
            kind is registry.strategy and kind[plugin.name].suits_choices()
        ):
            with plugin.named_in_errors():
                own = kind.make(plugin.name, study.chosen(kind, [plugin.name])[plugin.name])
                own.try_out_choices(study)


def _listed(names: list[str]) -> str:
    return " and ".join(f"'{name}'" for name in names)


def _how_to_declare(names: list[str]) -> str:
    if all(registry.strategy.entry(name).is_built_in for name in names):
        return ""
    return "A plug-in whose requests show a question's options declares: takes_choices = True"
