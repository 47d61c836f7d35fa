"""The `prompts` section of a study: those that all strategies share, and each strategy's own."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import (
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from vlmcal import registry
from vlmcal.errors import suggest
from vlmcal.study.section import Section, describe_problem
from vlmcal.templates import PLACEHOLDER

_QUESTION = "\nQuestion: {question}"
_OPTIONAL = {"form", "terms"}
_JUDGES = {"judge_grade", "judge_cluster"}


class _SharedPrompts(Section):
    model_config = ConfigDict(extra="allow")  # for the prompts of plug-ins
    __pydantic_extra__: dict[str, str] = Field(init=False)

    closed_form: str = "yes or no"
    open_form: str = "a word or short phrase"
    choice_form: str = "the letter of your choice"
    judge_grade: str = (
        "You are marking a short answer to a question about an image. It is right if it means "
        "the same as the reference: synonyms, abbreviations and harmless extra words are fine. "
        "It is wrong if it contradicts the reference or leaves out something essential."
        + _QUESTION
        + "\nReference: {reference}\nAnswer: {answer}\nIs the answer right? Reply yes or no."
    )
    judge_cluster: str = (
        "Two people answered the same question about an image. Their answers agree if they mean "
        "the same, however they are worded."
        + _QUESTION
        + "\nFirst answer: {first}\nSecond answer: {second}\nDo they agree? Reply yes or no."
    )

    def text(self, name: str) -> str:
        """The study's wording of a prompt, or else its default."""
        return str((self._defaults() | dict(self))[name])

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls._defaults())

    @classmethod
    def _defaults(cls) -> dict[str, str]:
        strategies = (registry.strategy[name] for name in registry.strategy.names())
        declared = {name: text for own in strategies for name, text in own.prompts.items()}
        return declared | {name: field.default for name, field in cls.model_fields.items()}

    @field_validator("*")
    @classmethod
    def _has_its_placeholders(cls, template: str, info: ValidationInfo) -> str:
        name = str(info.field_name)
        _check_placeholders(template, cls._defaults()[name], is_judges=name in _JUDGES)
        return template

    @model_validator(mode="after")
    def _plugins_have_their_placeholders(self) -> Self:
        for name, template in (self.model_extra or {}).items():
            _check_placeholders(template, self._defaults()[name], is_judges=False)
        return self


def _check_placeholders(template: str, default: str, *, is_judges: bool) -> None:
    known, used = set(PLACEHOLDER.findall(default)), set(PLACEHOLDER.findall(template))
    allowed = known | ({"form"} if "question" in known and not is_judges else set())
    if unknown := min(used - allowed, default=None):
        hint = suggest(unknown, sorted(allowed)) if allowed else "This text takes none."
        raise ValueError(f"unknown placeholder {{{unknown}}}. {hint}")
    if lacking := known - _OPTIONAL - used:
        raise ValueError(f"the prompt must contain {{{min(lacking)}}}.")


if TYPE_CHECKING:
    Prompts = _SharedPrompts
else:
    _BUILT_IN: dict[str, Any] = {
        name: (str, text)
        for own in registry.strategy.built_ins()
        for name, text in own.prompts.items()
    }
    Prompts = create_model("Prompts", __base__=_SharedPrompts, **_BUILT_IN)


def check_own_prompts(own: dict[str, str], key: str) -> None:
    """Check a model's prompts as the study's are checked. `key` is where the study has them."""
    if judges := own.keys() & _JUDGES:
        raise ValueError(
            f"{key}: one judge grades all models alike, so '{min(judges)}' cannot be a model's "
            "own. Move it to the study's 'prompts'."
        )
    try:
        Prompts.model_validate(own)
    except ValidationError as error:
        placed = (found | {"loc": (key, *found["loc"])} for found in error.errors())
        raise ValueError(" ".join(map(describe_problem, placed))) from None
