"""Trains one model twice, with a fused op and in plain PyTorch, and compares the loss curves."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

Activation = Callable[[Tensor, Tensor, Tensor], Tensor]
FEATURES, HIDDEN, BATCH = 32, 512, 1024
# The two runs round differently in float32, and each step carries the difference forward.
TOLERANCE = 1e-4


def plain_bias_gelu_gate(x: Tensor, gate: Tensor, bias: Tensor) -> Tensor:
    shifted = gate + bias
    return x * shifted * torch.sigmoid(1.702 * shifted)


class GatedMlp(nn.Module):
    def __init__(self, activation: Activation) -> None:
        super().__init__()
        self.activation = activation
        self.up = nn.Linear(FEATURES, HIDDEN, bias=False)
        self.gate = nn.Linear(FEATURES, HIDDEN, bias=False)
        self.bias = nn.Parameter(torch.zeros(HIDDEN))
        self.down = nn.Linear(HIDDEN, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.up(x), self.gate(x), self.bias))


def train(activation: Activation, steps: int) -> tuple[list[float], float]:
    """The loss at each step, and the median seconds per step. Every run sees the same data."""
    torch.manual_seed(0)
    model = GatedMlp(activation)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    losses, times = [], []
    for _ in range(steps):
        x = torch.randn(BATCH, FEATURES)
        target = x[:, :1] * x[:, 1:2] + x[:, 2:3].sin()
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), target)
        loss.backward()
        optimizer.step()
        times.append(time.perf_counter() - start)
        losses.append(loss.item())
    return losses, statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    steps = parser.parse_args().steps

    subprocess.run(
        [sys.executable, "-m", "opgen", "generate"], cwd=Path(__file__).parent, check=True
    )
    import fused_ops

    fused_ops.set_num_threads(torch.get_num_threads())
    plain, plain_time = train(plain_bias_gelu_gate, steps)
    fused, fused_time = train(fused_ops.bias_gelu_gate, steps)

    print(f"{'step':>6} {'plain':>10} {'fused':>10}")
    for step in sorted({*range(0, steps, max(steps // 5, 1)), steps - 1}):
        print(f"{step:>6} {plain[step]:>10.6f} {fused[step]:>10.6f}")
    torch.testing.assert_close(fused, plain, rtol=TOLERANCE, atol=0)
    print(f"The loss curves agree within {TOLERANCE:g} at every step.")
    print(
        f"Median step on {torch.get_num_threads()} thread(s): plain PyTorch "
        f"{plain_time * 1e3:.2f} ms, fused op {fused_time * 1e3:.2f} ms"
    )


if __name__ == "__main__":
    main()
