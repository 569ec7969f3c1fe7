import collections

import kit
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import COLOURS, HEIGHT, WIDTH
from numpy.testing import assert_allclose, assert_array_equal

from augbeam import JobError, augment_dataset, load
from augbeam.augment import iaa

OBJECTS = {"red": (4, 8, 24, 28), "green": (36, 30, 60, 50), "blue": (70, 10, 90, 40)}
IMAGE = kit.painted(OBJECTS)
BOXES = np.array(list(OBJECTS.values()), np.float32)
SIDES = np.array([WIDTH, HEIGHT] * 2, np.float32)
FRACTIONS = BOXES / SIDES
LABELS = np.array([1, 2, 3])
FLIP = [{"Fliplr": 1.0}]
SHIFT = [{"Affine": {"translate_px": {"x": -30, "y": 0}}}]  # red leaves the picture
SHIFTED = BOXES[1:] - [30, 0, 30, 0]
RANDOM = [{"Fliplr": 0.5}, {"Affine": {"translate_px": {"x": [-50, 50], "y": [-9, 9]}}}]


def of(element):
    return tf.data.Dataset.from_tensors(element)


def varying(*elements):
    """With the first axis of everything but the image unknown, as after parsing."""
    specs = tf.nest.map_structure(
        lambda a: tf.TensorSpec(
            np.shape(a) if a is IMAGE or not np.ndim(a) else (None, *a.shape[1:]), tf.constant(a).dtype
        ),
        elements[0],
    )
    return tf.data.Dataset.from_generator(lambda: iter(elements), output_signature=specs)


def first(dataset, recipe, **options):
    augmented = augment_dataset(dataset, recipe, **options)
    assert augmented.element_spec == dataset.element_spec
    return tf.nest.map_structure(
        lambda value: value.to_list() if isinstance(value, tf.RaggedTensor) else value.numpy(), next(iter(augmented))
    )


def assert_labelled(image, boxes, labels, within=0.01):
    """Each colour that shows has its box, and no other does."""
    shown = [
        n for n, colour in enumerate(COLOURS.values(), 1) if (np.abs(image.astype(int) - colour).max(2) < 70).any()
    ]
    assert list(labels) == shown
    for box, label in zip(boxes, labels, strict=True):
        assert_allclose(box, kit.extent_of(image, list(COLOURS)[label - 1]), atol=within)


def test_every_kind_of_recipe(tmp_path):
    (tmp_path / "mine.py").write_text("from imgaug import augmenters as iaa\nflip = iaa.Fliplr(1.0)\n")
    flip = iaa.Fliplr(1.0)
    for recipe in (FLIP, FLIP[0], flip, [flip], iaa.Sequential([flip]), f"{tmp_path}/mine.py:flip"):
        assert_array_equal(first(of(IMAGE), recipe), IMAGE[:, ::-1])


def test_pixels_are_imgaugs():
    recipe = iaa.Sequential([iaa.Flipud(1.0), iaa.Add(20), iaa.GaussianBlur(1.5)])
    assert_allclose(first(of(IMAGE), recipe), recipe(image=IMAGE), atol=1)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (IMAGE[..., 0], {}),
        (IMAGE[..., :1], {}),
        (IMAGE.astype(np.uint16) * 257, {}),
        (IMAGE.astype(np.float32) / 255, {"value_range": (0, 1)}),
        (IMAGE / 127.5 - 1, {"value_range": (-1, 1)}),
        (IMAGE.astype(np.float16), {"value_range": (0, 255)}),
        (np.random.default_rng(0).normal(size=(9, 8, 7)).astype(np.float32), {"value_range": "any", "axes": "HWC"}),
    ],
)
def test_images_keep_their_shape_and_type_and_an_images_label_stays(image, options):
    flipped, label = first(of((image, 7)), FLIP, **options)
    assert_allclose(flipped, image[:, ::-1], atol=1e-6, strict=True)
    assert label == 7


def test_a_recipe_means_the_same_on_floats():
    brighter = first(of(IMAGE / 127.5 - 1), [{"Add": 20}], value_range=(-1, 1))
    assert_allclose((brighter + 1) * 127.5, IMAGE + 20, atol=1e-3)


