import re
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from struck_ros.sources.labels.datasets import find_items
from struck_ros.sources.labels.ground_truth import format_boxes, read_boxes
from struck_ros.sources.labels.otb import read_sequences
from struck_ros.sources.readers.folder import list_images
from struck_ros.sources.readers.messages import decode
from struck_ros.sources.readers.opening import open_source
from struck_ros.sources.readers.pixels import decode_compressed, decode_raw

BGR = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
FLAT = np.full((6, 8, 3), (200, 120, 40), np.uint8)


def message(pixels, encoding, padding=0, **overrides):
    rows = [row.tobytes() + b"\xff" * padding for row in pixels]
    fields = {"height": len(pixels), "width": pixels.shape[1], "step": len(rows[0])}
    fields |= {"is_bigendian": pixels.dtype.byteorder == ">", "data": b"".join(rows)}
    return SimpleNamespace(encoding=encoding, **fields | overrides)


@pytest.mark.parametrize("padding", [0, 3, 8])
@pytest.mark.parametrize(
    ("encoding", "pixels", "expected"),
    [
        ("bgr8", BGR, BGR),
        ("rgb8", BGR[..., ::-1], BGR),
        ("rgba8", cv2.cvtColor(BGR, cv2.COLOR_BGR2RGBA), BGR),
        ("mono8", BGR[..., 0], BGR[..., :1]),
        ("mono16", BGR[..., 0].astype(">u2"), BGR[..., :1]),
        ("16UC1", BGR[..., 0].astype("<u2"), BGR[..., :1]),
        ("32FC1", BGR[..., 0].astype("<f4"), BGR[..., :1]),
    ],
)
def test_raw_images_decode(encoding, pixels, expected, padding):
    np.testing.assert_array_equal(decode_raw(message(pixels, encoding, padding)), expected)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns_name_the_first_two_rows(pattern):
    tile = np.uint8([FLAT[0, 0, "bgr".index(letter)] for letter in pattern]).reshape(2, 2)
    decoded = decode_raw(message(np.tile(tile, (3, 4)), f"bayer_{pattern}8"))
    np.testing.assert_array_equal(decoded, FLAT)


@pytest.mark.parametrize("encoding", ["yuv422", "yuv422_yuy2", "nv12", "nv21"])
def test_yuv_orders(encoding):
    planes = cv2.cvtColor(FLAT, cv2.COLOR_BGR2YUV_I420).ravel()
    y, u, v = planes[0], planes[48], planes[60]
    if encoding.startswith("nv"):
        chroma = np.tile((u, v) if encoding == "nv12" else (v, u), (3, 4))
        pixels = np.vstack([np.full((6, 8), y), chroma])
    else:
        pixels = np.tile((u, y, v, y) if encoding == "yuv422" else (y, u, y, v), (6, 4))
    decoded = decode_raw(message(pixels, encoding, height=6, width=8))
    np.testing.assert_allclose(decoded, FLAT, atol=2)


@pytest.mark.needs("cv_bridge")
@pytest.mark.parametrize(
    ("encoding", "channels"),
    [("bgr8", 3), ("rgb8", 3), ("bgra8", 4), ("rgba8", 4), ("mono8", 1)],
)
def test_agrees_with_cv_bridge(encoding, channels):
    from cv_bridge import CvBridge

    pixels = np.random.default_rng(1).integers(0, 256, (6, 8, channels), np.uint8)
    real = CvBridge().cv2_to_imgmsg(pixels, encoding)
    expected = CvBridge().imgmsg_to_cv2(real, "bgr8")
    np.testing.assert_array_equal(np.broadcast_to(decode_raw(real), expected.shape), expected)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"data": b"123"}, "3 bytes; it needs 144"),
        ({"width": 0}, "no pixels"),
        ({"step": 8}, "shorter than a row"),
        ({"encoding": "h264"}, "unsupported image encoding 'h264'"),
    ],
)
def test_broken_images_are_named(change, fault):
    with pytest.raises(ValueError, match=fault):
        decode_raw(SimpleNamespace(**vars(message(BGR, "bgr8")) | change))


