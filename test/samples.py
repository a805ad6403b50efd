"""A short generated sequence in each form that users bring, and a way to run the command."""

import csv
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from struck_ros.cli.main import main
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.message_types import (
    FOXGLOVE_VIDEO,
    IMAGE,
    VIDEO_PACKET,
    create,
    standard_types,
)
from struck_ros.sources.labels.ground_truth import format_boxes
from struck_ros.sources.scene import Scene

SCENE = Scene(length=20, hides=False)
BOX = str(SCENE.box(0))
TRUTH = np.array([SCENE.box(index) for index in range(SCENE.length)])

SMALL = Scene((160, 120), (30, 24), length=30, hides=False)
SMALL_BOX = str(SMALL.box(0))
SMALL_TRUTH = np.array([SMALL.box(index) for index in range(SMALL.length)])
IMAGES = [frame.image for frame in SMALL]

# What the docs of release 0.1.0 show.
RELEASED = json.loads((Path(__file__).parent / "data" / "interface-0.1.0.json").read_text())

EPOCH = 1_700_000_000 * 10**9
TENTH = 10**8  # nanoseconds between the frames of `camera`


@pytest.fixture
def in_an_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: cache)


def struck(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def tracked(source, *arguments, box=SMALL_BOX):
    """The rows of `struck track`."""
    struck("track", source, "--box", box, "--output", "rows.csv", "--overwrite", *arguments)
    return list(csv.DictReader(Path("rows.csv").read_text().splitlines()))


def boxes_in(rows):
    return np.array([[row[key] for key in ("x", "y", "width", "height")] for row in rows], float)


def scores(*arguments, exit_code=0):
    """The JSON of `struck eval`, which leaves its files in out/."""
    usual = "--jobs", 1, "--threads", 1, "--output", "out", "--overwrite"
    struck("eval", *usual, *arguments, exit_code=exit_code)
    return json.loads(Path("out/scores.json").read_text())


def memory_growth(code, short, long):
    """The megabytes by which a process's peak grows when it runs the code on a longer `path`."""
    peak = "[line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1]"
    program = "import sys, pathlib\nfrom struck_ros.sources.readers.opening import open_source\n"
    program += f"for path in map(pathlib.Path, sys.argv[1:]):\n    {code}\n    print({peak})"
    peaks = subprocess.check_output([sys.executable, "-c", program, short, short, long]).split()
    return (int(peaks[-1]) - int(peaks[-2])) / 1024


def write_images(folder, images=IMAGES, suffix=".png"):
    folder.mkdir(parents=True)
    for number, image in enumerate(images, 1):
        (folder / f"{number}{suffix}").write_bytes(cv2.imencode(suffix, image)[1])
    return folder


def write_sequence(folder):
    write_images(folder / "img", (frame.image for frame in SCENE), ".jpg")
    (folder / "groundtruth_rect.txt").write_text(format_boxes(TRUTH))
    return folder


def write_small_sequence(folder, truth=SMALL_TRUTH):
    write_images(Path(folder, "img"))
    Path(folder, "groundtruth_rect.txt").write_text(format_boxes(truth))
    return Path(folder)


def header(index):
    return composing.header(EPOCH + index * TENTH, "lens")


def camera(topic="/camera/image_raw", delay=0, images=IMAGES):
    """The topic, log time and message of each frame."""
    return [
        (topic, EPOCH + index * TENTH + delay, composing.raw_image(header(index), image))
        for index, image in enumerate(images)
    ]


def video_topic(kind=VIDEO_PACKET, format="libx264", encoder="libx264", b_frames=0, images=IMAGES):
    """As `camera`, but encoded as a video with a key frame every ten frames."""
    context = av.CodecContext.create(encoder, "w")
    context.height, context.width = images[0].shape[:2]
    context.pix_fmt, context.time_base = "yuv420p", Fraction(1, 10)
    settings = f"keyint=10:min-keyint=10:scenecut=0:open-gop=0:b-adapt=0:bframes={b_frames}"
    quiet = ":log-level=none:pools=none" * (encoder == "libx265")
    context.options = {f"{encoder[3:]}-params": settings + quiet, "preset": "veryfast", "crf": "18"}
    packets, messages = [], []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts = index
        packets += context.encode(frame)
    for sent, packet in enumerate(packets + context.encode()):
        own, data = header(packet.pts), np.frombuffer(bytes(packet), np.uint8)
        if kind == VIDEO_PACKET:
            fields = own, context.width, context.height, format, packet.pts, packet.is_keyframe
            topic, message = "ffmpeg", create(kind, *fields, False, data)
        elif kind == FOXGLOVE_VIDEO:
            topic, message = "foxglove", create(kind, own.stamp, own.frame_id, data, format)
        else:
            topic, message = "compressed", create(kind, own, format, data)
        messages.append((f"/camera/{topic}", EPOCH + sent * TENTH, message))
    return messages


def write_bag(path, messages, storage="MCAP", compression="NONE"):
    """Bytes in place of a message are written as they are, as an image."""
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, logged, message in sorted(messages, key=lambda each: each[1]):
            kind = getattr(message, "__msgtype__", IMAGE)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=standard_types())
            data = message if isinstance(message, bytes) else composing.serialised(message)
            writer.write(connections[topic], logged, data)
    return Path(path)


def write_ros1_bag(path, messages, compression=None):
    types, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path)
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection(messages[0][0], IMAGE, typestore=types)
        for _, logged, message in messages:
            data = standard_types().cdr_to_ros1(composing.serialised(message), IMAGE)
            writer.write(connection, logged, data)
    return Path(path)
