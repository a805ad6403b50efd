"""The heat map: its head, the default trunk, and backbones with real weights."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from struck_ros import create_tracker
from struck_ros.geometry import overlap
from struck_ros.learners.heat_map import HeatMapHead, HeatMapSettings
from struck_ros.ops.cpu import Ops
from struck_ros.sources.scene import Scene

pytestmark = pytest.mark.needs("timm")

RESNET = "resnet18.tv_in1k"


@pytest.fixture
def torch():
    import torch

    return torch


def boxes(backbone=RESNET, **options):
    scene, tracker = Scene(length=8), create_tracker("hybrid", backbone=backbone, **options)
    tracker.init(scene.image(0), scene.box(0))
    return [tracker.update(*frame).box for frame in scene]


def test_the_head_converges_to_the_ridge_solution(torch):
    views = np.random.default_rng(0).random((3, 7, 7, 4), np.float32)
    offsets = np.array([(0, 0), (1.5, -1), (-2, 0.5)])
    settings = HeatMapSettings(steps=200, learning_rate=0.2, sigma=0.3, ridge=0.01)
    head = HeatMapHead(settings, np.array([2.0, 4.0]), views[:2], offsets[:2])
    head.learn(views[2], offsets[2])

    layers = torch.from_numpy(views).permute(0, 3, 1, 2)
    scaled = layers / (layers.square().mean(dim=(1, 2, 3), keepdim=True) * 4 * 5 * 3).sqrt()
    rows = torch.nn.functional.unfold(scaled, (5, 3), padding=(2, 1)).transpose(1, 2).numpy()
    cells = np.stack(np.meshgrid(range(-3, 4), range(-3, 4)), axis=-1).reshape(-1, 2)
    labels = np.exp(-0.5 * np.square(cells - offsets[:, None]).sum(-1) / (0.3**2 * 8)).ravel()
    design = rows.reshape(-1, 60).astype(float)
    weighted = design.T * np.repeat([0.4, 0.4, 0.2], 49)
    taps = np.linalg.solve(weighted @ design + 0.01 * np.eye(60), weighted @ labels)
    np.testing.assert_allclose(head.heat(views[1]).ravel(), rows[1] @ taps, atol=1e-3)


def test_all_torch_work_stays_on_the_chosen_device(torch):
    """torch refuses to mix the meta device with the CPU, as it does a GPU."""
    from struck_ros.features.convnet import ConvNet

    [layers] = ConvNet().build(Ops("meta")).run([np.zeros((161, 161, 3), np.uint8)] * 2)
    assert layers.device == torch.device("meta")


def test_by_default_hybrid_does_not_import_torch_without_a_gpu():
    code = """
import sys, struck_ros
targets = struck_ros.MultiTracker("hybrid")
targets.warm_up()
print(targets.placement, {"torch", "triton", "timm"} & {*sys.modules})
"""
    environment = os.environ | {"TRITON_INTERPRET": "0", "CUDA_VISIBLE_DEVICES": ""}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed == "all on the CPU set()\n"


def test_float32_follows_too_on_a_cpu_without_bfloat16(monkeypatch):
    monkeypatch.setattr("struck_ros.features.backbone._has_bfloat16", lambda device: False)
    assert overlap(boxes(device="cpu")[-1], Scene().box(7)) > 0.8


@pytest.mark.parametrize("suffix", [".safetensors", ".pth"])
def test_weights_from_a_file_give_the_boxes_of_the_hub(torch, tmp_path, suffix):
    import timm
    from safetensors.torch import save_file

    # Not the default's weights, so that ignoring the file would show.
    state = timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict()
    file = tmp_path / f"my weights{suffix}"
    (torch.save if suffix == ".pth" else save_file)(state, file)
    from_file = boxes(backbone="", weights=str(file), device="cpu")
    assert from_file == boxes(backbone="resnet18.a1_in1k", device="cpu")
    assert from_file != boxes(device="cpu")


def test_bad_weights_and_backbones_are_named(torch, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.pth does not exist"):
        create_tracker("hybrid", weights=str(tmp_path / "absent.pth"))
    (tmp_path / "junk.safetensors").write_text("junk")
    torch.save({"other.weight": torch.zeros(1)}, tmp_path / "other.pth")
    for name in ("junk.safetensors", "other.pth"):
        with pytest.raises(ValueError, match=f"{name} does not hold weights for resnet18"):
            create_tracker("hybrid", weights=str(tmp_path / name))
    with pytest.raises(ValueError, match="'resnet19' is not a timm model"):
        create_tracker("hybrid", backbone="resnet19")


def test_offline_with_no_weights_says_how_to_get_them(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "struck_ros", "demo", "--tracker", "hybrid", "--backbone", RESNET],
        env={**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "https://huggingface.co/timm/resnet18.tv_in1k" in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.glob("*.mp4"))


def test_weights_that_were_downloaded_need_no_network(monkeypatch):
    expected = boxes()
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it used the network"))
    monkeypatch.setattr("timm.models._hub.hf_hub_download", None)
    assert boxes() == expected


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_hub_that_is_out_of_reach_is_asked_only_once(tmp_path, is_silent):
    code = f"import struck_ros; struck_ros.create_tracker('hybrid', backbone={RESNET!r})"
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))
        if is_silent:
            hub.listen()
        environment = os.environ | {
            "HF_ENDPOINT": "http://{}:{}".format(*hub.getsockname()),
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        command = sys.executable, "-c", code
        error = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert "OSError: could not get the weights" in error
    assert "Retrying" not in error
    assert ("did not answer" in error) == is_silent
