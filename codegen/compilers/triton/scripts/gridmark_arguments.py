"""From a launch table's arguments to Triton's, and from those to the machine code's parameters.

Triton drops the arguments that it makes constants, spreads a descriptor over several parameters,
and adds pointers to scratch memory. Releases differ in all three, so the parameters are read from
the LLVM IR.
"""

from __future__ import annotations

import dataclasses
import math
import re
import struct
from typing import Any

# By the launch table's name: Triton's, and PyTorch's, by which the JIT knows a tensor's type.
TYPES = {
    "bool": ("i1", "bool"),
    **{f"i{bits}": (f"i{bits}", f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": (f"u{bits}", f"uint{bits}") for bits in (8, 16, 32, 64)},
    "f8e4m3": ("fp8e4nv", "float8_e4m3fn"),
    "f8e5m2": ("fp8e5", "float8_e5m2"),
    "f16": ("fp16", "float16"),
    "bf16": ("bf16", "bfloat16"),
    "f32": ("fp32", "float32"),
    "f64": ("fp64", "float64"),
}
LLVM_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
BUFFER_ADDRESS = 1 << 20  # Pretended, and aligned as a buffer is.
TMA_TF32 = 11  # CU_TENSOR_MAP_DATA_TYPE_TFLOAT32.


class RefusedError(Exception):
    """The fault is in the user's file or table, and the text says what it is."""


def bytes_of(type_name: str) -> int:
    bits = re.search(r"\d+", type_name)
    return max(int(bits[0]) // 8, 1) if bits else 1


def is_float(type_name: str) -> bool:
    return type_name.startswith(("f", "bf"))


class DataType(str):
    @property
    def itemsize(self) -> int:
        return bytes_of(self)


@dataclasses.dataclass
class Tensor:
    """As much of a tensor as the JIT and common heuristics look at."""

    kind: str
    shape: list[int]
    byte_size: int
    offset: int

    @property
    def dtype(self) -> DataType:
        return DataType("torch." + TYPES[self.kind][1])

    def data_ptr(self) -> int:
        return BUFFER_ADDRESS + self.offset

    def ptr_range(self) -> int:
        return self.byte_size

    def element_size(self) -> int:
        return bytes_of(self.kind)

    def numel(self) -> int:
        return math.prod(self.shape)


def number_of(entry: dict[str, Any]) -> Any:
    kind, size = entry["type"], bytes_of(entry["type"])
    data = (entry["bits"] % (1 << 8 * size)).to_bytes(size, "little")
    if kind.startswith("f8"):
        raise RefusedError("Triton takes no scalar of 8-bit floats")
    if is_float(kind):
        code = {"f16": "e", "f64": "d"}.get(kind, "f")
        return struct.unpack(code, b"\0\0" + data if kind == "bf16" else data)[0]
    number = int.from_bytes(data, "little", signed=kind.startswith("i"))
    return bool(number) if kind == "bool" else number


def value_of(entry: dict[str, Any]) -> Any:
    if "bits" in entry:
        return number_of(entry)
    tensor = Tensor(entry["type"], entry["shape"], entry["byte_size"], entry["offset"])
    if "descriptor" not in entry:
        return tensor
    try:
        from triton.tools.tensor_descriptor import TensorDescriptor
    except ImportError:
        raise RefusedError("a descriptor as an argument needs Triton 3.4 or later") from None
    try:
        return TensorDescriptor(
            tensor, *(entry["descriptor"][k] for k in ("shape", "strides", "box"))
        )
    except (AssertionError, ValueError) as error:
        raise RefusedError(f"Triton refuses a descriptor: {error}") from None


class Arguments:
    def __init__(self, kernel: Any, constants: dict[str, Any]) -> None:
        names = kernel.function.arg_names
        for name in constants.keys() - set(names):
            raise RefusedError(
                f"'{kernel.name}' has no parameter '{name}', only: {', '.join(names)}"
            )
        self.constants = constants
        self.values = dict(constants)
        # The table's entry for each other parameter, or a list of them for a tuple.
        self.entries: dict[str, Any] = {}
        self.guesses = ""

    @staticmethod
    def declared(kernel: Any, launch: dict[str, Any], constants: dict[str, Any]) -> Arguments:
        self = Arguments(kernel, constants)
        unset = [p for p in kernel.function.params if p.name not in {*constants, *kernel.derived}]
        if missing := [p.name for p in unset if p.is_constexpr and not p.has_default]:
            raise RefusedError(f"'{kernel.name}' needs these in 'constants': {', '.join(missing)}")
        groups: list[Any] = []
        for entry in launch["arguments"]:
            if entry.get("member_offset", 0) > 0:
                groups[-1].append(entry)
            else:
                groups.append([entry] if "member_offset" in entry else entry)
        parameters = [p for p in unset if not p.is_constexpr]
        if len(groups) != len(parameters):
            names = ", ".join(p.name for p in parameters)
            raise RefusedError(
                f"'{kernel.name}' takes {len(parameters)} arguments ({names}) besides its "
                f"constants, and is given {len(groups)}"
            )
        for i, parameter in enumerate(parameters):
            group = self.entries[parameter.name] = groups[i]
            is_tuple = isinstance(group, list)
            self.values[parameter.name] = (
                tuple(map(value_of, group)) if is_tuple else value_of(group)
            )
            annotated = parameter.annotation
            if not is_tuple and re.fullmatch(r"\*.*|(i|u|fp|bf)\d+", annotated):
                given = ("" if "bits" in group else "*") + TYPES[group["type"]][0]
                if is_float(given) > is_float(annotated) or ("*" in given) != ("*" in annotated):
                    raise RefusedError(f"'{parameter.name}' is declared {annotated}, not {given}")
        return self

    def specialize(self, function: Any, multiples: dict[str, Any]) -> None:
        """Amends what the JIT infers from the values by what the table states."""
        for name, multiple in multiples.items():
            value = self.values.get(name)
            number = value.data_ptr() if isinstance(value, Tensor) else value
            if type(number) is not int or name in self.constants:
                raise RefusedError(
                    f"'{name}' in 'specialization' is no pointer or integer argument"
                )
            if multiple not in (1, 16) or number % multiple != 0:
                raise RefusedError(
                    f"the 'specialization' of '{name}' is 1, or 16 if that divides it"
                )
        *rest, bind = function.device_caches[0]

        def amended(*args: Any, **kwargs: Any) -> Any:
            bound, inferred, options = bind(*args, **kwargs)
            for i, parameter in enumerate(function.params):
                name, (kind, key) = parameter.name, inferred[i]
                entry = self.entries.get(name)
                if name in self.constants:
                    kind, key = "constexpr", bound[name]
                elif name in multiples:
                    kind = "i32" if kind == "constexpr" else kind
                    others = key.replace("D", "") if isinstance(key, str) else ""
                    key = ("D" if multiples[name] == 16 else "") + others
                if entry is not None and not parameter.annotation_type:
                    kind = declared_kind(kind, entry)
                inferred[i] = (kind, key)
            return bound, inferred, options

        function.device_caches[0] = (*rest, amended)

    def passed_to(self, compiled: Any) -> list[dict[str, Any]]:
        passed = []
        for name, group in self.entries.items():
            kinds = compiled.src.signature[name]
            pairs = zip(group, kinds) if isinstance(group, list) else [(group, kinds)]  # noqa: B905
            passed += [entry for entry, kind in pairs if kind != "constexpr"]
        return passed

    @staticmethod
    def for_ir(launch: dict[str, Any], compiled: Any) -> list[dict[str, Any]]:
        """IR states its types, so the table must agree. Integers have no sign in it."""
        given = []
        for entry in launch["arguments"]:
            kind = entry["type"].replace("bool", "i1").replace("u", "i")
            if descriptor := entry.get("descriptor"):
                rank = len(descriptor["box"])
                given += ["descriptor", *["i32"] * rank, *["i64"] * rank]
            else:
                given.append(kind if "bits" in entry else "*" + kind)
        wanted = [
            "descriptor" if "desc" in kind.lower() else re.sub("fn$", "", kind.lower())
            for kind in compiled.src.signature.values()
        ]
        if ["*i8" if k == "*i1" else k for k in given] != [
            "*i8" if k == "*i1" else k for k in wanted
        ]:
            raise RefusedError(f"it takes ({', '.join(wanted)}), and is given ({', '.join(given)})")
        return list(launch["arguments"])


def declared_kind(inferred: Any, entry: Any) -> Any:
    """A Python number has no width, and one in the table has."""
    if isinstance(entry, list):
        return tuple(map(declared_kind, inferred, entry))
    keeps = inferred == "constexpr" or "bits" not in entry or entry["type"] == "bool"
    return inferred if keeps else TYPES[entry["type"]][0]


def parameters_of(compiled: Any) -> list[str]:
    """Their types in LLVM's words."""
    head = re.search(
        rf'^define .*?@"?{re.escape(compiled.name)}"?\((.*)', compiled.asm["llir"], re.M
    )
    assert head is not None
    text = head[1]
    while (simpler := re.sub(r"\([^()]*\)", "", text)) != text:
        text = simpler
    return [part.split()[0] for part in text.partition(")")[0].split(",") if part.strip()]


def scalar(number: Any, llvm_type: str) -> dict[str, Any]:
    kind = LLVM_FLOATS.get(llvm_type, llvm_type)
    size = bytes_of(kind)
    if is_float(kind):
        data = struct.pack({"f16": "e", "f64": "d"}.get(kind, "f"), number)[-size:]
    elif -(1 << 8 * size - 1) <= number < 1 << 8 * size:
        data = (number % (1 << 8 * size)).to_bytes(size, "little")
    else:
        raise RefusedError(f"{number} does not fit the kernel's parameter of type {kind}")
    bits = int.from_bytes(data, "little", signed=True)
    return {"buffer": 0, "scalar": {"bytes": size, "bits": bits}}


def descriptor_arguments(
    entry: dict[str, Any], layout: dict[str, Any] | None, parameters: list[str]
) -> list[dict[str, Any]]:
    """As make_tensordesc_arg in Triton's backends/nvidia/driver.py."""
    shape, strides = entry["descriptor"]["shape"], entry["descriptor"]["strides"]
    sizes = [scalar(n, "i32") for n in shape] + [scalar(n, "i64") for n in strides]
    if layout is None:
        # With no TMA it is a pointer, its sizes, and as many flags as the release has.
        spread = [entry["argument"], *(scalar(n, "i64") for n in shape + strides)]
        while parameters[len(spread)] == "i1":
            spread.append(scalar(0, "i1"))
        return spread + sizes
    if "swizzle" not in layout or layout.get("fp4_padded") or layout.get("is_im2col"):
        raise RefusedError("Gridmark cannot make this kind of descriptor")
    tensor_map = {
        "dims": shape[::-1],
        "byte_strides": [stride * layout["elem_size"] for stride in strides[-2::-1]],
        "box": layout["block_size"][::-1],
        "swizzle_bytes": (0, 32, 64, 128)[layout["swizzle"]],
        "tf32": layout["elem_type"] == TMA_TF32,
        "type": entry["element_type"],
    }
    return [{**entry["argument"], "tensor_map": tensor_map}, *sizes]


def launch_of(
    compiled: Any, declared: dict[str, Any] | None, passed: list[dict[str, Any]] | None
) -> dict[str, Any]:
    """The launch as definitions/program.h has it, and the sizes of the hidden scratch buffers."""
    metadata = compiled.metadata
    launch = {
        "kernel": compiled.name,
        "grid": [0, 0, 0],
        "block": [metadata.num_warps * metadata.target.warp_size, 1, 1],
        "shared_bytes": metadata.shared,
        "arguments": [],
    }
    if declared is None or passed is None:
        return {"launch": launch, "scratch_bytes": []}
    grid = list(declared["grid"])
    if metadata.num_ctas > 1:
        if f".reqnctapercluster {metadata.num_ctas}" not in compiled.asm.get("ptx", ""):
            raise RefusedError("with this release of Triton, only num_ctas = 1 can be launched")
        grid[0] *= metadata.num_ctas
        launch["cluster"] = metadata.num_ctas
    parameters = parameters_of(compiled)
    layouts = list(getattr(metadata, "tensordesc_meta", None) or ())
    arguments: list[dict[str, Any]] = []
    for entry in passed:
        rest = parameters[len(arguments) :]
        if "descriptor" in entry:
            arguments += descriptor_arguments(entry, layouts.pop(0) if layouts else None, rest)
        elif "bits" in entry:
            arguments.append(scalar(number_of(entry), rest[0]))
        else:
            arguments.append(entry["argument"])
    hidden = parameters[len(arguments) :]
    sizes = [getattr(metadata, f"{kind}_scratch_size", 0) or 0 for kind in ("global", "profile")]
    if len(hidden) > len(sizes) or set(hidden) - {"ptr"}:
        raise RefusedError(f"this Triton adds parameters ({', '.join(hidden)}) that are not known")
    return {
        "launch": launch | {"grid": grid, "arguments": arguments},
        "scratch_bytes": [size * math.prod(grid) for size in sizes[: len(hidden)]],
    }
