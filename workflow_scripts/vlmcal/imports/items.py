"""The items that imported outputs answer: those of their own rows, or a data set's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import polars as pl

from vlmcal.data.answers import kind_of, normalise
from vlmcal.data.cells import yes_or_no
from vlmcal.data.datasets import ITEM_SCHEMA
from vlmcal.data.entries import Entry
from vlmcal.data.options import with_letters
from vlmcal.errors import InputError, bullets
from vlmcal.imports.outputs import LOGITS, VERDICTS, Output, Problems
from vlmcal.strategies.strategy import answer_in

Item = dict[str, Any]
Offered = dict[str, tuple[str, ...]]  # each item's options, or letters that stand for them
UNKNOWN = "unknown"  # the kind of an item of which only verdicts are known
_LETTER = re.compile(r"\(?([A-Za-z])[.)]?")


def own_items(
    name: str, outputs: list[Output], answers: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """The items of an import that stands alone, and warnings."""
    problems, doubts = Problems(), Problems()
    by_item = _by_item(outputs)
    offered = {
        item_id: _agreed(own, "options", problems) or _placeholders(own)
        for item_id, own in by_item.items()
    }
    problems.refuse()
    offered |= _bare_choices(by_item, offered, doubts)
    _settle_references(outputs, offered, answers)
    items = []
    for item_id, own in by_item.items():
        references = _agreed(own, "references", problems)
        if not references and (unjudged := [o for o in own if o.shape != VERDICTS]):
            problems.add(
                "these rows have no 'reference'. Give it, name its column under 'columns', or "
                "name the import after a data set of the study that has these ids",
                unjudged[0].place,
            )
        kind = "choice" if offered[item_id] else kind_of(references[0]) if references else UNKNOWN
        group = _agreed(own, "group", problems)
        options = next((list(output.options) for output in own if output.options), None)
        items.append(
            {
                "item_id": item_id,
                # A named group never merges with the item whose id is that name.
                "group": f"{name}/group/{group}" if group else f"{name}/item/{item_id}",
                "question": _agreed(own, "question", doubts),
                "kind": kind,
                "split": _agreed(own, "split", problems),
                "family": _agreed(own, "family", problems) or name,
                "references": list(references) if references else None,
                "options": options,
            }
        )
        _check_logits(own, options, references, problems, doubts)
    problems.refuse()
    return pl.DataFrame(items, schema=ITEM_SCHEMA), doubts.described()


def join_items(
    outputs: list[Output], items: pl.DataFrame, answers: str | None, *, is_cut: bool
) -> tuple[list[Output], list[str]]:
    """Check the outputs against a data set's items. Those that it has are returned, and warnings.

    `is_cut` says that the study uses only a part of the data set.
    """
    known = {item["item_id"]: item for item in items.iter_rows(named=True)}
    problems, doubts = Problems(), Problems()
    strays = list({f"{o.place}: id {o.item_id!r}": 0 for o in outputs if o.item_id not in known})
    outputs = [output for output in outputs if output.item_id in known]
    if strays and not (is_cut and outputs):
        raise InputError(
            f"these ids join no item of the data set of this name, whose ids are such as "
            f"{', '.join(map(repr, list(known)[:3]))}. Correct them or the data set's column "
            f"'id', or rename the import to let it stand alone:{bullets(strays, 10)}"
        )
    for stray in strays:
        doubts.add("these rows are left out, as the study uses only a part of the data set", stray)
    offered = {item_id: tuple(item["options"] or ()) for item_id, item in known.items()}
    _settle_references(outputs, offered, answers)
    by_item = _by_item(outputs)
    _check_questions(outputs, known, problems, doubts)
    for item_id in (item_id for item_id in known if item_id not in by_item):
        doubts.add(
            f"the imported models answer only {len(by_item)} of the data set's {len(known)} items,"
            " and a paired test uses those that both its models have. No row answers",
            f"id {item_id!r}",
        )
    for item_id, own in by_item.items():
        item = known[item_id]
        for output in own:
            _check_against(output, item, problems, doubts)
        _check_logits(own, item["options"], item["references"], problems, doubts)
    problems.refuse()
    return outputs, doubts.described()


def _check_questions(
    outputs: list[Output], known: dict[str, Item], problems: Problems, doubts: Problems
) -> None:
    """A row may give its whole prompt, or the question without its hint."""
    plain = {item_id: _plain(item["question"]) for item_id, item in known.items()}
    asked = set(plain.values())
    for output in outputs:
        ours, theirs = _plain(output.question or ""), plain[output.item_id]
        if ours in theirs or theirs in ours:
            continue
        where = f"{output.place}: id {output.item_id!r} has {output.question!r:.60} here"
        if ours in asked:
            problems.add(
                "these rows ask the question of another item of the data set. Check that the ids "
                "mean the same items, and count from the same number",
                where,
            )
        else:
            doubts.add(
                "these questions differ from the data set's, which are used. Check that the ids "
                "mean the same items",
                where,
            )


def _plain(question: str) -> str:
    return " ".join(question.casefold().split())


def _check_against(output: Output, item: Item, problems: Problems, doubts: Problems) -> None:
    def both(ours: object, theirs: object) -> str:
        return f"{output.place}: id {output.item_id!r} has {ours!r:.60} here, {theirs!r:.60} there"

    references = output.references
    if item["kind"] == "closed":
        references = tuple(yes_or_no(reference) or reference for reference in references)
    if references and not set(references) & set(item["references"]):
        problems.add(
            "these references disagree with the data set's. Check that the ids mean the same "
            "items, and correct one side",
            both(references[0], item["references"][0]),
        )
    spelt = [[*map(normalise, own or ())] for own in (output.options, item["options"])]
    if output.options and spelt[0] != spelt[1]:
        problems.add(
            "these options, or their order, differ from the data set's, so a letter would not "
            "mean the same",
            both(list(output.options), item["options"]),
        )
    if output.shape == VERDICTS and output.answer and item["kind"] != "open":
        answer = answer_in(output.answer, item["kind"], tuple(item["options"] or ()))
        if answer and (answer in item["references"]) != output.correct:
            doubts.add(
                "these verdicts are used as they are, but contradict the data set's reference. "
                "Check that the ids mean the same items",
                both(output.answer, item["references"][0]),
            )
    if output.shape == LOGITS and item["kind"] != "choice":
        problems.add("these rows have logits, but the data set's item has no options", output.place)
    for column in ("group", "family", "split"):
        ours, theirs = getattr(output, column), item[column]
        if ours and ours != (theirs.partition("/")[2] if column == "group" else theirs):
            cause = f"the data set's {column} is used, and not the one that these rows give"
            doubts.add(cause, f"{output.place}: {ours!r:.60}")


def _check_logits(
    own: list[Output],
    options: Sequence[str] | None,
    references: Sequence[str] | None,
    problems: Problems,
    doubts: Problems,
) -> None:
    most = max(len(output.logits) for output in own)
    for output in (output for output in own if output.logits):
        count = len(output.logits)
        if count < len(options or ()) or (references and references[0] > _letters(count)[-1]):
            problems.add(
                "these rows lack the logit of one of their options (it is empty or NaN)",
                f"{output.place}: {count} logits",
            )
        elif options and count > len(options):
            doubts.add(
                "these rows have more logits than options. The softmax is over all of them",
                f"{output.place}: {count} for {len(options)}",
            )
        elif count < most:
            doubts.add(
                "these rows have fewer logits than another model has for the item (the last is "
                "empty or NaN). The softmax is over those that they have",
                f"{output.place}: {count} of {most}",
            )


def _by_item(outputs: list[Output]) -> dict[str, list[Output]]:
    by_item = defaultdict(list)
    for output in outputs:
        by_item[output.item_id].append(output)
    return by_item


def _agreed(own: list[Output], column: str, problems: Problems) -> Any:
    """What an item's rows say of it, where those that say nothing do not count."""
    first, *others = [output for output in own if getattr(output, column)] or own
    value = getattr(first, column)
    if other := next((o for o in others if (getattr(o, column) or value) != value), None):
        problems.add(
            f"these rows have one id, but differ in their {column}. An id must mean the same "
            "item for every model",
            f"id {first.item_id!r}: {_shown(value)} at {first.place}, and "
            f"{_shown(getattr(other, column))} at {other.place}",
        )
    return value


