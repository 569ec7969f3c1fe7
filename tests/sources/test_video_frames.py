"""Finding and decoding a video's frames. OpenCV, which plays a file from its start, says which frame is which."""

import pickle
import random
import struct

import av
import cv2
import numpy as np
import pytest
from video_fixtures import B_FRAMES, HEIGHT, WIDTH, number_in, packets_of, painted, remux, write_video

from augbeam.core.errors import BadRecord
from augbeam.core.storage.locate import locate
from augbeam.sources.video.container import Container
from augbeam.sources.video.index import read_index
from augbeam.sources.video.picture import pictures_of

OPEN_GOP = {"x264-params": B_FRAMES["x264-params"] + ":open-gop=1"}
HEVC = {"x265-params": "keyint=12:min-keyint=12:bframes=3:b-adapt=0:log-level=none:pools=none", "preset": "ultrafast"}
UNEVEN = np.cumsum([0, *random.Random(0).choices([1, 1, 2, 7], k=39)]).tolist()
FAST_START = {"movflags": "faststart"}


def without_order(packet):
    packet.pts = packet.dts = packet.dts + 1024


def copied(folder, name, options=B_FRAMES, **how):
    return remux(write_video(folder / "whole.mp4", options=options), folder / name, **how)


VIDEOS = {
    "B-frames": lambda at: write_video(at / "a.mp4"),
    "MOV": lambda at: write_video(at / "a.mov"),
    "MKV": lambda at: write_video(at / "a.mkv"),
    "longer sound": lambda at: write_video(at / "a.mkv", sound=3),
    "fragments": lambda at: write_video(at / "a.mp4", muxer={"movflags": "frag_keyframe+empty_moov"}),
    "open GOPs": lambda at: write_video(at / "a.mp4", options=OPEN_GOP),
    "intra refresh": lambda at: write_video(at / "a.mp4", options={"x264-params": "keyint=12:intra-refresh=1"}),
    "HEVC": lambda at: write_video(at / "a.mp4", codec="libx265", options=HEVC),
    "VP8": lambda at: write_video(at / "a.webm", codec="libvpx"),
    "VP9": lambda at: write_video(at / "a.webm", codec="libvpx-vp9", options={"g": "12", "deadline": "realtime"}),
    "live WebM": lambda at: write_video(at / "a.webm", codec="libvpx", muxer={"live": "1"}),
    "AVI": lambda at: write_video(at / "a.avi", codec="mpeg4"),
    "AVI with sound": lambda at: write_video(at / "a.avi", codec="mpeg4", sound=2),
    "AVI with B-frames": lambda at: write_video(at / "a.avi", codec="mpeg4", options={"bf": "2", "b": "2M"}),
    "AVI of H.264": lambda at: write_video(at / "a.avi"),
    "AVI of JPEGs": lambda at: write_video(
        at / "a.avi", codec="mjpeg", prepare=lambda s: setattr(s, "pix_fmt", "yuvj420p")
    ),
    "variable rate": lambda at: write_video(at / "a.mp4", ticks=UNEVEN),
    "variable rate in MKV": lambda at: write_video(at / "a.mkv", ticks=UNEVEN),
    "variable rate in AVI": lambda at: write_video(at / "a.avi", codec="mpeg4", ticks=UNEVEN),
    "late start": lambda at: write_video(at / "a.mp4", ticks=range(250, 290)),
    "late start in MKV": lambda at: write_video(at / "a.mkv", ticks=range(250, 290)),
    "edit list": lambda at: write_video(at / "a.mp4", ticks=range(-5, 35)),
    "edit list past a keyframe": lambda at: write_video(at / "a.mp4", ticks=range(-17, 23)),
    "times without order": lambda at: copied(at, "a.mp4", change=without_order),
    "starts between keyframes": lambda at: copied(at, "a.mkv", skip=5),
    "starts in an open GOP": lambda at: copied(at, "a.mkv", OPEN_GOP, skip=9),
}


def index_of(path, most=None):
    return read_index(locate(path).info(), most)


def pictures(path, every=1):
    index = index_of(path)
    return list(pictures_of(index, np.arange(0, len(index.tags), every)))


def played(path):
    video = cv2.VideoCapture(str(path))
    return [video.retrieve()[1][..., ::-1] for _ in iter(video.grab, False)]


