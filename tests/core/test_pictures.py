"""Images as they really come: headers, decoding, and what is written back."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from painted_scenes import apply, psnr, textured, through
from PIL import Image, ImageOps
from public_data import public

from augbeam.core.errors import BadRecord
from augbeam.core.images import codec
from augbeam.core.images.picture import Picture
from augbeam.core.model import Frame

RGB = textured(67, 45)
STEPS = "[Rotate: 10, Multiply: 1.1, GaussianBlur: 0.6, Resize: 0.3]"


def saved(kind, mode="RGB", orientation=None, **options):
    image, file = Image.fromarray(textured(67, 45, 4) if "A" in mode else RGB).convert(mode), io.BytesIO()
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    image.save(file, kind, **options)
    return file.getvalue()


def sampled(name):
    flag = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{name}")
    return cv2.imencode(".jpg", RGB, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, flag])[1].tobytes()


KINDS = {
    **{name: (sampled(name), "jpeg", 3) for name in ("411", "420", "422", "440", "444")},
    "progressive": (saved("JPEG", progressive=True), "jpeg", 3),
    "grey jpeg": (saved("JPEG", "L"), "jpeg", 1),
    "cmyk": (saved("JPEG", "CMYK"), "jpeg", 3),
    "trailing bytes": (saved("JPEG") + b"\0camera notes", "jpeg", 3),
    "stray bytes": (saved("JPEG").replace(b"\xff\xda", b"\0\0\0\xff\xda", 1), "jpeg", 3),
    "png": (saved("PNG"), "png", 3),
    "grey png": (saved("PNG", "L"), "png", 1),
    "one-bit png": (saved("PNG", "1"), "png", 1),
    "grey and alpha": (saved("PNG", "LA"), "png", 2),
    "rgba": (saved("PNG", "RGBA"), "png", 4),
    "palette": (saved("PNG", "P"), "png", 3),
    "palette with alpha": (saved("PNG", "P", transparency=0), "png", 4),
    "webp": (saved("WEBP"), "webp", 3),
    "webp with alpha": (saved("WEBP", "RGBA", lossless=True), "webp", 4),
    "gif": (saved("GIF"), "gif", 3),
    "bmp": (saved("BMP"), "bmp", 3),
    "tiff": (saved("TIFF"), "tiff", 3),
}


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_is_read_augmented_and_written(name):
    data, kind, channels = KINDS[name]
    assert codec.probe(data) == (kind, 45, 67, channels, 8, 1)
    picture = Picture.from_bytes(data)
    by_pillow = Image.open(io.BytesIO(data)).convert(("L", "LA", "RGB", "RGBA")[channels - 1])
    assert psnr(picture.pixels, np.atleast_3d(by_pillow)) > 50
    assert (picture.encode(95) == data) == (kind not in ("webp", "tiff", "gif"))
    result = apply(STEPS, Frame(picture)).frame.picture
    written = result.encode(95)
    assert codec.probe(written) == ("jpeg" if kind == "jpeg" else "png", 14, 20, channels, 8, 1)
    assert kind == "jpeg" or np.array_equal(codec.decode(written), result.pixels)


@pytest.mark.parametrize("name", [name for name in KINDS if name != "trailing bytes"])
def test_a_cut_file_is_a_bad_record(name):
    data = KINDS[name][0]
    for length in (20, len(data) // 2, len(data) - 20):
        with pytest.raises(BadRecord, match=r"truncated|damaged"):
            codec.check_decodes(data[:length]) if name == "tiff" else codec.probe(data[:length])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(KINDS)), st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=3))
@pytest.mark.filterwarnings("ignore")
def test_damage_gives_the_promised_pixels_or_a_bad_record(name, changes):
    data = bytearray(KINDS[name][0])
    for place, value in changes:
        data[place % len(data)] = value
    try:
        picture = Picture.from_bytes(bytes(data))
        pixels = picture.pixels
    except BadRecord:
        assert changes
    else:
        assert (pixels.shape, pixels.dtype) == ((picture.height, picture.width, picture.channels), picture.dtype)


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_001, 20_000, 8, 2, 0, 0, 0)
    return saved("PNG")[:12] + header + struct.pack(">I", zlib.crc32(header)) + saved("PNG")[33:]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty image"),
        (b"<html>404</html>", "not an image"),
        (huge_png(), "image too large"),
        *(
            (saved(kind, save_all=True, append_images=[Image.new("RGB", (67, 45))]), "animated image")
            for kind in ("GIF", "PNG", "WEBP")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_used_says_why(data, reason):
    with pytest.raises(BadRecord) as raised:
        codec.probe(data)
    assert raised.value.reason == reason


def test_a_jpeg_with_its_middle_missing_does_not_decode():
    data = saved("JPEG", quality=95)
    with pytest.raises(BadRecord, match="damaged image"):
        Picture.from_bytes(data[:900] + data[-2:]).pixels.any()


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_no_orientation_tag_is_ever_written(kind, orientation):
    data = saved(kind, orientation=orientation)
    assert codec.probe(data).orientation == orientation
    stored, shown = (
        np.asarray(Image.open(io.BytesIO(data))),
        np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))),
    )
    as_stored, upright = Picture.from_bytes(data), Picture.from_bytes(data, upright=True)
    assert (upright.height, upright.width) == shown.shape[:2]
    assert np.array_equal(as_stored.pixels, stored) and np.array_equal(upright.pixels, shown)
    assert np.array_equal(ImageOps.exif_transpose(Image.open(io.BytesIO(as_stored.encode(50)))), stored)
    assert psnr(np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(upright.encode(95))))), shown) > 28


def test_a_draw_that_changes_nothing_keeps_the_bytes():
    data = saved("JPEG")
    steps = "[Fliplr: 0, Fliplr: 1, Fliplr: 1, Rotate: 0, Crop: 0, Multiply: 1, Sometimes: {p: 0, then_list: [Add: 9]}]"
    assert apply(steps, Frame(Picture.from_bytes(data))).frame.picture.encode(50) == data


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bits_are_kept(channels):
    deep = textured(67, 45, channels).astype(np.uint16) * 200 + 7
    picture = Picture.from_bytes(Picture.from_pixels(deep).encode(95))
    assert np.array_equal(picture.pixels, deep)
    written = apply("[Fliplr: 1, Add: 3]", Frame(picture)).frame.picture.encode(95)
    assert np.array_equal(codec.decode(written), deep[:, ::-1] + np.array([3, 3, 3, 0][:channels]))
    assert through(STEPS, deep).dtype == np.uint16
    with pytest.raises(BadRecord, match=r"augment.steps\[0\].AddToHue .* uint16 .* 8-bit"):
        through("[AddToHue: 10]", deep)


def test_alpha_moves_and_keeps_its_values():
    pixels = textured(67, 45, 4)
    result = through("[Multiply: 0.5, Fliplr: 1, AddToHue: 30, Invert: 1]", pixels)
    assert np.array_equal(result[..., 3], pixels[:, ::-1, 3])


@pytest.mark.parametrize(("dtype", "channels"), [(np.float32, 3), (np.uint8, 6), (np.uint16, 5)])
def test_other_arrays_go_through_channel_by_channel(dtype, channels):
    pixels = textured(67, 45, channels).astype(dtype)
    steps = "[Rot90: {k: 1, keep_size: false}, Fliplr: 1, Multiply: 0.9, Rotate: 10, Rotate: 5, Resize: 0.3]"
    together = through(steps, pixels)
    assert together.dtype == dtype
    assert psnr(together, np.dstack([through(steps, pixels[..., [c]]) for c in range(channels)])) > 45


@pytest.mark.parametrize("size", [(1, 1), (1, 40), (40, 1), (3, 2)])
def test_tiny_pictures(size):
    steps = "[Crop: {percent: 0.4}, Rotate: 20, Resize: 0.1, Pad: 1, Fliplr: 1, Add: 3]"
    result = through(steps, np.full((*size, 3), 100, np.uint8))
    assert result.shape == (max(round(size[0] / 10), 1), max(round(size[1] / 10), 1), 3)


def test_awkward_public_images_decode_as_pillow_does_or_are_refused():
    read = 0
    for path in sorted(public("awkward-images").rglob("*.*")):
        try:
            pixels = codec.decode(path.read_bytes())
        except BadRecord:
            continue
        if pixels.dtype == np.uint8:
            by_pillow = Image.open(path).convert(("L", "LA", "RGB", "RGBA")[pixels.shape[2] - 1])
            assert psnr(pixels, np.atleast_3d(by_pillow)) > 45, path.name
            read += 1
    assert read > 5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1, 1), (45, 67, 1), (45, 1, 2), (300, 401, 3), (1, 67, 4)])
def test_tensorflow_reads_our_png_exactly(shape, dtype):
    import tensorflow as tf

    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)[:, ::-1]
    data = Picture.from_pixels(pixels).encode(95)
    assert np.array_equal(tf.io.decode_png(data, dtype=dtype), pixels)
    assert np.array_equal(codec.decode(data), pixels)


def test_pixels_are_those_that_tensorflow_decodes():
    import tensorflow as tf

    for name, (data, kind, channels) in {**KINDS, "turned": (saved("JPEG", orientation=6), "jpeg", 3)}.items():
        if kind == "jpeg":
            theirs = tf.io.decode_jpeg(data, channels, dct_method="INTEGER_ACCURATE")
        elif kind == "png":
            theirs = tf.io.decode_png(data)
        else:
            continue
        assert psnr(codec.decode(data), theirs.numpy()) > 48, name


@pytest.mark.parametrize("kind", ["TIFF", "BMP"])
def test_a_picture_too_large_for_pillow_is_read_all_the_same(kind, monkeypatch):
    data = saved(kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr(codec, "_MOST_FOR_PILLOW", 100)
    assert np.array_equal(Picture.from_bytes(data).pixels, RGB)
