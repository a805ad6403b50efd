"""Footage that the package makes itself: a generated scene, and staged absences in real video."""

from struck_ros.sources.scene.generated import Scene

__all__ = ["Scene"]
