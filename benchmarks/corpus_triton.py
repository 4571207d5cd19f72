"""Holds each Triton kernel of the suite `corpus` against PyTorch, on a GPU.

Usage: corpus_triton.py [NAME...]

It launches them as any program would, from the suite's own tables, and uses nothing of Gridmark.
A reference gets the arguments that are read, floats as f32, and returns those that are written.
"""

import importlib
import re
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from triton.tools.tensor_descriptor import TensorDescriptor

CORPUS = Path(__file__).resolve().parent.parent / "suites/builtin/corpus"
TYPES = {
    "f8e4m3": torch.float8_e4m3fn,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i32": torch.int32,
    "i64": torch.int64,
}
RANGES = {"u8": "0..255", "i8": "-128..127"}
# Of the error's norm over the result's, by the coarsest float that the kernel reads or writes.
LIMITS = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 6e-3, torch.float8_e4m3fn: 1e-2}


def distances(tokens: int) -> Tensor:
    return torch.arange(tokens)[:, None] - torch.arange(tokens)


def attend(scores: Tensor, seen: Tensor, v: Tensor) -> Tensor:
    return scores.masked_fill(~seen, -torch.inf).softmax(-1) @ v


def window(q: Tensor, k: Tensor, v: Tensor, n: int, last: int, scale: float, cap: float) -> Tensor:
    seen = (distances(n) >= 0) & (distances(n) < last)
    return attend(cap * torch.tanh(q @ k.mT * scale / cap), seen, v)


def backward(q: Tensor, k: Tensor, v: Tensor, d_out: Tensor, *rest: Any) -> list[Tensor]:
    log_sums, deltas, tokens, scale = rest
    weights = (q @ k.mT * scale - log_sums[..., None]).exp() * (distances(tokens) >= 0)
    d_scores = weights * (d_out @ v.mT - deltas[..., None]) * scale
    return [d_scores @ k, d_scores.mT @ q, weights.mT @ d_out]


def decode(splits: int, q: Tensor, k: Tensor, v: Tensor, _: int, scale: float) -> list[Tensor]:
    scores = q[:, None] @ k.unflatten(1, (splits, -1)).mT * scale
    parts = scores.softmax(-1) @ v.unflatten(1, (splits, -1))
    return [parts.transpose(1, 2), scores.logsumexp(-1).transpose(1, 2)]


def paged(q: Tensor, k: Tensor, v: Tensor, table: Tensor, lengths: Tensor, *rest: Any) -> Tensor:
    k, v = (cache[table].flatten(1, 2).transpose(1, 2) for cache in (k, v))
    return attend(q @ k.mT * rest[1], torch.arange(k.shape[2]) < lengths.view(-1, 1, 1, 1), v)


def block_scaled(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor, *_: int) -> Tensor:
    b_scales = b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return (a * a_scales.repeat_interleave(128, 1)) @ (b * b_scales).T


def int4(a: Tensor, packed: Tensor, scales: Tensor, *_: int) -> Tensor:
    levels = torch.stack([packed & 15, packed >> 4], 1).flatten(0, 1).float() - 8
    return a @ (levels * scales.repeat_interleave(128, 0))


def norm_backward(x: Tensor, weights: Tensor, d_out: Tensor, _: int, eps: float) -> list[Tensor]:
    normed = functional.layer_norm(x.requires_grad_(), x.shape[1:], eps=eps)
    (d_x,) = torch.autograd.grad(normed * weights, x, d_out)
    return [d_x, (normed * d_out).unflatten(0, (-1, 512)).sum(0)]


def cross_entropy(logits: Tensor, labels: Tensor, _: int) -> list[Tensor]:
    losses = functional.cross_entropy(logits.requires_grad_(), labels, reduction="none")
    return [losses, *torch.autograd.grad(losses.sum(), logits)]


def rope(x: Tensor, positions: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    turned = torch.complex(*x.chunk(2, -1)) * torch.complex(cosines, sines)[positions, None]
    return torch.cat([turned.real, turned.imag], -1)


def interleaved_rope(x: Tensor, log_base: float) -> Tensor:
    angles = torch.outer(torch.arange(len(x)), torch.exp(-log_base * torch.arange(64) / 64))
    turns = torch.complex(angles.cos(), angles.sin())[:, None]
    return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns)


def quantize(x: Tensor) -> list[Tensor]:
    scales = x.abs().amax(1, keepdim=True) / 448
    return [(x / scales).to(torch.float8_e4m3fn), scales]


def recurrence(decays: Tensor, x: Tensor, tokens: int, _: int) -> Tensor:
    for t in range(1, tokens):
        x[:, t] += decays[:, t] * x[:, t - 1]
    return x


def top_experts(logits: Tensor) -> list[Tensor]:
    chosen = logits.argsort(descending=True, stable=True)[:, :8]
    return [logits.softmax(1).gather(1, chosen), chosen]


