"""Snakemake's ways of looking at a workflow without running it."""

from collections.abc import Sequence

LOOKING = (
    "--dry",
    "--lint",
    "--list",
    "--dag",
    "--rulegraph",
    "--filegraph",
    "--summary",
    "--unlock",
)


def only_looks(flags: Sequence[str]) -> bool:
    return any(flag.startswith((*LOOKING, "-n")) for flag in flags)
