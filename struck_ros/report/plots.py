"""The report's plots, as PNG bytes."""

from __future__ import annotations

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from struck_ros.evaluation.figures import Figures
from struck_ros.evaluation.metrics import DISTANCE_THRESHOLDS, OVERLAP_THRESHOLDS
from struck_ros.evaluation.moments import frame_overlaps
from struck_ros.evaluation.runs import Run
from struck_ros.sources.labels.sequence import LabelledSequence

Colours = Mapping[str, str]  # by tracker

# The title, the key of the figure in the legend, the thresholds, and what they are of.
_CURVES = {
    "success_curve": ("Success", "success_auc", OVERLAP_THRESHOLDS, "overlap threshold"),
    "precision_curve": ("Precision", "precision", DISTANCE_THRESHOLDS, "centre error (pixels)"),
}
_RELIABLE_FRAMES = 100  # VOT's sensitivity


def curves_plot(trackers: Mapping[str, Figures], colours: Colours) -> bytes:
    figure = Figure((9, 3.4), constrained_layout=True)
    for axes, key in zip(figure.subplots(1, 2), _CURVES, strict=True):
        title, score, thresholds, of = _CURVES[key]
        for name, each in sorted(trackers.items(), key=lambda item: -item[1][score]):
            axes.plot(thresholds, each[key], color=colours[name], label=_label(each[score], name))
        axes.set(title=title, xlabel=of, ylabel="share of frames", xlim=thresholds[[0, -1]])
        _finish(axes).legend(fontsize="small")
    return _png(figure)


def robustness_plot(trackers: Mapping[str, Figures], colours: Colours) -> bytes:
    """VOT's accuracy against robustness. The best are at the top right."""
    figure = Figure((9, 3.8), constrained_layout=True)
    axes = figure.subplots()
    for name, each in trackers.items():
        lasting = np.exp(-_RELIABLE_FRAMES * each["failures_per_100_frames"] / 100)
        accuracy = each.get("accuracy", 0)
        axes.plot(lasting, accuracy, "o", color=colours[name], label=_label(accuracy, name))
    chance = f"robustness: the chance of {_RELIABLE_FRAMES} frames without a failure"
    axes.set(xlabel=chance, ylabel="accuracy", xlim=(0, 1.02))
    _finish(axes).legend(fontsize="small")
    return _png(figure)


def time_plot(sequence: LabelledSequence, runs: Mapping[str, Run], colours: Colours) -> bytes:
    """Overlap, if there are labels, and confidence; lost stretches are shaded."""
    has_labels = bool(sequence.present[1:].any())
    figure = Figure((9, 1.9 + 1.2 * has_labels), constrained_layout=True)
    panels = figure.subplots(1 + has_labels, sharex=True, squeeze=False)[:, 0]
    times, style = sequence.timeline.elapsed, "-" if sequence.labelled.mean() > 0.9 else "o"
    for name, run in runs.items():
        colour = colours[name]
        if has_labels:
            panels[0].plot(times, frame_overlaps(run), style, color=colour, lw=1, markersize=4)
        if run.confidence is not None:
            panels[-1].plot(times, run.confidence, color=colour, lw=1)
        panels[-1].fill_between(times, 0, run.lost, step="mid", color=colour, alpha=0.15, lw=0)
    for axes, label in zip(panels[::-1], ("confidence", "overlap"), strict=False):
        _finish(axes).set_ylabel(label)
    panels[-1].set_xlabel("seconds after the source's first frame")
    return _png(figure)


def _label(score: float, name: str) -> str:
    return f"{score:.3f}  " + name.replace("$", r"\$")  # Two of them would enclose a formula.


def _finish(axes: Axes) -> Axes:
    axes.set_ylim(-0.02, 1.02)
    axes.grid(alpha=0.3)
    return axes


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=120)
    return file.getvalue()
