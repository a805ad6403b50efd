"""Pick the kind of source that a path is."""

from pathlib import Path

from struck_ros.sources import Source
from struck_ros.sources.folder import ImageFiles, list_images
from struck_ros.sources.video import Video


def open_source(path: Path) -> Source:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    return ImageFiles(list_images(path)) if path.is_dir() else Video(path)
