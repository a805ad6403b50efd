"""Time each Triton kernel and CUDA graph beside its eager torch form, at the trackers' sizes."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import click
import eager
import numpy as np
import torch
from torch.utils.benchmark import Timer

from struck_ros.box_network import SEARCH_PIXELS, TEMPLATE_PIXELS, TRUNK_PIXELS
from struck_ros.box_network.layers import BoxNet
from struck_ros.cli.common import print_table
from struck_ros.features.boxwise import feature
from struck_ros.ops.colour import LEVELS
from struck_ros.ops.cpu import Ops
from struck_ros.ops.cuda import cells, correlate, heat, integrals, kernels, votes, warp
from struck_ros.ops.cuda.packing import joined, padded
from struck_ros.ops.device import choose_ops
from struck_ros.ops.kernels import KERNELS, Kernel

Case = tuple[str, Callable[..., torch.Tensor], tuple[Any, ...]]
Forms = tuple[str, Callable[[], torch.Tensor], Callable[[], torch.Tensor]]  # ours, then eager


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


def kernel_forms(ops: Ops, targets: int, small: bool) -> Iterator[Forms]:
    for name, kernel, arguments in cases(ops.upload, targets, small):
        yield (
            name,
            partial(kernel, *arguments),
            partial(getattr(eager, kernel.__name__), *arguments),
        )


def network_forms(ops: Ops, targets: int) -> Iterator[Forms]:
    network = BoxNet().eval().requires_grad_(False).to(ops.device)

    def crops(side: int) -> torch.Tensor:
        return torch.randint(256, (targets, side, side, 3), dtype=torch.uint8, device=ops.device)

    def forms(name: str, *inputs: torch.Tensor) -> Forms:
        stage = getattr(network, name)
        replayed = ops.prepare(lambda *given: [stage(*given)], max_batch=4)
        return f"box network: {name}", lambda: replayed(*inputs)[0], partial(stage, *inputs)

    yield forms("trunk", crops(TRUNK_PIXELS))
    yield forms("embed", templates := crops(TEMPLATE_PIXELS))
    yield forms("forward", crops(SEARCH_PIXELS), network.embed(templates).repeat(1, 2, 1, 1))


def microseconds(work: Callable[[], object], small: bool) -> float:
    """Launches count, and the timer waits for the GPU."""
    return 1e6 * Timer("work()", globals={"work": work}).timeit(1 if small else 50).mean


@click.command(help=__doc__)
@click.option("--small", is_flag=True, help="Tiny sizes, for Triton's interpreter.")
def main(small: bool) -> None:
    ops, rows = choose_ops("cuda", has_convnet=False), []
    for targets in (1,) if small else (1, 4):
        for name, *forms in chain(kernel_forms(ops, targets, small), network_forms(ops, targets)):
            found, expected = (form().float() for form in forms)
            if not (found - expected).abs().mean() < 0.01 * expected.abs().mean():
                raise click.ClickException(f"the two forms of {name} differ")
            fused, plain = (microseconds(form, small) for form in forms)
            rows.append(
                [name, str(targets), f"{fused:.0f}", f"{plain:.0f}", f"{plain / fused:.2f}x"]
            )
    print_table(["operation", "targets"], ["our us", "eager us", "gain"], rows)


if __name__ == "__main__":
    main()
