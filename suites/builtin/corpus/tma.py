"""Kernels that take TMA descriptors as arguments, as Triton allows from release 3.4."""

import triton
import triton.language as tl


@triton.jit
def tile_maximum(x: tl.tensor, out: tl.tensor, rows: tl.constexpr) -> None:
    """A small load by TMA, and at once a reduction of it."""
    first = tl.program_id(0) * rows
    tl.store(out + first + tl.arange(0, rows), tl.max(x.load([first, 0]), 1))


@triton.jit
def persistent_matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    """B is [n, k]. Each block loops over tiles of C."""
    across = n // tile
    for place in range(tl.program_id(0), m // tile * across, tl.num_programs(0)):
        row, column = place // across * tile, place % across * tile
        sums = tl.zeros((tile, tile), tl.float32)
        for start in range(0, k, tile_k):
            sums = tl.dot(a.load([row, start]), tl.trans(b.load([column, start])), sums)
        c.store([row, column], sums.to(tl.bfloat16))
