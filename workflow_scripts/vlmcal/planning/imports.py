"""Read and check a study's imports, each by itself and against the rest of the study."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from vlmcal import registry
from vlmcal.data.datasets import ITEM_SCHEMA
from vlmcal.errors import InputError, suggest
from vlmcal.imports.items import join_items, own_items
from vlmcal.imports.outputs import LOGITS, REPLIES, VERDICTS, Output
from vlmcal.imports.reading import read_files
from vlmcal.imports.runs import Runs, draws_of_each, sort_into_runs
from vlmcal.imports.scoring import NotingJudge, score_runs
from vlmcal.imports.summary import Run, Summary, models_of, runs_of, scores_of
from vlmcal.planning.inputs import naming
from vlmcal.progress import say
from vlmcal.study.schema import Study


def load_imports(
    study: Study,
    file: Path,
    roots: list[Path],
    items: dict[str, pl.DataFrame],
    *,
    skipping: Collection[str],
    stand_ins: Collection[str] = (),
) -> tuple[dict[str, Summary], dict[str, pl.DataFrame]]:
    """Each import's summary, and the items of those that stand alone.

    `items` are those of the study's data sets, of which `stand_ins` are only placeholders, and
    `skipping` have left some items out.
    """
    summaries, standing_alone, problems = {}, {}, []
    for name, given in study.imports.items():
        try:
            read = read_files(given.outputs, roots)
            outputs, warnings = read.outputs, list[str]()
            if name in stand_ins:
                own = pl.DataFrame(schema=ITEM_SCHEMA)
            elif name in items:
                own, dataset = items[name], study.datasets[name]
                is_cut = bool(dataset.max_images or dataset.sample or name in skipping)
                outputs, warnings = join_items(outputs, own, given.answers, is_cut=is_cut)
            else:
                own, warnings = own_items(name, outputs, given.answers)
                standing_alone[name] = own
            runs, doubts = sort_into_runs(outputs)
            warnings = [*read.warnings, *warnings, *doubts]
            summaries[name] = _summarise(name, runs, own, read.digests, warnings)
            _check_against_study(study, name, summaries[name])
        except InputError as error:
            problems.append(f"{file}, imports.{name}: {error}")
    if problems:
        raise InputError("\n".join(problems))
    with naming(file, "calibration"):
        _check_scores(study, scores_of(summaries))
    for name, warning in _alike_names(study, summaries):
        summaries[name] = replace(summaries[name], warnings=[*summaries[name].warnings, warning])
    for name, summary in summaries.items():
        for warning in summary.warnings:
            say(f"warning: imports.{name}: {warning}")
    if study.imports and not study.models and "strategies" in study.model_fields_set:
        say("warning: 'strategies' is ignored, as it says how the study's own models are asked")
    return summaries, standing_alone


def _summarise(
    name: str, runs: Runs, items: pl.DataFrame, digests: dict[str, str], warnings: list[str]
) -> Summary:
    """Replies are read here too, because only that shows what they need and what they allow."""
    replied = {key: own for key, own in runs.items() if _first(own).shape == REPLIES}
    replied = replied if items.height else {}  # a data set that is yet to be downloaded
    labelled, judge = (
        items.with_columns(dataset=pl.lit(name), label_source=pl.lit("")),
        NotingJudge(),
    )
    scores = score_runs(replied, labelled, judge, transitive=False).scores
    stating = set(scores.drop_nulls("confidence").select("model", "strategy").rows())
    splits, found = dict(items.select("item_id", "split").rows()), []
    offering = set(items.drop_nulls("options")["item_id"])
    for (model, strategy), own in runs.items():
        outputs = [output for rows in own.values() for output in rows]
        shape = outputs[0].shape
        is_given = shape == LOGITS or any(output.confidence is not None for output in outputs)
        found.append(
            Run(
                model=model,
                strategy=strategy,
                shape=shape,
                files=list(dict.fromkeys(output.file for output in outputs)),
                items=len(own),
                splits=sorted({splits.get(item_id) for item_id in own}, key=str),
                has_confidence=is_given or (model, strategy) in stating,
                has_counted_options=shape == LOGITS or not offering.isdisjoint(own),
                has_option_probabilities=shape == LOGITS,
                draws=draws_of_each(own),
                scores=list(dict.fromkeys(score for o in outputs for score in o.scores)),
            )
        )
    answered = len(set().union(*runs.values()))
    return Summary(digests, found, answered, judge.was_asked, warnings)


def _first(items: dict[str, list[Output]]) -> Output:
    return next(iter(items.values()))[0]


def _check_against_study(study: Study, name: str, summary: Summary) -> None:
    models, shown = models_of({name: summary}), {text: key for key, text in study.labels.items()}
    for run in summary.runs:
        if run.model in study.all_models:
            raise InputError(
                f"the model {run.model!r} of {run.files[0]} has the name of one of the study's "
                "own, and their rows would be mixed. Rename one of them."
            )
        if shown.get(run.model, run.model) != run.model and run.model not in study.labels:
            raise InputError(
                f"{run.model!r} is also the label of {shown[run.model]!r}. Change that label."
            )
        if run.shape == VERDICTS and study.review and name in study.review.datasets:
            raise InputError(
                f"{run.files[0]} has verdicts, which cannot follow a label that the review "
                "changes. Import the replies instead, or take the data set out of 'review'."
            )
    if lacking := [model for model in study.imports[name].models if model not in models]:
        raise InputError(
            f"'models' describes {lacking[0]!r}, which no row has. {suggest(lacking[0], models)}"
        )


def _check_scores(study: Study, imported: list[str]) -> None:
    known = [*study.hallucination, *imported]
    if fitted := [
        n for n in study.hallucination if n in imported and registry.score[n].is_fitted()
    ]:
        raise InputError(f"'score_{fitted[0]}' has the name of a score that is fitted. Rename it.")
    if lacking := [name for name in study.calibration.hac_scores or () if name not in known]:
        raise InputError(
            f"'hac_scores' names '{lacking[0]}', but no import has a column 'score_{lacking[0]}'."
            + (f" {suggest(lacking[0], known)}" if known else "")
        )
    if registry.calibrator[study.calibration.headline].uses_hallucination and not known:
        raise InputError("a HAC method as 'headline' needs a column 'score_NAME' in an import.")


def _alike_names(study: Study, summaries: dict[str, Summary]) -> Iterator[tuple[str, str]]:
    """Warnings of models whose names may be meant as one, each after its import's name."""
    spellings = defaultdict(list)
    for model in dict.fromkeys([*study.models, *(run.model for run in runs_of(summaries))]):
        spellings[model.casefold()].append(model)
    for name, summary in summaries.items():
        for alike in {tuple(spellings[run.model.casefold()]): None for run in summary.runs}:
            if len(alike) > 1:
                named = " and ".join(map(repr, alike))
                yield name, f"{named} differ only in case, and count as different models"
