"""What a reader sees on the report and on the preview."""

import io

import numpy as np
import pytest
from page_fixtures import (
    CORNER,
    HEIGHT,
    MIDDLE,
    RANDOM,
    WIDTH,
    clips,
    encoded,
    example,
    job_of,
    painted,
    previewed,
    reported,
    write,
)
from PIL import Image
from public_data import public

from augbeam.core.values import floats, ints

pytestmark = pytest.mark.slow

HOSTILE = [
    "<script>document.title='run'</script>",
    '"><img src=missing.png onerror="document.title=1">',
    "</style></pre></title><h1 id=planted>",
    "' onmouseover='x' &amp; {0} %s",
    "猫 مرحبا 🐈",
]
# An element's edges as fractions of its frame's; with the frame, in pixels of the page.
WITHIN_FRAME = """(([a, f]) => [(a.left - f.left) / f.width, (a.top - f.top) / f.height, (a.right - f.left) / f.width,
    (a.bottom - f.top) / f.height])([one, one.closest('.frame')].map(e => e.getBoundingClientRect()))"""
ON_PAGE = "(r => [r.left, r.top, r.right, r.bottom].map(Math.round))(one.getBoundingClientRect())"
either_page = pytest.mark.parametrize("make", [previewed, reported])


@pytest.fixture(scope="module", params=[previewed, reported])
def hostile_page(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    records = [example(f"{text}.jpg", classes=[text], seed=seed) for seed, text in enumerate(HOSTILE)]
    records.append(example(b"\xff\x00\xe2\x80\xae" + b"w" * 5000, classes=["W" * 5000]))
    records.append(example("bad.jpg", image=b"not a picture"))
    (write(folder, records) / "000.tfrecord").rename(folder / "in/<b id=planted>.tfrecord")
    (folder / "in/<i id=planted>.txt").write_text("a note")
    steps = [{"Fliplr": {"p": 1, "name": HOSTILE[2]}}]
    return request.param(folder, job_of(folder, input={"max_rejects": 1}, augment={"steps": steps}))[0]


def test_labels_and_filenames_stay_text(browser, hostile_page):
    browser.open(hostile_page)
    assert browser.value("document.title") in ("augbeam preview", "augbeam report")
    assert browser.each("script, #planted, [onerror], [onmouseover], img:not([src^='data:image/jpeg'])") == []
    assert set(HOSTILE) <= set(browser.each(".box b")) & set(browser.each("td bdi"))
    assert {f"{text}.jpg" for text in HOSTILE} <= set(browser.each("figcaption")) & set(browser.each("img", "one.alt"))
    text = browser.value("document.body.innerText")
    assert all(part in text for part in ("<b id=planted>.tfrecord, record 6", "<i id=planted>.txt", "\\x00\\u202e"))
    assert HOSTILE[2] in browser.each("pre")[0]


def test_a_page_asks_for_nothing(browser, hostile_page):
    browser.open(hostile_page)
    asked = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert [url for url in asked if not url.startswith("data:")] == [hostile_page.as_uri()]
    assert browser.seen("Log.entryAdded") == []  # where a request that the page's policy blocked would be
    assert browser.each("img", "one.naturalWidth") == [WIDTH] * 12


@pytest.mark.parametrize(("width", "scheme"), [(340, "dark"), (1200, "light")])
def test_a_page_fits_the_screen_and_follows_its_scheme(browser, hostile_page, width, scheme):
    browser.open(hostile_page, width, scheme)
    assert browser.value("document.documentElement.scrollWidth") == width
    grey = np.asarray(Image.open(io.BytesIO(browser.screenshot())).convert("L"), int)
    background, heading = grey[2, 2], grey[30:80]
    assert (background < 60) if scheme == "dark" else (background > 200)
    assert abs(heading - background).max() > 150


@either_page
def test_boxes_are_drawn_around_their_objects(browser, tmp_path, make):
    write(tmp_path, [example(f"clip_{step}.jpg", seed=step) for step in range(6)])
    steps = [{"Fliplr": 1}, {"Crop": {"percent": [0.05, 0.2], "keep_size": False}}]
    browser.open(make(tmp_path, job_of(tmp_path, window={"size": 3}, augment={"steps": steps}))[0])
    assert browser.each(".film .strip", "one.querySelectorAll('img').length") == [3] * 4
    boxes, frames = browser.each(".box", ON_PAGE), browser.each(".frame", ON_PAGE)
    browser.each("input", "one.click()")  # hides the labels
    is_white = np.asarray(Image.open(io.BytesIO(browser.screenshot())).convert("RGB")).min(axis=2) > 160
    for box, (left, top, right, bottom) in zip(boxes, frames, strict=True):
        ys, xs = np.nonzero(is_white[top:bottom, left:right])
        assert box == pytest.approx([left + xs.min(), top + ys.min(), left + xs.max(), top + ys.max()], abs=4)


@either_page
def test_masks_and_keypoints_follow_a_mirror(browser, tmp_path, make):
    more = {
        "image/object/mask": [encoded((painted([MIDDLE])[..., 0] == 255).astype(np.uint8), "PNG")],
        "image/object/keypoint/x": floats([0.35, 0.5, 0]),
        "image/object/keypoint/y": floats([0.3, 0.4, 0]),
        "image/object/keypoint/visibility": ints([2, 2, 0]),
        "image/object/keypoint/text": [b"left_eye", b"right_eye", b"nose"],
    }
    write(tmp_path, [example("one.jpg", more=more)])
    browser.open(make(tmp_path, job_of(tmp_path, augment={"steps": [{"Fliplr": 1}]}))[0])
    close = {"atol": 2 / min(WIDTH, HEIGHT)}
    np.testing.assert_allclose(browser.each(".mask", WITHIN_FRAME), [MIDDLE, (0.45, 0.25, 0.7, 0.6)], **close)
    np.testing.assert_allclose(browser.each(".point.left", WITHIN_FRAME), [(0.35, 0.3) * 2, (0.5, 0.4) * 2], **close)
    assert browser.each(".point.middle") == []


def test_the_preview_marks_the_box_that_is_dropped(browser, tmp_path):
    write(tmp_path, clips(1, 1))
    browser.open(previewed(tmp_path, job_of(tmp_path, augment={"steps": [{"Crop": {"percent": 0.2}}]}))[0])
    assert browser.each(".dropped", "one.title") == ["corner, dropped: out of frame"]
    np.testing.assert_allclose(browser.each(".dropped", WITHIN_FRAME), [CORNER], atol=0.01)
    assert browser.each(".lost") == ["1 box dropped: out of frame", "No box is written for corner."]


def test_the_reports_ledger_adds_up(browser, tmp_path):
    write(tmp_path, [*clips(4, 7), example("other_1.jpg", image=b"bad")])
    window, augment = {"size": 3, "stride": 2, "tail": "pad"}, {"steps": RANDOM, "copies": 2}
    job = job_of(tmp_path, {"max_rejects": 1}, {"shards": 3}, window=window, augment=augment)
    page, manifest = reported(tmp_path, job)
    browser.open(page)
    ledger, splits, classes, shards = browser.each(
        "tbody", "[...one.rows].map(row => [...row.cells].map(c => c.innerText))"
    )
    *steps, written = np.array([row[1:] for row in ledger], int).tolist()
    counts = manifest["ledger"]
    assert counts["boxes"]["lost"] and int(splits[0][2]) == counts["records"]["written"]
    assert np.sum(steps, axis=0).tolist() == written == [counts["frames"]["written"], counts["boxes"]["written"]]
    assert {row[0]: int(row[3]) for row in classes} == {name: own["written"] for name, own in counts["classes"].items()}
    assert [(row[0], int(row[1])) for row in shards] == [(one["file"], one["records"]) for one in manifest["shards"]]
    assert "record 28" in browser.each(".rejects li")[0]


@pytest.mark.parametrize(
    ("path", "annotations", "window", "drawn"),
    [
        ("serengeti-seq/*.record", None, {"size": 3}, ".film .box"),
        ("tfod-masks/train*", None, None, ".mask"),
        ("coco-json/train2017", "coco-json/annotations/person_keypoints_train2017.json", None, ".point.left"),
        ("roboflow-chess/test/*.tfrecord", None, None, ".crowded .box"),
    ],
)
def test_public_sets_are_drawn(browser, tmp_path, path, annotations, window, drawn):
    input = {"path": public() / path, "annotations": annotations and public(annotations)}
    browser.open(previewed(tmp_path, job_of(tmp_path, input, window=window, augment={"steps": RANDOM}))[0])
    assert len(browser.each(drawn)) >= 2
    assert browser.each(".unshown") == []


def test_a_picture_enlarges_when_it_has_the_focus(browser, tmp_path):
    write(tmp_path, clips(1, 3))
    browser.open(reported(tmp_path, job_of(tmp_path, window={"size": 3}, augment={"steps": RANDOM}))[0])
    width = "document.querySelector('.frame').offsetWidth"
    small = browser.value(width)
    browser.value("document.querySelector('.frame').focus() || 0")
    assert browser.value(width) > 2 * small


@either_page
def test_tiles_are_drawn_on_their_picture(browser, tmp_path, make):
    write(tmp_path, clips(1, 1))
    browser.open(make(tmp_path, job_of(tmp_path, tile={"size": 64, "overlap": 0}))[0])
    cards = browser.each(".card", "[one.querySelectorAll('.tile').length, one.querySelectorAll('.tile.shown').length]")
    assert cards and all(tiles > 2 and shown == 1 for tiles, shown in cards)
