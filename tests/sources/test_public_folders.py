"""The public image sets, against the counts taken when they were collected."""

import json

import numpy as np
import pytest
from folder_fixtures import boxes, frames, labels, masks, only, scanned
from public_data import public

from augbeam.core.errors import BadRecord


@pytest.mark.parametrize(
    ("root", "annotations", "images", "objects"),
    [
        ("coco-json", None, 11, 37),
        ("coco-json/val2017", None, 10, 22),
        ("coco-json/val2017", "coco-json/annotations/instances_val2017.json", 10, 22),
        ("yolo-coco/images", None, 6, 29),
        ("yolo-coco", "yolo-coco/labels", 6, 29),
        ("voc-bccd/JPEGImages", None, 12, 207),
        ("anki-cars", None, 12, 13),
        ("serengeti-frames", None, 4, 4),
        ("ducky-frames", None, 49, 0),
        ("tfrecorder-raw-gzip/images", None, 6, 0),
        ("photos", None, 38, 0),
        ("aerial-trees", None, 1, 279),
        ("csv-trees", None, 1, 61),
        ("labelme-old", None, 1, 2),
    ],
)
def test_counts(root, annotations, images, objects):
    records = [image.record().context for image in scanned(public(), root=root, annotations=annotations).images]
    found = [box for record in records if "image/object/bbox/xmin" in record for box in boxes(record)]
    assert (len(records), len(found)) == (images, objects)
    assert all(0 <= left <= right <= 1 and 0 <= top <= bottom <= 1 for left, top, right, bottom in found)


def test_coco_masks_have_the_areas_and_extents_that_coco_states():
    found = scanned(public(), root="coco-json")
    assert len(found.notes["images without annotations"]) == 2
    for record in (image.record().context for image in found.images):
        stated = record["image/object/area"], record["image/object/is_crowd"], boxes(record)
        for mask, area, is_crowd, box in zip(masks(record), *stated, strict=True):
            rows, columns = np.nonzero(mask)
            extent = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            assert mask.sum() == (1172 if is_crowd else pytest.approx(area, rel=0.03, abs=6))  # as pycocotools counts
            assert extent == pytest.approx(np.multiply(box, mask.shape[::-1] * 2), abs=3)


def test_kitti_text_gives_the_boxes_of_its_coco_twin():
    kitti, coco = (frames(scanned(public(), root="kitti-style", annotation_format=name)) for name in ("kitti", "coco"))
    assert [frame.classes() for frame in kitti] == [frame.classes() for frame in coco]
    assert len(kitti) == 2 and all(frame.box_count for frame in kitti)
    assert all(np.allclose(one.boxes[0], other.boxes[0]) for one, other in zip(kitti, coco, strict=True))


def test_coco_keypoints():
    file = "coco-json/annotations/person_keypoints_train2017.json"
    record = only(scanned(public(), root="coco-json/train2017", annotations=file))
    stated = [entry["num_keypoints"] for entry in json.loads(public(file).read_text())["annotations"]]
    assert record["image/object/keypoint/num"].tolist() == stated
    assert (len(stated), sum(stated), record["image/object/is_crowd"].sum()) == (14, 12, 1)
    assert record["image/object/keypoint/text"][:2] == [b"nose", b"left_eye"]


def test_camera_traps_keep_their_sequences():
    records = [image.record().context for image in scanned(public(), root="serengeti-frames").images]
    places = [(r["image/location"][0], r["image/seq_id"][0], r["image/seq_frame_num"][0]) for r in records]
    assert places == [(b"E03", sequence, frame) for sequence in (b"ASG0003041", b"ASG0003042") for frame in (0, 1)]
    assert labels(records[0]) == [(29, "hippopotamus")]


def test_turned_photographs_are_all_landscapes_and_the_cut_one_is_bad():
    pictures = [frame.picture for frame in frames(scanned(public(), root="awkward-images/exif"))]
    assert {(picture.width, picture.height) for picture in pictures} == {(1800, 1200)}
    assert [picture.is_turned for picture in pictures] == [False] * 2 + [True] * 7
    with pytest.raises(BadRecord, match="truncated"):
        scanned(public(), root="awkward-images/cameratrap").images[1].record()
