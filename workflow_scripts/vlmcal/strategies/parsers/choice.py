"""Read which option of a multiple-choice question a reply commits to. It takes linear time.

The reply's statements are weighed as those of a yes/no reply are. One that makes none is read as
prose, which counts only if it is finished and names a single option.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache
from string import ascii_uppercase

from vlmcal.data.answers import strip_markup
from vlmcal.strategies.parsers import choice_cues as cues
from vlmcal.strategies.parsers.answers import (
    CONCLUDING,
    CONTEXT,
    FIRM,
    MOST_STATEMENTS,
    OPENING,
    Said,
    Statement,
    in_context,
    is_supposition,
    plain,
    statements,
    weigh,
)
from vlmcal.strategies.parsers.mentions import UNCLEAR, Mention, before, ends_line, find_mentions
from vlmcal.strategies.parsers.option_texts import OptionTexts, half_width, without_latex
from vlmcal.strategies.parsers.trimming import has_preamble

_TRAILING = " .!)]}>\"'_"
MOST_SENTENCES = 3  # a longer reply is reasoning, of which only the conclusion counts


def parse_choice(text: str, options: Iterable[object], *, reasoned: bool = False) -> str | None:
    """The upper-case letter of the one option that a reply commits to, by its letter or its text.

    `options` are the options' texts, or numbers, in the order of their letters. The result is None
    if the reply names no option, or two, or a letter beside another option's text. Where the
    prompt asked for reasoning first, `reasoned` keeps an unfinished line from passing as an answer.
    """
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    texts, text = _prepared(_checked(options)), half_width(text)
    letter = _whole_text(text, texts) or _Reply(_plain(text, texts), texts, reasoned).letter()
    return None if letter == UNCLEAR else letter


def _checked(options: Iterable[object]) -> tuple[str, ...]:
    if isinstance(options, str | bytes | Mapping | Set) or not isinstance(options, Iterable):
        raise ValueError(
            f"options must be a list of the options' texts, in order, not {type(options).__name__}"
        )
    given = list(options)
    if not 2 <= len(given) <= len(ascii_uppercase):
        raise ValueError(f"options must hold 2 to 26 options, not {len(given)}")
    for position, option in enumerate(given):
        if option is None or option != option:
            raise ValueError(f"options has a missing value (None or NaN) at position {position}")
    return tuple(map(str, given))


_prepared = lru_cache(maxsize=1024)(OptionTexts)  # all of an item's draws share its options


def _whole_text(text: str, options: OptionTexts) -> str | None:
    """A reply that is one option's text needs no reading, whatever that text looks like."""
    whole = strip_markup(text).strip().removesuffix(".")
    same = [letter for letter, own in options.texts.items() if own.removesuffix(".") == whole]
    is_letter = whole.strip("()").upper() in options.texts
    return same[0] if whole and len(same) == 1 and not is_letter else None


def _plain(text: str, options: OptionTexts) -> str:
    if "Q" in options.texts:
        text = cues.LETTER_Q.sub("(Q)", text)
    for pattern, english in cues.TRANSLATED:
        text = pattern.sub(english, text)
    if len(cues.CHOICE_KEY.findall(text)) == 1:  # several would be a walk through the options
        text = cues.CHOICE_KEY.sub("answer", text)
    text = cues.CONFIDENCE.sub("\n", without_latex(plain(text)))
    return re.sub(" +", " ", text).strip()


