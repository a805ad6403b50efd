"""The report: one HTML page that needs no other file, with its plots and its pictures."""

from __future__ import annotations

import io
import math
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping
from itertools import cycle
from operator import getitem
from typing import Any, NamedTuple

import cv2
import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from struck_ros.evaluation.metrics import (
    DISTANCE_THRESHOLDS,
    GOOD_OVERLAP,
    OVERLAP_THRESHOLDS,
    spans,
)
from struck_ros.evaluation.pool import CallResult
from struck_ros.evaluation.runs import Run
from struck_ros.evaluation.scores import (
    APART,
    DENSE,
    DISAGREEMENT,
    FAILURE,
    LEADING_COLUMNS,
    LOST,
    POOLED,
    WRONG,
    Evaluation,
    Moment,
    Scores,
    columns_of,
    find_moments,
    frame_overlaps,
    rank,
    wrong_frames,
)
from struck_ros.ops.crop import to_bgr8
from struck_ros.sources.labels.recordings import frame_interval
from struck_ros.sources.labels.sequence import LabelledSequence

MAX_DETAILED = 150  # sequences; more would make a page that browsers labour over

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#7f7f7f", "#8c564b", "#9467bd", "#bcbd22"),
)

PICTURES = 3  # per tracker and kind of moment

_PICTURE_SIDE = 400  # pixels, at most
_CAPTIONS = {
    FAILURE: "{} is off the target",
    WRONG: "{} is confidently wrong",
    LOST: "{} says it is lost",
    DISAGREEMENT: "{} and {} disagree",
}

_TABLE_WIDTH = 7  # At most this many columns of figures fit beside the names. Wider tables split.

# What a stretch of a timeline can show, with its colour. They also differ in lightness.
_STRETCHES = {
    "in view": "#4d6f91",
    "absent": "#b8b8b8",
    "right": "#5cb88a",
    "loose": "#cfe9da",
    "lost": "#ffd23f",
    "unsure": "#fff1b8",
    "wrong": "#a4161a",
    "unlabelled": "#e9edf5",
}

Colours = Mapping[str, str]  # by tracker

# The title, the key of the figure in the legend, the thresholds, and what they are of.
_CURVES = {
    "success_curve": ("Success", "success_auc", OVERLAP_THRESHOLDS, "overlap threshold"),
    "precision_curve": ("Precision", "precision", DISTANCE_THRESHOLDS, "centre error (pixels)"),
}
_RELIABLE_FRAMES = 100  # VOT's sensitivity


def detailed_sequences(evaluation: Evaluation, summary: dict[str, Any]) -> list[SequenceRuns]:
    """The sequences that get plots and pictures: all, or those on which a tracker did worst."""

    def badness(name: str) -> tuple[float, ...]:
        rows = (each["sequences"][name] for each in summary["trackers"].values())
        return max((*rank(row), row.get("lost_share", 0)) for row in rows)

    worst = sorted(summary["moments"], key=badness, reverse=True)[:MAX_DETAILED]
    chosen = (each for each in evaluation.sequences if each.name in worst)
    return [SequenceRuns(*evaluation.first_runs(each), _colours(summary)) for each in chosen]


