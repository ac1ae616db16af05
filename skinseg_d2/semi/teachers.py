"""A teacher guesses the label maps of unlabelled views. It need not be a copy of its student."""

from collections.abc import Sequence
from typing import Any

import torch
from timm.utils import ModelEmaV3
from torch import Tensor, nn

from ..data.loader import Batch
from ..distributed import average_buffers
from ..modeling.blocks import bilinear, send, stack
from ..structures.findings import CERTAIN


class Teacher:
    def guess(self, batch: Batch) -> Tensor:
        """The probabilities are (N, C + 1, h, w) at any resolution, background first, with no gradient."""
        raise NotImplementedError

    def begin(self, student: nn.Module) -> None:
        """This is called once, when the student's supervised stage has ended."""

    def follow(self, student: nn.Module) -> None:
        """This is called after each of the student's later steps."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class MovingAverage(Teacher):
    """Equation 12 averages the student's weights and batch-norm statistics. The copy runs in train mode."""

    def __init__(self, student: nn.Module, decay: float, strong_view: bool) -> None:
        self.average = ModelEmaV3(student, decay)
        self.model: Any = self.average.module.requires_grad_(False).train()
        self.view = "weak_image" if strong_view else "image"

    @torch.no_grad()
    def guess(self, batch: Batch) -> Tensor:
        return self.model.logits(stack(batch, self.view)).softmax(1)

    def begin(self, student: nn.Module) -> None:
        self.average.set(student)

    def follow(self, student: nn.Module) -> None:
        average_buffers(self.model)  # In train mode each process has gathered statistics of its own.
        self.average.update(student)

    def state_dict(self) -> dict[str, Any]:
        return self.model.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state)


class StoredGuesses(Teacher):
    """A larger model labelled each photo before training, and the mapper warps its guess with the view."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def guess(self, batch: Batch) -> Tensor:
        classes = send(stack(batch, "guess"), self.device) / CERTAIN
        return torch.cat([(1 - classes.sum(1, keepdim=True)).clamp(min=0), classes], 1)


class Committee(Teacher):
    """The committee's guess is its members' mean, by `weights`. Only the first may have a state."""

    def __init__(self, members: Sequence[Teacher], weights: Sequence[float] = ()) -> None:
        self.members, self.weights = members, weights or [1] * len(members)

    def guess(self, batch: Batch) -> Tensor:
        guesses = [member.guess(batch) for member in self.members]
        side = max(guess.shape[-1] for guess in guesses)
        votes = [
            weight * bilinear(one, (side, side)) for weight, one in zip(self.weights, guesses, strict=True)
        ]
        return torch.stack(votes).sum(0) / sum(self.weights)

    def begin(self, student: nn.Module) -> None:
        self.members[0].begin(student)

    def follow(self, student: nn.Module) -> None:
        self.members[0].follow(student)

    def state_dict(self) -> dict[str, Any]:
        return self.members[0].state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.members[0].load_state_dict(state)
