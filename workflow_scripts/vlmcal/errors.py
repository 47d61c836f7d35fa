"""The error that users can mend, and the words that help them."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

MOST_PROBLEMS_SHOWN = 20
MOST_CHOICES_SHOWN = 50


class InputError(ValueError):
    """Bad input. The message names the file, the row or key, the cause and the remedy."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """End the program with status 2 and no traceback."""
    try:
        yield
    except InputError as error:
        print(f"vlmcal: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except PermissionError as error:
        print(
            f"vlmcal: permission denied for {error.filename or 'a file'}. Ask its owner to share "
            "it ('chmod -R g+rwX' on its folder, and 'umask 002' before a run). If it lies in a "
            "store, you can also set $VLMCAL_STORE to a folder of your own.",
            file=sys.stderr,
        )
        raise SystemExit(2) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or else all of them."""
    choices = list(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    more = " and others" if len(choices) > MOST_CHOICES_SHOWN else ""
    return f"Use one of: {', '.join(choices[:MOST_CHOICES_SHOWN])}{more}."


def install_hint(extra: str) -> str:
    return f"needs an extra. In vlmcal's source folder, run: pip install '.[{extra}]'"


def bullets(problems: Sequence[str], most: int = MOST_PROBLEMS_SHOWN) -> str:
    lines = [f"\n  - {problem}" for problem in problems[:most]]
    if len(problems) > most:
        lines.append(f"\n  - and {len(problems) - most} more")
    return "".join(lines)
