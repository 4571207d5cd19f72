"""Arguments for a Python kernel that has no launch. Its text has no types, so they are guessed."""

from __future__ import annotations

import ast
import re
from typing import Any

from gridmark_arguments import TYPES, Arguments, RefusedError, Tensor, is_float
from gridmark_modules import names_used
from gridmark_source import Kernel, Source

ACCESSES = re.compile(r"load|store|atomic_\w+|make_block_ptr|make_tensor_descriptor")
FLOAT_NAMES = re.compile(r"(^|_)(eps|epsilon|scale|alpha|beta|p|lr|temperature|softcap)$", re.I)
INDEX_NAMES = re.compile(
    r"ind(ex|ices|ptr)|idx|(^|_)(ids?|lens?|offsets|labels?|targets?|positions?|slots?)(_|$)|seqlen",
    re.I,
)
SWITCH_NAMES = re.compile(r"(has|is|use|even)_", re.I)
SIZE_NAMES = re.compile(r"block|tile|size|dim", re.I)
SIZE = 64  # Large enough for a dot, and small enough for three dimensions of a tile.
UNROLLED = 4  # Few, since each turn of such a loop is a copy of its body.
STAGES = 2  # Each stage of a pipelined loop takes shared memory.
LENGTH = 1024  # A multiple of 16, as most sizes and strides are.
LOOP_OPTIONS = {
    "num_stages": STAGES,
    "loop_unroll_factor": UNROLLED,
    "flatten": False,
    "warp_specialize": False,
}
INTEGER_ATOMICS = ("atomic_cas", "atomic_and", "atomic_or", "atomic_xor")


def root_of(node: ast.expr) -> str:
    """People write a pointer first and its offsets after it."""
    while isinstance(node, (ast.BinOp, ast.Subscript)):
        node = node.left if isinstance(node, ast.BinOp) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def pointers_in(definition: ast.FunctionDef, source: Source, depth: int = 0) -> set[str]:
    pointers: set[str] = set()
    origins = []
    for node in ast.walk(definition):
        if isinstance(node, ast.Assign):
            origins.append((root_of(node.targets[0]), root_of(node.value)))
        if not isinstance(node, ast.Call):
            continue
        name = ast.unparse(node.func)
        if ACCESSES.fullmatch(name.rpartition(".")[2]):
            named = [k.value for k in node.keywords if k.arg in ("base", "pointer")]
            pointers.update(map(root_of, node.args[:1] + named))
        elif name in source.definitions and depth < len(source.definitions):
            callee = source.definitions[name]
            inner = pointers_in(callee, source, depth + 1)
            given = zip(callee.args.args, node.args)  # noqa: B905
            pointers.update(root_of(value) for parameter, value in given if parameter.arg in inner)
    while more := {origin for name, origin in origins if name and name in pointers} - pointers:
        pointers |= more
    return pointers


def indices_in(definition: ast.FunctionDef) -> set[str]:
    """The pointers to what goes into addresses and loop bounds, and those to locks and bit sets."""
    sources: dict[str, list[ast.expr]] = {}
    integers: list[ast.AST] = []
    locks: set[str] = set()
    for node in ast.walk(definition):
        if isinstance(node, ast.Assign):
            sources.setdefault(root_of(node.targets[0]), []).append(node.value)
        elif isinstance(node, ast.AugAssign):
            sources.setdefault(root_of(node.target), []).append(node.value)
        elif isinstance(node, ast.Call):
            name = ast.unparse(node.func).rpartition(".")[2]
            integers += node.args[:1] if ACCESSES.fullmatch(name) else []
            integers += node.args if name == "range" else []
            locks.update(map(root_of, node.args[:1] if name in INTEGER_ATOMICS else []))
    origins = {name: root_of(values[0]) for name, values in sources.items()}
    pointers = locks | {origins.get(lock, lock) for lock in locks}
    for node in integers:
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".load") and node.args:
            pointers |= {root := root_of(node.args[0]), origins.get(root, root)}
        elif isinstance(node, ast.Name):
            integers += sources.pop(node.id, [])
        elif not isinstance(node, ast.Compare):
            integers += ast.iter_child_nodes(node)
    return pointers


