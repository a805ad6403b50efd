"""The CUDA path as a whole: on a GPU under `scripts/gpu`, otherwise in Triton's interpreter."""

import gc
import json
import os
import re
import subprocess
import sys
import weakref
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest

from struck_ros import MultiTracker
from struck_ros.box_network import BOX_PIXELS, SEARCH_PIXELS, TEMPLATE_PIXELS, TRUNK_PIXELS
from struck_ros.box_network.runtime import NETWORK_FILE, load_stage
from struck_ros.features.boxwise import feature
from struck_ros.features.convnet import ConvNet
from struck_ros.geometry import overlap
from struck_ros.learners.forest import ForestSettings
from struck_ros.ops import device
from struck_ros.ops.cpu import Ops
from struck_ros.ops.crop import crop
from struck_ros.ops.integrals import Boxes
from struck_ros.ops.kernels import KERNELS, Expansion, Kernel
from struck_ros.sources.scene import Scene
from struck_ros.trackers.presets import PRESETS

pytestmark = pytest.mark.usefixtures("cuda")

ROOT = Path(__file__).parents[1]
SCENE = Scene((320, 240), (40, 40), 8, hides=False)
IMAGES = [SCENE.image(20 + 2 * index) for index in range(3)]
TRUTH = [SCENE.box(20 + 2 * index) for index in range(3)]
# The interpreter takes seconds a frame, so these have fewer candidates than usual.
SMALL_HAAR = "struck-haar:search_radius=6"
FEW_PARTICLES = "particles=24,shift_sigma=3,trees=10"
(HEAT, FOREST), STRUCK = PRESETS["hybrid"].cues, PRESETS["fusion"].cues[1]
FEW_TREES = replace(FOREST, forest=ForestSettings(trees=2, max_splits=2, nu=1.0))
SMALL_FUSION = replace(PRESETS["fusion"], cues=(HEAT, STRUCK, FEW_TREES), cells=36, radius=6)
SMALL_RESNET = replace(SMALL_FUSION, cues=(replace(HEAT, features=ConvNet()), STRUCK))
ON_A_GPU = os.environ["TRITON_INTERPRET"] != "1"


@pytest.fixture
def large_tiles(cuda, monkeypatch):
    """The interpreter's time goes by the number of programs. `test_devices` has the real tiles."""
    if not ON_A_GPU:
        for tile in ("warp._PIXELS", "cells._CELLS", "votes._WINDOWS", "correlate._WINDOWS"):
            size = 2**15 if tile.startswith("warp") else 2048
            monkeypatch.setattr(f"struck_ros.ops.cuda.{tile}", size)


@pytest.fixture
def random_backbones(monkeypatch):
    import timm
    import torch

    def load(name, weights):
        torch.manual_seed(0)
        return timm.create_model(name, **{"mlp_ratio": 0.01} if "vgg" in name else {})

    monkeypatch.setattr("struck_ros.features.backbone._load", load)


def follow(name, device, **options):
    targets = MultiTracker(name, device=device, **options)
    targets.add(IMAGES[0], TRUTH[0])
    return [targets.update(image)["1"].box for image in IMAGES[1:]]


def weights_for(name, folder):
    """`scripts/gpu` has no network, so there they are random."""
    if not ("vgg16" in name and ON_A_GPU):
        return ""
    import timm
    import torch

    torch.manual_seed(0)
    torch.save(timm.create_model("vgg16").state_dict(), folder / "weights.pth")
    return str(folder / "weights.pth")


