"""The images and masks of a record, decoded and brought to one size, in graph ops."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ...core.images import codec
from ..element_spec import ElementSpec
from .parse import Columns, Tensor
from .raw_pixels import BarePixels


class Decoder:
    def __init__(self, spec: ElementSpec) -> None:
        info, facts, options = spec.info, spec.info.images, spec.options
        self._info, self._size, self.pads = info, options.size, bool(options.size) and options.fit != "stretch"
        self._is_centred, self._fill = self.pads and options.fit == "letterbox", options.fill(spec.bits)
        self._formats = set(facts.seen["format"])
        self._stored = facts.height, facts.width
        self.shape, self.dtype = spec.shape, tf.uint16 if spec.bits == 16 else tf.uint8
        is_bare = any(format.startswith("raw") for format in self._formats)
        self._bare = BarePixels(info, self.dtype) if is_bare else None
        self.features = self._bare.features if self._bare else []

    def frames(self, columns: Columns) -> tuple[Tensor, Tensor]:
        """The image, or a clip's stack of them; and for each frame its height and width as stored."""
        read = self._bare.reader(columns) if self._bare else None

        def frame(step: Tensor) -> tuple[Tensor, Tensor]:
            image = read(step) if read else self._decode(columns.flat(self._info.layout.image)[step])
            if image.shape[2] != self.shape[2]:
                image = self._with_channels(image)
            image = tf.ensure_shape(image, (*self._stored, self.shape[2]))
            return self._fitted(image, tf.shape(image)[:2], "bilinear", self._fill), tf.shape(image)[:2]

        if not self._info.is_clips:
            image, size = frame(0)
            return image, size[None]
        pixels, sizes = _for_each(frame, columns.count, (tf.TensorSpec(self.shape, self.dtype), tf.int32))
        return pixels, sizes

    def masks(self, stored: Tensor, sizes: Tensor, image: Tensor) -> Tensor:
        """From a ragged row of PNGs or of numbers for each frame, to frames x boxes x height x width of 0 and 1."""
        target = tf.shape(image)[-3:-1]
        if stored.dtype == tf.string:
            owners, counts = stored.value_rowids(), stored.row_lengths()
        else:
            areas = tf.cast(tf.reduce_prod(sizes, 1), tf.int64)[: stored.nrows()]
            counts = stored.row_lengths() // areas
            owners = tf.repeat(tf.range(stored.nrows()), counts)
            starts = tf.cumsum(tf.gather(areas, owners), exclusive=True)

        def mask(index: Tensor) -> Tensor:
            size = sizes[owners[index]]
            if stored.dtype == tf.string:
                inside = _object_in(stored.values[index])
            else:
                values = stored.values[starts[index] : starts[index] + areas[owners[index]]]
                inside = tf.reshape(values > 0, [size[0], size[1], 1])
            inside = tf.cast(inside, tf.uint8)
            fitted = self._fitted(inside, size, "nearest") if self._size else tf.image.resize(inside, size, "nearest")
            return fitted[..., 0]

        def decoded() -> Tensor:
            return _for_each(mask, tf.size(owners), tf.TensorSpec([None, None], tf.uint8))

        masks = tf.cond(tf.size(owners) > 0, decoded, lambda: tf.zeros([0, target[0], target[1]], tf.uint8))
        return tf.RaggedTensor.from_row_lengths(masks, counts, validate=False)

    def extent(self, sizes: Tensor) -> Tensor:
        """The height and width that pictures of these sizes take up in what is returned."""
        if not self._size:
            return sizes
        if not self.pads:
            return tf.broadcast_to(self._size, tf.shape(sizes))
        sides = tf.cast(sizes, tf.float64)
        scale = tf.reduce_min(tf.constant(self._size, tf.float64) / sides, axis=-1, keepdims=True)
        return tf.maximum(tf.cast(tf.round(sides * scale), tf.int32), 1)

    def offset(self, sizes: Tensor) -> Tensor:
        """The rows above pictures of these sizes and the columns to their left, in what is returned."""
        return (self._size - self.extent(sizes)) // 2 if self._is_centred else tf.zeros_like(sizes)

    def _fitted(self, image: Tensor, size: Tensor, method: str, fill: int = 0) -> Tensor:
        if not self._size or (self._size == self._stored and method != "nearest"):
            return image
        resized = tf.image.resize(image, self.extent(size), method, antialias=True)
        if resized.dtype != image.dtype:
            resized = tf.cast(resized + 0.5, image.dtype)
        if self.pads:
            before = self.offset(size)
            margins = tf.stack([before, self._size - self.extent(size) - before], 1)
            resized = tf.pad(resized, tf.concat([margins, [[0, 0]]], 0), constant_values=fill)
        return tf.ensure_shape(resized, (*self._size, image.shape[2]))

    def _decode(self, data: Tensor) -> Tensor:
        channels = self.shape[2]
        if self._formats <= {"jpeg", "png"} and self.dtype == tf.uint8 and channels != 2:
            # This op reads PNG too. Its default for JPEG is a rougher transform than the one that jobs decode with.
            return tf.io.decode_jpeg(data, channels, dct_method="INTEGER_ACCURATE")
        if self._formats == {"png"} and channels != 2:
            return tf.io.decode_png(data, channels, self.dtype)
        if "tiff" in self._formats:  # TensorFlow has no decoder for it
            return tf.ensure_shape(tf.numpy_function(self._decode_in_python, [data], self.dtype, False), [None] * 3)
        return tf.io.decode_image(data, 0, self.dtype, expand_animations=False)

    def _decode_in_python(self, data: bytes) -> Any:
        pixels = codec.decode(data)
        return pixels.astype("uint16") * 257 if pixels.itemsize < self.dtype.size else pixels

    def _with_channels(self, image: Tensor) -> Tensor:
        wanted = self.shape[2]
        if wanted not in (1, 3):  # only where every image has as many
            return image
        colours = tf.gather(image, tf.where(tf.shape(image)[2] > 2, [0, 1, 2], [0, 0, 0]), axis=2)
        if wanted == 3:
            return colours
        return tf.cast(tf.tensordot(tf.cast(colours, tf.float32), [[0.299], [0.587], [0.114]], 1) + 0.5, image.dtype)