def _shown(value: str | tuple[str, ...]) -> str:
    return repr((value if isinstance(value, str) else "|".join(value))[:60])


def _letters(count: int) -> tuple[str, ...]:
    return tuple(ascii_uppercase[:count])


def _placeholders(own: list[Output]) -> tuple[str, ...]:
    return _letters(max(len(output.logits) for output in own))


def _bare_choices(by_item: dict[str, list[Output]], offered: Offered, doubts: Problems) -> Offered:
    """Items without options are choices if their reference is a letter, and most are like that."""
    bare = {
        item_id: output
        for item_id, own in by_item.items()
        for output in own
        if output.references and not offered[item_id]
    }
    lettered = {key: own for key, own in bare.items() if _LETTER.fullmatch(own.references[0])}
    if 2 * len(lettered) <= len(bare):
        return {}
    for output in (output for output in lettered.values() if output.shape != VERDICTS):
        doubts.add(
            "these rows have a letter as their reference but no 'options', so a reply is read "
            "only if it gives a letter",
            output.place,
        )
    return dict.fromkeys(lettered, tuple(ascii_uppercase))


def _settle_references(outputs: list[Output], offered: Offered, answers: str | None) -> None:
    """Write each reference as answers are compared with it: a choice's as its letter."""
    entries: dict[tuple[tuple[str, ...], tuple[str, ...]], Entry] = {}
    for output in outputs:
        key = (output.references, offered[output.item_id])
        if all(key) and key not in entries:
            answer, *others = output.references
            entries[key] = Entry(output.place, "", "", answer, tuple(others), options=key[1])
    lettered = with_letters(list(entries.values()), answers) if entries else []
    settled: dict[Any, tuple[str, ...]] = {
        key: (entry.answer,) for key, entry in zip(entries, lettered, strict=True)
    }
    plain = {output.references for output in outputs if not offered[output.item_id]}
    are_truths = {normalise(text) for own in plain for text in own} <= {"true", "false"}
    for own in plain:
        spelt = (yes_or_no(text) if are_truths else normalise(text) for text in own)
        settled[own, ()] = tuple(dict.fromkeys(filter(None, spelt)))
    for output in outputs:
        output.references = settled.get((output.references, offered[output.item_id]), ())
