"""Measure how well and how fast `struck label --fill` labels videos from three key frames.

Usage: python scripts/measure_fill.py [--cache FOLDER] VIDEO...

Each video needs NAME.labels.csv beside it. The key frames are the first, the middle and the last
of those that have a box. With --cache, frames that were done before take no time.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from struck_ros.geometry import Box, overlap
from struck_ros.segmentation import Segmenter, fill_labels
from struck_ros.sources.labels.datasets import Selection, read_item

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("videos", nargs="+", type=Path)
parser.add_argument("--cache", type=Path)
arguments = parser.parse_args()

segmenter, means = Segmenter(), []
print("video, frames, mean overlap, doubtful, overlap of the rest, absences right, frames a second")
for video in arguments.videos:
    [sequence] = read_item(video, Selection())
    present = np.flatnonzero(sequence.present)
    keys = {int(n): Box(*sequence.truth[n].tolist()) for n in present[[0, len(present) // 2, -1]]}
    began = time.perf_counter()
    labels = list(fill_labels(sequence.frames, keys, segmenter, arguments.cache))
    rate = len(labels) / (time.perf_counter() - began)
    seen = [each for each in labels if sequence.present[each.number]]
    fits = np.array([overlap(box, sequence.truth[n]) if box else 0.0 for n, box, _ in seen])
    is_doubtful = np.array([each.is_doubtful for each in seen])
    absences = [each.box is None for each in labels if not sequence.present[each.number]]
    means.append(fits.mean())
    print(
        f"{sequence.name}, {len(labels)}, {fits.mean():.3f}, {is_doubtful.mean():.0%}, "
        f"{fits[~is_doubtful].mean():.3f}, {sum(absences)} of {len(absences)}, {rate:.1f}",
        flush=True,
    )
print(f"mean overlap over {len(means)} videos: {np.mean(means):.3f}")
