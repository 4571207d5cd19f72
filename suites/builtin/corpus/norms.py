"""Reductions over the rows of a matrix, computed in f32."""

import triton
import triton.language as tl


@triton.jit
def rms_norm(
    x: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    width: tl.tensor,
    epsilon: tl.tensor,
    block: tl.constexpr,
) -> None:
    columns = tl.arange(0, block)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, 0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / width + epsilon)
    tl.store(out + at, row * scale * tl.load(weights + columns, inside), inside)


@triton.jit
def add_rms_norm(
    x: tl.tensor, residual: tl.tensor, weights: tl.tensor, epsilon: tl.tensor, width: tl.constexpr
) -> None:
    """In place: the sum replaces `residual`, and its normalised form replaces `x`."""
    columns = tl.arange(0, width)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at).to(tl.float32) + tl.load(residual + at).to(tl.float32)
    tl.store(residual + at, row)
    scale = tl.rsqrt(tl.sum(row * row) / width + epsilon)
    tl.store(x + at, row * scale * tl.load(weights + columns))


@triton.jit
def layer_norm(
    x: tl.tensor,
    weights: tl.tensor,
    biases: tl.tensor,
    out: tl.tensor,
    width: tl.tensor,
    epsilon: tl.tensor,
    block: tl.constexpr,
) -> None:
    columns = tl.arange(0, block)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, 0).to(tl.float32)
    row = tl.where(inside, row - tl.sum(row) / width, 0)
    row *= tl.rsqrt(tl.sum(row * row) / width + epsilon)
    row = row * tl.load(weights + columns, inside) + tl.load(biases + columns, inside)
    tl.store(out + at, row, inside)


@triton.jit
def layer_norm_backward(
    x: tl.tensor,
    weights: tl.tensor,
    d_out: tl.tensor,
    d_x: tl.tensor,
    d_weights: tl.tensor,
    rows: tl.tensor,
    epsilon: tl.tensor,
    width: tl.constexpr,
) -> None:
    """Each block takes every so many rows, and leaves its own share of the weights' gradient."""
    columns = tl.arange(0, width)
    weight = tl.load(weights + columns).to(tl.float32)
    share = tl.zeros((width,), tl.float32)
    for i in range(tl.program_id(0), rows, tl.num_programs(0)):
        row = tl.load(x + i * width + columns).to(tl.float32)
        gradient = tl.load(d_out + i * width + columns).to(tl.float32)
        row -= tl.sum(row) / width
        scale = tl.rsqrt(tl.sum(row * row) / width + epsilon)
        row *= scale
        share += gradient * row
        gradient *= weight
        gradient -= (tl.sum(gradient) + row * tl.sum(gradient * row)) / width
        tl.store(d_x + i * width + columns, gradient * scale)
    tl.store(d_weights + tl.program_id(0) * width + columns, share)


@triton.jit
def log_sum_exp(row: tl.tensor, width: tl.tensor, block: tl.constexpr) -> tl.tensor:
    """In one pass, for a row that no block can hold."""
    tops = tl.full((block,), -1e30, tl.float32)
    totals = tl.zeros((block,), tl.float32)
    for start in range(0, width, block):
        columns = start + tl.arange(0, block)
        part = tl.load(row + columns, columns < width, -float("inf")).to(tl.float32)
        new_tops = tl.maximum(tops, part)
        totals = totals * tl.exp(tops - new_tops) + tl.exp(part - new_tops)
        tops = new_tops
    top = tl.max(tops)
    return top + tl.log(tl.sum(totals * tl.exp(tops - top)))


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, width: tl.tensor, block: tl.constexpr) -> None:
    first = tl.program_id(0) * width
    log_sum = log_sum_exp(x + first, width, block)
    for start in range(0, width, block):
        columns = start + tl.arange(0, block)
        part = tl.load(x + first + columns, columns < width).to(tl.float32)
        tl.store(out + first + columns, tl.exp(part - log_sum), columns < width)


@triton.jit
def cross_entropy(
    logits: tl.tensor,
    labels: tl.tensor,
    losses: tl.tensor,
    d_logits: tl.tensor,
    width: tl.tensor,
    block: tl.constexpr,
) -> None:
    first = tl.program_id(0).to(tl.int64) * width
    label = tl.load(labels + tl.program_id(0))
    log_sum = log_sum_exp(logits + first, width, block)
    tl.store(losses + tl.program_id(0), log_sum - tl.load(logits + first + label))
    for start in range(0, width, block):
        columns = start + tl.arange(0, block)
        part = tl.load(logits + first + columns, columns < width).to(tl.float32)
        gradient = tl.exp(part - log_sum) - tl.where(columns == label, 1.0, 0.0)
        tl.store(d_logits + first + columns, gradient, columns < width)
