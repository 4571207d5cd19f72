"""Tells from a kernel's Triton IR which tensors it reads, which it writes, and which steer it.

A tensor steers if its contents can reach an address, a mask, a loop's bounds, a branch or an
assertion. Random numbers in its place could make the kernel do other work, or crash. Where the IR
leaves doubt, the answer errs towards "reads, writes and steers".
"""

from __future__ import annotations

import dataclasses
import re
from typing import Any

from .tensors import Argument, Use, is_descriptor, is_tensor

VALUE = re.compile(r"%[\w.$-]+(?:#\d+)?")
OPERATION = re.compile(r"\s*(?:(%[^=]*?) = )?([a-z_]+\.[\w.]+)(.*)")
STRING = re.compile(r'"(tt\.\w+)"|"(?:[^"\\]|\\.)*"')  # Some operations' names are quoted.
LOCATION = re.compile(r" loc\([^%{]*$")
BINDING = re.compile(r"(%[\w.$-]+) = (%[\w.$-]+(?:#\d+)?)")

# Of each, the first operand is a pointer or a descriptor, and the others place the access in it.
ADDRESSING = ("tt.addptr", "tt.advance", "tt.make_tensor_ptr", "tt.make_tensor_descriptor")
DESCRIPTOR_READS = ("tt.descriptor_load", "tt.descriptor_gather")
CONDITIONS = ("scf.if", "scf.condition", "cf.cond_br", "tt.assert", "llvm.intr.assume")
# These pass pointers on, or look at them, and touch no memory.
HARMLESS = re.compile(r"(arith|scf|cf)\.|tt\.(splat|broadcast|expand_dims|reshape|trans|bitcast)$")


@dataclasses.dataclass(eq=False)
class Value:
    sources: list[Value] = dataclasses.field(default_factory=list)
    loaded_from: Value | None = None
    # The tensors that it may point into, and those whose contents it may depend on.
    points_to: set[str] = dataclasses.field(default_factory=set)
    depends_on: set[str] = dataclasses.field(default_factory=set)


