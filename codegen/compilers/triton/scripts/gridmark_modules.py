"""Imports a kernel's file and the rest of its project, and runs no more of them than is needed.

People keep a kernel beside its tests and benchmarks, which need PyTorch and a GPU. So a top-level
statement runs only once something asks for a name that it defines, however indirectly.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import importlib.machinery
import importlib.util
import sys
import tokenize
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gridmark_arguments import RefusedError

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Projects such as vLLM import these from a module of their own, which with no GPU gives dummies.
TRITON_MODULES = {
    "triton": "triton",
    "tl": "triton.language",
    "tldevice": "triton.language.extra.libdevice",
    "gluon": "triton.experimental.gluon",
    "gl": "triton.experimental.gluon.language",
}

# Their `jit` is not Triton's.
OTHER_COMPILERS = ("cuda.", "cute.", "jax.", "nb.", "numba.", "tilelang.", "torch.")

# The statements that failed, in order. That matters only if a kernel then lacks something.
failures: dict[str, None] = {}


class Absent(types.ModuleType):
    """Stands for PyTorch, so that imports and annotations work. Using it is an error."""

    __path__: list[str] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Absent(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise ImportError(f"{self.__name__} is needed, and PyTorch is not installed")

    def __repr__(self) -> str:
        return f"{self.__name__}, which needs PyTorch"

    def __or__(self, other: Any) -> Any:
        return self

    __ror__ = __or__


class AbsentFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name.split(".")[0] != "torch":
            return None
        return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> Any:
        return Absent(spec.name)

    def exec_module(self, module: Any) -> None:
        if module.__name__ == "torch":
            module.Tensor = type("Tensor", (), {})
            module.nn.Module = module.autograd.Function = object
        elif module.__name__ == "torch._inductor.runtime.triton_helpers":  # It passes these on.
            module.libdevice = importlib.import_module(TRITON_MODULES["tldevice"])
            module.math = importlib.import_module("triton.language.math")


def pretend_torch_if_missing() -> None:
    if "torch" not in sys.modules and importlib.util.find_spec("torch") is None:
        sys.meta_path.append(AbsentFinder())


def capability(device: Any = None) -> tuple[int, int]:
    """The target's, as PyTorch gives it: (9, 0) for sm_90 and (9, 4) for gfx942."""
    arch = sys.modules["triton"].runtime.driver.active.get_current_target().arch
    return divmod(arch, 10) if isinstance(arch, int) else (int(arch[3:-2]), int(arch[-2], 16))


def answer_for_the_gpu() -> None:
    """An autotuner's configurations often depend on what PyTorch says of the GPU."""
    torch: Any = sys.modules.get("torch")
    if torch is None:
        return
    cuda = torch.cuda = torch.cuda  # An absent one is made anew each time.
    cuda.get_device_capability = capability
    if isinstance(torch, Absent):
        cuda.is_available = lambda: True
        cuda.current_device = lambda: 0


