"""What many targets, lost targets and long runs cost."""

from __future__ import annotations

import resource
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import cv2
import numpy as np

from struck_ros.geometry import Box
from struck_ros.options import TrackerOptions
from struck_ros.sources.scene import Scene
from struck_ros.targets.multi_tracker import MultiTracker

CROWD = 16

_HD = 1280, 720
_FRAMES = 40
_BOXES = [Box(150 + 260 * x, 60 + 160 * y, 72, 96) for x, y in product(range(4), repeat=2)]


def crowd_ms(targets: MultiTracker, count: int) -> tuple[float, float]:
    """A 720p frame's mean time with so many targets: all followed, and all lost."""
    own, other = (list(_panning(seed)) for seed in (0, 1))
    targets.clear()
    for box in _BOXES[:count]:
        targets.add(own[0], box)
    followed = _mean_ms(targets, own[1:])
    _mean_ms(targets, other[:5])
    return followed, _mean_ms(targets, other[5:])


def memory_growth_mb(targets: MultiTracker, frames: int) -> float:
    """How much the resident memory grows after the first tenth of a long run."""
    scene = Scene((320, 240), (40, 32))
    images = cycle([frame.image for frame in scene])
    targets.clear()
    targets.add(next(images), scene.box(0))
    sizes = []
    for count in (frames // 10, frames - frames // 10):
        for image in islice(images, count):
            targets.update(image)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        sizes.append(pages * resource.getpagesize() / 2**20)
    return sizes[1] - sizes[0]


def first_box_cost(options: TrackerOptions) -> tuple[float, float]:
    """The seconds and megabytes that a whole `struck track` of two frames takes."""
    scene = Scene()
    with TemporaryDirectory() as folder:
        for index in range(2):
            cv2.imwrite(f"{folder}/{index}.png", scene.image(index))
        command = [sys.executable, "-c", _MEASURED, "track", folder, "--box", str(scene.box(0))]
        for name in ("tracker", "device", "backbone", "weights"):
            command += [f"--{name}", getattr(options, name)]
        began = perf_counter()
        done = subprocess.run(command, capture_output=True, check=True)
        return perf_counter() - began, int(done.stdout.split()[-2]) / 2**10


# getrusage would count this process's memory too, which a child starts out sharing.
_MEASURED = """
import atexit, runpy
atexit.register(lambda: print(*(row for row in open("/proc/self/status") if "VmHWM" in row)))
runpy.run_module("struck_ros", run_name="__main__")
"""


def _panning(seed: int) -> Iterator[np.ndarray]:
    scene = Scene(_HD, (8, 8), _FRAMES, seed, hides=False)
    return (np.roll(frame.image, 2 * index, axis=1) for index, frame in enumerate(scene))


def _mean_ms(targets: MultiTracker, images: Sequence[np.ndarray]) -> float:
    began = perf_counter()
    for image in images:
        targets.update(image)
    return 1000 * (perf_counter() - began) / len(images)
