"""The experiments that compare trackers on a benchmark."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from struck_ros.sources.labels.otb_attributes import ATTRIBUTES
from struck_ros.trackers.published.presets import PUBLISHED

_MEASURES = {"success_auc": "success", "precision": "precision"}


class Table(NamedTuple):
    """One of the papers' tables: its trackers, its protocols and its rows."""

    trackers: tuple[str, ...]
    attributes: tuple[str, ...] = ()  # that get rows of their own
    protocols: tuple[str, ...] = ("tre", "sre")
    by_sequence: bool = False


def _family(*prefixes: str) -> tuple[str, ...]:
    return *(name for name in PUBLISHED if name.startswith(prefixes)), "fkbHG100"


_SWEEPS = (
    "trees=50",
    "trees=80",
    "trees=150",
    "nu=10",
    "nu=1000",
    "depth=3",
    "features=10",
    "features=80",
)

TABLES = {
    "struck-1": Table(_family("sHG", "sRL"), ("scale variation",)),
    "struck-2": Table(("svm-baseline", "fkbHG100"), ATTRIBUTES),
    "struck-3": Table(_family("lp"), ("out of view",)),
    "struck-4": Table(_family("ro")),
    "struck-5": Table(("fcH588", "fkbHG100", "kcf", "fkbHI100", "mklHGHI")),
    "struck-6": Table(("kcf", "mklHGHI"), ATTRIBUTES),
    "obli-raf-1": Table(("hybrid-vgg16", "fcnt", "obli-raf"), protocols=("ope",), by_sequence=True),
    "forest-sweeps": Table(
        ("obli-raf", *(f"obli-raf:{each}" for each in _SWEEPS)), protocols=("ope",)
    ),
    "trees": Table(("obli-raf", "orth-raf"), protocols=("ope",)),
}


def headings(summaries: Mapping[str, Any]) -> list[str]:
    """Return the headings of the scores. `summaries` has a summary for each protocol."""
    scores = [f"{name} {protocol.upper()}" for name in _MEASURES.values() for protocol in summaries]
    return [*scores, "ms a frame"]


def rows(table: Table, summaries: Mapping[str, Any]) -> Iterator[list[str]]:
    """Each is a subset, a tracker and its figures. The whole set comes last."""
    subsets = [("attributes", name) for name in table.attributes]
    if table.by_sequence:
        subsets += [("sequences", name) for name in next(iter(summaries.values()))["moments"]]
    for group, subset in (*subsets, ("", "all")):
        for tracker in table.trackers:
            whole = [summary["trackers"][tracker] for summary in summaries.values()]
            found = [each[group].get(subset, {}) for each in whole] if group else whole
            if all("success_auc" in each for each in found):
                scores = (f"{each[key]:.3f}" for key in _MEASURES for each in found)
                yield [subset, tracker, *scores, f"{found[0]['ms_per_frame']:.1f}"]
