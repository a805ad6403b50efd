"""Decode the fields of ROS image messages, with no ROS, and without copying where possible."""

from __future__ import annotations

import re
from typing import Any

import cv2
import numpy as np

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
    """A grey or BGR array from the bytes of a JPEG, PNG or other image file.

    A `CompressedImage`'s format may name the original encoding, and then the one that is stored.
    """
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:  # no bytes, or a size that cannot be right
        image = None
    if image is None:
        raise ValueError("the compressed image is broken or of an unknown format")
    if image.ndim == 3 and " compressed rgb" in format:
        return image[..., ::-1]
    mosaic = re.fullmatch(rf"bayer_({'|'.join(_BAYER)})\d+; \w+ compressed ?", format)
    if mosaic and image.ndim == 2 and image.dtype.kind == "u":
        return cv2.cvtColor(image, _BAYER[mosaic[1]])
    return image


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
