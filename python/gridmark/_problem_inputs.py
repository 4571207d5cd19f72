"""Random inputs for a problem, from the distributions that its benchmark uses."""

import math
import re
from typing import Any

import torch

from gridmark._core import Error

# The magnitudes of the 4-bit float e2m1 are 0, 0.5, 1, 1.5, 2, 3, 4 and 6. These lie between them.
FP4_STEPS = [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5]
# The ranges of the decays of state-space models, by the input's name.
DECAYS = {"A": (-1, -0.001), "A_log": (-5, -1), "A_cumsum": (-0.1, 0), "g": (-5, 0)}


def torch_type(name: str) -> torch.dtype:
    dtype = getattr(torch, "float4_e2m1fn_x2" if name == "float4_e2m1" else name, None)
    if not isinstance(dtype, torch.dtype):
        raise Error(f"PyTorch {torch.__version__} has no type '{name}'", "load")
    return dtype


def plain_values(shape: list[int], dtype: torch.dtype, device: str) -> torch.Tensor:
    if not dtype.is_floating_point:
        low, high = {torch.bool: (0, 2), torch.uint8: (0, 256), torch.int8: (-128, 128)}.get(
            dtype, (-1024, 1024)
        )
        return torch.randint(low, high, shape, device=device).to(dtype)
    if dtype.itemsize > 1:
        return torch.randn(shape, dtype=dtype, device=device)
    normal = torch.randn(shape, device=device)
    if "float4" not in str(dtype):
        return normal.clamp(-2, 2).to(dtype)
    codes = torch.bucketize(normal.abs(), torch.tensor(FP4_STEPS, device=device)) + 8 * (normal < 0)
    return (codes[..., 0::2] | codes[..., 1::2] << 4).to(torch.uint8).view(dtype)


def values_by_name(name: str, about: str, normal: torch.Tensor) -> torch.Tensor:
    """SOL-ExecBench tells from a float input's name and description what it plausibly holds."""

    def is_named(pattern: str) -> bool:
        return re.fullmatch(pattern, name) is not None

    shape = normal.shape
    if is_named(r".*norm\d*_weight"):
        return torch.ones_like(normal)
    if is_named(r".*norm\d*_bias"):
        return torch.zeros_like(normal)
    is_causal = is_named("(attention|causal)_mask") or (
        "attention mask" in about and "causal" in about
    )
    if is_causal and len(shape) > 1 and shape[-1] == shape[-2]:
        return torch.full_like(normal, torch.finfo(normal.dtype).min).triu(1)
    is_binary = re.search(r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked", about)
    if is_named("(x|text|aspect_ratio|drop|attention)_mask") or (is_named(".*_mask") and is_binary):
        return (normal > 0).to(normal.dtype)
    if is_named("(cos|sin)(_cached)?|rope_(cos|sin)"):
        angles = normal.clamp(-math.pi, math.pi)
        return angles.cos() if "cos" in name else angles.sin()
    if is_named(r"(.*_)?(r?std|var|variance)\d*"):
        return normal.abs() + 0.1
    if name in DECAYS:
        decays = normal.uniform_(*DECAYS[name])
        return decays.cumsum(-1) if name == "A_cumsum" else decays
    if is_named("(attn|attention|routing)_weights") or ("softmax" in about and "output" in about):
        return normal.softmax(-1)
    if len(shape) > 1 and is_named(r"(weight|.*_(weights?|projs?|weight_matrix))\d*"):
        return normal / math.sqrt(shape[-1])
    return normal


def random_input(
    name: str, declared: dict[str, Any], shape: list[int] | None, device: str, by_name: bool
) -> Any:
    dtype = torch_type(declared["dtype"])
    values = plain_values(shape or [], dtype, device)
    if shape is None:
        return values.item()
    if by_name and dtype.is_floating_point and dtype.itemsize > 1:
        return values_by_name(name, (declared.get("description") or "").lower(), values)
    return values
