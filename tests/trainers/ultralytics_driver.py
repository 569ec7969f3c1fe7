"""Run in the trainers' environment: trains an epoch from random weights, and prints what Ultralytics found and said."""

import json
import logging
import socket
import sys


def refuse(*arguments, **_):
    raise AssertionError(f"Ultralytics tried to reach {arguments}")


socket.getaddrinfo = socket.socket.connect = refuse


def main(data, model, runs):
    from ultralytics import YOLO, settings
    from ultralytics.utils import LOGGER

    warnings = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: warnings.append(record.getMessage())
    settings.update(sync=False)
    LOGGER.addHandler(handler)
    net = YOLO(model)
    small = {"imgsz": 64, "batch": 4, "workers": 0, "device": "cpu", "amp": False, "plots": False}
    net.train(data=data, epochs=1, pretrained=False, project=runs, **small)
    labels = net.trainer.train_loader.dataset.labels
    found = {
        "warnings": warnings,
        "names": net.trainer.data["names"],
        "images": len(labels),
        "boxes": sum(len(one["cls"]) for one in labels),
        "polygons": sum(len(one["segments"]) for one in labels),
        "poses": sum(len(one["keypoints"]) for one in labels if one["keypoints"] is not None),
        "loss": float(net.trainer.loss.detach()),
    }
    print(f"\n{json.dumps(found)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
