"""Whatever stops a run, `--resume` ends where an unbroken run does."""

import json
from signal import SIGINT, SIGKILL, SIGTERM

import pytest
import torch

from skinseg_d2 import Predictor
from skinseg_d2.cli import main
from skinseg_d2.data.catalog import load_dataset
from skinseg_d2.data.hiding import hide_labels
from skinseg_d2.engine.validation import Validator
from skinseg_d2.runs.folder import RunFolder
from skinseg_d2.utils.errors import InputError
from skinseg_d2.utils.files import atomic_write

# Six steps, the second stage from step 3, with validation and a save after every second one.
KILLS = [
    *(("bcp", "signal_self", step, SIGKILL) for step in (0, 2, 3, 5)),
    *(
        ("bcp", "signal_in_save", *moment)
        for moment in (
            ("config.yaml", 1, False),
            ("model_best.pth", 1, False),
            ("model_best.pth", 1, True),
            ("model_last.pth", 1, False),
            ("model_last.pth", 2, False),
            ("model_final.pth", 1, True),
            ("model_last.pth", 3, True),
            ("spots_test.json", 1, True),
        )
    ),
    ("yolact", "signal_self", 3, SIGKILL),
    ("yolact", "signal_in_save", "model_last.pth", 2, False),
]


@pytest.mark.parametrize("kill", KILLS, ids=lambda kill: "-".join(map(str, kill)))
def test_kill_then_resume(kill, finished, start, tmp_path):
    unbroken = finished(kill[0])
    run = unbroken.but(folder=tmp_path / "run")
    assert start(run.arguments(), *kill[1:])()[0] == -SIGKILL
    run.train(resume=True)
    run.assert_same_as(unbroken)
    assert not list(run.folder.glob(".*.partial"))


@pytest.mark.parametrize(
    ("mishap", "steps"),
    [
        (("signal_self", 0, SIGINT), 1),
        (("signal_self", 4, SIGTERM), 5),
        (("with_loader_processes", 3, SIGTERM), 4),
        (("signal_in_save", "model_final.pth", 1, True, SIGTERM), 6),
    ],
)
def test_signal_saves_and_exits(mishap, steps, finished, start, tmp_path):
    run = finished("bcp").but(folder=tmp_path / "run")
    assert start(run.arguments(), *mishap)() == (128 + mishap[-1], [])
    assert run.checkpoint("last")["iteration"] + 1 == steps
    run.train(resume=True)
    run.assert_same_as(finished("bcp"))


def test_failed_write_names_the_file_and_keeps_the_checkpoint(finished, start, tmp_path):
    run = finished("bcp").but(folder=tmp_path / "run")
    code, (line,) = start(run.arguments(), "fill_disk", 3)()
    assert code == 1 and str(run.folder / "model_") in line
    assert run.checkpoint("last")["iteration"] == 1 and not list(run.folder.glob(".*.partial"))
    run.train(resume=True)
    run.assert_same_as(finished("bcp"))


def test_fault_in_a_loader_process_ends_the_run(job, start):
    code, lines = start(job("bcp").arguments(), "break_loader_process")()
    assert code == 1 and "No room for shared memory" in lines[-1]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("model", ["bcp", "yolact"])
def test_cuda_run_saves_on_a_signal_and_resumes(model, job, start):
    run = job(model, {"MODEL.DEVICE": "cuda", "SOLVER.MAX_ITER": 6, "DATALOADER.NUM_WORKERS": 2})
    assert start(run.arguments(), "signal_launcher", 2, SIGTERM, True)()[0] == 143
    assert run.checkpoint("last")["iteration"] == 2
    assert start(run.arguments("--resume"))()[0] == 0
    assert run.checkpoint("final")["iteration"] == 5


def test_best_score_is_remembered_across_a_resume(job, monkeypatch):
    scores = iter([0.2, 0.7, 0.4, 0.6])

    def scripted(validator, findings, counts):
        return validator.card, {} if counts else {"score": next(scores)}

    monkeypatch.setattr(Validator, "calibrate", scripted)
    run = job("bcp", {"TEST.EVAL_PERIOD": 1})
    run.train()
    weights = run.checkpoint("final")["model"]
    run.but({"SOLVER.MAX_ITER": 4}).train(resume=True)
    best = run.checkpoint("best")
    assert (best["iteration"], best["val_score"]) == (1, 0.7)
    torch.testing.assert_close(best["model"], weights, rtol=0, atol=0)


