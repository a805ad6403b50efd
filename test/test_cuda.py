"""The CUDA path as a whole: on a GPU under `scripts/gpu`, otherwise in Triton's interpreter."""

import json
import os
import re
import subprocess
import sys
from inspect import signature
from pathlib import Path

import numpy as np
import pytest

from struck_ros import MultiTracker
from struck_ros.features.boxwise import feature
from struck_ros.geometry import overlap
from struck_ros.ops import device
from struck_ros.ops.integrals import Boxes
from struck_ros.ops.kernels import KERNELS, Expansion, Kernel
from struck_ros.sources.scene import Scene

pytestmark = pytest.mark.usefixtures("cuda")

ROOT = Path(__file__).parents[1]
SCENE = Scene((320, 240), (40, 40), 8, hides=False)
IMAGES = [SCENE.image(20 + 2 * index) for index in range(3)]
TRUTH = [SCENE.box(20 + 2 * index) for index in range(3)]
# The interpreter takes seconds a frame, so these have fewer candidates than usual.
SMALL_HAAR = "struck-haar:search_radius=6"
FEW_PARTICLES = "particles=24,shift_sigma=3,trees=10"
ON_A_GPU = os.environ["TRITON_INTERPRET"] != "1"


@pytest.fixture
def large_tiles(cuda, monkeypatch):
    """The interpreter's time goes by the number of programs. `test_devices` has the real tiles."""
    if not ON_A_GPU:
        for tile in ("warp._PIXELS", "cells._CELLS", "votes._WINDOWS", "correlate._WINDOWS"):
            size = 2**15 if tile.startswith("warp") else 2048
            monkeypatch.setattr(f"struck_ros.ops.cuda.{tile}", size)


def follow(name, device, **options):
    targets = MultiTracker(name, device=device, **options)
    targets.add(IMAGES[0], TRUTH[0])
    return [targets.update(image)["1"].box for image in IMAGES[1:]]


def weights_for(name, folder):
    """`scripts/gpu` has no network, so there they are random."""
    backbone = {"fusion": "resnet18", "hybrid-vgg16": "vgg16"}.get(name.partition(":")[0])
    if not (backbone and ON_A_GPU):
        return ""
    import timm
    import torch

    torch.manual_seed(0)
    torch.save(timm.create_model(backbone).state_dict(), folder / "weights.pth")
    return str(folder / "weights.pth")


@pytest.mark.parametrize(
    "name",
    [
        "struck",
        pytest.param("fusion", marks=pytest.mark.needs("timm")),
        f"{SMALL_HAAR},max_scale=1.01",
        f"obli-raf:{FEW_PARTICLES}",
        pytest.param(f"hybrid-vgg16:{FEW_PARTICLES}", marks=pytest.mark.needs("timm")),
    ],
)
@pytest.mark.usefixtures("large_tiles")
def test_each_family_follows_as_on_the_cpu(name, tmp_path):
    weights = weights_for(name, tmp_path)
    found, expected = (follow(name, each, weights=weights) for each in ("cuda", "cpu"))
    assert overlap(found, expected).min() > 0.9
    assert overlap(found[-1], TRUTH[-1]) > max(0.8, overlap(TRUTH[0], TRUTH[-1]))


@pytest.mark.usefixtures("large_tiles")
def test_more_targets_take_no_more_launches_or_waits(monkeypatch):
    from struck_ros.ops.cuda import triton_ops

    targets, calls = MultiTracker(SMALL_HAAR, device="cuda"), []

    def counted(name, function):
        return lambda *arguments: calls.append(name) or function(*arguments)

    for owner, name in ((triton_ops, "expansion"), (triton_ops.TritonOps, "wait")):
        monkeypatch.setattr(owner, name, counted(name, getattr(owner, name)))
    for box in (TRUTH[0], (0, 0, 40, 40), (200, 150, 30, 30)):
        targets.add(IMAGES[0], box)
    calls.clear()
    assert overlap(targets.update(IMAGES[1])["1"].box, TRUTH[1]) > 0.9
    assert calls == ["expansion", "wait", "wait"]  # The second is for the confidence.


def test_a_network_serves_as_targets_come_and_go():
    ops, rng = device.choose_ops("cuda", has_convnet=False), np.random.default_rng(0)
    network = ops.prepare(lambda batch: [batch * 2, batch.sum(dim=1)])
    batches = [rng.random((count, 5), np.float32) for count in (1, 3, 19, 2, 1)]
    with ops.in_use():
        outputs = [network(ops.upload(each)) for each in batches]
    for batch, (doubled, sums) in zip(batches, outputs, strict=True):
        assert np.array_equal(doubled.cpu(), 2 * batch)
        np.testing.assert_allclose(sums.cpu(), batch.sum(axis=1), rtol=1e-5)


