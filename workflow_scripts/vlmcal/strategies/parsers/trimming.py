"""Cut from a reply what is no part of its answer: the reasoning before, and any run-on after."""

import re

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
_THOUGHT = r"(?:\w{1,8}:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|scratchpad|reflection)"
# As tags, and as Magistral, Kimi, gpt-oss, Gemma, MedGemma and Qwen3.5 write them.
_REASONING = re.compile(
    rf"""(?P<opens> <{_THOUGHT}> | \[think\] | \u25c1think\u25b7 | <\|begin_of_thought\|>
        | <\|channel\|?>(?:analysis|thought) | <unused94> | \Aanalysis(?=(?-i:[A-Z][a-z]))
        | \A\s*thinking\ process: )
    | </{_THOUGHT}> | \[/think\] | \u25c1/think\u25b7 | <\|end_of_thought\|>
    | <\|channel\|>final<\|message\|> | assistantfinal | <channel\|> | <unused95>""",
    _FLAGS,
)
_CLOSING_ANSWER = re.compile(r"<answer>[^<]*</answer>\s*\Z", _FLAGS)
_END_OF_TURN = re.compile(
    r"""<\|(?:im_end|im_start|endoftext|end|return|eot_id|user|assistant)\|>
    | <(?:end_of_utterance|end_of_turn|start_of_turn|turn\||eos|/s)> | \[/?INST\]""",
    _FLAGS,
)
_OWN_TURN = re.compile(r"\s*(?:assistant|model)(?::|\r?\n)", _FLAGS)
_NAMED = r"""(?:(?:next|new|another|follow-up)\ )?
    (?:question|q|user|human|instruction|problem(?=\ \d)|prompt)\ ?\#?\d{0,3}"""
_QUESTION = re.compile(
    rf"""^[\#>\ \t-]{{0,8}}(?:\d{{1,3}}[.)]\ )?{_NAMED}(?:\ ?[:\uff1a]|(?<=\d)[.)]|\ *\r?$)
    | (?<=\n)answer\ the\ (?:following|question)\b
    | (?<=\s)(?-i:Question|QUESTION|Q|USER|User|Human)\ ?\d{{0,3}}:""",
    _FLAGS,
)
_BARE_QUESTION = re.compile(
    r"""(?:^|(?<=[.!]\ ))(?:\d{1,3}[.)]\ )?
    (?:is|are|was|were|do|does|did|has|have|can|what|which|where|who|how|why)\b
    (?![^\n?]{0,200}\b(?:really|sure|correct|confident|(?:that|this)\ right)\b)
    [^\n?]{1,200}\?\s{0,8}(?=(?:answer|a)\ ?:|(?:yes|no)\b)""",
    _FLAGS,
)
_ECHO = re.compile(r"\s*[^\n?]*(?:\?|$)", _FLAGS)
_STATED = re.compile(
    r"""\banswer(?:\ is\b|\ ?[:=\uff1a](?!"))|^guess\ ?1
    | \A\W{0,5}(?:yes\b|no(?:[.,!]|\ *\r?$))
    | \A(?!let\b|okay|ok\b|sure|alright|hmm)[^\s:]{1,30}(?:\ [^\s:]{1,30}){0,2}\r?\n""",
    _FLAGS,
)
_PREAMBLE = re.compile(
    r"""[\#\s]{0,8}(?:
        (?:reasoning|analysis|thinking|thoughts?)\ ?(?::|\r?$) | step\ \d
        | let(?:['\u2019]s|\ me|\ us)\b | (?:okay|ok|alright|sure|certainly|hmm)[,.!]
        | to\ (?:answer|determine)\b | answer\ the\ question\b | the\ user\b | i\ need\ to\b
        | [^\n]{0,200}:\ {0,3}\r?$
    )""",
    _FLAGS,
)


def without_reasoning(text: str) -> str:
    """A block that never closes was cut off. One that never opens began in the chat template."""
    kept: list[str] = []
    start, is_open, has_closed = 0, False, False
    for tag in _REASONING.finditer(text):
        if tag["opens"]:
            kept += [] if is_open else [text[start : tag.start()]]
        elif not is_open and has_closed:  # a stray tag, after the reasoning has ended
            kept.append(text[start : tag.start()])
        elif not is_open:
            kept = []
        start, is_open = tag.end(), bool(tag["opens"])
        has_closed = has_closed or not is_open
    if not is_open:
        kept.append(text[start:])
    elif answer := _CLOSING_ANSWER.search(text, start):  # the model only forgot to close it
        kept.append(answer[0])
    return "\n".join(part for part in kept if part.strip())


def own_turn(text: str) -> str:
    """The text up to the first of a chat template's markers that follows any words."""
    for turn in _END_OF_TURN.split(text):
        role = _OWN_TURN.match(turn)
        if (words := turn[role.end() if role else 0 :]).strip():
            return words
    return ""


def without_run_on(text: str) -> str:
    """A question before the answer is the prompt's, repeated. One after it is invented."""
    if repeated := _QUESTION.match(text):
        echo = _ECHO.match(text, repeated.end())
        text = text[echo.end() if echo else 0 :].strip()
    stated = _STATED.search(text)
    stated_at = stated.end() if stated else len(text)
    named = _QUESTION.search(text, stated_at if has_preamble(text) else 1)
    bare = _BARE_QUESTION.search(text, stated_at)
    return text[: min((found.start() for found in (named, bare) if found), default=None)].strip()


def has_preamble(text: str) -> bool:
    """Whether the first line leads up to an answer, and so cannot be one."""
    return bool(_PREAMBLE.match(text))
