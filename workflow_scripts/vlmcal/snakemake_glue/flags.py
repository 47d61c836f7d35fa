"""What Snakemake's flags ask for."""

from collections.abc import Sequence

LOOKING = ("--dry", "--lint", "--list", "--dag", "--rulegraph", "--filegraph", "--summary")
MODEL_RULES = ("readout", "sample", "perturb", "verbalize", "measure")
# Model rules and `preprocess` keep their work in the store instead.
CACHED_RULES = [
    *["ingest", "duplicates", "label", "sheet", "parse", "judge", "llm_judge", "cluster", "score"],
    *["timings", "calibrate", "statistics", "views", "published", "features", "fit_heads"],
    *["apply_heads", "states", "rivals", "probe", "table", "figure", "report"],
]


def only_looks(flags: Sequence[str]) -> bool:
    """Whether they show the workflow without running it."""
    names = [flag.partition("=")[0] for flag in flags]
    reports = "--report" in names and "--report-after-run" not in names
    return reports or any(name.startswith((*LOOKING, "--unlock", "-n")) for name in names)
