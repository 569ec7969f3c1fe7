"""Every public set: `inspect` finds its published counts, and the job that it drafts runs and is read by TensorFlow."""

import json
from collections import Counter
from typing import NamedTuple

import kit
import pytest
import tensorflow as tf
import yaml
from public_data import public

import augbeam
from augbeam.core.settings.input import InputSettings
from augbeam.pipeline.inspect.findings import inspect
from augbeam.pipeline.inspect.text import as_text


class Counts(NamedTuple):
    records: int
    boxes: int = 0
    frames: int | None = None  # None: one in each good record
    problems: dict = {}  # noqa: RUF012


USABLE = {
    "aerial-trees": Counts(1, 279),
    "csv-trees": Counts(1, 61),
    "kitti-style": Counts(2, 16, problems={"a job must be told": 1}),
    "labelme-old": Counts(1, 2),
    "mot-cvat-syntax/cvat_dataset/for_video": Counts(
        3,
        1,
        problems={"images without annotations": 2, "lines and lone points, which are left out": 2, "repeated image": 2},
    ),
    "mot-cvat-syntax/mot_dataset/mot_seq": Counts(1, 1),
    "traffic-video": Counts(36, 548),
    "anki-cars/test.record": Counts(36, 52),
    "anki-cars/images": Counts(12, 13),
    "atari-gzip-noext": Counts(1, frames=310),
    "awkward-images/cameratrap": Counts(3, problems={"truncated image": 1, "EXIF orientation": 1, "near-copy": 1}),
    "awkward-images/exif": Counts(9, problems={"EXIF orientation": 7, "near-copy": 4}),
    "awkward-images/libjxl": Counts(10, problems={"EXIF orientation": 1, "near-copy": 2}),
    "awkward-images/png-named-jpg": Counts(1),
    "coco-json": Counts(11, 37, problems={"images without annotations": 2, "annotation files not used": 1}),
    "damaged-line-endings": Counts(10, 4, problems={"damaged record": 5, "cut-off record": 1}),
    "datumaro/tf_detection_api_dataset": Counts(3, 4, problems={"class id 0": 1}),
    "ducky-frames": Counts(49, problems={"near-copy": 2}),
    "imagenet-style-shards": Counts(640, 512, problems={"repeated image": 1}),
    "photos": Counts(38),
    "roboflow-chess": Counts(87, 762, problems={"near-copy": 2}),
    "serengeti-frames": Counts(4, 4),
    "serengeti-seq": Counts(1, 6, frames=10),
    "tfds-fakes/dmlab": Counts(6),
    "tfds-fakes/starcraft_video": Counts(1, frames=20),
    "tfds-prepared/bridge": Counts(1, frames=3),
    "tfod-masks": Counts(32, 49, problems={"wrong stored sha256": 32}),
    "tfod-pets": Counts(10, 10),
    "tfrecorder-raw-gzip": Counts(6),
    "voc-bccd": Counts(12, 207, problems={"zero-area box": 2}),
    "yolo-coco": Counts(6, 29, problems={"classes without a name": 76}),
}
BARE_FRAMES = "tfds-fakes/bair_robot_pushing_small"
NO_RECORDS = "tfds-prepared/metadata-only"
REFUSED = {  # without a job file that says more: the records, and the reason
    "awkward-images/cameratrap": (3, "truncated image"),
    "damaged-line-endings": (10, "damaged record"),
    "datumaro/roboflow_dataset": (3, "empty image"),
    "seq-no-images": (8, "no image"),
    BARE_FRAMES: (1, "no image"),
}


def findings_of(name):
    findings = inspect(InputSettings(path=public(name)), progress=False)
    assert as_text(json.loads(json.dumps(findings))).endswith(findings["job"].rstrip())
    return findings


def run_drafted(findings, folder):
    job = yaml.safe_load(findings["job"])
    job.get("augment", {})["copies"], job["output"]["path"] = 1, str(folder)
    job.pop("tile", None)  # which has a test of its own
    return kit.Output(augbeam.run(job, progress=False).output)


def test_every_public_set_is_covered():
    root = public()
    covered = [root / name for name in (*USABLE, *REFUSED, NO_RECORDS)]
    about_the_data = (".txt", ".md", ".csv", ".pbtxt", ".xml", ".ini")
    files = [path for path in root.rglob("*") if path.is_file() and path.suffix not in about_the_data]
    assert [path for path in files if not any(map(path.is_relative_to, covered))] == []
    assert {path.name for path in root.iterdir() if path.is_dir()} == {
        path.relative_to(root).parts[0] for path in covered
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", USABLE)
def test_a_set_has_its_published_counts_before_and_after_a_run(tmp_path, name):
    records, boxes, frames, problems = USABLE[name]
    findings = findings_of(name)
    frames = frames or records - sum(one["count"] for one in findings["problems"] if one["rejected"])
    assert [findings[unit]["total"] for unit in ("records", "frames", "boxes")] == [records, frames, boxes]
    found = {one["problem"]: one["count"] for one in findings["problems"]}
    assert found == problems

    output = run_drafted(findings, tmp_path)
    written, layout = output.records(), output.manifest["layout"]
    images = [data for record in written for data in tf.nest.flatten(record[layout["image"]])]
    lefts = [record.get("region/bbox/xmin", record.get("image/object/bbox/xmin", [])) for record in written]
    assert len(images) == frames
    assert (output.ledger["boxes"]["read"], output.ledger["boxes"]["written"]) == (boxes, len(tf.nest.flatten(lefts)))
    assert output.ledger["boxes"]["written"] >= 0.9 * boxes
    if name == "tfrecorder-raw-gzip":
        sizes = [record["image_height"][0] * record["image_width"][0] * 3 for record in written]
        assert [len(tf.io.decode_base64(data).numpy()) for data in images] == sizes
    else:
        sizes = Counter(kit.pixels_of(data).shape[:2] for data in images)
        assert sizes >= Counter({(one["height"], one["width"]): one["frames"] for one in findings["images"]["sizes"]})


@pytest.mark.slow
@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_reason(tmp_path, name):
    records, reason = REFUSED[name]
    findings = findings_of(name)
    assert findings["records"]["total"] == records
    assert reason in [one["problem"] for one in findings["problems"] if one["rejected"]]
    with pytest.raises(augbeam.DataError, match=f"{name}/.*: {reason}: "):
        augbeam.run({"input": public(name), "augment": {"steps": kit.MOVES}, "output": tmp_path}, progress=False)


def test_bare_frames_of_no_stated_shape_run_with_the_drafted_mapping(tmp_path):
    (record,) = run_drafted(findings_of(BARE_FRAMES), tmp_path).records()
    frames = [values[0] for name, values in record.items() if name.endswith("/encoded")]
    assert [len(tf.io.decode_raw(data, tf.uint8)) for data in frames] == [64 * 64 * 3] * 60


def test_metadata_without_records_is_refused():
    with pytest.raises(augbeam.JobError, match="has no TFRecord files"):
        findings_of(NO_RECORDS)
