"""Segment an object from a box or a point, and follow its mask through frames, with SAM 2.1.

The model was trained on 1,024 px images, which take a CPU many seconds each. Here it sees a small
crop around the object: 224 px to follow a box, and 448 px to find the object under a click.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from struck_ros.errors import brief, install_advice
from struck_ros.files import file_versions
from struck_ros.geometry import Box, shape_fault, trackable_part
from struck_ros.ops.crop import crop
from struck_ros.targets.frames import checked_frame

MODEL = "facebook/sam2.1-hiera-tiny"

_PIXELS = 224  # The crop's side. It fills the model's attention windows, so none is padded.
_CLICK_PIXELS = 2 * _PIXELS  # With fewer, a click gives a part of the object and not the whole.
_CONTEXT = 3.0  # The crop's side, in the object's sizes.
_MIN_CONTEXT = 1.6  # The crop's side is at least this many times the object's longer side.
_MIN_SIDE = 48.0  # Pixels of the frame. A smaller crop would be mostly blur.
_WIDENING = 1.25  # The crop grows by this factor on each frame in which the object is not seen.
_MAX_WIDENING = 3.0
_SPECK = 0.05  # A piece of a mask is dropped if it is below this share of the largest piece.
_MIN_RATING = 0.05  # A mask that the model rates lower than this is often the background.
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
_POINT, _TOP_LEFT, _BOTTOM_RIGHT = 1, 2, 3  # The model's labels for the points of a prompt.


class Mask(NamedTuple):
    """Where an object's mask lies in one frame."""

    box: Box  # The upright bounds, in the frame's pixels.
    is_cut: bool  # Whether it reaches the edge of the crop that the model saw.


class Segmenter:
    """SAM 2.1 tiny on the CPU. Images are grey or BGR arrays of any depth.

    `weights` is a folder with the model's config.json and model.safetensors. Without it the model
    is downloaded from the Hugging Face hub on first use.
    """

    def __init__(self, weights: str | Path = "") -> None:
        """Raises ImportError, with what to install, if the `segment` extra is missing."""
        _require_libraries()
        self._folder = Path(weights).expanduser() if weights else _downloaded()
        self._model = _load(self._folder, _PIXELS)
        self.identity = file_versions([self._folder / "model.safetensors", Path(__file__)])
        """Text that changes when the weights or this code do, for keeping results."""

    def box_at(self, image: np.ndarray, x: float, y: float) -> Box:
        """The box of the object under a click. Raises ValueError if there is none to track."""
        height, width = (image := checked_frame(image)).shape[:2]
        if not (0 <= x < width and 0 <= y < height):
            raise ValueError(f"point {x:g},{y:g} is outside the {width}x{height} image")
        near = Box.around(x, y, *[min(width, height) / 2] * 2)
        mask = _Session(self.click_model).prompt(image, near, {_POINT: (x, y)})
        if mask is None or mask.is_cut:  # The object may be larger than the crop.
            whole = Box.around(width / 2, height / 2, *[max(width, height)] * 2)
            mask = _Session(self.click_model).prompt(image, whole, {_POINT: (x, y)})
        if mask is None:
            raise ValueError(f"no object was found at {x:g},{y:g}; click on its middle")
        if fault := shape_fault(mask.box):
            raise ValueError(f"the object at {x:g},{y:g} {fault}")
        return mask.box

    @cached_property
    def click_model(self) -> Any:
        """The model as `box_at` runs it. It is loaded on first use."""
        model = _load(self._folder, _CLICK_PIXELS)
        model.mask_decoder.register_forward_hook(_rate_by_area)
        return model

    def follow(self, image: np.ndarray, box: Box) -> MaskTracker:
        """Start to follow the object that fills a box."""
        image = checked_frame(image)
        return MaskTracker(_Session(self._model), image, trackable_part(box, *image.shape[1::-1]))


class MaskTracker:
    """Follows one object through frames, forwards or backwards in time, in constant memory."""

    def __init__(self, session: _Session, image: np.ndarray, box: Box) -> None:
        self._session, self._box = session, box
        self._side, self._widening = _crop_side(box), 1.0
        corners = {_TOP_LEFT: box[:2], _BOTTOM_RIGHT: (box.x + box.width, box.y + box.height)}
        self.first_mask = session.prompt(image, self._region(), corners)

    def update(self, image: np.ndarray) -> Mask | None:
        """The object's mask in the next frame, or None if it is hidden or out of view."""
        mask = self._session.propagate(checked_frame(image), self._region())
        if mask is None:
            self._widening = min(self._widening * _WIDENING, _MAX_WIDENING)
            return None
        # The crop shrinks slowly, so that it still holds an object that is partly covered.
        self._side = max(_crop_side(mask.box), 0.9 * self._side)
        self._box, self._widening = mask.box, 1.0
        return mask

    def move_to(self, box: Box) -> None:
        """Look around this box on the next frame, as when some frames have been left out."""
        self._box, self._side, self._widening = box, _crop_side(box), 1.0

    def _region(self) -> Box:
        return Box.around(*self._box.centre, *[self._side * self._widening] * 2)


