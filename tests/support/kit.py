"""Makes input with TensorFlow, runs jobs, and reads their output back with TensorFlow."""

import json
import resource
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf

import augbeam

COLOURS = {"red": (230, 20, 20), "green": (20, 230, 20), "blue": (20, 20, 230)}
CORNERS = ("xmin", "ymin", "xmax", "ymax")
WIDTH, HEIGHT = 96, 64
MOVES = [{"Fliplr": 0.5}, {"Affine": {"rotate": [-20, 20], "translate_percent": [-0.1, 0.1]}}]


def feature(values):
    if values is None:
        return tf.train.Feature()
    if isinstance(values, tf.train.Feature):
        return values
    if not isinstance(values, list | tuple | np.ndarray):
        values = [values]
    if len(values) and isinstance(values[0], bytes | str):
        return strings(values)
    return floats(values) if np.asarray(values).dtype.kind == "f" else ints(values)


def strings(values):
    return tf.train.Feature(bytes_list={"value": [v.encode() if isinstance(v, str) else v for v in values]})


def floats(values):
    return tf.train.Feature(float_list={"value": np.ravel(values).tolist()})


def ints(values):
    return tf.train.Feature(int64_list={"value": np.ravel(values).tolist()})


def example(features):
    made = {name: feature(values) for name, values in features.items()}
    return tf.train.Example(features={"feature": made}).SerializeToString()


def sequence(context, lists):
    return tf.train.SequenceExample(
        context={"feature": {name: feature(values) for name, values in context.items()}},
        feature_lists={"feature_list": {name: {"feature": map(feature, steps)} for name, steps in lists.items()}},
    ).SerializeToString()


def encoded(pixels, kind=".png"):
    return cv2.imencode(kind, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


def painted(objects, width=WIDTH, height=HEIGHT, shade=90):
    """`objects` are pixel corners by colour."""
    pixels = np.full((height, width, 3), shade, np.uint8)
    for colour, (left, top, right, bottom) in objects.items():
        pixels[top:bottom, left:right] = COLOURS[colour]
    return pixels


def frame(name, objects=None, width=WIDTH, height=HEIGHT, kind=".jpg", shade=90):
    """The features of a TF Object Detection Example."""
    objects = {"red": (30, 20, 60, 44)} if objects is None else objects
    boxes = np.reshape(list(objects.values()), (-1, 4)) / [width, height, width, height]
    return {
        "image/encoded": encoded(painted(objects, width, height, shade), kind),
        "image/filename": name,
        "image/format": "jpeg" if kind == ".jpg" else "png",
        "image/height": height,
        "image/width": width,
        "image/object/class/text": strings(objects),
        "image/object/class/label": ints([list(COLOURS).index(colour) + 1 for colour in objects]),
    } | {f"image/object/bbox/{corner}": floats(values) for corner, values in zip(CORNERS, boxes.T, strict=True)}


def named(names):
    one = frame("")
    return [one | {"image/filename": name} for name in names]


def write(path, records, compression=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(example(record) if isinstance(record, dict) else record)
    return path


def job(folder, records=None, input=(), output=(), **sections):
    """A job from folder/in to folder/out."""
    if records is not None:
        write(folder / "in" / "a.tfrecord", records)
    paths = {
        "input": {"path": str(folder / "in"), **dict(input)},
        "output": {"path": str(folder / "out"), **dict(output)},
    }
    return paths | sections


def run(folder, records=None, flags=(), overwrite=False, **sections):
    return Output(augbeam.run(job(folder, records, **sections), flags, overwrite=overwrite, progress=False).output)


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def values_of(stored):
    kind = stored.WhichOneof("kind")
    return list(getattr(stored, kind).value) if kind else None


def parsed(data):
    """Context features as lists, and feature lists as lists of those."""
    message = tf.train.SequenceExample.FromString(data)
    lists = {name: list(map(values_of, steps.feature)) for name, steps in message.feature_lists.feature_list.items()}
    return {name: values_of(stored) for name, stored in message.context.feature.items()} | lists


def stored_in(path, compression=""):
    return list(tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator())


class Output:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.manifest = json.loads((self.folder / "manifest.json").read_text())
        self.ledger = self.manifest["ledger"]

    def shards(self, split=None):
        compression = "GZIP" if self.manifest["compression"] == "gzip" else ""
        listed = [shard for shard in self.manifest["shards"] if split in (None, shard["split"])]
        return [stored_in(self.folder / shard["file"], compression) for shard in listed]

    def records(self, split=None):
        return [parsed(data) for shard in self.shards(split) for data in shard]

    def windows(self, split=None):
        return sorted([name.decode() for (name,) in one["image/filename"]] for one in self.records(split))

    def shard_bytes(self):
        return [(self.folder / shard["file"]).read_bytes() for shard in self.manifest["shards"]]

    def reasons(self):
        return [json.loads(line) for line in (self.folder / "rejects/reasons.jsonl").read_text().splitlines()]


def pixels_of(data):
    return tf.io.decode_image(data).numpy()


def boxes_of(record, step=None, prefix="image/object/"):
    """Normalised corners."""
    stored = [
        record[f"{'region/' if step is not None and prefix == 'image/object/' else prefix}bbox/{c}"] for c in CORNERS
    ]
    return np.array(stored if step is None else [values[step] for values in stored]).T


def extent(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def extent_of(pixels, colour):
    return extent(np.abs(pixels.astype(int) - COLOURS[colour]).max(axis=2) < 70)


def assert_boxes_cover_their_colours(data, boxes, names, within=2.5):
    pixels = pixels_of(data)
    for box, name in zip(boxes, names, strict=True):
        np.testing.assert_allclose(box * (pixels.shape[1::-1] * 2), extent_of(pixels, name.decode()), atol=within)


def limiting(what, most):
    """For a child process."""
    return lambda: resource.setrlimit(getattr(resource, what), (most, most))
