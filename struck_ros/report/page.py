"""The report: one HTML page that needs no other file."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import jinja2

from struck_ros.evaluation.figures import Figures, columns_of, rank
from struck_ros.evaluation.moments import APART
from struck_ros.evaluation.pool import Done
from struck_ros.evaluation.summary import Evaluation
from struck_ros.report.details import PICTURES, Subject
from struck_ros.report.plots import Colours, curves_plot, robustness_plot

MAX_DETAILED = 150  # sequences; more would make a page that browsers labour over

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#7f7f7f", "#8c564b", "#9467bd", "#bcbd22"),
)


def subjects(evaluation: Evaluation, summary: dict[str, Any]) -> list[Subject]:
    """The sequences that get plots and pictures: all, or those on which a tracker did worst."""

    def badness(name: str) -> tuple[float, ...]:
        rows = (each["sequences"][name] for each in summary["trackers"].values())
        return max((*rank(row), row.get("lost_share", 0)) for row in rows)

    worst = sorted(summary["moments"], key=badness, reverse=True)[:MAX_DETAILED]
    chosen = (each for each in evaluation.sequences if each.name in worst)
    return [Subject(each, evaluation.first_runs(each), _colours(summary)) for each in chosen]


def render(summary: dict[str, Any], details: Mapping[str, Done]) -> str:
    """`details` is by sequence."""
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
    return environment.get_template("page.html").render(
        summary=summary,
        trackers=trackers,
        colours=colours,
        columns=columns_of(trackers.values()),
        plot=_plot(trackers, colours),
        attributes=attributes,
        attribute_plots={group: _plot(each, colours) for group, each in attributes.items()},
        details=details,
        anchors={name: f"sequence-{number}" for number, name in enumerate(details, 1)},
        apart=APART,
        pictures=PICTURES,
    )


def _colours(summary: dict[str, Any]) -> Colours:
    return dict(zip(summary["trackers"], cycle(_PALETTE), strict=False))


def _plot(trackers: Mapping[str, Figures], colours: Colours) -> bytes | None:
    first = next(iter(trackers.values()))
    if "success_curve" in first:
        return curves_plot(trackers, colours)
    return robustness_plot(trackers, colours) if "failures" in first else None
