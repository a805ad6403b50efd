"""Generate vision_msgs and tf2_msgs, which have no wheels, into the running virtual environment.

The types have the upstream hashes, so they talk to a real ROS. Each package is written to a
temporary folder, where colcon never sees it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from struck_ros.sources.bags.message_types import VISION_MSGS

PACKAGES = {
    "vision_msgs": {
        **VISION_MSGS,
        "BoundingBox3D": ["geometry_msgs/Pose center", "geometry_msgs/Vector3 size"],
        "Detection3D": [field.replace("2D", "3D") for field in VISION_MSGS["Detection2D"]],
        "Detection3DArray": ["std_msgs/Header header", "Detection3D[] detections"],
    },
    "tf2_msgs": {"TFMessage": ["geometry_msgs/TransformStamped[] transforms"]},
}

MANIFEST = """<package format="3">
  <name>PACKAGE</name>
  <version>0.0.0</version>
  <description>The PACKAGE types that struck_ros uses.</description>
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
project(PACKAGE)
foreach(package ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()
file(GLOB messages RELATIVE ${CMAKE_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(PACKAGE ${messages} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def forget_builders_python(prefix: Path) -> None:
    """The wheels' CMake exports hold absolute paths to the Python that built them."""
    for export in prefix.glob("share/*/cmake/*__rosidl_generator_pyExport.cmake"):
        export.write_text(re.sub(r'(?<=[";])/[^";]*python[^";]*', "", export.read_text()))


def build(package: str, source: Path, prefix: Path) -> None:
    (source / "package.xml").write_text(MANIFEST.replace("PACKAGE", package))
    (source / "CMakeLists.txt").write_text(CMAKE_LISTS.replace("PACKAGE", package))
    (source / "msg").mkdir()
    for name, fields in PACKAGES[package].items():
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
            sys.exit(f"{result.stdout}{result.stderr}\nCould not build {package}.")


def is_built(package: str, prefix: Path) -> bool:
    folder = prefix / "share" / package / "msg"
    return all((folder / f"{name}.msg").exists() for name in PACKAGES[package])


if __name__ == "__main__":
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this in a virtual environment that has the ros-wheels extra.")
    for package in PACKAGES:
        if not is_built(package, Path(sys.prefix)):
            print(f"Generating {package}, which takes up to a minute.")
            forget_builders_python(Path(sys.prefix))
            with TemporaryDirectory() as folder:
                build(package, Path(folder), Path(sys.prefix))
