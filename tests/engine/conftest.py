"""Tiny models on tiny drawn data, and real processes to kill."""

import json
import multiprocessing
import os
import runpy
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from skinseg_d2.config_loader import load_config
from skinseg_d2.engine.main import evaluate, train
from skinseg_d2.labels.synthetic import write_synthetic_dataset
from skinseg_d2.runs.checkpoint import read_checkpoint

PATIENCE = 600  # seconds; only a hung process meets it

COMMON = {
    "SEED": 0,
    "MODEL.DEVICE": "cpu",
    "MODEL.PRECISION": "float32",
    "MODEL.WEIGHTS": "",
    "MODEL.TIMM.PRETRAINED": False,
    "MODEL.YOLACT.RESCORE": False,
    "MODEL.YOLACT.WIDTH": 8,
    "MODEL.YOLACT.PROTO_WIDTHS": (8, 8),
    "MODEL.YOLACT.PROTOTYPES": 4,
    "MODEL.YOLACT.ANCHOR_SIZES": (8, 16, 32, 48, 64),
    "MODEL.SEMANTIC.UNET_WIDTH": 2,
    "INPUT.SIZE": 64,
    "BCP.PRETRAIN_ITERS": 1,
    "BCP.DINOV2.NAME": "test_vit",
    "BCP.DINOV2.PRETRAINED": False,
    "BCP.DINOV2.SIZE": 64,
    "BCP.DINOV2.LABEL_SIZES": (48, 64),
    "BCP.DINOV2.VIEWS": 8,
    "BCP.DINOV2.STEPS": 20,
    "SOLVER.IMS_PER_BATCH": 4,
    "SOLVER.BASE_LR": 0.001,
    "SOLVER.MAX_ITER": 2,
    "SOLVER.WARMUP_ITERS": 1,
    "SOLVER.CHECKPOINT_PERIOD": 2,
    "TEST.EVAL_PERIOD": 2,
    "TEST.DETECTIONS_PER_IMAGE": 5,
}
RCNN = {
    "MODEL.FPN.OUT_CHANNELS": 8,
    "MODEL.ROI_BOX_HEAD.FC_DIM": 16,
    "MODEL.ROI_MASK_HEAD.CONV_DIM": 8,
    "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": 8,
    "MODEL.RPN.POST_NMS_TOPK_TEST": 20,
}
MODELS = {"bcp": "acne/bcp_paper.yaml", "yolact": "psoriasis/yolactpp_lite.yaml"}


@dataclass
class Job:
    """One `skinseg train`, in this process or in another."""

    config: str
    folder: Path
    settings: dict

    def but(self, settings=(), folder=None):
        return Job(self.config, folder or self.folder, self.settings | dict(settings))

    @property
    def options(self):
        settings = self.settings | {"OUTPUT_DIR": self.folder}
        return [str(part) for pair in settings.items() for part in pair]

    def arguments(self, *flags):
        return ["train", "--config-file", self.config, *flags, *self.options]

    @property
    def cfg(self):
        return load_config(self.config, self.options)

    def train(self, resume=False):
        return train(self.cfg, Path(self.config).stem, resume)

    def evaluate(self):
        return evaluate(self.cfg, Path(self.config).stem)

    def checkpoint(self, which):
        return read_checkpoint(self.folder / f"model_{which}.pth")

    @property
    def card(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def log(self):
        return (self.folder / "log.txt").read_text()

    def files(self):
        """The bytes of all that makes the run's model."""
        names = ("*.pth", "run.json", "record.json", "config.yaml", "inference/*.json")
        return {path.name: path.read_bytes() for name in names for path in self.folder.glob(name)}

    def copy(self, folder):
        return self.but(folder=shutil.copytree(self.folder, folder))

    def assert_same_as(self, other):
        """Weights, teacher, optimiser, schedule, best score and figures, to the bit."""
        for which in ("best", "final", "last"):
            assert _plain(self.checkpoint(which)) == _plain(other.checkpoint(which)), which
        assert self.card == other.card


def _plain(value):
    if isinstance(value, dict):
        # `_step_count` is the scheduler's note for a warning.
        return {key: _plain(item) for key, item in value.items() if key != "_step_count"}
    return value.numpy().tobytes() if torch.is_tensor(value) else value


def make_job(config, folder, settings=()):
    config = MODELS.get(config, config)
    data = "spots" if config.startswith("acne") else "plaques"
    tiny = COMMON | {f"DATASETS.{split.upper()}": f"{data}_{split}" for split in ("train", "val", "test")}
    tiny["BCP.LABELLED_FRACTION"] = 0.5 if data == "spots" else 1
    if config.startswith("psoriasis") and ("lite" in config or "best" in config or "fast" in config):
        tiny |= {"MODEL.TIMM.NAME": "test_resnet", "MODEL.TIMM.STRIDES": (4, 8, 16, 32)}
    return Job(config, folder, tiny | (RCNN if "rcnn" in config else {}) | dict(settings))


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    root = tmp_path_factory.mktemp("drawn")
    for name, kind in (("plaques", "psoriasis"), ("spots", "acne")):
        write_synthetic_dataset(root / name, kind, {"train": 8, "val": 3, "test": 3}, (64, 64))
    return root


def _use(patch, root):
    patch.setenv("DETECTRON2_DATASETS", str(root))
    patch.setenv("XDG_CACHE_HOME", str(root / ".cache"))


@pytest.fixture(scope="module", autouse=True)
def _one_thread(drawn):
    """Sums depend on the number of threads, and other processes must get the same bits."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        _use(patch, drawn)
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
    torch.set_num_threads(threads)


@pytest.fixture
def edit(drawn, tmp_path, monkeypatch):
    """Switches to a copy of the data, and returns a function that changes one of its COCO files."""
    root = shutil.copytree(drawn, tmp_path / "data")
    _use(monkeypatch, root)

    def change(file, how, into=None):
        coco = json.loads((root / file).read_text())
        how(coco)
        (root / (into or file)).write_text(json.dumps(coco))

    change.root = root
    return change


@pytest.fixture
def job(tmp_path):
    return lambda config, settings=(): make_job(config, tmp_path / "run", settings)


@pytest.fixture(scope="session")
def finished(drawn, tmp_path_factory):
    """Unbroken runs of six steps, three in each BCP stage. Copy one before changing it."""
    runs = {}
    schedule = {"SOLVER.MAX_ITER": 6, "BCP.PRETRAIN_ITERS": 3, "SOLVER.LR_SCHEDULER_NAME": "WarmupCosineLR"}

    def get(model):
        if model not in runs:
            run = make_job(model, tmp_path_factory.mktemp(model), schedule)
            with pytest.MonkeyPatch.context() as patch:
                _use(patch, drawn)
                run.train()
            runs[model] = run
        return runs[model]

    return get


@pytest.fixture
def start(tmp_path):
    """Starts `skinseg ARGUMENTS` with `mishaps.py`'s `mishap`, forked from a process with torch loaded."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["skinseg_d2.engine.main", "torch._dynamo", "torch.utils.tensorboard"])
    started = []

    def begin(arguments, *mishap):
        errors = tmp_path / f"stderr{len(started)}"
        order = arguments, mishap, dict(os.environ), str(errors)
        script = str(Path(__file__).with_name("mishaps.py"))
        process = context.Process(target=runpy.run_path, args=(script, {"ORDER": order}, "child"))
        process.start()
        started.append(process)

        def finish():
            process.join(PATIENCE)
            return process.exitcode, [line for line in errors.read_text().splitlines() if line.strip()]

        return finish

    yield begin
    for process in started:
        process.kill()