def test_draws_are_fresh_for_each_image_and_epoch_and_repeat_from_a_seed():
    def epochs(seed, batch=False):
        images = of(IMAGE).repeat(8)
        dataset = augment_dataset(images.batch(4) if batch else images, [{"Rotate": [-90, 90]}], seed=seed)
        dataset = dataset.unbatch() if batch else dataset
        return [image.tobytes() for part in (dataset, dataset.repeat(2)) for image in part.as_numpy_iterator()]

    assert len(set(epochs(0))) == len(set(epochs(0, batch=True))) == 24
    assert epochs(0) == epochs(0) != epochs(1)
    assert epochs(None) != epochs(None)


def test_a_dropped_box_takes_its_entries_with_it():
    _, boxes, labels, names = first(
        varying((IMAGE, FRACTIONS, LABELS, np.array(list(OBJECTS)))), SHIFT, box_format="xyxy"
    )
    assert_allclose(boxes * SIDES, SHIFTED, atol=1e-4)
    assert (labels.tolist(), names.tolist()) == ([2, 3], [b"green", b"blue"])


def test_tfds_objects_batched_ragged_or_padded():
    def element(count):
        objects = {"bbox": FRACTIONS[:, [1, 0, 3, 2]], "label": LABELS, "id": LABELS * 10, "is_crowd": LABELS == 2}
        return {"image": IMAGE, "image/id": 5, "objects": {name: value[:count] for name, value in objects.items()}}

    dataset = varying(element(3), element(0), element(1))
    ragged = first(dataset.ragged_batch(3), SHIFT, box_format="yxyx")["objects"]
    assert (ragged["id"], ragged["is_crowd"]) == ([[20, 30], [], []], [[True, False], [], []])
    assert_allclose(np.array(ragged["bbox"][0])[:, [1, 0, 3, 2]] * SIDES, SHIFTED, atol=1e-4)
    with pytest.raises(JobError, match="padding=0"):
        first(dataset.padded_batch(3), SHIFT, box_format="yxyx")
    padded = first(dataset.padded_batch(3), SHIFT, box_format="yxyx", padding=0)["objects"]
    assert padded["label"].tolist() == [[2, 3, 0], [0, 0, 0], [0, 0, 0]]
    assert_array_equal(padded["bbox"].any(axis=2), padded["label"] > 0)


def test_boxes_that_are_ragged_in_every_axis():
    boxes, labels = tf.ragged.constant([BOXES.tolist(), []]), tf.ragged.constant([[1, 2, 3], []])
    element = {"images": np.stack([IMAGE] * 2), "bounding_boxes": {"boxes": boxes, "classes": labels}}
    options = {"box_format": "xyxy", "units": "pixels"}
    assert first(of(element), SHIFT, **options)["bounding_boxes"]["classes"] == [[2, 3], []]
    two, none = (one["bounding_boxes"] for one in augment_dataset(of(element).unbatch(), SHIFT, **options))
    assert_allclose(two["boxes"].to_list(), SHIFTED, atol=1e-4)
    assert (list(two["classes"]), none["boxes"].to_list()) == ([2, 3], [])


def test_padding_of_minus_one_a_count_and_whole_pixels():
    rows = np.vstack([np.hstack([BOXES[:, :2], BOXES[:, 2:] - BOXES[:, :2]]), [[-1] * 4]]).astype(np.int32)
    Sample = collections.namedtuple("Sample", "image boxes labels num_boxes")
    new = first(of(Sample(IMAGE, rows, [1, 2, 3, -1], 3)), SHIFT, box_format="xywh", units="pixels", padding=-1)
    assert new.boxes.tolist() == [[6, 30, 24, 20], [40, 10, 20, 30], [-1] * 4, [-1] * 4]
    assert (new.labels.tolist(), new.num_boxes) == ([2, 3, -1, -1], 2)


def test_one_box_for_each_image():
    _, box = first(of((IMAGE, BOXES[1])).batch(1), SHIFT, box_format="xyxy", units="pixels", padding=0)
    assert_allclose(box, SHIFTED[:1], atol=1e-4)


