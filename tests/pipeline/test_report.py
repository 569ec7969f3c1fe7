"""The report is cheap, repeatable, and never what makes a job fail."""

import base64
import io
import re
import runpy
import subprocess
import sys
from pathlib import Path

import cv2
import kit
import numpy as np
import pytest
from page_fixtures import RANDOM, clips, encoded, example, job_of, painted, reported, write
from PIL import Image

from augbeam.core.ledger import Reject
from augbeam.core.manifest import Manifest
from augbeam.core.model import Clip, Origin, Original
from augbeam.pipeline.report.page import describe
from augbeam.records.frames import to_frames
from augbeam.records.parser import Parser
from augbeam.stages.commit import Examples


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("report"), clips(2, 3))
    return reported(folder, job_of(folder, augment={"steps": RANDOM}))[1]


def page_of(manifest, *records, rejects=()):
    stored = [tuple(to_frames(Parser().parse(record), Origin(""))) for record in records]
    samples = [Clip(frames, original=Original(frames)) for frames in stored]
    return describe(Manifest.model_validate(manifest), Examples(samples, rejects, []))["report.html"].decode()


def pictures(page):
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r'jpeg;base64,([^"]+)', page)]


def ramp(height, width, channels=3, top=255, dtype=np.uint8):
    return np.broadcast_to(np.linspace(0, top, width)[:, None], (height, width, channels)).astype(dtype).squeeze()


def cmyk():
    Image.fromarray(ramp(40, 60)).convert("CMYK").save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


KINDS = {
    "grey": lambda: encoded(ramp(40, 60, 1)),
    "cmyk": cmyk,
    "grey with alpha": lambda: encoded(ramp(40, 60, 2), "PNG"),
    "alpha": lambda: encoded(ramp(900, 1200, 4), "PNG"),
    "12 bits in 16": lambda: encoded(ramp(800, 900, 1, 4095, np.uint16), "PNG"),
    "16-bit colour": lambda: cv2.imencode(".png", ramp(40, 60, 3, 65535, np.uint16))[1].tobytes(),
    "webp": lambda: encoded(ramp(40, 60), "WEBP"),
    "gif": lambda: encoded(ramp(40, 60), "GIF"),
    "a thread": lambda: encoded(ramp(2, 30_000)),
    "huge": lambda: encoded(ramp(5000, 7000, 1)),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_any_image_becomes_a_small_true_picture(manifest, kind):
    before, _ = pictures(page_of(manifest, example("a.jpg", image=KINDS[kind]())))
    row = np.asarray(before.convert("L"))[0]
    assert max(before.size) <= 720
    np.testing.assert_allclose(row, np.linspace(0, 255, len(row)), atol=20)


def test_one_pixel_is_shown(manifest):
    image = encoded(np.zeros((1, 1, 3), np.uint8))
    assert [one.size for one in pictures(page_of(manifest, example("a.jpg", image=image)))] == [(1, 1)] * 2


def test_a_job_that_copies_a_damaged_image_still_finishes(tmp_path):
    whole = encoded(painted([]), "PNG")
    write(
        tmp_path, [example("bad.png", image=whole[:200] + bytes(500) + whole[700:]), example("good.png", image=whole)]
    )
    page = reported(tmp_path, job_of(tmp_path, {"check_images": False}))[0].read_text()
    assert "cannot be shown: damaged image" in page
    assert len(pictures(page)) == 1


def test_thousands_of_classes_shards_boxes_and_rejects_make_a_small_page(manifest):
    classes = {f"class {n}": {"read": n, "dropped": {}, "lost": {}, "written": n} for n in range(1, 5001)}
    shards = [{**manifest["shards"][0], "file": f"data-{n}"} for n in range(5000)]
    large = manifest | {"shards": shards, "ledger": manifest["ledger"] | {"classes": classes}}
    rejects = [Reject(Origin("in", n, n), "bad box", "x" * 10_000) for n in range(5000)]
    page = page_of(large, example("a.jpg", [(0.1, 0.1, 0.2, 0.2)] * 5000), rejects=rejects)
    assert len(page) < 150_000
    assert all(words in page for words in ("class 5000", "4,970 more", "of 5,000 shards", "5,000 bad records"))


def test_a_short_job_of_large_frames_shows_fewer_samples(manifest):
    records = [example("a.jpg", image=encoded(ramp(2000, 3000, 1)))] * 6
    long = manifest | {"ledger": manifest["ledger"] | {"frames": manifest["ledger"]["frames"] | {"written": 1000}}}
    assert [len(pictures(page_of(one, *records))) for one in (manifest, long)] == [4, 12]


@pytest.mark.slow
def test_the_report_is_the_same_wherever_the_job_ran(tmp_path):
    pages = []
    for folder in (tmp_path / "here", tmp_path / "there"):
        folder.mkdir()
        write(folder, clips(3, 3))
        pages.append(reported(folder, job_of(folder, window={"size": 3}, augment={"steps": RANDOM}))[0].read_bytes())
    assert pages[0] == pages[1]


@pytest.mark.slow
def test_the_readmes_picture_can_be_drawn_again(tmp_path):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/before_after.py"))["main"](str(tmp_path / "new.jpg"))
    assert Image.open(tmp_path / "new.jpg").width == 1100
    assert 50_000 < (tmp_path / "new.jpg").stat().st_size < 150_000


def test_it_imports_nothing_slow():
    code = "import sys, augbeam.pipeline.report; print({'tensorflow', 'imgaug', 'apache_beam', 'cv2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.slow
def test_a_picture_on_both_sides_of_the_inputs_splits_is_shown_as_a_pair(tmp_path):
    red, blue = kit.frame("a.jpg"), kit.frame("b.jpg", {"blue": (5, 5, 50, 60)}, shade=200)
    kit.write(tmp_path / "in/train.tfrecord", [red])
    kit.write(tmp_path / "in/val.tfrecord", [blue, red | {"image/filename": "again.jpg"}])
    kit.run(tmp_path)
    leaks = (tmp_path / "out/report.html").read_text().partition(">Leaks<")[2].partition(">Samples<")[0]
    assert re.findall(r'alt="(.*?)"', leaks) == ["a.jpg", "again.jpg"] and "1 held-out frame with a copy" in leaks
