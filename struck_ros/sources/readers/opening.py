"""Pick the kind of source that a path is."""

from pathlib import Path

from struck_ros.sources.bags.finding import find_bag, is_bag, without_suffixes
from struck_ros.sources.readers import folder
from struck_ros.sources.readers.footage import WHOLE, Footage, Stretch
from struck_ros.sources.readers.video import Video


def open_source(path: Path, topic: str = "", stretch: Stretch = WHOLE) -> Footage:
    """A bag's image topic, a video, a folder of images or one image."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if is_bag(path):
        from struck_ros.sources.bags.images import open_images  # rosbags is slow to import.

        return open_images(find_bag(path), topic, stretch)
    if path.is_dir():
        return folder.ImageFiles(
            folder.list_images(path), folder.stated_rate(path), stretch=stretch
        )
    if path.suffix.lower() in folder.SUFFIXES:
        return folder.ImageFiles([path], stretch=stretch)
    return Video([path], stretch=stretch)


def source_base(path: Path) -> Path:
    """The source's path without a suffix. It is the same however a bag is given."""
    path = (find_bag(path).path if is_bag(path) else path).resolve()
    return path if path.is_dir() else without_suffixes(path)


def labels_beside(path: Path) -> Path:
    """Where a source's stamped labels are written and looked for, unless the user says."""
    return Path(f"{source_base(path)}.labels.csv")