class Function:
    """The graph of a function's values. Names recur in the text, and mean their last definition."""

    def __init__(self, lines: list[str], parameters: list[str]) -> None:
        self.named: dict[str, Value] = {}
        self.values: list[Value] = []
        self.read: list[Value] = []
        self.written: list[Value] = []
        self.stores: list[tuple[Value, Value]] = []  # Where to, and what.
        self.steering: list[Value] = []
        self.made_pointers: list[Value] = []
        # For each open region, the values that its nth yielded value flows into.
        self.regions: list[list[list[Value]]] = []
        # What goes through a `while` or a jump is taken to reach all that comes out of any.
        self.hub = self.define("hub", [])
        self.parameters = [self.define(name, []) for name in parameters]
        self.in_combiner = False
        for line in lines:
            self.read_line(LOCATION.sub("", STRING.sub(lambda text: text[1] or "", line)))

    def define(self, name: str, sources: list[Value]) -> Value:
        self.named[name] = value = Value(list(sources))
        self.values.append(value)
        return value

    def read_line(self, line: str) -> None:
        text = line.strip()
        if text.startswith("}"):
            if not text.endswith("{") and self.regions:
                self.regions.pop()
            return
        if text.startswith("^"):
            for name in VALUE.findall(text):
                self.define(name, [] if self.in_combiner else [self.hub])
            self.in_combiner = False
        elif match := OPERATION.match(line):
            self.read_operation(match[1] or "", match[2], match[3])

    def read_operation(self, left: str, name: str, rest: str) -> None:
        bindings = BINDING.findall(rest) if name in ("scf.for", "scf.while") else []
        bound = {inner for inner, _ in bindings}
        operands = [self.named[v] for v in VALUE.findall(rest) if v not in bound]
        names = []
        for group in filter(None, left.split(", ")):
            stem, _, count = group.partition(":")
            names += [f"{stem}#{i}" for i in range(int(count))] if count else [stem]
        flows = [] if name in ("scf.for", "scf.if") else operands
        results = [self.define(result, flows) for result in names]
        yields = [[result] for result in results]

        if name == "scf.for":
            bounds, starts = operands[:3], operands[3:]
            self.steering += bounds
            self.define(bindings[0][0], bounds)
            for i, start in enumerate(starts):
                carried = self.define(bindings[i + 1][0], [start])
                results[i].sources.append(carried)
                yields[i] = [carried]
        elif name == "scf.while":
            self.hub.sources += operands
            for inner, _ in bindings:
                self.define(inner, [self.hub])
            for result in results:
                result.sources.append(self.hub)
            yields = []
        elif name == "scf.yield" and self.regions and len(self.regions[-1]) == len(operands):
            for i, operand in enumerate(operands):
                for target in self.regions[-1][i]:
                    target.sources.append(operand)
        elif name in ("scf.yield", "scf.condition") or name.startswith("cf."):
            self.hub.sources += operands
        else:
            self.read_access(name, operands, results)
        if name in CONDITIONS:
            self.steering += operands[:1]
        if rest.rstrip().endswith("{"):
            self.regions.append(yields)
            self.in_combiner = not name.startswith("scf.")

    def read_access(self, name: str, operands: list[Value], results: list[Value]) -> None:
        reads = name == "tt.load" or name in DESCRIPTOR_READS or name.startswith("tt.atomic_")
        if reads:
            self.read.append(operands[0])
            results[0].sources = operands[1:]
            results[0].loaded_from = operands[0]
        if name == "tt.load":
            self.steering += operands[1:2]
        elif name in ADDRESSING or name in DESCRIPTOR_READS or name == "tt.gather":
            self.steering += operands[1:]
        elif name in ("tt.store", "tt.atomic_rmw", "tt.atomic_cas"):
            self.written.append(operands[0])
            self.stores.append((operands[0], operands[1]))
            self.steering += operands[2:]
        elif name.startswith("tt.descriptor_"):
            self.written.append(operands[0])
            self.stores.append((operands[0], operands[-1]))
            self.steering += operands[1:-1]
            if name == "tt.descriptor_reduce":
                self.read.append(operands[0])
        elif name == "tt.int_to_ptr":
            self.made_pointers += results
        elif not HARMLESS.match(name):
            # A call, inline assembly or a newer operation may do anything with a pointer.
            self.read += operands
            self.written += operands
            unknown = self.define("unknown", [])
            unknown.loaded_from = self.define("unknown", operands)
            self.steering += [unknown, *operands] if name == "tt.call" else [unknown]

    def propagate(self) -> None:
        changed = True
        while changed:
            changed = False
            for value in self.values:
                before = len(value.points_to) + len(value.depends_on)
                for source in value.sources:
                    value.points_to |= source.points_to
                    value.depends_on |= source.depends_on
                if value.loaded_from is not None:
                    value.depends_on |= value.loaded_from.points_to
                    for target, stored in self.stores:
                        if target.points_to & value.loaded_from.points_to:
                            value.depends_on |= stored.depends_on
                changed |= len(value.points_to) + len(value.depends_on) > before


def uses_of(asm: Any, arguments: list[Argument]) -> dict[str, Use]:
    """For each of the arguments that is a tensor or a descriptor, by its name."""
    names = [a.name for a in arguments if is_tensor(a.value) or is_descriptor(a.value)]
    doubtful = {name: Use(reads=True, writes=True, steers=True) for name in names}
    # Gluon has no such IR, and Triton can be told to keep none.
    body = re.search(r"^  tt\.func public (.*?)\n(.*?)^  }", asm.get("ttir", ""), re.M | re.S)
    if body is None:
        return doubtful
    parameters = re.findall(r"(%[\w.$-]+): (\S+)", body[1])
    try:
        function = Function(body[2].splitlines(), [name for name, _ in parameters])
    except (KeyError, IndexError):
        return doubtful
    pointers = [i for i, (_, kind) in enumerate(parameters) if kind.startswith("!tt.")]
    if len(pointers) != len(names):
        return doubtful
    for position, name in enumerate(names):
        function.parameters[pointers[position]].points_to.add(name)
    function.propagate()
    if any(not value.points_to for value in function.made_pointers):
        raise ValueError("it follows addresses that it gets as numbers, which no suite can hold")
    return {
        name: Use(
            reads=any(name in value.points_to for value in function.read),
            writes=any(name in value.points_to for value in function.written),
            steers=any(name in value.depends_on for value in function.steering),
        )
        for name in names
    }
