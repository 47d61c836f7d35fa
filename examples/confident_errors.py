"""An analysis: how often a model is wrong where it says that it is sure."""

import polars as pl

import vlmcal


@vlmcal.register.analysis("confident_errors")
class ConfidentErrors(vlmcal.Analysis):
    title = "Confident errors"
    caption = "The error rate of the answers that reach the threshold, with its 95% interval."

    class Settings(vlmcal.Settings):
        threshold: float = 0.9

    def compute(self, scores):
        sure = scores.filter(pl.col("confidence") >= self.settings.threshold)
        sure = sure.with_columns(wrong=~pl.col("correct"))
        rows = []
        for (model, strategy), own in sure.group_by("model", "strategy", maintain_order=True):
            low, high = self.mean_interval(own, "wrong")
            row = {"model": model, "strategy": strategy, "n": own.height}
            rows.append(row | {"wrong": own["wrong"].mean(), "wrong_low": low, "wrong_high": high})
        return rows

    def draw(self, table, axes):
        names = table["model"] + ", " + table["strategy"]
        axes.barh(names, table["wrong"])
        axes.hlines(names, table["wrong_low"], table["wrong_high"], color="black")
        axes.set(xlabel="Share wrong", xlim=(0, 1))
