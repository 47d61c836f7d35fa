"""Find fonts for users' names in scripts that the figures' own font lacks."""

import unicodedata
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache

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
    families = (_family_with(character) for name in names for character in name)
    return mpl.rc_context({"font.family": [*dict.fromkeys([OWN_FONT, *filter(None, families)])]})


def can_draw(text: str) -> bool:
    return all(map(_family_with, text))


def drawable(labels: Labels) -> dict[str, str]:
    """The labels as a figure can show them. A key says more than a row of boxes."""
    found = {}
    for key, label in labels.items():
        if lacking := [character for character in label if not _family_with(character)]:
            say(
                f"warning: no installed font has the '{lacking[0]}' in the label of {key}, so the "
                "figure shows its key. Install one, delete matplotlib's list of fonts in "
                f"{mpl.get_cachedir()}, and run with --forcerun figure."
            )
            label = f"[{key}]" if key in labels.values() else key
        # A legend that finds its own entries leaves out those that begin with an underscore.
        found[key] = JOINER + label if label.startswith("_") else label
    return found


@cache
def _family_with(character: str) -> str | None:
    if character.isascii() or unicodedata.category(character) == "Cf":
        return OWN_FONT
    installed = {font.name for font in font_manager.fontManager.ttflist if font.weight == REGULAR}
    for family in sorted(installed, key=lambda name: (name != OWN_FONT, "Sans" not in name, name)):
        file = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if BOXES not in family and font_manager.get_font(file).get_char_index(ord(character)):
            return family
    return None
