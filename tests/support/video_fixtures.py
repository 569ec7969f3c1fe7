"""Videos in which each frame shows its own number, and a red box that moves."""

from fractions import Fraction

import av
import numpy as np

from augbeam.core.ledger import Ledger
from augbeam.core.settings.input import InputSettings
from augbeam.core.storage.locate import locate
from augbeam.sources.discover import find_source

WIDTH, HEIGHT, BITS = 160, 96, 10
RED = 230, 20, 20
B_FRAMES = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0", "crf": "16"}


def box_at(number):
    """Pixel corners."""
    left, top = 4 + 2 * (number % 56), 24 + 2 * (number % 20)
    return left, top, left + 32, top + 24


def painted(number):
    pixels = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
    for bit in range(BITS):
        pixels[:16, 16 * bit : 16 * bit + 16] = 255 * (number >> bit & 1)
    left, top, right, bottom = box_at(number)
    pixels[top:bottom, left:right] = RED
    return pixels


def number_in(pixels):
    height, width = pixels.shape[:2]
    return sum(int(pixels[height // 12, width * (2 * bit + 1) // (2 * BITS), 1] > 128) << bit for bit in range(BITS))


def write_video(
    path, count=40, codec="libx264", options=None, ticks=None, rate=25, paint=painted, prepare=None, muxer=None, sound=0
):
    """`ticks` are the frames' times, in 1/rate seconds. `prepare` changes the stream. `sound` lasts so many seconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width = paint(0).shape[:2]
    options = options or (B_FRAMES if codec == "libx264" else {"g": "12", "b": "2M"})
    with av.open(str(path), "w", options=muxer or {}) as file:
        stream = file.add_stream(codec, rate, dict(options), width=width, height=height)
        stream.codec_context.thread_count = 1
        audio = file.add_stream("aac", 8000, layout="mono") if sound else None
        if prepare:
            prepare(stream)
        for number, tick in enumerate(range(count) if ticks is None else ticks):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(paint(number)), "rgb24")
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if audio:
            noise = np.random.default_rng(0).uniform(-1, 1, (1, 8000 * sound)).astype(np.float32)
            frame = av.AudioFrame.from_ndarray(noise, "fltp", "mono")
            frame.sample_rate, frame.pts = 8000, 0
            file.mux(audio.encode(frame) + audio.encode())
    return path


def remux(source, path, skip=0, change=None):
    """The same packets in another file, without the first `skip`."""
    with av.open(str(source)) as given, av.open(str(path), "w") as file:
        stream = file.add_stream_from_template(given.streams.video[0])
        for packet in [packet for packet in given.demux(video=0) if packet.size][skip:]:
            if change:
                change(packet)
            packet.stream = stream
            file.mux(packet)
    return path


def packets_of(path):
    """The position and size of each, in the order that they are stored."""
    with av.open(str(path)) as file:
        return [(packet.pos, packet.size) for packet in file.demux(video=0) if packet.size]


def write_mot(path, numbers, first=1, tail="1,1,1"):
    """The red box in these frames, which are counted from 0."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = ((number + first, *box_at(number)[:2]) for number in numbers)
    path.write_text("".join(f"{frame},7,{left},{top},32,24,{tail}\n" for frame, left, top in rows))
    return path


def cvat_tracks(boxes, start=0, stop=39, step=1, video="clip.mp4", more=""):
    """One track, with corners by frame. None is a frame in which it is outside, where it was last."""
    shapes, last = [], None
    for frame, box in boxes.items():
        last = box or last
        corners = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*last)
        shapes.append(f'    <box frame="{frame}" keyframe="1" outside="{int(box is None)}" occluded="0" {corners}/>\n')
    return f"""<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <meta>
    <task>
      <name>a task</name><size>{len(range(start, stop + 1, step))}</size><mode>interpolation</mode>
      <start_frame>{start}</start_frame><stop_frame>{stop}</stop_frame>
      <frame_filter>{f"step={step}" if step > 1 else ""}</frame_filter>
      <labels><label><name>red</name></label><label><name>blue</name></label></labels>
      <original_size><width>{WIDTH}</width><height>{HEIGHT}</height></original_size>
    </task>
    <source>{video}</source>
  </meta>
  <track id="3" label="red">
{"".join(shapes)}  </track>{more}
</annotations>
"""


def read_frames(path, ledger=None, **settings):
    """As a job reads them, but in this process."""
    source, ledger = find_source(InputSettings(path=str(path), **settings), locate), ledger or Ledger()
    parts = (part for whole in source.parts(1 << 20) for part in whole.divide(1 << 20, None))
    return [frame for part in parts for clip in part.read(ledger) for frame in clip.frames]
