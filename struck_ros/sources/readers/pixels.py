"""Decode the fields of ROS image messages, with no ROS, and without copying where possible."""

from __future__ import annotations

import re
import struct
import zlib
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from struck_ros.targets.frames import MAX_PIXELS

PNG_MAGIC = b"\x89PNG"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_DEPTHS = {"8U": "u1", "8S": "i1", "16U": "u2", "16S": "i2", "32S": "i4", "32F": "f4", "64F": "f8"}
# OpenCV names a Bayer pattern by its second row, ROS by its first.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_PACKED_YUV = {
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
}
_PLANAR_YUV = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
_DEPTH_HEAD = struct.Struct("<iff")  # compressedDepth's: a kind, and two numbers that scale depth.
_ZSTD_HEAD = struct.Struct("<IIBII")  # Height, width, byte order, step and the encoding's length.


def decode_raw(message: Any) -> np.ndarray:
    """A grey or BGR array from anything with the fields of `sensor_msgs/Image`."""
    encoding = message.encoding.lower()
    if match := re.fullmatch(r"(mono|rgba?|bgra?)(8|16)", encoding):
        order, bits = match.groups()
        pixels = _pixels(message, _DEPTHS[bits + "U"], 1 if order == "mono" else len(order))
        return pixels[..., 2::-1] if order.startswith("rgb") else pixels[..., :3]
    if match := re.fullmatch(rf"({'|'.join(_DEPTHS)})(?:C([134])?)", encoding.upper()):
        return _pixels(message, _DEPTHS[match[1]], int(match[2] or 1))[..., :3]
    if match := re.fullmatch(rf"bayer_({'|'.join(_BAYER)})(8|16)", encoding):
        return cv2.cvtColor(_pixels(message, _DEPTHS[match[2] + "U"], 1), _BAYER[match[1]])
    if encoding not in _PACKED_YUV | _PLANAR_YUV:
        raise ValueError(f"unsupported image encoding {message.encoding!r}")
    if message.width % 2 or (encoding in _PLANAR_YUV and message.height % 2):
        raise ValueError(f"a {encoding} image cannot be {message.width}x{message.height}")
    if encoding in _PACKED_YUV:
        return cv2.cvtColor(_pixels(message, "u1", 2), _PACKED_YUV[encoding])
    return cv2.cvtColor(_pixels(message, "u1", 1, message.height // 2), _PLANAR_YUV[encoding])


def decode_compressed(data: Any, format: str = "") -> np.ndarray:
    """A grey or BGR array from the bytes of an image file, or of a `CompressedImage`.

    image_transport's formats are "zstd", "ENCODING; compressedDepth CODEC" and
    "ENCODING; CODEC compressed STORED", where STORED is empty if the pixels kept their encoding.
    """
    data, words = np.frombuffer(data, np.uint8), format.lower()
    if words.strip() == "zstd":
        return decode_raw(_unpacked_image(data))
    if "compresseddepth" in words or bytes(data[_DEPTH_HEAD.size :][:4]) == PNG_MAGIC:
        return _decode_depth(data, words)
    image = _decode_file(data, format)
    named = re.fullmatch(r"(\w+); *\w+ compressed *(\w*) *", words)
    stored = (named[2] or named[1]) if named else words.partition(";")[0]
    if named and image.ndim == 3 and stored.startswith("rgb"):
        return image[..., ::-1]
    mosaic = re.match(rf"bayer_({'|'.join(_BAYER)})", stored)
    if mosaic and image.ndim == 2 and image.dtype.kind == "u":
        return cv2.cvtColor(image, _BAYER[mosaic[1]])
    return image


def _decode_file(data: np.ndarray, format: str) -> np.ndarray:
    try:
        image = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:  # There are no bytes, or the size cannot be right.
        image = None
    if image is not None:
        return image
    if not format or re.search(r"jpe?g|png|tiff?|webp|bmp", format, re.IGNORECASE):
        raise ValueError("the compressed image is broken or of an unknown format")
    raise ValueError(
        f"cannot decode images in the format {format!r}; turn them into raw ones with "
        "`ros2 run image_transport republish`"
    )


def _unpacked_image(data: np.ndarray) -> Any:
    """The `Image` inside a message of zstd_image_transport, which despite its name may use gzip."""
    import zstandard

    try:
        height, width, is_bigendian, step, length = _ZSTD_HEAD.unpack_from(data.data)
        rest = bytes(data[_ZSTD_HEAD.size :])
        encoding, packed = rest[:length].decode(), rest[length:]
        most = min(2 * height * step, 16 * MAX_PIXELS) + 1  # NV12 has more rows than its height.
        if packed.startswith(ZSTD_MAGIC):
            pixels = zstandard.ZstdDecompressor().stream_reader(packed).read(most)
        else:
            pixels = zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(packed, most)
    except (struct.error, UnicodeDecodeError, zlib.error, zstandard.ZstdError):
        raise ValueError("the zstd image is broken") from None
    sizes = {"height": height, "width": width, "step": step}
    return SimpleNamespace(**sizes, encoding=encoding, is_bigendian=is_bigendian, data=pixels)


def _decode_depth(data: np.ndarray, format: str) -> np.ndarray:
    """Integer depth as it was sent, or float depth with NaN where there is none."""
    if len(data) <= _DEPTH_HEAD.size:
        raise ValueError("the compressedDepth image is broken")
    _, scale, offset = _DEPTH_HEAD.unpack_from(data.data)
    packed = data[_DEPTH_HEAD.size :]
    levels = _decode_rvl(packed) if "rvl" in format else _decode_file(packed, format + " png")
    if not format.startswith("32f"):
        return levels
    # Float depth is sent as its inverse, which keeps more detail nearby.
    with np.errstate(all="ignore"):
        return np.where(levels, scale / (levels - offset), np.nan).astype(np.float32)


def _decode_rvl(data: np.ndarray) -> np.ndarray:
    """Wilson's RVL coding: runs of zeros and of differences, as numbers of variable length."""
    broken = ValueError("the RVL depth image is broken")
    words = np.frombuffer(bytes(data[: len(data) // 4 * 4]), "<u4")
    if len(words) < 3 or not 0 < (count := int(words[0]) * int(words[1])) <= MAX_PIXELS:
        raise broken
    # Each nibble holds three bits of a number, lowest first, and says whether more follow.
    nibbles = (words[2:, None] >> np.arange(28, -1, -4) & 15).ravel()
    is_first = np.append(True, nibbles[:-1] < 8)
    starts = np.flatnonzero(is_first)
    places = np.arange(len(nibbles)) - starts[is_first.cumsum() - 1]
    numbers = np.add.reduceat((nibbles & 7) << 3 * places.clip(max=10), starts)
    has_depth, is_difference = np.zeros(count, bool), np.zeros(len(numbers), bool)
    pixel = at = 0
    while pixel < count:
        zeros, run = [*numbers[at : at + 2].tolist(), count + 1, count + 1][:2]
        pixel, at = pixel + zeros + run, at + 2 + run
        if pixel > count or at > len(numbers):
            raise broken
        has_depth[pixel - run : pixel] = is_difference[at - run : at] = True
    zigzag, levels = numbers[is_difference], np.zeros(count, np.uint16)
    levels[has_depth] = ((zigzag >> 1) ^ -(zigzag & 1)).cumsum()
    return levels.reshape(words[1], words[0])


def _pixels(message: Any, depth: str, channels: int, extra_rows: int = 0) -> np.ndarray:
    dtype = np.dtype((">" if message.is_bigendian else "<") + depth)
    rows, pixel = message.height + extra_rows, channels * dtype.itemsize
    name = f"the {message.width}x{message.height} {message.encoding} image"
    if message.width * message.height == 0:
        raise ValueError(f"{name} has no pixels")
    if message.step < message.width * pixel:
        raise ValueError(f"{name} has a step of {message.step}, shorter than a row")
    if len(message.data) < message.step * rows:
        raise ValueError(f"{name} has {len(message.data)} bytes; it needs {message.step * rows}")
    shape, strides = (rows, message.width, channels), (message.step, pixel, dtype.itemsize)
    pixels: np.ndarray = np.ndarray(shape, dtype, message.data, strides=strides)
    return np.require(pixels, dtype.newbyteorder("="), "A")
