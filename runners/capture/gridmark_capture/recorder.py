"""Writes each new launch into the folder that GRIDMARK_CAPTURE names, where `capture` collects it.

All processes of the program share the folder. Each file is written at once and whole, so a program
that crashes or is stopped leaves what it had launched.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import math
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import dataflow, tensors
from .source import SourceFile

FOLDER = Path(os.environ["GRIDMARK_CAPTURE"])
MAX_VARIANTS = int(os.environ["GRIDMARK_CAPTURE_VARIANTS"])

# Options that say nothing when they have these values, and that not every release or vendor knows.
PLAIN_OPTIONS = {
    "num_ctas": 1,
    "debug": False,
    "enable_fp_fusion": True,
    "launch_cooperative_grid": False,
    "launch_pdl": False,
    "num_consumer_groups": 0,
    "num_buffers_warp_spec": 0,
    "reg_dec_producer": 0,
    "reg_inc_consumer": 0,
}
OPTIONS_WITH_PATHS = ("extern_libs", "ir_override")

# For each launcher, by its id: itself, which keeps the id its own, and the outlines seen so far.
seen: dict[int, tuple[Any, set[Any]]] = {}
variants: dict[Any, int] = {}
noted: set[str] = set()


@dataclasses.dataclass
class Launch:
    function: Any  # A JITFunction.
    compiled: Any  # Its CompiledKernel.
    values: dict[str, Any]  # By the parameter's name. Constants may be missing.
    grid: Any
    options: dict[str, Any]
    # If so, each release of Triton is left to specialise it in its own way.
    is_specialized_by_jit: bool = False


def record(
    launcher: Any,
    name: str,
    values: dict[str, Any],
    call: Callable[[], Any],
    describe: Callable[[Any], Launch],
) -> Any:
    """Makes the call. If the launch is a new one, `describe` gets the result and it is written."""
    memory = None
    with problems_noted(name):
        memory = read_if_new(launcher, name, values)
    result = call()
    if memory is not None:
        with problems_noted(name):
            write_launch(describe(result), memory)
    return result


def read_if_new(launcher: Any, name: str, values: dict[str, Any]) -> tensors.Memory | None:
    outline = (*values, *map(outline_of, values.values()), tensors.sharing(list(values.values())))
    outlines = seen.setdefault(id(launcher), (launcher, set()))[1]
    if outline in outlines:
        return None
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        if not outlines:
            raise ValueError("it was first launched into a CUDA graph, where no data can be read")
        return None
    # A loop whose lengths grow would make a model of each step. Other constants are other code.
    constants = [p.name for p in getattr(launcher, "params", ()) if p.is_constexpr]
    code = (id(launcher), *(outline_of(values.get(key)) for key in constants))
    if variants.get(code, 0) >= MAX_VARIANTS:
        note(name, f"only its first {MAX_VARIANTS} different launches are kept (see --variants)")
        return None
    variants[code] = variants.get(code, 0) + 1
    outlines.add(outline)
    return tensors.Memory(list(values.values()))


def outline_of(value: Any) -> Any:
    """What makes two launches differ, of one argument."""
    if tensors.is_descriptor(value):
        return (
            outline_of(value.base),
            *map(tuple, (value.shape, value.strides, value.block_shape)),
        )
    if tensors.is_tensor(value):
        return tensors.outline_of(value)
    if isinstance(value, (tuple, list)):
        return tuple(map(outline_of, value))
    # A rate or a scale may change in each step, and leaves the work as it is.
    return float if isinstance(value, float) else repr(value)


@contextlib.contextmanager
def problems_noted(name: str) -> Iterator[None]:
    """Nothing that goes wrong in here may reach the program."""
    try:
        yield
    except Exception as error:
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        note(name, "not captured: " + cause)


def note(name: str, text: str) -> None:
    line = f"{name}: {text}"
    if line not in noted:
        noted.add(line)
        with contextlib.suppress(OSError):
            store("notes", "", ".txt", line.encode())


def store(folder: str, stem: str, suffix: str, content: bytes, key: bytes | None = None) -> str:
    """Writes a file that is named for its content, or for `key`, and returns its relative path."""
    name = f"{folder}/{stem}{hashlib.sha256(key or content).hexdigest()[:12]}{suffix}"
    if not (FOLDER / name).exists():
        draft = FOLDER / f"draft-{os.getpid()}-{threading.get_ident()}"
        draft.write_bytes(content)
        draft.replace(FOLDER / name)
    return name


def write_launch(launch: Launch, memory: tensors.Memory) -> None:
    grid = [int(size) for size in launch.grid]
    if 0 in grid or launch.compiled is None:
        return
    while len(grid) > 1 and grid[-1] == 1:
        grid.pop()
    name = launch.function.__name__
    file = SourceFile(launch.function)
    constants, passed = split_parameters(launch, file)
    members = [member for group in passed.values() for member in group]
    uses = dataflow.uses_of(launch.compiled.asm, [m for m in members if not m.is_folded])
    texts = iter(memory.describe(members, uses, lambda data: store("data", "", ".bin", data)))
    arguments: list[Any] = []
    for parameter, group in passed.items():
        own = [next(texts) for _ in group]
        arguments.append(own if isinstance(launch.values[parameter], tuple) else own[0])
    for warning in memory.warnings:
        note(name, warning)
    table = {
        # Inductor's names can be longer than a file's may be.
        "source": store("kernels", name[:80] + "-", ".py", file.text().encode()),
        "kernel": name,
        "grid": grid,
        "arguments": arguments,
        "constants": constants,
        "options": chosen_options(launch),
        "specialization": {} if launch.is_specialized_by_jit else specialization(launch, passed),
    }
    entry = {
        "name": name,
        "time_ns": time.time_ns(),
        "architecture": launch.compiled.metadata.target.arch,
        "table": "".join(f"{key} = {toml(value, 0)}\n" for key, value in table.items() if value),
        "files": [table["source"], *memory.files],
    }
    # Two processes that differ only in their data launch the same kernel.
    key = re.sub(r" (range|file)=[^ \"]+|f(32|64) [^ \"]+", "", str(entry["table"]))
    store("launches", "", ".json", json.dumps(entry).encode(), key.encode())


def split_parameters(
    launch: Launch, file: SourceFile
) -> tuple[dict[str, Any], dict[str, list[tensors.Argument]]]:
    """The table of constants, and the other parameters, each with its one value or its tuple's."""
    source = launch.compiled.src
    constants: dict[str, Any] = {}
    passed: dict[str, list[tensors.Argument]] = {}
    for i, parameter in enumerate(launch.function.params):
        name = parameter.name
        value = source.constants.get((i,), launch.values.get(name))
        kind = source.signature.get(name, "constexpr")
        is_folded = kind == "constexpr" or (i,) in source.constants
        folds_for_being_one = launch.is_specialized_by_jit and type(value) is int
        if parameter.is_constexpr or (is_folded and not folds_for_being_one):
            constants[name] = constant(value, file)
        elif isinstance(kind, tuple):
            if hasattr(value, "_fields") or any(isinstance(k, tuple) for k in kind):
                raise ValueError(f"its argument '{name}' is a named or a nested tuple")
            passed[name] = [
                tensors.Argument(f"{name}_{j}", value[j], k, k == "constexpr")
                for j, k in enumerate(kind)
            ]
        else:
            passed[name] = [tensors.Argument(name, value, kind, is_folded)]
    return constants, passed


