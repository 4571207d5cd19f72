"""Matrix products as inference and training libraries write them. All operands are row-major."""

import triton
import triton.language as tl


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    band: tl.constexpr,
) -> None:
    """Any sizes. Tiles are taken in bands of rows, which keeps their operands in L2."""
    in_band = band * tl.cdiv(n, tile_n)
    first = tl.program_id(0) // in_band * band
    height = tl.minimum(tl.cdiv(m, tile_m) - first, band)
    place = tl.program_id(0) % in_band
    rows = ((first + place % height) * tile_m + tl.arange(0, tile_m))[:, None]
    columns = (place // height * tile_n + tl.arange(0, tile_n))[None, :]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for start in range(0, k, tile_k):
        steps = start + tl.arange(0, tile_k)
        left = tl.load(a + rows * k + steps[None, :], (rows < m) & (steps[None, :] < k), 0)
        right = tl.load(b + steps[:, None] * n + columns, (steps[:, None] < k) & (columns < n), 0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


@triton.jit
def split_k_matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    """A few rows, whose partial sums are added to `c` atomically."""
    rows = tl.arange(0, m)[:, None]
    columns = (tl.program_id(0) * tile_n + tl.arange(0, tile_n))[None, :]
    sums = tl.zeros((m, tile_n), tl.float32)
    for start in range(tl.program_id(1) * tile_k, k, tl.num_programs(1) * tile_k):
        steps = start + tl.arange(0, tile_k)
        left = tl.load(a + rows * k + steps[None, :])
        sums = tl.dot(left, tl.load(b + steps[:, None] * n + columns), sums)
    tl.atomic_add(c + rows * n + columns, sums, sem="relaxed")


@triton.jit
def grouped_matmul(
    tokens: tl.tensor,
    weights: tl.tensor,
    token_ids: tl.tensor,
    experts: tl.tensor,
    gates: tl.tensor,
    out: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    """A mixture of experts: each tile of rows gathers its tokens, and has one expert's weights."""
    rows = tl.program_id(1) * tile_m + tl.arange(0, tile_m)
    columns = (tl.program_id(0) * tile_n + tl.arange(0, tile_n))[None, :]
    steps = tl.arange(0, tile_k)
    left = tokens + tl.load(token_ids + rows)[:, None] * k + steps[None, :]
    expert = tl.load(experts + tl.program_id(1)).to(tl.int64)
    right = weights + (expert * n + columns) * k + steps[:, None]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for _ in range(0, k, tile_k):
        sums = tl.dot(tl.load(left), tl.load(right), sums)
        left += tile_k
        right += tile_k
    tl.store(out + rows[:, None] * n + columns, sums * tl.load(gates + rows)[:, None])


@triton.jit
def block_scaled_matmul(
    a: tl.tensor,
    b: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile_m: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """fp8, with a scale for each run of `block` in A's rows and each square of B. B is [n, k]."""
    rows = tl.program_id(1) * tile_m + tl.arange(0, tile_m)
    columns = (tl.program_id(0) * block + tl.arange(0, block))[None, :]
    blocks = k // block
    sums = tl.zeros((tile_m, block), tl.float32)
    for i in range(blocks):
        steps = i * block + tl.arange(0, block)
        left = tl.load(a + rows[:, None] * k + steps[None, :])
        right = tl.load(b + columns * k + steps[:, None])
        scales = tl.load(a_scales + rows * blocks + i)
        scales *= tl.load(b_scales + tl.program_id(0) * blocks + i)
        sums += tl.dot(left, right) * scales[:, None]
    tl.store(c + rows[:, None] * n + columns, sums)


@triton.jit
def int8_matmul(
    a: tl.tensor,
    b: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    """B is [n, k]. Each row of A and of B has a scale."""
    rows = (tl.program_id(1) * tile + tl.arange(0, tile))[:, None]
    columns = (tl.program_id(0) * tile + tl.arange(0, tile))[None, :]
    sums = tl.zeros((tile, tile), tl.int32)
    for start in range(0, k, tile_k):
        steps = start + tl.arange(0, tile_k)
        left = tl.load(a + rows * k + steps[None, :])
        sums = tl.dot(left, tl.load(b + columns * k + steps[:, None]), sums, out_dtype=tl.int32)
    scales = tl.load(a_scales + rows) * tl.load(b_scales + columns)
    tl.store(c + rows * n + columns, sums.to(tl.float32) * scales)


@triton.jit
def int4_matmul(
    a: tl.tensor,
    packed: tl.tensor,
    scales: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    m: tl.constexpr,
    tile_n: tl.constexpr,
    group: tl.constexpr,
) -> None:
    """A byte holds two rows of a column of B, each plus 8. A `group` of rows shares its scales."""
    rows = tl.arange(0, m)[:, None]
    columns = (tl.program_id(0) * tile_n + tl.arange(0, tile_n))[None, :]
    sums = tl.zeros((m, tile_n), tl.float32)
    for start in range(0, k, group):
        steps = start + tl.arange(0, group)
        pairs = tl.load(packed + steps[:, None] // 2 * n + columns).to(tl.int32)
        levels = ((pairs >> (steps[:, None] % 2 * 4)) & 15) - 8
        right = levels.to(tl.float16) * tl.load(scales + start // group * n + columns)
        sums = tl.dot(tl.load(a + rows * k + steps[None, :]), right, sums)
    tl.store(c + rows * n + columns, sums)


@triton.jit
def matrix_vector(
    matrix: tl.tensor,
    vector: tl.tensor,
    out: tl.tensor,
    k: tl.tensor,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * tile_n + tl.arange(0, tile_n)
    sums = tl.zeros((tile_n, tile_k), tl.float32)
    for start in range(0, k, tile_k):
        steps = (start + tl.arange(0, tile_k))[None, :]
        weights = tl.load(matrix + rows[:, None] * k + steps).to(tl.float32)
        sums += weights * tl.load(vector + steps).to(tl.float32)
    tl.store(out + rows, tl.sum(sums, 1))
