"""The figures and the boxes of an evaluation, as files."""

from __future__ import annotations

import json
import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import cv2

from struck_ros.evaluation.result_files import run_file, run_names
from struck_ros.evaluation.scores import Evaluation, columns_of
from struck_ros.sources.labels.stamped import as_text, csv_text

PAGE, SCORES, TABLE = "report.html", "scores.json", "scores.csv"


def circumstances(command: str) -> dict[str, str]:
    """When, where and with what an evaluation is made, so that a reader can repeat it."""
    processor, version = platform.machine(), "unknown"
    with suppress(OSError):
        named = re.search(r"(?m)^model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
        processor = named[1] if named else processor
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version("struck_ros")
    system = f"{platform.system()} {platform.release()}"
    libraries = f"Python {platform.python_version()}, OpenCV {cv2.__version__}"
    return {
        "date": datetime.now().astimezone().isoformat(" ", "minutes"),
        "version": f"struck_ros {version}, {libraries}",
        "machine": f"{platform.node()}: {processor}, {os.cpu_count()} logical cores, {system}",
        "command": command,
    }


def box_files(evaluation: Evaluation, trackers: list[str]) -> Iterator[tuple[Path, str]]:
    for tracker in trackers:
        for sequence in evaluation.sequences:
            runs = evaluation.runs[tracker][sequence.name]
            for name, run in zip(run_names(sequence, len(runs)), runs, strict=True):
                suffix, text = run_file(sequence, run)
                yield Path(tracker, name + suffix), text


def score_files(summary: dict[str, Any]) -> Iterator[tuple[Path, str]]:
    yield Path(SCORES), json.dumps(summary, indent=2, allow_nan=False) + "\n"
    keys = [column.key for column in columns_of(summary["trackers"].values())]
    rows = (
        [as_text(sequence), as_text(tracker), *(figures.get(key, "") for key in keys)]
        for tracker, each in summary["trackers"].items()
        for sequence, figures in each["sequences"].items()
    )
    yield Path(TABLE), csv_text([["sequence", "tracker", *keys], *rows])
