"""Draws a race's ratios as an SVG file."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

COLORS = ["#9ecae1", "#08519c"]


def write_chart(path: Path, title: str, models: list[str], series: dict[str, list[float | None]]) -> None:
    """One bar for each model and series, which has a ratio or None for each model."""
    figure = Figure(figsize=(8, 1.4 + 0.2 * len(models) * len(series)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(series)
    for index, (label, ratios) in enumerate(series.items()):
        shift = (index - (len(series) - 1) / 2) * height
        known = {row + shift: ratio for row, ratio in enumerate(ratios) if ratio is not None}
        bars = axes.barh(list(known), list(known.values()), height, label=label, color=COLORS[index - len(series)])
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(models)), models)
    axes.set_ylim(len(models) - 0.5, -0.5)
    axes.set_xlabel("above 1, Hone is faster")
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(series), frameon=False)
    # Text stays text, and the same ratios give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hone"}):
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