def test_masks_keypoints_layers_and_areas_follow():
    masks = np.stack([(colour == IMAGE).all(axis=2) for colour in COLOURS.values()])
    points = np.dstack([BOXES.reshape(3, 2, 2) + np.float32([[1], [-1]]), np.float32([[2, 1]] * 3)])
    element = {"image": IMAGE, "boxes": BOXES, "masks": masks, "keypoints": points, "area": masks.sum(axis=(1, 2))}
    element["classes_map"] = (masks * LABELS[:, None, None] * 1000).sum(axis=0)
    recipe = [*SHIFT, *FLIP, {"Resize": {"size": 2.0, "interpolation": "nearest"}}]
    options = {"keypoint_format": "xy", "keypoint_pairs": [(0, 1)], "layers": "classes_map", "padding": 0}
    dataset = augment_dataset(of(element), recipe, box_format="xyxy", units="pixels", **options)
    assert dataset.element_spec["masks"].shape == [3, 2 * HEIGHT, 2 * WIDTH]
    new = next(dataset.as_numpy_iterator())
    assert_labelled(new["image"], new["boxes"][:2], [2, 3])
    for row, colour in enumerate(["green", "blue"]):
        assert_array_equal(new["masks"][row], (new["image"] == COLOURS[colour]).all(axis=2))
        assert_array_equal(new["masks"][row], new["classes_map"] == (row + 2) * 1000)
        left, top, right, bottom = new["boxes"][row]
        assert_allclose(new["keypoints"][row], [[left + 2, bottom - 2, 1], [right - 2, top + 2, 2]], atol=1e-3)
    assert_array_equal(new["area"], new["masks"].sum(axis=(1, 2)))


@pytest.mark.slow
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.booleans(), st.sampled_from([None, 2]), st.booleans())
def test_what_load_yields_stays_right_with_one_draw_a_clip(clips, seed, ragged, batch_size, is_transformed):
    options = {"box_format": "xyxy", "units": "pixels"}
    dataset = load(clips.folder, batch_size=batch_size, ragged=ragged, features=["region/label/string"], **options)
    dataset = dataset.take(9) if is_transformed else dataset
    augmented = augment_dataset(dataset, RANDOM, seed=seed, **(options if is_transformed else {}))
    assert augmented.element_spec == dataset.element_spec
    for clip in augmented.unbatch() if batch_size else augmented:
        images, greens = clip["image"].numpy(), set()
        for step in np.flatnonzero(clip["frame_mask"]):
            rows = slice(None) if ragged else clip["box_mask"][step].numpy()
            boxes, labels, names = (clip[n][step].numpy()[rows] for n in ("boxes", "labels", "region/label/string"))
            assert [name.decode() for name in names] == [list(COLOURS)[label - 1] for label in labels]
            for box, name in zip(boxes, names, strict=True):
                if box[2] - box[0] > 3:  # JPEG blurs a thinner one away
                    assert_allclose(box, kit.extent_of(images[step], name.decode()), atol=1.5)
            greens |= {tuple(box) for box in boxes[labels == 2]}
        assert len(greens) <= 1


def test_parallel_calls_keep_every_box_on_its_object():
    dataset = varying((IMAGE, BOXES, LABELS)).cache().repeat(200)
    elements = list(augment_dataset(dataset, RANDOM, box_format="xyxy", units="pixels", seed=1).as_numpy_iterator())
    for element in elements:
        assert_labelled(*element)
    assert {len(labels) for *_, labels in elements} >= {2, 3}


def test_static_shapes_are_those_that_the_recipe_gives():
    unknown = tf.data.Dataset.from_generator(lambda: [IMAGE], output_signature=tf.TensorSpec([None, None, 3], tf.uint8))
    resize, crop = {"Resize": {"size": {"height": 20, "width": 30}}}, {"Crop": {"px": [0, 9], "keep_size": False}}
    for dataset, step, shape in (
        (unknown, resize, [20, 30, 3]),
        (unknown, {"Resize": {"size": {"shorter-side": 32, "longer-side": "keep-aspect-ratio"}}}, [None, None, 3]),
        (unknown, {"PadToFixedSize": {"width": 1280, "height": 1280}}, [None, None, 3]),
        (unknown, FLIP[0], [None, None, 3]),
        (of(IMAGE).batch(1, drop_remainder=True), resize, [1, 20, 30, 3]),
        (of(IMAGE), crop, [None, None, 3]),
    ):
        augmented = augment_dataset(dataset, [step])
        assert list(augmented.element_spec.shape) == shape
        assert augmented.element_spec.is_compatible_with(next(iter(augmented)))
    with pytest.raises(JobError, match="before batching"):
        augment_dataset(of(IMAGE).batch(2), [crop])


def test_colour_alone_asks_nothing_about_the_other_tensors():
    _, segments = first(of((IMAGE, IMAGE[..., 0])), [{"Add": 9}])
    assert_array_equal(segments, IMAGE[..., 0])


XYXY = {"box_format": "xyxy"}


