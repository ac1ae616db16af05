"""Several processes, on NCCL or gloo. Detectron2's `launch` and its DDP wrapper need CUDA."""

import os
import socket
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import torch
import torch.distributed as dist
from detectron2.utils import comm
from torch import Tensor, nn

from .errors import InputError

T = TypeVar("T")


def launch(
    main: Callable[[], object], cuda: bool, processes: int, machines: int, machine: int, url: str
) -> None:
    """Runs `main` in `processes` processes on this machine, or once in the one that torchrun started."""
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
        arguments = main, cuda, machine * processes, machines * processes, url, threads
        torch.multiprocessing.spawn(_join, arguments, processes)


def _join(
    local: int, main: Callable[[], object], cuda: bool, first: int, world: int, url: str, threads: int
) -> None:
    torch.set_num_threads(threads)
    if cuda:
        torch.cuda.set_device(local)
    dist.init_process_group("nccl" if cuda else "gloo", url, rank=first + local, world_size=world)
    try:
        main()
        comm.synchronize()
    except InputError as error:
        raise SystemExit(f"skinseg: {error}") from None
    finally:
        dist.destroy_process_group()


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
