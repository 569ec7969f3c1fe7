"""Generated COCO sets whose objects are painted, so that a label can be checked against its picture."""

import json

import cv2
import numpy as np

WIDTH, HEIGHT = 160, 120
COLOURS = {3: (230, 20, 20), 7: (20, 230, 20), 90: (20, 20, 230)}
NAMES = {3: "red", 7: "green: no", 90: "blü"}
POINTS = ["nose", "left_eye", "right_eye"]


def write_coco(folder, count=6, kind="boxes", ids=None, extra=()):
    """Each image has a triangle of each colour, or for `boxes` a rectangle. `extra` annotations join the first."""
    rng, ids = np.random.default_rng(0), ids or {id: id for id in NAMES}
    images, annotations = [], []
    (folder / "images").mkdir(parents=True)
    for number in range(count):
        pixels, image_id = np.full((HEIGHT, WIDTH, 3), 90 + number % 50, np.uint8), 1000 + 7 * number
        for column, (id, colour) in enumerate(COLOURS.items()):
            x, y, w, h = rng.uniform([column * 52 + 2, 5, 25, 30], [column * 52 + 10, 50, 40, 60]).round(2).tolist()
            corners = np.round([[x, y], [x + w, y + 3], [x + 3, y + h]], 2)
            painted = np.array([[x, y], [x + w, y], [x + w, y + h], [x, y + h]]) if kind == "boxes" else corners
            cv2.fillPoly(pixels, [np.rint((painted - 0.5) * 16).astype(np.int32)], colour, shift=4)
            entry = {"image_id": image_id, "category_id": ids[id], "bbox": [x, y, w, h], "area": round(w * h / 2, 2)}
            if kind == "polygons":
                entry["segmentation"] = [corners.ravel().tolist()]
            if kind == "poses":
                points = [[round(x + 5, 2), round(y + 5, 2), 2], [round(x + 9, 2), round(y + 4, 2), 1], [0, 0, 0]]
                entry |= {"keypoints": [value for point in points for value in point], "num_keypoints": 2}
            annotations.append(entry | {"iscrowd": 0})
        cv2.imwrite(str(folder / f"images/photo{chr(97 + number % 26) * (1 + number // 26)}.jpg"), pixels[..., ::-1])
        name = f"photo{chr(97 + number % 26) * (1 + number // 26)}.jpg"
        images.append({"id": image_id, "file_name": name, "width": WIDTH, "height": HEIGHT})
    annotations += [{"image_id": 1000, "category_id": ids[3], "iscrowd": 0} | entry for entry in extra]
    points = {"keypoints": POINTS} if kind == "poses" else {}
    document = {
        "images": images,
        "annotations": [entry | {"id": id} for id, entry in enumerate(annotations, 1)],
        "categories": [{"id": ids[id], "name": name, "supercategory": "paint", **points} for id, name in NAMES.items()],
    }
    (folder / "instances.json").write_text(json.dumps(document))
    return document


def objects_by_image(document):
    """Each image's annotations by its file's name, from left to right and with their classes' names."""
    names = {category["id"]: category["name"] for category in document["categories"]}
    return {
        image["file_name"]: sorted(
            (
                one | {"name": names[one["category_id"]]}
                for one in document["annotations"]
                if one["image_id"] == image["id"]
            ),
            key=lambda one: one["bbox"],
        )
        for image in document["images"]
    }
