"""Make the table that mmbench_logits.yaml reads, from a clone of VLM-Uncertainty-Bench.

Usage: python convert_mmbench_logits.py CLONE "$VLMCAL_DATA/vlm_logits/mmbench_logits.parquet"

Reading a pickle can run code, so convert only a clone that you trust.
"""

import pickle
import sys
from pathlib import Path

import polars as pl

ROTATION_STEP = 1_000_000  # MMBench adds this to a question's id for each rotation of its options


def convert(clone: Path, table: Path) -> None:
    files = sorted(clone.glob("output/*/mmbench.pkl"))
    if not files:
        sys.exit(f"{clone} has no output/MODEL/mmbench.pkl. Give the folder of the clone.")
    rows = [
        {"model": file.parent.name, "id": str(row["id"]), "reference": row["answer"]}
        | {"group": str(int(row["id"]) % ROTATION_STEP)}
        | {f"logit_{letter}": float(row["logits"][i]) for i, letter in enumerate("ABCDEF")}
        for file in files
        for row in pickle.loads(file.read_bytes())
    ]
    table.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(rows).write_parquet(table)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(*map(Path, sys.argv[1:]))
