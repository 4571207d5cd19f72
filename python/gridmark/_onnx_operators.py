"""ONNX's operators in PyTorch. Each takes its node and its inputs. None waits for the GPU."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gridmark._core import Error


@dataclasses.dataclass(eq=False)
class Node:
    op: str
    inputs: list[str]  # "" for one that is left out.
    outputs: list[str]
    attributes: dict[str, Any]
    opset: int
    device: torch.device
    shape: list[int] = dataclasses.field(default_factory=list)  # Of its first output.

    def get(self, key: str, default: Any = None) -> Any:
        return self.attributes.get(key, default)

    def require(self, key: str, *values: Any) -> None:
        """The first of `values` is the attribute's default."""
        if self.get(key, values[0]) not in values:
            raise Error(f"the baseline has no {self.op} with {key} = {self.get(key)}")


REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "ReduceMean": torch.mean,
    "ReduceSum": torch.sum,
    "ReduceMax": torch.amax,
    "ReduceMin": torch.amin,
    "ReduceLogSumExp": torch.logsumexp,
    "ReduceL2": lambda x, axes, keep: torch.linalg.vector_norm(x, 2, axes, keep),
}
# The inputs that must be constant, by position. They become attributes, as in older opsets.
LISTS = {
    "Clip": {1: "min", 2: "max"},
    "ConstantOfShape": {0: "shape"},
    "CumSum": {1: "axis"},
    "Expand": {1: "shape"},
    "Pad": {1: "pads", 2: "value", 3: "axes"},
    "Range": {1: "limit", 2: "delta"},
    "Reshape": {1: "shape"},
    "Resize": {1: "roi", 2: "scales", 3: "sizes"},
    "Slice": {1: "starts", 2: "ends", 3: "axes", 4: "steps"},
    "Split": {1: "split"},
    "Tile": {1: "repeats"},
    "TopK": {1: "k"},
    "Trilu": {1: "k"},
    **{op: {1: "axes"} for op in ("Squeeze", "Unsqueeze", *REDUCTIONS)},
}
# Operators without attributes, by PyTorch's name.
PLAIN = {
    **{op: op.lower() for op in ("Abs", "Add", "Ceil", "Cos", "Erf", "Exp", "Floor", "IsNaN")},
    **{op: op.lower() for op in ("Log", "MatMul", "Mul", "Neg", "Reciprocal", "Relu", "Round")},
    **{op: op.lower() for op in ("Sigmoid", "Sign", "Sin", "Sqrt", "Sub", "Tan", "Tanh", "Where")},
    **{op: f"logical_{op.lower()}" for op in ("And", "Not", "Or", "Xor")},
    **{"Equal": "eq", "Greater": "gt", "GreaterOrEqual": "ge", "Less": "lt", "LessOrEqual": "le"},
}


