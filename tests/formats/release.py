"""Writes what a release stores, for later ones to open: `python release.py ARCHIVE`, run on that release.

The models are tiny, and learn from the discs that `draw_discs` draws.
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw

SIZE = (96, 72)
COMMON = (
    "DATASETS.TRAIN discs_train DATASETS.VAL discs_val DATASETS.TEST discs_test MODEL.TIMM.PRETRAINED False "
    "MODEL.PRECISION float32 INPUT.SIZE 96 SOLVER.IMS_PER_BATCH 4 SOLVER.WARMUP_ITERS 5 TEST.EVAL_PERIOD 0"
)
RUNS = {
    "yolact": "psoriasis/yolactpp_lite.yaml MODEL.TIMM.NAME test_efficientnet MODEL.YOLACT.WIDTH 8 "
    "MODEL.YOLACT.PROTO_WIDTHS (8,8) MODEL.YOLACT.PROTOTYPES 4 MODEL.YOLACT.ANCHOR_SIZES (16,24,32,64,96) "
    "SOLVER.MAX_ITER 200 SOLVER.BASE_LR 0.01 SOLVER.ENCODER_LR_FACTOR 1",
    "bcp": "acne/bcp_paper.yaml MODEL.SEMANTIC.UNET_WIDTH 3 BCP.LABELLED_FRACTION 0.5 BCP.PRETRAIN_ITERS 250 "
    "SOLVER.MAX_ITER 260 SOLVER.BASE_LR 0.2",
}


def draw_discs(folder):
    """A dataset of red discs on a skin-coloured box, the same on every machine."""
    (folder / "images").mkdir(parents=True)
    rng = np.random.RandomState(0)
    for split, count in (("train", 12), ("val", 3), ("test", 3)):
        images, annotations = [], []
        for number in range(count):
            picture = Image.fromarray(rng.randint(0, 70, (9, 12, 3), np.uint8)).resize(SIZE, Image.NEAREST)
            left, top, right, bottom = rng.randint([2, 2, 78, 56], [14, 14, 94, 70]).tolist()
            shapes = [(2, [left, top, right, top, right, bottom, left, bottom])]
            for centre in rng.randint([[22, 22], [58, 22]], [[36, 50], [72, 50]]):
                turns = np.exp(2j * np.pi * np.arange(12) / 12) * rng.randint(6, 11)
                shapes.append((1, (centre + np.c_[turns.real, turns.imag]).round().ravel().tolist()))
            for label, outline in shapes:
                ImageDraw.Draw(picture).polygon(outline, [(190, 40, 60), (225, 180, 150)][label - 1])
                annotations.append({"image_id": number, "category_id": label, "segmentation": [outline]})
            images.append({"id": number, "file_name": f"{split}_{number}.png"})
            picture.save(folder / "images" / images[-1]["file_name"])
        categories = [{"id": 1, "name": "disc"}, {"id": 2, "name": "normal_skin"}]
        coco = {"images": images, "annotations": annotations, "categories": categories}
        (folder / f"{split}.json").write_text(json.dumps(coco))


def write_release(archive):
    from skinseg_d2 import Predictor

    def skinseg(command):
        subprocess.run([sys.executable, "-m", "skinseg_d2", *command.split()], check=True)

    def without_machine(member):
        member.uname = member.gname = ""
        return None if any(part in member.name for part in ("log.txt", "tfevents", "samples")) else member

    with TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz") as tar:
        os.chdir(scratch)
        draw_discs(Path("datasets/discs"))
        photos = sorted(Path("datasets/discs/images").glob("test_*"))
        for name, settings in RUNS.items():
            skinseg(f"train --config-file {settings} {COMMON} OUTPUT_DIR {name}")
            skinseg(f"export {name}")
            found = list(map(Predictor(name), photos))
            labels, counts = [one.labels for one in found], [len(one.lesions) for one in found]
            np.savez(f"{name}/expected.npz", labels=labels, counts=counts)
            tar.add(name, filter=without_machine)


if __name__ == "__main__":
    write_release(Path(sys.argv[1]).absolute())
