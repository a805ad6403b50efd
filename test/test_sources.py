import gzip
import struct
from itertools import groupby
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import zstandard

from struck_ros.sources.labels.datasets import find_items
from struck_ros.sources.labels.ground_truth import format_boxes, read_boxes
from struck_ros.sources.labels.otb import read_sequences
from struck_ros.sources.readers.folder import list_images
from struck_ros.sources.readers.messages import decode
from struck_ros.sources.readers.opening import open_source
from struck_ros.sources.readers.pixels import decode_compressed, decode_raw

BGR = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
FLAT = np.full((6, 8, 3), (200, 120, 40), np.uint8)
MOSAIC = np.tile(np.uint8([[40, 120], [120, 200]]), (3, 4))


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
        ("bayer_rggb8; png compressed ", MOSAIC, FLAT),
        ("rgb8; tiff compressed ", FLAT[..., ::-1], FLAT),
        ("bgr8; tiff compressed ", FLAT, FLAT),
        ("bayer_rggb8; jpeg compressed bayer_rggb8", MOSAIC, FLAT),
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


@pytest.mark.parametrize(
    "names",
    [
        "1700000000.05 1700000000.25 1700000000.5 1700000001.0",
        "1700000000.25 1700000000.5 1700000001 1700000001.125",
        "t9.75s_rgb t10s_rgb t10.125s_rgb t10.5s_rgb",
        "0,25 0,5 0,75",
        "1700000000.33333333 1700000000.133333333 1700000001.5",  # Seconds, and nanoseconds.
        "1700000000_33333333 1700000000_133333333",
        "cam1.2 cam1.9 cam1.10",
        "1.7e+09 1.70000000025e+09 1.7000000005e+09",
        "2024-05-01T09:59:59.75Z 2024-05-01T10:00:00Z 2024-05-01T10:00:00.5Z",
        "2024.05.01_09.59.59 2024.05.01_10.00.00 2024.10.01_08.00.00",
        "31-05-2024_23-59-59 01-06-2024_00-00-00",
        "12.31.2024_23.59 01.01.2025_00.00",
        "31-Jan-2024_23-59 01-Feb-2024_00-00",
        "Jul_31_2024_23-59 Aug_1_2024_00-00",
        "at_12.30.00_AM at_11.59.59_AM at_12.00.01_PM at_1.00.00_PM",
    ],
)
def test_frames_that_are_named_by_their_time_come_in_order(tmp_path, names):
    for name in names.split():
        (tmp_path / f"{name}.png").touch()
    assert [file.stem for file in list_images(tmp_path)] == names.split()


def test_dates_whose_order_is_unclear_are_refused(tmp_path):
    for name in ("01-06-2024.png", "02-05-2024.png"):
        (tmp_path / name).touch()
    with pytest.raises(ValueError, match="cannot tell the day from the month"):
        list_images(tmp_path)


@pytest.mark.parametrize(
    ("colour", "depth"),
    [("{}_color.png", "{}_depth.tiff"), ("{}.jpg", "{}.png"), ("{}.25.png", "{}.26.png")],
)
def test_depth_images_among_colour_ones_are_left_out(tmp_path, colour, depth, caplog):
    for number in range(3):
        cv2.imwrite(str(tmp_path / colour.format(number)), FLAT)
        cv2.imwrite(str(tmp_path / depth.format(number)), np.ones((6, 8), np.uint16))
    assert [file.name for file in list_images(tmp_path)] == list(map(colour.format, range(3)))
    assert f"3 depth images, such as {depth.format(0)}" in caplog.text


def test_two_cameras_in_one_folder_are_named_but_a_stray_is_not(tmp_path):
    for name in (*(f"{number}_left.png" for number in range(9)), "plot 1.png"):
        (tmp_path / name).touch()
    assert len(list_images(tmp_path)) == 9
    for number in range(9):
        (tmp_path / f"{number}_right.png").touch()
    with pytest.raises(ValueError, match=r"two streams.* 0_right.png and 0_left.png"):
        list_images(tmp_path)


def compressed_depth(levels, scale=0.0, offset=0.0, codec="png"):
    packed = rvl(levels) if codec == "rvl" else cv2.imencode(".png", levels)[1].tobytes()
    return struct.pack("<iff", 0, scale, offset) + packed


def rvl(levels):
    """Wilson's coding, one number at a time."""
    numbers, before, nibbles = [], 0, ""
    runs = [list(run) for _, run in groupby(levels.ravel().tolist(), bool)]
    runs = [[]] * bool(runs[0][0]) + runs + [[]]
    for zeros, values in zip(runs[::2], runs[1::2], strict=False):
        numbers += [len(zeros), len(values)]
        for value in values:
            numbers.append(2 * (value - before) if value >= before else 2 * (before - value) - 1)
            before = value
    for number in numbers:
        *lower, highest = reversed(f"{number:o}")
        nibbles += "".join(f"{int(digit) + 8:x}" for digit in lower) + highest
    words = [int(nibbles[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(nibbles), 8)]
    return np.array([*levels.shape[::-1], *words], "<u4").tobytes()


@pytest.mark.parametrize("codec", ["", "png", "rvl"])
def test_compressed_depth(codec):
    rng = np.random.default_rng(0)
    levels = rng.integers(1, 2**16, (6, 8), np.uint16) * (rng.random((6, 8)) < 0.7)
    format, data = f"; compressedDepth {codec}".strip(), compressed_depth(levels, 1e4, -99, codec)
    np.testing.assert_array_equal(decode_compressed(data, "16UC1" + format), levels)
    metres = np.where(levels, 1e4 / (levels + 99.0), np.nan)
    np.testing.assert_allclose(decode_compressed(data, "32FC1" + format), metres, rtol=1e-6)
    for length in (0, 14, 40):
        with pytest.raises(ValueError, match="broken"):
            decode_compressed(data[:length], "16UC1" + format)


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_the_zstd_transport(pack):
    data = struct.pack("<IIBII", 6, 8, 0, 24, 4) + b"rgb8" + pack(BGR[..., ::-1].tobytes())
    np.testing.assert_array_equal(decode_compressed(data, "zstd"), BGR)
    for length in (5, 40):
        with pytest.raises(ValueError, match=r"broken|bytes"):
            decode_compressed(data[:length], "zstd")


def test_a_format_that_cannot_be_read_is_named():
    with pytest.raises(ValueError, match=r"'rgb8; qoi compressed rgb8'.*republish"):
        decode_compressed(b"qoif", "rgb8; qoi compressed rgb8")


def test_the_benchmarks_irregular_sequences(otb):
    found = {each.name: each for f in find_items(otb) for each in read_sequences(f)}
    assert found["David"].frames.files[0].name == "0300.jpg"
    assert found["Diving"].frames.length == 215
    assert found["Football1"].frames.length == 74
    assert found["Jogging-2"].truth[0].tolist() == [179, 78, 37, 114]
