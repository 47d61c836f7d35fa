"""`vlmcal errors`, which imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from vlmcal.errors import InputError, exit_on_input_error
from vlmcal.paths import for_shell


def errors(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="results/<name>, or its study file.")
    ],
    images: Annotated[
        int, typer.Option(metavar="N", min=0, help="The most images that the page holds.")
    ] = 2000,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where the study file is, if it has moved.")
    ] = None,
) -> None:
    """Write a page on which to browse single answers, the confident errors first."""
    from vlmcal.atomic import naming_a_full_disk, write_atomically
    from vlmcal.browsing.answers import gather_answers
    from vlmcal.browsing.page import MARKER, write_page
    from vlmcal.browsing.pictures import pictures_of
    from vlmcal.cli.verify import check_results
    from vlmcal.study.loading import load_study

    with exit_on_input_error(), naming_a_full_disk():
        if results.is_file():
            study, results = results, Path("results", load_study(results).name)
        out = results / "errors.html"
        if out.exists() and MARKER.encode() not in out.read_bytes()[:100]:
            raise InputError(f"{out} was not written by this command. Rename it.")
        plan, _, found, faults = check_results(results, study)
        if plan is None:
            raise InputError(faults[0])
        elsewhere = results.resolve().parent != Path("results").resolve()
        flag = f" --results {for_shell(results.resolve().parent)}" if elsewhere else ""
        needed = plan.files_of(["all_items", "all_answers", "verdicts"])
        lost = [name for name in needed if not (plan.folder / name).exists()]
        fault = found.faults.get("scores.parquet")
        if fault or lost:
            cause = f"scores.parquet: {fault}" if fault else f"{lost[0]} is missing"
            raise InputError(
                f"{results} is not up to date ({cause}). This reuses every stored reply:\n"
                f"  vlmcal run {for_shell(plan.file)}{flag}{'' if fault else ' --forceall'}"
            )
        answers = gather_answers(plan)
        pictures = pictures_of(plan, answers.rows, images)
        override = f"vlmcal judge override {for_shell(plan.file)}"
        words = {"name": plan.study.name, "override": override, "results": flag}
        write_atomically(out, write_page(answers, pictures, plan.study.labels, **words))
    wrong = answers.rows.filter(correct=False).height
    print(f"Open {out}. It has {answers.rows.height:,} answers, of which {wrong:,} are wrong.")
    if pictures:
        print(f"It holds {len(pictures):,} of the study's images. --images 0 leaves them out.")
