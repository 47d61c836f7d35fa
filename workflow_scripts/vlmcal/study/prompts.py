"""The default prompts. Fixed instructions come first, so that all questions share them."""

from pydantic import ValidationInfo, field_validator

from vlmcal.errors import suggest
from vlmcal.study.section import Section
from vlmcal.templates import PLACEHOLDER

_QUESTION = "\nQuestion: {question}"
_ANSWER_LINE = 'Write one line that starts with "Answer:", and nothing else.'
_SCORED = 'followed by the answer, and "Confidence:" followed by a percentage from 0% to 100%.'
_OPTIONAL = {"form", "terms"}


class Prompts(Section):
    closed_form: str = "yes or no"
    open_form: str = "a word or short phrase"
    confidence_label: str = "Confidence:"
    probability_label: str = "Probability:"

    released_state: str = "One photo."
    released_name: str = "answer"

    # Here the instruction comes last. With it first, SmolVLM mostly picks B in both orders.
    swap: str = "Question: {question}\nChoices:\n{options}\nGive the letter of your choice."
    logit: str = "Answer the question about the image with yes or no." + _QUESTION
    sampling: str = "Answer the question about the image with {form}. " + _ANSWER_LINE + _QUESTION
    sampling_cot: str = (
        'Think through the question about the image step by step. Write "Reasoning:" followed '
        'by your steps, then a last line with "Answer:" followed by {form}.' + _QUESTION
    )
    vanilla: str = (
        "Answer the question about the image with {form}, then say how confident you are that "
        'your answer is right. Write two lines: "Answer:" ' + _SCORED + _QUESTION
    )
    vanilla_cot: str = (
        "Think through the question about the image step by step, answer it with {form}, then "
        'say how confident you are that your answer is right. Write "Reasoning:" followed by '
        'your steps, then two lines: "Answer:" ' + _SCORED + _QUESTION
    )
    punish: str = (
        "Answer the question about the image with {form}, then say how confident you are that "
        "your answer is right. A wrong answer costs you a penalty, which grows with the "
        'confidence that you gave it. Write two lines: "Answer:" ' + _SCORED + _QUESTION
    )
    top_k: str = (
        "Give your three best guesses at the question about the image. Each guess is {form}. "
        'Start its line with "Guess 1:", "Guess 2:" or "Guess 3:", and end it with '
        '"Probability:" followed by the chance, from 0% to 100%, that it is right.' + _QUESTION
    )
    two_stage: str = sampling
    two_stage_second: str = (
        "Below are a question about the image and a proposed answer. Judge how likely it is "
        'that the proposed answer is right. Write one line: "Probability:" followed by a '
        "percentage from 0% to 100%." + _QUESTION + "\nProposed answer: {reply}"
    )
    linguistic: str = (
        "Answer the question about the image with {form}, then say how likely it is that your "
        'answer is right. Write two lines: "Answer:" followed by the answer, and "Confidence:" '
        "followed by one of these terms: {terms}." + _QUESTION
    )

    verdict: str = (
        "Look at the photo, and reply with exactly one of these words: {verdicts}." + _QUESTION
    )
    rating: str = (
        "You are labelling a photo for a data set. Apply this definition strictly, and reply "
        "with yes or no.\nDefinition: {definition}" + _QUESTION
    )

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

    @field_validator("*")
    @classmethod
    def _has_its_placeholders(cls, template: str, info: ValidationInfo) -> str:
        known = set(PLACEHOLDER.findall(cls.model_fields[str(info.field_name)].default))
        used = set(PLACEHOLDER.findall(template))
        for_the_model = "question" in known and not str(info.field_name).startswith("judge")
        allowed = known | ({"form"} if for_the_model else set())
        for name in sorted(used - allowed):
            hint = suggest(name, sorted(allowed)) if allowed else "This text takes none."
            raise ValueError(f"unknown placeholder {{{name}}}. {hint}")
        for name in sorted(known - _OPTIONAL - used):
            raise ValueError(f"the prompt must contain {{{name}}}.")
        return template
