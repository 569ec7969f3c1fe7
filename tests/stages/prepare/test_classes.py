"""One label map for a job: conflicts, ids that stay, and the `classes` section."""

from dataclasses import replace

import apache_beam as beam
import kit
import pytest

from augbeam import DataError, JobError, class_names
from augbeam.runners import LocalRunner
from augbeam.transforms import Classes, Decode, Read, Window, Write

IDS, TEXTS = "image/object/class/label", "image/object/class/text"


def boxes(name, texts=None, ids=None):
    features = kit.frame(name, dict(list(SQUARES.items())[: len(texts or ids)]), shade=sum(name.encode()) % 200)
    del features[IDS], features[TEXTS]
    return features | {key: values for key, values in ((TEXTS, texts), (IDS, ids)) if values}


def whole_image(name, **features):
    return {"image/encoded": kit.frame(name)["image/encoded"], "image/filename": name} | {
        key.replace("_", "/"): values for key, values in features.items()
    }


def pairs(output, ids=IDS, texts=TEXTS):
    return {(id, text.decode()) for one in output.records() for id, text in zip(one[ids], one[texts], strict=True)}


def names(output):
    """Checks that the records agree with the label map."""
    assert pairs(output) <= class_names(output.folder).items()
    return class_names(output.folder)


SQUARES = {"red": (4, 8, 24, 28), "green": (40, 20, 60, 40), "blue": (70, 36, 90, 56)}
PETS = [boxes("a.jpg", ["dog", "cat", "rat"], [2, 1, 3]), boxes("b.jpg", ["yak", "cat"], [4, 1])]


@pytest.mark.slow
@pytest.mark.parametrize("other", [(["cat", "dog"], [2, 1]), (["cat"], [5]), (["fox"], [1])])
@pytest.mark.parametrize("sections", [{}, {"augment": {"steps": kit.MOVES}}])
def test_ids_that_disagree_stop_the_job_until_a_label_map_settles_them(tmp_path, other, sections):
    kit.write(tmp_path / "in/one.tfrecord", [boxes("a.jpg", ["cat", "dog"], [1, 2])])
    kit.write(tmp_path / "in/two.tfrecord", [boxes("b.jpg", *other)])
    with pytest.raises(DataError, match=r"'cat' is 1 in one.tfrecord, and '\w+' is \d in two.tfrecord.*label_map: "):
        kit.run(tmp_path, **sections)
    assert not list(tmp_path.glob("out/*"))
    (tmp_path / "classes.txt").write_text("fox\ndog\ncat\n")
    output = kit.run(tmp_path, input={"label_map": str(tmp_path / "classes.txt")}, **sections)
    assert names(output) == {1: "fox", 2: "dog", 3: "cat"}


def test_boxes_with_only_a_text_get_ids_from_the_whole_set(tmp_path):
    records = [boxes("a.jpg", ["dog", "cat"]), boxes("b.jpg", ["dog"], [5]), boxes("c.jpg", ["ant"])]
    output = kit.run(tmp_path, records)
    assert pairs(output) == names(output).items() == {(5, "dog"), (6, "ant"), (7, "cat")}


def test_texts_in_the_feature_for_ids_are_not_lost(tmp_path):
    output = kit.run(tmp_path, [boxes("a.jpg", ids=["dog", "cat"])])
    assert (output.records()[0][IDS], class_names(output.folder)) == ([b"dog", b"cat"], {1: "cat", 2: "dog"})


@pytest.mark.slow
@pytest.mark.parametrize("how", ["overwrite", "previous"])
@pytest.mark.parametrize("has_ids", [False, True])
def test_an_update_keeps_each_id_and_puts_a_new_class_last(tmp_path, how, has_ids):
    first = kit.run(tmp_path, [boxes("a.jpg", ["cat", "dog", "rat"], has_ids and [1, 2, 3])])
    update = [boxes("a.jpg", ["ant", "cat", "rat"], has_ids and [1, 2, 3])]
    if how == "previous":
        output = kit.run(tmp_path / "next", update, previous=str(first.folder))
    else:
        output = kit.run(tmp_path, update, overwrite=True)
    assert names(output) == {1: "cat", 2: "dog", 3: "rat", 4: "ant"}


@pytest.mark.slow
def test_the_output_being_replaced_does_not_bind_other_classes(tmp_path):
    kit.run(tmp_path, PETS)
    assert names(kit.run(tmp_path, overwrite=True, classes={"keep": ["rat", "yak"]})) == {1: "rat", 2: "yak"}
    assert names(kit.run(tmp_path, [boxes("a.jpg", ["car"])], overwrite=True)) == {1: "car"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classes", "expected", "dropped"),
    [
        ({"rename": {"dog": "hound"}}, ["cat", "hound", "rat", "yak"], 0),
        ({"rename": {"cat": "dog", "dog": "cat"}}, ["dog", "cat", "rat", "yak"], 0),
        ({"rename": {"dog": "beast", "yak": "beast"}, "drop": "cat"}, ["beast", "rat"], 2),
        ({"rename": {"dog": "beast", "yak": "beast"}, "keep": ["beast"]}, ["beast"], 3),
        ({"rename": {"dog": "beast", "yak": "beast"}, "drop": ["yak"]}, ["cat", "beast", "rat"], 1),
    ],
)
def test_the_label_map_follows(tmp_path, classes, expected, dropped):
    output = kit.run(tmp_path, PETS, classes=classes)
    assert names(output) == dict(enumerate(expected, 1))
    assert output.ledger["boxes"]["dropped"].get("class dropped", 0) == dropped
    assert output.ledger["boxes"]["written"] == 5 - dropped


