"""Curves: classes found against labels given, and precision and recall against alerts."""

import io
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from rarefind.errors import InputError
from rarefind.files import atomic_writer, is_stream

if TYPE_CHECKING:
    from rarefind.detection.quality import Curve

PICTURE_MARK = "rarefind discovery curves"  # tells an earlier picture, which is safe to replace, from any other
LOG_AXIS_FROM = 200  # labels; past this, a linear axis squeezes the early finds into a corner
MOST_TIMES_ALERTS = 30  # the present number; past that, precision has all but reached its floor


def discovery_curves(
    found_at: Mapping[str, Sequence[Collection[int]]], n_labels: int, n_classes: int | None = None
) -> Figure:
    """One line a name: the mean over its runs, each given as the label counts at which it found a class."""
    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes = figure.add_subplot(xlabel="Labels", ylabel="Classes found")
    labels = np.arange(1, max(n_labels, 2) + 1)
    for name, runs in found_at.items():
        found = np.array([np.searchsorted(sorted(run), labels, side="right") for run in runs])
        [line] = axes.step(labels, found.mean(axis=0), where="post", label=name, linewidth=2)
        axes.fill_between(labels, found.min(axis=0), found.max(axis=0), step="post", color=line.get_color(), alpha=0.12)
    if n_classes:
        axes.axhline(n_classes, color="grey", linestyle=":", linewidth=1, label="all classes")
    if n_labels > LOG_AXIS_FROM:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    if len(found_at) > 1 or n_classes:
        axes.legend(frameon=False, loc="lower right")
    return figure


def workload_curves(curve: "Curve", n_alerts: float) -> Figure:
    """Precision and recall with their 90% ranges, and a line at the present number of alerts."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Alerts", xscale="log", ylim=(0, 1.02))
    is_shown = curve.n_alerts <= MOST_TIMES_ALERTS * max(n_alerts, curve.n_alerts[0], 10)
    lines = {
        "precision": (curve.precision, curve.precision_low, curve.precision_high),
        "recall": (curve.recall, curve.recall_low, curve.recall_high),
    }
    for name, (shares, low, high) in lines.items():
        [line] = axes.plot(curve.n_alerts[is_shown], shares[is_shown], label=name, linewidth=2)
        axes.fill_between(
            curve.n_alerts[is_shown], low[is_shown], high[is_shown], color=line.get_color(), alpha=0.15, linewidth=0
        )
    if n_alerts:
        axes.axvline(n_alerts, color="grey", linestyle=":", linewidth=1.5, label="present threshold")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.margins(x=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=3)
    return figure


def picture_format(path: Path) -> str:
    suffix = path.suffix[1:].lower()
    if not suffix and is_stream(path):
        return "png"
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"cannot draw into {path}; end the name in .png, .svg or .pdf")
    return suffix


def save_figure(figure: Figure, path: Path) -> None:
    suffix = picture_format(path)
    picture = io.BytesIO()  # some formats seek, which a pipe cannot
    figure.savefig(picture, format=suffix, **_marking(suffix))
    with atomic_writer(path) as file:
        file.write(picture.getvalue())


def _marking(suffix: str) -> dict[str, Any]:
    """The keywords for `savefig` that put `PICTURE_MARK` into a file of this format, if it has a place for it."""
    if suffix in ("png", "svg", "pdf", "ps", "eps"):
        return {"metadata": {"Creator": PICTURE_MARK}}
    if suffix in ("jpg", "jpeg", "gif"):
        return {"pil_kwargs": {"comment": PICTURE_MARK}}
    if suffix in ("tif", "tiff"):
        return {"pil_kwargs": {"description": PICTURE_MARK}}
    if suffix in ("webp", "avif"):
        return {"pil_kwargs": {"xmp": PICTURE_MARK.encode()}}
    return {}
