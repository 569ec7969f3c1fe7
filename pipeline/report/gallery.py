"""Frames as film strips: a small JPEG of each, with its boxes, masks and keypoints laid over it by the browser."""

import base64
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from ...core.manifest import ClassTotals
from ...core.model import TRACK, VISIBILITY, Clip, Frame
from ...core.settings.tile import TileSettings
from ...core.storage.location import in_parallel
from ...records.features import TILE_OFFSET
from .html import Content, section, tag
from .thumbnails import Thumbnails, small_mask
from .units import counted, dimensions, shortened

SHOWN_FRAMES = 4
COLOURS = 10  # in page.css
MOST_BOXES = 200  # drawn on one frame
_MOST_TILES = 400
_MOST_NAMED = 5  # with more boxes than this, a name shows only under the pointer


@dataclass(frozen=True)
class Strip:
    title: str
    frames: Sequence[Frame]
    dropped: Mapping[tuple[int, int], str] = field(default_factory=dict)  # the reason, by step and box
    tiles: Sequence[Sequence[int]] = ()  # left, top, width and height of each; the last is the one that is shown


@dataclass(frozen=True)
class Comparison:
    """One window or record: as it was read and as it is written, or only the latter if nothing is augmented."""

    strips: Sequence[Strip]
    remark: str = ""
    are_two_records: bool = False  # then a difference in their boxes is no loss

    @classmethod
    def of(cls, clip: Clip, *remarks: str | None, job: Mapping[str, Any] | None = None) -> "Comparison":
        """Of its first few frames."""
        after, more = clip.frames[:SHOWN_FRAMES], len(clip.frames) > SHOWN_FRAMES
        remarks = (*remarks, f"the first {SHOWN_FRAMES} frames" if more else None)
        strips = [Strip("Written", after)]
        if clip.original:
            dropped = {(step, box): reason for step, box, reason in clip.original.lost if step < SHOWN_FRAMES}
            before = clip.original.frames[:SHOWN_FRAMES]
            strips = [Strip("Before", before, dropped, _tiles(before[0], after[0], job)), Strip("After", after)]
        return cls(strips, " · ".join(filter(None, remarks)))


@dataclass(frozen=True)
class Palette:
    ranks: Mapping[str, int]

    @classmethod
    def of(cls, classes: Mapping[str, ClassTotals]) -> "Palette":
        """From the ledger's classes, so that the commonest differ in colour."""
        return cls({name: rank for rank, name in enumerate(sorted(classes, key=lambda name: -classes[name].read))})

    def __call__(self, name: str) -> str:
        return f"c{self.ranks.get(name, zlib.crc32(name.encode())) % COLOURS}"


def _tiles(source: Frame, tile: Frame, job: Mapping[str, Any] | None) -> list[Sequence[int]]:
    if not job or not job.get("tile") or TILE_OFFSET not in tile.extras:
        return []
    from ...stages.prepare.tiles import places

    settings = TileSettings.checked(job["tile"], "tile")
    corners = [*places(source.picture.width, source.picture.height, settings)[:_MOST_TILES], tile.extras[TILE_OFFSET]]
    return [(int(x), int(y), settings.size.width, settings.size.height) for x, y in corners]


def gallery(title: str, comparisons: Sequence[Comparison], palette: Palette, note: str | None = None) -> Content:
    if not comparisons:
        return None
    most = max(len(one.strips[0].frames) for one in comparisons)
    thumbnails = Thumbnails()
    cards = in_parallel(lambda comparison: _card(comparison, palette, thumbnails), comparisons)
    return section(
        title,
        tag("label.switch", tag("input", type="checkbox", checked=""), " Labels"),
        tag("p.note", note) if note else None,
        tag(f"div.gallery.{'film' if most > 1 else 'still'}", cards, style=f"--frames:{most}"),
    )


def _card(comparison: Comparison, palette: Palette, thumbnails: Thumbnails) -> Markup:
    try:
        strips = [_strip(strip, palette, thumbnails) for strip in comparison.strips]
    except Exception as error:  # a picture is never worth a finished job
        return tag("figure.card", tag("p.note.unshown", f"This sample cannot be shown: {shortened(str(error))}"))
    first = comparison.strips[0].frames
    title = " … ".join(dict.fromkeys(shortened(one.name or "(no name)", 80) for one in (first[0], first[-1])))
    lost = sum(frame.box_count for frame in first) - sum(frame.box_count for frame in comparison.strips[-1].frames)
    lost = len(comparison.strips[0].dropped) if comparison.strips[0].tiles else lost  # the rest are in other tiles
    reasons = ", ".join(sorted(set(comparison.strips[0].dropped.values())))
    is_crowded = any(frame.box_count > _MOST_NAMED for frame in first)
    names = list(dict.fromkeys(name for frame in first for name in frame.classes())) if is_crowded else []
    notes = [
        tag("span.lost", f"{counted(lost, 'box')} dropped", reasons and f": {reasons}")
        if lost and not comparison.are_two_records
        else None,
        tag("span", comparison.remark) if comparison.remark else None,
        (swatch(name, palette) for name in names[:COLOURS]),
    ]
    return tag(
        "figure.card.crowded" if is_crowded else "figure.card",
        tag("figcaption", title, title=title),
        tag("div.strips", strips),
        tag("p.note.remarks", notes),
    )


