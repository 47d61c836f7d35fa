"""How often the intervals of the judge's check hold the truth, in simulated studies.

Run with `make bench-judge`.
"""

import argparse

import numpy as np

from biased_judge import CASES, TRUTH, covers, simulate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="for each case")
    runs = parser.parse_args().runs
    print("| Case | By the judge | Corrected | Width | Covers | Agreement covers | Kappa covers |")
    print("|---|---|---|---|---|---|---|")
    for name, case in CASES.items():
        rows = [simulate(case, seed) for seed in range(runs)]
        given = [row for row in rows if row["corrected"] is not None]
        with_kappa = [row for row in given if row["kappa"] is not None]
        columns = [
            [row["accuracy"] for row in given],
            [row["corrected"] for row in given],
            [row["corrected_high"] - row["corrected_low"] for row in given],
            [covers(row, "corrected", TRUTH) for row in given],
            [covers(row, "agreement", row["true_agreement"]) for row in given],
            [covers(row, "kappa", row["true_kappa"]) for row in with_kappa],
        ]
        name += f" ({len(given)} runs gave an estimate)" * (len(given) < runs)
        print(f"| {name} | {' | '.join(f'{np.mean(own):.1%}' for own in columns)} |", flush=True)


if __name__ == "__main__":
    main()
