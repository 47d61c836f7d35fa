"""The table of the analysis `learning_curve`."""

import polars as pl

from vlmcal.reporting.table import N, Table, estimate, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "H-task and Platt scaling, fitted on stratified draws from the training set and scored on "
        "the decisive test set. Numbers are mean AUROC, with the head's least and greatest draw."
    )
    columns = [
        text("model"),
        text("task"),
        number("labels", "Labels", ".0f"),
        number("draws", "Draws", "d"),
        N,
        estimate("head_auroc", "Head"),
        number("platt_auroc", "Platt"),
        number("full_head_auroc", "Head, all labels"),
    ]
    return Table("Learning curve", caption, frame, columns)
