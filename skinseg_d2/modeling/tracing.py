"""Running a model once shows which layers it calls, and in what order."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn


class Call(NamedTuple):
    name: str
    module: Any
    input: Any
    output: Any


@torch.no_grad()
def trace_calls(model: nn.Module, run: Callable[[], object], kinds: Any) -> list[Call]:
    """Returns the calls that `run` makes of layers of `kinds`, in eval mode so that no statistic changes."""
    calls = []

    def record(name: str, module: nn.Module, inputs: tuple, output: Any) -> None:
        calls.append(Call(name, module, inputs[0], output))

    layers = [(name, module) for name, module in model.named_modules() if isinstance(module, kinds)]
    handles = [module.register_forward_hook(partial(record, name)) for name, module in layers]
    was_training = model.training
    model.eval()
    run()
    model.train(was_training)
    for handle in handles:
        handle.remove()
    return calls
