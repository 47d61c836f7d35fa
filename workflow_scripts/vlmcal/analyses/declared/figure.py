"""The declared comparisons, each with its interval and verdict."""

from typing import Any

import polars as pl
from matplotlib.figure import Figure

from vlmcal.analyses.settings import WithMargins
from vlmcal.reporting import style

PANELS = {"auroc": "AUROC", "brier": "Brier score", "aurc": "AURC"}
SHOWN = {"raw": "Raw readout", "shared": "After shared calibration"}
LOOKS: dict[str, dict[str, Any]] = {
    "A better": {"color": "#0072B2", "marker": "^"},
    "B better": {"color": "#D55E00", "marker": "v"},
    "equivalent": {"color": "#009E73", "marker": "s"},
    "inconclusive": {"color": style.GREY, "marker": "o", "markerfacecolor": "white"},
}


def describe(settings: WithMargins) -> tuple[str, str]:
    return "Declared comparisons", (
        "Model A less model B, with 95% intervals. An interval within the grey margin is "
        "equivalent. A model is better only if the test also survives Holm's correction."
    )


def select(frame: pl.DataFrame, settings: WithMargins) -> pl.DataFrame:
    shown = pl.col("arm").is_in(list(SHOWN)) & pl.col("metric").is_in(list(PANELS))
    return frame.filter(shown).drop_nulls("verdict")


def draw(table: pl.DataFrame, settings: WithMargins) -> Figure:
    arms, pairs = (
        style.distinct(table, "arm"),
        style.distinct(table, "comparison", "model_a", "model_b"),
    )
    labels = [style.wrap(f"{name}: {a} \u2212 {b}", 4) for name, a, b in pairs]
    height = 0.7 + (0.08 + style.LINE_INCHES * style.most_lines(labels)) * len(pairs)
    figure, axes = style.grid(len(arms), 3, 2.6, height, sharex="col", sharey=True)
    figure.set_figwidth(figure.get_figwidth() + max(map(style.inches, labels)))
    for row, arm in enumerate(arms):
        axes[row, 0].set_title(SHOWN[arm], loc="left")
        for panel, (metric, name) in zip(axes[row], PANELS.items(), strict=True):
            margin = getattr(settings.margins, metric)
            panel.axvspan(-margin, margin, color="#eeeeee", linewidth=0)
            panel.axvline(0, color="#999999", linewidth=0.8)
            for test in table.filter(arm=arm, metric=metric).iter_slices(1):
                height = pairs.index(test.select("comparison", "model_a", "model_b").row(0))
                bars = style.error_bars(test, "difference")
                panel.errorbar(test["difference"], [height], xerr=bars, **LOOKS[test["verdict"][0]])
            panel.locator_params(axis="x", nbins=5)
            panel.tick_params(axis="y", length=0)
            if row == len(arms) - 1:
                better = "higher" if metric == "auroc" else "lower"
                panel.set_xlabel(f"{name}, A \u2212 B\n({better} favours A)")
    axes[0, 0].set_yticks(range(len(pairs)), labels)
    axes[0, 0].set_ylim(len(pairs) - 0.5, -0.5)
    style.legend(figure, [], [style.key(verdict, **look) for verdict, look in LOOKS.items()])
    return figure
