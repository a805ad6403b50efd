import os
from importlib.util import find_spec
from pathlib import Path

import cv2
import pytest

from struck_ros.ros.transport import keep_to_this_machine

# Before any ROS import, and inherited by the nodes that tests start.
keep_to_this_machine(os.environ)
# Each of pytest-xdist's processes has a ROS graph of its own, apart from a developer's robot.
os.environ["ROS_DOMAIN_ID"] = str(70 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]))

# Kernels run on the CPU, in Triton's interpreter, unless `scripts/gpu` has turned that off.
os.environ.setdefault("TRITON_INTERPRET", "1")

# These tests import ROS at the top, and share the client's fixtures.
if os.environ.get("CI") or all(map(find_spec, ("rclpy", "vision_msgs", "tf2_msgs", "cv_bridge"))):
    pytest.register_assert_rewrite("node_client")
    from node_client import client, node, shared  # noqa: F401
else:
    collect_ignore_glob = ["test_node*.py"]


def pytest_report_header():
    return "no ROS 2, so test_node*.py are left out" if "collect_ignore_glob" in globals() else []


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*modules): skip, outside CI, if one is not installed")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        missing = [module for module in marker.args if not find_spec(module)]
        if missing and not os.environ.get("CI"):
            pytest.skip(f"needs {', '.join(missing)}")


@pytest.fixture(autouse=True)
def usual_thread_limits():
    """A command that runs within a test sets them, and the tests may run in any order."""
    count, variable = cv2.getNumThreads(), os.environ.get("OMP_NUM_THREADS")
    yield
    cv2.setNumThreads(count)
    os.environ.pop("OMP_NUM_THREADS", None)
    os.environ.update({"OMP_NUM_THREADS": variable} if variable else {})


@pytest.fixture(params=["struck", "hybrid", "fusion"])
def tracker_name(request):
    return request.param


@pytest.fixture
def cuda():
    """The name of a device that runs the CUDA code."""
    if not (os.environ.get("CI") or find_spec("triton")):
        pytest.skip("needs triton")
    import torch

    if os.environ["TRITON_INTERPRET"] != "1" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return "cuda"


@pytest.fixture
def otb():
    if "STRUCK_OTB" not in os.environ:
        pytest.skip("set STRUCK_OTB to a folder of OTB sequences")
    return Path(os.environ["STRUCK_OTB"])


@pytest.fixture
def real_files():
    if "STRUCK_SAMPLES" not in os.environ:
        pytest.skip("set STRUCK_SAMPLES to the folder of recordings that other programs wrote")
    return Path(os.environ["STRUCK_SAMPLES"])
