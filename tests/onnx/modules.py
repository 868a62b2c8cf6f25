"""Small PyTorch modules for what the published models lack: loops, lists and rare ops."""

from collections.abc import Callable

import torch
import torchvision
from torch import Tensor
from torch._higher_order_ops import scan

WIDTH = 6


class Looping(torch.nn.Module):  # type: ignore[misc]
    """Gives one of the functions below a weight."""

    def __init__(self, loop: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.loop, self.weight = loop, torch.nn.Parameter(torch.randn(WIDTH, WIDTH) / 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.loop(x, self.weight)


def counted_loop(x: Tensor, w: Tensor) -> Tensor:
    """Takes a step for each row, and carries only its state."""
    state = torch.zeros_like(x[:, 0])
    for t in range(x.size(1)):
        state = torch.tanh(x[:, t] + state @ w)
    return state


def list_loop(x: Tensor, w: Tensor) -> Tensor:
    """Collects its states in a list, and takes a branch by the number of the step."""
    state = torch.zeros_like(x[:, 0])
    states: list[Tensor] = []
    for t in range(x.size(1)):
        state = torch.tanh(x[:, t] + state @ w)
        if t % 3 == 0:
            state = state * 0.5
        states.append(state)
    return torch.stack(states, 1)


def growing_loop(x: Tensor, w: Tensor) -> Tensor:
    """Appends to the tensor that it carries, as a decoder does."""
    for _ in range(3):
        x = torch.cat([x, torch.tanh(x.mean(1, keepdim=True) @ w)], 1)
    return x


def while_loop(x: Tensor, w: Tensor) -> Tensor:
    while bool(x.abs().mean() < 5):
        x = 1.3 * x + torch.tanh(x @ w)
    return x


def traced_while(x: Tensor, w: Tensor) -> Tensor:
    """The same for the exporter that does not read scripts."""
    if not torch.compiler.is_exporting():
        return while_loop(x, w)
    return torch.while_loop(lambda x: x.abs().mean() < 5,
                            lambda x: (1.3 * x + torch.tanh(x @ w),), (x,))[0]


def traced_scan(x: Tensor, w: Tensor) -> Tensor:
    def step(state: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
        state = torch.tanh(row + state @ w)
        return state, state * row

    return scan(step, x.new_zeros(x.size(0), WIDTH), x, dim=1)[1]


class Deformable(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.offsets = torch.nn.Conv2d(3, 18, 3, stride=2, padding=1)
        self.mask = torch.nn.Conv2d(3, 9, 3, stride=2, padding=1)
        self.convolution = torchvision.ops.DeformConv2d(3, 4, 3, stride=2, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return self.convolution(x, self.offsets(x), torch.sigmoid(self.mask(x)))


class Determinant(torch.nn.Linear):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return torch.linalg.det(super().forward(x))
