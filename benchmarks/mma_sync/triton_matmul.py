"""A matmul in Triton, for sizes that are whole tiles."""

from collections.abc import Callable

import torch
import triton
import triton.language as tl

TILE_M = 128
TILE_K = 64
Work = Callable[[], torch.Tensor]


@triton.jit
def multiply(
    left: tl.tensor,
    right: tl.tensor,
    result: tl.tensor,
    n: tl.constexpr,
    k: tl.constexpr,
    k_stride: tl.constexpr,
    n_stride: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    # Bands of eight tiles' height share their columns in the L2 cache.
    tile = tl.program_id(0)
    band = 8 * (n // tile_n)
    rows = (tile // band * 8 + tile % 8) * tile_m + tl.arange(0, tile_m)
    cols = tile % band // 8 * tile_n + tl.arange(0, tile_n)
    terms = tl.arange(0, tile_k)
    a = left + rows[:, None] * k + terms[None, :]
    b = right + terms[:, None] * k_stride + cols[None, :] * n_stride
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for _ in range(k // tile_k):
        sums = tl.dot(tl.load(a), tl.load(b), sums)
        a += tile_k
        b += tile_k * k_stride
    tl.store(result + rows[:, None] * n + cols[None, :], sums.to(tl.float16))


def matmul(m: int, n: int, k: int, transpose_b: bool, tile_n: int) -> tuple[Work, Work]:
    def uniform(*shape: int) -> torch.Tensor:
        return torch.empty(shape, device="cuda", dtype=torch.float16).uniform_(-1, 1)

    a = uniform(m, k)
    b = uniform(n, k).t() if transpose_b else uniform(k, n)
    c = uniform(m, n)
    launch = multiply[(m // TILE_M * (n // tile_n),)]

    def work() -> torch.Tensor:
        sizes = n, k, *b.stride(), TILE_M, tile_n, TILE_K
        launch(a, b, c, *sizes, num_warps=tile_n // 32, num_stages=3)
        return c

    return work, lambda: a.float() @ b.float()
