"""`vlmcal export`, which imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from vlmcal.errors import InputError, bullets, exit_on_input_error
from vlmcal.paths import for_shell
from vlmcal.progress import say

MOST_FAULTS_SHOWN = 8


def export(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="A study's results/<name>.")],
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The deposit to write.")],
    images: Annotated[bool, typer.Option("--images", help="Include the study's images.")] = False,
    licence: Annotated[
        str | None, typer.Option("--license", metavar="TEXT", help="Its name or its address.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Keep this name, host or path, which is harmless."),
    ] = None,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where the study file is, if it has moved.")
    ] = None,
) -> None:
    """Write a study's results as an RO-Crate, from which anyone can compute them again."""
    from vlmcal.atomic import naming_a_full_disk
    from vlmcal.cli.verify import check_results
    from vlmcal.deposit import crate, exporting
    from vlmcal.digests import file_digest
    from vlmcal.study.loading import written_study

    with exit_on_input_error(), naming_a_full_disk():
        if out.exists() or out.is_symlink():
            raise InputError(f"{out} exists, and nothing is overwritten. Give --out a new name.")
        if any(folder.is_file() for folder in out.parents):
            raise InputError(f"{out} would lie inside a file. Give --out another name.")
        plan, given, _, faults = check_results(results, study)
        if plan is None or faults:
            again = f"vlmcal run {for_shell(plan.file)}" if plan else "vlmcal run STUDY"
            raise InputError(
                f"{results} cannot be exported as it stands:{bullets(faults, MOST_FAULTS_SHOWN)}\n"
                "Bring it up to date with this command and the flags of its last run. That reuses "
                f"every stored reply.\n  {again}\n"
                f"If faults remain, this tells what to do:\n  vlmcal verify {for_shell(results)}"
            )
        written = written_study(plan.file, given.overrides if given else None)
        described = exporting.export(
            plan, written, out, with_images=images, allowed=allow or [], licence=licence
        )
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB), with the SHA-256 {file_digest(out)}")
    print(f"It holds every question and reply, and {'the images' if images else 'no image'}.")
    if described.sealed:
        print("The test split stays sealed.")
    print(f"Changed for the deposit:{bullets(crate.changes_in_words(described))}")
    print(f"Check it with: vlmcal rebuild {for_shell(out)} --out DIR")
    if lacking := [name for name, credit in crate.credits_of(plan).items() if not credit]:
        say(f"warning: nobody is credited for {', '.join(lacking)}. Give each a 'credit' key.")
    if not licence:
        say("warning: the deposit grants no licence. Name one with --license.")
