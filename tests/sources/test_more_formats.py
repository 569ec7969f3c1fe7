"""CSV, LabelMe, CVAT, KITTI, DOTA and VisDrone, each against the object that is painted in the picture."""

import base64
import io
import itertools
import json

import numpy as np
import pytest
from folder_fixtures import BOX, boxes, classes_by_image, labels, masks, only, picture, scanned
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from augbeam.core.errors import AugbeamError, BadRecord, DataError

PAINTED = np.asarray(Image.open(io.BytesIO(picture())))[..., 0] > 128
RING = [[20, 10], [60, 10], [60, 30], [20, 30]]
KITTI = "car 0.00 0 -1.57 20.0 10.0 60.0 30.0 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n"
HEADINGS = "filename,width,height,class,xmin,ymin,xmax,ymax\n"


def labelme(*shapes, **top):
    return {"flags": {}, "shapes": [{"label": "car"} | each for each in shapes], "imagePath": "..\\a.jpg"} | top


def cvat(shapes, meta="", name="a.jpg"):
    image = f'<image id="0" name="{name}" width="200" height="100">\n{shapes}\n</image>'
    return f'<?xml version="1.0"?>\n<annotations>\n<version>1.1</version><meta>{meta}</meta>\n{image}</annotations>'


def encoded(data):
    return base64.b64encode(data).decode()


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


CVAT_BOX = '<box label="car" occluded="0" xtl="20.00" ytl="10.00" xbr="60.00" ybr="30.00"/>'
SAME = [
    ("boxes.csv", HEADINGS + "a.jpg,200,100,car,20,10,60,30\n"),
    ("boxes.csv", "a.jpg,200,100,car,20,10,60,30\n"),
    ("boxes.csv", "/data/a.jpg,20,10,60,30,car\n"),
    ("boxes.csv", 'Export of May\n\n"Label";Y Max;X Max;Y Min;X Min;Picture\ncar;30,0;60;10;20;a.jpg\n;;;;;\n'),
    ("boxes.tsv", "image_path\txmin\tymin\txmax\tymax\tlabel\na.jpg\t20\t10\t60\t30\tcar\n"),
    ("boxes.csv", "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncar,20,10,40,20,a.jpg\n"),
    ("boxes.csv", "name,label,x_center,y_center,width,height\na.jpg,car,40,20,40,20\n"),
    ("boxes.csv", "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\na,xclick,car,1,0.1,0.3,0.1,0.3\n"),
    ("boxes.csv", "file,class,xmin,ymin,xmax,ymax,width,height\na.jpg,car,20,10,60,30,40,20\n"),
    ("a.csv", "class,left,top,right,bottom\ncar,20,10,60,30\n"),
    ("a.json", json.dumps(labelme({"shape_type": "rectangle", "points": [[60, 10], [20, 30]]}), indent=2)),
    ("a.json", json.dumps(labelme({"points": RING}))),
    ("annotations.xml", cvat(CVAT_BOX)),
    ("annotations.xml", cvat('<polygon label="car" points="20,10;60,10;60,30;20,30"/>')),
    ("annotations.xml", cvat('<ellipse label="car" cx="40" cy="20" rx="10" ry="20" rotation="90"/>')),
    ("annotations.xml", cvat('<box label="car" xtl="30" ytl="0" xbr="50" ybr="40" rotation="90.0"/>')),
    ("a.txt", KITTI),
    ("a.txt", KITTI.replace("\n", " 1.0\n")),
    ("a.txt", "imagesource:GoogleEarth\ngsd:0.14\n40 10 60 20 40 30 20 20 car 0\n"),
    ("a.txt", "20.0, 10.0, 60.0, 10.0, 60.0, 30.0, 20.0, 30.0, car\n"),
    ("a.txt", "20,10,40,20,1,4,0,0\n"),
    ("a.txt", "20,10,40,20,1,4,0,0,\n"),
    ("a.txt", '"2e1","10.0","40","20","1.0","4.0","0","0"\n'),
]


