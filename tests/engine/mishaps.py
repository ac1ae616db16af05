"""The child process of the `start` fixture: the real command, with one thing going wrong at a set moment."""

import multiprocessing
import os
import resource
import signal
import sys
import warnings
from itertools import count
from pathlib import Path

import torch
from detectron2.utils import comm

from skinseg_d2 import cli, distributed
from skinseg_d2.data.mapper import TrainMapper
from skinseg_d2.engine import trainer
from skinseg_d2.engine.trainer import Trainer
from skinseg_d2.semi import hook
from skinseg_d2.semi.hook import BCPHook


def before_step(step, act, rank=0):
    run_step = Trainer.run_step

    def patched(trainer):
        if trainer.iter == step and comm.get_rank() == rank:
            act(trainer)
        run_step(trainer)

    Trainer.run_step = patched


def signal_self(step, number, rank=0):
    before_step(step, lambda _: os.kill(os.getpid(), number), rank)


def signal_launcher(step, number, whole_group):
    """As `kill` would, or as Ctrl-C does. The step waits until the signal has come round."""
    os.setpgid(0, 0)
    launcher = os.getpid()

    def send(trainer):
        (os.killpg if whole_group else os.kill)(launcher, number)
        while not trainer.signalled:
            os.sched_yield()

    before_step(step, send)


def signal_in_save(name, occurrence, written, number=signal.SIGKILL):
    """At that file's n-th save: with half of it `written`, or just after it is in place."""
    replace, seen = Path.replace, count(1)

    def patched(partial, target):
        due = target.name == name and next(seen) == occurrence
        if due and not written:
            os.truncate(partial, partial.stat().st_size // 2)
        else:
            replace(partial, target)
        if due:
            os.kill(os.getpid(), number)

    Path.replace = patched


def fill_disk(step):
    """The system itself refuses to write more than the logs need."""
    before_step(step, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))


def use_loader_processes():
    """As on a GPU."""
    trainer.count_workers = hook.count_workers = lambda *_: 2


def with_loader_processes(step, number):
    use_loader_processes()
    signal_launcher(step, number, whole_group=True)


def break_loader_process():
    def fail(*arguments):
        raise OSError("No room for shared memory")

    use_loader_processes()
    TrainMapper.__call__ = fail


def poison(step, rank):
    def spoil(trainer):
        trainer.model.register_forward_hook(
            lambda _, __, losses: {k: v * torch.nan for k, v in losses.items()}
        )

    before_step(step, spoil, rank)


def watch_ranks(folder):
    """Takes every lesion from rank 1's batches, and saves what each rank ends with."""
    fit = Trainer.fit

    def clear(item):
        nothing = {"instances": item["instances"][:0]} if "instances" in item else {}
        return item | nothing | {"sem_seg": item["sem_seg"] * 0}

    def patched(trainer):
        fit(trainer)
        teachers = [one.teacher.model for one in trainer._hooks if isinstance(one, BCPHook)]
        states = [model.state_dict() for model in (trainer.model, *teachers)]
        torch.save(states, Path(folder, f"rank{comm.get_rank()}.pt"))

    Trainer.fit = patched
    before_step(0, lambda t: setattr(t, "loader", ([clear(i) for i in batch] for batch in t.loader)), rank=1)


if __name__ == "child":
    arguments, mishap, environment, errors = globals()["ORDER"]
    os.environ.update(environment)
    os.dup2(os.open(errors, os.O_WRONLY | os.O_CREAT), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    torch.set_num_threads(1)
    distributed.START_METHOD = "fork"  # The mishap is inherited, and torch is not imported again.
    multiprocessing.set_start_method(None, force=True)  # as in a process of its own
    if mishap:
        globals()[mishap[0]](*mishap[1:])
    sys.exit(cli.main(arguments))