class _Session:
    """The model's memory of one object: the frame of its prompt, and the newest that showed it."""

    def __init__(self, model: Any) -> None:
        from transformers import Sam2VideoInferenceSession

        self._model, self._side, self._count = model, model.config.image_size, 0
        self._state: Any = Sam2VideoInferenceSession(dtype=model.dtype)
        self._object = self._state.obj_id_to_idx(0)

    def prompt(
        self, image: np.ndarray, region: Box, points: Mapping[int, tuple[float, ...]]
    ) -> Mask | None:
        import torch

        places = (np.array([*points.values()]) - region[:2]) * self._side / region.width
        inputs = {
            "point_coords": torch.tensor(places, dtype=self._model.dtype)[None, None],
            "point_labels": torch.tensor([[[*points]]], dtype=torch.int32),
        }
        self._state.add_point_inputs(self._object, 0, inputs)
        self._state.obj_with_new_inputs = [0]
        mask, self._count = self._run(image, region), 1
        return mask

    def propagate(self, image: np.ndarray, region: Box) -> Mask | None:
        # A frame without the object is overwritten by the next, so that a long absence does not
        # push the object out of the memory.
        if mask := self._run(image, region):
            self._count += 1
        # The session would keep every frame's results, though the model reads only the newest.
        unused = self._count - self._model.config.max_object_pointers_in_encoder
        self._state.output_dict_per_obj[self._object]["non_cond_frame_outputs"].pop(unused, None)
        self._state.frames_tracked_per_obj[self._object].pop(unused, None)
        return mask

    def _run(self, image: np.ndarray, region: Box) -> Mask | None:
        import torch

        rgb = (crop(image, region, (self._side, self._side))[..., ::-1] - _MEAN) / _DEVIATION
        pixels = torch.from_numpy(rgb).permute(2, 0, 1)
        output = self._model(self._state, frame_idx=self._count, frame=pixels)
        self._state.processed_frames.clear()
        self._state.cache.clear_all()
        logits = cv2.resize(output.pred_masks[0, 0].float().numpy(), (self._side, self._side))
        return _mask_of(logits > 0, region, image.shape[1::-1])


def _rate_by_area(decoder: Any, inputs: Any, outputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Make the model take the largest of the three masks that it offers for a point.

    They are an object, a part of it and a part of that. The model is surest of the small ones, so
    by its own rating a click on a person would give the shirt.
    """
    masks, ratings, *others = outputs
    areas = (masks > 0).float().mean((-2, -1))
    return masks, ratings.where(ratings < _MIN_RATING, 1 + areas), *others


def _crop_side(box: Box) -> float:
    usual = _CONTEXT * math.sqrt(box.width * box.height)
    return max(usual, _MIN_CONTEXT * max(box.width, box.height), _MIN_SIDE)


def _mask_of(inside: np.ndarray, region: Box, frame_size: tuple[int, ...]) -> Mask | None:
    """Drop the specks from the model's mask of a crop, and place what is left in the frame."""
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    if not len(areas):
        return None
    pixels = np.append(False, areas >= _SPECK * areas.max())[pieces.astype(np.intp)]
    scale = region.width / len(pixels)
    bounds = Box(*cv2.boundingRect(pixels.view(np.uint8))).stretched(scale, scale)
    box = bounds.moved(region.x, region.y).clipped(*frame_size)
    is_cut = bool(pixels[[0, -1]].any() or pixels[:, [0, -1]].any())
    return Mask(box, is_cut) if min(box.width, box.height) >= 1 else None


def _require_libraries() -> None:
    try:
        import torch  # noqa: F401
        from transformers import Sam2VideoModel  # noqa: F401
    except ImportError as error:
        advice = install_advice("segment", "torch torchvision 'transformers>=5'")
        raise ImportError(f"segmenting needs the `segment` extra. {advice}") from error


def _load(folder: Path, side: int) -> Any:
    """The model, set up for square crops with this many pixels to a side."""
    from transformers import Sam2VideoConfig, Sam2VideoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()  # It warns of old names in the published configuration.
    try:
        config: Any = Sam2VideoConfig.from_json_file(folder / "config.json")
        config.image_size = config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
        config.memory_attention_rope_feat_sizes = [side // 16] * 2
        loaded: Any = Sam2VideoModel.from_pretrained(
            folder, config=config, output_loading_info=True
        )
        model, report = loaded
        if report["missing_keys"]:
            raise ValueError(f"{len(report['missing_keys'])} of its tensors are missing")
    except Exception as error:  # transformers, safetensors and torch share no narrower type.
        raise ValueError(f"{folder} does not hold SAM 2.1 ({brief(error)})") from error
    return model.eval()


def _downloaded() -> Path:
    """The model's folder in the hub's cache. The network is used only if it is not yet there."""
    from huggingface_hub import hf_hub_download

    def fetch(**options: Any) -> Path:
        hf_hub_download(MODEL, "config.json", **options)
        return Path(hf_hub_download(MODEL, "model.safetensors", **options)).parent

    with suppress(OSError):
        return fetch(local_files_only=True)
    try:
        return fetch()
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        raise OSError(
            f"could not get {MODEL} ({brief(error)}). Run once with internet access, or download "
            f"config.json and model.safetensors from https://huggingface.co/{MODEL} and give "
            "their folder as the weights"
        ) from error
