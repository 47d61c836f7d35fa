"""Where the workflow's own files are: in the checkout, or inside an installed package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]
PUBLISHED = WORKFLOW / "studies" / "published" / "medical.csv"
PUBLISHED_DECISIONS = PUBLISHED.with_name("decisions.csv")
SLURM_PROFILE = WORKFLOW / "profiles" / "slurm"
