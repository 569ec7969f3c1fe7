"""Brings frames to one size, on their own or around a recipe."""

from typing import TYPE_CHECKING

import cv2

from ...augment import geometry
from ...augment.geometry import Motion, Warp
from ...augment.pixels.canvas import Canvas
from ...augment.pixels.threads import one_thread
from ...core.images.picture import Pixels
from ...core.model import Frame, edited
from ...core.settings.resize import ResizeSettings
from ...records.features import TO_SOURCE
from .placing import placed_frame, placed_objects, traced
from .views import Placing, View

if TYPE_CHECKING:
    from ...augment.recipe import Draw, Outcome


class Resized(View):
    def draw(self) -> Pixels:
        with one_thread:
            return self.placing.padded(self.scaled().pixels())

    def scaled(self) -> Canvas:
        """Not padded, and with the scaling still to be carried out."""
        canvas = Canvas(Frame(self.source))
        _scale(canvas, self.placing)
        return canvas


def placing_for(width: int, height: int, settings: ResizeSettings) -> Placing:
    across, down = settings.size.width, settings.size.height
    scale = min(across / width, down / height)
    inner = (
        (across, down) if settings.fit == "stretch" else (max(round(width * scale), 1), max(round(height * scale), 1))
    )
    across, down = inner if settings.fit == "inside" else (across, down)
    return Placing((across - inner[0]) // 2, (down - inner[1]) // 2, *inner, across, down, settings.fill)


def resized(frame: Frame, settings: ResizeSettings) -> Frame:
    """A picture that has the size already keeps its bytes."""
    picture = frame.picture
    placing = placing_for(picture.width, picture.height, settings)
    if placing[2:6] == (picture.width, picture.height) * 2:
        return edited(frame, extras=frame.extras | traced(frame, Motion(picture.width, picture.height)))
    source = picture.stored_at(picture.blob)
    source.prefers_reduced = True
    objects = [placed_objects(one, picture, placing)[0] for one in frame.objects]
    return placed_frame(frame, Resized(source, placing), objects, {})


def under_draw(
    draw: "Draw", frame: Frame, step: int, settings: ResizeSettings | None, canvas: Canvas | None = None
) -> "Outcome":
    """The recipe sees the scaled picture without its padding. Its result is then fitted to the size again."""
    picture = frame.picture
    if isinstance(picture, Resized):
        canvas, (left, top, width, height, *_) = picture.scaled(), picture.placing
        canvas.frame, canvas.motion = frame, Motion(picture.width, picture.height)  # the labels are scaled already
        if (width, height) != (picture.width, picture.height):
            canvas.motion.stages.append(Warp(geometry.shift(-left, -top), width, height))
    canvas = canvas or Canvas(frame)

    def fit(canvas: Canvas) -> None:
        if settings:
            _scale(canvas, placing := placing_for(canvas.width, canvas.height, settings))
            if placing[2:4] != placing[4:6]:
                warp = Warp(geometry.shift(placing.left, placing.top), placing.outer_width, placing.outer_height)
                canvas.redraw(placing.padded(canvas.pixels()), warp)

    outcome = draw.apply(frame, step, canvas, fit)
    if TO_SOURCE not in frame.extras:
        return outcome
    return outcome._replace(frame=edited(outcome.frame, extras=outcome.frame.extras | traced(frame, canvas.motion)))


def _scale(canvas: Canvas, placing: Placing) -> None:
    if (placing.width, placing.height) != (canvas.width, canvas.height):
        matrix = geometry.scaling(placing.width / canvas.width, placing.height / canvas.height)
        canvas.move(Warp(matrix, placing.width, placing.height), cv2.INTER_LINEAR)
