"""What the node listens to: the camera, other sensors, and requests for targets."""
