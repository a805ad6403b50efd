"""The table of targets on one stream: adding, following, removing, saving and loading them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from struck_ros.geometry import Box, as_box, trackable_part
from struck_ros.options import TrackerOptions
from struck_ros.targets import saved
from struck_ros.targets.detections import Detection, Start, match_detections
from struck_ros.targets.frames import DEFAULT_INTERVAL, Cadence, Frame, as_frame
from struck_ros.targets.loop import TrackingLoop
from struck_ros.targets.records import Record, catch_up
from struck_ros.targets.results import ModelSnapshot, Result, Track
from struck_ros.trackers.dense import TrackerSettings
from struck_ros.trackers.presets import DEFAULT_TRACKER, preset


class MultiTracker:
    """Follows any number of targets. Keyword options are the fields of `TrackerOptions`.

    `settings` takes the place of the named tracker's, for experiments. A call that refuses its
    input leaves the targets as they were.
    """

    def __init__(
        self,
        tracker: str = DEFAULT_TRACKER,
        settings: TrackerSettings | None = None,
        **options: Any,
    ) -> None:
        self.options = TrackerOptions(tracker, **options)
        self.settings = settings or preset(tracker, self.options.backbone, self.options.weights)
        self._loop = TrackingLoop(self.settings, self.options.device, self.options.seed)
        self.stopwatch = self._loop.stopwatch
        self._records: dict[str, Record] = {}
        # A target that has been loaded or saved must stay in its file until the user removes it.
        # If `lost_timeout` drops such a target, its pictures are kept for the next save.
        self._stored_ids: set[str] = set()
        self._dropped: dict[str, saved.SavedTarget] = {}
        self._fresh_ids, self._serials = map(str, count(1)), count()
        self._stamp: float | None = None
        self.cadence = Cadence()
        """Says how large a jump of the stamps is a break in the stream."""
        self.frame_size: tuple[int, ...] = ()
        """The width and height of the frames, or empty before the first."""
        self.frame_count = 0
        """The frames that have been through `update`."""

    @property
    def device(self) -> str:
        """The device in use, by torch's name. Under `auto` it becomes "cpu" if the GPU fails."""
        return self._loop.ops.device

    @property
    def placement(self) -> str:
        """What runs where now, in words."""
        return self._loop.ops.placement

    @property
    def estimates(self) -> Result:
        """The newest estimate of each target, by id."""
        return self.result()

    @property
    def ids_to_save(self) -> list[str]:
        """The ids that `save` would write, which include stored targets that have timed out."""
        return [*self._records, *self._dropped]

    def add(
        self,
        frame: Frame | np.ndarray,
        box: str | Iterable[float],
        id: str = "",
        class_id: str = "",
        later: Iterable[Frame] = (),
    ) -> str:
        """Start a target at `box` in `frame`, or restart the one with this id. Returns its id.

        If the box was drawn on an earlier frame, give that frame, and in `later` some of the frames
        since, ending with the newest. The target then catches up with the others.
        """
        frame = as_frame(frame)
        first_box = trackable_part(as_box(box), *frame.size)
        self._check_room_for([*self._records, id])
        if id in self._records:
            class_id = class_id or self._records[id].class_id
        record = Record(self._loop.start(frame, first_box), next(self._serials), class_id)
        # This holds even if the tracker doubts the box, so that one detection starts one target.
        record.trail.append((self._stamp if frame.stamp is None else frame.stamp) or 0.0, first_box)
        others = [each for key, each in self._records.items() if key != id]
        others = others if frame.size == self.frame_size else []
        catch_up(self._loop, record, frame, later, others, self.cadence.stamp_limit)

        self._follow_size(frame.size)
        id = id or next(fresh for fresh in self._fresh_ids if fresh not in self.ids_to_save)
        self._records[id] = record
        self._dropped.pop(id, None)
        return id

    def update(
        self,
        frame: Frame | np.ndarray,
        stamp: float | None = None,
        with_insights: bool = False,
        expected: Mapping[str, tuple[float, float]] | None = None,
    ) -> Result:
        """Follow all targets into the next frame. `stamp` is in seconds, for a bare image.

        With `with_insights`, the result also has what is needed to draw the targets' models.
        `expected` has the pixel around which to look for some targets, by id, such as from a 3D
        filter. Those outside the frame are ignored.
        """
        frame = as_frame(frame, stamp)
        interval, self._stamp = self.cadence.interval(self._stamp, frame.stamp), frame.stamp
        self._follow_size(frame.size)
        if interval.is_break:
            self.lose_all()

        for id, record in self._records.items():
            centre = (expected or {}).get(id)
            is_in_view = centre and Box(0, 0, *frame.size).contains(*centre)
            record.target.expect(centre if is_in_view and not interval.is_break else None)
        targets = [record.target for record in self._records.values()]
        self._loop.step(targets, frame, interval.motion_seconds)

        for id, record in list(self._records.items()):
            record.frames += 1
            if interval.gap < 0:
                record.trail.clear()  # Its stamps would be taken for those of the frames to come.
            record.trail.append(frame.stamp or 0.0, record.likely_box)
            record.target.lifecycle.count_lost_time(interval)
            if 0 < self.options.lost_timeout < record.target.lifecycle.lost_seconds:
                self._drop(id)
        self.frame_count += 1
        return self.result(with_insights)

    def match_detections(self, detections: Sequence[Detection], stamp: float) -> list[Start]:
        """Compare a detector's boxes with where the targets were in the frame with this stamp.

        Matched targets take the detection's class. Returns what to give to `add_detected`.
        """
        return match_detections(self._records, detections, stamp)

    def add_detected(
        self, frame: Frame, box: Box, id: str = "", class_id: str = "", later: Iterable[Frame] = ()
    ) -> str:
        """Do as `add` does, but restart a target only if the box looks like it.

        Otherwise a detection of whatever covers a target would take its id.
        """
        frame, record = as_frame(frame), self._records.get(id)
        box = trackable_part(as_box(box), *frame.size)
        if record and not self._loop.recognises(record.target, frame, box):
            return id
        return self.add(frame, box, id, class_id, later)

    def boxes_at(self, stamp: float) -> dict[str, Box]:
        """Return the boxes of the targets that were in view in the frame with this stamp."""
        boxes = ((id, each.trail.box_at(stamp)) for id, each in self._records.items())
        return {id: box for id, box in boxes if box}

    def remove(self, id: str) -> None:
        """Forget a target. It also leaves its file at the next `save`."""
        if not (self._records.pop(id, None) or self._dropped.pop(id, None)):
            raise ValueError(f"there is no target {id!r}")
        self._stored_ids.discard(id)

    def clear(self) -> None:
        """Remove all targets."""
        for id in self.ids_to_save:
            self.remove(id)

    def lose_all(self) -> None:
        """Mark a break in the stream: every target is lost until it is recognised again."""
        for record in self._records.values():
            record.target.lose()

    def set_time(self, stamp: float | None) -> None:
        """Take this as the last frame's stamp, such as when moving to another stream."""
        self._stamp = stamp

    def result(self, with_insights: bool = False) -> Result:
        """Return what `update` would, for the targets as they are now, such as after an `add`."""
        records = self._records.items()
        return Result(
            [Track(id, each.estimate, each.class_id, each.serial) for id, each in records],
            {id: each.target.snapshot() for id, each in records if with_insights},
        )

    def insights(self) -> Mapping[str, ModelSnapshot]:
        """Return what each target has learnt and last saw, by id."""
        return self.result(with_insights=True).insights

    def save(self, path: str | PathLike[str]) -> None:
        """Store what all targets look like. The file is replaced whole, or not at all."""
        if len(self.ids_to_save) > self.options.max_targets:
            raise ValueError(
                f"the file would hold more than max_targets ({self.options.max_targets}); remove "
                f"some first, such as these that have timed out: {', '.join(self._dropped)}"
            )
        targets = {id: each.target.save() for id, each in self._records.items()} | self._dropped
        saved.write(Path(path).expanduser(), saved.SavedTargets(self.frame_size, targets))
        self._stored_ids.update(targets)

    def load(self, path: str | PathLike[str]) -> list[str]:
        """Look for saved targets in the frames to come. Returns their ids, which they take over."""
        return self.restore(saved.read(Path(path).expanduser()))

    def restore(
        self,
        contents: saved.SavedTargets,
        replace_all: bool = False,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> list[str]:
        """Do as `load` does with a file that has been read, and remove other targets if asked.

        Learning the targets takes a while, so `meanwhile` is called after each, and may `update`.
        """
        size, targets = contents
        self._check_room_for([*targets, *(() if replace_all else self._records)])
        loaded = {}
        for id, each in targets.items():
            loaded[id] = self._loop.restore(each)
            meanwhile()

        if replace_all:
            self.clear()
        self.frame_size = self.frame_size or size
        for id, target in loaded.items():
            target.rescale(*np.divide(self.frame_size, size))
            self._records[id] = Record(target, next(self._serials))
            self._dropped.pop(id, None)
        self._stored_ids.update(loaded)
        return list(loaded)

    def warm_up(self) -> None:
        """Compile or load all code now, so that the first real frames are not slow."""
        colour = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
        target = self._loop.start(Frame(colour), Box(32, 32, 32, 32))
        for pixels in (colour, colour.astype(np.uint16), colour.astype(np.float32)):
            for image in (pixels, pixels[..., ::-1]):  # numba compiles again for strided arrays.
                self._loop.step([target], Frame(image), DEFAULT_INTERVAL)
        target.lose()
        self._loop.step([target], Frame(colour), DEFAULT_INTERVAL)

    def _check_room_for(self, ids: Iterable[str]) -> None:
        if len(set(ids)) > self.options.max_targets:
            raise ValueError(f"no more targets: max_targets is {self.options.max_targets}")

    def _drop(self, id: str) -> None:
        target = self._records.pop(id).target
        if id in self._stored_ids:
            self._dropped[id] = target.save()

    def _follow_size(self, size: tuple[int, int]) -> None:
        last, self.frame_size = self.frame_size, size
        if not last or last == size:
            return
        across, down = np.divide(size, last)
        for record in self._records.values():
            record.target.rescale(across, down)
            record.trail.clear()
        for id, each in self._dropped.items():
            self._dropped[id] = each._replace(box=each.box.stretched(across, down))
        # The camera may have cropped instead of scaling, so the rescaled boxes are only guesses.
        self.lose_all()