def test_the_last_thresholds_come_from_the_best_steps_findings_with_no_second_scan(job, monkeypatch):
    scores, seen = iter([0.7, 0.2]), []

    def scripted(validator, findings, counts):
        seen.append(findings)
        return validator.card, {} if counts else {"score": next(scores)}

    monkeypatch.setattr(Validator, "calibrate", scripted)
    job("bcp", {"TEST.EVAL_PERIOD": 1}).train()
    best, worse, last = seen
    assert last is best and last is not worse


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    with atomic_write(tmp_path / "file") as first, atomic_write(tmp_path / "file") as second:
        first.write(b"first")
        second.write(b"the second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_seed_decides_the_result(finished, tmp_path):
    again = finished("yolact").but(folder=tmp_path / "again")
    again.train()
    again.assert_same_as(finished("yolact"))
    other = again.but({"SEED": 1}, tmp_path / "other")
    other.train()
    name = "head.class_layer.weight"
    assert not other.checkpoint("final")["model"][name].equal(again.checkpoint("final")["model"][name])


def test_a_drawn_seed_is_kept_for_the_resume(job):
    run = job("bcp", {"SEED": -1, "BCP.LABELLED_FRACTION": 1})
    run.train()
    before = run.files()
    run.train(resume=True)
    assert run.files() == before and "\nSEED: -1" not in before["config.yaml"].decode()


def test_hidden_labels_cannot_reach_training(finished, edit, tmp_path):
    hidden = {photo.id for photo in hide_labels(load_dataset("spots_train").photos, 0.5, seed=0)[1]}

    def scramble(coco):
        coco["annotations"] = [a for a in coco["annotations"] if a["image_id"] not in hidden]
        for image in hidden:
            triangle = [[0, 0, 60, image, 30, 60]]
            coco["annotations"].append({"image_id": image, "category_id": 1, "segmentation": triangle})

    assert len(hidden) == 4
    edit("spots/train.json", scramble)
    run = finished("bcp").but(folder=tmp_path / "run")
    run.train()
    ours, theirs = (one.checkpoint("final")["model"] for one in (run, finished("bcp")))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert run.card == finished("bcp").card


def test_second_run_is_refused(finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    with pytest.raises(InputError, match="already holds a model"):
        run.train()
    assert run.files() == finished("bcp").files()


def test_run_at_the_same_time_is_refused(job, start):
    run = job("bcp")
    with RunFolder(run.folder).lock():
        code, (line,) = start(run.arguments("--resume"))()
    assert code == 1 and "Another run is using" in line and not run.files()


@pytest.mark.parametrize(
    "change",
    [{"MODEL.SEMANTIC.UNET_WIDTH": 4}, {"MODEL.PIXEL_STD": [1, 1, 1]}, {"SEED": 5}, {"SOLVER.MAX_ITER": 4}],
    ids=lambda change: next(iter(change)),
)
def test_resume_as_another_experiment_is_refused(change, finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    with pytest.raises(InputError, match=next(iter(change))):
        run.but(change).train(resume=True)
    assert run.files() == finished("bcp").files()


def test_resume_follows_a_new_rate_and_length(finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "run").but({"SOLVER.MAX_ITER": 7, "SOLVER.BASE_LR": 1e-5})
    run.train(resume=True)
    last = json.loads((run.folder / "metrics.json").read_text().splitlines()[-1])
    assert last["iteration"] == 6 and 0 < last["lr"] < 1e-6
    assert run.checkpoint("best")["val_score"] >= finished("bcp").checkpoint("best")["val_score"]


def test_finished_run_resumes_from_its_own_config_after_a_move(finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "moved")
    run.but({"DATASETS.TEST": "spots_val"}).evaluate()
    before = run.files()
    assert main(["train", "--config-file", str(run.folder / "config.yaml"), "--resume"]) == 0
    after = run.files()
    assert str(run.folder) in after.pop("config.yaml").decode()
    assert after.items() <= before.items() and set(run.card["metrics"]) == {"spots_test", "spots_val"}


def test_resume_mends_a_damaged_card(finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    (run.folder / "run.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        Predictor(run.folder)
    run.train(resume=True)
    run.assert_same_as(finished("bcp"))


def test_finished_run_without_its_last_checkpoint_is_not_trained_over(finished, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    (run.folder / "model_last.pth").unlink()
    with pytest.raises(InputError, match="cannot be resumed"):
        run.train(resume=True)
    assert run.files().items() <= finished("bcp").files().items()
