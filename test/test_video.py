"""Video in files, in streams and in bags, all made by real encoders."""

import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from samples import (  # noqa: F401
    EPOCH,
    IMAGES,
    SMALL_BOX,
    SMALL_TRUTH,
    TENTH,
    boxes_in,
    camera,
    in_an_empty_folder,
    memory_growth,
    scores,
    struck,
    tracked,
    video_topic,
    write_bag,
    write_images,
)

from struck_ros.cli.outputs import video_file
from struck_ros.sources.bags.message_types import COMPRESSED_IMAGE, FOXGLOVE_VIDEO, VIDEO_PACKET
from struck_ros.sources.labels.datasets import Selection, read_item
from struck_ros.sources.labels.stamped import LABEL_COLUMNS, csv_text, label_row
from struck_ros.sources.readers.footage import Stretch
from struck_ros.sources.readers.opening import open_source

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")


def write_video(name, images=IMAGES, codec="libx264", pixels="yuv420p", rate=10, ticks=None):
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, rate, pix_fmt=pixels)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for tick, image in zip(ticks or range(len(images)), images, strict=True):
            frame = av.VideoFrame.from_ndarray(image, "bgr24" if image.ndim == 3 else pixels)
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(name)


def nearest_images(frames):
    """Which of IMAGES each frame is."""
    return [np.argmin([cv2.norm(frame.image, each) for each in IMAGES]) for frame in frames]


def assert_as_ffmpeg_shows(path):
    frames = list(open_source(path))
    first = frames[0].image
    pixels = "bgr24" if first.dtype == np.uint8 else "bgr48le"
    options = "-vf", "showinfo", "-vsync", "passthrough", "-f", "rawvideo", "-pix_fmt", pixels
    shown = subprocess.run(["ffmpeg", "-i", path, *options, "-"], capture_output=True, check=True)
    stamps = list(map(float, re.findall(rb"pts_time: *(\S+)", shown.stderr)))
    assert [frame.stamp for frame in frames] == pytest.approx(stamps, abs=1e-5)
    expected = np.frombuffer(shown.stdout, first.dtype).reshape(-1, *first.shape)
    for frame, image in zip(frames, expected, strict=True):
        assert cv2.absdiff(frame.image, image).mean() < np.iinfo(first.dtype).max / 1000


@needs_ffmpeg
def test_videos_that_other_programs_wrote_are_as_ffmpeg_shows_them(real_files, caplog):
    for name in ("dolbyVision-hdr.MOV", "iibbibb_editlist_videoonly.mp4"):
        assert_as_ffmpeg_shows(real_files / name)
    assert not caplog.text


@needs_ffmpeg
@pytest.mark.parametrize(
    "options",
    [
        "-ss 0.75 -i walk.mp4 -c copy trimmed.mp4",
        "-i walk.mp4 -c copy -metadata:s:v rotate=90 turned.mp4",
        "-i walk.mp4 -colorspace bt709 -color_range pc full.mkv",
        "-i walk.mp4 -c:v libx264 walk.avi",
    ],
)
def test_edit_lists_turns_and_colours_are_as_ffmpeg_shows_them(options, caplog):
    write_video("walk.mp4")
    subprocess.run(["ffmpeg", "-v", "error", *options.split()], check=True)
    assert_as_ffmpeg_shows(Path(options.split()[-1]))
    assert not caplog.text


def test_a_thermal_video_tracks_as_its_frames_do():
    thermal = [6743 + image[..., 1].astype(np.uint16) for image in IMAGES]
    write_video("heat.mkv", thermal, "ffv1", "gray16le", rate=30)
    np.testing.assert_array_equal([frame.image for frame in open_source(Path("heat.mkv"))], thermal)
    from_png = boxes_in(tracked(write_images(Path("frames"), thermal)))
    # Matroska rounds the stamps to milliseconds, which moves the predicted boxes a little.
    np.testing.assert_allclose(boxes_in(tracked("heat.mkv")), from_png, atol=1.5)


