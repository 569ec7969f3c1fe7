import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augbeam.core.errors import AugbeamError, DataError, JobError
from augbeam.core.label_map import MAX_BYTES, LabelMap, read_label_map
from augbeam.core.storage.local import LocalFile


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_label_map(LocalFile(str(folder / name)))


SPELLINGS = [
    ("m.pbtxt", "item {\n  id: 1\n  name: 'cat'\n}\n\nitem {\n  id: 2\n  name: 'big dog'\n}"),
    ("m.pbtxt", '# item\nitem { name: "big dog", id: 2, },\nitem: { display_name: "cat"; id: 1 } # the end'),
    ("m.txt", "item\n{\nid: 1 name: 'cat' frequency: RARE keypoints { id: 0 label: 'a' } }\nitem{id:2 name:'big dog'}"),
    ("classes.txt", "cat\nbig dog\n"),
    ("obj.names", "# pets\n\n cat \t\n\nbig dog"),
    ("labels.txt", "0 cat\n1 big dog\n"),
    ("labels.txt", "2: big dog\n1: cat\n"),
    ("data.yaml", "train: ../train/images\nnc: 2\nnames: ['cat', 'big dog']\n"),
    ("DATA.YML", "names:\n  1: big dog\n  0: cat  # first\n"),
]


@pytest.mark.parametrize(("name", "text"), SPELLINGS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_every_spelling_gives_the_same_classes(tmp_path, name, text, encoding, newline):
    assert read(tmp_path, name, text.replace("\n", newline).encode(encoding)).names == {1: "cat", 2: "big dog"}


def test_names_that_look_like_something_else_stay_names(tmp_path):
    assert read(tmp_path, "d.yaml", "names: [no, 007, null]").names == {1: "no", 2: "007", 3: "null"}
    assert read(tmp_path, "c.txt", "1 euro\n2 euro\n").names == {1: "1 euro", 2: "2 euro"}
    assert read(tmp_path, "c.txt", "#\nitem\n0\n").names == {1: "#", 2: "item", 3: "0"}


def test_lookup_takes_display_names_and_another_case_only_when_there_is_no_doubt():
    label_map = pickle.loads(pickle.dumps(LabelMap({1: "/m/01", 2: "ab", 3: "AB"}, {1: "person"})))
    texts = ["/m/01", "person", " Person", "ab", "AB", "Ab", "dog"]
    assert [label_map.id_of(text) for text in texts] == [1, 1, 1, 2, 3, None, None]
    assert (label_map.text_of(1), label_map.text_of(4)) == ("/m/01", None)


def test_mirrored_keypoints_get_paired_names(tmp_path):
    label_map = read(tmp_path, "d.yaml", "names: [face]\nkpt_shape: [3, 2]\nflip_idx: [2, 1, 0]")
    assert label_map.keypoints == {1: {0: "left_0", 1: "middle_1", 2: "right_0"}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.pbtxt", "item { id: 1 name: 'a' }\nitem { id: 1 name: 'b' }", "line 2: 'b' has the id of 'a' on line 1"),
        ("m.pbtxt", "# item\nitem { id: 1 name: 'item' }\nitem { name: 'b' }", "line 3: this item has no id"),
        ("m.pbtxt", "item {\n id: 1\n nmae: 'a' }", 'line 3: .*no field named "nmae"'),
        ("m.pbtxt", "item {\n id: 1\n name: \u2018a\u2019 }", "line 3: .*straight quotes"),
        ("m.pbtxt", "item { id: -1 name: 'a' }", "Number the classes from 1"),
        ("m.pbtxt", "item {" * 100_000, "line 1"),
        ("m.pbtxt", "", "names no classes"),
        ("c.txt", "cat\ndog\ncat", "line 3: the class 'cat' is also on line 1"),
        ("c.txt", "cat,dog", "one class name on each line"),
        ("c.txt", "id,name\n1,cat\n2,dog", "line 1: .*heading"),
        ("c.txt", '{"cat": 1,\n"dog": 2}', "not a class list"),
        ("c.txt", b"cat\ncaf\xe9", "line 2: the text is not UTF-8"),
        ("c.txt", "a\n" * MAX_BYTES, "too large"),
        ("d.yaml", "nc: 3\nnames: [a, b]", "line 1: expected nc: 2"),
        ("d.yaml", "train: images", "has no `names`"),
        ("d.yaml", "names: a b", "line 1: expected a list"),
        ("d.yaml", "names: [a\nnc: 1", "line 2"),
        ("d.yaml", "names: " + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, content, message):
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        read(tmp_path, name, content)


def test_a_missing_file_is_the_jobs_fault(tmp_path):
    with pytest.raises(JobError, match="no label map"):
        read_label_map(LocalFile(str(tmp_path / "none.pbtxt")))


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).filter(str.strip)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(NAMES, min_size=1, max_size=4, unique=True))
def test_any_names_survive_being_written(tmp_path_factory, names):
    label_map = LabelMap(dict(enumerate(names, 3)), {3: names[-1]}, {3: {0: names[0]}})
    assert read(tmp_path_factory.getbasetemp(), "written.pbtxt", label_map.to_pbtxt()) == label_map


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(SPELLINGS), st.integers(0, 90), st.integers(0, 5), st.text("{}[]:,'\"\\#&*!-\n 09ax", max_size=4)
)
def test_a_slip_of_the_hand_gives_classes_or_a_message(tmp_path_factory, spelling, at, cut, typed):
    name, text = spelling
    try:
        assert read(tmp_path_factory.getbasetemp(), name, text[:at] + typed + text[at + cut :]).names
    except AugbeamError as error:
        assert name in str(error)


def test_blank_and_padded_class_texts_read_back(tmp_path):
    (tmp_path / "m.pbtxt").write_text(LabelMap({1: "cat\0\0", 2: " ", 3: "\0"}).to_pbtxt())
    label_map = read_label_map(LocalFile(str(tmp_path / "m.pbtxt")))
    assert (label_map.names, label_map.id_of("cat\0\0")) == ({1: "cat", 2: "2", 3: "3"}, 1)
