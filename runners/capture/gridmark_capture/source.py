"""A kernel as a file that needs only Triton: its text, and all that it refers to.

Functions and constants of other modules, such as Inductor's helpers, are copied in. Comments,
docstrings and the code around the kernel are left behind.
"""

from __future__ import annotations

import ast
import builtins
import enum
import inspect
import math
import sys
import textwrap
from types import FunctionType, ModuleType
from typing import Any

# Triton hands a built-in function its builder under a name that depends on the release.
BUILTIN_DECORATOR = """\
def triton_builtin(function):
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    def call(*args, _semantic=None, _builder=None, **kwargs):
        kwargs.update({n: _semantic or _builder for n in ("_semantic", "_builder") if n in names})
        return function(*args, **kwargs)

    call.__triton_builtin__ = True
    return call
"""
PORTABLE_PACKAGES = ("triton", "math", "operator", "functools", "typing", "builtins")
MISSING = object()


def is_portable(module_name: Any) -> bool:
    return isinstance(module_name, str) and module_name.split(".")[0] in PORTABLE_PACKAGES


def is_jitted(value: Any) -> bool:
    return any(base.__name__ in ("JITFunction", "JITCallable") for base in type(value).__mro__)


def scope_of(function: FunctionType) -> dict[str, Any]:
    return {**function.__globals__, **inspect.getclosurevars(function).nonlocals}


class SourceFile:
    def __init__(self, kernel: Any) -> None:
        self.imports = ["import triton", "import triton.language as tl"]
        self.definitions: list[str] = []
        self.names: dict[int, str] = {
            id(sys.modules["triton"]): "triton",
            id(sys.modules["triton.language"]): "tl",
        }
        self.taken = {"triton", "tl", "triton_builtin"}
        self.name_for(kernel, kernel.__name__)

    def text(self) -> str:
        return "\n\n\n".join(["\n".join(self.imports), *self.definitions]) + "\n"

    def name_for(self, value: Any, wish: str, shadowed: frozenset[str] = frozenset()) -> str:
        """The name that `value` has in the file, once it is defined there."""
        if id(value) in self.names and self.names[id(value)] not in shadowed:
            return self.names[id(value)]
        name = wish
        while name in self.taken or name in shadowed:
            name += "_"
        self.taken.add(name)
        self.names[id(value)] = name
        home = getattr(value, "__module__", None)
        if isinstance(value, ModuleType):
            if not is_portable(value.__name__):
                raise ValueError(f"it uses the module '{value.__name__}' as a value")
            self.imports.append(f"import {value.__name__} as {name}")
        elif is_portable(home) and (
            getattr(sys.modules[str(home)], getattr(value, "__name__", ""), None) is value
        ):
            self.imports.append(f"from {home} import {value.__name__} as {name}")
        elif is_jitted(value) or isinstance(value, FunctionType):
            self.definitions.append(self.function_text(value, name))
        elif isinstance(value, type) and hasattr(value, "_fields"):
            self.imports.append("import collections")
            self.definitions.append(f"{name} = collections.namedtuple({name!r}, {value._fields!r})")
        elif type(value).__name__ in ("dtype", "constexpr"):
            self.definitions.append(f"{name} = {self.expression(value)}")
        else:
            self.definitions.append(f"{name} = tl.constexpr({self.expression(value)})")
        return name

    def expression(self, value: Any) -> str:
        """Python text that gives a constant's value in the file."""
        kind = type(value)
        if kind.__name__ == "constexpr":
            return f"tl.constexpr({self.expression(value.value)})"
        if kind.__name__ == "dtype" and is_portable(kind.__module__):
            return f"tl.dtype({value.name!r})"
        if kind.__name__ == "PROPAGATE_NAN":
            return f"tl.PropagateNan.{value.name}"
        if isinstance(value, enum.Enum) and isinstance(value, (int, str)):
            return repr(value.value)
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f"float('{float(value)}')"
        if value is None or kind in (bool, int, str):
            return repr(value)
        if isinstance(value, (tuple, list)):
            items = "".join(self.expression(item) + ", " for item in value).rstrip()
            if hasattr(value, "_fields"):
                return f"{self.name_for(kind, kind.__name__)}({items})"
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        if is_jitted(value) or isinstance(value, FunctionType):
            return self.name_for(value, value.__name__)
        what = value if isinstance(value, type) else kind
        raise ValueError(f"it uses a '{what.__name__}', which cannot be copied into a file")

    def function_text(self, value: Any, name: str) -> str:
        if is_jitted(value):
            function, text, decorator = value.fn, value.src, self.decorator_of(value)
        else:
            function, decorator = unwrapped(value), ""
            text = textwrap.dedent(inspect.getsource(function))
            if getattr(value, "__triton_builtin__", False):
                decorator = "@triton_builtin\n"
                if BUILTIN_DECORATOR.strip() not in self.definitions:
                    self.definitions.append(BUILTIN_DECORATOR.strip())
        tree = ast.parse(text).body[0]
        if not isinstance(tree, ast.FunctionDef):
            raise ValueError("it uses a lambda, which cannot be copied into a file")
        tree.name, tree.decorator_list, tree.returns = name, [], None
        if ast.get_docstring(tree) is not None:
            tree.body = tree.body[1:] or [ast.Pass()]
        return decorator + ast.unparse(Relinker(self, function, tree).visit(tree))

    def decorator_of(self, value: Any) -> str:
        if not hasattr(value, "params"):
            return "@triton.constexpr_function\n"
        settings = {
            "do_not_specialize": [p.name for p in value.params if p.do_not_specialize],
            "do_not_specialize_on_alignment": [
                p.name for p in value.params if p.do_not_specialize_on_alignment
            ],
            "noinline": value.noinline,
        }
        given = ", ".join(f"{key}={setting!r}" for key, setting in settings.items() if setting)
        package = "triton"
        if getattr(value, "is_gluon", bool)():
            package = self.name_for(sys.modules["triton.experimental.gluon"], "gluon")
        return f"@{package}.jit({given})\n" if given else f"@{package}.jit\n"


