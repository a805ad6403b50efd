"""Time each Triton kernel beside its eager torch form, at the sizes that the trackers use."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click
import eager
import numpy as np
import torch
from torch.utils.benchmark import Timer

from struck_ros.cli.common import print_table
from struck_ros.features.boxwise import feature
from struck_ros.ops.colour import LEVELS
from struck_ros.ops.cuda import cells, correlate, heat, integrals, kernels, votes, warp
from struck_ros.ops.cuda.packing import joined, padded
from struck_ros.ops.device import choose_ops
from struck_ros.ops.kernels import KERNELS, Kernel

Case = tuple[str, Callable[..., torch.Tensor], tuple[Any, ...]]


def cases(
    upload: Callable[[np.ndarray], torch.Tensor], targets: int, small: bool
) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    side, trees, boxes = (12, 3, 20) if small else (42, 64, 2821)

    def each(array: Any) -> torch.Tensor:
        return upload(padded([np.asarray(array)] * targets))

    images = rng.integers(0, 256, (targets, 250, 250, 3), np.uint8)
    crop = *map(upload, joined(list(images))), each(1.4 * np.eye(2, 3)), (4 * side, 4 * side)
    yield "crop", warp.warp, crop
    table = upload(rng.random((LEVELS, LEVELS, LEVELS, 13), np.float32))
    yield "HOG and colour", cells.cell_features, (warp.warp(*crop), 0.1, table)
    features = each(rng.normal(size=(side, side, 40)))
    yield "score map", correlate.correlate, (features, each(rng.normal(size=(10, 10, 40))))
    forest = (
        rng.integers(0, 4000, (trees, 5, 63)),
        rng.normal(size=(trees, 5, 64)),
        np.tile([1, 3, -1, -1, -1], (trees, 1)),
        rng.random((trees, 5)),
    )
    yield "votes", votes.votes, (features, (10, 10), [*map(each, forest)])
    haar, origins = feature("haar").layout((60, 60)), np.arange(boxes) // 60 * 250
    integral = integrals.integrals(each(images[0, ..., 0]), haar)
    tables = origins + np.arange(boxes) % 60, *integrals.corner_table(haar, 250)
    yield "Haar features", integrals.box_features, (integral, *map(each, tables))
    for name, length in (("gaussian", 192), ("intersection", 480), ("chi2", 480)):
        model = (each(rng.random(shape)) for shape in ((boxes, length), (100, length), 100))
        yield name, kernels.expansion, (Kernel(KERNELS[name], 0, length, 0.2), *model)
    particles = np.sort(rng.uniform(0, 46, (600, 2, 2)), axis=1).reshape(-1, 4)
    yield "particle scores", heat.box_sums, (each(rng.random((46, 46))), each(particles))


def microseconds(work: Callable[[], object], small: bool) -> float:
    """Launches count, and the timer waits for the GPU."""
    return 1e6 * Timer("work()", globals={"work": work}).timeit(1 if small else 50).mean


@click.command(help=__doc__)
@click.option("--small", is_flag=True, help="Tiny sizes, for Triton's interpreter.")
def main(small: bool) -> None:
    ops, rows = choose_ops("cuda", has_convnet=False), []
    for targets in (1,) if small else (1, 4):
        for name, kernel, arguments in cases(ops.upload, targets, small):
            forms = [
                partial(each, *arguments) for each in (kernel, getattr(eager, kernel.__name__))
            ]
            found, expected = (form().float() for form in forms)
            if not (found - expected).abs().mean() < 0.01 * expected.abs().mean():
                raise click.ClickException(f"the two forms of {name} differ")
            fused, plain = (microseconds(form, small) for form in forms)
            rows.append(
                [name, str(targets), f"{fused:.0f}", f"{plain:.0f}", f"{plain / fused:.2f}x"]
            )
    print_table(["operation", "targets"], ["Triton us", "eager us", "gain"], rows)


if __name__ == "__main__":
    main()