@pytest.mark.parametrize(
    ("format", "stored", "expected"),
    [
        ("png", FLAT, FLAT),
        ("rgb8; png compressed bgr8", FLAT, FLAT),
        ("bgr8; png compressed rgb8", FLAT[..., ::-1], FLAT),
        ("bayer_rggb8; png compressed ", np.tile(np.uint8([[40, 120], [120, 200]]), (3, 4)), FLAT),
        ("bayer_rggb8; png compressed mono8", FLAT[..., 0], FLAT[..., :1]),
    ],
)
def test_the_format_of_a_compressed_image_says_what_it_stores(format, stored, expected):
    image = decode(SimpleNamespace(format=format, data=cv2.imencode(".png", stored)[1]))
    np.testing.assert_array_equal(np.atleast_3d(image), expected)


@pytest.mark.parametrize("data", [b"", b"\xff\xd8 not a JPEG"])
def test_broken_compressed_images_are_named(data):
    with pytest.raises(ValueError, match="broken"):
        decode_compressed(data)


@pytest.mark.parametrize(
    "text",
    [
        "11,21,30,40\n12.5,22,30,40\n",
        "h,w,y,x\n40,30,21,11\n40,30,22,12.5\n",
        "11\t21\t30\t40\r\n12.5 22  30 40",
        '\ufeff"11";"21";"30";"40";\n\n;;;\n12.5; 22; 30; 40\n\n',
        "Run 3 of 2024\nX,Y,Width,Height\n11,21,30,40\n1.25e1,22,30,40\n",
    ],
)
def test_labels_read_alike_however_they_were_saved(tmp_path, text):
    (file := tmp_path / "labels.txt").write_bytes(text.encode())
    assert read_boxes(file).tolist() == [[10, 20, 30, 40], [11.5, 21, 30, 40]]


def test_labels_survive_a_round_trip_and_mark_absence(tmp_path):
    (file := tmp_path / "labels.txt").write_text(
        format_boxes(np.array([[0, 1.25, 3, 4]])) + "0,0,0,0\nNaN,NaN,NaN,NaN\n"
    )
    np.testing.assert_array_equal(read_boxes(file), [[0, 1.25, 3, 4], [np.nan] * 4, [np.nan] * 4])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("1,2,3\n", "line 1"),
        ("1,2,3,4\n1,5;2,5;3;4\n", "line 2"),
        ("1,2,3,4\noops\n", "line 2"),
        ("x1,y1,x2,y2\n1,2,3,4\n", "must be x, y, width, height"),
        ("#REF!,2,3,4\n1,2,3,4\n", "line 1"),
    ],
)
def test_ambiguous_labels_are_refused(tmp_path, text, fault):
    (file := tmp_path / "labels.txt").write_text(text)
    with pytest.raises(ValueError, match=fault):
        read_boxes(file)


def test_images_come_in_natural_order_without_strays(tmp_path):
    for name in ("10.JPG", "2.png", "1.jpg", "Thumbs.db", "._1.jpg", "preview.jpg", "3.txt"):
        (tmp_path / name).touch()
    assert [file.name for file in list_images(tmp_path)] == ["1.jpg", "2.png", "10.JPG"]
    with pytest.raises(ValueError, match=r"cannot read .*1\.jpg"):
        list(open_source(tmp_path))


def write_twenty_frames(file):
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120))
    for _ in range(20):
        writer.write(cv2.resize(BGR, (160, 120)))
    writer.release()
    return file


def test_a_video_that_ends_early_says_how_many_frames_were_read(tmp_path, caplog):
    file = write_twenty_frames(tmp_path / "cut.avi")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    stamps = [frame.stamp for frame in open_source(file)]
    assert stamps == pytest.approx(np.arange(len(stamps)) / 10)
    assert f"read {len(stamps)} of 20 frames" in caplog.text


def test_a_video_with_a_broken_frame_says_how_many_frames_were_read(tmp_path, caplog):
    data = bytearray((file := write_twenty_frames(tmp_path / "broken.avi")).read_bytes())
    start = [match.start() for match in re.finditer(b"\xff\xd8\xff", data)][8]
    data[start : start + 1500] = bytes(1500)
    file.write_bytes(data)
    frames = list(open_source(file))
    assert f"read {len(frames)} of 20 frames" in caplog.text


def test_the_benchmarks_irregular_sequences(otb):
    found = {each.name: each for f in find_items(otb) for each in read_sequences(f)}
    assert found["David"].frames.files[0].name == "0300.jpg"
    assert found["Diving"].frames.length == 215
    assert found["Football1"].frames.length == 74
    assert found["Jogging-2"].truth[0].tolist() == [179, 78, 37, 114]
