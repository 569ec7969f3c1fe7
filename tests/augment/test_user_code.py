"""Whatever a user's own augmenter does, labels come out right or the job stops."""

import pickle

import cv2
import numpy as np
import pytest
from painted_scenes import apply, boxes_in_pixels, extent, painted, recipe, textured
from public_data import public

from augbeam.augment import iaa, trusted
from augbeam.augment.rng import imgaug
from augbeam.core.errors import JobError
from augbeam.core.images.picture import Picture
from augbeam.core.model import Frame, Objects

BOX = Objects(np.array([[0.1, 0.2, 0.4, 0.5]]), class_names=("cat",))


def on_each(function):
    return iaa.Lambda(lambda images, *_: [function(image) for image in images])


def labelled(pixels):
    return Frame(Picture.from_pixels(pixels), (BOX,), name="a.jpg")


def mirrored(images, *_):
    return [image[:, ::-1] for image in images]


def mirrored_points(sets, *_):
    for points in sets:
        for point in points:
            point.x = points.width - point.x
    return sets


class Roll(iaa.Augmenter):
    def _augment_batch_(self, batch, random_state, parents, hooks):
        amount = int(random_state.integers(3, 12))
        batch.images = [np.roll(image, amount, axis=1) for image in batch.images]
        for boxes in batch.bounding_boxes or ():
            boxes.shift_(x=amount)
        return batch

    def get_parameters(self):
        return []


class GentleTurn(iaa.Affine):
    def __init__(self):
        super().__init__(rotate=(5, 10))


@pytest.mark.slow
@pytest.mark.parametrize("augmenter", [iaa.Lambda(mirrored, func_keypoints=mirrored_points), Roll(), GentleTurn()])
def test_users_own_steps_move_labels(augmenter):
    assert recipe(augmenter).moves_pixels
    for seed in range(3):
        outcome = apply(iaa.Sequential([iaa.Crop(3), augmenter]), painted(120, 80, [(20, 20, 50, 40)]), seed)
        assert boxes_in_pixels(outcome)[0] == pytest.approx(extent(outcome.frame.picture.pixels[..., 0] > 100), abs=1)


def rarely(function):
    """Like `function` on 3% of draws."""
    return lambda values, random_state, *_: function(values) if 0.5 < random_state.uniform() < 0.53 else values


@pytest.mark.slow
@pytest.mark.parametrize("moves_points", [False, True])
def test_a_rare_flip_gets_right_boxes_or_stops(moves_points):
    made = recipe(iaa.Lambda(rarely(mirrored), func_keypoints=rarely(mirrored_points) if moves_points else None))
    scene, flips, stops = painted(120, 80, [(20, 20, 50, 40)]), 0, 0
    for seed in range(200):
        try:
            outcome = made.draw(seed).apply(scene)
        except JobError:
            stops += 1
            continue
        where = extent(outcome.frame.picture.pixels[..., 0])
        assert boxes_in_pixels(outcome)[0] == pytest.approx(where, abs=0.01)
        flips += where[0] != 20
    assert (flips > 0, stops > 0) == (moves_points, not moves_points)
    assert made.moves_pixels or not moves_points


def zoomed(image, by):
    middle = image.shape[1] / 2, image.shape[0] / 2
    return cv2.warpAffine(image, cv2.getRotationMatrix2D(middle, 0, by), image.shape[1::-1])