@pytest.mark.parametrize(
    "name",
    [
        "struck",
        "fusion",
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


@pytest.fixture
def work(large_tiles, monkeypatch):
    """Counts what is asked of the GPU. A graph's replay is one launch, and so is a torch call."""
    from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import JITFunction

    from struck_ros.ops.cuda import torch_ops

    counts, replayed = Counter(), torch_ops.Replayed

    def counted(name, function):
        def call(*arguments, **options):
            counts[name] += 1
            with _disable_current_modes():
                return function(*arguments, **options)

        return call

    def counting_graphs(network, max_batch, record):
        capture = counted("captures", record)
        return replayed(network, max_batch, lambda *given: counted("launches", capture(*given)))

    class CountingTorch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), options=None):
            counts["launches"] += not operator.is_view
            return operator(*arguments, **options or {})

    monkeypatch.setattr(torch_ops, "Replayed", counting_graphs)
    for owner, method, name in (
        (JITFunction if ON_A_GPU else InterpretedFunction, "run", "launches"),
        (torch_ops.TorchOps, "upload", "uploads"),
        (torch_ops.TorchOps, "wait", "waits"),
    ):
        monkeypatch.setattr(owner, method, counted(name, getattr(owner, method)))

    def of_frame(targets, image):
        counts.clear()
        with CountingTorch():
            targets.update(image)
        return counts.copy()

    return of_frame


@pytest.mark.parametrize(
    ("options", "most_waits"),
    [({"settings": SMALL_FUSION}, 5), ({"tracker": SMALL_HAAR}, 2)],
    ids=["fusion", "haar"],
)
def test_more_targets_take_no_more_launches_uploads_or_waits(work, options, most_waits):
    targets, counts = MultiTracker(device="cuda", **options), []
    for count in (1, 3):
        for id in range(count):  # They are on one object, so each takes the same steps.
            targets.add(IMAGES[0], TRUTH[0], str(id))
        counts.append(work(targets, IMAGES[1]))
    assert counts[0] == counts[1]
    assert counts[0].keys() == {"launches", "uploads", "waits"}  # and no captures
    assert counts[0]["waits"] <= most_waits


def test_unchanged_weights_and_forests_are_not_uploaded_again(work):
    targets = MultiTracker(settings=SMALL_FUSION, device="cuda")
    targets.add(IMAGES[0], TRUTH[0])
    counts = work(targets, IMAGES[0])
    assert counts["uploads"] == 3 + 1  # a search region with its geometry, and the trunk's crop
    assert counts["waits"] == 2  # for all features, and for all scores


def test_a_model_leaves_the_gpu_with_its_target():
    import torch

    from struck_ros.ops.cuda.copies import ByArray

    table, weights, tensor = ByArray(), np.zeros(3), torch.zeros(3)
    table.put(weights, tensor)
    copy = weakref.ref(tensor)
    del weights, tensor
    assert copy() is None


def test_graphs_are_captured_at_once_in_one_pool_and_with_no_collection(monkeypatch):
    import torch

    from struck_ros.ops.cuda.graphs import Recorder, Replayed

    captures, signature_of_torch = [], signature(torch.cuda.graph)

    @contextmanager
    def capture(*arguments):
        given = signature_of_torch.bind(*arguments).arguments
        given["cuda_graph"].pool.return_value = given["pool"] or (0, len(captures))
        captures.append((given["cuda_graph"].pool(), given["stream"], gc.isenabled()))
        yield

    for name in ("CUDAGraph", "Stream", "current_stream", "stream"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: MagicMock())
    monkeypatch.setattr(torch.cuda, "graph", capture)
    record = Recorder("cuda:0")
    for network in (Replayed(lambda batch: [batch], size, record) for size in (8, 1)):
        network(torch.zeros(1, 2))
    assert captures == [((0, 0), captures[0][1], False)] * (4 + 1)
    assert gc.isenabled()


@pytest.mark.needs("timm")
@pytest.mark.usefixtures("as_if_with_a_gpu", "large_tiles", "random_backbones")
def test_a_dropped_tracker_frees_its_graphs_without_the_collector(monkeypatch):
    from struck_ros.ops.cuda import torch_ops

    alive, replayed = weakref.WeakSet(), torch_ops.Replayed
    monkeypatch.setattr(torch_ops, "Replayed", lambda *given: alive.add(r := replayed(*given)) or r)
    gc.disable()
    try:
        targets = MultiTracker(settings=SMALL_RESNET)
        targets.add(IMAGES[0], TRUTH[0])
        targets.update(IMAGES[1])
        assert len(alive) == 3
        alive.add(targets._loop.ops._ops)  # It holds the newest graph.
        del targets
        assert not alive
    finally:
        gc.enable()


