"""A launch's memory, as the entries of a launch table's `arguments`.

Of PyTorch's tensors it uses only their layout and the bytes of their storage. So it runs no
operator, and neither the program's random numbers nor its memory on the GPU are touched.
"""

from __future__ import annotations

import ctypes
import dataclasses
import math
import random
import struct
from collections.abc import Callable, Iterator
from typing import Any

ALIGNMENT = 256  # Of Gridmark's buffers. Each pointer keeps its place within it.
MAX_CONTENT_BYTES = 64 << 20
# A kernel may reach beyond the view that it is given, so a buffer is the whole storage. But a view
# into one that is larger by more than this is taken at its word.
SLACK_BYTES = 256 << 20
INTEGER_SLACK_BYTES = 64 << 10
SAMPLED_RUNS, RUN_ELEMENTS = 16, 256
MASK_MAGNITUDE = 1e30  # Larger floats stand for infinity, and say nothing of the others' range.
# Blocks pass partial results through it, so what they leave depends on their order.
INDUCTOR_WORKSPACE = "ws_ptr"

# By Triton's name: the launch table's, and the code of `struct`. Some floats have none.
TYPES = {
    "i1": ("bool", "B"),
    "u1": ("bool", "B"),
    **{f"i{8 << i}": (f"i{8 << i}", code) for i, code in enumerate("bhiq")},
    **{f"u{8 << i}": (f"u{8 << i}", code) for i, code in enumerate("BHIQ")},
    "fp8e4nv": ("f8e4m3", "B"),
    "fp8e5": ("f8e5m2", "B"),
    "fp16": ("f16", "e"),
    "bf16": ("bf16", "H"),
    "fp32": ("f32", "f"),
    "fp64": ("f64", "d"),
}


@dataclasses.dataclass
class Argument:
    name: str
    value: Any
    kind: str  # Triton's, such as "*fp16", "i32" or "tensordesc<bf16[16, 128]>".
    is_folded: bool  # It is 1, and the JIT made a constant of it.


@dataclasses.dataclass
class Use:
    reads: bool
    writes: bool
    steers: bool


def is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def is_tensor(value: Any) -> bool:
    return hasattr(value, "data_ptr")


def plain(value: Any) -> Any:
    """The tensor behind a descriptor or `triton.reinterpret`."""
    while is_descriptor(value) or type(value).__name__ == "TensorWrapper":
        value = value.base
    return value


def tensors_in(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple):
            yield from tensors_in(value)
        elif is_tensor(tensor := plain(value)) and tensor.data_ptr() != 0:
            yield tensor


def outline_of(value: Any) -> Any:
    tensor = plain(value)
    return (str(value.dtype), tuple(tensor.shape), tensor.stride(), tensor.data_ptr() % 16)


def sharing(values: list[Any]) -> tuple[int, ...]:
    """For each tensor, the first that has the same storage."""
    starts = [tensor.untyped_storage().data_ptr() for tensor in tensors_in(values)]
    return tuple(map(starts.index, starts))


def type_of(argument: Argument) -> tuple[str, str]:
    name = argument.kind.removeprefix("tensordesc<").split("[")[0].lstrip("*k")
    if name not in TYPES:
        raise ValueError(f"a launch table has no type for '{argument.name}', a {argument.kind}")
    return TYPES[name]


def is_float(type_name: str) -> bool:
    return type_name.startswith(("f", "bf"))


