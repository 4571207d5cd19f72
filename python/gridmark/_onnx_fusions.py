"""Puts together again what an exporter has taken apart, so that PyTorch runs its own kernels."""

import collections
import dataclasses
import math

from torch import Tensor

from gridmark._onnx_operators import Node


class Graph:
    def __init__(self, nodes: list[Node], constants: dict[str, Tensor]) -> None:
        self.constants = constants
        self.makers = {name: node for node in nodes for name in node.outputs}
        self.uses = collections.Counter(name for node in nodes for name in node.inputs)

    def maker(self, name: str, *ops: str) -> Node | None:
        node = self.makers.get(name)
        return node if node is not None and node.op in ops else None

    def scalar(self, name: str) -> float | None:
        value = self.constants.get(name)
        return float(value) if value is not None and value.numel() == 1 else None

    def before_casts(self, name: str) -> str:
        while cast := self.maker(name, "Cast"):
            name = cast.inputs[0]
        return name

    def unscaled(self, name: str) -> tuple[str, float]:
        """The value that this one is a constant multiple of, and the factor."""
        node = self.maker(name, "Mul", "Div")
        for x, other in orders(node) if node else ():
            if (
                node
                and (factor := self.scalar(other))
                and (node.op == "Mul" or x == node.inputs[0])
            ):
                source, earlier = self.unscaled(x)
                return source, earlier * (factor if node.op == "Mul" else 1 / factor)
        return name, 1.0

    def linear(self, node: Node) -> Node | None:
        """x @ weights + bias"""
        for product_name, bias in orders(node) if node.op == "Add" else ():
            product = self.maker(product_name, "MatMul")
            if product is None or self.uses[product_name] > 1:
                continue
            weights, offsets = self.constants.get(product.inputs[1]), self.constants.get(bias)
            if weights is not None and offsets is not None and offsets.shape == weights.shape[1:]:
                return (
                    fused(node, "gridmark.Linear", [*product.inputs, bias])
                    if weights.ndim == 2
                    else None
                )
        return None

    def silu(self, node: Node) -> Node | None:
        """x * sigmoid(x)"""
        for x, gate in orders(node) if node.op == "Mul" else ():
            if (sigmoid := self.maker(gate, "Sigmoid")) and sigmoid.inputs == [x]:
                return fused(node, "gridmark.Silu", [x])
        return None

    def gelu(self, node: Node) -> Node | None:
        """x * (erf(x / sqrt(2)) + 1) * 0.5, with the half at any of the factors."""
        if node.op != "Mul":
            return None
        whole, outer = self.unscaled(node.outputs[0])
        product = self.maker(whole, "Mul")
        for left, right in orders(product) if product else ():
            (x, of_x), (gate, of_gate) = self.unscaled(left), self.unscaled(right)
            total = self.maker(gate, "Add")
            for curve, one in orders(total) if total and outer * of_x * of_gate == 0.5 else ():
                if (erf := self.maker(curve, "Erf")) and self.scalar(one) == 1:
                    source, inner = self.unscaled(erf.inputs[0])
                    if source == x and math.isclose(inner, math.sqrt(0.5), rel_tol=0.01):
                        return fused(node, "Gelu", [x])
        return None

    def attention(self, node: Node) -> Node | None:
        """softmax(q @ k * scale + mask) @ v. The exporter may turn a masked row's NaNs to zeros."""
        if node.op != "MatMul" or len(node.shape) not in (3, 4):
            return None
        weights = self.before_casts(node.inputs[0])
        if (guard := self.maker(weights, "Where")) and self.maker(guard.inputs[0], "IsNaN"):
            weights = guard.inputs[2]
        softmax = self.maker(weights, "Softmax")
        last = (-1, len(node.shape) - 1)
        if softmax is None or softmax.get("axis", -1 if softmax.opset >= 13 else 1) not in last:
            return None
        scores = self.before_casts(softmax.inputs[0])
        masked = self.maker(scores, "Add")
        for scaled, mask in orders(masked) if masked else [(scores, "")]:
            name, scale = self.unscaled(scaled)
            product = self.maker(name, "MatMul")
            if product and product.shape == softmax.shape and product.shape[:-1] == node.shape[:-1]:
                (queries, of_queries), (keys, of_keys) = map(self.unscaled, product.inputs)
                inputs = [queries, keys, node.inputs[1], mask]
                return fused(node, "gridmark.Attention", inputs, scale=scale * of_queries * of_keys)
        return None


def orders(node: Node) -> list[tuple[str, str]]:
    a, b = node.inputs
    return [(a, b), (b, a)]


def fused(last: Node, op: str, inputs: list[str], **attributes: float) -> Node:
    return dataclasses.replace(last, op=op, inputs=inputs, attributes=attributes)


def fuse(nodes: list[Node], constants: dict[str, Tensor], outputs: list[str]) -> list[Node]:
    """Replaces the last node of each pattern, and drops the nodes that nothing needs then."""
    graph = Graph(nodes, constants)
    needed = set(outputs)
    kept = []
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            patterns = (graph.linear, graph.silu, graph.gelu, graph.attention)
            kept.append(next(filter(None, (match(node) for match in patterns)), node))
            needed.update(filter(None, kept[-1].inputs))
    return kept[::-1]
