"""Read the answer that a model committed to. Every step runs in linear time.

`plain` sets the reasoning aside, rewrites structure as labelled lines and cuts any run-on. The
parsers then weigh the statements that are left, and give None where those are ambiguous.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from vlmcal.data.answers import strip_markup, tidy
from vlmcal.strategies.parsers.structure import BOXED, as_labelled_lines
from vlmcal.strategies.parsers.trimming import (
    has_preamble,
    own_turn,
    without_reasoning,
    without_run_on,
)

CONTEXT = 200  # characters of a sentence that are read before a statement
FIRM = ("label", "box")  # the form that was asked for, and one that is as deliberate
MOST_STATEMENTS = 200  # a reply with more is a loop, and only its last are weighed

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
_OTHER_LABEL = r"""
    \b(?:confidence|probability|reason(?:ing)?|explanation|justification)\b
    [a-z\ ]{0,50}(?:\([^()\n]{0,30}\))?["']?:"""
_STATEMENT = re.compile(
    rf"""(?P<box>(?-i:{re.escape(BOXED)}))
    | {_OTHER_LABEL}(?<!{re.escape(BOXED)})  # so that "confidence in my answer:" is no answer label
    | (?P<label>
        (?:\b|(?<=final_))answer["']?\ {{0,3}}(?:\(yes(?:/|\ or\ )no\))?(?:is\ {{0,3}})?[:=\uff1a]
        (?!(?<="answer:)")  # not the prompt, quoted
        | ^\#{{0,4}}\ ?(?:final\ )?answer\ {{0,3}}\r?$  # a heading
        | \A(?-i:A):
    )
    | (?P<phrase>(?<!that\ the\ )\banswer(?:\ to\ (?:the|this|your)\ question)?\ is\b
        (?!\ (?:based|not|derived|supported)\b))""",
    _FLAGS,
)
_END_OF_ANSWER = re.compile(rf"""[("']?{_OTHER_LABEL}""", _FLAGS)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_NEXT_SENTENCE = re.compile(r"(?<=[.!]) (?=[A-Z])")
_SUPPOSING = re.compile(
    r"""(?<!determine\ )(?<!check\ )(?<!see\ )(?<!asks\ )(?<!asked\ )\b(?:if|whether)\b
    | \b(?:unless|otherwise|suppos(?:e|ing)|hypothetically|in\ case|for\ example|e\.g)\b
    | \b(?:might|could|may|would)\ (?:think|say|assume|guess|argue)\b
    | \b(?:n[o'\u2019]t|cannot)\ (?:think|say|sure|mean)\b | \bat\ first\b | \binitially\b
    | ^\W{0,5}(?:\w{1,20}:\ )?(?:for\ an?|with\ an?|were|had|when)\b""",
    _FLAGS,
)
_CONDITION_FOLLOWS = re.compile(r"[^\n.,;]{0,30}\b(?:if|unless|only\ when)\b", _FLAGS)
_CONCLUDING_WORD = r"(?:so|therefore|thus|hence|overall|in\ (?:short|conclusion|summary))"
CONCLUDING = re.compile(rf"\b{_CONCLUDING_WORD}\b", _FLAGS)
_FINAL = re.compile(r"\b(?:final|correct(?:ed)?|revised|updated)\ \Z", _FLAGS)
_REJECTED = re.compile(r"\b(?:alternative|wrong|incorrect|opposite|other|example)\ \Z", _FLAGS)
_TENTATIVE = re.compile(
    r"\b(?:initial|first|previous|original|draft|preliminary|tentative|possible)\ \Z", _FLAGS
)
_SECOND_THOUGHT = r"(?:wait|hold\ on|on\ second\ thoughts?|let\ me\ re(?:consider|think|check))"
_REVISING = re.compile(
    rf"""\b(?:{_SECOND_THOUGHT}|actually,|correction|on\ (?:reflection|closer)|i\ was\ wrong
        |looking\ (?:again|closer|more\ closely)|my\ mistake)(?!\w)""",
    _FLAGS,
)
_RETRACTING = re.compile(rf"(?:^|[.!?]\ )(?:but\ |hmm,\ |no,\ )?{_SECOND_THOUGHT}[,.:!]", _FLAGS)
_ONLY_CONFIDENCE = re.compile(r"[\s.,]*+(?:(?:confidence|probability)[^\n]*+\s*+)?answer", _FLAGS)

_OPTION_LETTER = r"(?:option\ )?(?:\([a-e]\)|[a-e][.):])\ {1,3}"
_YES_OR_NO = re.compile(
    rf"""\s{{0,20}}(?:{_OPTION_LETTER})?[\s\[("'<>\#*_$\u201c-]{{0,20}}(?:\\text(?:bf)?\{{)?
    (?:(?:clearly|definitely|therefore)\ )?(?P<word>yes|no)(?![^\W_]|-\w|\?)
    (?!\s{{0,3}}(?:/|,?\ or\b|\ and\b|\ nor\b|,)\s{{0,3}}(?:{_OPTION_LETTER})?
        (?!(?P=word))(?:yes|no)\b(?!\ \w))  # the prompt's "yes or no"
    (?!(?<=no)\ (?!  # a "no" that belongs to a noun
        (?:it|its|there|the|this|that|these|they|he|she|i|we|not|because|since|as|but|and|so|with
        |based|given|for|in|at|from|here|due|according|although|though|confidence|probability
        |explanation(?=:)|reason(?:ing)?(?=:)|answer(?=:))\b)[^\W\d])""",
    _FLAGS,
)
_CLOSING_WORD = re.compile(
    rf"""(?:\b{_CONCLUDING_WORD}|\bconclusion(?=:)|\bverdict(?=:)|\bactually|\bwait
        |\bbased\ on\ the\ (?:image|photo|picture))[,:]?\ (?=
        (?:yes|no)(?:[,.!;:]|\ [-\u2013\u2014]|\ *\r?$))
    | (?:^|(?<=[.!]\ ))(?=[\[("']?(?:yes|no)[\])"'.!]{{0,3}}\s{{0,20}}
        (?:\Z|(?:confidence|probability)\b))""",
    _FLAGS,
)
_REFUSAL = re.compile(
    r"""[\s,.:;!\u2013\u2014-]{0,5}(?:(?:i(?:['\u2019]m|\ am)\ )?sorry,?\ (?:but\ )?)?(?:
        i(?:\ can(?:not|['\u2019]t)|(?:['\u2019]m|\ am)\ (?:unable|not\ able)\ to
            |\ do(?:\ not|n['\u2019]t))\ (?:
            answer|determine|tell|say|know|help|assist|provide|diagnose|analy[sz]e|interpret
            |(?:see|view|access|have)\ (?:(?:the|any|an|your)\ )?(?:image|photo|picture)s?)
        | i\ can\ (?:help|assist)
        | (?:there\ is\ )?no\ (?:image|photo|picture)\ (?:(?:was|is|has\ been)\ )?
            (?:provided|attached|given|uploaded|available)
    )\b""",
    _FLAGS,
)
_LIST_MARKER = re.compile(
    rf"^(?:(?:1[.)]|-|\([a-e]\))\ (?=[^\W\d])|{_OPTION_LETTER}(?=(?:yes|no)\b))", _FLAGS
)
_QUOTED = re.compile(r"""(["'])([^"']*)\1\s*[,}]""")  # in an object that no parser took


class Statement(NamedTuple):
    """A place at which a reply gives an answer."""

    form: str  # "label", "box", "phrase", "tentative", or a bare "word"
    end: int  # where the answer itself begins
    is_final: bool = False
    concludes: bool = False


class Said(NamedTuple):
    """The answer that stands at a statement."""

    answer: str
    end: int


OPENING = Statement("word", 0)


def parse_yes_no(text: str) -> Literal["yes", "no"] | None:
    """The answer that the reply commits to, if that is yes or no.

    "No mass is seen" is not an answer: to "Is the scan normal?" it would mean yes.
    """
    return read_yes_no(plain(text))


def parse_open(text: str, *, reasoned: bool = False) -> str | None:
    """The answer that the reply commits to, or else its first line.

    Where the prompt asked for reasoning first, the first of several lines is not an answer.
    """
    return read_open(plain(text), reasoned=reasoned)


def committed_words(text: str) -> str:
    """The answer that the reply marks as such, or else all of it but reasoning and run-on."""
    text = plain(text)
    return (read_open(text, reasoned=True) or "") if any(statements(text)) else text


def plain(text: str) -> str:
    """The reply without reasoning, structure, markup or run-on, as the readers below take it."""
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    lines = as_labelled_lines(own_turn(without_reasoning(text)))
    return without_run_on(strip_markup(lines).strip())


def read_yes_no(text: str) -> Literal["yes", "no"] | None:
    closing = in_context(text, _CLOSING_WORD.finditer(text))
    stated = [OPENING, *statements(text), *closing]
    answer = weigh(text, stated, lambda statement: _yes_or_no(text, statement.end))
    return None if answer is None else "yes" if answer == "yes" else "no"


def weigh(
    text: str, stated: Iterable[Statement], read: Callable[[Statement], Said | None]
) -> str | None:
    """The answer that holds after all statements, or None if they contradict each other."""
    held, answer, previous, last = None, None, 0, None
    for new in sorted(stated, key=lambda statement: statement.end):
        found = read(new)
        if found is None and new.form not in FIRM:
            continue
        said = found.answer if found else None
        if held is None or said == answer:
            held, answer = (held if held and _outranks(held, new) else new), said
        elif answer and new.form == held.form == "label" and _is_adjacent(text, last, new):
            held, answer = new, None
        elif _overrides(new, held, text[previous : new.end]) or (answer is None and new.concludes):
            held, answer = new, said
        elif new.concludes or not _outranks(held, new):
            answer = None
        previous, last = new.end, found
    return None if _RETRACTING.search(text, previous) else answer


def read_open(text: str, *, reasoned: bool = False) -> str | None:
    reasoned = reasoned or has_preamble(text)
    held, previous, first_line = None, 0, len(text.partition("\n")[0])
    for new in statements(text):
        between, previous = text[previous : new.end], new.end
        # Below the first line, "the answer is" may as well begin a remark about the answer.
        counts = reasoned or new.end <= first_line or new.form == "tentative"
        if (counts and not (held and _outranks(held, new))) or _overrides(
            new, held or OPENING, between
        ):
            held = new
    if held is None and reasoned:
        first, *later = _END_OF_ANSWER.split(text, maxsplit=1)[0].strip().split("\n", 2)
        if later:
            return bare_answer(later[0]) if len(later) == 1 and first.endswith(" is:") else None
    if _RETRACTING.search(text, previous):
        return None
    line = text[held.end if held else 0 :].strip().partition("\n")[0]
    if held and held.form == "phrase":
        line = _NEXT_SENTENCE.split(line, maxsplit=1)[0]
    return bare_answer(line)


def bare_answer(line: str) -> str | None:
    """The line without its list marker or what follows the answer. A refusal is no answer."""
    if quoted := _QUOTED.match(line):
        line = quoted[2]
    answer = _END_OF_ANSWER.split(line, maxsplit=1)[0].strip(" ,|\u2013\u2014").removesuffix(" -")
    answer = tidy(_LIST_MARKER.sub("", answer))
    return answer if any(map(str.isalnum, answer)) and not _REFUSAL.match(answer) else None


def statements(text: str) -> Iterator[Statement]:
    """The labels, phrases and boxes of a plain reply, but for those that only suppose a case."""
    return in_context(text, (found for found in _STATEMENT.finditer(text) if found.lastgroup))


def in_context(text: str, matches: Iterable[re.Match[str]]) -> Iterator[Statement]:
    """No character is read twice: what a sentence has shown so far passes to its next match."""
    read, supposes, concludes, after_label = 0, False, False, False
    for found in deque(matches, MOST_STATEMENTS):
        form = found.lastgroup or "word"
        start = max(read, found.start() - CONTEXT)
        *earlier, lead = _SENTENCE_END.split(text[start : found.start()])
        if earlier or start > read:
            supposes = concludes = False
        supposes = supposes or is_supposition(lead)
        concludes = concludes or bool(CONCLUDING.search(lead + found[0]))
        is_below_label = after_label and "\n" in text[read : found.start()].strip()
        is_aside = form == "box" and is_below_label and lead.strip() and not concludes
        read, is_final = found.end(), bool(_FINAL.search(lead))
        after_label = after_label or form == "label"
        is_bare_label = form == "label" and " is" not in found[0] and found[0][0].isupper()
        is_conditional = supposes or _CONDITION_FOLLOWS.match(text, read)
        if _REJECTED.search(lead) or (
            is_conditional and not (is_bare_label or (is_final and form == "label"))
        ):
            continue
        form = "tentative" if is_aside or _TENTATIVE.search(lead) else form
        yield Statement(form, read, is_final, concludes)


def is_supposition(words: str) -> bool:
    """Whether a sentence that begins with these words speaks of a case that may not hold."""
    return bool(_SUPPOSING.search(words))


def _outranks(held: Statement, new: Statement) -> bool:
    return held.form in FIRM and new.form not in FIRM


def _overrides(new: Statement, held: Statement, between: str) -> bool:
    """Whether a later statement replaces an earlier one, and does not merely contradict it."""
    if new.form in FIRM or new.is_final or _REVISING.search(between):
        return True
    return new.form == "phrase" and new.concludes and not _outranks(held, new)


def _is_adjacent(text: str, earlier: Said | None, new: Statement) -> bool:
    """Whether a label follows the last answer with no word that would explain a change."""
    return bool(earlier and _ONLY_CONFIDENCE.fullmatch(text, earlier.end, new.end - 1))


def _yes_or_no(text: str, start: int) -> Said | None:
    found = _YES_OR_NO.match(text, start)
    if found is None or _REFUSAL.match(text[found.end() : found.end() + CONTEXT].split("\n")[0]):
        return None
    return Said(found["word"].casefold(), found.end())