def constants_in(definition: ast.FunctionDef) -> dict[str, str]:
    """A likely value, as Python text, for each name that is used as a switch, a count or a type."""
    tests: list[ast.expr] = []
    values = {}
    for node in ast.walk(definition):
        if isinstance(node, (ast.If, ast.IfExp)):
            tests.append(node.test)
        elif isinstance(node, ast.keyword) and node.arg in ("dtype", "out_dtype"):
            values[ast.unparse(node.value)] = "tl.float32"
        elif isinstance(node, ast.keyword) and node.arg in LOOP_OPTIONS:
            values[ast.unparse(node.value)] = str(LOOP_OPTIONS[node.arg])
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".to"):
            values.update({ast.unparse(kind): "tl.float32" for kind in node.args[:1]})
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("static_range"):
            values.update({ast.unparse(bound): str(UNROLLED) for bound in node.args[:2]})
    for test in tests:
        if isinstance(test, ast.BoolOp):
            tests += test.values
        elif isinstance(test, ast.UnaryOp):
            tests.append(test.operand)
        elif isinstance(test, ast.BinOp) and isinstance(test.op, ast.BitAnd):
            name, bits = ast.unparse(test.left), ast.unparse(test.right)
            if bits.isdigit() and values.get(name, "0").isdigit():  # As in `if STAGE & 2`.
                values[name] = str(int(values.get(name, "0")) | int(bits))
        elif not isinstance(test, ast.Compare):
            values.setdefault(ast.unparse(test), "False")
        elif isinstance(test.ops[0], ast.Eq) and not SIZE_NAMES.search(ast.unparse(test.left)):
            values.setdefault(ast.unparse(test.left), ast.unparse(test.comparators[0]))
    return values


def terms_of(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return terms_of(node.left) + terms_of(node.right)
    return [node]


def unit_strides(definition: ast.FunctionDef) -> set[str]:
    """Where each axis of a tile has a stride, the one that comes last among the parameters is 1."""
    strides = [a.arg for a in definition.args.args if "stride" in a.arg.lower()]
    units = set()
    nodes: list[ast.AST] = [definition]
    for node in nodes:
        terms = terms_of(node)
        nodes += [child for term in terms for child in ast.iter_child_nodes(term)]
        axes = [term for term in terms if "None" in ast.unparse(term)] if len(terms) > 1 else []
        if isinstance(node, ast.keyword) and node.arg == "strides":
            axes = list(getattr(node.value, "elts", ()))
        own = [names_used(axis).intersection(strides) for axis in axes]
        if len(own) > 1 and all(own):
            units.add(max(set().union(*own), key=strides.index))
    return units


def stated_types(definition: ast.FunctionDef) -> dict[str, str]:
    """Inductor writes the signature into a decorator. Its types, in the launch table's words."""
    names = {tritons: own for own, (tritons, _) in TYPES.items()}
    for node in (node for decorator in definition.decorator_list for node in ast.walk(decorator)):
        if (
            isinstance(node, ast.Dict)
            and node.keys
            and ast.unparse(node)[1:].startswith("'signature'")
        ):
            signature = ast.literal_eval(node.values[0])
            return {
                name: "*" * kind.count("*") + names[kind.lstrip("*")]
                for name, kind in signature.items()
                if kind.lstrip("*") in names
            }
    return {}


def guess_arguments(kernel: Kernel, constants: dict[str, Any], source: Source) -> Arguments:
    definition = source.definitions[kernel.name]
    pointers = pointers_in(definition, source)
    indices = indices_in(definition)
    stated = stated_types(definition)
    likely = constants_in(definition)
    units = unit_strides(definition)
    # A heuristic such as `lambda args: bool(args["FLAG"])` needs a value to start from.
    derived = {
        name
        for name, rule in kernel.derived.items()
        if name not in getattr(getattr(rule, "__code__", None), "co_consts", ())
    }
    element = "f16" if source.multiplies(kernel.name) else "f32"
    arguments = Arguments(kernel, constants)
    guesses = []
    for parameter in kernel.function.params:
        name = parameter.name
        if name in constants or name in derived or parameter.has_default:
            continue
        if name in units:
            arguments.values[name] = 1
            guesses.append(f"{name} = 1")
            continue
        if parameter.is_constexpr:
            usual = LOOP_OPTIONS.get(name.lower(), False if SWITCH_NAMES.match(name) else SIZE)
            text = likely.get(name, str(usual))
            try:
                arguments.values[name] = source.value_of({"python": text})
            except RefusedError:  # It is compared with another parameter.
                arguments.values[name], text = SIZE, str(SIZE)
            guesses.append(f"{name} = {text}")
            continue
        if name in stated:
            kind = stated[name]
        elif name in indices and name.lower().endswith("ptrs"):
            kind = "*i64"  # A table of addresses.
        elif name in pointers or name.lower().endswith("ptr"):
            kind = "*i32" if name in indices or INDEX_NAMES.search(name) else "*" + element
        else:
            kind = "f32" if FLOAT_NAMES.search(name) else "i32"
        if kind.startswith("*"):
            arguments.values[name] = Tensor(kind[1:], [LENGTH], LENGTH, 0)
            guesses.append(f"{name}: {kind[1:]}[]")
        else:
            arguments.values[name] = 1.0 if is_float(kind) else LENGTH
            guesses.append(f"{name}: {'f32' if is_float(kind) else 'i32'}")
    arguments.guesses = f"({', '.join(guesses)})" if guesses else ""
    return arguments