def test_uneven_stamps_and_a_nominal_rate_survive_the_way_through_track(caplog):
    ticks = [100 * index + 13 * (index % 3) for index in range(30)]
    rows = tracked(write_video("uneven.mkv", rate=1000, ticks=ticks), "--video", "out.mp4")
    assert [float(row["stamp"]) * 1000 for row in rows] == pytest.approx(ticks)
    assert [frame.stamp * 1000 for frame in open_source(Path("out.mp4"))] == pytest.approx(ticks)
    assert not caplog.text


def test_videos_are_written_as_browsers_need_them():
    with video_file(Path("odd.mp4"), 10, overwrite=False) as append:
        for image in IMAGES:
            append(image[:119, :159])
    with av.open("odd.mp4") as container:
        [stream] = container.streams
        decoder = stream.codec_context
        assert (decoder.name, decoder.pix_fmt, decoder.width) == ("h264", "yuv420p", 160)
        assert stream.duration * stream.time_base == Fraction(3)
    data = Path("odd.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert nearest_images(open_source(Path("odd.mp4"))) == list(range(30))


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv", "a.ts", "a.flv", "a.h264"])
def test_labels_that_were_stamped_through_opencv_find_their_frames(name):
    capture = cv2.VideoCapture(str(write_video(name, rate=Fraction(30000, 1001))))
    if name == "a.h264":  # It has no stamps, so each frame followed the last at OpenCV's rate.
        stamps = [index / 25 for index in range(30)]
    else:
        stamps = [capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 for _ in iter(capture.grab, False)]
    rows = [label_row(stamps[index], "1", SMALL_TRUTH[index]) for index in (0, 5, 21)]
    Path("a.labels.csv").write_text(csv_text([LABEL_COLUMNS, *rows]))
    [sequence] = read_item(Path(name), Selection())
    assert np.flatnonzero(sequence.labelled).tolist() == [0, 5, 21]


@pytest.mark.parametrize("name", ["cut.avi", "cut.mkv"])
def test_a_video_that_ends_early_says_how_many_frames_were_read(name, caplog):
    file = write_video(name, codec="mjpeg", pixels="yuvj420p")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    stamps = [frame.stamp for frame in open_source(file)]
    assert stamps == pytest.approx(np.arange(len(stamps)) / 10)
    assert f"ended early: read {len(stamps)} " in caplog.text


def test_a_video_with_a_broken_frame_says_how_many_frames_were_read(caplog):
    file = write_video("broken.avi", codec="mjpeg", pixels="yuvj420p")
    data = bytearray(file.read_bytes())
    start = [match.start() for match in re.finditer(b"\xff\xd8\xff", data)][8]
    data[start : start + 800] = bytes(800)
    file.write_bytes(data)
    assert nearest_images(open_source(file)) == [*range(8), *range(9, 30)]
    assert "read 29 of 30 frames" in caplog.text


@pytest.mark.parametrize("name", ["a.bag", "a", "rtsp:a %d.mp4.part"])
def test_a_video_is_read_under_any_name(name):
    assert len(list(open_source(write_video("a.mp4").rename(name)))) == 30


def test_a_video_whose_tags_are_not_utf8_is_read():
    video = write_video("a.mkv")
    data = video.read_bytes()
    assert b"Lavf" in data
    video.write_bytes(data.replace(b"Lavf", b"caf\xe9"))
    assert len(list(open_source(video))) == 30


def test_track_follows_a_stream_until_ctrl_c_and_keeps_its_outputs(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    data = write_video("walk.ts", IMAGES * 20).read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        command = ["-m", "struck_ros", "track", address, "--box", SMALL_BOX, "--video", "out.mp4"]
        with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
            with server.accept()[0] as connection:
                connection.settimeout(120)
                connection.sendall(data[: len(data) // 2])
                assert process.stdout.readline().startswith(b"frame,")
                process.send_signal(signal.SIGINT)
                with suppress(ConnectionError):  # The stream ends only if the command hangs up.
                    while True:
                        connection.sendall(data)
                rows = process.stdout.readlines()
            assert process.wait() == 0
    assert 0 < len(rows) == len(list(open_source(Path("out.mp4"))))


def test_a_live_source_that_does_not_open_is_named_without_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}/live"
        fault = struck("track", f"rtsp://me:secret@{place}", "--box", SMALL_BOX, exit_code=1)
    assert f"cannot read rtsp://{place} as a video (Connection refused)" in fault
    assert "No such file" in struck("track", "/dev/video987", "--box", SMALL_BOX, exit_code=1)


@pytest.mark.parametrize(
    ("kind", "format", "encoder", "b_frames"),
    [
        (VIDEO_PACKET, "libx264", "libx264", 2),
        (VIDEO_PACKET, "hevc;yuv420p;bgr8;bgr8", "libx265", 2),
        (VIDEO_PACKET, "h264_nvenc", "libx264", 0),
        (FOXGLOVE_VIDEO, "h264", "libx264", 0),
        (FOXGLOVE_VIDEO, "h265", "libx265", 0),
        (COMPRESSED_IMAGE, "h264", "libx264", 0),
    ],
)
def test_a_video_topic_gives_each_picture_its_own_stamp(kind, format, encoder, b_frames, caplog):
    write_bag("run", video_topic(kind, format, encoder, b_frames))
    for stretch, expected in ((Stretch(), range(30)), (Stretch(1.3, 2.2), range(13, 23))):
        frames = open_source(Path("run"), "/camera", stretch)
        assert nearest_images(frames) == frames.timeline().numbers.tolist() == list(expected)
        stamps = [(EPOCH + index * TENTH) / 1e9 for index in expected]
        assert [frame.stamp for frame in frames] == frames.timeline().stamps.tolist() == stamps
    assert not caplog.text


@pytest.mark.parametrize("b_frames", [0, 2])
def test_a_recording_that_starts_between_key_frames_begins_at_the_next(b_frames, caplog):
    frames = open_source(write_bag("run", video_topic(b_frames=b_frames)[4:]))
    assert nearest_images(frames) == list(range(10, 30))
    assert [shot.number for shot, _ in frames.decoded()] == list(range(6, 26))
    assert "skipped 6, such as frame 0: the video packet is broken, or comes before" in caplog.text


def test_a_video_topic_recovers_from_a_damaged_packet_and_names_an_unknown_codec():
    messages = video_topic()
    messages[14][2].data = np.zeros(40, np.uint8)
    assert nearest_images(open_source(write_bag("run", messages)))[-10:] == list(range(20, 30))
    write_bag("odd", video_topic(format="acme_codec"))
    assert "format 'acme_codec'" in struck("track", "odd", "--box", SMALL_BOX, exit_code=1)


def test_a_bag_without_definitions_and_in_h264_scores_as_the_raw_one_does():
    write_bag("raw", camera())
    write_bag("h264", video_topic(), "SQLITE3")
    with sqlite3.connect("h264/h264.db3") as database:
        database.execute("DROP TABLE message_definitions")
    rows = (label_row(EPOCH / 1e9 + n / 10, "1", box) for n, box in enumerate(SMALL_TRUTH))
    Path("raw.labels.csv").write_text(csv_text([LABEL_COLUMNS, *rows]))
    shutil.copy("raw.labels.csv", "h264.labels.csv")
    found = scores("raw", "h264")["trackers"]["struck"]["sequences"]
    assert found["h264"]["success_auc"] == pytest.approx(found["raw"]["success_auc"], abs=0.05)


@pytest.mark.parametrize("kind", ["file", "bag"])
def test_memory_stays_flat_at_ten_times_the_length(kind):
    def write(repeats):
        if kind == "file":
            return write_video(f"{repeats}.mp4", IMAGES * repeats)
        return write_bag(f"run{repeats}", video_topic(images=IMAGES * repeats))

    # The longer one's pictures come to 26 MB as they leave the decoder.
    assert memory_growth("sum(1 for _ in open_source(path))", write(3), write(30)) < 6
