"""What a user can say of the camera's geometry. The node and `struck track` share these."""

from dataclasses import dataclass

from struck_ros.options import option
from struck_ros.values import check_choices, check_ranges

RANGES = {"depth_tolerance": (0.0, 0.5), "target_height": (0.0, 1000.0)}
CHOICES = {
    "calibration": ("auto", "raw", "rectified"),
    "camera_axes": ("auto", "optical", "body"),
    "stereo_frame": ("auto", "own", "left"),
}


@dataclass(frozen=True)
class SpatialOptions:
    """How boxes become positions."""

    fixed_frame: str = option("", "The frame to filter in, such as odom; empty means the image's.")
    target_height: float = option(0.0, "Metres; gives a range with no depth camera. 0 means none.")
    calibration: str = option("auto", "Whether the image is raw or rectified; auto goes by name.")
    depth_tolerance: float = option(0.02, "The most seconds between an image and its depth.")
    camera_frame: str = option("", "The camera's TF frame, in place of all that its headers say.")
    camera_axes: str = option("auto", "Whether that frame has z (optical) or x (body) forward.")
    stereo_frame: str = option("auto", "A right-hand camera's frame: its own or the left's.")

    def __post_init__(self) -> None:
        check_choices(self, CHOICES)
        check_ranges(self, RANGES)