class _Reply:
    def __init__(self, text: str, options: OptionTexts, reasoned: bool) -> None:
        self.text, self.options, self.reasoned = text, options, reasoned
        self.mentions = find_mentions(text, options)
        self.starts = [mention.start for mention in self.mentions]

    def letter(self) -> str | None:
        text = self.text
        if not self.mentions:
            return None
        cued = [*statements(text), *in_context(text, cues.STATEMENT.finditer(text))]
        # "A:" is no label here, and words inside an option's text state nothing.
        cued = [own for own in cued if not (own.end == 2 and text.startswith("A:"))]
        cued = [own for own in cued if not self._is_inside_mention(own.end)]
        stated = [OPENING, *cued, *self._endorsements(), *self._closing()]
        if any(own.form != "word" or self._said(own) for own in stated):
            return weigh(text, stated, self._said)
        return self._prose()

    def _between(self, start: int, end: int) -> list[Mention]:
        return self.mentions[bisect_left(self.starts, start) : bisect_left(self.starts, end)]

    def _lead(self, mention: Mention) -> str:
        """The words of its sentence before a mention, from any "but" on."""
        words = self.text[max(0, mention.start - CONTEXT) : mention.start]
        return cues.SENTENCE_END.split(words)[-1].rpartition(" but ")[2]

    def _is_inside_mention(self, position: int) -> bool:
        index = bisect_right(self.starts, position - 1) - 1
        return index >= 0 and position < self.mentions[index].end

    def _said(self, statement: Statement) -> Said | None:
        """The option that stands at a statement, or else the only one in its sentence."""
        text, is_bare = self.text, statement.form == "word"
        lead = cues.UP_TO_VALUE.match(text, statement.end, statement.end + CONTEXT)
        start = lead.end() if lead else statement.end
        first = next(iter(self._between(statement.end, start + 1)), None)
        if first and not cues.IS_NOT.match(text, first.end):
            is_praised = cues.CALLED_RIGHT.match(text, first.end)
            is_whole = is_praised or cues.ENDS_CLAUSE.match(text, first.end)
            if first.is_joined or cues.IS_ASKED.match(text, first.end):
                return None if is_bare else Said(UNCLEAR, first.end)
            if is_bare and (first.is_listed or cues.CALLED_WRONG.match(text, first.end)):
                return None
            if is_bare and statement is not OPENING and self._is_a_step(first):
                return None
            if statement is OPENING and self.reasoned and not ends_line(text, first.end):
                return None
            if is_whole or (first.by_letter and not is_bare):
                begins_walk = first.is_listed and first.letter == "A" and not is_praised
                return Said(UNCLEAR if begins_walk else first.letter, first.end)
        if is_bare:
            return None
        stop = cues.SENTENCE_END.search(text, start, start + 2 * CONTEXT)
        end = stop.start() if stop else min(len(text), start + 2 * CONTEXT)
        if statement.form in FIRM and text[end - 1 : end] == ":" and stop:
            return self._said(statement._replace(end=stop.end(), form="phrase"))
        letter = self._only_option(statement.end, end)
        return Said(letter, end) if letter else None

    def _is_a_step(self, mention: Mention) -> bool:
        """Whether a text, as in "so 4. Next we", may be a result on the way to the answer."""
        stop = cues.SENTENCE_END.search(self.text, mention.end, mention.end + CONTEXT)
        return not mention.by_letter and bool(stop)

    def _endorsements(self) -> Iterator[Statement]:
        """Statements whose cue is not a phrase before them, as in "B is correct"."""
        text = self.text
        for mention in self.mentions[-MOST_STATEMENTS:]:
            lead = self._lead(mention)
            is_named = mention.by_letter and mention.is_plain and cues.POINTS_TO.search(lead)
            is_praised = mention.is_plain and cues.CALLED_RIGHT.match(text, mention.end)
            if (is_named or is_praised) and not (
                mention.follows_joined or is_supposition(lead) or cues.DENIED.search(lead)
            ):
                yield Statement("phrase", mention.start, concludes=bool(CONCLUDING.search(lead)))

    def _closing(self) -> Iterator[Statement]:
        """An option that stands alone at the reply's end."""
        *earlier, last = self.mentions[-2:]
        lead = before(self.text, last.start).rstrip("#>_\"'")
        is_alone = cues.OPENS_SENTENCE.search(lead) and not self.text[last.end :].strip(_TRAILING)
        is_apart = not last.follows_joined or earlier[0].is_listed
        if is_alone and is_apart and not self._may_begin_list(last):
            yield Statement("word", last.start)

    def _may_begin_list(self, mention: Mention) -> bool:
        """Whether this is the first option of an echo or a walk that may have been cut off."""
        is_first = mention.heads_line and mention.letter == "A" and mention.end > mention.start + 1
        return is_first and bool(cues.INTRODUCES_OPTIONS.search(before(self.text, mention.start)))

    def _prose(self) -> str | None:
        text, tail = self.text, self.text[self.mentions[-1].end :]
        starts = [0, *(stop.end() for stop in cues.SENTENCE_END.finditer(text))]
        ends_on_option = not tail or (len(starts) == 1 and cues.SHORT_TAIL.fullmatch(tail))
        if not (cues.FINISHED.search(text[-4:]) or (ends_on_option and not self.reasoned)):
            return None
        concluding = CONCLUDING.search(text, starts[-1])
        is_result = concluding and not cues.PLANS.search(text, starts[-1])
        if (
            concluding
            and is_result
            and (letter := self._only_option(concluding.start(), len(text)))
        ):
            return letter
        is_long = len(starts) > (1 if self.reasoned else MOST_SENTENCES)
        if is_long or cues.PLANS.search(text) or has_preamble(text):
            return self._only_option(starts[-1], len(text), by_letter=True)
        return self._only_option(0, len(text))

    def _only_option(self, start: int, end: int, *, by_letter: bool = False) -> str | None:
        """The option that a stretch affirms. A reason counts only if it alone names one."""
        text, affirmed, is_denied = self.text, [], False
        if any(
            not self._is_inside_mention(own.end() - 1)
            for own in cues.NO_ANSWER.finditer(text, start, end)
        ):
            return None
        read = start
        for mention in self._between(start, end):
            lead = text[max(read, mention.start - CONTEXT) : mention.start]
            is_denied = is_denied if mention.follows_joined else bool(cues.DENIED.search(lead))
            read = mention.end
            if mention.is_plain and not is_denied and self._affirms(mention):
                affirmed.append(mention)
        reason = cues.GIVES_REASON.search(text, affirmed[0].end, end) if affirmed else None
        if reason and not cues.SENTENCE_END.search(text, reason.end(), end):
            affirmed = [mention for mention in affirmed if mention.start < reason.start()]
        if not affirmed or (by_letter and not any(mention.by_letter for mention in affirmed)):
            return None
        letters = {UNCLEAR if self._is_in_doubt(own) else own.letter for own in affirmed}
        return letters.pop() if len(letters) == 1 else UNCLEAR

    def _affirms(self, mention: Mention) -> bool:
        text = self.text
        rest = cues.SENTENCE_END.split(text[mention.end : mention.end + CONTEXT], maxsplit=1)[0]
        is_bare_letter = mention.by_letter and mention.end - mention.start == 1
        return not (
            is_supposition(self._lead(mention))
            or rest.endswith("?")
            or cues.IS_NOT.match(rest)
            or cues.CALLED_WRONG.match(text, mention.end)
            or self._may_begin_list(mention)
            or (is_bare_letter and not (mention.is_joined or cues.ENDS_CLAUSE.match(rest)))
        )

    def _is_in_doubt(self, mention: Mention) -> bool:
        """In prose, a bare letter that is another option's text may be a label in the image."""
        written = self.text[mention.start : mention.end]
        is_a_text = any(
            own == written and letter != mention.letter
            for letter, own in self.options.texts.items()
        )
        return mention.is_joined or mention.is_listed or (mention.by_letter and is_a_text)
