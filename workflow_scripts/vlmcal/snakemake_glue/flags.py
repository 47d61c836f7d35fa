"""What Snakemake's flags ask for."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import PurePath

from vlmcal.names import SHARING_RULES

ESTIMATING = "VLMCAL_ESTIMATING"  # set for a dry run that may count data which is not here yet
LOOKING = ("--dry", "--lint", "--list", "--dag", "--rulegraph", "--filegraph", "--summary")
MODEL_RULES = (*SHARING_RULES, "measure")
# Model rules and `preprocess` keep their work in the store instead.
CACHED_RULES = [
    *["ingest", "duplicates", "label", "sheet", "parse", "judge", "llm_judge", "cluster", "score"],
    *["import_outputs", "judge_import", "calibrate_imports", "corrections"],
    *["timings", "calibrate", "statistics", "views", "published", "features", "fit_heads"],
    *["apply_heads", "states", "rivals", "probe", "table", "figure", "report"],
]
# Snakemake's settings that do something other than run the jobs, or that shape its own output.
OWN_OUTPUT = [
    *["dryrun", "touch", "lint", "list_rules", "list_target_rules", "print_compilation", "dag"],
    *["rulegraph", "filegraph", "d3dag", "summary", "detailed_summary", "list_changes", "unlock"],
    *["list_input_changes", "list_params_changes", "list_untracked", "list_conda_envs", "archive"],
    *["containerize", "generate_unit_tests", "cleanup_metadata", "cleanup_shadow"],
    *["conda_cleanup_envs", "conda_create_envs_only", "container_cleanup_images"],
    *["delete_all_output", "delete_temp_output", "immediate_submit"],
    *["verbose", "printshellcmds", "show_failed_logs", "debug", "debug_dag", "logger"],
]


def wants_snakemakes_output(settings: Namespace) -> bool:
    """Whether `vlmcal run` should stand aside, and show nothing in Snakemake's place."""
    reports = (settings.report or settings.reporter) and not settings.report_after_run
    given = (getattr(settings, name, None) for name in OWN_OUTPUT)
    return bool(reports) or settings.quiet is not None or any(given)


def only_looks(flags: Sequence[str]) -> bool:
    """Whether they show the workflow without running it."""
    names = [flag.partition("=")[0] for flag in flags]
    reports = "--report" in names and "--report-after-run" not in names
    return reports or any(name.startswith((*LOOKING, "--unlock", "-n")) for name in names)


def singled_out(settings: Namespace) -> set[str]:
    """The model rules that must do their own work, because `ask` would not honour these settings.

    A run that is asked for a part of the study must not pay for the rest.
    """
    if any(target.startswith("work/") or _is_raw_output(target) for target in settings.targets):
        return set(MODEL_RULES)
    until = set() if set(SHARING_RULES) <= set(settings.until) else settings.until
    chosen = (until, settings.omit_from, settings.allowed_rules or (), settings.prioritize)
    tuned = (settings.set_threads, settings.set_resources, settings.groups)
    return {rule for rule in MODEL_RULES if any(rule in named for named in (*chosen, *tuned))}


def _is_raw_output(target: str) -> bool:
    return PurePath(target).parent.name in MODEL_RULES


def unseen_by_planning(settings: Namespace) -> list[str]:
    """The flags that give jobs other resources or another environment than the plan says."""
    given = {
        "--set-resources": settings.set_resources,
        "--default-resources": settings.default_resources,
        "--sdm": getattr(settings, "software_deployment_method", None) or settings.use_conda,
    }
    return [flag for flag, value in given.items() if value]