def top_level(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    """All nodes, but not those inside a function or class, nor under `if __name__ == ...`."""
    for statement in statements:
        if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
            continue
        stack: list[ast.AST] = [statement]
        while stack:
            yield (node := stack.pop())
            if not isinstance(node, (*DEFINITIONS, ast.comprehension, ast.Lambda)):
                stack += reversed(list(ast.iter_child_nodes(node)))


def names_defined(statement: ast.stmt) -> set[str]:
    names = set()
    for node in top_level([statement]):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.split(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            # As in configs.append(...) and sys.path.insert(...).
            owner, _, method = ast.unparse(node.value.func).rpartition(".")
            if method in ("append", "extend", "insert", "update"):
                names.add("*" if owner == "sys.path" else owner)
    return names


def names_used(node: ast.AST) -> set[str]:
    names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
    used = {n.id for n in names if isinstance(n.ctx, ast.Load)}
    if not isinstance(node, ast.FunctionDef):
        return used
    local = {n.id for n in names if isinstance(n.ctx, ast.Store)}
    local |= {n.arg for n in ast.walk(node.args) if isinstance(n, ast.arg)}
    outer = [node.args, *node.decorator_list]
    return (used - local).union(*map(names_used, outer))


def is_jit_decorator(node: ast.expr) -> bool:
    name = name_of_decorator(node)
    return name.endswith("jit") and not name.startswith(OTHER_COMPILERS)


def name_of_decorator(node: ast.expr) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node)


class Script:
    """The statements of one module, and which of them have run."""

    def __init__(self, path: Path, scope: dict[str, Any]) -> None:
        self.path, self.scope = path, scope
        self.own_getattr: Any = None
        self.lost_decorators: dict[str, list[str]] = {}  # By function.
        scope["__getattr__"] = self.attribute
        with tokenize.open(path) as file:
            self.tree = ast.parse(file.read(), str(path))
        for node in top_level(self.tree.body):
            if isinstance(node, ast.ImportFrom):
                self.take_from_triton(node)
        self.waiting = {statement: names_defined(statement) for statement in self.tree.body}

    def take_from_triton(self, node: ast.ImportFrom) -> None:
        for alias in list(node.names):
            if real := TRITON_MODULES.get(alias.name):
                with contextlib.suppress(ImportError):  # An older release has no Gluon.
                    self.scope[alias.asname or alias.name] = importlib.import_module(real)
                node.names.remove(alias)
        if not node.names:  # The statement needs something to import.
            node.module, node.level = "triton", 0
            node.names = [ast.copy_location(ast.alias("language", "tl"), node)]

    def run_for(self, names: set[str]) -> None:
        needed: set[ast.stmt] = set()
        names = names | {"*"}
        # The last can use what the first defines, and the first one's body what the last does.
        while more := [s for s, own in self.waiting.items() if s not in needed and own & names]:
            needed.update(more)
            names = names.union(*map(names_used, more))
        for statement in self.tree.body:
            # Running one may import a module that asks this one for more.
            if statement not in needed or self.waiting.pop(statement, None) is None:
                continue
            if not self.run(statement) and isinstance(statement, ast.FunctionDef):
                self.define_with_less(statement)

    def define_with_less(self, function: ast.FunctionDef) -> None:
        """Leaves out the decorators that fail, as those do that need a real GPU."""
        trial = copy.copy(function)

        def works(kept: list[ast.expr]) -> bool:
            trial.decorator_list = [d for d in function.decorator_list if d in kept]
            return self.run(trial)

        kept = list(filter(is_jit_decorator, function.decorator_list))
        if not works(kept):
            # So may its defaults, which the table `constants` must then replace.
            trial.args.defaults = []
        for decorator in function.decorator_list:
            if decorator in kept:
                continue
            if works([*kept, decorator]):
                kept.append(decorator)
            else:
                lost = self.lost_decorators.setdefault(function.name, [])
                lost.append(name_of_decorator(decorator))
        works(kept)

    def run(self, statement: ast.stmt) -> bool:
        try:
            # It inherits this file's `annotations`, so that those of functions are not evaluated.
            exec(compile(ast.Module([statement], []), self.path, "exec"), self.scope)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            failures[f"{self.path.name}, line {statement.lineno}: {cause}"] = None
            return False
        answer_for_the_gpu()
        if self.scope["__getattr__"] != self.attribute:
            self.own_getattr, self.scope["__getattr__"] = self.scope["__getattr__"], self.attribute
        return True

    def attribute(self, name: str) -> Any:
        """The module's __getattr__, which Python asks for a name that it does not have yet."""
        if name == "__all__" or not name.startswith("__"):
            self.run_for({name, "__getattr__"})
        if name in self.scope:
            return self.scope[name]
        if name == "__all__":  # A star is to import everything.
            self.run_for(set().union(*self.waiting.values()))
        elif self.own_getattr is not None:
            return self.own_getattr(name)
        raise AttributeError(f"{self.path.name} has no '{name}'")


class ProjectFinder:
    """Makes lazy modules of a file's neighbours, and of all in its outermost package."""

    def __init__(self, folder: Path, package: Path | None) -> None:
        self.folder, self.package = folder, package

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if self.package is not None and name == self.package.name:
            path = [str(self.package.parent)]
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None or not (spec.origin or "").endswith(".py"):
            return None
        file = Path(str(spec.origin))
        if file.parent != self.folder and self.package not in file.parents:
            return None
        spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        Script(Path(module.__file__), vars(module))


def load_script(path: Path) -> Script:
    packages = [folder for folder in path.parents if (folder / "__init__.py").exists()]
    package = next((p for p in packages if p.parent not in packages), None)
    sys.path.append(str(path.parent))
    if package is not None:
        sys.path.append(str(package.parent))
    sys.meta_path.insert(0, ProjectFinder(path.parent, package))
    pretend_torch_if_missing()
    module = sys.modules["__kernels__"] = types.ModuleType("__kernels__")
    module.__file__ = str(path)
    module.__package__ = ".".join(path.parent.relative_to(package.parent).parts) if package else ""
    try:
        return Script(path, vars(module))
    except SyntaxError as error:
        raise RefusedError(f"line {error.lineno or 1}: {error.msg}") from None
    except ValueError as error:
        raise RefusedError(f"it is not Python text: {error}") from None
