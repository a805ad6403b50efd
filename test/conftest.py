import os
from importlib.util import find_spec
from pathlib import Path

import pytest

# Before any ROS import, and inherited by the nodes that tests start.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ.pop("ROS_STATIC_PEERS", None)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*modules): skip, outside CI, if one is not installed")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        missing = [module for module in marker.args if not find_spec(module)]
        if missing and not os.environ.get("CI"):
            pytest.skip(f"needs {', '.join(missing)}")


@pytest.fixture(params=["struck", pytest.param("hybrid", marks=pytest.mark.needs("timm"))])
def tracker_name(request):
    return request.param


@pytest.fixture
def otb():
    if "STRUCK_OTB" not in os.environ:
        pytest.skip("set STRUCK_OTB to a folder of OTB sequences")
    return Path(os.environ["STRUCK_OTB"])