def swatch(name: str, palette: Palette) -> Markup:
    return tag("span.name", tag(f"i.swatch.{palette(name)}"), tag("bdi", shortened(name, 80)))


def _strip(strip: Strip, palette: Palette, thumbnails: Thumbnails) -> Markup:
    frames = strip.frames
    image, boxes = frames[0].image, sum(frame.box_count for frame in frames)
    facts = [dimensions(image.width, image.height), counted(boxes, "box")][: 1 + bool(boxes)]
    if any(frame.box_count > MOST_BOXES for frame in frames):
        facts.append(f"{MOST_BOXES} drawn on a frame")
    pictures = (
        _frame(
            frame,
            thumbnails(frame.picture),
            {box: why for (at, box), why in strip.dropped.items() if at == step},
            strip.tiles,
            palette,
        )
        for step, frame in enumerate(frames)
    )
    return tag("div.strip", tag("p", tag("b", strip.title), " ", " · ".join(facts)), tag("div.frames", pictures))


def _frame(
    frame: Frame, thumbnail: bytes, dropped: Mapping[int, str], tiles: Sequence[Sequence[int]], palette: Palette
) -> Markup:
    name, classes = shortened(frame.name or ""), frame.classes()
    source = f"data:image/jpeg;base64,{base64.b64encode(thumbnail).decode()}"
    corners = [box for boxes in frame.boxes for box in boxes[:MOST_BOXES].tolist()][:MOST_BOXES]
    tracks = [id for one in frame.objects for id in np.ravel(one.columns.get(TRACK, [-1] * len(one))).tolist()]
    boxes = (_box(box, classes[at], tracks[at], dropped.get(at), palette) for at, box in enumerate(corners))
    shapes = list(_shapes(frame, [palette(name) for name in classes[:MOST_BOXES]]))
    return tag(
        "div.frame",
        tag("img", src=source, alt=name, title=name),
        tag("svg", shapes, viewBox="0 0 1 1", preserveAspectRatio="none") if shapes else None,
        boxes,
        (_tile(place, frame, is_shown=at == len(tiles)) for at, place in enumerate(tiles, 1)),
        style=f"--shape:{frame.image.width / frame.image.height:.5f}",
        tabindex=0,  # a click gives it the focus, which enlarges it without a script
    )


def _tile(place: Sequence[int], frame: Frame, is_shown: bool) -> Markup:
    left, top, width, height = np.divide(place, (frame.picture.width, frame.picture.height) * 2)
    style = f"left:{left:.2%};top:{top:.2%};width:{width:.2%};height:{height:.2%}"
    return tag("span.tile.shown" if is_shown else "span.tile", style=style)


def _box(corners: Sequence[float], name: str, track: object, dropped: str | None, palette: Palette) -> Markup:
    left, top, right, bottom = corners
    text = shortened(name, 60) + (f" #{track}" if isinstance(track, int) and track >= 0 else "")
    return tag(
        f"span.box.{'dropped' if dropped else palette(name)}{'.high' * (top < 0.1)}{'.right' * (left > 0.7)}",
        tag("b", f"\N{MULTIPLICATION SIGN} {text}" if dropped else text),
        title=f"{text}, dropped: {dropped}" if dropped else text,
        style=f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%}",
    )


def _shapes(frame: Frame, colours: Sequence[str]) -> Iterator[Markup]:
    """Masks and keypoints, in fractions of the picture."""
    each_colour = iter(colours)
    for objects in frame.objects:
        for index, colour in zip(range(len(objects.boxes)), each_colour, strict=False):
            if objects.masks and (small := small_mask(objects.masks[index], frame.picture)) is not None:
                yield _mask(small, colour)
            if objects.keypoints is not None:
                flags = np.ravel(objects.columns[VISIBILITY][index]) if VISIBILITY in objects.columns else np.ones(1)
                points = np.where(flags[:, None] != 0, objects.keypoints[index], np.nan)
                yield from _keypoints(points, objects.keypoint_names)


def _mask(small: NDArray[np.uint8], colour: str) -> Markup:
    import cv2

    outlines = cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = sorted(outlines, key=len)[-50:]
    path = "".join(f"M{' '.join(map(str, cv2.approxPolyDP(one, 0.7, True).ravel().tolist()))}Z" for one in largest)
    scale = f"scale({1 / small.shape[1]:.6g} {1 / small.shape[0]:.6g}) translate(.5 .5)"
    return tag(f"path.mask.{colour}", d=path, transform=scale)


def _keypoints(points: NDArray[np.float64], names: Sequence[str]) -> Iterator[Markup]:
    """Left and right differ in colour, which shows whether they change places in a mirror."""
    sides = [next((side for side in ("left", "right") if side in name.lower()), "middle") for name in names]
    dots: dict[str, str] = {}
    for index, (x, y) in enumerate(points.tolist()):
        if not np.isnan(x):
            side = sides[index] if index < len(sides) else "middle"
            dots[side] = f"{dots.get(side, '')}M{x:.4f} {y:.4f}h0"
    if dots:
        yield tag("path.halo", d="".join(dots.values()))
    yield from (tag(f"path.point.{side}", d=path) for side, path in dots.items())
