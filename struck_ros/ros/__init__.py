"""The ROS 2 node, and the demo's nodes."""