def window(node: Node, x: Tensor, sizes: list[int], fill: float) -> tuple[Tensor, list[int]]:
    """Pads `x` where the operator cannot. Returns the padding that is left to the operator."""
    rank = len(sizes)
    pads = node.get("pads", [0] * 2 * rank)
    begins, ends = pads[:rank], pads[rank:]
    if (mode := node.get("auto_pad", "")).startswith("SAME"):
        steps = zip(node.get("strides", [1] * rank), node.get("dilations", [1] * rank), strict=True)
        totals = [
            max((length - 1) // stride * stride + (size - 1) * dilation + 1 - length, 0)
            for length, size, (stride, dilation) in zip(x.shape[2:], sizes, steps, strict=True)
        ]
        begins = [(total + (mode == "SAME_LOWER")) // 2 for total in totals]
        ends = [total - begin for total, begin in zip(totals, begins, strict=True)]
    # PyTorch pools with padding of at most half a window.
    fits = node.op == "Conv" or all(
        2 * pad <= size for pad, size in zip(begins, sizes, strict=True)
    )
    if begins == ends and fits:
        return x, begins
    pairs = [pad for i in reversed(range(rank)) for pad in (begins[i], ends[i])]
    return F.pad(x, pairs, value=fill), [0] * rank


def conv(node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Any:
    x, pads = window(node, x, list(weights.shape[2:]), 0)
    return getattr(F, f"conv{x.ndim - 2}d")(
        x,
        weights,
        bias,
        node.get("strides", 1),
        pads,
        node.get("dilations", 1),
        node.get("group", 1),
    )


def conv_transpose(node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Any:
    node.require("auto_pad", "NOTSET")
    node.require("output_shape", None)
    rank = x.ndim - 2
    pads = node.get("pads", [0] * 2 * rank)[:rank]
    node.require("pads", pads * 2)
    rest = (node.get("output_padding", 0), node.get("group", 1), node.get("dilations", 1))
    return getattr(F, f"conv_transpose{rank}d")(
        x, weights, bias, node.get("strides", 1), pads, *rest
    )


def pool(node: Node, x: Tensor) -> Any:
    sizes, ceil = node.get("kernel_shape"), bool(node.get("ceil_mode"))
    strides = node.get("strides", [1] * len(sizes))
    if node.op == "MaxPool":
        x, pads = window(node, x, sizes, -math.inf)
        dilations = node.get("dilations", 1)
        return getattr(F, f"max_pool{len(sizes)}d")(x, sizes, strides, pads, dilations, ceil)
    average, counts_pads = getattr(F, f"avg_pool{len(sizes)}d"), bool(node.get("count_include_pad"))
    padded, pads = window(node, x, sizes, 0)
    result = average(padded, sizes, strides, pads, ceil, counts_pads)
    if padded is x or counts_pads:
        return result
    return result / average(window(node, torch.ones_like(x), sizes, 0)[0], sizes, strides, 0, ceil)


def gemm(node: Node, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
    a, b = a.T if node.get("transA") else a, b.T if node.get("transB") else b
    alpha = node.get("alpha", 1.0)
    if c is None:
        return a @ b if alpha == 1 else a @ b * alpha
    return torch.addmm(c, a, b, alpha=alpha, beta=node.get("beta", 1.0))


def attention(node: Node, q: Tensor, keys: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    # The fused kernels take four dimensions, of which the last is dense.
    operands = [x if x.stride(-1) == 1 else x.contiguous() for x in (q, keys.mT, v)]
    operands = [x.to(v.dtype)[(None,) * (4 - x.ndim)] for x in operands]
    if mask is not None:
        mask = mask.to(v.dtype)[(None,) * (4 - mask.ndim)]
    result = F.scaled_dot_product_attention(*operands, mask, scale=node.get("scale"))
    return result if len(node.shape) == 4 else result[0]


def softmax(node: Node, x: Tensor) -> Tensor:
    function = torch.softmax if node.op == "Softmax" else torch.log_softmax
    if node.opset >= 13:
        return function(x, node.get("axis", -1))
    return function(x.flatten(node.get("axis", 1)), -1).reshape(x.shape)


def layer_norm(node: Node, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Any:
    shape, epsilon = x.shape[node.get("axis", -1) :], node.get("epsilon", 1e-5)
    if node.op != "LayerNormalization":
        return F.rms_norm(x, shape, scale.expand(shape), epsilon)
    bias = bias if bias is None else bias.expand(shape)
    # With the mean and the inverse deviation, which a training graph uses.
    return torch.native_layer_norm(x, shape, scale.expand(shape), bias, epsilon)


def reduce(node: Node, x: Tensor) -> Tensor:
    if not node.get("axes") and node.get("noop_with_empty_axes"):
        return x
    axes = node.get("axes") or list(range(x.ndim))
    return REDUCTIONS[node.op](x, axes, bool(node.get("keepdims", 1))).to(x.dtype)


def reshape(node: Node, x: Tensor) -> Tensor:
    keeps = not node.get("allowzero")
    return x.reshape(
        [x.shape[i] if n == 0 and keeps else n for i, n in enumerate(node.get("shape"))]
    )


def unsqueeze(node: Node, x: Tensor) -> Tensor:
    axes = node.get("axes")
    axes = axes if isinstance(axes, list) else [axes]
    for axis in sorted([axis % (x.ndim + len(axes)) for axis in axes]):
        x = x.unsqueeze(axis)
    return x


def slice_(node: Node, x: Tensor) -> Tensor:
    starts, ends = node.get("starts"), node.get("ends")
    axes, steps = node.get("axes", range(len(starts))), node.get("steps", [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        length = x.shape[axis]
        start, end, step = slice(start, end, step).indices(length)
        if step < 0:
            x, start, end, step = x.flip(axis), length - 1 - start, length - 1 - end, -step
        x = x[(slice(None),) * (axis % x.ndim) + (slice(start, end, step),)]
    return x


def split(node: Node, x: Tensor) -> Any:
    axis = node.get("axis", 0)
    return x.split(node.get("split") or -(-x.shape[axis] // len(node.outputs)), axis)


def gather(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    # Indexing with a scalar would read it on the host.
    axis = node.get("axis", 0) % x.ndim
    taken = x[(slice(None),) * axis + (indices.reshape(-1),)]
    return taken.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


def gather_nd(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    node.require("batch_dims", 0)
    return x[indices.unbind(-1)]


def scatter(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    node.require("reduction", "none", "add")
    adds, axis = node.get("reduction") == "add", node.get("axis", 0)
    if node.op == "ScatterND":
        return x.index_put(indices.unbind(-1), updates, adds)
    return (x.scatter_add if adds else x.scatter)(axis, indices.long() % x.shape[axis], updates)


def pad(node: Node, x: Tensor) -> Tensor:
    axes, pads = [axis % x.ndim for axis in node.get("axes", range(x.ndim))], node.get("pads")
    ends = {axis: (pads[i], pads[len(axes) + i]) for i, axis in enumerate(axes)}
    pairs = [size for axis in reversed(range(x.ndim)) for size in ends.get(axis, (0, 0))]
    if (mode := node.get("mode", "constant")) == "constant":
        value = node.get("value", 0)
        return F.pad(x, pairs, value=value[0] if isinstance(value, list) else value)
    return F.pad(x, pairs[:-4], {"edge": "replicate", "wrap": "circular"}.get(mode, mode))


def resize(node: Node, x: Tensor) -> Any:
    node.require("axes", None)
    mode, key = node.get("mode", "nearest"), "coordinate_transformation_mode"
    sizes, scales = node.get("sizes"), node.get("scales")
    target = {"size": sizes[2:]} if sizes else {"scale_factor": scales[2:]}
    if mode == "nearest":
        floors = node.get(key) == "asymmetric" and node.get("nearest_mode") == "floor"
        return F.interpolate(x, **target, mode="nearest" if floors else "nearest-exact")
    node.require(key, "half_pixel", "pytorch_half_pixel", "align_corners")
    mode = ("", "bi", "tri")[x.ndim - 3] + mode
    return F.interpolate(x, **target, mode=mode, align_corners=node.get(key) == "align_corners")


def clip(node: Node, x: Tensor) -> Tensor:
    low, high = node.get("min"), node.get("max")
    return x if low is None and high is None else x.clamp(low, high)


def cumulative_sum(node: Node, x: Tensor) -> Tensor:
    node.require("exclusive", 0)
    node.require("reverse", 0)
    return x.cumsum(node.get("axis"), dtype=x.dtype)


def argmax(node: Node, x: Tensor) -> Tensor:
    node.require("select_last_index", 0)
    return x.argmax(node.get("axis", 0), bool(node.get("keepdims", 1)))


def constant(node: Node) -> Tensor:
    (value,) = node.attributes.values()
    return torch.as_tensor(value, device=node.device)


def constant_of_shape(node: Node) -> Any:
    value = node.get("value", torch.zeros(1, device=node.device))
    return value.reshape([]).expand(node.get("shape")).contiguous()


def plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda node, *inputs: function(*inputs)


def folded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda node, *inputs: functools.reduce(function, inputs)


OPERATORS: dict[str, Callable[..., Any]] = {
    **{op: plain(getattr(torch, name)) for op, name in PLAIN.items()},
    **dict.fromkeys(REDUCTIONS, reduce),
    **dict.fromkeys(("Softmax", "LogSoftmax"), softmax),
    **dict.fromkeys(("MaxPool", "AveragePool"), pool),
    **dict.fromkeys(("ScatterND", "ScatterElements"), scatter),
    **dict.fromkeys(("Identity", "Dropout"), lambda n, x, *rest: x),
    **dict.fromkeys(
        ("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), layer_norm
    ),
    "ArgMax": argmax,
    "BatchNormalization": lambda n, x, scale, bias, mean, variance: F.batch_norm(
        x, mean, variance, scale, bias, eps=n.get("epsilon", 1e-5)
    ),
    "Cast": lambda n, x: x.to(n.get("to")),
    "CastLike": lambda n, x, like: x.to(like.dtype),
    "Clip": clip,
    "Concat": lambda n, *parts: torch.cat(parts, n.get("axis")),
    "Constant": constant,
    "ConstantOfShape": constant_of_shape,
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "CumSum": cumulative_sum,
    "Div": lambda n, x, y: x.div(y, rounding_mode=None if x.is_floating_point() else "trunc"),
    "Einsum": lambda n, *operands: torch.einsum(n.get("equation"), *operands),
    "Elu": lambda n, x: F.elu(x, n.get("alpha", 1.0)),
    "Expand": lambda n, x: x.expand(torch.broadcast_shapes(x.shape, n.get("shape"))),
    "Flatten": lambda n, x: x.reshape(math.prod(x.shape[: n.get("axis", 1)]), -1),
    "Gather": gather,
    "GatherElements": lambda n, x, i: x.gather(
        n.get("axis", 0), i.long() % x.shape[n.get("axis", 0)]
    ),
    "GatherND": gather_nd,
    "Gelu": lambda n, x: F.gelu(x, approximate=n.get("approximate", "none")),
    "Gemm": gemm,
    "GlobalAveragePool": lambda n, x: x.mean(list(range(2, x.ndim)), True),
    "GlobalMaxPool": lambda n, x: x.amax(list(range(2, x.ndim)), True),
    "GroupNormalization": lambda n, x, scale, bias: F.group_norm(
        x, n.get("num_groups"), scale, bias, n.get("epsilon", 1e-5)
    ),
    "HardSigmoid": lambda n, x: (x * n.get("alpha", 0.2) + n.get("beta", 0.5)).clamp(0, 1),
    "HardSwish": plain(F.hardswish),
    "InstanceNormalization": lambda n, x, scale, bias: F.group_norm(
        x, x.shape[1], scale, bias, n.get("epsilon", 1e-5)
    ),
    "LRN": lambda n, x: F.local_response_norm(
        x, n.get("size"), n.get("alpha", 1e-4), n.get("beta", 0.75), n.get("bias", 1.0)
    ),
    "LeakyRelu": lambda n, x: F.leaky_relu(x, n.get("alpha", 0.01)),
    "Max": folded(torch.maximum),
    "Min": folded(torch.minimum),
    "Mod": lambda n, x, y: x.fmod(y) if n.get("fmod") else x.remainder(y),
    "PRelu": lambda n, x, slope: torch.where(x < 0, x * slope, x),
    "Pad": pad,
    "Pow": lambda n, x, y: x.pow(y).to(x.dtype),
    "Range": lambda n, start: torch.arange(start.item(), n.get("limit"), n.get("delta")).to(start),
    "Reshape": reshape,
    "Resize": resize,
    "Shape": lambda n, x: torch.tensor(
        x.shape[n.get("start") : n.get("end")], dtype=torch.long, device=n.device
    ),
    "Size": lambda n, x: torch.tensor(x.numel(), device=n.device),
    "Slice": slice_,
    "Softplus": plain(F.softplus),
    "Split": split,
    "Squeeze": lambda n, x: x.squeeze() if n.get("axes") is None else x.squeeze(n.get("axes")),
    "Sum": folded(torch.add),
    "Tile": lambda n, x: x.repeat(n.get("repeats")),
    "TopK": lambda n, x: x.topk(n.get("k")[0], n.get("axis", -1), bool(n.get("largest", 1))),
    "Transpose": lambda n, x: x.permute(n.get("perm") or list(reversed(range(x.ndim)))),
    "Trilu": lambda n, x: (x.triu if n.get("upper", 1) else x.tril)(n.get("k", 0)),
    "Unsqueeze": unsqueeze,
    "com.microsoft.Gelu": plain(F.gelu),
    # What _onnx_fusions.py makes.
    "gridmark.Attention": attention,
    "gridmark.Linear": lambda n, x, weights, bias: F.linear(x, weights.T, bias),
    "gridmark.Silu": plain(F.silu),
}