def stage_inputs(name):
    def crops(side):
        box = TRUTH[0].scaled(side / BOX_PIXELS, side / BOX_PIXELS)
        return np.stack([crop(image, box, (side, side)) for image in IMAGES])

    if name != "forward":
        return [crops(TRUNK_PIXELS if name == "trunk" else TEMPLATE_PIXELS)]
    templates = load_stage(Ops(), NETWORK_FILE, "embed")(crops(TEMPLATE_PIXELS))
    return [crops(SEARCH_PIXELS), np.concatenate([templates, templates[::-1]], axis=1)]


@pytest.mark.parametrize("name", ["embed", "forward", "trunk"])
def test_the_box_network_agrees_with_onnx_runtime(name):
    from struck_ros.ops.cuda.torch_ops import TorchOps

    gpu, inputs = TorchOps("cuda:0" if ON_A_GPU else "cpu", ""), stage_inputs(name)
    found, expected = (load_stage(ops, NETWORK_FILE, name)(*inputs) for ops in (gpu, Ops()))
    # ONNX Runtime works in 8 bits.
    assert np.linalg.norm(found - expected) < 0.08 * np.linalg.norm(expected)
    if name == "forward":
        np.testing.assert_allclose(found[:, :4], expected[:, :4], atol=0.02)


