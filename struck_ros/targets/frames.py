"""What the loop accepts as a frame."""

import numpy as np

MAX_PIXELS = 8192 * 4320

_NATIVE_TYPES = (np.uint8, np.uint16, np.float32)


def checked_frame(frame: object) -> np.ndarray:
    """The frame as an array that `ops` can read; the usual types are not copied."""
    if not isinstance(frame, np.ndarray):
        hint = " (OpenCV gives None for an image that it cannot read)" if frame is None else ""
        raise ValueError(f"a frame must be a numpy array; got {type(frame).__name__}{hint}")
    if frame.size == 0:
        raise ValueError(f"the frame is empty: its shape is {frame.shape}")
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"a frame must be grey, BGR or BGRA; got shape {frame.shape}")
    if frame.dtype.kind not in "buif":
        raise ValueError(f"a frame must hold numbers; got {frame.dtype}")
    if frame.shape[0] * frame.shape[1] > MAX_PIXELS:
        raise ValueError(f"the frame is {frame.shape[1]}x{frame.shape[0]}; the limit is 8192x4320")
    return np.asarray(frame, None if frame.dtype in _NATIVE_TYPES else np.float32)
