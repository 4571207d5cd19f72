"""What Gridmark needs of an array, whichever library made it.

No library is imported here. One that the user's code has not imported has made no array.
"""

import array
import contextlib
import dataclasses
import numbers
import sys
from collections.abc import Mapping
from typing import Any

from gridmark._core import Error

# By the names that numpy and PyTorch share: the core's type, and whether it is unsigned.
TYPES = {
    "float16": ("f16", False),
    "bfloat16": ("bf16", False),
    "float32": ("f32", False),
    "float64": ("f64", False),
    "float8_e4m3fn": ("fp8", False),
    "float8_e5m2": ("fp8e5m2", False),
    "bool": ("i1", False),
    **{f"int{bits}": (f"i{bits}", False) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (f"i{bits}", True) for bits in (8, 16, 32, 64)},
}


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_torch(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def is_numpy(value: object) -> bool:
    return is_instance(value, "numpy", "ndarray")


def is_cupy(value: object) -> bool:
    return is_instance(value, "cupy", "ndarray")


def is_jax(value: object) -> bool:
    return is_instance(value, "jax", "Array")


def is_array(value: object) -> bool:
    protocols = ("__array__", "__dlpack__", "__cuda_array_interface__", "copy_to_host")
    return isinstance(value, array.array) or any(hasattr(type(value), name) for name in protocols)


def type_name(value: Any) -> str:
    return str(value.dtype).removeprefix("torch.")


def gpu_of(value: Any) -> tuple[str, int] | None:
    """The backend and the ordinal of the GPU that holds the array, if one does."""
    if is_torch(value):
        vendor = "hip" if sys.modules["torch"].version.hip else "cuda"
        return (vendor, value.device.index) if value.is_cuda else None
    with contextlib.suppress(AttributeError, BufferError):
        kind, ordinal = value.__dlpack_device__()
        # DLPack's codes of CUDA, ROCm and CUDA's managed memory.
        backend = {2: "cuda", 10: "hip", 13: "cuda"}.get(int(kind))
        return (backend, ordinal) if backend else None
    return ("cuda", 0) if hasattr(value, "__cuda_array_interface__") else None


def is_numbers(value: object) -> bool:
    """Whether it is a number, or lists of them to any depth."""
    if isinstance(value, list | tuple):
        return len(value) > 0 and all(map(is_numbers, value))
    return isinstance(value, numbers.Number)


def flatten(value: Any, name: str = "output") -> dict[str, Any]:
    """The arrays in tuples, lists, dicts and dataclasses, each under a name such as output[1]."""
    if value is None:
        return {}
    if (is_numpy(value) or is_instance(value, "numpy", "void")) and value.dtype.names:
        return flatten({field: value[field] for field in value.dtype.names}, name)
    if is_instance(value, "numpy.ma", "MaskedArray"):
        # What lies under the mask is arbitrary.
        return {name: value.filled(0)} | ({f"{name}.mask": value.mask} if value.mask.any() else {})
    if is_array(value) or (is_numbers(value) and not isinstance(value, tuple)):
        return {name: value}
    if isinstance(value, Mapping):
        prefix = "" if name == "output" else name + "."
        parts = {f"{prefix}{key}": item for key, item in value.items()}
    elif isinstance(value, list | tuple):
        parts = {f"{name}[{i}]": item for i, item in enumerate(value)}
    elif dataclasses.is_dataclass(value):
        return flatten({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, name)
    else:
        raise Error(f"'{name}' is a {type(value).__name__}, which is no array or number", "load")
    return {key: leaf for part, item in parts.items() for key, leaf in flatten(item, part).items()}


@dataclasses.dataclass
class HostArray:
    """A dense copy in the host's memory."""

    dtype: str  # Of the original. The elements may be stored in a wider one.
    stored: str
    shape: list[int]
    address: int
    owner: object

    def describe(self) -> dict[str, Any]:
        type_, unsigned = TYPES[self.stored]
        return {"type": type_, "unsigned": unsigned, "address": self.address}


def to_host(value: Any, float_type: str = "float64") -> HostArray:
    """`float_type` is the type that Python's own floats are taken to have been computed in."""
    if is_torch(value):
        return torch_to_host(value)
    if isinstance(value, array.array):
        value = value.tolist()
    if not is_array(value):
        return numbers_to_host(value, float_type)
    import numpy

    if hasattr(value, "copy_to_host"):
        value = value.copy_to_host()
    elif is_cupy(value):
        value = value.get()
    elif not hasattr(value, "__array__"):
        value = numpy.from_dlpack(value, device="cpu")
    copy = numpy.array(value, order="C")
    if copy.dtype.kind == "O" and is_numbers(items := copy.tolist()):
        return numbers_to_host(items, float_type)
    if copy.dtype.kind in "mM":  # Durations and dates.
        copy = copy.astype(numpy.int64)
    if copy.dtype.kind == "c":
        copy = numpy.stack([copy.real, copy.imag], axis=-1)
    dtype = copy.dtype.name
    try:
        if dtype not in TYPES or not copy.dtype.isnative:
            copy = copy.astype(dtype if dtype in TYPES else numpy.float64)
    except (TypeError, ValueError):
        raise Error(f"an output is an array of {copy.dtype}; return numbers", "load") from None
    return HostArray(dtype, copy.dtype.name, list(copy.shape), copy.ctypes.data, copy)


def torch_to_host(tensor: Any) -> HostArray:
    torch = sys.modules["torch"]
    tensor = tensor.detach().to_dense().resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    if type_name(tensor).startswith("float4"):  # Two in a byte, which PyTorch cannot convert.
        tensor = tensor.view(torch.uint8)
    dtype = type_name(tensor)
    copy = (tensor if dtype in TYPES else tensor.float()).contiguous().to("cpu", copy=True)
    return HostArray(dtype, type_name(copy), list(copy.shape), copy.data_ptr(), copy)


def numbers_to_host(value: Any, float_type: str) -> HostArray:
    shape = []
    items = [value]
    while items and isinstance(items[0], list | tuple):
        shape.append(len(items[0]))
        if any(not isinstance(row, list | tuple) or len(row) != shape[-1] for row in items):
            raise Error("an output is a list of rows of different lengths", "load")
        items = [item for row in items for item in row]
    is_whole = all(isinstance(item, numbers.Integral) for item in items)
    is_complex = any(
        isinstance(item, numbers.Complex) and not isinstance(item, numbers.Real) for item in items
    )
    if is_complex:
        items = [part for item in items for part in (item.real, item.imag)]
        shape.append(2)
    if is_whole:
        code, whole = ("Q", "uint64") if max(items, default=0) >= 2**63 else ("q", "int64")
        try:
            integers = array.array(code, items)
        except OverflowError:
            raise Error("an output's integers need more than 64 bits; split them", "load") from None
        return HostArray(whole, whole, shape, integers.buffer_info()[0], integers)
    copy = array.array("d", items)
    # numpy's scalars know their type.
    own = {type_name(item) for item in items if hasattr(item, "dtype")}
    dtype = next((name for name in ("float16", "float32", "float64") if name in own), float_type)
    return HostArray(dtype, "float64", shape, copy.buffer_info()[0], copy)
