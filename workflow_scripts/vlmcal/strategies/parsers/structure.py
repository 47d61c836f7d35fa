"""Rewrite a reply's JSON, Python literals, boxes and tags as the labelled lines that were asked."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import yaml
from pydantic_core import from_json

BOXED = "Boxed answer:"
UNREADABLE = "?"  # an answer that holds no word, and so is read as none
MOST_OBJECTS = 50  # a reply with more is a loop, and parsing each is slow
LONGEST_LITERAL, DEEPEST = 10_000, 10  # beyond which Python's and YAML's parsers are not linear
ANSWER_KEYS = ("final answer", "answer", "prediction", "verdict")
LOOSE_KEYS = ("response", "result", "label")  # as apt for a detected object as for the answer

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
_FENCE = re.compile(r"```(?:json5?|python|ya?ml|text|latex|markdown|xml)\b", _FLAGS)
_OBJECT = re.compile(r"""(?:\[\s{0,20})?\{\s{0,40}["']?[a-z][\w\ ()%-]{0,60}["']?\ ?:""", _FLAGS)
_IN_OBJECT = re.compile(
    r""" "(?:[^"\\]|\\.)*+"? | (?<!\w)'(?:[^'\\\n]|\\.)*+'?
    | (?P<opens>[{\[]) | (?P<closes>[}\]])""",
    re.VERBOSE | re.DOTALL,
)
_CONFIDENCE_KEY = re.compile(r"\b(?:confidence|probability|certainty)\b|^p ?\d$")
_GUESS_KEY = re.compile(r"(?:guess|g) ?\d?")
_REMARK_KEY = re.compile(r"reason|expla|justif|rational|thought|think|analy|evidence|error|note")

_BOX = re.compile(
    r"""\${0,2}(?:\\[(\[]\s{0,3})?\\(?:boxed|fbox)\ ?\{
    | <\|begin_of_box\|>(?P<glm>(?:(?!<\|).)*+)<\|end_of_box\|>""",
    re.VERBOSE | re.DOTALL,
)
_BRACE = re.compile(r"\\.|[{}]|(?<!\{)\n(?!\})")  # a box that passes its line never closed
_END_OF_MATH = re.compile(r"\.?(?:\${1,2}|\s{0,3}\\[)\]])?")
_LATEX_TEXT = re.compile(r"\\(?:text(?:bf|rm|it)?|math(?:rm|bf))\ ?\{([^{}]*)\}")
_LATEX_SPACE = re.compile(r"\\[ ,;!]")
_IS_VALUE = re.compile(
    r"""(?:\b(?:confidence|probability)\b[^\n.:]{0,40}(?:[:=]|\bis|\bof)|\bguess\ ?\d?\ ?:)
    [\s*]{0,6}\Z""",
    _FLAGS,
)
_HAS_LABEL = re.compile(r"\b(?:answer|confidence|probability|guess\ ?\d)\W{0,3}:", _FLAGS)
_ALTERNATIVE = re.compile(r"[\s,/]{0,4}(?:or|and)?(?:\ (?:maybe|perhaps))?\s{0,4}", _FLAGS)
_TAG = re.compile(
    r"""<(?P<name>(?:final_)?answer|conclusion|confidence|probability)>
    (?=(?P<labelled>[\s*]{0,6}(?:final\ )?(?:answer|guess\ ?1|confidence|probability)\W{0,3}:)?)
    | </(?:(?:final_)?answer|conclusion|confidence|probability)>
    | <\|(?:begin|end)_of_(?:solution|box)\|>""",
    _FLAGS,
)


def as_labelled_lines(text: str) -> str:
    """The words around a structure stay where they are."""
    text = _without_boxes(_without_objects(_FENCE.sub("", text)))
    return _TAG.sub(_label_of_tag, text)


def _label_of_tag(tag: re.Match[str]) -> str:
    if not tag["name"] or tag["labelled"]:
        return "\n"
    name = tag["name"].capitalize()
    return f"\n{name if name in ('Confidence', 'Probability') else 'Final answer'}: "


def _without_objects(text: str) -> str:
    parts, done = [], 0
    for start, end, depth in islice(_object_spans(text), MOST_OBJECTS):
        lines = _lines(_parsed(text[start:end]) if depth <= DEEPEST else None)
        if lines:
            parts += [text[done:start], "\n", "\n".join(lines), "\n"]
            done = end
    return "".join([*parts, text[done:]])


def _object_spans(text: str) -> Iterator[tuple[int, int, int]]:
    """Each outermost object's start, end and depth. One that was cut off ends with the text."""
    end = 0
    while opening := _OBJECT.search(text, end):
        depth, deepest, end = 0, 0, len(text)
        for token in _IN_OBJECT.finditer(text, opening.start()):
            depth += bool(token["opens"]) - bool(token["closes"])
            deepest = max(deepest, depth)
            if depth == 0:
                end = token.end()
                break
        yield opening.start(), end, deepest


def _parsed(source: str) -> Any:
    """YAML takes what is nearly JSON: bare words, and one language's quotes in the other."""
    with suppress(ValueError, TypeError):
        return from_json(source)
    if len(source) <= LONGEST_LITERAL:
        failures = ValueError, SyntaxError, TypeError, MemoryError, RecursionError
        with suppress(*failures), warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(source)
        with suppress(yaml.YAMLError, *failures):
            if not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(source)):
                return yaml.load(source, yaml.BaseLoader)
    with suppress(ValueError, TypeError):
        return from_json(source, allow_partial=True) or {"answer": None}
    return None


def _lines(value: Any) -> list[str]:
    """An object's question, answer and confidence, in that order, whatever its own."""
    if isinstance(value, list):
        return [line for member in value for line in _lines(member)]
    if not isinstance(value, dict):
        return []
    fields = {_words(key): member for key, member in value.items()}
    asked = [f"Question: {_written(fields.pop('question'))}"] if "question" in fields else []
    remarks = [key for key in fields if _REMARK_KEY.search(key)]
    fields = {key: member for key, member in fields.items() if key not in remarks}
    nested = {key: lines for key, member in fields.items() if (lines := _lines(member))}
    flat = {key: _written(member) for key, member in fields.items() if key not in nested}
    stated = [key for key in flat if _CONFIDENCE_KEY.search(key)]
    if sum(bool(_GUESS_KEY.fullmatch(key)) for key in flat) > 1:
        answers, stated = [], [key for key in flat if key in stated or _GUESS_KEY.fullmatch(key)]
    else:
        others = [key for key in flat if key not in stated]
        keys = [key for key in ANSWER_KEYS if key in flat] + list(
            filter(_GUESS_KEY.fullmatch, flat)
        )
        loose = [key for key in LOOSE_KEYS if key in flat]
        loose += others if len(others) == 1 and not nested else []
        answers = [f"Answer: {flat[key]}" for key in keys[:1]]
        answers = answers or [f"Possible answer: {flat[key]}" for key in loose[:1]]
    answers += [line for lines in nested.values() for line in lines] if not answers else []
    labelled = [f"{key.replace('certainty', 'confidence')}: {flat[key]}" for key in stated]
    return asked + answers + labelled or [f"Possible answer: {UNREADABLE}"] * bool(remarks)


def _words(key: Any) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", str(key)).lower().strip()


def _written(value: Any) -> str:
    if isinstance(value, list):
        return " and ".join(map(_written, value)) or UNREADABLE
    if value is None or isinstance(value, dict):
        return UNREADABLE
    text = " ".join(str(value).split())
    words = {"true": "yes", "false": "no", "null": UNREADABLE, "": UNREADABLE}
    return words.get(text.lower(), text)


def _without_boxes(text: str) -> str:
    """A box marks the answer, unless it is the value of another label or holds labels itself."""
    parts, done, last = [], 0, None
    while box := _BOX.search(text, done):
        before = text[done : box.start()]
        content, done = _content(text, box)
        if _IS_VALUE.search(before[-80:]) or _HAS_LABEL.search(content):
            parts += [before, content]
            continue
        is_alternative = last not in (None, content) and _ALTERNATIVE.fullmatch(before)
        parts += [before, f"{BOXED} {UNREADABLE if is_alternative else content or UNREADABLE}\n"]
        last = content
    return "".join([*parts, text[done:]])


def _content(text: str, box: re.Match[str]) -> tuple[str, int]:
    """What the box holds, and where it ends. One that was cut off holds nothing."""
    if box["glm"] is not None:
        inner = _BOX.search(box["glm"])
        return (_content(box["glm"], inner)[0] if inner else box["glm"].strip()), box.end()
    depth, end = 1, len(text)
    for brace in _BRACE.finditer(text, box.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if brace[0] == "\n":
            end = brace.start()
            break
        if depth == 0:
            content = _LATEX_TEXT.sub(r"\1", text[box.end() : brace.start()])
            closing = _END_OF_MATH.match(text, brace.end())
            content = _LATEX_SPACE.sub(" ", content).replace("\\%", "%")
            return content.strip(), (closing or brace).end()
    return "", end