def test_classes_that_have_only_ids_are_named_by_them(tmp_path):
    output = kit.run(tmp_path, [boxes("a.jpg", ids=[3, 7, 9])], classes={"rename": {9: "cat"}, "drop": [3]})
    assert pairs(output) == names(output).items() == {(1, "7"), (2, "cat")}


def test_boxes_without_a_class_can_be_given_one(tmp_path):
    features = {name: values for name, values in PETS[0].items() if name not in (IDS, TEXTS)}
    output = kit.run(tmp_path, [features], classes={"rename": {"(no class)": "thing"}})
    assert pairs(output) == names(output).items() == {(1, "thing")}


def test_a_class_that_some_boxes_have_only_by_id_is_not_half_renamed(tmp_path):
    with pytest.raises(JobError, match="some labels of 'cat' have only its id"):
        kit.run(tmp_path, [*PETS, boxes("c.jpg", ids=[1])], classes={"rename": {"cat": "dog"}})


@pytest.mark.slow
@pytest.mark.parametrize("classes", [{"rename": {"dgo": "x"}}, {"drop": ["dgo"]}, {"keep": ["cat", "Dog"]}])
def test_a_name_that_is_not_in_the_data_gets_a_suggestion(tmp_path, classes):
    with pytest.raises(JobError, match=r"classes\.\w+: the input has no class .* Did you mean 'dog'"):
        kit.run(tmp_path, PETS, classes=classes)


def test_whole_image_labels_are_merged_and_their_images_dropped(tmp_path):
    labelled = enumerate(["cat", "dog", "rat", "yak"], 1)
    records = [whole_image(f"{text}.jpg", image_class_label=id, image_class_text=text) for id, text in labelled]
    output = kit.run(tmp_path, records, classes={"rename": {"yak": "dog"}, "drop": ["cat"]})
    assert pairs(output, "image/class/label", "image/class/text") == {(1, "dog"), (2, "rat")}
    assert class_names(output.folder) == {1: "dog", 2: "rat"}
    assert output.ledger["frames"]["dropped"] == {"class dropped": 1}


def test_whole_image_ids_from_zero_stay_from_zero(tmp_path):
    records = [whole_image(f"{id}.jpg", label=id) for id in range(4)]
    output = kit.run(tmp_path, records, classes={"rename": {3: 1}, "drop": [0]})
    assert {one["image/filename"][0]: one["label"] for one in output.records()} == {
        b"1.jpg": [0],
        b"2.jpg": [1],
        b"3.jpg": [0],
    }


def test_whole_image_labels_beside_boxes_keep_ids_of_their_own(tmp_path):
    records = [one | {"image/class/label": 1, "image/class/text": "indoors"} for one in PETS]
    output = kit.run(tmp_path, records, classes={"drop": ["cat"]})
    assert names(output) == {1: "dog", 2: "rat", 3: "yak"}
    assert pairs(output, "image/class/label", "image/class/text") == {(1, "indoors")}
    with pytest.raises(JobError, match="no whole-image label would be left"):
        kit.run(tmp_path, overwrite=True, classes={"keep": ["cat"]})


def test_a_list_that_is_not_tied_to_the_boxes_stops_a_drop(tmp_path):
    records = [one | {"track_ids": list(range(len(one[IDS])))} for one in PETS]
    with pytest.raises(JobError, match=r"track_ids.*per_object"):
        kit.run(tmp_path, records, classes={"drop": ["cat"]})


def test_windows_carry_the_names_that_the_sequence_decoder_looks_up(tmp_path):
    (tmp_path / "map.pbtxt").write_text("item { id: 17 name: '/m/01yrx' display_name: 'cat' }")
    records = [boxes(f"v_{n}.jpg", ["cat"]) for n in range(2)]
    output = kit.run(tmp_path, records, input={"label_map": str(tmp_path / "map.pbtxt")}, window={"size": 2})
    (record,) = output.records()
    assert (record["region/label/string"], record["region/label/index"]) == ([[b"/m/01yrx"]] * 2, [[17]] * 2)


def test_classes_that_a_step_of_the_users_makes_are_numbered_too(tmp_path):
    def shout(clip):
        (frame,) = clip.frames
        texts = tuple("MOUSE" if name == "rat" else name for name in frame.classes())
        return replace(clip, frames=[replace(frame, objects=(replace(frame.objects[0], class_names=texts),))])

    source = kit.write(tmp_path / "in/a.tfrecord", [boxes("a.jpg", ["dog", "cat", "rat"]), boxes("b.jpg", ["yak"])])
    with beam.Pipeline(LocalRunner(workers=1)) as pipeline:
        clips = pipeline | Read(source) | Decode() | Classes(rename={"yak": "dog"}) | beam.Map(shout)
        _ = clips | Window() | Write(tmp_path / "out")
    assert pairs(output := kit.Output(tmp_path / "out")) == {(1, "cat"), (2, "dog"), (4, "MOUSE")}
    assert names(output)[4] == "MOUSE"