REFERENCES: dict[str, Callable[..., Any]] = {
    "attention_causal": lambda q, k, v, n, s: attend(q @ k.mT * s, distances(n) >= 0, v),
    "attention_head64": lambda q, k, v, _, s: (q @ k.mT * s).softmax(-1) @ v,
    "window_attention": window,
    "attention_backward_queries": lambda *given: backward(*given)[0],
    "attention_backward_keys": lambda *given: backward(*given)[1:],
    "decode_attention": lambda *given: decode(16, *given),
    "decode_attention_head512": lambda *given: decode(32, *given),
    "merge_splits": lambda parts, log_sums: log_sums.softmax(1)[:, None] @ parts,
    "paged_attention": paged,
    "matmul": lambda a, b, *_: a @ b,
    "matmul_unaligned": lambda a, b, *_: a @ b,
    "split_k_matmul": lambda a, b, c, *_: c + a @ b,
    "grouped_matmul": lambda x, w, ids, experts, gates, *_: (
        x[ids.view(64, -1)] @ w[experts].mT * gates.view(64, -1, 1)
    ),
    "fp8_matmul": block_scaled,
    "int8_matmul": lambda a, b, rows, columns, *_: a.float() @ b.float().T * rows.outer(columns),
    "int4_matmul": int4,
    "matrix_vector": lambda matrix, vector, _: matrix @ vector,
    "rms_norm": lambda x, w, _, eps: functional.rms_norm(x, w.shape, w, eps),
    "add_rms_norm": lambda x, r, w, eps: [functional.rms_norm(x + r, w.shape, w, eps), x + r],
    "layer_norm": lambda x, w, b, _, eps: functional.layer_norm(x, w.shape, w, b, eps),
    "layer_norm_backward": norm_backward,
    "softmax": lambda x, _: x.softmax(1),
    "cross_entropy": cross_entropy,
    "rope": rope,
    "interleaved_rope": interleaved_rope,
    "swiglu": lambda x, _: functional.silu(x[:, 0]) * x[:, 1],
    "transpose": lambda x, *_: x.T,
    "channels_last": lambda x, *_: x.mT,
    "embedding_bag": lambda table, ids, lengths, most: (
        (torch.arange(most) < lengths.view(-1, 1, 1)).float() @ table[ids]
    ),
    "quantize_fp8": quantize,
    "cumulative_sum": lambda x, _: x.cumsum(1),
    "linear_recurrence": recurrence,
    "linear_attention": lambda q, k, v, _, scale: (q @ k.mT).tril() @ v * scale,
    "sort_rows": lambda x: x.sort().values,
    "argsort_rows": lambda keys: keys.argsort(stable=True),
    "top_experts": top_experts,
    "histogram": lambda values, counts: counts + values.bincount(),
    "tma_tile_maximum": lambda x: x.amax(1),
    "tma_matmul": lambda a, b, *_: a @ b.T,
}


def make(text: str) -> tuple[str, Any, Any]:
    """An argument's role, its value, and what the kernel is given for it."""
    role, what, *rest = text.split()
    if role in TYPES:
        number = float(what) if role == "f32" else int(what)
        return "in", number, number
    keys = dict(item.split("=") for item in rest)
    kind, *shape = re.findall(r"\w+", what)
    low, high = map(float, keys.get("range", RANGES.get(kind, "-1..1")).split(".."))
    if TYPES[kind].is_floating_point:
        tensor = torch.empty(list(map(int, shape))).uniform_(low, high).to(TYPES[kind])
    else:
        tensor = torch.randint(int(low), int(high) + 1, list(map(int, shape))).to(TYPES[kind])
    box = [int(size) for size in re.findall(r"\d+", keys.get("box", ""))]
    return role, tensor, TensorDescriptor.from_tensor(tensor, box) if box else tensor


def widened(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.to(torch.float32 if value.is_floating_point() else value.dtype, copy=True)


def is_right(name: str, table: dict[str, Any]) -> bool:
    made = [make(text) for text in table["arguments"]]
    wanted = REFERENCES[name](*(widened(value) for role, value, _ in made if role != "out"))
    kernel = getattr(importlib.import_module(Path(table["source"]).stem), table["kernel"])
    settings = table["constants"] | table.get("options", {})
    kernel[tuple(table["grid"])](*(given for _, _, given in made), **settings)
    wanted = [each.detach() for each in (wanted if isinstance(wanted, list) else [wanted])]
    results = [value for role, value, _ in made if role != "in"]
    error = max(
        float((got.double().flatten() - want.double().flatten()).norm() / want.double().norm())
        for got, want in zip(results, wanted, strict=True)
    )
    limit = max(LIMITS.get(getattr(value, "dtype", None), 0) for _, value, _ in made)
    print(f"{name:28} error {error:.1e}  {'ok' if error <= limit else 'WRONG'}", flush=True)
    return error <= limit


def main() -> int:
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    sys.path.insert(0, str(CORPUS))
    models = tomllib.loads((CORPUS / "triton.toml").read_text())["models"]
    tables = {name.removeprefix("triton_"): table for name, table in models.items()}
    return [is_right(name, tables[name]) for name in sys.argv[1:] or tables].count(False)


if __name__ == "__main__":
    sys.exit(min(main(), 1))
