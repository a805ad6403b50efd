"""Generate vision_msgs, which has no wheel, into the running virtual environment.

The types have the upstream hashes, so they talk to a real ROS. The package is written to a
temporary folder, where colcon never sees it.
"""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from struck_ros.sources.bags.message_types import VISION_MSGS

MANIFEST = """<package format="3">
  <name>vision_msgs</name>
  <version>0.0.0</version>
  <description>The vision_msgs types that struck_ros uses.</description>
  <maintainer email="maintainers@struck-ros.example">struck_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>geometry_msgs</depend>
  <depend>std_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

CMAKE_LISTS = """cmake_minimum_required(VERSION 3.20)
project(vision_msgs)
foreach(package ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()
file(GLOB messages RELATIVE ${CMAKE_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(vision_msgs ${messages} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def forget_builders_python(prefix: Path) -> None:
    """The wheels' CMake exports hold absolute paths to the Python that built them."""
    for export in prefix.glob("share/*/cmake/*__rosidl_generator_pyExport.cmake"):
        export.write_text(re.sub(r'(?<=[";])/[^";]*python[^";]*', "", export.read_text()))


def build(source: Path, prefix: Path) -> None:
    (source / "package.xml").write_text(MANIFEST)
    (source / "CMakeLists.txt").write_text(CMAKE_LISTS)
    (source / "msg").mkdir()
    for name, fields in VISION_MSGS.items():
        (source / "msg" / f"{name}.msg").write_text("\n".join(fields) + "\n")
    settings = {
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_INSTALL_PREFIX": prefix,
        "Python3_EXECUTABLE": sys.executable,
        "BUILD_TESTING": "OFF",
    }
    configure = ["-S", ".", "-B", "build", *(f"-D{key}={value}" for key, value in settings.items())]
    compile_ = ["--build", "build", "--target", "install", "--parallel", str(os.cpu_count())]
    for arguments in (configure, compile_):
        result = subprocess.run(["cmake", *arguments], cwd=source, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{result.stdout}{result.stderr}\nCould not build vision_msgs.")


if __name__ == "__main__" and not find_spec("vision_msgs"):
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this in a virtual environment that has the ros-wheels extra.")
    print("Generating vision_msgs, which takes about a minute.")
    forget_builders_python(Path(sys.prefix))
    with TemporaryDirectory() as folder:
        build(Path(folder), Path(sys.prefix))
