"""Compiles Triton kernels with no GPU, by whichever release from 3.3 this Python has.

Usage: gridmark_compile.py [FOLDER_OF_PACKAGES] REQUEST.json | --where

compile_with_triton.cc writes the request, and reads result.json and the binaries beside it.
--where prints the release and its folder, or what is wrong.

Python kernels go through the release's own JIT, as a warm-up on a pretended device. So they are
specialised as they would be in a program.
"""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import json
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

from gridmark_arguments import Arguments, RefusedError, launch_of
from gridmark_guess import guess_arguments
from gridmark_relay import Relay
from gridmark_retune import autotuner_configs, fitted_grid
from gridmark_source import Kernel, Source

OLDEST_RELEASE = (3, 3)


def where() -> str:
    """Without importing Triton, which takes ten times as long."""
    spec = importlib.util.find_spec("triton")
    if spec is None or spec.origin is None:
        return "it has no Triton; pip install triton, or name another Python in GRIDMARK_PYTHON"
    found = re.search(r"""__version__ = ['"](.*?)['"]""", Path(spec.origin).read_text())
    version = found[1] if found else "of unknown version"
    if found and tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_RELEASE:
        return f"it has Triton {version}, and Gridmark needs 3.3 or later"
    return f"Triton {version}\n{Path(spec.origin).parent}"


class Driver:
    """Answers what the JIT asks of a device."""

    def __init__(self, name: str) -> None:
        from triton.backends.compiler import GPUTarget

        if name.startswith("gfx"):
            self.target = GPUTarget("hip", name, 64 if name.startswith(("gfx8", "gfx9")) else 32)
        else:
            self.target = GPUTarget("cuda", int(re.findall(r"\d+", name)[0]), 32)

    def get_current_target(self) -> Any:
        return self.target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_benchmarker(self) -> None:
        return None


