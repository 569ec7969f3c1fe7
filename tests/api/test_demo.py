import cv2
import numpy as np
import pytest
import tensorflow as tf
import yaml

import augbeam
from augbeam import demo


def test_the_sample_is_the_same_each_time_and_its_job_names_its_files(tmp_path):
    job, again = demo.write_sample(tmp_path / "one"), demo.write_sample(tmp_path / "two")
    for file in job.parent.iterdir():
        assert file.read_bytes() == (again.parent / file.name).read_bytes()
    settings = yaml.safe_load(job.read_text())["input"]
    assert len(list(job.parent.glob(settings["path"]))) == 2
    assert (job.parent / settings["label_map"]).is_file()


def test_tensorflow_reads_it_and_the_boxes_fit_what_was_painted(tmp_path, monkeypatch):
    monkeypatch.setattr("augbeam.demo._scene", lambda *_: np.zeros((demo.HEIGHT, demo.WIDTH, 3), np.uint8))
    files = sorted(map(str, demo.write_sample(tmp_path).parent.glob("*.tfrecord")))
    names = []
    for data in tf.data.TFRecordDataset(files).as_numpy_iterator():
        feature = tf.train.Example.FromString(data).features.feature
        names += feature["image/filename"].bytes_list.value
        grey = tf.io.decode_jpeg(feature["image/encoded"].bytes_list.value[0], channels=1).numpy()
        _, _, blobs, _ = cv2.connectedComponentsWithStats(cv2.dilate((grey > 25).astype(np.uint8), np.ones((7, 7))))
        painted = [(x + 3, y + 3, x + width - 3, y + height - 3) for x, y, width, height, _ in blobs[1:]]
        corners = [feature[f"image/object/bbox/{name}"].float_list.value for name in ("xmin", "ymin", "xmax", "ymax")]
        assert len(painted) == 3
        for box in np.transpose(corners) * (480, 320, 480, 320):
            assert abs(painted - box).max(axis=1).min() < 1.5
    assert sorted(names) == [b"clip%d_%03d.jpg" % (clip, frame) for clip in range(1, 5) for frame in range(1, 13)]
    assert names != sorted(names)


@pytest.mark.slow
def test_the_videos_tracks_fit_what_was_painted_and_reach_load(tmp_path, monkeypatch):
    monkeypatch.setattr("augbeam.demo._scene", lambda *_: np.zeros((demo.HEIGHT, demo.WIDTH, 3), np.uint8))
    result = augbeam.run(demo.write_video_sample(tmp_path), progress=False)
    assert result.manifest["ledger"]["frames"]["written"] == 48
    clips = list(augbeam.load(result.output, units="pixels", ragged=True))
    assert len(clips) == 12
    for clip in clips:
        for pixels, boxes, ids, tracks in zip(
            *(clip[key] for key in ("image", "boxes", "labels", "track_ids")), strict=True
        ):
            assert tracks.numpy().tolist() == ids.numpy().tolist() != []
            painted = pixels.numpy().max(axis=2) > 60
            for left, top, right, bottom in boxes.numpy().round().astype(int):
                assert painted[top:bottom, left:right].mean() > 0.2
                painted[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = False
            assert not painted.any()