def constant(value: Any, file: SourceFile) -> Any:
    if type(value).__name__ == "constexpr":
        value = value.value
    if type(value) in (bool, float, str) or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    return {"python": file.expression(value)}


def chosen_options(launch: Launch) -> dict[str, Any]:
    options = {"debug": launch.compiled.metadata.debug, **launch.options}
    return {
        key: value
        for key, value in sorted(options.items())
        if type(value) in (bool, int, float, str)
        and value != PLAIN_OPTIONS.get(key)
        and key not in OPTIONS_WITH_PATHS
        and hasattr(launch.compiled.metadata, key)
    }


def specialization(launch: Launch, passed: dict[str, list[tensors.Argument]]) -> dict[str, int]:
    """Where the compiler was told less than the JIT would see in the arguments."""
    told = launch.compiled.src.attrs
    table = {}
    for name, (argument, *others) in passed.items():
        value = argument.value
        number = value.data_ptr() if tensors.is_tensor(value) else value
        if others or type(number) is not int or argument.kind.startswith(("fp", "bf")):
            continue
        attributes = dict(told.get((launch.function.arg_names.index(name),), ()))
        if "tt.divisibility" not in attributes and (number % 16 == 0 or number == 1):
            table[name] = 1
    return table


def toml(value: Any, depth: int = 1) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_key(k)} = {toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        if depth == 0 and not isinstance(value[0], int):
            return "[\n" + "".join(f"  {toml(item)},\n" for item in value) + "]"
        return "[" + ", ".join(map(toml, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_key(key: str) -> str:
    return key if key.isascii() else toml(key)
