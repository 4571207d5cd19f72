"""The operations that the subjects are written in, as PyTorch itself computes them."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

EPSILON = 1e-5
ROPE_BASE = 10000.0
# The scale and zero point of the QDQ matmul's input, weight and result. The input and the result
# saturate now and then, as calibrated ones do.
QUANTISED = ((1 / 120, 16), (1 / 127, 0), (0.19, -5))


def rope_angles(x: Tensor, first: int = 0) -> Tensor:
    tokens, size = x.shape[-2], int(x.shape[-1])  # A traced size keeps the cosines in the graph.
    rates = ROPE_BASE ** (torch.arange(0, size, 2, device=x.device).float() / -size)
    return torch.arange(first, first + tokens, device=x.device).float()[:, None] * rates


def repeat_heads(x: Tensor, heads: int) -> Tensor:
    batch, own, tokens, size = map(int, x.shape)
    if own == heads:
        return x
    return x[:, :, None].expand(batch, own, heads // own, tokens, size).flatten(1, 2)


class Eager:
    """One operator at a time, as Hugging Face's models do. This is also what is exported."""

    def __init__(self, tensors: dict[str, Tensor], dtype: torch.dtype) -> None:
        self.tensors = tensors
        self.dtype = dtype
        self.weights: set[str] = set()
        self.exposed = True  # Whether a bug of one layer strikes here.

    def on(self, switch: str) -> bool:
        """Whether to be the variant or have the bug of this name."""
        return False

    def input(self, name: str, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        """The tensor of this name. One that was not given is made of zeros."""
        if name not in self.tensors:
            self.tensors[name] = torch.zeros(shape, dtype=dtype or self.dtype)
        return self.tensors[name]

    def weight(self, name: str, *shape: int) -> Tensor:
        self.weights.add(name)
        return self.input(name, *shape)

    def linear(self, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
        return x @ w if bias is None else x @ w + bias

    def narrow_matmul(self, x: Tensor, w: Tensor) -> Tensor:
        """A product whose IR sums in the operands' type."""
        return x @ w

    def conv(self, x: Tensor, w: Tensor, bias: Tensor | None, stride: int, pad: int) -> Tensor:
        return F.conv2d(x, w, bias, stride, pad)

    def sum(self, x: Tensor) -> Tensor:
        return x.sum(-1)

    def gelu(self, x: Tensor, form: str = "none") -> Tensor:
        return F.gelu(x, approximate=form)

    def gated(self, gate: Tensor, value: Tensor) -> Tensor:
        return F.silu(gate) * value

    def softmax(self, x: Tensor) -> Tensor:
        return F.softmax(x, -1, dtype=torch.float32).to(x.dtype)

    def attention(self, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
        _, heads, tokens, size = map(int, q.shape)
        scores = q @ repeat_heads(k, heads).transpose(2, 3) * (1 / math.sqrt(size))
        if causal:
            places = torch.arange(tokens, device=q.device)
            scores = scores.masked_fill(places > places[:, None], -math.inf)
        return self.softmax(scores) @ repeat_heads(v, heads)

    def layer_norm(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        return F.layer_norm(x, [int(x.shape[-1])], scale, bias, EPSILON)

    def rms_norm(self, x: Tensor, scale: Tensor) -> Tensor:
        wide = x.float()
        return scale * (wide * (wide.pow(2).mean(-1, keepdim=True) + EPSILON).rsqrt()).to(x.dtype)

    def rope(self, x: Tensor, is_query: bool) -> Tensor:
        angles, half = torch.cat([rope_angles(x)] * 2, -1), int(x.shape[-1]) // 2
        turned = torch.cat([-x[..., half:], x[..., :half]], -1)
        return x * angles.cos().to(x.dtype) + turned * angles.sin().to(x.dtype)

    def top_k(self, x: Tensor, k: int) -> tuple[Tensor, Tensor]:
        values, indices = x.topk(k)
        return values, indices

    def qdq_matmul(self, x: Tensor, w: Tensor) -> Tensor:
        def snap(values: Tensor, which: int) -> Tensor:
            return torch.fake_quantize_per_tensor_affine(values, *QUANTISED[which], -128, 127)

        return snap(snap(x, 0) @ snap(w, 1), 2)


class Fused(Eager):
    """PyTorch's fused operators, where it has them."""

    def linear(self, x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
        return F.linear(x, w.T.contiguous(), bias)

    def conv(self, x: Tensor, w: Tensor, bias: Tensor | None, stride: int, pad: int) -> Tensor:
        return F.conv2d(x.contiguous(memory_format=torch.channels_last), w, bias, stride, pad)

    def softmax(self, x: Tensor) -> Tensor:
        return F.softmax(x, -1)

    def attention(self, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
        grouped = q.shape[1] != k.shape[1]
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=grouped)

    def rms_norm(self, x: Tensor, scale: Tensor) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], scale, EPSILON)
