"""Cuts clips into tiles. Each place in a window is a clip of its own."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...augment.geometry import Motion
from ...core.errors import JobError
from ...core.images.picture import Picture, Pixels
from ...core.ledger import Ledger
from ...core.model import Clip, Frame, Objects, edited
from ...core.settings.tile import TileSettings
from ...core.values import ints
from ...records.features import TILE_OFFSET
from .placing import placed_boxes, placed_frame, placed_objects, traced
from .views import Placing, View

TILES, IN_NO_TILE, CUT_OFF = "tiles", "in no tile", "below tile.min_visibility"
MOST_TILES = 100_000  # of one picture

_TOUCH = 0.01  # pixels; a box that reaches less far into a tile does so by rounding


class Cut(View):
    def draw(self) -> Pixels:
        return self.placing.padded(self.source.pixels)


def places(width: int, height: int, settings: TileSettings) -> list[tuple[int, int]]:
    """The x and y of each tile's top left corner, row by row."""
    xs, ys = (
        _starts(width, settings.size.width, settings.overlap),
        _starts(height, settings.size.height, settings.overlap),
    )
    if len(xs) * len(ys) > MOST_TILES:
        raise JobError(
            f"tile: a picture of {width}x{height} would give {len(xs) * len(ys):,} tiles, and the limit is "
            f"{MOST_TILES:,}. Raise tile.size, or lower tile.overlap."
        )
    return [(x, y) for y in ys for x in xs]


def tiles(clip: Clip, settings: TileSettings, ledger: Ledger, are_copies: bool) -> Iterator[Clip]:
    """The clip is loaded, and its frames have one size."""
    first, size = clip.frames[0].picture, settings.size
    corners = places(first.width, first.height, settings)
    placings = [Placing(-x, -y, first.width, first.height, size.width, size.height) for x, y in corners]
    cut = [_tiles_of(frame, placings, settings.min_visibility, ledger, are_copies) for frame in clip.frames]
    ledger.add(TILES, len(clip.frames) * (len(corners) - 1), 0)
    for (x, y), frames in zip(corners, zip(*cut, strict=True), strict=True):
        yield edited(clip, frames=frames, identity=f"{clip.identity} at {y:05},{x:05}")


def _starts(length: int, side: int, overlap: float) -> list[int]:
    """The last is moved back to end at the edge."""
    last = max(length - side, 0)
    return [*range(0, last, side - math.ceil(side * overlap - 1e-9)), last]


def _tiles_of(
    frame: Frame, placings: Sequence[Placing], min_visibility: float, ledger: Ledger, are_copies: bool
) -> list[Frame]:
    picture = frame.picture
    if placings[0][2:4] == placings[0][4:6]:  # it is one tile, and keeps its bytes
        noted = traced(frame, Motion(picture.width, picture.height)) | {TILE_OFFSET: ints([0, 0])}
        return [edited(frame, extras=frame.extras | noted)]
    sets = [_pieces(objects, picture, placings, min_visibility, ledger, are_copies) for objects in frame.objects]
    made = []
    for placing, *objects in zip(placings, *sets, strict=True):
        tile = placed_frame(frame, Cut(picture, placing), objects, {TILE_OFFSET: ints([-placing.left, -placing.top])})
        if picture.is_at_hand and not picture.is_encoded:  # a view of bare pixels would store them all with each tile
            tile = edited(tile, picture=_drawn(tile.picture), layers=tuple(map(_drawn, tile.layers)))
        made.append(tile)
    return made


def _drawn(view: Picture) -> Picture:
    return view.with_pixels(view.pixels)


def _pieces(
    objects: Objects,
    picture: Picture,
    placings: Sequence[Placing],
    min_visibility: float,
    ledger: Ledger,
    are_copies: bool,
) -> list[Objects]:
    """What each tile has of the objects. One that is larger than a tile is judged by how much a tile could hold."""
    tile = np.array(placings[0][4:6])
    boxes = placed_boxes(objects, placings[0])
    least = min_visibility * np.minimum(tile / np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-9), 1).prod(axis=1) - 1e-4
    touched, kept, pieces = np.zeros(len(objects), int), np.zeros(len(objects), int), []
    for placing in placings:
        start = np.array([-placing.left, -placing.top])
        reach = np.minimum(boxes[:, 2:], start + tile) - np.maximum(boxes[:, :2], start)
        rows = np.flatnonzero((reach >= np.minimum(_TOUCH, (boxes[:, 2:] - boxes[:, :2]) / 2)).all(axis=1))
        moved, change = placed_objects(objects.select(rows), picture, placing)
        rows = rows[change.kept]
        is_enough = change.area_scale >= least[rows]
        touched[rows] += 1
        kept[rows[is_enough]] += 1
        pieces.append(moved if is_enough.all() else moved.select(is_enough))
    classes, is_in_some = np.array(objects.classes, object), kept > 0
    ledger.drop(IN_NO_TILE, 0, classes[~is_in_some], are_copies)
    ledger.add(TILES, 0, int((touched - 1)[is_in_some].sum()))
    ledger.drop(CUT_OFF, 0, classes.repeat((touched - kept) * is_in_some), are_copies=True)
    return pieces
