"""The question that is put to the person who labels, and the answers that it takes."""

from dataclasses import dataclass
from typing import Self

from vlmcal.data.cells import CANNOT_TELL, is_cannot_tell, yes_or_no
from vlmcal.data.classes import UNLABELLED
from vlmcal.data.datasets import MOST_QUESTION_LETTERS
from vlmcal.decider.class_names import RESERVED, name_key
from vlmcal.errors import InputError


@dataclass(frozen=True)
class Question:
    text: str
    classes: tuple[str, ...] = ()

    @property
    def answers(self) -> tuple[str, ...]:
        return self.classes or ("yes", "no")

    def meaning(self, cell: str) -> str | None:
        """The answer that a cell holds, however a spreadsheet has spelled it."""
        if is_cannot_tell(cell):
            return CANNOT_TELL
        if not self.classes:
            return yes_or_no(cell)
        return next((name for name in self.classes if name_key(name) == name_key(cell)), None)

    @classmethod
    def checked(cls, text: str, classes: list[str]) -> Self:
        """Refuses now the classes that `fit` would refuse once the labelling is done."""
        if not 0 < len(text.strip()) <= MOST_QUESTION_LETTERS:
            raise InputError(f"--question must have 1 to {MOST_QUESTION_LETTERS:,} characters.")
        keys = [name_key(name) for name in classes]
        if len(keys) == 1 or len(set(keys)) < len(keys):
            raise InputError(
                "name two or more different classes, each with its own flag: --class early "
                "--class late. Without --class, the answers are yes and no."
            )
        for name, key in zip(classes, keys, strict=True):
            if not key or "|" in key:
                raise InputError(f"--class '{name}' needs a name, with no | in it.")
            if key in RESERVED or UNLABELLED.fullmatch(key) or is_cannot_tell(name):
                raise InputError(
                    f"--class '{name}' would be read as no answer. Rename it, or leave it out: "
                    f'the page always offers "{CANNOT_TELL}".'
                )
        return cls(text.strip(), tuple(" ".join(name.split()) for name in classes))
