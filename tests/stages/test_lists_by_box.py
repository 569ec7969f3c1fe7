"""A list with an entry for each box follows the boxes, or the job stops, whatever its name and wherever it is kept."""

import kit
import pytest

from augbeam.core.errors import JobError

CROP_LEFT = {"steps": [{"Crop": {"px": [0, 0, 0, 28], "keep_size": False}}]}
TWO = {"red": (2, 20, 20, 44), "blue": (40, 20, 60, 44)}


def record(number, name, objects=TWO):
    return kit.frame(f"{number}.jpg", objects) | {name: kit.ints(range(7, 7 + len(objects)))}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("wearers", []),  # the number of boxes never varies
        ("wearers", [kit.frame("without.jpg", {"red": TWO["blue"]})]),
    ],
)
def test_a_list_outside_the_prefix_stops_the_job_and_then_follows(tmp_path, name, others):
    with pytest.raises(JobError, match=rf"per_object: \['{name}'\]"):
        kit.run(tmp_path, [record(n, name) for n in range(5)] + others, augment=CROP_LEFT)
    output = kit.run(tmp_path, input={"layout": {"per_object": [name]}}, augment=CROP_LEFT)
    assert [one[name] for one in output.records() if one.get(name)] == [[8]] * 5


@pytest.mark.slow
def test_beside_single_boxes_only_a_telling_name_stops_the_job(tmp_path):
    one = {"red": TWO["red"]}
    with pytest.raises(JobError, match="per_object"):
        kit.run(tmp_path, [record(n, "track_ids", one) for n in range(5)], augment=CROP_LEFT)
    assert len(kit.run(tmp_path, [record(n, "camera", one) for n in range(5)], augment=CROP_LEFT).records()) == 5
