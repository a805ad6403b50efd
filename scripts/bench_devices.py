"""Time whole frames, learning included, on each device. ResNet and VGG have random weights."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import click
import numpy as np
import timm
import torch

from struck_ros import Box, MultiTracker, State
from struck_ros.cli.common import print_table
from struck_ros.sources.scene import Scene
from struck_ros.targets.loop import PHASES

# Tracker, targets, backbone, and the goal in ms on an H100.
CASES = (
    ("struck", 1, "", ""),
    ("struck", 32, "", "8"),
    ("struck-haar", 1, "", "1"),
    ("mklHGHI", 1, "", ""),
    ("obli-raf", 1, "", ""),
    ("hybrid", 1, "", "4"),
    ("hybrid", 16, "", ""),
    ("hybrid", 1, "resnet18", ""),
    ("fusion", 1, "", "4"),
    ("hybrid-vgg16", 1, "vgg16", "10"),
)
OTHER_BOXES = [Box(60 + 150 * x, 60 + 160 * y, 72, 96) for x, y in product(range(8), range(4))]


def figures(targets: MultiTracker, count: int, scene: Scene, images: list[np.ndarray]) -> list[str]:
    """Learning that is still running on the GPU counts towards the next frame."""
    targets.warm_up()
    for box in (scene.box(0), *OTHER_BOXES[: count - 1]):
        targets.add(images[0], box)
    targets.stopwatch.seconds.clear()
    began = perf_counter()
    estimates = [each for image in images[1:] for each in targets.update(image).values()]
    seconds = perf_counter() - began, *(targets.stopwatch.seconds[each] for each in PHASES)
    tracking = np.mean([each.state is State.TRACKING for each in estimates])
    return [*(f"{1000 * each / (len(images) - 1):.2f}" for each in seconds), f"{tracking:.0%}"]


@click.command(help=__doc__)
@click.option("--device", "devices", multiple=True, default=("cuda", "cpu"))
@click.option("--frames", default=100)
def main(devices: tuple[str, ...], frames: int) -> None:
    scene, rows = Scene((1280, 720), (72, 56), frames, hides=False), []
    images = [frame.image for frame in scene]
    with TemporaryDirectory() as folder:
        for (name, count, backbone, goal), device in product(CASES, devices):
            weights = backbone and f"{folder}/{backbone}.pth"
            if weights and not Path(weights).exists():
                torch.manual_seed(0)
                torch.save(timm.create_model(backbone).state_dict(), weights)
            targets = MultiTracker(name, device=device, weights=weights)
            case = name, backbone, str(count), device, goal
            rows.append([*case, *figures(targets, count, scene, images)])
    times = (f"{each} ms" for each in ("goal", "frame", *PHASES))
    print_table(["tracker", "backbone", "targets", "device"], [*times, "tracking"], rows)


if __name__ == "__main__":
    main()