@pytest.mark.parametrize("name", ["embed", "forward", "trunk"])
def test_the_box_network_can_be_captured(name):
    """A graph cannot read a value or a tensor of the CPU's. Meta tensors have no values to read."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    from struck_ros.box_network.layers import BoxNet

    class AllOnTheDevice(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), options=None):
            assert all(each.is_meta for each in tree_leaves(arguments) if torch.is_tensor(each))
            return operator(*arguments, **options or {})

    stage = getattr(BoxNet().eval().requires_grad_(False).to("meta"), name)
    inputs = [torch.from_numpy(each).to("meta") for each in stage_inputs(name)]
    with AllOnTheDevice():
        assert len(stage(*inputs)) == len(IMAGES)


def test_a_network_serves_as_targets_come_and_go():
    ops, rng = device.choose_ops("cuda", has_convnet=False), np.random.default_rng(0)
    network = ops.prepare(lambda batch: [batch * 2, batch.sum(dim=1)], max_batch=8)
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
        monkeypatch.setattr(device, "_has_nvidia_gpu", lambda: True)
        monkeypatch.setattr(device, "_gpu_count", lambda: 1)
        monkeypatch.setattr(device, "_gpu_ops", lambda _, *networks: gpu_ops("cpu", *networks))


@pytest.mark.usefixtures("as_if_with_a_gpu")
def test_auto_takes_a_gpu_only_for_a_convnet_and_only_if_it_is_right(monkeypatch, caplog):
    from struck_ros.ops.cuda import triton_ops

    assert MultiTracker("struck").placement == "all on the CPU"
    assert MultiTracker("hybrid").placement.startswith("ConvNet, box network, features and scores")
    correlate = triton_ops.correlate
    monkeypatch.setattr(triton_ops, "correlate", lambda *given: correlate(*given).roll(1, 2))
    ops = device.choose_ops("auto", has_convnet=True)
    assert ops.placement.startswith("all on the CPU, because a score map on")
    assert "differs from the CPU's" in caplog.text
    with pytest.raises(ValueError, match="cuda was asked for, but a score map"):
        MultiTracker(device="cuda")


@pytest.mark.parametrize(
    ("status", "count", "expected"), [(0, 1, True), (0, 0, False), (100, 1, False)]
)
def test_the_driver_says_whether_there_is_a_gpu(monkeypatch, status, count, expected):
    driver = MagicMock()
    driver.cuInit.return_value = status
    driver.cuDeviceGetCount = lambda pointer: pointer.__setitem__(0, count) or 0
    monkeypatch.setattr(device.ctypes, "CDLL", lambda _: driver)
    assert device._has_nvidia_gpu() == expected


def break_the_gpu(monkeypatch, waits_left):
    """After so many more waits, every wait and upload fails, as they do after a CUDA error."""
    import torch

    from struck_ros.ops.cuda.torch_ops import TorchOps

    def failing(method):
        def call(*arguments):
            nonlocal waits_left
            waits_left -= method.__name__ == "wait"
            if waits_left < 0:
                raise torch.AcceleratorError("CUDA error: unspecified launch failure")
            return method(*arguments)

        return call

    for name in ("wait", "upload"):
        monkeypatch.setattr(TorchOps, name, failing(getattr(TorchOps, name)))


@pytest.mark.parametrize(
    ("settings", "waits"),
    [
        *((SMALL_FUSION, waits) for waits in range(4)),
        pytest.param(SMALL_RESNET, 0, marks=pytest.mark.needs("timm")),
    ],
    ids=["describe", "locate", "fit", "learn", "backbone"],
)
@pytest.mark.usefixtures("as_if_with_a_gpu", "large_tiles")
def test_a_gpu_that_fails_costs_no_target_and_no_frame(
    request, monkeypatch, caplog, settings, waits
):
    if settings is SMALL_RESNET:
        request.getfixturevalue("random_backbones")
    targets = MultiTracker(settings=settings)
    targets.add(IMAGES[0], TRUTH[0])
    assert targets.placement.startswith("ConvNet")
    break_the_gpu(monkeypatch, waits)
    boxes = [targets.update(IMAGES[1])["1"].box]
    assert targets.device == "cpu"
    assert re.match("all on the CPU, because the GPU failed .*launch failure", targets.placement)
    boxes.append(targets.update(IMAGES[2])["1"].box)
    assert overlap(boxes, follow("fusion", "cpu", settings=settings)).min() > 0.97
    assert caplog.text.count("Not using the GPU") == 1


@pytest.mark.needs("timm")
@pytest.mark.usefixtures("as_if_with_a_gpu", "large_tiles", "random_backbones")
def test_fcnt_learns_its_first_frame_again_if_the_gpu_fails(monkeypatch):
    for name, value in {
        "features.convnet.Vgg16.pixels": 64,
        "trackers.published.fcnt_scorer._SIDE": 8,
        "learners.fcnt_head._SELECTION_STEPS": 2,
        "learners.fcnt_head._FIRST_STEPS": 2,
    }.items():
        monkeypatch.setattr(f"struck_ros.{name}", value)
    from struck_ros.trackers.published import fcnt_scorer

    heads, built = fcnt_scorer._Heads, []
    monkeypatch.setattr(fcnt_scorer, "_Heads", lambda *given: built.append(given) or heads(*given))
    targets, buffer = MultiTracker("fcnt:particles=24"), IMAGES[0].copy()
    targets.add(buffer, TRUTH[0])
    break_the_gpu(monkeypatch, 0)
    buffer[:] = IMAGES[1]
    assert "1" in targets.update(buffer)
    [(*_, gpu), (_, image, box, _, cpu)] = built
    assert (gpu.has_gpu, cpu.has_gpu, box) == (True, False, TRUTH[0])
    assert np.array_equal(image, IMAGES[0])


@pytest.mark.usefixtures("as_if_with_a_gpu")
def test_without_triton_the_networks_still_go_to_the_gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "struck_ros.ops.cuda.triton_ops", None)
    expected = "ConvNet and box network on .*; the rest on the CPU, because Triton does not work"
    assert re.match(expected, MultiTracker("fusion").placement)
    assert overlap(follow("fusion", "auto"), follow("fusion", "cpu")).min() > 0.97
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
    assert len(re.findall(r"\d\.\d+x", table)) == 9 + 3
