"""What `gridmark capture` runs inside the user's program. It needs only Python's own library.

hooks.py sees the launches, and recorder.py writes each new one as a model's table. For that,
source.py gives the kernel a file of its own, tensors.py describes its memory, and dataflow.py tells
what it does with each tensor. None of them is loaded until the program imports Triton.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The function of hooks.py that each module is given to.
HOOKS = {
    "triton.runtime.jit": "watch_jit",
    "triton.runtime.autotuner": "watch_autotuner",
    "triton.compiler.compiler": "watch_compiled_kernels",
    "torch._inductor.runtime.triton_heuristics": "watch_inductor",
}


class Finder:
    """Leaves the finding to the others, and hooks a module once it has run."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in HOOKS:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    spec.loader = Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


class Loader:
    def __init__(self, real: Any) -> None:
        self.real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def exec_module(self, module: ModuleType) -> None:
        self.real.exec_module(module)
        from . import hooks, recorder

        with recorder.problems_noted(module.__name__):
            getattr(hooks, HOOKS[module.__name__])(module)


def install() -> None:
    sys.meta_path.insert(0, Finder())
