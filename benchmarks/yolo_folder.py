"""A user of Ultralytics would write this for label maps and a table. It imports nothing of skinseg."""

import csv
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import ultralytics

# Left alone, it keeps one core back.
ultralytics.utils.torch_utils.NUM_THREADS = torch.get_num_threads()


def read(result: Any) -> tuple[np.ndarray, int]:
    """Returns the label map of a result with `retina_masks`, in which the earlier class wins, and
    its count.
    """
    labels, classes = np.zeros(result.orig_shape, np.uint8), result.boxes.cls.int()
    for index in classes.argsort(descending=True):
        np.copyto(labels, int(classes[index]) + 1, where=result.masks.data[index].numpy().astype(bool))
    return labels, len(classes)


def main(model: str, side: str, confidence: str, photos: str, out: str) -> None:
    Path(out).mkdir(exist_ok=True)
    results = ultralytics.YOLO(model, task="segment").predict(
        photos, stream=True, imgsz=(int(side) * 3 // 4, int(side)), conf=float(confidence), retina_masks=True
    )
    with Path(out, "results.csv").open("w", newline="") as table:
        for result in results:
            labels, count = read(result)
            cv2.imwrite(str(Path(out, f"{Path(result.path).name}.png")), labels)
            csv.writer(table).writerow([result.path, count, np.count_nonzero(labels == 1)])


if __name__ == "__main__":
    main(*sys.argv[1:])
