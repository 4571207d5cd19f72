"""A Triton kernel, and a PyTorch program that uses it. docs/tutorials/triton.md explains them."""

import os

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, cols: tl.int32, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0) * cols + column
    row = tl.load(x + at, mask=column < cols, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, powers / tl.sum(powers, 0), mask=column < cols)


if __name__ == "__main__":
    warps = int(os.environ.get("WARPS", "8"))
    scores = torch.randn(4096, 16384, device="cuda")
    result = torch.empty_like(scores)
    for _ in range(50):
        softmax[(4096,)](scores, result, 16384, block=16384, num_warps=warps)
    torch.cuda.synchronize()