def unwrapped(function: Any) -> Any:
    """Inductor wraps its built-in functions and leaves no mark on the wrapper."""
    function = inspect.unwrap(function)
    inner = inspect.getclosurevars(function).nonlocals.get("f")
    return inner if function.__name__ == "wrapper" and inner else function


class Relinker(ast.NodeTransformer):
    """Points the global names of one function at their copies in the file."""

    def __init__(self, file: SourceFile, function: FunctionType, tree: ast.FunctionDef) -> None:
        self.file = file
        self.scope = scope_of(function)
        self.signature = inspect.signature(function)
        self.locals = frozenset(
            node.arg if isinstance(node, ast.arg) else node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.arg)
            or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        )

    def resolve(self, node: ast.expr) -> Any:
        """The value of a global, or of a member of a module or class that is not Triton's."""
        if isinstance(node, ast.Name) and node.id not in self.locals:
            return self.scope.get(node.id, MISSING)
        if isinstance(node, ast.Attribute):
            owner = self.resolve(node.value)
            if isinstance(owner, ModuleType) and not is_portable(owner.__name__):
                return getattr(owner, node.attr, MISSING)
            if isinstance(owner, type) and not is_portable(owner.__module__):
                return getattr(owner, node.attr, MISSING)
        return MISSING

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self.resolve(node)
        if value is MISSING or value is getattr(builtins, node.id, MISSING):
            return node
        return ast.Name(self.file.name_for(value, node.id, self.locals))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        value = self.resolve(node)
        if value is MISSING:
            return self.generic_visit(node)
        return ast.Name(self.file.name_for(value, node.attr, self.locals))

    def visit_arguments(self, node: ast.arguments) -> ast.AST:
        """Defaults were evaluated long ago, and only Triton's own annotations mean anything."""
        parameters = self.signature.parameters
        for argument in [*node.posonlyargs, *node.args, *node.kwonlyargs]:
            if argument.annotation is None:
                continue
            if "constexpr" in ast.unparse(argument.annotation):
                argument.annotation = ast.parse("tl.constexpr", mode="eval").body
                continue
            root = argument.annotation
            while isinstance(root, (ast.Attribute, ast.Call)):
                root = root.value if isinstance(root, ast.Attribute) else root.func
            value = self.resolve(root)
            is_module = isinstance(value, ModuleType)
            if is_portable(value.__name__ if is_module else getattr(value, "__module__", None)):
                argument.annotation = self.visit(argument.annotation)
            elif getattr(root, "id", None) not in ("int", "float", "bool") and not isinstance(
                root, ast.Constant
            ):
                argument.annotation = None
        for i, argument in enumerate(node.args[len(node.args) - len(node.defaults) :]):
            if argument.arg in parameters:
                text = self.file.expression(parameters[argument.arg].default)
                node.defaults[i] = ast.parse(text, mode="eval").body
        return node
