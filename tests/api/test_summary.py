import kit
import pytest

from augbeam.core.manifest import read_manifest
from augbeam.core.storage.locate import locate
from augbeam.summary import summary


def summary_of(folder, records, **sections):
    kit.run(folder, records, **sections)
    return summary(read_manifest(locate(str(folder / "out"))), "out")


@pytest.mark.slow
def test_shares_that_few_groups_cannot_meet_are_to_be_checked(tmp_path):
    records = kit.named(f"{video}_{n}.jpg" for video in "ab" for n in range(4))
    split = {"shares": {"train": 0.9, "val": 0.1}, "copies": "ignore"}
    lines = summary_of(tmp_path, records, window={"size": 2}, split=split).splitlines()
    assert lines[0].startswith("out: 4 records in 2 shards")
    assert "  val: 2 records, 4 frames, 4 boxes" in lines
    assert lines[lines.index("To check:") + 1].startswith(
        "  val has 50% of the input, not 10%, since the input is only 2"
    )


def test_a_folder_of_images_is_counted_in_images(tmp_path):
    said = summary_of(tmp_path, kit.named(["a.jpg", "b.jpg"]), output={"format": "coco"})
    assert said.startswith("out: 2 images, as COCO") and "To check" not in said


def test_an_input_without_any_labels_is_to_be_checked(tmp_path):
    assert "To check:\n  No boxes or classes were found" in summary_of(tmp_path, [kit.frame("a.jpg", {})])
