"""A subject in one type: what Gridmark compiles of it, and the programs that stand for it."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from bridge import Json, Kernel
from eager import Eager, Fused
from kinds import BUGS, RIGHT
from subjects import SUBJECTS, TYPES
from tiled import Tiled
from torch import Tensor

Program = Callable[[dict[str, Tensor]], tuple[Tensor, ...]]
BUFFER_TYPES = TYPES | {"i64": torch.int64}


@dataclass(frozen=True)
class Case:
    subject: str
    type: str

    @property
    def name(self) -> str:
        return f"{self.subject}_{self.type}"

    def compute(self, ops: Eager) -> tuple[Tensor, ...]:
        subject = SUBJECTS[self.subject]
        results = subject.compute(ops)
        results = results if isinstance(results, tuple) else (results,)
        return (ops.store(results[0]),) if subject.stores and isinstance(ops, Tiled) else results

    def variants(self) -> list[str]:
        """The names of its right variants and of its bugs."""
        ops = Tiled({}, TYPES[self.type])
        self.compute(ops)
        assert ops.reached <= {*RIGHT, *BUGS}, ops.reached - {*RIGHT, *BUGS}
        found = (
            ops.reached | {"eager", "fused", "compiled"} | ({"wide"} if ops.is_narrow else set())
        )
        found = {"tiled", *(SUBJECTS[self.subject].only or found)}
        return [name for name in RIGHT | BUGS if name in found]

    def program(self, variant: str) -> Program:
        dtype = TYPES[self.type]

        def wide(tensors: dict[str, Tensor]) -> tuple[Tensor, ...]:
            tensors = {name: x.float() if x.dtype == dtype else x for name, x in tensors.items()}
            results = self.compute(Eager(tensors, torch.float32))
            return tuple(x.to(dtype) if x.is_floating_point() else x for x in results)

        def fused(tensors: dict[str, Tensor]) -> tuple[Tensor, ...]:
            return self.compute(Fused(tensors, dtype))

        if variant == "compiled":
            # All cases share one function, which past a few compilations would quietly run eagerly.
            torch.compiler.reset()
            compiled: Program = torch.compile(fused, fullgraph=True, dynamic=False)
            return compiled
        if variant == "eager":
            return lambda tensors: self.compute(Eager(tensors, dtype))
        others = {"wide": wide, "fused": fused}
        return others.get(variant, lambda tensors: self.compute(Tiled(tensors, dtype, variant)))

    def kernel(self, variant: str, device: str) -> Kernel:
        return functools.partial(call, self.program(variant), device)

    def model_table(self, folder: Path) -> Json:
        """Its `[models]` table. A file that it needs is written in `folder`."""
        subject = SUBJECTS[self.subject]
        if subject.table:
            return subject.table | {"dtype": self.type}
        path = folder / f"{self.name}.{'mlir' if subject.mlir else 'onnx'}"
        if subject.mlir:
            path.write_text(subject.mlir.replace("xT>", f"x{self.type}>"))
        else:
            self.export(path)
        return {"file": path.name}

    def export(self, path: Path) -> None:
        """Writes PyTorch's export of `eager`, with weights that have shapes and no data."""
        import onnx  # Only the host that compiles needs it.

        ops, eager = Eager({}, TYPES[self.type]), self.program("eager")
        self.compute(ops)
        names = list(ops.tensors)

        class Model(torch.nn.Module):
            def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
                return eager(dict(zip(names, tensors, strict=True)))

        # The tracing exporter takes a fraction of the default one's time. It warns of each size
        # that becomes a constant.
        with warnings.catch_warnings(action="ignore"):
            tensors = tuple(ops.tensors.values())
            # Folded, RoPE would be a product with two tables, and a program that computes its
            # angles would not be a translation of the graph.
            folds = self.subject != "rope"
            torch.onnx.export(
                Model(), tensors, path, input_names=names, dynamo=False, do_constant_folding=folds
            )
        model = onnx.load(path)
        for info in [info for info in model.graph.input if info.name in ops.weights]:
            weight = model.graph.initializer.add(
                name=info.name,
                data_type=info.type.tensor_type.elem_type,
                dims=ops.tensors[info.name].shape,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            weight.external_data.add(key="location", value="absent")
            model.graph.input.remove(info)
        path.write_bytes(model.SerializeToString())


def call(program: Program, device: str, inputs: list[tuple[Json, bytearray]]) -> list[bytes]:
    tensors = {
        b["name"]: torch.frombuffer(data, dtype=BUFFER_TYPES[b["type"]]).view(b["shape"]).to(device)
        for b, data in inputs
    }
    count = len(tensors)
    with torch.no_grad():
        results = program(tensors)
    assert len(tensors) == count, f"the bundle has no input {list(tensors)[count:]}"
    return [x.cpu().contiguous().view(torch.uint8).numpy().tobytes() for x in results]


CASES = [Case(name, type) for name, subject in SUBJECTS.items() for type in subject.types]
