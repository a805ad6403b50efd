"""A folder of image files as a source."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from natsort import natsort_key

from struck_ros.sources.readers.footage import USUAL_RATE, Footage, Shot
from struck_ros.sources.readers.messages import SECOND
from struck_ros.sources.readers.pixels import PNG_MAGIC, decode_compressed

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}

_IMAGE_FOLDERS = "img", "color", "img1"  # As in OTB, VOT and MOT.
_MAX_STREAMS = 8  # With more kinds of name than this, the names hold hashes or captions.
_STRAY_SHARE = 0.2  # A second stream with fewer images than this share of the first is strays.
_DEPTH_NAME = re.compile(r"depth|disparity")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(r"(?<![\d.-])(\d\d?)([-_. ])(\d\d?)\2((?:19|20)\d\d)(?!\d)")
_TWELVE_HOURS = re.compile(
    r"(?<!\d)(\d\d?)((?:[-_.:]\d\d){1,2}(?:[.,]\d+)?)[\s_-]?([ap])m(?![a-z])"
)
_DECIMAL = re.compile(r"(?<![\d.,])(\d+)[.,](\d+)(e[-+]\d+)?(?![.,]?\d)")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImageFiles(Footage):
    """Image files as the frames of a video, evenly spaced in time."""

    rate: float = USUAL_RATE

    @property
    def total(self) -> int:
        return len(self.files)

    def all_shots(self) -> Iterator[Shot]:
        for number, file in enumerate(self.files):
            stamp = round(number * SECOND / self.rate)
            yield Shot(number, stamp, stamp, partial(_read_image, file))


def _read_image(file: Path) -> np.ndarray:
    try:
        return decode_compressed(np.fromfile(file, np.uint8))
    except ValueError as error:
        raise ValueError(f"cannot read {file} as an image ({error})") from error


def list_images(folder: Path) -> list[Path]:
    """The frames in a folder, or in its `img`, `color` or `img1` folder, in order of time."""
    folder = next(filter(Path.is_dir, (folder / name for name in _IMAGE_FOLDERS)), folder)
    images = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and file.is_file()
    ]
    # Beside numbered frames, a picture such as "preview.jpg" is a stray.
    images = [file for file in images if any(map(str.isdigit, file.stem))] or images
    if not images:
        raise ValueError(f"{folder} holds no images")
    return _in_time_order(_one_stream(_without_depth(images)))


def stated_rate(folder: Path) -> float:
    """The frames a second that a MOT sequence's seqinfo.ini gives, or else the usual rate."""
    about = folder / "seqinfo.ini"
    if not (about.is_file() and (folder / "img1").is_dir()):
        return USUAL_RATE
    stated = re.search(rb"(?im)^frameRate\s*=\s*([1-9]\d*\.?\d*)", about.read_bytes())
    return float(stated[1]) if stated else USUAL_RATE


def _without_depth(images: list[Path]) -> list[Path]:
    """Leave out depth images, unless there are no others, as with a thermal camera."""
    others = [file for file in images if not _DEPTH_NAME.search(file.stem.lower())] or images
    sample = [*others[:10], *others[-10:]]
    if len(set(map(_is_deep_grey, sample))) > 1:
        others = [file for file in others if not _is_deep_grey(file)]
    if left_out := sorted(set(images) - set(others)):
        text = "%s: left out %d depth images, such as %s, and took those such as %s"
        _log.warning(text, images[0].parent, len(left_out), left_out[0].name, others[0].name)
    return others


def _is_deep_grey(file: Path) -> bool:
    """Whether a file is a 16-bit grey PNG, which is how depth is usually stored."""
    if file.suffix.lower() != ".png":
        return False
    with file.open("rb") as stream:
        head = stream.read(26)
    return head.startswith(PNG_MAGIC) and head[24:] == bytes([16, 0])


def _one_stream(images: list[Path]) -> list[Path]:
    """Refuse two cameras' images, such as left_1.png and right_1.png, which share numbers."""
    streams = defaultdict(list)
    for file in images:
        streams[re.sub(r"\d+", "#", file.name.lower())].append(file)
    if not 1 < len(streams) <= _MAX_STREAMS:
        return images
    numbers = {
        name: {tuple(re.findall(r"\d+", file.stem)) for file in files}
        for name, files in streams.items()
    }
    strays = set()
    for few, many in combinations(sorted(streams, key=lambda name: len(streams[name])), 2):
        if 2 * len(numbers[few] & numbers[many]) <= len(numbers[few]):
            continue
        if len(streams[few]) >= _STRAY_SHARE * len(streams[many]):
            raise ValueError(
                f"{images[0].parent} holds two streams of images, such as {streams[many][0].name} "
                f"and {streams[few][0].name}; put the one to track in a folder of its own"
            )
        strays.update(streams[few])
    return [file for file in images if file not in strays]


def _in_time_order(images: list[Path]) -> list[Path]:
    """Natural order, in which dates, clock times and decimal fractions also count as numbers."""
    names = [_as_numbers(file.stem.lower()) for file in images]
    fractions = [match[2] for name in names for match in _DECIMAL.finditer(name)]
    if _are_decimals(fractions):
        names = list(map(_with_even_decimals, names))

    def ordered(date: str) -> list[Path]:
        keys = [natsort_key(_DATE.sub(date, name)) for name in names]
        return [images[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]

    dates = [match for name in names for match in _DATE.finditer(name)]
    day_first, month_first = r"\4-\3-\1", r"\4-\1-\3"
    if not dates or any(int(date[1]) > 12 for date in dates):
        return ordered(day_first)
    if all(int(date[3]) <= 12 for date in dates) and ordered(day_first) != ordered(month_first):
        raise ValueError(
            f"cannot tell the day from the month in {images[0].name}, so the order of the images "
            f"in {images[0].parent} is unknown; put the year first in their names"
        )
    return ordered(month_first)


def _as_numbers(name: str) -> str:
    """Turn a month's name into its number, and a time with AM or PM into one of 24 hours."""

    def date(match: re.Match[str]) -> str:
        day, month, year = match["before"] or match["after"], match["month"], match["year"]
        return f"{year}-{_MONTHS.split('|').index(month) + 1}-{day}"

    def clock(match: re.Match[str]) -> str:
        return f"{int(match[1]) % 12 + 12 * (match[3] == 'p')}{match[2]}"

    named_month = (
        rf"(?:(?<!\d)(?P<before>\d\d?)[\W_]?|(?<![a-z]))(?P<month>{_MONTHS})[a-z]*[\W_]*"
        r"(?(before)|(?P<after>\d\d?)[\W_]+)(?P<year>\d{4})"
    )
    return _TWELVE_HOURS.sub(clock, re.sub(named_month, date, name))


def _are_decimals(fractions: list[str]) -> bool:
    """Whether digits after a point are a fraction, and not a count such as nanoseconds."""
    if any(len(each) > 1 and each.startswith("0") for each in fractions):
        return True
    is_count = any(len(each) > 1 and each.endswith("0") for each in fractions)
    return bool(fractions) and not is_count and max(map(len, fractions)) != 9


def _with_even_decimals(name: str) -> str:
    """Give a name's decimals, or else its last number, as many places as any other name's."""

    def padded(match: re.Match[str]) -> str:
        return f"{Decimal(match[0].replace(',', '.')):.18f}"

    return re.sub(_DECIMAL if _DECIMAL.search(name) else r"\d+(?=\D*$)", padded, name)
