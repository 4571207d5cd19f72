"""Builds and loads a problem's solution: Python, or C++ and CUDA bound by PyTorch or TVM FFI."""

import functools
import importlib
import inspect
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gridmark._core import Error
from gridmark._function import import_file

COMPILED = (".cu", ".cpp", ".cc", ".cxx", ".c")


def write_source(folder: Path, name: str, content: str) -> Path:
    path = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise Error(f"the source '{name}' does not stay inside the solution's folder", "load")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    return path


def build_with_torch(folder: Path, files: list[str], spec: dict[str, Any]) -> Any:
    from torch.utils import cpp_extension

    options = spec.get("compile_options")
    has_cuda = any(file.endswith(".cu") for file in files)
    # SOL-ExecBench's defaults for the keys that a table of options leaves out.
    defaults = {"cuda_cflags": ["-O3", "--use_fast_math"], "ld_flags": ["-lcuda"] * has_cuda}
    options = {} if options is None else defaults | options
    cutlass = Path(os.environ.get("CUTLASS_DIR", "/usr/local/cutlass"))
    includes = [folder, cutlass / "include", cutlass / "tools/util/include"]
    return cpp_extension.load(
        "solution",
        files,
        extra_cflags=options.get("cflags"),
        extra_cuda_cflags=options.get("cuda_cflags"),
        extra_ldflags=options.get("ld_flags"),
        extra_include_paths=list(map(str, includes)),
        build_directory=str(folder),
        with_cuda=True if has_cuda or spec.get("language") == "cuda" else None,
    )


def build_with_tvm_ffi(folder: Path, files: list[str]) -> Any:
    import tvm_ffi.cpp

    cuda_files = [file for file in files if file.endswith(".cu")]
    library = tvm_ffi.cpp.build(
        "solution",
        cpp_files=[file for file in files if file not in cuda_files],
        cuda_files=cuda_files,
        extra_include_paths=[str(folder)],
        extra_ldflags=["-lcuda", "-lcublas"] if cuda_files else [],
        build_directory=str(folder),
    )
    return tvm_ffi.load_module(library)


@functools.cache
def load_entry(text: bytes, folder: Path) -> Callable[..., Any]:
    solution = json.loads(text)
    spec = solution["spec"]
    paths = [write_source(folder, one["path"], one["content"]) for one in solution["sources"]]
    file, _, symbol = spec.get("entry_point", "").partition("::")
    if folder / file not in paths:
        raise Error(f"the entry point '{file}' is not among the solution's sources", "load")
    compiled = [str(path) for path in paths if path.suffix in COMPILED]
    if not file.endswith(".py"):
        # FlashInfer-Bench, whose solutions have one `language`, binds with TVM FFI by default.
        binding = spec.get("binding") or ("tvm-ffi" if "language" in spec else "torch")
        is_torch = binding == "torch"
        module = (
            build_with_torch(folder, compiled, spec)
            if is_torch
            else build_with_tvm_ffi(folder, compiled)
        )
    elif len(paths) == 1:
        module = import_file(folder / file)
    else:
        # Its files may import each other by their own names, or as parts of a package.
        sys.path += [str(folder), str(folder.parent)]
        module = importlib.import_module(".".join([folder.name, *Path(file).with_suffix("").parts]))
    function: Callable[..., Any] = getattr(module, symbol or "run")
    return function


def load_solution(path: Path, folder: Path, inputs: int) -> tuple[Callable[..., Any], bool]:
    """Gives its entry point, and whether that takes the outputs after the inputs."""
    text = path.read_bytes()
    function, spec = load_entry(text, folder), json.loads(text)["spec"]
    if not spec.get("is_plain_file"):
        return function, spec.get("destination_passing_style", True)
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD]
    return function, len(required) > inputs