class Job:
    def __init__(self, request: dict[str, Any], folder: Path) -> None:
        # Gridmark has a cache of its own, and records how long a real compilation takes.
        os.environ["TRITON_CACHE_DIR"] = str(folder / "stages")
        for name in ("TRITON_INTERPRET", "TRITON_STORE_BINARY_ONLY", "TRITON_CACHE_MANAGER"):
            os.environ.pop(name, None)
        if "linker" in request:
            os.environ.setdefault("TRITON_HIP_LLD_PATH", request["linker"])
        if ptxas := request["ptxas"]:
            os.environ["TRITON_PTXAS_PATH"] = os.environ["TRITON_PTXAS_BLACKWELL_PATH"] = ptxas[0]
            if ptxas[1:]:
                os.environ["PTXAS_OPTIONS"] = " ".join(ptxas[1:])
        import triton

        sys.dont_write_bytecode = True
        # With an empty cache, there is no call to hash Triton's library, of up to a gigabyte.
        for name in ("triton.runtime.cache", "triton.compiler.compiler"):
            if hasattr(sys.modules[name], "triton_key"):
                vars(sys.modules[name])["triton_key"] = lambda: "gridmark"
        self.driver = Driver(request["target"])
        triton.runtime.driver.set_active(self.driver)
        if "relay" in request:
            Relay(request["relay"], triton, self.driver.target)
        self.triton, self.request, self.folder = triton, request, folder
        self.path = Path(request["source"])
        self.kernels: list[dict[str, Any]] = []
        self.warnings: list[str] = []
        # Values that replace those of the table and the flags. experiments/retune sets them.
        self.retuned: dict[str, Any] = request["options"].pop("retuned", {})
        self.configs: list[dict[str, Any]] = []
        self.seconds = self.cpu_seconds = 0.0

    def run(self) -> dict[str, Any]:
        if self.path.suffix.lower() == ".py":
            self.compile_python()
        else:
            self.compile_ir()
        return {
            "kernels": self.kernels,
            "configs": self.configs,
            "warnings": list(dict.fromkeys(self.warnings)),
            "wall_time_ns": int(self.seconds * 1e9),
            "cpu_time_ns": int(self.cpu_seconds * 1e9),
        }

    def chosen(self, kernels: list[str], all_functions: list[str]) -> list[str]:
        name = self.request["kernel"]
        if name and name not in all_functions:
            raise RefusedError(f"it has no kernel '{name}', only: {', '.join(kernels) or 'none'}")
        if not name and not kernels:
            raise RefusedError("it has no Triton kernel")
        if not name and len(kernels) > 1 and self.request["launch"]:
            raise RefusedError(f"'kernel' must name one of: {', '.join(kernels)}")
        return [name] if name else kernels

    def known_options(self, options: dict[str, Any]) -> dict[str, Any]:
        backend = self.triton.compiler.make_backend(self.driver.target)
        known = vars(backend.parse_options({}))
        for name in options.keys() - known.keys():
            self.warnings.append(
                f"Triton {self.triton.__version__} has no option '{name}' for "
                f"{self.request['target']}, so it is not used"
            )
        return {name: value for name, value in options.items() if name in known}

    def timed(self, work: Any, *args: Any, **kwargs: Any) -> Any:
        start, used = time.perf_counter(), sum(os.times()[:4])
        compiled = work(*args, **kwargs)
        self.seconds += time.perf_counter() - start
        self.cpu_seconds += sum(os.times()[:4]) - used
        return compiled

    def compile_python(self) -> None:
        outer = Source(self.path)
        sources = [outer, *outer.embedded(self.folder)]
        homes = {name: source for source in sources for name in source.definitions}
        kernels = [name for source in sources for name in source.kernels()]
        if not kernels and not self.request["kernel"] and not self.request["launch"]:
            # A folder of kernels also has files of helpers, and those of other compilers.
            if "jit" in ast.unparse(outer.script.tree):
                self.warnings.append("the file defines no Triton kernel")
                return
            raise RefusedError(
                f"it has no Triton kernel; to time a function, write {self.path.name}:FUNCTION"
            )
        errors = []
        for name in self.chosen(kernels, list(homes)):
            try:
                self.compile_function(homes[name], name)
            except Exception as error:
                errors.append(error)
                # One kernel whose types cannot be guessed does not hide the file's others.
                first, *rest = str(error).split("\n")
                causes = [line for line in rest if line.startswith("before that, ")]
                self.warnings.append(f"'{name}' is left out: " + "; ".join([first, *causes]))
        if not self.kernels:
            raise errors[0]

    def compile_function(self, source: Source, name: str) -> None:
        kernel = source.load(name)
        lost = [warning.replace("\n", "; ") for warning in source.lost_tuning(name)]
        self.warnings += lost
        constants = {k: source.value_of(v) for k, v in self.request["constants"].items()}
        options = dict(self.request["options"])
        kernel.fill_from_autotuner(constants, options, self.warnings)
        if launch := self.request["launch"]:
            self.configs = autotuner_configs(kernel)
            self.retune(kernel, source, constants, options)
            try:
                arguments = Arguments.declared(kernel, launch, constants)
            except RefusedError as error:
                raise RefusedError("\n".join([str(error), *lost])) from None
        else:
            arguments = guess_arguments(kernel, constants, source)
        arguments.specialize(kernel.function, self.request["specialization"])
        options = self.known_options(options)
        try:
            compiled = self.timed(kernel.warm_up, arguments.values, options)
        except (self.triton.CompilationError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and not arguments.guesses:
                raise
            cause = source.explain(error)
            if arguments.guesses:
                if re.search("'tensor' object has no attribute '(load|store)'", cause):
                    cause += "; a descriptor is an argument with box="
                cause = f"give '{name}' a launch, as the guess {arguments.guesses} fails: {cause}"
            raise RefusedError(cause) from None
        if arguments.guesses:
            self.warnings.append(f"'{name}' has no launch, so it got {arguments.guesses}")
            if source.multiplies(name) and "tt.dot" not in compiled.asm.get("ttir", "tt.dot"):
                self.warnings.append(
                    f"with that guess '{name}' never reaches its dot; give it a launch"
                )
        self.add(compiled, arguments.passed_to(compiled) if launch else None)

    def retune(
        self, kernel: Kernel, source: Source, constants: dict[str, Any], options: dict[str, Any]
    ) -> None:
        parameters = [p for p in kernel.function.params if p.is_constexpr]
        new = {p.name: self.retuned[p.name] for p in parameters if p.name in self.retuned}
        if new:
            old = {p.name: p.default for p in parameters if p.has_default} | constants
            launch = self.request["launch"]
            launch["grid"] = fitted_grid(launch["grid"], source.definitions[kernel.name], old, new)
        constants.update(new)
        options.update({key: value for key, value in self.retuned.items() if key not in new})

    def compile_ir(self) -> None:
        if self.request["constants"] or self.request["specialization"]:
            raise RefusedError("IR is specialised already, and takes no such table or constants")
        text = self.path.read_text(encoding="utf-8-sig")
        target = self.driver.target
        stated = re.search(r'ttg\.target"? = "(\w+:\w+)', text)
        if stated and stated[1] != f"{target.backend}:{target.arch}":
            raise RefusedError(f"its layouts are for {stated[1]}, not {self.request['target']}")
        head = re.compile(r"^(\s*tt\.func) (?:public )?@([\w$.]+)", re.M)
        names = [match[2] for match in head.finditer(text)]
        options = self.known_options(self.request["options"] | self.retuned)
        for key, own in re.findall(r'ttg\.num-(warps|ctas)"? = (\d+)', text):
            if (given := options.get(f"num_{key}", own)) not in (own, int(own)):
                self.warnings.append(
                    f"num_{key} = {given} is not used, as the layouts of {self.path.name} are for "
                    f"{own}; to change it, compile the kernel's .ttir or .py"
                )
        for name in self.chosen(names, names):
            # Triton takes a module of one kernel, and drops private functions that nothing calls.
            copy = self.folder / (name[:100] + self.path.suffix.lower())
            parts = head.split(text)
            for i in range(1, len(parts), 3):
                parts[i] += " public @" if parts[i + 1] == name else " private @"
            copy.write_text("".join(parts))
            compiled = self.timed(self.triton.compile, str(copy), target, dict(options))
            launch = self.request["launch"]
            self.add(compiled, Arguments.for_ir(launch, compiled) if launch else None)

    def add(self, compiled: Any, passed: list[dict[str, Any]] | None) -> None:
        stem = f"kernel{len(self.kernels)}"
        binary = compiled.asm["hsaco" if self.driver.target.backend == "hip" else "cubin"]
        (self.folder / f"{stem}.bin").write_bytes(binary)
        entry = launch_of(compiled, self.request["launch"], passed) | {"binary": f"{stem}.bin"}
        if "ptx" in compiled.asm:
            (self.folder / f"{stem}.ptx").write_text(compiled.asm["ptx"])
            entry["ptx"] = f"{stem}.ptx"
        self.kernels.append(entry)


def main() -> None:
    sys.path[1:1] = sys.argv[1:-1]
    if sys.argv[-1] == "--where":
        print(where())
        return
    path = Path(sys.argv[-1])
    request = json.loads(path.read_text(encoding="utf-8"))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            result = Job(request, path.parent).run()
    except RefusedError as error:
        result = {"error": str(error)}
    except Exception as error:
        # What MLIR or ptxas had to say is on standard error already.
        sys.exit(f"{request['source']}: {type(error).__name__}: {error}")
    (path.parent / "result.json").write_text(json.dumps(result))
    # Taking Triton's modules apart would add a fifth to the time of a small kernel.
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