class Region:
    """The part of one storage that a launch may touch, and what it held before the launch."""

    def __init__(self, views: list[Any]) -> None:
        self.storage = views[0].untyped_storage()
        self.origin = self.storage.data_ptr()
        integers = [view for view in views if "float" not in str(view.dtype)]
        self.start, self.end = self.origin, self.origin + self.storage.nbytes()
        start, end = min(view.data_ptr() for view in views), max(map(end_of, views))
        slack = INTEGER_SLACK_BYTES if integers else SLACK_BYTES
        if self.storage.nbytes() > 2 * (end - start) + slack:
            self.start, self.end = max(start - start % ALIGNMENT, self.origin), end
        self.content = None
        if integers and self.end - self.start <= MAX_CONTENT_BYTES:
            self.content = self.read(self.start, self.end)
        self.samples = {id(view): self.sample(view) for view in views}

    def read(self, start: int, end: int) -> bytes:
        copy = self.storage[start - self.origin : end - self.origin].cpu()
        return ctypes.string_at(copy.data_ptr(), end - start)

    def sample(self, view: Any) -> bytes:
        """Runs of adjacent elements, from all over the view."""
        draw = random.Random(0).randrange
        width = view.element_size()
        dimensions = sorted(zip(view.stride(), view.shape))  # noqa: B905
        dimensions = [(stride, size) for stride, size in dimensions if stride > 0 and size > 1]
        run = 1
        if dimensions and dimensions[0][0] == 1:
            run = min(dimensions[0][1], RUN_ELEMENTS)
            dimensions[0] = (run, dimensions[0][1] // run)
        starts = {
            view.data_ptr() + width * sum(stride * draw(size) for stride, size in dimensions)
            for _ in range(SAMPLED_RUNS)
        }
        return b"".join(self.read(start, start + width * run) for start in sorted(starts))


def end_of(view: Any) -> int:
    last = sum((size - 1) * stride for size, stride in zip(view.shape, view.stride()))  # noqa: B905
    return int(view.data_ptr() + (last + 1) * view.element_size())


class Memory:
    """Made before the launch, which may overwrite what it reads."""

    def __init__(self, values: list[Any]) -> None:
        groups: dict[int, list[Any]] = {}
        for tensor in tensors_in(values):
            if 0 not in tensor.shape:
                groups.setdefault(tensor.untyped_storage().data_ptr(), []).append(tensor)
        self.regions = {start: Region(views) for start, views in groups.items()}
        self.files: list[str] = []
        self.warnings: list[str] = []

    def region_of(self, argument: Argument) -> Region | None:
        tensor = plain(argument.value)
        if not is_tensor(tensor) or 0 in tensor.shape:
            return None
        return self.regions.get(tensor.untyped_storage().data_ptr())

    def describe(
        self, arguments: list[Argument], uses: dict[str, Use], store: Callable[[bytes], str]
    ) -> list[str]:
        if not any(uses[a.name].writes for a in arguments if self.region_of(a)):
            raise ValueError("it writes no tensor, so there is nothing to check")
        texts = []
        for argument in arguments:
            region = self.region_of(argument)
            if region is None:
                texts.append(f"{argument.name}: {describe_value(argument)}")
                continue
            group = [other for other in arguments if self.region_of(other) is region]
            if argument is group[0]:
                text = self.describe_buffer(region, group, uses, store)
            else:
                text = f"alias {group[0].name} {type_of(argument)[0]}"
            if offset := plain(argument.value).data_ptr() - region.start:
                text += f" offset={offset}"
            texts.append(f"{argument.name}: {text}{describe_descriptor(argument)}")
        return texts

    def describe_buffer(
        self,
        region: Region,
        group: list[Argument],
        uses: dict[str, Use],
        store: Callable[[bytes], str],
    ) -> str:
        name, code = type_of(group[0])
        width = struct.calcsize(code)
        shape = [-((region.start - region.end) // width)]
        if math.prod(own := plain(group[0].value).shape) == shape[0]:
            strides = plain(group[0].value).stride()
            shape = [own[i] for i in sorted(range(len(own)), key=lambda i: -strides[i])]
        buffer = f"{name}[{','.join(map(str, shape))}]"
        read = [argument for argument in group if uses[argument.name].reads]
        writes = any(uses[argument.name].writes for argument in group)
        if not read:
            return f"out {buffer}" if writes else f"in {buffer}"
        if writes and name == "u8" and group[0].name.startswith(INDUCTOR_WORKSPACE):
            return f"scratch {buffer} range=0..0"
        buffer = f"{'inout' if writes else 'in'} {buffer}"

        indices = [a for a in read if uses[a.name].steers and not is_float(type_of(a)[0])]
        if indices and region.content is not None:
            if not any(region.content):
                return f"{buffer} range=0..0"
            self.files.append(store(region.content.ljust(math.prod(shape) * width, b"\0")))
            return f"{buffer} file={self.files[-1]}"
        if type_of(read[0])[0] != name:
            return buffer
        numbers = decode(region.samples[id(plain(read[0].value))], name, code)
        if indices:
            self.warnings.append(
                f"'{indices[0].name}' holds more than {MAX_CONTENT_BYTES >> 20} MiB of indices, "
                "so random ones of the same range take their place"
            )
            return f"{buffer} range={min(numbers)}..{max(numbers)}"
        low, high = rough_range(numbers, name, width)
        # Floats may be indices, and one beyond the largest may lie outside its table.
        are_whole = all(0 <= n < MASK_MAGNITUDE and n == int(n) for n in numbers)
        if uses[read[0].name].steers and are_whole:
            low, high = min(numbers), max(numbers)
        # Equal values, as a norm's weights start with, would hide an element taken for another.
        if low == high and is_float(name) and not uses[read[0].name].steers:
            low, high = sorted((low / 2, low))
        return f"{buffer} range={low!r}..{high!r}"


def describe_value(argument: Argument) -> str:
    value = argument.value
    if argument.is_folded:
        if type(value) is not int:
            raise ValueError(f"its argument '{argument.name}' is a constant within a tuple")
        return f"i32 {value}"
    name, _ = type_of(argument)
    if argument.kind.startswith("*"):
        if isinstance(value, int) and value != 0:
            raise ValueError(f"its argument '{argument.name}' is a bare address")
        return f"null {name}"
    return f"{name} {float(value) if is_float(name) else int(value)!r}"


def describe_descriptor(argument: Argument) -> str:
    value = argument.value
    if not is_descriptor(value):
        return ""
    if hasattr(value, "layout") or getattr(value, "padding", "zero") != "zero":
        raise ValueError(f"its descriptor '{argument.name}' has a layout or pads with NaN")
    if getattr(value, "round_f32_to_tf32", False):
        raise ValueError(f"its descriptor '{argument.name}' rounds to tf32")
    lists = {"box": value.block_shape, "shape": value.shape, "strides": value.strides}
    return "".join(f" {key}=[{','.join(map(str, sizes))}]" for key, sizes in lists.items())


def decode(data: bytes, name: str, code: str) -> list[Any]:
    numbers = [number for (number,) in struct.iter_unpack(code, data)]
    if name == "bf16":
        return [struct.unpack("f", struct.pack("I", bits << 16))[0] for bits in numbers]
    if name == "f8e5m2":
        return [struct.unpack("e", struct.pack("H", bits << 8))[0] for bits in numbers]
    if name == "f8e4m3":  # As an f16, its exponent's bias would be larger by 8.
        halves = [(bits & 0x80) << 8 | (bits & 0x7F) << 7 for bits in numbers]
        return [256 * struct.unpack("e", struct.pack("H", bits))[0] for bits in halves]
    return numbers


def rough_range(numbers: list[Any], name: str, width: int) -> tuple[Any, Any]:
    """Powers of two that keep the data's sign and scale, which a root or an exponential needs."""
    numbers = [number for number in numbers if abs(number) < MASK_MAGNITUDE]
    if not numbers:
        return -1, 1
    low, high = min(numbers), max(numbers)
    if not is_float(name):
        largest = 1 if name == "bool" else (1 << 8 * width - name.startswith("i")) - 1
        low = -(1 << (-low - 1).bit_length()) if low < 0 else min(low, 1)
        return low, min((1 << max(high, 0).bit_length()) - 1, largest)
    largest_power = {"f8e4m3": 8, "f8e5m2": 15, "f16": 15}.get(name, 127)

    def power(number: float, rounded: Callable[[float], int]) -> float:
        if number == 0:
            return 0.0
        return math.copysign(2.0 ** min(rounded(math.log2(abs(number))), largest_power), number)

    if low >= 0:
        return power(low, math.floor), power(high, math.ceil)
    if high <= 0:
        return power(low, math.ceil), power(high, math.floor)
    # Uniform values in this range are about as large as the program's.
    spread = power(math.hypot(*numbers) * math.sqrt(3 / len(numbers)), round)
    return -spread, spread
