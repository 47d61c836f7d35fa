"""`vlmcal run`: run a study's workflow, show how it goes, and end with what it found."""

from pathlib import Path

from vlmcal.errors import InputError
from vlmcal.paths import for_shell
from vlmcal.snakemake_glue.command import completed, environment_for
from vlmcal.snakemake_glue.flags import MODEL_RULES, only_looks
from vlmcal.snakemake_glue.session import Session
from vlmcal.study.loading import study_name
from vlmcal.watching.screen import Screen, show_result
from vlmcal.watching.watcher import Watcher
from vlmcal.watching.wording import findings_lines


def run_study(study_file: Path, results: Path, flags: list[str]) -> int:
    """Run a study, and return Snakemake's exit status, which is 2 for bad input."""
    renamed = dict(flag.split("=", 1) for flag in flags if flag.startswith("name="))  # --config
    folder = results / renamed.get("name", study_name(study_file))
    report = folder.absolute() / "report.html"
    before = report.stat().st_mtime_ns if report.exists() else None
    flags, screen = completed(flags), Screen()
    watcher = Watcher(screen)
    session = Session(watcher, folder, environment_for(study_file, results))
    status = 0
    if "--cache" in flags and not only_looks(flags):
        # A cache key covers an upstream job if that is scheduled, and otherwise its output. With
        # the models' outputs made first, the keys are those that any later folder will look for.
        status = session.run([*flags, "--until", *MODEL_RULES])
    status = status or session.run(flags)
    watcher.close()

    if watcher.is_watching and status:
        watcher.explain_failure(session.output)
        screen.say(_how_to_go_on(watcher))
    elif watcher.is_watching and not watcher.has_run_jobs:
        screen.say("Nothing to be done: all that was asked for is up to date.")
    if session.is_logged and (status or watcher.has_run_jobs):
        screen.say(f"Full output: {session.log}")
    if status or only_looks(flags) or not report.exists():
        return status
    # An earlier run's findings may not hold for the study as it now stands.
    is_left_out = watcher.is_watching and not (watcher.outline or {}).get("has_report")
    if is_left_out:
        screen.say("This run did not cover the report, which may be out of date.")
    elif watcher.is_watching:
        try:
            show_result("\n".join(["", *findings_lines(folder), ""]))
        except InputError as error:
            screen.say(f"warning: the findings cannot be shown. {error}")
    show_result(f"Report{' (unchanged)' if report.stat().st_mtime_ns == before else ''}: {report}")
    if watcher.is_watching and not is_left_out:
        screen.say(f"To see single errors: vlmcal errors {for_shell(folder)}")
    return status


def _how_to_go_on(watcher: Watcher) -> str:
    if watcher.is_stopping:
        return "Stopped. Finished work is kept: run the same command again to go on."
    if not watcher.has_run_jobs:
        return "No job has run. When that is mended, run the same command again."
    return "When that is mended, run the same command again. It goes on from where this one ended."
