"""The table, finding and cautions of the analysis `judge_check`."""

import polars as pl

from vlmcal.analyses.scope import pooled
from vlmcal.reporting.finding import MOST_DETAILS, Finding, Row, listed
from vlmcal.reporting.table import CELL, N, Table, estimate, number
from vlmcal.reporting.terms import title

COMMAND = "'vlmcal judge sample'"
QUESTION = "Can the grades be trusted?"
UNCORRECTED = (
    "Accuracy, ECE, AUROC and every other figure on open questions rest on uncorrected verdicts."
)
MOST_IN_ANSWER = 2  # more corrected accuracies are left to the details


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Of n answers, the judged are the open ones that equal no reference. A random sample of "
        "those is drawn and checked blind. Agreement is the share on which the check agrees with "
        "the judge, and kappa is agreement beyond chance: 0 is chance and 1 is perfect. Corrected "
        "accuracy is the judge's plus the sample's mean error, and overrides play no part in it. "
        "Intervals are 95%, each by itself, and allow for drawn answers that are blank or unclear. "
        "The other tables show the accuracy with overrides."
    )
    columns = [
        *CELL,
        N,
        *(number(name, name.capitalize(), "d") for name in ("judged", "drawn", "checked")),
        estimate("agreement", "Agreement", ".1%"),
        estimate("kappa", "Kappa", ".2f"),
        number("accuracy", "Accuracy by the judge", ".1%"),
        number("with_overrides", "With overrides", ".1%"),
        estimate("corrected", "Corrected accuracy", ".1%"),
    ]
    return Table("The judge against a blind check", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding | None:
    whole, models = frame.row(0, named=True), _of_models(frame)
    if not whole["verdicts"]:
        return None
    corrected, short = (
        models.filter(pl.col("corrected").is_null() == own) for own in (False, True)
    )
    details = [
        f"On open questions, {row['model']} with the {title(row['strategy'])} strategy is right "
        f"on {row['accuracy']:.1%} by the judge, and on {_with_ends(row, 'corrected', '.1%')} once "
        "corrected."
        for row in corrected.head(MOST_DETAILS).to_dicts()
    ]
    if corrected.height > MOST_DETAILS:
        details.append(f"The table has all {corrected.height}.")
    names = listed(short["model"].unique(maintain_order=True)) if short.height else ""
    if whole["agreement"] is None:
        whose = f" for {names}" if corrected.height and short.height else ""
        graded = "a model graded the open answers, and it makes mistakes"
        if whole["is_exact"]:
            graded = "an open answer counts as wrong unless it equals a reference"
        headline = f"The judge is unchecked{whose}: {graded}."
        details = [_remedy(whole), *details]
        return Finding(headline, details, is_tested=False, question=QUESTION, limits=(UNCORRECTED,))
    headline = (
        f"In a blind check of {_count(whole['verdicts_checked'], 'verdict')} drawn at random, "
        f"the judge was upheld on {_with_ends(whole, 'agreement', '.1%')} of answers"
    )
    if whole["kappa"] is not None:
        headline += f", with a kappa of {_with_ends(whole, 'kappa', '.2f')}"
    limits = [f"Only the corrected accuracy allows for the judge's errors. {UNCORRECTED}"]
    if names:
        limits.append(
            f"The judge's sample does not suffice to correct every accuracy of {names}. Its "
            "agreement is over all models together, and can be lower for one of them."
        )
    if not whole["is_exact"]:
        limits.append(
            "Where a model is asked many times, the judge also decides which replies mean the "
            "same, and so sets the confidence. The check does not cover that."
        )
    answer = " ".join([f"{headline}.", *(details if len(details) <= MOST_IN_ANSWER else [])])
    return Finding(f"{headline}.", details, question=QUESTION, answer=answer, limits=tuple(limits))


def cautions(frame: pl.DataFrame) -> list[str]:
    whole, said = frame.row(0, named=True), []
    if whole["overrides"]:
        said.append(
            f"{_count(whole['overrides'], 'verdict')} of the judge, on "
            f"{_count(whole['overridden'], 'answer')}, had an override in every figure but the "
            "judge's check. Overrides are picked by eye, and may favour one model."
        )
    if whole["unused_overrides"]:
        said.append(
            f"{_count(whole['unused_overrides'], 'override')} matched no verdict and changed "
            f"nothing, as when an answer or a reference has changed. {COMMAND} lists them."
        )
    if whole["unused_checks"]:
        said.append(
            f"{_count(whole['unused_checks'], 'checked row')} matched no drawn verdict and counted "
            f"for nothing: they were added to a sheet, or the study has changed. {COMMAND} lists "
            "them."
        )
    if whole["looks"] > 1:
        said.append(
            "The judge's sample was enlarged after checking had begun. Its intervals are widened "
            f"for {whole['looks']} looks at the result."
        )
    if whole["is_other_judge"]:
        said.append(
            "The judge has changed since its sample was drawn. If it was chosen or tuned by that "
            "sample, it is worse than its agreement and kappa suggest."
        )
    return said


def _remedy(whole: Row) -> str:
    if whole["verdicts_waiting"]:
        return (
            f"Of the {whole['verdicts_drawn']} verdicts drawn, {whole['verdicts_waiting']} have no "
            f"check yet. {COMMAND} says where they wait, and adds those that are in no sheet."
        )
    if whole["verdicts_drawn"]:
        return f"The sample is too small: {whole['note']}. Enlarge it with {COMMAND}."
    return f"Check a random sample of its verdicts with {COMMAND}."


def _of_models(frame: pl.DataFrame) -> pl.DataFrame:
    """The row of each model and strategy that has all its open questions."""
    return pooled(frame.slice(1).filter(kind="open"))


def _with_ends(row: Row, name: str, style: str) -> str:
    value, low, high = (format(row[f"{name}{end}"], style) for end in ("", "_low", "_high"))
    return f"{value} (95% interval {low} to {high})"


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
