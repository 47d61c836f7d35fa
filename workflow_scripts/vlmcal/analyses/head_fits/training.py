"""Fit each task's heads and R1 on its training and development items, and store them."""

import json
from pathlib import Path

import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.deciding import column, frame_of
from vlmcal.analyses.features import hidden_of
from vlmcal.analyses.head_arms import H_TASK, R1, R1_CLIPPED, WORDINGS, passes, training
from vlmcal.analyses.head_fits import FitSettings
from vlmcal.calibration.head import FORMAT_VERSION, save_head
from vlmcal.calibration.head_fitting import fit_head
from vlmcal.calibration.readout import TooFewLabelsError, clipped, fit_platt
from vlmcal.stats.decisions import Decisions

FITS = "fits.json"


def fit_tasks(
    scores: pl.DataFrame, features: pl.DataFrame, settings: FitSettings, folder: Path
) -> None:
    fits = []
    for family in settings.families:
        pools = {arm: training(passes(scores, features, arm, family)) for arm in WORDINGS}
        pools = dict.fromkeys([R1, R1_CLIPPED], pools[H_TASK]) | pools
        for arm, pool in pools.items():
            if arm in WORDINGS and WORDINGS[arm] not in scores["wording"]:
                continue
            row = {"task": family, "arm": arm, "n": pool.height, "yes": pool["label"].sum()}
            try:
                row |= (
                    _head(pool, settings, folder / family / arm)
                    if arm in WORDINGS
                    else _platt(pool, arm)
                )
            except TooFewLabelsError as error:
                row["note"] = str(error)
            fits.append(row)
    stored = {"format_version": FORMAT_VERSION, "fits": fits}
    (folder / FITS).write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")


def read_fits(folder: Path, model: str) -> pl.DataFrame:
    fits = [fit | {"model": model} for fit in json.loads((folder / FITS).read_bytes())["fits"]]
    numbers = ["yes", "c", "held_out_auroc", "held_out_ece", "slope", "intercept"]
    return frame_of(fits, ["model", "task", "arm"], numbers)


def _platt(pool: pl.DataFrame, arm: str) -> Row:
    logit = column(pool, "logit_yes")
    fit = fit_platt(clipped(logit) if arm == R1_CLIPPED else logit, column(pool, "label"))
    return {"slope": fit.slope, "intercept": fit.intercept, "note": fit.warning}


def _head(pool: pl.DataFrame, settings: FitSettings, folder: Path) -> Row:
    label = column(pool, "label")
    fit = fit_head(hidden_of(pool), label, pool["group"].to_list(), settings.seed)
    auroc = Decisions(label, fit.held_out).observed("auroc")
    found = {"c": fit.c, "held_out_auroc": auroc, "held_out_ece": fit.ece}
    questions = pool["question"].unique().sort().to_list()
    about = {
        "model": settings.id,
        "questions": questions,
        "training": found | {"n": pool.height},
    }
    save_head(fit.head, folder, settings.setup, about)
    platt = fit.head.platt
    return found | (platt._asdict() | {"note": platt.warning} if platt else {})
