"""Options and terminal output that several commands share."""

from __future__ import annotations

import math
import shutil
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from itertools import zip_longest
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import click
from rich import box, progress
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

from struck_ros.evaluation.trackers import USUAL_NAMES
from struck_ros.ops.threads import limit_threads
from struck_ros.options import TrackerOptions, describe
from struck_ros.sources.options import SourceOptions
from struck_ros.spatial.options import SpatialOptions

Item = TypeVar("Item")
Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)

_COLUMN_GAP = 3  # The spaces between two columns of a table.

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace existing output files.")
depth_option = click.option(
    "--depth", default="", metavar="TOPIC", help="A bag's depth images, aligned to its images."
)
labels_option = click.option(
    "--labels",
    default="",
    metavar="FILE|TOPIC",
    help="A file of boxes, or a Detection2DArray topic.  [default: the source's own]",
)


def source_options(command: Command) -> Command:
    """Give a command --topic, --start and --end."""
    return _with_fields(command, SourceOptions)


def spatial_options(command: Command) -> Command:
    """Give a command the fields of `SpatialOptions`."""
    return _with_fields(command, SpatialOptions)


def _with_fields(command: Command, options: type) -> Command:
    for name, default, description in reversed(describe(options)):
        flag = f"--{name.replace('_', '-')}"
        command = click.option(flag, default=default, help=description)(command)
    return command


def tracker_options(*without: str) -> Callable[[Command], Command]:
    """Give a command the fields of `TrackerOptions`, and --threads."""

    def decorate(command: Command) -> Command:
        command = click.option(
            "--threads",
            type=click.IntRange(min=1),
            callback=_limit_threads,
            expose_value=False,
            help="Limit OpenCV and torch to this many threads.  [default: all cores]",
        )(command)
        for name, default, description in reversed(describe(TrackerOptions)):
            if name not in (*without, "max_targets"):
                flag, shown = f"--{name.replace('_', '-')}", default != ""
                add = click.option(flag, default=default, help=description, show_default=shown)
                command = add(command)
        return command

    return decorate


def trackers_option(default: tuple[str, ...]) -> Callable[[Command], Command]:
    """Give a command --tracker, which may be given several times, and --peer-weights."""
    names = click.option(
        "--tracker",
        "trackers",
        multiple=True,
        default=default,
        show_default=True,
        help=f"{', '.join(USUAL_NAMES)}, nano, vit, a paper's variant, or your own as "
        "module:Class; may be given several times.",
    )
    weights = click.option(
        "--peer-weights",
        multiple=True,
        type=click.Path(exists=True, resolve_path=True, path_type=Path),
        help="A folder or file with the ONNX weights of nano or vit; may be given several times.",
    )
    return lambda command: names(weights(command))


def given_threads() -> int | None:
    """The running command's --threads."""
    threads: int | None = click.get_current_context().meta["threads"]
    return threads


def node_parameters(options: dict[str, Any]) -> dict[str, Any]:
    """The running command's tracker options and its --threads, for a node that it starts."""
    return options | ({"threads": threads} if (threads := given_threads()) else {})


def import_with_ros(module: str, needed_by: str) -> ModuleType:
    """Import a module that needs ROS, or say how to get ROS."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{needed_by} needs ROS 2 ({error}); source it, or use the .venv of scripts/demo"
        ) from error


def with_progress(items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]:
    console = Console(stderr=True)
    hidden = not console.is_terminal
    return progress.track(items, label, total, console=console, transient=True, disable=hidden)


def print_table(names: list[str], figures: list[str], rows: Iterable[Iterable[str]]) -> None:
    """Columns of names, then columns of figures.

    On a terminal that is too narrow, the figures go on in further tables with the same names.
    """
    headings, cells = [*names, *figures], [list(row) for row in rows]
    columns = list(zip_longest(headings, *cells, fillvalue=""))
    widths = [max(map(cell_len, column)) + _COLUMN_GAP for column in columns]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    parts = [list(range(len(names)))]
    for index in range(len(names), len(columns)):
        if len(parts[-1]) > len(names) and sum(widths[i] for i in (*parts[-1], index)) > room:
            parts.append(list(range(len(names))))
        parts[-1].append(index)
    # Names come from users' folders, so they are not markup; no figure is cut to fit a terminal.
    console = Console(markup=False, emoji=False, width=1000)
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for index in part:
            table.add_column(headings[index], justify="left" if index < len(names) else "right")
        for row in zip(*(columns[index][1:] for index in part), strict=True):
            table.add_row(*row)
        console.print(table)
        if part is not parts[-1]:
            console.print()


def _limit_threads(context: click.Context, option: click.Parameter, threads: int | None) -> None:
    context.meta["threads"] = threads
    if threads:
        limit_threads(threads)
