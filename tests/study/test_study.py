import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

from skinseg_d2.cli import main
from skinseg_d2.config_loader import CONFIGS
from skinseg_d2.labels.synthetic import write_synthetic_dataset
from skinseg_d2.runs.folder import RunFolder
from skinseg_d2.runs.record import digest_inputs
from skinseg_d2.study import runner
from skinseg_d2.study.job import Job
from skinseg_d2.study.plan import read_study
from skinseg_d2.utils.errors import InputError

STUDY = """
config: psoriasis/yolactpp_lite.yaml
splits: drawn
robustness: false
settings:
  MODEL:
    TIMM: {NAME: test_resnet, PRETRAINED: false}
    YOLACT: {WIDTH: 16, ANCHOR_SIZES: [8, 16, 32, 48, 64]}
  INPUT: {SIZE: 64, AUGMENT: {MOSAICS: 0, CLOSE_UPS: 0}}
  SOLVER: {MAX_ITER: 100, WARMUP_ITERS: 2, BASE_LR: 0.005}
  TEST: {EVAL_PERIOD: 50, DETECTIONS_PER_IMAGE: 20}
arms:
  base: {}
  brief: {SOLVER.MAX_ITER: 3}
"""


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    write_synthetic_dataset(root / "drawn", "psoriasis", {"train": 8, "val": 3, "test": 6}, (96, 96))
    (root / "study.yaml").write_text(STUDY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DETECTRON2_DATASETS", str(root))
        patch.setenv("XDG_CACHE_HOME", str(root / ".cache"))
        assert main(["study", str(root / "study.yaml"), "--out", str(root / "out")]) == 0
        yield root


def run_of(root, arm):
    return root / "out/runs" / arm / "drawn_seed0"


def test_the_figures_are_the_evaluators_and_differences_are_paired(studied, cells):
    found = cells(studied / "out")
    stored = json.loads((run_of(studied, "base") / "run.json").read_text())["metrics"]["drawn_test"]
    expected = {
        "lesion Dice": stored["pixels"]["dice/psoriasis"],
        "pixel F1": stored["pixels"]["f1/all classes"],
        "share error, points": stored["pixels"]["share_error"],
        "lesion F1": stored["lesions"]["f1"],
        "instances' lesion Dice": stored["instances_alone"]["dice/psoriasis"],
        "mask AP50": stored["segm"]["AP50"],
    }
    assert expected["mask AP50"] > 0
    assert {row: found["Figures", row, "base"][0] for row in expected} == pytest.approx(expected)
    value, low, high = found["Differences from base", "pixel F1", "brief"]
    assert value == pytest.approx(found["Figures", "pixel F1", "brief"][0] - expected["pixel F1"])
    assert low < value < high < 0
    assert found["Speed", "frames a second", "base"][0] > 0
    assert (studied / "out/comparison.html").read_text().count("data:image/jpeg") == 6 * 3


def test_finished_runs_are_skipped_and_changed_ones_set_aside_and_run_again(studied, tmp_path, cells):
    out = shutil.copytree(studied / "out", tmp_path / "out")
    before = {arm: (run_of(tmp_path, arm) / "model_best.pth").read_bytes() for arm in ("base", "brief")}
    log = (run_of(tmp_path, "base") / "log.txt").read_bytes()
    (tmp_path / "study.yaml").write_text(
        STUDY.replace("MAX_ITER: 3}", "MAX_ITER: 4}").replace("base: {}", "base: {against: brief}")
    )
    assert main(["study", str(tmp_path / "study.yaml"), "--out", str(out)]) == 0
    assert (run_of(tmp_path, "base") / "log.txt").read_bytes() == log
    assert (run_of(tmp_path, "brief") / "model_best.pth").read_bytes() != before["brief"]
    assert (out / "outdated/brief_drawn_seed0_1/model_best.pth").read_bytes() == before["brief"]
    found = cells(out)
    forth, back = (
        found["Differences from base", "pixel F1", "brief"],
        found["Differences from brief", "pixel F1", "base"],
    )
    assert forth == pytest.approx([-back[0], -back[2], -back[1]])


@pytest.fixture
def copied(studied, tmp_path, monkeypatch):
    """A copy of the finished study and its data, to be changed."""
    shutil.copytree(studied, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    return tmp_path


def fate(root):
    """What the study would now do with its arm `brief`."""
    job = Job(read_study(root / "study.yaml").runs[1], root / "out")
    job.prepare()
    return "trained" if (root / "out/outdated").exists() else "kept" if job.is_finished() else "scored"


def relabel(root, split):
    coco = json.loads((root / f"drawn/{split}.json").read_text())
    del coco["annotations"][0]
    (root / f"drawn/{split}.json").write_text(json.dumps(coco))


def replace_photo(root, split):
    path = (
        root
        / "drawn/images"
        / json.loads((root / f"drawn/{split}.json").read_text())["images"][0]["file_name"]
    )
    Image.open(path).point(lambda level: level // 2).save(path)


@pytest.mark.parametrize("change", [relabel, replace_photo])
def test_a_changed_test_set_gives_no_figure_until_it_is_scored_again(copied, change, capsys):
    assert fate(copied) == "kept"
    change(copied, "test")
    assert main(["compare", str(run_of(copied, "brief")), "--out", str(copied / "new")]) == 1
    assert "drawn_test has changed" in capsys.readouterr().err
    assert fate(copied) == "scored"


def test_changed_training_data_is_named_by_compare_and_trained_on_by_the_study(copied):
    relabel(copied, "train")
    assert main(["compare", str(run_of(copied, "brief")), "--out", str(copied / "new")]) == 0
    assert "an earlier version of drawn_train" in (copied / "new/comparison.html").read_text("utf-8")
    assert fate(copied) == "trained"


@pytest.mark.parametrize(
    ("setting", "content", "expected"),
    [
        ("PRETRAINED: true", None, "trained"),
        ("PRETRAINED: false", b"old", "trained"),
        ("FILE: ROOT/first", b"new", "trained"),
        ("FILE: ROOT/moved", b"old", "kept"),
    ],
)
def test_an_arm_whose_encoder_changed_is_trained_again(copied, setting, content, expected):
    def plan(setting):
        text = setting.replace("ROOT", str(copied)).replace("FILE", "PRETRAINED: false, FILE")
        (copied / "study.yaml").write_text(STUDY.replace("PRETRAINED: false", text))
        return Job(read_study(copied / "study.yaml").runs[1], copied / "out")

    if content:  # The run is made to have started from the file `first`.
        (copied / "first").write_bytes(b"old")
        job = plan("FILE: ROOT/first")
        job.config_file.write_text(job.plan.cfg.dump())
        run = RunFolder(job.folder)
        run.write_record(replace(run.read_record(), inputs=digest_inputs(job.plan.cfg)))
        for name in ("first", "moved"):
            (copied / name).write_bytes(content)
    plan(setting)
    assert fate(copied) == expected


def test_a_run_folder_names_no_photo_and_is_not_set_against_raters_of_its_own_photos(
    studied, tmp_path, capsys
):
    stored = b"".join(path.read_bytes() for path in run_of(studied, "base").rglob("*") if path.is_file())
    assert not [path for path in (studied / "drawn/images").rglob("*.*") if path.name.encode() in stored]
    raters = ["--raters", str(studied / "drawn/train.json")]
    assert main(["compare", str(run_of(studied, "base")), *raters, "--out", str(tmp_path)]) == 1
    assert "cannot test this model" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("gpus", "jobs", "at_once", "expected"),
    [
        (2, 9, None, [("2", "5"), ("2", "7")]),
        (2, 9, 3, [("1", "5"), ("1", "7"), ("1", "5")]),
        (0, 9, 2, [("2", None)] * 2),
        (0, 1, None, [("4", None)]),
    ],
)
def test_runs_share_out_the_gpus_and_cores(gpus, jobs, at_once, expected, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
    monkeypatch.setattr("torch.get_num_threads", lambda: 4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    slots = runner._slots(jobs, at_once)
    assert [(slot["OMP_NUM_THREADS"], slot.get("CUDA_VISIBLE_DEVICES")) for slot in slots] == expected


def test_a_folder_that_no_study_made_is_left_alone(studied, tmp_path):
    job = Job(read_study(studied / "study.yaml").runs[0], tmp_path)
    job.folder.mkdir(parents=True)
    (job.folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not made by a study"):
        job.prepare()


def test_a_run_against_itself_differs_by_nothing_and_its_name_stays_text(
    studied, tmp_path, monkeypatch, cells
):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))  # The photos are not at hand.
    twin = shutil.copytree(run_of(studied, "base"), tmp_path / "=$<script>|x$")
    assert main(["compare", str(run_of(studied, "base")), str(twin), "--out", str(tmp_path / "out")]) == 0
    assert cells(tmp_path / "out")["Differences from drawn_seed0", "lesion Dice", f"'{twin.name}"] == [
        0,
        0,
        0,
    ]
    for name in ("comparison.html", "comparison.md"):
        text = (tmp_path / "out" / name).read_text()
        assert "<script>|" not in text and "left out" in text


@pytest.mark.parametrize(
    "change", [list.pop, lambda photos: photos[0].update(confusion=photos[1]["confusion"])]
)
def test_runs_scored_on_other_photos_or_labels_are_refused(studied, tmp_path, capsys, change, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    other = shutil.copytree(run_of(studied, "brief"), tmp_path / "other")
    report = json.loads((other / "inference/drawn_test.json").read_text())
    change(report["photos"])
    (other / "inference/drawn_test.json").write_text(json.dumps(report))
    assert main(["compare", str(run_of(studied, "base")), str(other), "--out", str(tmp_path / "out")]) == 1
    assert "different photos" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("splits", "split", "Did you mean splits"),
        ("brief", "base", "given twice"),
        ("brief", "../brief", "only letters"),
        ("{SOLVER.MAX_ITER", "{SOLVER.MAXITER", "Did you mean SOLVER.MAX_ITER"),
        ("base: {}", "base: {against: long}", "no other arm"),
        ("robustness: false", "robustness: perhaps", "is not a study"),
    ],
)
def test_a_mistake_stops_the_study_before_any_run(tmp_path, old, new, message):
    (tmp_path / "study.yaml").write_text(STUDY.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_study(tmp_path / "study.yaml")


@pytest.mark.parametrize("file", sorted(CONFIGS.glob("studies/*.yaml")), ids=lambda file: file.stem)
def test_each_bundled_study_has_distinct_runs(file):
    runs = read_study(file).runs
    assert len({run.cfg.dump() for run in runs}) == len(runs) > 1