@pytest.mark.parametrize(("name", "text"), SAME, ids=range(len(SAME)))
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_every_format_gives_the_painted_box(tmp_path, name, text, encoding, newline):
    found = scanned(tmp_path, {"a.jpg": None, name: text.replace("\n", newline).encode(encoding)})
    assert (boxes(only(found)), classes_by_image(found), found.notes) == ([BOX], {"a.jpg": ["car"]}, {})


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": KITTI + "DontCare -1 -1 -10 100 50 150 90 -1 -1 -1 -1000 -1000 -1000 -10"},
        {"a.txt": "20,10,40,20,1,4,0,0\n100,50,50,40,0,0,0,0"},
        {"a.txt": "20,10,40,20,1,4,0,0\n100,50,50,40,1,11,0,0"},
        {"a.txt": "20,10,40,20,1,4,0,0\n100,50,50,40,0,4,0,0"},
        {"a.json": labelme({"points": RING}, {"label": "__ignore__", "points": [[0, 0], [9, 0], [9, 9]]})},
        {"t.csv": "a.jpg,20,10,60,30,car\na.jpg,100,50,150,90,DontCare"},
    ],
    ids=range(6),
)
def test_regions_to_ignore_are_counted_and_not_learnt(tmp_path, files):
    found = scanned(tmp_path, {"a.jpg": None} | files)
    assert boxes(only(found)) == [BOX]
    assert len(found.notes["regions to ignore, which are left out"]) == 1


def test_the_layouts_of_kitti_dota_and_visdrone_are_found(tmp_path):
    files = {"image_2/1.png": None, "label_2/1.txt": KITTI.replace("car", "cell phone"), "calib/1.txt": "P0: 7 0 6 0"}
    assert classes_by_image(scanned(tmp_path / "kitti", files)) == {"image_2/1.png": ["cell phone"]}
    assert classes_by_image(scanned(tmp_path / "kitti", root="image_2")) == {"1.png": ["cell phone"]}
    whole = {f"{split}/{name}": files[name] for split in ("training", "testing") for name in files}
    del whole["testing/label_2/1.txt"]
    assert list(classes_by_image(scanned(tmp_path / "whole", whole)).values()) == [[], ["cell phone"]]
    files = {"images/P1.png": None, "labelTxt/P1.txt": "20 10 60 10 60 30 20 30 ship 1"}
    assert only(scanned(tmp_path / "dota", files, "images"))["image/object/difficult"].tolist() == [1]
    files = {"images/1.jpg": None, "annotations/1.txt": "20,10,40,20,1,9,1,2"}
    record = only(scanned(tmp_path / "visdrone", files, "images"))
    assert (labels(record), record["image/object/occluded"].tolist()) == ([(9, "bus")], [1])


def notched():
    """The painted object without one corner, so that a transposed mask would differ."""
    mask = PAINTED.copy()
    mask[10:15, 50:60] = False
    return mask


def test_masks_that_cover_part_of_the_image_land_in_their_place(tmp_path):
    patch = notched()[10:30, 20:60]
    runs = ", ".join(["0", *(str(len(list(run))) for _, run in itertools.groupby(patch.ravel()))])
    files = {
        "cvat/a.xml": cvat(f'<mask label="car" rle="{runs}" left="20" top="10" width="40" height="20"/>'),
        "labelme/a.json": labelme(
            {"shape_type": "mask", "points": [[20, 10], [59, 29]], "mask": encoded(png(patch.astype(np.uint8)))},
            imageWidth=200,
            imageHeight=100,
        ),
    }
    for folder in ("cvat", "labelme"):
        record = only(scanned(tmp_path, files | {f"{folder}/a.jpg": None}, folder))
        assert np.array_equal(masks(record)[0], notched()) and boxes(record) == [BOX]


def test_a_labelme_group_is_one_object_with_its_keypoints(tmp_path):
    halves = [[[20, 10], [40, 10], [40, 30], [20, 30]], [[40, 10], [60, 10], [60, 30], [40, 30]]]
    shapes = [{"points": half, "group_id": 0} for half in halves]
    shapes += [{"label": "wheel", "shape_type": "point", "points": [[50, 25]], "group_id": 0}]
    shapes += [{"label": "kerb", "shape_type": "line", "points": [[0, 0], [9, 9]]}]
    found = scanned(tmp_path, {"a.jpg": None, "a.json": labelme(*shapes)})
    record = only(found)
    assert np.array_equal(masks(record), [PAINTED])
    assert (record["image/object/keypoint/x"].tolist(), record["image/object/keypoint/text"]) == ([0.25], [b"wheel"])
    assert found.notes == {"lines and lone points, which are left out": ["a.json, shapes[3]"]}


def test_labelme_gives_its_own_picture_where_there_is_no_file(tmp_path):
    content = labelme({"points": RING}, imageData=encoded(picture()))
    found = scanned(tmp_path, {"a.jpg": None, "a.json": content, "b.json": content})
    assert [image.name for image in found.images] == ["a.jpg", "b.jpg"]
    record = found.images[1].record().context
    assert (record["image/encoded"], boxes(record)) == ([picture()], [BOX])
    with pytest.raises(BadRecord, match="size as 200x100, but the image is 100x50"):
        scanned(tmp_path, {"a.jpg": png(np.zeros((50, 100), np.uint8))}).images[0].record()


