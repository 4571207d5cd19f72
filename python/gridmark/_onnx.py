"""An ONNX graph as calls of PyTorch, for the baseline."""

import functools
import graphlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gridmark._core import Error
from gridmark._onnx_fusions import fuse
from gridmark._onnx_operators import LISTS, OPERATORS, Node

try:
    import onnx
except ImportError as error:
    raise Error("the baseline of an ONNX model needs the package onnx beside PyTorch") from error


def torch_type(code: int, precision: torch.dtype) -> torch.dtype:
    name = onnx.helper.tensor_dtype_to_np_dtype(code).name
    return precision if name == "float32" else getattr(torch, name)


class Model:
    """The nodes in order, and the values that do not depend on the inputs."""

    def __init__(
        self, files: dict[str, Any], folder: Path, given: dict[str, Tensor], precision: torch.dtype
    ) -> None:
        self.files, self.folder, self.precision = files, folder, precision
        self.device = next((tensor.device for tensor in given.values()), torch.device("cpu"))
        content = (folder / files["file"]).read_bytes()
        if "sha256" in files and hashlib.sha256(content).hexdigest() != files["sha256"]:
            raise Error(f"{files['file']} has changed since it was compiled")
        model = onnx.load_from_string(content)
        if model.functions:
            from onnx import inliner

            model = inliner.inline_local_functions(model)
        graph = model.graph
        opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
        # A weight without data is among the inputs, with the values that the kernels were given.
        self.constants = {
            proto.name: given[proto.name] if proto.name in given else self.read(proto)
            for proto in graph.initializer
        }
        self.inputs = {name: value for name, value in given.items() if name not in self.constants}
        if strangers := self.inputs.keys() - {value.name for value in graph.input}:
            raise Error(f"the kernels were given random values for '{min(strangers)}'")
        self.nodes = in_order([self.parse(node, opset) for node in graph.node])
        if unknown := sorted({node.op for node in self.nodes} - OPERATORS.keys()):
            raise Error(f"the baseline has no PyTorch for the operators {', '.join(unknown)}")

    def read(self, proto: Any) -> Tensor:
        folder = ""
        for entry in proto.external_data:
            if entry.key == "location":
                path = self.folder / self.files["weights"][entry.value]
                folder, entry.value = str(path.parent), path.name
        values = onnx.numpy_helper.to_array(proto, folder)
        dtype = torch_type(proto.data_type, self.precision)
        if values.dtype.kind == "V":  # One of the types that numpy lacks, such as bfloat16.
            values = values.astype("float32")
        return torch.tensor(values).to(self.device, dtype)

    def parse(self, proto: Any, opset: int) -> Node:
        attributes = {}
        for attribute in proto.attribute:
            value = onnx.helper.get_attribute_value(attribute)
            if isinstance(value, onnx.TensorProto):
                value = self.read(value)
            elif attribute.name == "to":
                value = torch_type(value, self.precision)
            attributes[attribute.name] = value.decode() if isinstance(value, bytes) else value
        op = proto.op_type if proto.domain in ("", "ai.onnx") else f"{proto.domain}.{proto.op_type}"
        return Node(op, list(proto.input), list(proto.output), attributes, opset, self.device)

    def bind(self, node: Node) -> Callable[..., Any]:
        """Sizes and axes become lists now, since reading them would stall the GPU."""
        lists = {}
        for position, key in LISTS.get(node.op, {}).items():
            if position < len(node.inputs) and (name := node.inputs[position]):
                if name not in self.constants:
                    raise Error(f"the '{key}' of a {node.op} depend on the model's inputs")
                lists[key] = self.constants[name].tolist()
        if node.op in LISTS:
            node.inputs = [n for i, n in enumerate(node.inputs) if i not in LISTS[node.op]]
        node.attributes |= lists
        return functools.partial(OPERATORS[node.op], node)

    def fold(self, outputs: list[str]) -> None:
        """Runs each node once, and keeps only those whose results depend on the inputs' values."""
        values: dict[str, Any] = {"": None, **self.constants, **self.inputs}
        last_uses: dict[str, Node | None] = {
            n: node for node in self.nodes for n in node.inputs if n
        }
        last_uses |= dict.fromkeys(outputs)
        kept = []
        for node in self.nodes:
            operands = list(node.inputs)
            results = as_tuple(self.bind(node)(*(values[name] for name in node.inputs)))
            made = {name: one for name, one in zip(node.outputs, results, strict=False) if name}
            if lacking := [name for name in node.outputs[len(results) :] if name in last_uses]:
                raise Error(f"the baseline's {node.op} does not give its output '{lacking[0]}'")
            values |= made
            node.shape = list(results[0].shape)
            if node.op in ("Shape", "Size") or all(n in self.constants for n in node.inputs if n):
                self.constants |= made
            else:
                kept.append(node)
            for name in operands:
                if last_uses.get(name) is node:
                    values.pop(name, None)
        self.nodes = kept


def as_tuple(results: Any) -> tuple[Tensor, ...]:
    return (results,) if isinstance(results, Tensor) else tuple(results)


def in_order(nodes: list[Node]) -> list[Node]:
    makers = {name: i for i, node in enumerate(nodes) for name in node.outputs if name}
    needs = {i: [makers[n] for n in node.inputs if n in makers] for i, node in enumerate(nodes)}
    if all(need < i for i, earlier in needs.items() for need in earlier):
        return nodes
    return [nodes[i] for i in graphlib.TopologicalSorter(needs).static_order()]


def as_function(
    nodes: list[Node], known: dict[str, Tensor], outputs: list[str], channels_last: bool
) -> Callable[[], tuple[Tensor, ...]]:
    used = {name for node in nodes for name in node.inputs}.union(outputs)
    start: dict[str, Any] = {"": None} | {name: known[name] for name in used if name in known}
    # PyTorch follows the layout of a convolution's weights.
    for node in nodes:
        weights = start.get(node.inputs[1]) if node.op == "Conv" else None
        if channels_last and weights is not None and weights.ndim == 4:
            start[node.inputs[1]] = weights.to(memory_format=torch.channels_last)
    last_uses = {name: node for node in nodes for name in node.inputs if name not in outputs}
    steps = [
        (OPERATORS[node.op], node, [n for n in set(node.inputs) if n and last_uses.get(n) is node])
        for node in nodes
    ]

    def run() -> tuple[Tensor, ...]:
        values = dict(start)
        for operator, node, spent in steps:
            results = as_tuple(operator(node, *[values[name] for name in node.inputs]))
            for i, name in enumerate(node.outputs[: len(results)]):
                if name:
                    values[name] = results[i]
            for name in spent:
                del values[name]
        return tuple(values[name].contiguous() for name in outputs)

    return run


def onnx_ways(
    files: dict[str, Any],
    folder: Path,
    given: dict[str, Tensor],
    outputs: list[str],
    precision: torch.dtype,
) -> dict[str, Callable[[], Any]]:
    model = Model(files, folder, given, precision)
    model.fold(outputs)
    nodes = fuse(model.nodes, model.constants, outputs)
    known = model.constants | model.inputs
    ways: dict[str, Callable[[], Any]] = {"as exported": as_function(nodes, known, outputs, False)}
    if any(node.op == "Conv" for node in nodes):
        ways["channels last"] = as_function(nodes, known, outputs, True)
    return ways