@pytest.mark.usefixtures("large_tiles")
def test_a_full_gpu_splits_batches_refuses_new_targets_and_keeps_the_others(monkeypatch):
    import torch

    from struck_ros.ops.cuda import triton_ops

    targets, warp, room = MultiTracker(SMALL_HAAR, device="cuda"), triton_ops.warp, 1

    def cramped(pixels, sources, *others):
        if len(sources) > room:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB")
        return warp(pixels, sources, *others)

    monkeypatch.setattr(triton_ops, "warp", cramped)
    for box in (TRUTH[0], (0, 0, 40, 40)):
        targets.add(IMAGES[0], box)
    before, room = targets.update(IMAGES[1]), 0
    with pytest.raises(MemoryError, match="is out of memory"):
        targets.add(IMAGES[1], (100, 100, 40, 40))
    assert targets.estimates == before
    with pytest.raises(MemoryError, match="is out of memory"):
        targets.update(IMAGES[1])
    room = 1
    assert overlap(targets.update(IMAGES[2])["1"].box, TRUTH[2]) > 0.9


@pytest.fixture
def as_if_with_a_gpu(cuda, monkeypatch):
    if not ON_A_GPU:
        gpu_ops = device._gpu_ops
        monkeypatch.setattr(device, "_is_interpreting", lambda: False)
        monkeypatch.setattr(device, "_gpu_count", lambda: 1)
        monkeypatch.setattr(device, "_gpu_ops", lambda _, has_convnet: gpu_ops("cpu", has_convnet))


@pytest.mark.usefixtures("as_if_with_a_gpu")
def test_auto_takes_a_gpu_only_for_a_convnet_and_only_if_it_is_right(monkeypatch, caplog):
    from struck_ros.ops.cuda import triton_ops

    assert device.choose_ops("auto", has_convnet=False).placement == "all on the CPU"
    assert device.choose_ops("auto", has_convnet=True).placement.startswith("ConvNet, features")
    correlate = triton_ops.correlate
    monkeypatch.setattr(triton_ops, "correlate", lambda *given: correlate(*given).roll(1, 2))
    ops = device.choose_ops("auto", has_convnet=True)
    assert ops.placement.startswith("all on the CPU, because a score map on")
    assert "differs from the CPU's" in caplog.text
    with pytest.raises(ValueError, match="cuda was asked for, but a score map"):
        MultiTracker(device="cuda")


@pytest.mark.needs("timm")
@pytest.mark.usefixtures("as_if_with_a_gpu")
def test_without_triton_the_convnet_still_goes_to_the_gpu(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "struck_ros.ops.cuda.triton_ops", None)
    placement = device.choose_ops("auto", has_convnet=True).placement
    assert re.match("ConvNet on .*; the rest on the CPU, because Triton does not work", placement)
    boxes = follow("fusion", "auto", weights=weights_for("fusion", tmp_path))
    assert overlap(boxes, TRUTH[1:]).min() > 0.8
    with pytest.raises(ValueError, match="cuda was asked for, but Triton does not work"):
        MultiTracker(device="cuda")


def launch_every_kernel():
    ops = device.choose_ops("cuda", has_convnet=False)  # Its check launches most of them.
    boxes = Boxes.of(IMAGES[0], np.array([[0, 0, 2]]), (20, 20))
    for kind, name in zip(KERNELS.values(), ("raw", "haar", "histogram", "histogram"), strict=True):
        length, layout, _ = feature(name)
        model = Expansion([Kernel(kind, 0, length)], np.ones((2, length)), np.ones(2))
        ops.box_scores(boxes, [layout(boxes.size)], model)()
    ops.heat_sums(ops.upload(np.ones((46, 46), np.float32)), np.ones((2, 4)))()


@pytest.mark.skipif(ON_A_GPU, reason="the interpreter records the launches")
def test_every_kernel_compiles_for_jetson_orin_and_h100(monkeypatch):
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import mangle_type

    launches, run = {}, InterpretedFunction.run

    def recorded(kernel, *arguments, num_warps=4, **options):
        given = signature(kernel.fn).bind(*arguments).arguments
        constants = {name: value for name, value in given.items() if name.isupper()}
        types = {
            name: "constexpr" if name in constants else mangle_type(value)
            for name, value in given.items()
        }
        launch = kernel.fn.__module__, kernel.fn.__name__, types, constants, num_warps
        launches[repr(launch)] = launch
        return run(kernel, *arguments, **options)

    monkeypatch.setattr(InterpretedFunction, "run", recorded)
    launch_every_kernel()
    compiled = subprocess.run(
        [sys.executable, ROOT / "test/compile_kernels.py", "87", "90"],
        input=json.dumps(list(launches.values())),
        env={**os.environ, "TRITON_INTERPRET": "0"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    rows = [line.split() for line in compiled.stdout.splitlines()]
    source = "".join(path.read_text() for path in ROOT.glob("struck_ros/ops/cuda/*.py"))
    names = re.findall(r"@kernel\ndef (\w+)", source)
    assert {tuple(row[:2]) for row in rows} == {(name, sm) for name in names for sm in ("87", "90")}
    assert all(int(size) > 0 and int(shared) <= 99 * 1024 for _, _, size, shared in rows)


def test_the_benchmark_times_eager_forms_that_agree_with_the_kernels():
    command = [sys.executable, ROOT / "scripts/bench_kernels.py", "--small"]
    table = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert len(re.findall(r"\d\.\d+x", table)) == 9
