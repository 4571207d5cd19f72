"""Scans and sorts, which exercise the layout conversions and shuffles of a compiler."""

import triton
import triton.language as tl


@triton.jit
def cumulative_sum(x: tl.tensor, out: tl.tensor, width: tl.tensor, block: tl.constexpr) -> None:
    carry = 0.0
    for start in range(0, width, block):
        at = tl.program_id(0) * width + start + tl.arange(0, block)
        part = tl.load(x + at)
        tl.store(out + at, carry + tl.cumsum(part, 0))
        carry += tl.sum(part)


@triton.jit
def compose(
    decay: tl.tensor, state: tl.tensor, next_decay: tl.tensor, next_state: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    return decay * next_decay, state * next_decay + next_state


@triton.jit
def linear_recurrence(
    decays: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    width: tl.tensor,
    tile_tokens: tl.constexpr,
    tile_width: tl.constexpr,
) -> None:
    """out[t] = decays[t] * out[t - 1] + x[t], down the columns, as in state-space models."""
    steps = tl.arange(0, tile_tokens)[:, None]
    columns = tl.program_id(0) * tile_width + tl.arange(0, tile_width)[None, :]
    carry = tl.zeros((tile_width,), tl.float32)
    for start in range(0, tokens, tile_tokens):
        at = (tl.program_id(1) * tokens + start + steps) * width + columns
        decay, state = tl.associative_scan((tl.load(decays + at), tl.load(x + at)), 0, compose)
        state += decay * carry[None, :]
        tl.store(out + at, state)
        carry = tl.sum(tl.where(steps == tile_tokens - 1, state, 0), 0)


@triton.jit
def linear_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    scale: tl.tensor,
    head: tl.constexpr,
    chunk: tl.constexpr,
) -> None:
    """Causal attention with no softmax, which carries K^T x V from chunk to chunk."""
    steps = tl.arange(0, chunk)
    state = tl.zeros((head, head), tl.float32)
    for start in range(0, tokens, chunk):
        rows = tl.program_id(0) * tokens + start + steps
        at = rows[:, None] * head + tl.arange(0, head)[None, :]
        queries, keys, values = tl.load(q + at), tl.trans(tl.load(k + at)), tl.load(v + at)
        scores = tl.where(steps[:, None] >= steps[None, :], tl.dot(queries, keys), 0)
        sums = tl.dot(scores.to(values.dtype), values, tl.dot(queries, state.to(queries.dtype)))
        tl.store(out + at, sums * scale)
        state = tl.dot(keys, values, state)


@triton.jit
def sort_rows(x: tl.tensor, out: tl.tensor, width: tl.constexpr) -> None:
    at = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(out + at, tl.sort(tl.load(x + at)))


@triton.jit
def argsort_rows(
    keys: tl.tensor, order: tl.tensor, rows: tl.constexpr, width: tl.constexpr
) -> None:
    """Stable, since each key carries its position in its low bits."""
    columns = tl.arange(0, width)[None, :]
    at = (tl.program_id(0) * rows + tl.arange(0, rows)[:, None]) * width + columns
    tagged = tl.sort(tl.load(keys + at).to(tl.int64) * width + columns)
    tl.store(order + at, tagged % width)


@triton.jit
def top_experts(
    logits: tl.tensor,
    gates: tl.tensor,
    chosen: tl.tensor,
    rows: tl.constexpr,
    experts: tl.constexpr,
    count: tl.constexpr,
) -> None:
    """The router of a mixture of experts: the largest of a row's softmax, and where they are."""
    tokens = tl.program_id(0) * rows + tl.arange(0, rows)
    columns = tl.arange(0, experts)[None, :]
    scores = tl.load(logits + tokens[:, None] * experts + columns)
    total = tl.sum(tl.exp(scores), 1)
    for i in tl.static_range(count):
        best, expert = tl.max(scores, 1, return_indices=True)
        tl.store(gates + tokens * count + i, tl.exp(best) / total)
        tl.store(chosen + tokens * count + i, expert)
        scores = tl.where(columns == expert[:, None], -float("inf"), scores)


@triton.jit
def histogram(
    values: tl.tensor, counts: tl.tensor, block: tl.constexpr, bins: tl.constexpr
) -> None:
    own = tl.histogram(tl.load(values + tl.program_id(0) * block + tl.arange(0, block)), bins)
    tl.atomic_add(counts + tl.arange(0, bins), own, sem="relaxed")
