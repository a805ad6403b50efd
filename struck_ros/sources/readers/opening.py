"""Pick the kind of source that a path is."""

from pathlib import Path

from struck_ros.sources.bags.finding import find_bag, is_bag
from struck_ros.sources.readers.folder import ImageFiles, list_images
from struck_ros.sources.readers.footage import WHOLE, Footage, Stretch
from struck_ros.sources.readers.video import Video


def open_source(path: Path, topic: str = "", stretch: Stretch = WHOLE) -> Footage:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if is_bag(path):
        from struck_ros.sources.bags.images import open_images  # rosbags is slow to import

        return open_images(find_bag(path), topic, stretch)
    if path.is_dir():
        return ImageFiles(list_images(path), stretch=stretch)
    return Video([path], stretch=stretch)


def source_base(path: Path) -> Path:
    """The source's path without a suffix: the same, however a bag is given."""
    path = (find_bag(path).path if is_bag(path) else path).resolve()
    return path if path.is_dir() else path.with_name(Path(path.name.removesuffix(".zstd")).stem)


def labels_beside(path: Path) -> Path:
    """Where a source's stamped labels are written and looked for, unless the user says."""
    return Path(f"{source_base(path)}.labels.csv")
