"""Outline objects with SAM 2.1, and label footage with it.

This imports without the `segment` extra. Making a `Segmenter` then says what to install.
"""

from struck_ros.segmentation.filling import FilledLabel, fill_labels
from struck_ros.segmentation.sam import Segmenter

__all__ = ["FilledLabel", "Segmenter", "fill_labels"]
