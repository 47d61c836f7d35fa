"""Sort outputs into runs, each of which is one model's answers under one strategy."""

from collections import Counter, defaultdict

from vlmcal.imports.outputs import LOGITS, REPLIES, VERDICTS, Output, Problems
from vlmcal.strategies.parsers.stated import read_stated
from vlmcal.strategies.readouts import Logit
from vlmcal.strategies.sampling import Sampling
from vlmcal.strategies.verbalized import Vanilla

Runs = dict[tuple[str, str], dict[str, list[Output]]]  # by model and strategy, each item's rows
IMPORTED, SINGLE = "imported", "single"  # the strategies of verdicts, and of plain lone replies


def sort_into_runs(outputs: list[Output]) -> tuple[Runs, list[str]]:
    """The runs, and warnings."""
    runs: Runs = defaultdict(lambda: defaultdict(list))
    for output in outputs:
        runs[output.model, str(output.strategy)][output.item_id].append(output)
    problems, doubts = Problems(), Problems()
    for (model, _), items in runs.items():
        _check_repeats(model, items, problems, doubts)
        _check_scores(items, problems)
    problems.refuse()
    _compare_items(runs, doubts)
    return dict(runs), doubts.described()


def is_sampled(items: dict[str, list[Output]]) -> bool:
    return any(len(own) > 1 for own in items.values())


def draws_of_each(items: dict[str, list[Output]]) -> int | None:
    """How many draws each item has, if all have as many and that is more than one."""
    counts = {len(own) for own in items.values()}
    return max(counts) if len(counts) == 1 and max(counts) > 1 else None


def name_strategies(outputs: list[Output]) -> None:
    """Give these outputs the strategy that their shape suggests.

    All lone replies of an import get the same one, so that their models are compared under it.
    """
    replies = [output for output in outputs if output.shape == REPLIES]
    rows = Counter((output.model, output.item_id) for output in replies)
    sampled = {model for (model, _), count in rows.items() if count > 1}
    is_stated = any(
        output.confidence is not None or read_stated(output.reply)[1] is not None
        for output in replies
        if output.model not in sampled
    )
    names = {LOGITS: Logit.name, VERDICTS: IMPORTED, REPLIES: Vanilla.name if is_stated else SINGLE}
    for output in outputs:
        is_draw = output.shape == REPLIES and output.model in sampled
        output.strategy = Sampling.name if is_draw else names[output.shape]


def _check_repeats(
    model: str, items: dict[str, list[Output]], problems: Problems, doubts: Problems
) -> None:
    shapes = {output.shape: output.place for own in items.values() for output in own}
    if len(shapes) > 1:
        problems.add(
            "one model has outputs of two shapes under one strategy. Give each its 'strategy'",
            f"{model}: {' and '.join(f'{shape} at {place}' for shape, place in shapes.items())}",
        )
    if not is_sampled(items):
        return
    for item_id, own in items.items():
        places = " and ".join(dict.fromkeys(output.place for output in own[:3]))
        if len(own) == 1 and own[0].shape == REPLIES:
            cause = "these items have one draw where others have several, and so no confidence"
            doubts.add(cause, places)
        elif len(own) > 1 and (own[0].shape != REPLIES or own[0].confidence is not None):
            problems.add(
                "an id is repeated for one model and strategy. Remove the repeats, or tell them "
                "apart by their 'strategy'. Only plain replies may repeat, as draws",
                f"id {item_id!r} of {model}: {places}",
            )
    if REPLIES in shapes and all(len({o.reply for o in own}) == 1 for own in items.values()):
        doubts.add(
            "no two draws of an item differ, so every confidence is 1. Check that the rows were "
            "not simply copied",
            model,
        )


def _check_scores(items: dict[str, list[Output]], problems: Problems) -> None:
    """A model has a score for all its items, or for none."""
    names = dict.fromkeys(name for own in items.values() for o in own for name in o.scores)
    for name in names:
        for own in items.values():
            values = {output.scores[name] for output in own if name in output.scores}
            is_unused = own[0].shape == VERDICTS and own[0].confidence is None
            if len(values) > 1:
                cause = f"an item's draws differ in 'score_{name}'. Give one value for the item"
                problems.add(cause, own[0].place)
            elif not (values or is_unused):
                problems.add(
                    f"these rows have no 'score_{name}' (it is empty or NaN), though their model "
                    "has it elsewhere. Fill it in, or remove the rows or the column",
                    own[0].place,
                )


def _compare_items(runs: Runs, doubts: Problems) -> None:
    places = {item_id: own[0].place for items in runs.values() for item_id, own in items.items()}
    shared = set(places).intersection(*runs.values())
    for (model, strategy), items in runs.items():
        if lacking := [item_id for item_id in places if item_id not in items]:
            named = ", ".join(f"{item_id!r} ({places[item_id]})" for item_id in lacking[:3])
            doubts.add(
                f"the models answer different items, and all share {len(shared)} of {len(places)}."
                " Each is measured on its own, and a paired test uses those that both have",
                f"{model}, {strategy}: lacks {len(lacking)}, such as the ids {named}",
            )
