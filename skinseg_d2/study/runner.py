"""A study's runs go through the ordinary trainer, several at a time."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from tqdm import tqdm

from ..data.catalog import load_dataset
from ..runs.folder import RunFolder
from ..utils.errors import InputError
from .compare import Report
from .job import Job, Slot
from .outputs import remove_outputs
from .plan import read_study
from .run_reader import by_test_set
from .subgroups import PhotoSheet

POLL_SECONDS, SAVE_SECONDS = 0.2, 10
BYTES_PER_RUN = 4 * 2**30


def run_study(file: Path, out: Path, at_once: int | None = None, sheet: PhotoSheet | None = None) -> Path:
    """The runs that are missing are finished, and the page that compares the arms is returned."""
    study = read_study(file)
    for datasets in (run.cfg.DATASETS for run in study.runs):
        for name in (*datasets.TRAIN, *datasets.VAL, *datasets.TEST):
            load_dataset(name, datasets.LABEL_FRAME)
    jobs = [Job(run, out) for run in study.runs]
    with RunFolder(out).lock():
        for job in jobs:
            job.prepare()
        unfinished = [job for job in jobs if not job.is_finished()]
        if unfinished:  # If a run fails, the last comparison must not pass for this one.
            remove_outputs(out)
        _work_through(unfinished, _slots(len(unfinished), at_once))
        test_sets = by_test_set([(job.plan.arm, job.scored()) for job in jobs])
        report = Report(sheet)
        report.add_test_sets(test_sets, study.robustness, study.references)
        return report.write(out)


def _slots(jobs: int, at_once: int | None) -> list[Slot]:
    """Each GPU is a slot, or else each core that there is memory for: runs scale better than threads."""
    cores, found = torch.get_num_threads(), torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:found] if visible else list(map(str, range(found)))
    memory = psutil.virtual_memory().total
    at_once = at_once or len(gpus) or min(cores, memory // BYTES_PER_RUN)
    at_once = max(min(at_once, jobs), 1)
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(max(cores // at_once, 1)))
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[n % len(gpus)]} if gpus else {}) for n in range(at_once)]


def _work_through(jobs: list[Job], free: list[Slot]) -> None:
    """A run that fails costs only itself; the others are finished first."""
    waiting, failed = jobs[::-1], []
    running: dict[Job, tuple[subprocess.Popen, Slot]] = {}
    steps = {job: job.steps_done() for job in jobs}
    total = sum(job.plan.cfg.SOLVER.MAX_ITER for job in jobs)
    try:
        with tqdm(
            total=total, initial=sum(steps.values()), unit="step", smoothing=0, disable=not jobs
        ) as bar:
            while waiting or running:
                while waiting and free:
                    job, slot = waiting.pop(), free.pop()
                    running[job] = job.start(slot), slot
                    bar.set_description(f"{job.plan.arm} {job.plan.repeat}")
                time.sleep(POLL_SECONDS)
                for job, (process, slot) in list(running.items()):
                    if process.poll() is not None:
                        free.append(slot)
                        del running[job]
                        failed += [job] if process.returncode else []
                    steps[job] = job.steps_done()
                bar.update(sum(steps.values()) - bar.n)
    finally:
        _stop([process for process, _ in running.values()])
    if failed:
        raise InputError("\n".join(f"{job.folder} failed: {_last_error(job)}" for job in failed))


def _stop(processes: list[subprocess.Popen]) -> None:
    """Ctrl-C has reached the runs too, and they are saving. On Windows `terminate` would cut that short."""
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(SAVE_SECONDS)
        process.terminate()
        process.wait()


def _last_error(job: Job) -> str:
    text = job.error_file.read_text("utf-8", errors="replace").strip()
    return (
        text.rpartition("skinseg: ")[2]
        if "skinseg: " in text
        else text.rpartition("\n")[2] or "it was killed"
    )