def render(summary: dict[str, Any], details: Mapping[str, CallResult]) -> str:
    """Return the page's HTML. `details` has the result of `draw_details` for each sequence."""
    trackers = {name: summary["trackers"][name] for name in summary["ranking"]}
    colours, groups = _colours(summary), next(iter(trackers.values()))["attributes"]
    attributes = {
        group: {name: each["attributes"][group] for name, each in trackers.items()}
        for group in groups
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("struck_ros.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    environment.filters["item"] = getitem  # Jinja's own `attribute` would split a name at its dots.
    columns = columns_of(trackers.values())
    leading = [each for each in columns if each in LEADING_COLUMNS]
    others = [each for each in columns if each not in leading]
    return environment.get_template("page.html").render(
        summary=summary,
        trackers=trackers,
        colours=colours,
        leading=leading,
        others=others,
        ranked_by=[each for each in others if each.key in ("success_auc", "precision")]
        or leading[:2],
        column_groups=[leading] * bool(leading) + _in_groups(others),
        tracker_groups=_in_groups(list(trackers), _TABLE_WIDTH - 2),
        plot=_plot(trackers, colours),
        attributes=attributes,
        attribute_plots={group: _plot(each, colours) for group, each in attributes.items()},
        details=details,
        anchors={name: f"sequence-{number}" for number, name in enumerate(details, 1)},
        stretches=_STRETCHES,
        pooled=POOLED,
        apart=APART,
        pictures=PICTURES,
    )


def _in_groups(items: list[Any], most: int = _TABLE_WIDTH) -> list[list[Any]]:
    """Split a table's columns into as few groups as fit the page, of about the same size."""
    size = math.ceil(len(items) / math.ceil(len(items) / most)) if items else 1
    return [items[first : first + size] for first in range(0, len(items), size)]


def _colours(summary: dict[str, Any]) -> Colours:
    return dict(zip(summary["trackers"], cycle(_PALETTE), strict=False))


def _plot(trackers: Mapping[str, Scores], colours: Colours) -> bytes | None:
    first = next(iter(trackers.values()))
    if "success_curve" in first:
        return curves_plot(trackers, colours)
    return robustness_plot(trackers, colours) if "failures" in first else None


class SequenceRuns(NamedTuple):
    """One sequence with each tracker's run on it, to be drawn."""

    sequence: LabelledSequence
    runs: Mapping[str, Run]  # by tracker
    colours: Colours


class Picture(NamedTuple):
    """One frame of a sequence, with the boxes drawn on it."""

    caption: str
    jpeg: bytes


class Details(NamedTuple):
    """One sequence's part of the report: its plot over time, and pictures of its moments."""

    plot: bytes
    pictures: list[Picture]


def draw_details(shown: SequenceRuns) -> Details:
    sequence = shown.sequence
    moments = _longest(find_moments(sequence, shown.runs), all(sequence.labelled))
    wanted = {int(sequence.timeline.numbers[index]): index for index in map(_shown, moments)}
    jpegs = {}
    for shot in sequence.frames.shots() if wanted else ():
        if (index := wanted.pop(shot.number, None)) is not None:
            jpegs[index] = _jpeg(shot.load(), shown, index)
        if not wanted:
            break
    pictures = [Picture(_caption(sequence, each), jpegs[_shown(each)]) for each in moments]
    return Details(time_plot(*shown), pictures)


def _longest(moments: list[Moment], has_all_labels: bool) -> list[Moment]:
    """Choose the moments to show. With a label on every frame, the mistakes say it all."""
    groups = defaultdict(list)
    wrong = [each for each in moments if each.kind == WRONG]
    for moment in sorted(moments, key=lambda each: each.first - each.last):
        is_shown_as_wrong = moment.kind == FAILURE and any(
            each.trackers == moment.trackers
            and each.first <= moment.last
            and moment.first <= each.last
            for each in wrong
        )
        if not is_shown_as_wrong and (moment.kind in (FAILURE, WRONG) or not has_all_labels):
            groups[moment.kind, moment.trackers[0]].append(moment)
    longest = (moment for group in groups.values() for moment in group[:PICTURES])
    return sorted(longest, key=lambda each: each.first)


def _shown(moment: Moment) -> int:
    """How a tracker went wrong shows at the start; which of two is right shows later."""
    return (moment.first + moment.last) // 2 if moment.kind == DISAGREEMENT else moment.first


def _caption(sequence: LabelledSequence, moment: Moment) -> str:
    ends = sorted({moment.first, moment.last})
    frames = " to ".join(map(str, sequence.timeline.numbers[ends]))
    seconds = " to ".join(f"{each:.2f}" for each in sequence.timeline.elapsed[ends])
    what = _CAPTIONS[moment.kind].format(*moment.trackers)
    if sequence.labelled[_shown(moment)] and not sequence.present[_shown(moment)]:
        what += " where the target is absent"
    return f"{what}: frame {frames}, {seconds}\N{NO-BREAK SPACE}s"


def _jpeg(image: np.ndarray, shown: SequenceRuns, index: int) -> bytes:
    zoom = _PICTURE_SIDE / max(image.shape[:2])
    size = [max(round(side * zoom), 1) for side in image.shape[1::-1]]
    picture = cv2.resize(to_bgr8(image), size, interpolation=cv2.INTER_AREA)
    boxes = [(shown.sequence.truth[index], "white")]
    boxes += [(run.boxes[index], shown.colours[name]) for name, run in shown.runs.items()]
    for box, colour in boxes:
        if not np.isnan(box).any():
            place = (box * zoom).clip(-(10**6), 10**6).round().astype(int).tolist()
            cv2.rectangle(picture, place, (0, 0, 0), 3)
            cv2.rectangle(picture, place, [255 * part for part in to_rgb(colour)[::-1]], 2)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def curves_plot(trackers: Mapping[str, Scores], colours: Colours) -> bytes:
    figure = Figure((9, 3.4), constrained_layout=True)
    for axes, key in zip(figure.subplots(1, 2), _CURVES, strict=True):
        title, score, thresholds, of = _CURVES[key]
        for name, each in sorted(trackers.items(), key=lambda item: -item[1][score]):
            axes.plot(thresholds, each[key], color=colours[name], label=_label(each[score], name))
        axes.set(title=title, xlabel=of, ylabel="share of frames", xlim=thresholds[[0, -1]])
        _finish(axes).legend(fontsize="small")
    return _png(figure)


def robustness_plot(trackers: Mapping[str, Scores], colours: Colours) -> bytes:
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
    """A strip for the target and for each tracker, above the overlap and the confidence."""
    has_labels = bool(sequence.present[1:].any())
    heights = [0.22 * (len(runs) + 1), *[0.85] * (1 + has_labels)]
    figure = Figure((9, sum(heights) + 0.65), constrained_layout=True)
    strips, *panels = figure.subplots(
        len(heights), sharex=True, gridspec_kw={"height_ratios": heights}
    )
    times, style = sequence.timeline.elapsed, "-" if sequence.labelled.mean() > DENSE else "o"
    ends = np.append(times[1:], times[-1] + frame_interval(sequence.timeline))
    shown = np.select([sequence.present, sequence.labelled], ["in view", "absent"], "unlabelled")
    for row, kinds in enumerate([shown, *(frame_kinds(sequence, run) for run in runs.values())]):
        for kind, colour in _STRETCHES.items():
            bars = [(times[a], ends[b] - times[a]) for a, b in spans(kinds == kind)]
            # An outline keeps one wrong frame visible in a long recording.
            strips.broken_barh(
                bars,
                (row - 0.4, 0.8),
                color=colour,
                lw=0.6 * (kind == "wrong"),
                zorder=2 + (kind == "wrong"),
            )
    names = [_plain(name) for name in ("the target", *runs)]
    strips.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    strips.set(frame_on=False, xmargin=0.005)
    strips.tick_params(length=0, labelsize="small")
    for name, run in runs.items():
        if has_labels:
            panels[0].plot(
                times, frame_overlaps(run), style, color=colours[name], lw=1, markersize=4
            )
        if run.confidence is not None:
            panels[-1].plot(times, run.confidence, color=colours[name], lw=1)
    for axes, label in zip(panels[::-1], ("confidence", "overlap"), strict=False):
        _finish(axes).set(ylabel=label, xmargin=0.005)
    panels[-1].set_xlabel("seconds after the source's first frame")
    return _png(figure)


def frame_kinds(sequence: LabelledSequence, run: Run) -> np.ndarray:
    """What a tracker's strip shows for each frame of the sequence: a key of `_STRETCHES`."""
    fit, absent = frame_overlaps(run), (sequence.labelled & ~sequence.present)
    kinds = {
        "wrong": wrong_frames(sequence, run),
        "absent": absent,
        "lost": ~run.published & (run.lost | np.isnan(run.boxes[:, 0])),
        "unsure": ~run.published,
        "right": fit >= GOOD_OVERLAP,
        "loose": fit >= APART,
    }
    return np.select(list(kinds.values()), list(kinds), "unlabelled")


def _label(score: float, name: str) -> str:
    return f"{score:.3f}  {_plain(name)}"


def _plain(name: str) -> str:
    """A tracker's name as short, plain text. Two dollar signs would enclose a formula."""
    short = name if len(name) <= 24 else f"{name[:11]}\N{HORIZONTAL ELLIPSIS}{name[-12:]}"
    return short.replace("$", r"\$")


def _finish(axes: Axes) -> Axes:
    axes.set_ylim(-0.02, 1.02)
    axes.grid(alpha=0.3)
    return axes


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=120)
    return file.getvalue()