@pytest.mark.parametrize(
    ("element", "options", "message"),
    [
        ((IMAGE, FRACTIONS), {}, "Give box_format="),
        ((IMAGE, FRACTIONS[0]), {}, r"item 1 of shape \[4\] should follow"),
        ((IMAGE, IMAGE[..., 0]), {}, r"layers=\[1\]"),
        ((IMAGE, 1), XYXY, "none of .* is plainly boxes"),
        ((IMAGE, np.ones((3, 5))), {"boxes": 1, **XYXY}, "not rows of four"),
        ((IMAGE, BOXES.astype(int)), XYXY, "units='pixels'"),
        ((IMAGE, FRACTIONS, FRACTIONS), XYXY, "could both be the boxes"),
        ({"image": IMAGE, "boxes": FRACTIONS, "weather": LABELS}, XYXY, r"per_box=\['weather'\]"),
        ((IMAGE, FRACTIONS, np.float32([0, 1, 0])), XYXY, r"per_box=\[2\]"),
        ({"image": IMAGE, "xmin": FRACTIONS[:, 0]}, {}, "'xmin'.* should follow"),
        ({"image": IMAGE, "label": 1}, {"keep": "lable"}, "Did you mean 'label'"),
        ({"left": IMAGE, "right": IMAGE}, {}, "could both be the image"),
        (IMAGE / 255, {}, "value_range="),
        (IMAGE.transpose(2, 0, 1), {}, "Channels must come last"),
        ((b"jpeg", 1), {}, "Decode them first"),
    ],
)
def test_what_is_ambiguous_is_refused_before_any_image_is_read(element, options, message):
    with pytest.raises(JobError, match=message):
        augment_dataset(of(element), FLIP, **options)


@pytest.mark.parametrize(
    ("element", "options", "message"),
    [
        ((IMAGE, BOXES), XYXY, "outside the image"),
        ((IMAGE, FRACTIONS), {"units": "pixels", **XYXY}, "looks like fractions"),
        ((IMAGE, FRACTIONS[:, [2, 3, 0, 1]]), XYXY, "inverted"),
        ((IMAGE, FRACTIONS, LABELS[:2]), XYXY, "2 entries for 3 boxes"),
    ],
)
def test_boxes_that_contradict_the_arguments_stop_the_epoch(element, options, message):
    with pytest.raises(tf.errors.OpError, match=message):
        first(varying(element), FLIP, **options)


def test_values_outside_their_stated_range_stop_the_epoch():
    with pytest.raises(tf.errors.OpError, match="from 20 to 230, outside value_range"):
        first(of(IMAGE * 1.0), FLIP, value_range=(0, 1))


def test_a_loaded_dataset_knows_its_box_format_until_it_is_transformed(clips):
    dataset = load(clips.folder, box_format="yxyx")
    with pytest.raises(JobError, match="loaded with yxyx"):
        augment_dataset(dataset, FLIP, box_format="xyxy")
    with pytest.raises(JobError, match="Give box_format="):
        augment_dataset(dataset.map(lambda one: one), FLIP)


def test_stored_coordinates_are_not_passed_on_stale(clips):
    with pytest.raises(JobError, match=r"'region/bbox/xmin'.* should follow"):
        augment_dataset(load(clips.folder, features=["region/bbox/xmin"]), FLIP)


def test_a_recipe_that_labels_cannot_follow_is_refused():
    with pytest.raises(JobError, match="Jigsaw"):
        augment_dataset(varying((IMAGE, FRACTIONS)), iaa.Jigsaw(), **XYXY)


@pytest.mark.parametrize("element", [(IMAGE, 0.1, 0.2, 0.3, 0.4), {"image": IMAGE, "target": FRACTIONS[0]}])
def test_what_may_be_one_box_is_not_passed_on_unmoved(element):
    with pytest.raises(JobError, match="not clear whether"):
        augment_dataset(of(element), FLIP)


@pytest.mark.parametrize(
    "between", [lambda dataset: dataset, lambda dataset: dataset.map(tf.identity).batch(1).unbatch()]
)
def test_chained_calls_with_one_seed_are_independent(between):
    def flips():
        once = augment_dataset(of(IMAGE).repeat(200), [{"Fliplr": 0.5}], seed=0)
        twice = augment_dataset(between(once), [{"Fliplr": 0.5}], seed=0)
        return [not np.array_equal(image, IMAGE) for image in twice.as_numpy_iterator()]

    assert 70 < sum(flips()) < 130  # with shared numbers, the second flip would always undo the first
    assert flips() == flips()