def _object_in(data: Tensor) -> Tensor:
    """Height x width x 1 of bool. These are the rules of `core.images.masks._decode_mask`, in graph ops."""
    pixels = tf.cast(tf.io.decode_image(data, 0, tf.uint16, expand_animations=False), tf.int32)
    channels, is_opaque = tf.shape(pixels)[2], pixels[..., -1:] > 0
    brightness = tf.reduce_max(pixels[..., : tf.where(channels > 2, 3, 1)], axis=2, keepdims=True)
    inside = brightness > tf.where(tf.io.is_jpeg(data), tf.reduce_max(brightness) // 2, 0)
    head = tf.io.decode_raw(data, tf.uint8, fixed_length=26)
    has_palette = tf.equal(tf.strings.substr(data, 1, 3), "PNG") & tf.equal(head[25], 3)

    def not_the_first_colour() -> Tensor:
        first = tf.io.decode_raw(tf.strings.split(data, "PLTE", maxsplit=1)[1], tf.uint8, fixed_length=3)
        return tf.reduce_any(tf.not_equal(pixels[..., :3] // 256, tf.cast(first, tf.int32)), axis=2, keepdims=True)

    by_colour = tf.cond(has_palette & tf.reduce_all(inside), not_the_first_colour, lambda: inside)
    return tf.where(tf.equal(channels % 2, 0) & ~tf.reduce_all(is_opaque), is_opaque, by_colour)


def _for_each(function: Callable[[Tensor], Any], count: Tensor, signature: Any) -> Any:
    if isinstance(count, int) and count <= 8:  # a loop in the graph costs more than a small image's decode
        return tf.nest.map_structure(lambda *parts: tf.stack(parts), *map(function, range(count)))
    return tf.map_fn(function, tf.range(count), fn_output_signature=signature)
