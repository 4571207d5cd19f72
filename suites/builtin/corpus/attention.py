"""Attention for training, prefill and decoding. Operands are [batch * heads, tokens, head]."""

import triton
import triton.language as tl


@triton.jit
def softmax_step(
    scores: tl.tensor, values: tl.tensor, top: tl.tensor, total: tl.tensor, sums: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Takes one more tile of keys into a running softmax. A masked score is -1e30."""
    new_top = tl.maximum(top, tl.max(scores, 1))
    weights = tl.exp(scores - new_top[:, None])
    fade = tl.exp(top - new_top)
    sums = tl.dot(weights.to(values.dtype), values, sums * fade[:, None])
    return new_top, total * fade + tl.sum(weights, 1), sums


@triton.jit
def attention_forward(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    scale: tl.tensor,
    head: tl.constexpr,
    tile_q: tl.constexpr,
    tile_k: tl.constexpr,
    causal: tl.constexpr,
) -> None:
    first = tl.program_id(0) * tile_q
    rows = first + tl.arange(0, tile_q)
    columns = tl.program_id(1) * tokens * head + tl.arange(0, head)[None, :]
    queries = tl.load(q + rows[:, None] * head + columns)
    top = tl.full((tile_q,), -1e30, tl.float32)
    total = tl.zeros((tile_q,), tl.float32)
    sums = tl.zeros((tile_q, head), tl.float32)
    for start in range(0, first + tile_q if causal else tokens, tile_k):
        keys = start + tl.arange(0, tile_k)
        at = keys[:, None] * head + columns
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        if causal:
            scores = tl.where(keys[None, :] <= rows[:, None], scores, -1e30)
        top, total, sums = softmax_step(scores, tl.load(v + at), top, total, sums)
    tl.store(out + rows[:, None] * head + columns, sums / total[:, None])


@triton.jit
def window_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    window: tl.tensor,
    scale: tl.tensor,
    cap: tl.tensor,
    head: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """Each query sees the last `window` keys, and its scores are capped by a tanh."""
    first = tl.program_id(0) * tile
    rows = first + tl.arange(0, tile)
    columns = tl.program_id(1) * tokens * head + tl.arange(0, head)[None, :]
    queries = tl.load(q + rows[:, None] * head + columns)
    top = tl.full((tile,), -1e30, tl.float32)
    total = tl.zeros((tile,), tl.float32)
    sums = tl.zeros((tile, head), tl.float32)
    for start in range(tl.maximum(first - window, 0) // tile * tile, first + tile, tile):
        keys = start + tl.arange(0, tile)
        at = keys[:, None] * head + columns
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        scores = cap * (2 * tl.sigmoid(2 * scores / cap) - 1)
        distance = rows[:, None] - keys[None, :]
        scores = tl.where((distance >= 0) & (distance < window), scores, -1e30)
        top, total, sums = softmax_step(scores, tl.load(v + at), top, total, sums)
    tl.store(out + rows[:, None] * head + columns, sums / total[:, None])


@triton.jit
def attention_backward_queries(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    d_out: tl.tensor,
    log_sums: tl.tensor,
    deltas: tl.tensor,
    d_q: tl.tensor,
    tokens: tl.tensor,
    scale: tl.tensor,
    head: tl.constexpr,
    tile_q: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    """Causal. `deltas` are the rows' sums of out * d_out."""
    first = tl.program_id(0) * tile_q
    rows = first + tl.arange(0, tile_q)
    columns = tl.program_id(1) * tokens * head + tl.arange(0, head)[None, :]
    queries = tl.load(q + rows[:, None] * head + columns)
    gradients = tl.load(d_out + rows[:, None] * head + columns)
    log_sum = tl.load(log_sums + tl.program_id(1) * tokens + rows)[:, None]
    delta = tl.load(deltas + tl.program_id(1) * tokens + rows)[:, None]
    sums = tl.zeros((tile_q, head), tl.float32)
    for start in range(0, first + tile_q, tile_k):
        positions = start + tl.arange(0, tile_k)
        keys = tl.load(k + positions[:, None] * head + columns)
        values = tl.load(v + positions[:, None] * head + columns)
        weights = tl.exp(tl.dot(queries, tl.trans(keys)) * scale - log_sum)
        weights = tl.where(positions[None, :] <= rows[:, None], weights, 0)
        d_scores = weights * (tl.dot(gradients, tl.trans(values)) - delta)
        sums = tl.dot(d_scores.to(keys.dtype), keys, sums)
    tl.store(d_q + rows[:, None] * head + columns, sums * scale)


@triton.jit
def attention_backward_keys(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    d_out: tl.tensor,
    log_sums: tl.tensor,
    deltas: tl.tensor,
    d_k: tl.tensor,
    d_v: tl.tensor,
    tokens: tl.tensor,
    scale: tl.tensor,
    head: tl.constexpr,
    tile_q: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    """The other half of the causal backward pass, with its scores transposed."""
    first = tl.program_id(0) * tile_k
    positions = first + tl.arange(0, tile_k)
    columns = tl.program_id(1) * tokens * head + tl.arange(0, head)[None, :]
    keys = tl.load(k + positions[:, None] * head + columns)
    values = tl.load(v + positions[:, None] * head + columns)
    key_sums = tl.zeros((tile_k, head), tl.float32)
    value_sums = tl.zeros((tile_k, head), tl.float32)
    for start in range(first, tokens, tile_q):
        rows = start + tl.arange(0, tile_q)
        queries = tl.load(q + rows[:, None] * head + columns)
        gradients = tl.load(d_out + rows[:, None] * head + columns)
        log_sum = tl.load(log_sums + tl.program_id(1) * tokens + rows)[None, :]
        delta = tl.load(deltas + tl.program_id(1) * tokens + rows)[None, :]
        weights = tl.exp(tl.dot(keys, tl.trans(queries)) * scale - log_sum)
        weights = tl.where(positions[:, None] <= rows[None, :], weights, 0)
        value_sums = tl.dot(weights.to(values.dtype), gradients, value_sums)
        d_scores = weights * (tl.dot(values, tl.trans(gradients)) - delta)
        key_sums = tl.dot(d_scores.to(keys.dtype), queries, key_sums)
    tl.store(d_k + positions[:, None] * head + columns, key_sums * scale)
    tl.store(d_v + positions[:, None] * head + columns, value_sums)


@triton.jit
def decode_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    parts: tl.tensor,
    log_sums: tl.tensor,
    tokens: tl.tensor,
    scale: tl.tensor,
    head: tl.constexpr,
    group: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """One token for each of `group` heads that share their keys, which are split over blocks."""
    cache, split, splits = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    heads, columns = tl.arange(0, group), tl.arange(0, head)[None, :]
    queries = tl.load(q + (cache * group + heads[:, None]) * head + columns)
    top = tl.full((group,), -1e30, tl.float32)
    total = tl.zeros((group,), tl.float32)
    sums = tl.zeros((group, head), tl.float32)
    length = tokens // splits
    for start in range(split * length, (split + 1) * length, tile):
        at = (cache * tokens + start + tl.arange(0, tile)[:, None]) * head + columns
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        top, total, sums = softmax_step(scores, tl.load(v + at), top, total, sums)
    rows = (cache * group + heads) * splits + split
    tl.store(parts + rows[:, None] * head + columns, sums / total[:, None])
    tl.store(log_sums + rows, top + tl.log(total))


@triton.jit
def merge_splits(
    parts: tl.tensor, log_sums: tl.tensor, out: tl.tensor, head: tl.constexpr, splits: tl.constexpr
) -> None:
    rows, columns = tl.program_id(0) * splits + tl.arange(0, splits), tl.arange(0, head)
    log_sum = tl.load(log_sums + rows)
    weights = tl.exp(log_sum - tl.max(log_sum))
    sums = tl.sum(tl.load(parts + rows[:, None] * head + columns[None, :]) * weights[:, None], 0)
    tl.store(out + tl.program_id(0) * head + columns, sums / tl.sum(weights))


@triton.jit
def paged_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    page_table: tl.tensor,
    lengths: tl.tensor,
    out: tl.tensor,
    most_pages: tl.tensor,
    scale: tl.tensor,
    head: tl.constexpr,
    group: tl.constexpr,
    page: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """Decoding from a cache of [pages, page, heads, head], with a length for each sequence."""
    sequence, own, cache_heads = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    columns = tl.arange(0, head)[None, :]
    rows = (sequence * cache_heads + own) * group + tl.arange(0, group)[:, None]
    queries = tl.load(q + rows * head + columns)
    length = tl.load(lengths + sequence)
    top = tl.full((group,), -1e30, tl.float32)
    total = tl.zeros((group,), tl.float32)
    sums = tl.zeros((group, head), tl.float32)
    for start in range(0, length, tile):
        tokens = start + tl.arange(0, tile)
        present = tokens < length
        pages = tl.load(page_table + sequence * most_pages + tokens // page, present, 0)
        slots = pages.to(tl.int64) * page + tokens % page
        at = (slots[:, None] * cache_heads + own) * head + columns
        scores = tl.dot(queries, tl.trans(tl.load(k + at, present[:, None], 0))) * scale
        scores = tl.where(present[None, :], scores, -1e30)
        values = tl.load(v + at, present[:, None], 0)
        top, total, sums = softmax_step(scores, values, top, total, sums)
    tl.store(out + rows * head + columns, sums / total[:, None])
