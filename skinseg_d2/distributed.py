"""Several processes work together on NCCL or gloo. Detectron2's `launch` and its DDP wrapper need CUDA."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from detectron2.utils import comm
from torch import Tensor, nn
from torch.multiprocessing import ProcessExitedException, start_processes

from .utils.errors import InputError

T = TypeVar("T")

START_METHOD = "spawn"  # CUDA does not survive a fork.


def launch(
    main: Callable[[], object], cuda: bool, processes: int, machines: int, machine: int, url: str
) -> None:
    """Runs `main` in `processes` processes on this machine, or once in the one that torchrun started."""
    if processes < 1 or not 0 <= machine < machines:
        raise InputError("--num-gpus must be 1 or more, and --machine-rank from 0 to --num-machines - 1.")
    if cuda and processes > torch.cuda.device_count():
        raise InputError(f"--num-gpus is {processes}, but this machine has {torch.cuda.device_count()}.")
    if dist.is_torchelastic_launched():
        local, rank, world = (int(os.environ[name]) for name in ("LOCAL_RANK", "RANK", "WORLD_SIZE"))
        _join(local, main, cuda, rank - local, world, "env://", threads=torch.get_num_threads())
    elif processes * machines == 1:
        main()
    else:
        if url == "auto" and machines > 1:
            raise InputError("Several machines need --dist-url tcp://HOST:PORT, the address of machine 0.")
        if url == "auto":
            with socket.create_server(("127.0.0.1", 0)) as probe:
                url = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
        threads = max(torch.get_num_threads() // processes, 1)
        _supervise(processes, main, cuda, machine * processes, machines * processes, url, threads)


@contextmanager
def on_stop_signals(handle: Callable[[int], object]) -> Iterator[None]:
    """Within the block, Ctrl-C and SIGTERM call `handle` with their number."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, lambda number, _: handle(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _supervise(processes: int, *arguments: Any) -> None:
    """PyTorch starts and watches the processes. This passes signals on, and raises their errors whole."""
    errors: Any = multiprocessing.get_context(START_METHOD).SimpleQueue()
    group: Any = start_processes(
        _report, (errors, *arguments), processes, join=False, start_method=START_METHOD
    )

    def forward(number: int) -> None:
        for child in group.processes:
            if child.is_alive():
                os.kill(child.pid, number)

    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)  # It announces each signal.
    causes: list[BaseException] = []
    with on_stop_signals(forward):
        try:
            while not group.join():
                pass
        except ProcessExitedException as exited:
            causes.append(ChildProcessError(f"A process was killed (exit code {exited.exit_code})."))
    while not errors.empty():
        causes.insert(0, errors.get())
    if causes:
        raise min(causes, key=lambda error: isinstance(error, ConnectionError))  # the cause, not its echo


def _report(local: int, errors: Any, *arguments: Any) -> None:
    multiprocessing.set_start_method(None, force=True)  # Spawned loaders would each copy all the photos.
    try:
        _join(local, *arguments)
    except (InputError, OSError, SystemExit, KeyboardInterrupt) as error:
        errors.put(error)


def _join(
    local: int, main: Callable[[], object], cuda: bool, first: int, world: int, url: str, threads: int
) -> None:
    torch.set_num_threads(threads)
    if cuda:
        torch.cuda.set_device(local)
    try:
        dist.init_process_group("nccl" if cuda else "gloo", url, rank=first + local, world_size=world)
        main()
        comm.synchronize()
    except RuntimeError as error:
        if not is_lost_peer(error):
            raise
        cause = str(error).partition("\n")[0]
        raise ConnectionError(f"Another process of this run stopped or is out of reach: {cause}") from None
    # While Detectron2 holds the group its threads live on, and may abort the process as Python exits.
    comm._get_global_gloo_group.cache_clear()
    dist.destroy_process_group()


def is_lost_peer(error: BaseException | None) -> bool:
    # gloo raises a plain RuntimeError.
    return isinstance(error, dist.DistError) or (isinstance(error, RuntimeError) and "gloo/" in str(error))


def from_main(work: Callable[[], T]) -> T:
    """Runs `work` in the main process alone; all get its result or its error.

    The run folder is read and written through this, so machines need not share a disk.
    """
    result: Any = None
    error = None
    if comm.is_main_process():
        try:
            result = work()
        except (InputError, OSError) as raised:
            error = raised
    result, error = comm.all_gather((result, error))[0]
    if error:
        raise error
    return result


def my_share(items: Sequence[T]) -> Sequence[T]:
    """This process's run of `items`; `gather_lists` restores their order."""
    rank, world = comm.get_rank(), comm.get_world_size()
    return items[len(items) * rank // world : len(items) * (rank + 1) // world]


def gather_lists(items: list[T]) -> list[T]:
    return [item for share in comm.all_gather(items) for item in share]


def average_gradients(model: nn.Module) -> None:
    """A layer that one process did not use, for want of lesions, counts there as zero."""
    if comm.get_world_size() > 1:
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        for parameter in trained:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        _average(parameter.grad for parameter in trained if parameter.grad is not None)


def average_buffers(model: nn.Module) -> None:
    """Keeps batch-norm statistics the same in every process."""
    if comm.get_world_size() > 1:
        _average(buffer for name, buffer in model.named_buffers() if ".running_" in name)


@torch.no_grad()
def _average(tensors: Iterable[Tensor]) -> None:
    if tensors := list(tensors):
        joined = torch.cat([tensor.flatten() for tensor in tensors]) / comm.get_world_size()
        dist.all_reduce(joined)
        for tensor, part in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))
