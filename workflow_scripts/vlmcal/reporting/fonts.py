"""Find fonts for users' names in scripts that the figures' own font lacks."""

import unicodedata
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager

from vlmcal.progress import say
from vlmcal.reporting.labels import Labels

OWN_FONT = "DejaVu Sans"
BOXES = "Last Resort"  # which has a box for every character
REGULAR = 400  # a weight
JOINER = "\u2060"  # draws nothing


def fonts_for(names: Iterable[str]) -> AbstractContextManager[None]:
    """Let text fall back on installed fonts, for the characters of these names."""
    needed = (_family_with(character) for name in names for character in name)
    families = [*dict.fromkeys([OWN_FONT, *filter(None, needed)])]
    settings: dict[Any, Any] = {"font.family": families}
    if not all(_file_of(family).lower().endswith(".ttf") for family in families):
        settings["pdf.fonttype"] = 3  # matplotlib would embed other outlines as if TrueType
    return mpl.rc_context(settings)


def can_draw(text: str) -> bool:
    return all(map(_family_with, text))


def drawable(labels: Labels) -> dict[str, str]:
    """The labels as a figure can show them. A key says more than a row of boxes."""
    found = {}
    for key, label in labels.items():
        if not can_draw(label):
            _warn(label, f"in the label of {key}, so the figure shows its key")
            label = f"[{key}]" if key in labels.values() else key
        # A legend that finds its own entries leaves out those that begin with an underscore.
        found[key] = JOINER + label if label.startswith("_") else label
    return found


def spelt_out(names: Iterable[str]) -> dict[str, str]:
    """The names that no font can draw, each with the numbers of the characters that are lacking."""
    found = {}
    for name in names:
        if not can_draw(name):
            _warn(name, f"in {name!r}, so the figure shows its number in Unicode")
            found[name] = "".join(own if can_draw(own) else f"<U+{ord(own):04X}>" for own in name)
    return found


def _warn(text: str, consequence: str) -> None:
    lacking = next(character for character in text if not can_draw(character))
    say(
        f"warning: no installed font has the '{lacking}' {consequence}. Install one, such as Noto "
        "Sans for that script, and run with --forcerun figure."
    )


@cache
def _family_with(character: str) -> str | None:
    if character.isascii() or unicodedata.category(character) == "Cf":
        return OWN_FONT
    for family in _families():
        if font_manager.get_font(_file_of(family)).get_char_index(ord(character)):
            return family
    return None


def _file_of(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))


@cache
def _families() -> list[str]:
    """The installed fonts, with those that are newer than matplotlib's own list of them."""
    manager = font_manager.fontManager
    for file in sorted({*font_manager.findSystemFonts()} - {own.fname for own in manager.ttflist}):
        with suppress(OSError, RuntimeError):  # matplotlib passes over such files too
            manager.addfont(file)
    usable = (own for own in manager.ttflist if own.weight == REGULAR and Path(own.fname).exists())
    names = {own.name for own in usable if own.style == "normal" and BOXES not in own.name}
    return sorted(names, key=lambda name: (name != OWN_FONT, "Sans" not in name, name))
