"""Small generated sets. Every picture is 200x100 with one red object at x 20..60, y 10..30."""

import functools
import io
import json

import numpy as np
from PIL import Image

from augbeam.core.label_map import read_label_map
from augbeam.core.model import Origin
from augbeam.core.storage.local import LocalFile
from augbeam.sources.folder.match_images import is_image_name
from augbeam.sources.folder.scan import Options, scan

BOX = [0.1, 0.1, 0.3, 0.3]
YOLO = "0 0.2 0.2 0.2 0.2\n"
T = Image.Transpose
STORING = {2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM}
STORING |= {5: T.TRANSPOSE, 6: T.ROTATE_90, 7: T.TRANSVERSE, 8: T.ROTATE_270}


@functools.cache
def picture(orientation=1, format="JPEG"):
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[10:30, 20:60, 0] = 255
    image, exif, file = Image.fromarray(pixels), Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    image = image.transpose(STORING[orientation]) if orientation in STORING else image
    image.save(file, format, exif=exif, quality=95, subsampling=0)
    return file.getvalue()


def voc(name="cat", filename="a.jpg", size=(200, 100), box=(20, 10, 60, 30), extra=""):
    corners = "".join(f"<{tag}>{v}</{tag}>" for tag, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    return f"""<annotation>
  <filename>{filename}</filename>
  <size><width>{size[0]}</width><height>{size[1]}</height></size>
  <object>
    <name>{name}</name>{extra}
    <bndbox>{corners}</bndbox>
  </object>
</annotation>
"""


def coco(*names, categories=({"id": 1, "name": "cat"},), image=None, **entry):
    """One object in each named image; the nth image's is n pixels wider than the first's."""
    images = [{"id": id, "file_name": name, "width": 200, "height": 100} for id, name in enumerate(names or ["a.jpg"])]
    return {
        "images": [each | (image or {}) for each in images],
        "annotations": [
            {"image_id": id, "category_id": 1, "bbox": [20, 10, 40 + id, 20]} | entry for id in range(len(images))
        ],
        "categories": list(categories),
    }


def write(folder, files):
    """None stands for a picture."""
    for name, content in files.items():
        content = picture() if content is None else content
        content = json.dumps(content, indent=1) if isinstance(content, dict | list) else content
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def scanned(folder, files=None, root="", annotations=None, label_map=None, store=LocalFile, **options):
    write(folder, files or {})
    location = store(str(folder / root))
    found = [file for file in location.walk() if "/." not in file.location.path]
    images = [file for file in found if is_image_name(file.location.name)]
    given = label_map and read_label_map(store(str(folder / label_map)))
    return scan(
        images, location, annotations and store(str(folder / annotations)), given, Options(other_files=found, **options)
    )


def only(found):
    (image,) = found.images
    return image.record().context


def frames(found):
    return [image.frame(Origin(image.name)) for image in found.images]


def boxes(features):
    corners = [features[f"image/object/bbox/{corner}"] for corner in ("xmin", "ymin", "xmax", "ymax")]
    return np.array(corners, float).T.round(5).tolist()


def labels(features, prefix="image/object"):
    texts = [text.decode() for text in features[f"{prefix}/class/text"]]
    return list(zip(features[f"{prefix}/class/label"].tolist(), texts, strict=True))


def masks(features):
    return [np.asarray(Image.open(io.BytesIO(data))) for data in features["image/object/mask"]]


def classes_by_image(found, prefix="image/object"):
    return {image.name: [text for _, text in labels(image.record().context, prefix)] for image in found.images}
