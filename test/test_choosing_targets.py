"""`struck track` with targets that are dragged, loaded and saved."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
from samples import (  # noqa: F401
    IMAGES,
    SMALL_BOX,
    SMALL_TRUTH,
    boxes_in,
    in_an_empty_folder,
    struck,
    write_images,
)
from screen import needs_screen, on_a_screen

from struck_ros.cli.selecting import Selector
from struck_ros.cli.window import KeyFrame
from struck_ros.geometry import overlap
from struck_ros.sources import Frame

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def rows(*arguments):
    return list(csv.DictReader(struck("track", *arguments).splitlines()))


def test_saved_targets_are_found_in_another_source():
    write_images(Path("first"), IMAGES[:8])
    write_images(Path("second"), IMAGES[15:])
    struck("track", "first", "--box", SMALL_BOX, "--save-targets", "targets")
    *_, loaded, new = rows("second", "--load-targets", "targets", "--box", "120,5,30,30")
    assert (loaded["id"], loaded["state"], new["id"]) == ("1", "tracking", "2")
    assert overlap(boxes_in([loaded]), SMALL_TRUTH[-1]) > 0.7

    again = "second", "--load-targets", "targets", "--save-targets", "targets"
    assert "give --overwrite" in struck("track", *again, exit_code=1)
    assert {row["id"] for row in rows(*again, "--overwrite")} == {"1"}
    clash = "second", "--load-targets", "targets", "--output", "targets", "--overwrite"
    assert "must be different files" in struck("track", *clash, exit_code=1)


def test_a_dropped_target_leaves_the_rows_and_nothing_replaces_the_saved_file():
    write_images(Path("dark"), IMAGES[:2] + [IMAGES[0] * 0] * 20)
    Path("targets").write_text("earlier")
    arguments = "--box", SMALL_BOX, "--lost-timeout", 0.1, "--save-targets", "targets"
    outputs = "--output", "rows.csv", "--video", "out.mp4", "--bag", "out.mcap", "--overwrite"
    assert "was not written" in struck("track", "dark", *arguments, *outputs, exit_code=1)
    assert Path("targets").read_text() == "earlier"
    *_, last = csv.DictReader(Path("rows.csv").read_text().splitlines())
    assert last["state"] == "lost"
    assert int(last["frame"]) < 21
    assert "is damaged" in struck("track", "dark", "--load-targets", "targets", exit_code=1)


def test_no_target_and_no_display_are_named(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "--box, --select or --load-targets" in struck("track", "any", exit_code=2)
    assert "no display" in struck("track", "any", "--select", exit_code=1)


def test_each_drag_selects_a_target():
    selector = Selector(KeyFrame.of(Frame(np.zeros((1440, 2560), np.uint8), 0.0)))
    selector.on_key(" ")
    assert not selector.is_done
    for corners in (110, 70, 100, 50), (5, 5, 5, 5), (0, 0, 10, 10), (1, 1, 50, 50):
        selector.on_mouse(cv2.EVENT_LBUTTONDOWN, *corners[:2])
        selector.on_mouse(cv2.EVENT_MOUSEMOVE, 300, 300)
        selector.on_mouse(cv2.EVENT_LBUTTONUP, *corners[2:])
    for key in "x ":
        selector.on_key(key)
    assert selector.is_done
    assert selector.chosen == [(200, 100, 20, 40), (0, 0, 20, 20)]


@needs_screen
def test_select_in_a_real_window():
    write_images(Path("frames"), IMAGES[:10])
    left, top, width, height = (2 * SMALL_TRUTH[0]).round().astype(int)
    with on_a_screen("track", "frames", "--select") as screen:
        screen.drag(left, top, left + width, top + height)
        screen.press("space")
        table = screen.output()
    assert overlap(boxes_in(csv.DictReader(table.splitlines())), SMALL_TRUTH[:10]).min() > 0.8
