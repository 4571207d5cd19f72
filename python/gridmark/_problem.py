"""One workload of a problem of SOL-ExecBench or FlashInfer-Bench, as a case."""

import ast
import dataclasses
import functools
import json
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from gridmark import _check
from gridmark._case import Case
from gridmark._core import Error
from gridmark._function import import_file, seed_libraries
from gridmark._problem_inputs import random_input, torch_type
from gridmark._solution import load_solution, write_source

ARITHMETIC: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
# Both benchmarks' rtol and atol.
USUAL_TOLERANCE = 0.01


def evaluate(formula: str | int, axes: dict[str, int]) -> int:
    def value_of(node: ast.expr) -> float:
        match node:
            case ast.Constant(value=int(number) | float(number)):
                return number
            case ast.Name(id=name) if name in axes:
                return axes[name]
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                return ARITHMETIC[type(op)](value_of(left), value_of(right))
            case ast.UnaryOp(op, operand) if type(op) in ARITHMETIC:
                return ARITHMETIC[type(op)](value_of(operand))
        raise Error(f"the workload gives no size for '{ast.unparse(node)}'", "load")

    text = str(formula)
    size = axes[text] if text in axes else value_of(ast.parse(text, mode="eval").body)
    if size % 1:
        raise Error(f"the size '{formula}' is {size}, which is no whole number", "load")
    return int(size)


@dataclasses.dataclass
class ProblemCase(Case):
    """Judged by its benchmark's rules, unless the suite gives a tolerance."""

    rules: _check.Rules = dataclasses.field(default_factory=dict)

    def rules_for(self, dtype: str, expected_dtype: str) -> _check.Rules:
        is_given = (self.tolerance, self.rtol, self.atol) != (None, None, None)
        return super().rules_for(dtype, expected_dtype) if is_given else self.rules

    def judge(self, actual: _check.Outputs, expected: _check.Outputs) -> dict[str, Any]:
        for name, own in actual.items():
            if name in expected and own.dtype != expected[name].dtype:
                return {"wrong": f"'{name}' is {own.dtype}, and should be {expected[name].dtype}"}
        return super().judge(actual, expected)


class Problem:
    def __init__(self, path: Path, model: dict[str, Any], sources: Path, device: str) -> None:
        self.folder, self.model, self.sources, self.device = path.parent, model, sources, device
        self.definition = json.loads(path.read_bytes())
        self.workload = model["params"]
        self.is_sol = model["problem"] == "sol-execbench"
        for key in ("axes", "inputs", "outputs"):
            if not isinstance(self.definition.get(key), dict):
                raise Error(f"the problem's definition has no table '{key}'", "load")
        declared = self.definition["axes"].items()
        self.axes = {name: axis["value"] for name, axis in declared if axis["type"] == "const"}
        self.axes |= self.workload["axes"]
        for name, axis in declared:
            if axis["type"] == "expr":
                self.axes[name] = evaluate(axis["expression"], self.axes)
        reference = write_source(sources, "_reference.py", self.definition["reference"])
        self.reference = import_file(reference)

    def shape_of(self, tensor: dict[str, Any]) -> list[int] | None:
        """None for a Python scalar."""
        shape = tensor.get("shape")
        return None if shape is None else [evaluate(size, self.axes) for size in shape]

    def read_tensor(self, name: str, given: dict[str, Any]) -> torch.Tensor:
        from safetensors import safe_open

        with safe_open(self.folder / given["path"], "pt") as file:
            tensor = file.get_tensor(given["tensor_key"])
        declared = self.definition["inputs"][name]
        wanted = (torch_type(declared["dtype"]), self.shape_of(declared) or [])
        if (tensor.dtype, list(tensor.shape)) != wanted:
            has = f"{tensor.dtype} {list(tensor.shape)}"
            raise Error(f"the file's '{name}' is {has}, not {wanted[0]} {wanted[1]}", "load")
        return tensor.to(self.device, copy=True)

    def make_inputs(self) -> list[Any]:
        given = self.workload.get("inputs") or {}
        scalars = {name: one["value"] for name, one in given.items() if one["type"] == "scalar"}
        custom = {}
        if entry := self.definition.get("custom_inputs_entrypoint"):
            custom = getattr(self.reference, entry)(self.axes | scalars, torch.device(self.device))
        inputs = []
        for name, tensor in self.definition["inputs"].items():
            kind = given.get(name, {}).get("type", "random")
            if kind == "scalar":
                value = scalars[name]
            elif kind == "safetensors":
                value = self.read_tensor(name, given[name])
            elif kind == "custom" and name in custom:
                value = custom[name]
                value = value.to(self.device) if isinstance(value, torch.Tensor) else value
            elif kind == "random":
                value = random_input(name, tensor, self.shape_of(tensor), self.device, self.is_sol)
                if name == "probs" and self.definition.get("op_type") == "sampling":
                    value = value.softmax(-1)
            else:
                raise Error(f"nothing makes the input '{name}', of the type '{kind}'", "load")
            inputs.append(value)
        return inputs

    def by_name(self, result: Any) -> dict[str, Any]:
        names = list(self.definition["outputs"])
        if isinstance(result, dict):
            return {name: result[name] for name in names if name in result}
        values = result if isinstance(result, tuple | list) else [result]
        if len(values) != len(names):
            raise Error(f"it returns {len(values)} outputs, and the problem has {len(names)}")
        declared = self.definition["outputs"].values()
        return {
            name: torch.tensor(value, dtype=torch_type(tensor["dtype"]))
            if isinstance(value, int | float)
            else value
            for name, value, tensor in zip(names, values, declared, strict=True)
        }

    def returning(self, function: Callable[..., Any], inputs: list[Any]) -> dict[str, Any]:
        return self.by_name(function(*inputs))

    def expected(self, inputs: list[Any]) -> dict[str, Any]:
        return self.returning(self.reference.run, inputs)

    def rules(self) -> _check.Rules:
        if self.is_sol:
            stated = self.workload.get("tolerance") or {}
            return {
                "relative": stated.get("max_rtol", USUAL_TOLERANCE),
                "absolute": stated.get("max_atol", USUAL_TOLERANCE),
                "matched_share": stated.get("required_matched_ratio", 0.99),
                "cap": stated.get("max_error_cap") or 0,
            }
        is_moe = self.definition.get("op_type") == "moe" or "moe_fp8" in self.definition["name"]
        share = 0.95 if is_moe else 1
        return {"relative": USUAL_TOLERANCE, "absolute": USUAL_TOLERANCE, "matched_share": share}

    def is_comparable(self) -> bool:
        """FlashInfer-Bench judges random samples and sets of indices by rules of their own."""
        is_top_k = self.definition["name"].startswith("dsa_topk_indexer")
        return self.definition.get("op_type") != "sampling" and not is_top_k

    def make_case(self, seed: int) -> Case:
        seed_libraries(seed)
        inputs = self.make_inputs()
        reference = functools.partial(self.expected, inputs)
        if not self.model.get("solution"):
            return Case(reference)
        function, writes_outputs = load_solution(
            self.folder / self.model["solution"], self.sources, len(inputs)
        )
        work: Callable[[], Any] = functools.partial(self.returning, function, inputs)
        if writes_outputs:
            outputs = {
                name: torch.zeros(
                    self.shape_of(tensor) or [],
                    dtype=torch_type(tensor["dtype"]),
                    device=self.device,
                )
                for name, tensor in self.definition["outputs"].items()
            }

            def write() -> dict[str, Any]:
                function(*inputs, *outputs.values())
                return outputs

            work = write
        return ProblemCase(work, reference if self.is_comparable() else None, rules=self.rules())
