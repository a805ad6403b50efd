"""The selected target's pose and odometry, as a follower such as Nav2's reads them."""

from __future__ import annotations

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Header

from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.messages import odometry_message, pose_message
from struck_ros.spatial.kalman import TargetState


class TargetPublisher:
    """Publishes `~/target_pose` and `~/target_odom`."""

    def __init__(self, endpoints: Endpoints) -> None:
        self._poses = endpoints.publisher(PoseStamped, "~/target_pose")
        self._odometry = endpoints.publisher(Odometry, "~/target_odom")

    @property
    def is_watched(self) -> bool:
        return any(each.get_subscription_count() for each in (self._poses, self._odometry))

    def publish(self, header: Header, state: TargetState) -> None:
        if self._poses.get_subscription_count():
            self._poses.publish(pose_message(header, state))
        if self._odometry.get_subscription_count():
            self._odometry.publish(odometry_message(header, state))