def test_cvat_keeps_its_tasks_class_order_tags_and_skeletons(tmp_path):
    names = "".join(f"<label><name>{name}</name></label>" for name in ("van", "night", "car"))
    meta = f"<task><labels>{names}<label><name>hub</name><parent>car</parent></label></labels></task>"
    points = '<points label="hub" points="20,10"/><points label="tip" occluded="1" points="60,30"/>'
    shapes = (
        f'<tag label="night"/><skeleton label="car">{points}<points label="x" outside="1" points="0,0"/></skeleton>'
    )
    record = only(scanned(tmp_path, {"a.jpg": None, "annotations.xml": cvat(shapes, meta)}))
    assert (labels(record), labels(record, "image"), boxes(record)) == ([(3, "car")], [(2, "night")], [BOX])
    assert record["image/object/keypoint/visibility"].tolist() == [2, 1, 0]


def test_a_csv_row_without_a_box_says_that_its_image_is_empty(tmp_path):
    found = scanned(tmp_path, {"a.jpg": None, "b.jpg": None, "t.csv": "b.jpg,,,,,\na.jpg,20,10,60,30,car"})
    assert (classes_by_image(found), found.undecided) == ({"a.jpg": ["car"], "b.jpg": []}, None)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,class,x,y,w,h\na.jpg,car,20,10,40,20", "a corner or a centre"),
        ("file,species,xmin,ymin,xmax,ymax\na.jpg,oak,20,10,60,30", r"no column is named `class`.*species"),
        ("file,class,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,car,20,10,60,10,60,30,20,30", "rotated boxes"),
        (HEADINGS + ",200,100,car,20,10,60,30", "line 2: this row names no image"),
    ],
)
def test_a_table_that_could_be_misread_stops(tmp_path, table, message):
    with pytest.raises(DataError, match=message):
        scanned(tmp_path, {"a.jpg": None, "t.csv": table})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", HEADINGS + "a.jpg,200,100,car,20,10,sixty,30", "line 2: xmax is 'sixty'"),
        ("t.csv", HEADINGS + "a.jpg,200,100,car,,,,", "a class but no box"),
        ("t.csv", HEADINGS + "a.jpg,200,100,car,20,5,10,60,30", "more than 8 cells"),
        ("t.csv", "file,class,score,xmin,ymin,xmax,ymax\na.jpg,car,0.8,20,10,60,30", "prediction"),
        ("a.txt", KITTI + "car 0 0 0 20 10 60 30", "line 2: there are 7 values"),
        ("a.txt", "20,10,40,20,1,4,0,0\n20,10,40,20,1,12,0,0", "line 2: .* from 0 to 11"),
        ("a.txt", "#DIV/0!,10,40,20,1,4,0,0\n20,10,40,20,1,4,0,0", "line 1: left is"),
        ("a.json", labelme({"points": RING[:2]}), r"shapes\[0\]: a polygon needs"),
        ("a.json", json.dumps(labelme({"points": RING}))[:-9], "JSON cannot be read"),
        ("set.xml", cvat('<box label="car" xtl="20"/>'), "line 5: `ytl` is missing"),
        ("set.xml", cvat('<mask label="car" rle="1, 2" left="0" top="0" width="9" height="9"/>'), "do not add up"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_fault_names_its_place(tmp_path, name, content, message):
    with pytest.raises(BadRecord, match=f"{name}.*{message}"):
        only(scanned(tmp_path, {"a.jpg": None, name: content}))


JUNK = [
    "",
    " ",
    "\n",
    ",",
    ";",
    '"',
    "<",
    "{",
    "[]",
    "null",
    "-1",
    "0",
    "1e308",
    "-1e308",
    "nan",
    "9" * 400,
    "\0",
    "\u00b2",
]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.sampled_from(SAME), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(JUNK)), max_size=3)
)
def test_any_damage_gives_boxes_inside_the_picture_or_a_message(tmp_path_factory, sample, edits):
    name, text = sample
    for where, length, junk in edits:
        at = int(where * len(text))
        text = text[:at] + junk + text[at + length :]
    try:
        record = only(scanned(tmp_path_factory.mktemp("set") / "in", {"a.jpg": None, name: text}))
    except AugbeamError:
        assert edits
    else:
        found = boxes(record) if "image/object/bbox/xmin" in record else []
        assert all(0 <= value <= 1 for box in found for value in box) and (edits or found == [BOX])