@pytest.mark.parametrize("kind", VIDEOS)
def test_frame_n_is_the_nth_that_a_player_shows_in_any_order_of_asking(tmp_path, kind):
    path = VIDEOS[kind](tmp_path)
    shown = list(map(number_in, played(path)))
    assert shown == list(range(shown[0], 40)) and not index_of(path).lost
    assert (shown[0] > 0) == kind.startswith(("edit", "starts"))
    in_order = [picture.pixels for picture in pictures(path)]
    assert list(map(number_in, in_order)) == shown
    for every in (1, 3):
        numbered = list(zip(in_order[::every], pictures(path, every), strict=True))
        for pixels, picture in numbered + random.Random(0).sample(numbered, len(numbered)):
            assert (pickle.loads(pickle.dumps(picture)).pixels == pixels).all()
    head = index_of(path, most=20)
    assert 0 < len(head) < len(shown) and head.tags.tolist() == index_of(path).tags[: len(head)].tolist()


@pytest.mark.parametrize("kind", [kind for kind in VIDEOS if kind.startswith(("variable", "late", "edit", "AVI of H"))])
def test_times_count_from_the_first_frame(tmp_path, kind):
    times = index_of(VIDEOS[kind](tmp_path)).times.tolist()
    assert times == [40_000 * tick for tick in (UNEVEN if "variable" in kind else range(len(times)))]


@pytest.mark.parametrize("stretches", [[(3, 9), (20, 34)], [(2, 6), (8, 16)], [(24, 36), (0, 12)], [(0, 14), (5, 14)]])
def test_an_edit_list_may_leave_out_reorder_and_repeat_frames(tmp_path, stretches):
    path = write_video(tmp_path / "a.mp4", muxer={"movie_timescale": "1000"})
    data = bytearray(path.read_bytes())
    at = data.rindex(b"elst") + 8
    (delay,) = struct.unpack_from(">i", data, at + 8)
    edits = b"".join(struct.pack(">IiI", 40 * (end - start), delay + 512 * start, 1 << 16) for start, end in stretches)
    data[at : at + 16] = struct.pack(">I", 2) + edits
    for box in (b"elst", b"edts", b"trak", b"moov"):  # each grows by one entry
        struct.pack_into(">I", data, start := data.rindex(box) - 4, struct.unpack_from(">I", data, start)[0] + 12)
    path.write_bytes(data)
    shown = [number for start, end in stretches for number in range(start, end)]
    assert list(map(number_in, played(path))) == shown and readable(path) == (shown, 0)
    assert [number_in(picture.pixels) for picture in pictures(path)[::-1]] == shown[::-1]


@pytest.mark.parametrize("every", [1, 3, 20])
def test_frames_in_order_are_decoded_once_at_most(tmp_path, monkeypatch, every):
    kept, fed, decode = pictures(write_video(tmp_path / "a.mp4", 60), every), [], Container.decode
    monkeypatch.setattr(Container, "decode", lambda self, one: fed.append(one and one.pos) or decode(self, one))
    assert [number_in(picture.pixels) for picture in kept] == list(range(0, 60, every))
    assert len(fed) == len(set(fed)) and (every < 20 or len(fed) < 45)


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_phones_video_is_turned_upright(tmp_path, degrees, mirrored):
    def stored(number):  # a player turns it anticlockwise, and then mirrors it
        return np.rot90(painted(number)[:, :: -1 if mirrored else 1], -degrees // 90)

    path = write_video(
        tmp_path / "a.mov", 6, paint=stored, prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored)
    )
    picture = pictures(path)[5]
    assert (picture.width, picture.height) == (WIDTH, HEIGHT)
    assert abs(picture.pixels - painted(5).astype(int)).mean() < 3
    assert abs(picture.reduced(2)[0] - painted(5)[::2, ::2].astype(int)).mean() < 3
    assert mirrored or abs(played(path)[5] - painted(5).astype(int)).mean() < 4


# Y, Cb and Cr of the colour bars' 75% red, green and blue, from the standards' tables; then with the full range.
BARS = {
    ("bt601", "limited"): [(65, 100, 212), (112, 72, 58), (35, 212, 114)],
    ("bt709", "limited"): [(51, 109, 212), (133, 63, 52), (28, 212, 120)],
    ("bt601", "full"): [(57, 96, 224), (112, 65, 48), (22, 224, 112)],
    ("bt709", "full"): [(41, 106, 224), (137, 54, 41), (14, 224, 119)],
}


