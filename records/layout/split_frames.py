"""Cuts a record into one set of features for each frame, and joins such sets into a record of the same form."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.errors import BadRecord
from ...core.values import UNTYPED, Features, Values, joined, kind, rows, typed
from ..example import Record
from .detect import Layout

Lists = dict[str, list[Values]]

_STEP_AND_NAME = re.compile(r"(0|[1-9]\d{0,8})/(.+)", re.ASCII | re.DOTALL)


class Parts(NamedTuple):
    layout: Layout
    shared: Features  # true of all the frames
    frames: list[Features]
    loose: Lists  # feature lists whose steps are not frames
    per_box: tuple[str, ...] = ()  # features of the frame that are stored with a step for each box


def cut(record: Record, layout: Layout) -> Parts:
    context, lists = record.context, record.lists or {}
    match layout.form:
        case "example":
            return Parts(layout, {}, [dict(context)], {})
        case "rows":
            return _cut_rows(context, lists, layout)
        case "steps":
            return _cut_steps(context, lists, layout)
        case "stack":
            count = len(context[layout.image])
            for name in layout.layers:
                if len(context.get(name, [])) % count:
                    raise BadRecord("mismatched lists", f"{name!r} has {len(context[name])} images for {count} frames.")
            sliced = {
                name: rows(values, count)
                for name, values in context.items()
                if len(values) and len(values) % count == 0 and layout.derived.get(name) != "shape"
                if name not in layout.kept
            }
            frames = [{name: steps[step] for name, steps in sliced.items()} for step in range(count)]
            return Parts(layout, {n: values for n, values in context.items() if n not in sliced}, frames, lists)
        case "numbered":
            steps: dict[int, Features] = {}
            shared = {}
            for name, values in context.items():
                if found := _STEP_AND_NAME.fullmatch(name):
                    steps.setdefault(int(found[1]), {})[found[2]] = values
                else:
                    shared[name] = values
            if sorted(steps) != list(range(len(steps))):
                raise BadRecord("mismatched lists", "the steps in its features' names do not count up from 0.")
            return Parts(layout, shared, [steps[step] for step in range(len(steps))], lists)


def join(parts: Parts) -> Record:
    layout, shared, frames, loose, per_box = parts
    match layout.form:
        case "example":
            return Record(frames[0] | shared)
        case "rows":
            context, box_set = frames[0] | shared, layout.box_sets[0] if per_box else None
            count = len(box_set.read(context, 1, 1)) if box_set else 0
            stepped = {name: context.pop(name) for name in per_box}
            return Record(context, loose | {name: rows(v, count if len(v) else 0) for name, v in stepped.items()})
        case "steps":
            return Record(shared, loose | _by_feature(frames))
        case "stack":
            return Record(shared | {name: joined(steps) for name, steps in _by_feature(frames).items()}, loose)
        case "numbered":
            numbered = {f"{step}/{name}": values for step, frame in enumerate(frames) for name, values in frame.items()}
            return Record(shared | numbered, loose)


def _by_feature(frames: Sequence[Features]) -> Lists:
    lists: Lists = {}
    for frame in frames:
        for name, values in frame.items():
            lists.setdefault(name, []).append(values)
    return {name: typed(steps) for name, steps in lists.items()}


def _cut_rows(context: Features, lists: Lists, layout: Layout) -> Parts:
    if not layout.box_sets:
        return Parts(layout, {}, [dict(context)], lists)
    box_set = layout.box_sets[0]
    per_box = tuple(name for name in (*box_set.coordinates, *box_set.lists) if name in lists)
    if len(box_set.coordinates) == 1 and (steps := lists.get(box_set.coordinates[0])):
        layout = _with_row_length(layout, len(steps[0]) or None)
        box_set = layout.box_sets[0]
    frame = context | {name: joined(lists[name]) for name in per_box}
    count = len(box_set.read(frame, 1, 1))
    for name in per_box:
        if len(lengths := {len(step) for step in lists[name]}) > 1:
            raise BadRecord("mismatched lists", f"the steps of {name!r} differ in length: {sorted(lengths)[:5]}.")
        if len(frame[name]) and len(lists[name]) != count:
            raise BadRecord("mismatched lists", f"{name!r} has {len(lists[name])} steps for {count} boxes.")
    loose = {name: steps for name, steps in lists.items() if name not in per_box}
    return Parts(layout, {}, [frame], loose, per_box)


@functools.lru_cache(maxsize=64)  # records that are alike go on sharing one layout
def _with_row_length(layout: Layout, length: int | None) -> Layout:
    return replace(layout, box_sets=(replace(layout.box_sets[0], row_length=length), *layout.box_sets[1:]))


def _cut_steps(context: Features, lists: Lists, layout: Layout) -> Parts:
    frames: list[Features] = [{} for _ in lists[layout.image]]
    clocks = sorted((name for name in lists if name.endswith("/timestamp")), key=len, reverse=True)
    clock_of = {name: next((c for c in clocks if name.startswith(c.removesuffix("timestamp"))), None) for name in lists}
    own = None if "image/filename" in lists else clock_of[layout.image]  # a window has a step of all for each frame
    nearest = {clock: _nearest_frames(lists[clock], lists[own]) for clock in clocks if own and clock != own}
    of_boxes = {name for box_set in layout.box_sets for name in (*box_set.coordinates, *box_set.lists)}
    loose = {}
    for name, steps in lists.items():
        places = nearest.get(clock_of[name] or "", range(len(frames)))
        if places is not None and len(places) == len(steps) > 0:
            for place, values in zip(places, steps, strict=True):
                frames[place][name] = values
        elif name in of_boxes and any(map(len, steps)):
            raise BadRecord(
                "mismatched lists",
                f"{name!r} has {len(steps)} steps for {len(frames)} frames, and no timestamps pair each with a frame.",
            )
        else:
            loose[name] = steps
    return Parts(layout, dict(context), frames, loose)


def _nearest_frames(stream: list[Values], frames: list[Values]) -> Sequence[int] | None:
    """For a stream with timestamps of its own: the frame of each step, or None unless each has a different one."""
    if not frames or any(len(step) != 1 or kind(step) == "bytes" for step in (*stream, *frames)):
        return None
    stamps, frame_stamps = np.asarray(joined([*stream, UNTYPED])), np.asarray(joined(frames))
    if np.array_equal(stamps, frame_stamps):
        return range(len(frames))
    places = np.searchsorted(frame_stamps[:-1] / 2 + frame_stamps[1:] / 2, stamps)
    in_order = (np.diff(places) > 0).all() and (frame_stamps[1:] > frame_stamps[:-1]).all()
    return places.tolist() if in_order else None