def object_moved(image):
    height, width = image.shape[:2]
    place = np.s_[height // 5 : height // 2, width // 10 : width * 2 // 5]
    result, look = image.copy(), image[place]
    result[place], result[-look.shape[0] :, -look.shape[1] :] = 127, look
    return result


def noisy(image):
    return (image + np.random.default_rng(0).normal(0, 25, image.shape)).clip(0, 255).astype(np.uint8)


MOVING = {
    "flip": lambda image: image[::-1],
    "crop": lambda image: image[5:],
    "shift by 3": lambda image: np.roll(image, 3, axis=1),
    "shift, noise and inversion": lambda image: 255 - noisy(np.roll(image, 5, axis=0)),
    "zoom by 4%": lambda image: zoomed(image, 1.04),
    "zoom by half": lambda image: zoomed(image, 1.5),
    "one object moved": object_moved,
    "one band flipped": lambda image: np.hstack(
        [image[::-1, : image.shape[1] * 2 // 5], image[:, image.shape[1] * 2 // 5 :]]
    ),
}
IN_PLACE = {
    "inversion": lambda image: 255 - image,
    "blur": lambda image: cv2.GaussianBlur(image, (0, 0), 3),
    "noise": noisy,
    "grey": lambda image: image.mean(axis=2, keepdims=True).astype(np.uint8).repeat(3, axis=2),
    "edges": lambda image: cv2.Canny(image, 50, 100)[..., None].repeat(3, 2),
    "covering": lambda image: cv2.rectangle(image, (0, 0), (image.shape[1] * 2 // 3, 999), (9, 9, 9), -1),
}


@pytest.mark.parametrize("name", MOVING)
def test_code_that_moves_only_large_pictures_stops_the_job(name):
    made = recipe(
        iaa.Sequential([iaa.Add(), on_each(lambda image: MOVING[name](image) if len(image) > 200 else image)])
    )
    with pytest.raises(JobError, match=r"augment.recipe\[1\].Lambda: on a.jpg, it moves pixels.*func_keypoints"):
        made.draw(0).apply(labelled(textured(320, 240)))
    made.draw(0).apply(Frame(Picture.from_pixels(textured(320, 240))))  # with no labels, anything goes


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MOVING, "inversion", "blur", "noise", "grey", "covering"])
def test_moving_and_recolouring_are_told_apart_on_photographs(name):
    draw = recipe(on_each((MOVING | IN_PLACE)[name])).draw(0)
    for path in sorted(public("photos/small").glob("*.jpg"))[:4]:
        photo = labelled(Picture.from_bytes(path.read_bytes()).pixels)
        if name in MOVING:
            with pytest.raises(JobError, match="it moves pixels"):
                draw.apply(photo)
        else:
            assert np.array_equal(draw.apply(photo).frame.objects[0].boxes, BOX.boxes)


@pytest.mark.parametrize("name", IN_PLACE)
def test_colour_steps_keep_labels_and_alpha(name):
    made, pixels = recipe(on_each(IN_PLACE[name])), textured(320, 240, 4)
    frame = made.draw(0).apply(labelled(pixels)).frame
    assert not made.moves_pixels
    assert np.array_equal(frame.objects[0].boxes, BOX.boxes)
    assert np.array_equal(frame.picture.pixels, np.dstack([IN_PLACE[name](pixels[..., :3].copy()), pixels[..., 3]]))


def test_points_that_move_otherwise_than_the_pixels_stop_the_job():
    with pytest.raises(JobError, match="it moves pixels"):
        apply(iaa.Lambda(lambda images, *_: [images[0][::-1]], func_keypoints=mirrored_points), labelled(textured()))


@pytest.mark.parametrize("wrap", [lambda step: iaa.BlendAlpha(0.4, step), lambda step: iaa.WithChannels(0, step)])
def test_code_inside_a_blend_is_checked_too(wrap):
    scene = labelled(textured(320, 240))
    apply(wrap(on_each(noisy)), scene)
    with pytest.raises(JobError, match="a step of yours inside it moves pixels"):
        apply(wrap(on_each(lambda image: image[::-1] if len(image) > 200 else image)), scene)


@pytest.mark.parametrize(
    "edit",
    [
        lambda boxes: [box for box in boxes if box.label != "cat"],
        lambda boxes: [*boxes, imgaug.BoundingBox(1, 1, 9, 9, "cat")],
        lambda boxes: [box.copy(label=box.label.replace("cat", "dog")) for box in boxes],
    ],
)
def test_edits_to_the_boxes_are_not_lost_in_silence(edit):
    step = iaa.Lambda(func_bounding_boxes=lambda sets, *_: [imgaug.BoundingBoxesOnImage(edit(sets[0]), sets[0].shape)])
    with pytest.raises(JobError, match="adds, removes or renames boxes"):
        apply(step, labelled(textured()))


def test_a_picture_that_code_blanks_has_no_objects():
    assert apply(on_each(np.zeros_like), labelled(textured())).changes[0].dropped == {0: "image blanked"}


def test_a_trusted_step_may_change_a_picture_past_recognition_but_not_its_size():
    def static(image):
        return np.random.default_rng(0).integers(0, 256, image.shape, np.uint8)

    with pytest.raises(JobError, match=r"trusted\(step\)"):
        apply(on_each(static), labelled(textured()))
    made = pickle.loads(pickle.dumps(recipe(trusted(on_each(static)))))
    assert np.array_equal(made.draw(0).apply(labelled(textured())).frame.objects[0].boxes, BOX.boxes)
    with pytest.raises(JobError, match="it moves pixels"):
        apply(trusted(on_each(MOVING["crop"])), labelled(textured()))
