"""`inspect` finds labels that are valid and probably not meant."""

import kit
import pytest

from augbeam.core.settings.input import InputSettings
from augbeam.pipeline.inspect.findings import inspect
from augbeam.pipeline.inspect.label_quality import likely_typos

GOOD = (0.1, 0.1, 0.5, 0.5)


def problems_of(tmp_path, *objects):
    features = kit.frame("a.jpg") | {"image/object/class/text": [name for name, _ in objects]}
    features["image/object/class/label"] = [len(name) for name, _ in objects]
    features |= {f"image/object/bbox/{c}": [float(box[at]) for _, box in objects] for at, c in enumerate(kit.CORNERS)}
    findings = inspect(InputSettings(path=kit.write(tmp_path / "a.tfrecord", [features])), progress=False)
    return [one["problem"] for one in findings["problems"]]


@pytest.mark.parametrize(
    ("second", "problems"),
    [
        (("cat", (0.2, 0.2, 0.6, 0.6)), []),
        (("cat", (0.1, 0.1, 0.5, 0.502)), ["repeated box"]),
        (("horse", GOOD), ["one box under two classes"]),
        (("cat", (0.7, 0.7, 0.71, 0.72)), ["speck"]),
        (("cat", (0, 0, 1, 1)), ["box of the whole image"]),
        (("Cat ", (0.6, 0.6, 0.9, 0.9)), ["class names one typo apart"]),
    ],
)
def test_each_is_reported(tmp_path, second, problems):
    assert problems_of(tmp_path, ("cat", GOOD), second) == problems


@pytest.mark.parametrize(
    "pair",
    [("person", "preson"), ("helmet", "helmt"), ("car", "cars"), ("hard hat", "Hard-Hat"), ("vehicle", "vehicla")],
)
def test_typos(pair):
    assert likely_typos([*pair, "dog"]) == [tuple(sorted(pair))]


def test_names_that_are_both_meant():
    names = ["cat", "car", "boat", "goat", "coat", "class_1", "class_2", "mouse", "house", "bear", "pear", "RBC", "WBC"]
    assert likely_typos(names) == []


def test_a_resized_copy_is_reported(tmp_path):
    scenes = {"a": {"red": (10, 10, 50, 40)}, "b": {"blue": (50, 20, 90, 60)}}
    for name, objects in scenes.items():
        (tmp_path / f"{name}.png").write_bytes(kit.encoded(kit.painted(objects)))
    (tmp_path / "c.jpg").write_bytes(kit.encoded(kit.painted(scenes["a"]).repeat(3, 0).repeat(3, 1), ".jpg"))
    (problem,) = inspect(InputSettings(path=tmp_path), progress=False)["problems"]
    assert (problem["problem"], problem["count"]) == ("near-copy", 1)
    assert problem["examples"][0]["file"] == "c.jpg" and problem["examples"][0]["detail"].endswith("a.png")