@pytest.mark.parametrize(("matrix", "levels"), [*BARS, ("not stated", "limited")])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv444p", "yuv420p10le"])
def test_colours_follow_the_matrix_and_the_range(tmp_path, matrix, levels, layout):
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        stream = file.add_stream("libx264", 25, {"qp": "0"}, width=64, height=32, pix_fmt=layout)
        stream.codec_context.colorspace = {"bt601": 6, "bt709": 1}.get(matrix, 2)
        stream.codec_context.color_range = 2 if levels == "full" else 1
        for values in BARS.get((matrix, levels), BARS["bt601", "limited"]):
            frame = av.VideoFrame(64, 32, layout)
            for plane, value in zip(frame.planes, values, strict=True):
                one = np.uint16(4 * value) if "10" in layout else np.uint8(value)
                plane.update(one.tobytes() * (plane.buffer_size // one.nbytes))
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    for picture, colour in zip(pictures(tmp_path / "a.mp4"), np.eye(3) * 191, strict=True):
        assert abs(picture.pixels - colour).max() <= 2 and abs(picture.reduced(4)[0] - colour).max() <= 2
        assert picture.reduced(4)[0].shape == (8, 16, 3)


def readable(path):
    """The number that each frame shows, or None; and how many frames are lost at the end."""
    numbers = []
    for picture in pictures(path):
        try:
            numbers.append(number_in(picture.pixels))
        except BadRecord:
            numbers.append(None)
    return numbers, index_of(path).lost


DAMAGEABLE = {"a.mp4": {"muxer": FAST_START}, "a.mkv": {}, "a.avi": {"codec": "mpeg4"}, "b.avi": {}}


@pytest.mark.parametrize("name", DAMAGEABLE)
@pytest.mark.parametrize("packet", [14, 25, 26, 38])
@pytest.mark.parametrize("into", [0, 5])
def test_a_cut_video_keeps_its_numbers_and_knows_what_it_lost(tmp_path, name, packet, into):
    path = write_video(tmp_path / name, **DAMAGEABLE[name])
    path.write_bytes(path.read_bytes()[: packets_of(path)[packet][0] + into])
    numbers, lost = readable(path)
    assert numbers == list(range(len(numbers))) and packet - 5 <= len(numbers) <= packet
    assert lost and abs(len(numbers) + lost - 40) <= (4 if name == "a.mkv" else 0)


@pytest.mark.parametrize("name", DAMAGEABLE)
def test_zeroed_bytes_never_shift_the_later_frames(tmp_path, name):
    path = write_video(
        tmp_path / name,
        60,
        muxer={"cluster_time_limit": "400"} if "mkv" in name else {},
        codec=DAMAGEABLE[name].get("codec", "libx264"),
    )
    data, packets = bytearray(path.read_bytes()), packets_of(path)
    start, end = packets[17][0], packets[20][0]
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    numbers, lost = readable(path)
    assert all(number in (None, at) for at, number in enumerate(numbers))
    assert numbers[:12] == list(range(12)) and len(numbers) + lost == 60 and numbers.count(None) + lost >= 3
    assert name != "a.mp4" or numbers[24:] == list(range(24, 60))


@pytest.mark.parametrize("name", DAMAGEABLE)
@pytest.mark.parametrize("from_header", [0, 12])
def test_a_damaged_start_is_not_taken_for_a_later_one(tmp_path, name, from_header):
    path = write_video(tmp_path / name, 60, **DAMAGEABLE[name])
    data, (start, size) = bytearray(path.read_bytes()), packets_of(path)[0]
    data[start - from_header : start + size] = bytes(size + from_header)
    path.write_bytes(data)
    try:
        numbers, lost = readable(path)
    except BadRecord as fault:
        assert fault.reason == "damaged video"
    else:
        assert all(number in (None, at) for at, number in enumerate(numbers)) and len(numbers) + lost == 60


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"ffconcat version 1.0\nfile real.mp4\n"])
def test_only_the_file_itself_is_read(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "real.mp4", 3)
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(BadRecord, match="cannot be opened as MP4"):
        index_of(tmp_path / "a.mp4")
