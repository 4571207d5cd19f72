"""Kernels whose time is that of their loads and stores."""

import triton
import triton.language as tl


@triton.jit
def rope(
    x: tl.tensor,
    positions: tl.tensor,
    cosines: tl.tensor,
    sines: tl.tensor,
    heads: tl.constexpr,
    half: tl.constexpr,
) -> None:
    """Rotates each head of one token in place. An element pairs with that `half` further on."""
    columns = tl.arange(0, half)[None, :]
    angles = tl.load(positions + tl.program_id(0)) * half + columns
    cosine, sine = tl.load(cosines + angles), tl.load(sines + angles)
    at = x + (tl.program_id(0) * heads + tl.arange(0, heads)[:, None]) * 2 * half + columns
    first, second = tl.load(at).to(tl.float32), tl.load(at + half).to(tl.float32)
    tl.store(at, first * cosine - second * sine)
    tl.store(at + half, first * sine + second * cosine)


@triton.jit
def interleaved_rope(
    x: tl.tensor, out: tl.tensor, log_base: tl.tensor, heads: tl.constexpr, half: tl.constexpr
) -> None:
    """Neighbours pair, and the angles are worked out on the spot."""
    angles = tl.program_id(0) * tl.exp(-log_base * tl.arange(0, half) / half)
    cosine, sine = tl.cos(angles)[None, :], tl.sin(angles)[None, :]
    rows = tl.program_id(0) * heads + tl.arange(0, heads)[:, None]
    at = rows * 2 * half + tl.arange(0, 2 * half)[None, :]
    even, odd = tl.split(tl.reshape(tl.load(x + at).to(tl.float32), (heads, half, 2)))
    pairs = tl.join(even * cosine - odd * sine, even * sine + odd * cosine)
    tl.store(out + at, tl.reshape(pairs, (heads, 2 * half)))


@triton.jit
def swiglu(x: tl.tensor, out: tl.tensor, width: tl.tensor, block: tl.constexpr) -> None:
    columns = tl.program_id(0) * block + tl.arange(0, block)
    inside = columns < width
    at = x + tl.program_id(1) * 2 * width + columns
    gate = tl.load(at, inside).to(tl.float32)
    result = gate * tl.sigmoid(gate) * tl.load(at + width, inside)
    tl.store(out + tl.program_id(1) * width + columns, result, inside)


@triton.jit
def transpose(
    x: tl.tensor,
    out: tl.tensor,
    row_stride: int,
    column_stride: int,
    out_stride: int,
    tile: tl.constexpr,
) -> None:
    """The strides are annotated, which decides in some releases whether they are specialised."""
    rows = tl.program_id(1) * tile + tl.arange(0, tile)
    columns = tl.program_id(0) * tile + tl.arange(0, tile)
    values = tl.load(x + rows[:, None] * row_stride + columns[None, :] * column_stride)
    tl.store(out + columns[:, None] * out_stride + rows[None, :], tl.trans(values))


@triton.jit
def channels_last(
    x: tl.tensor, out: tl.tensor, channels: tl.tensor, pixels: tl.tensor, tile: tl.constexpr
) -> None:
    """A batch of transposes whose rows are not aligned."""
    first = tl.program_id(2) * channels * pixels
    channel = (tl.program_id(1) * tile + tl.arange(0, tile))[:, None]
    pixel = (tl.program_id(0) * tile + tl.arange(0, tile))[None, :]
    inside = (channel < channels) & (pixel < pixels)
    values = tl.load(x + first + channel * pixels + pixel, inside)
    tl.store(out + first + pixel * channels + channel, values, inside)


@triton.jit
def embedding_bag(
    table: tl.tensor,
    ids: tl.tensor,
    lengths: tl.tensor,
    out: tl.tensor,
    most: tl.tensor,
    width: tl.constexpr,
) -> None:
    columns = tl.arange(0, width)
    sums = tl.zeros((width,), tl.float32)
    for i in range(tl.load(lengths + tl.program_id(0))):
        sums += tl.load(table + tl.load(ids + tl.program_id(0) * most + i) * width + columns)
    tl.store(out + tl.program_id(0) * width + columns, sums)


@triton.jit
def quantize_fp8(
    x: tl.tensor, out: tl.tensor, scales: tl.tensor, groups: tl.constexpr, group: tl.constexpr
) -> None:
    """Scales each run of `group` elements so that its largest is that of e4m3, 448."""
    rows = tl.program_id(0) * groups + tl.arange(0, groups)
    at = rows[:, None] * group + tl.arange(0, group)[None, :]
    values = tl.load(x + at).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(values), 1), 1e-10) / 448
    tl.store(out + at, tl.clamp(values / scale[:, None], -448, 448))
    tl.store(scales + rows, scale)
