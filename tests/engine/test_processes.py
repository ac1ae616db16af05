"""Two gloo processes on loopback."""

import socket
import subprocess
import sys
from signal import SIGINT, SIGKILL, SIGTERM

import pytest
import torch

TWO = ("--num-gpus", "2")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def machines():
    url = f"tcp://127.0.0.1:{free_port()}"
    return [("--num-machines", "2", "--machine-rank", rank, "--dist-url", url) for rank in "01"]


@pytest.mark.parametrize("model", ["bcp", "yolact"])
def test_ranks_stay_identical_however_they_are_started(model, job, start, tmp_path):
    run = job(model, {"SOLVER.MAX_ITER": 3})
    assert start(run.arguments(*TWO), "watch_ranks", tmp_path)() == (0, [])
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert len(first) == (2 if model == "bcp" else 1)  # the student, and the teacher
    torch.testing.assert_close(first, second, rtol=0, atol=0)

    # Each machine has a disk of its own.
    apart = [run.but(folder=tmp_path / f"machine{rank}") for rank in (0, 1)]
    started = [
        start(one.arguments(*flags), "watch_ranks", tmp_path)
        for one, flags in zip(apart, machines(), strict=True)
    ]
    assert [finish() for finish in started] == [(0, [])] * 2
    apart[0].assert_same_as(run)


@pytest.mark.parametrize(
    ("model", "launcher", "flags"),
    [
        ("bcp", "torchrun", ()),
        ("yolact", "torchrun", ()),
        ("yolact", "python", TWO),
    ],
)
def test_real_command_equals_the_forked_one(model, launcher, flags, job, start, tmp_path):
    run = job(model)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    prefix = [*torchrun, f"--master-port={free_port()}"] if launcher == "torchrun" else []
    subprocess.run([sys.executable, *prefix, "-m", "skinseg_d2", *run.arguments(*flags)], check=True)
    forked = run.but(folder=tmp_path / "forked")
    assert start(forked.arguments(*TWO))() == (0, [])
    run.assert_same_as(forked)


@pytest.mark.parametrize("model", ["bcp", "yolact"])
def test_evaluation_equals_one_process(model, finished, edit, start, tmp_path):
    data = "spots" if model == "bcp" else "plaques"

    def keep_one(coco):
        coco["images"] = coco["images"][:1]
        coco["annotations"] = [a for a in coco["annotations"] if a["image_id"] == 1]

    edit(f"{data}/test.json", keep_one, into=f"{data}/single.json")
    settings = {"DATASETS.TEST": f"{data}_test,{data}_single"}
    one, two = (finished(model).copy(tmp_path / name).but(settings) for name in ("one", "two"))
    one.evaluate()
    assert start(two.arguments("--eval-only", *TWO))() == (0, [])
    assert f"{data}_single.json" in one.files() and two.files() == one.files()


def test_stopped_runs_resume_to_the_same_end(finished, start, tmp_path):
    unbroken = finished("bcp").but(folder=tmp_path / "unbroken")
    assert start(unbroken.arguments(*TWO))() == (0, [])
    run = unbroken.but(folder=tmp_path / "run")
    resume = run.arguments("--resume", *TWO)
    for mishap, code, saved in (
        (("signal_launcher", 0, SIGTERM, False), 143, 0),
        (("signal_launcher", 2, SIGINT, True), 130, 2),
        (("signal_self", 4, SIGTERM, 1), 143, 4),
    ):
        assert start(resume, *mishap)() == (code, [])
        assert run.checkpoint("last")["iteration"] == saved
    code, (line,) = start(resume, "signal_self", 5, SIGKILL, 1)()
    assert code == 1 and "was killed" in line
    assert start(resume)() == (0, [])
    run.assert_same_as(unbroken)


@pytest.mark.parametrize(
    ("settings", "mishap", "words"),
    [
        ({"DATASETS.TRAIN": "spots_trian"}, (), "Did you mean spots_train"),
        ({"SOLVER.IMS_PER_BATCH": 2}, (), "multiple of 4"),
        ({}, ("poison", 1, 1), "no finite value for loss_in"),
        ({}, ("fill_disk", 1), "model_best.pth"),
    ],
)
def test_error_arrives_as_one_line(settings, mishap, words, job, start):
    code, (line,) = start(job("bcp", settings).arguments(*TWO), *mishap)()
    assert code == 1 and line.startswith("skinseg: ") and words in line


def test_machine_that_loses_its_peer_says_so(job, start):
    started = [start(job("bcp").arguments(*flags), "signal_self", 1, SIGKILL, 1) for flags in machines()]
    (code, (line,)), (_, (other,)) = (finish() for finish in started)
    assert code == 1 and "Another process of this run stopped" in line and "was killed" in other


@pytest.mark.parametrize("flags", [("--num-gpus", "0"), ("--machine-rank", "1"), ("--num-machines", "2")])
def test_impossible_launch_is_refused(flags, job, start):
    code, (line,) = start(job("bcp").arguments(*flags))()
    assert code == 1 and "--" in line
