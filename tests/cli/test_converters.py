"""StableHLO, the torch dialect and .pt2 files run with no `import` line."""

import os
import shutil
import struct
import sys
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    ROOT,
    call,
    check_on_cpu,
    components,
    gridmark,
    gridmark_json,
    write,
    write_program,
)

VENV = ROOT / ".deps/venv/bin"
STABLEHLO = """module @jit_f {
  func.func public @main(%x: tensor<4x8xbf16>, %w: tensor<8x6xbf16>, %b: tensor<6xui8>)
      -> tensor<4x6xf32> {
    %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT],
        algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32,
            lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1,
            allow_imprecise_accumulation = false>
        : (tensor<4x8xbf16>, tensor<8x6xbf16>) -> tensor<4x6xf32>
    %1 = stablehlo.convert %b : (tensor<6xui8>) -> tensor<6xf32>
    %2 = stablehlo.broadcast_in_dim %1, dims = [1] : (tensor<6xf32>) -> tensor<4x6xf32>
    %3 = stablehlo.add %0, %2 : tensor<4x6xf32>
    return %3 : tensor<4x6xf32>
  }
}"""
SCATTER = """
func.func @main(%to: tensor<5x3xf32>, %at: tensor<4x1xi32>, %rows: tensor<4x3xf32>)
    -> tensor<5x3xf32> {
  %0 = "stablehlo.scatter"(%to, %at, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<
      update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],
      index_vector_dim = 1>}> ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    %sum = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<5x3xf32>, tensor<4x1xi32>, tensor<4x3xf32>) -> tensor<5x3xf32>
  return %0 : tensor<5x3xf32>
}"""
VHLO = """!t = !vhlo.tensor_v1<4x!vhlo.f32_v1>
vhlo.func_v1 @main(%x: !t) -> (!t) {
  %0 = "vhlo.multiply_v1"(%x, %x) : (!t, !t) -> !t
  "vhlo.return_v1"(%0) : (!t) -> ()
} {arg_attrs = #vhlo.array_v1<[]>, res_attrs = #vhlo.array_v1<[]>,
   sym_visibility = #vhlo.string_v1<"public">}"""
TORCH = """!rows = !torch.vtensor<[?,8],f32>
func.func @main(%x: !rows, %w: !torch.vtensor<[8,8],ui8>) -> !rows {
  %n = torch.symbolic_int "s0" {min_val = 2, max_val = 64} : !torch.int
  torch.bind_symbolic_shape %x, [%n], affine_map<()[s0] -> (s0, 8)> : !rows
  %f32 = torch.constant.int 6
  %0 = torch.prims.convert_element_type %w, %f32
      : !torch.vtensor<[8,8],ui8>, !torch.int -> !torch.vtensor<[8,8],f32>
  %1 = torch.aten.mm %x, %0 : !rows, !torch.vtensor<[8,8],f32> -> !rows
  %2 = torch.aten.relu %1 : !rows -> !rows
  return %2 : !rows
}"""


def compiled(file, *flags):
    manifest = gridmark_json("compile", file, "--target", "cpu", "-o", "bundle", *flags)
    return manifest["generations"][0]


def sources(generation):
    return {source for launch in generation["fusion"] for source in launch["sources"]}


def converter(name):
    return components()[f"converter of {name}"]


def test_stablehlo_runs_with_each_compiler_and_keeps_its_names():
    file = write("net.mlir", STABLEHLO)
    notes = {"builtin": "from StableHLO by iree-opt (iree-base-compiler 3.", "iree": "as it is"}
    for compiler, note in notes.items():
        record = check_on_cpu(file, "--compiler", compiler)
        assert record["verified"] and note in record["notes"][0]
    generation = compiled(file, "--fusion")
    assert {"line 4 (stablehlo.dot_general)", "line 11 (stablehlo.add)"} <= sources(generation)
    bias = generation["program"]["executable"]["buffers"][2]
    assert (bias["unsigned"], bias["max"]) == (True, 255)
    assert gridmark_json("estimate", file, "--device", "h100")["cases"][0]["flops"] >= 2 * 4 * 8 * 6
    assert "iree-base-compiler" in converter("StableHLO")["detail"]


def test_a_scatter_becomes_loops():
    assert check_on_cpu(write("scatter.mlir", SCATTER))["verified"]


def test_the_torch_dialect_runs_with_dynamic_sizes():
    file = write("net.mlir", TORCH)
    record = check_on_cpu(file, "--dims", "dim0=5")
    assert record["verified"] and "from the torch dialect by" in record["notes"][0]
    generation = compiled(file, "--dims", "dim0=5", "--fusion")
    assert {"line 8 (torch.aten.mm)", "line 9 (torch.aten.relu)"} <= sources(generation)
    assert generation["program"]["executable"]["buffers"][1]["unsigned"]


@pytest.mark.parametrize("text,flags", [(STABLEHLO, []), (TORCH, ["--dims", "dim0=5"])])
def test_bytecode_runs(text, flags):
    call(VENV / "iree-opt", write("net.mlir", text), "--emit-bytecode", "-o", "net.mlirbc")
    assert check_on_cpu("net.mlirbc", *flags)["verified"]


def test_a_portable_artifact_runs_alone_or_as_jax_serialises_it():
    call(VENV / "iree-opt", write("net.mlir", VHLO), "--emit-bytecode", "-o", "portable.mlirbc")
    module = Path("portable.mlirbc").read_bytes()
    # A FlatBuffer whose root table, at 36, has only field 13: a vector of bytes.
    fields = struct.pack("<16H", 32, 8, *[0] * 13, 4)
    table = struct.pack("<iII", 32, 4, len(module))
    Path("exported.mlirbc").write_bytes(struct.pack("<I", 36) + fields + table + module)
    assert check_on_cpu("portable.mlirbc")["verified"]
    assert check_on_cpu("exported.mlirbc")["verified"]


def test_bytecode_that_cannot_be_read_leads_to_text():
    call(VENV / "iree-opt", write("net.mlir", STABLEHLO), "--emit-bytecode", "-o", "net.mlirbc")
    # The version follows the four bytes of magic, as a number shifted left with its low bit set.
    content = Path("net.mlirbc").read_bytes()
    Path("net.mlirbc").write_bytes(content[:4] + bytes([100 << 1 | 1]) + content[5:])
    assert "Save the model as text" in check_on_cpu("net.mlirbc", code=1)["error"]
    assert check_on_cpu("net.mlir")["verified"]


def test_a_mistake_in_the_file_is_located():
    error = check_on_cpu(write("net.mlir", STABLEHLO.replace("%0, %2", "%0, %1")), code=1)["error"]
    assert "net.mlir:11:" in error


def test_mlir_that_only_mentions_those_dialects_is_not_converted():
    text = """// %r = stablehlo.negate %x, of !torch.vtensor
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> attributes {torch.was = "!torch.nn"} {
      %r = arith.negf %x {was = "stablehlo.negate"} : tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    assert "notes" not in check_on_cpu(write("net.mlir", text))


def test_a_conversion_is_cached_until_the_converter_changes(monkeypatch):
    wrapper = f'#!/bin/sh\necho >> {Path.cwd()}/log\nexec {VENV}/iree-opt "$@"\n'
    monkeypatch.setenv("PATH", str(write_program("bin/iree-opt", wrapper).parent), prepend=":")
    file = write("net.mlir", STABLEHLO)
    first = compiled(file)
    calls = Path("log").read_text()
    gridmark("compile", file, "--target", "sm_80,gfx942", "-o", "others")
    assert Path("log").read_text() == calls
    write_program("bin/iree-opt", wrapper + "# A new release.\n")
    second = compiled(file)
    assert Path("log").read_text() == 2 * calls
    assert first["id"] == second["id"] and first["fingerprint"] != second["fingerprint"]


@pytest.mark.parametrize("text,flags", [(STABLEHLO, []), (TORCH, ["--dims", "dim0=5"])])
def test_installing_what_the_error_names_works(text, flags):
    # Away from the checkout, Gridmark does not see the Python environment there.
    Path("a/b/bin").mkdir(parents=True)
    program = shutil.copy(BUILD / "bin/gridmark", "a/b/bin")
    Path("a/b/share").symlink_to(BUILD / "share")
    command = [program, "run", write("net.mlir", text), "--device", "cpu", "--check-only", *flags]
    refused = call(*command, env=os.environ | {"PATH": "/nowhere"}, code=1)
    assert "pip install iree-base-compiler" in refused.stdout + refused.stderr
    call(*command, env=os.environ | {"PATH": str(VENV)})


FAKE_TORCH = """
import types, onnx as real_onnx
TEXT = '<ir_version: 8, opset_import: ["" : 17]> g (float[4] x) => (float[4] y) { y = Neg(x) }'
def save(path, external_data):
    real_onnx.save(real_onnx.parser.parse_model(TEXT), path)
export = types.SimpleNamespace(load=lambda path: types.SimpleNamespace(state_dict={}))
onnx = types.SimpleNamespace(export=lambda program, **options: types.SimpleNamespace(save=save))
"""


def test_a_pt2_file_goes_through_the_python_that_is_named(monkeypatch):
    """With a stand-in for PyTorch. The next test has the real one."""
    archive = Path(shutil.make_archive("net", "zip", write("in/x", "").parent)).rename("net.pt2")
    monkeypatch.setenv(
        "GRIDMARK_PYTHON", str(write_program("python", '#!/bin/sh\npython3 -S "$@"'))
    )
    error = check_on_cpu(archive, code=1)["error"]
    assert "pip install torch onnxscript" in error and "lacks torch" in error
    assert not converter(".pt2")["found"]

    write("site/torch.py", FAKE_TORCH)
    for name in ("torch", "onnxscript"):
        write(f"site/{name}-9.1.dist-info/METADATA", f"Name: {name}\nVersion: 9.1\n")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    monkeypatch.setenv("GRIDMARK_PYTHON", sys.executable)
    record = check_on_cpu(archive)
    assert record["verified"] and "(torch 9.1, onnxscript 9.1)" in record["notes"][0]
    assert converter(".pt2")["found"]
    assert "net.pt2: " in check_on_cpu(archive, "--dims", "n=1", code=1)["error"]
    assert "not an archive from" in check_on_cpu(write("text.pt2", "text"), code=1)["error"]

    write_program("env/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    monkeypatch.setenv("GRIDMARK_PYTHON", "env")
    assert converter(".pt2")["found"]


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_real_pt2_file_runs(device):
    if not converter(".pt2")["found"]:
        pytest.skip("needs PyTorch: set GRIDMARK_PYTHON")
    program = f"""if True:
        import torch
        torch.set_default_device("{device}")
        net = torch.nn.Sequential(torch.nn.Linear(32, 48), torch.nn.GELU()).bfloat16()
        x = torch.zeros(4, 32, dtype=torch.bfloat16)
        torch.export.save(torch.export.export(net, (x,)), "net.pt2")
    """
    call(os.environ.get("GRIDMARK_PYTHON", "python3"), "-c", program)
    record = check_on_cpu("net.pt2")
    assert record["verified"]
    assert any("Seeded" in note for note in record["notes"]) == (device == "meta")


CONTROL_FLOW = {
    "cond": """%r = "stablehlo.case"(%i) ({
      %a = stablehlo.cosine %x : tensor<8xf32>
      stablehlo.return %a : tensor<8xf32>
    }, {
      %a = stablehlo.sine %x : tensor<8xf32>
      stablehlo.return %a : tensor<8xf32>
    }) : (tensor<i32>) -> tensor<8xf32>""",
    "while": """%r = stablehlo.while(%v = %x) : tensor<8xf32> cond {
      %low = stablehlo.constant dense<0.1> : tensor<f32>
      %top = stablehlo.reduce(%v init: %low) applies stablehlo.maximum across dimensions = [0]
          : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
      %more = stablehlo.compare GT, %top, %low : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %half = stablehlo.constant dense<0.5> : tensor<8xf32>
      %next = stablehlo.multiply %v, %half : tensor<8xf32>
      stablehlo.return %next : tensor<8xf32>
    }""",
}


@pytest.mark.parametrize("kind", CONTROL_FLOW)
def test_control_flow_on_tensors_leads_to_iree(kind):
    head = "func.func @main(%i: tensor<i32>, %x: tensor<8xf32>) -> tensor<8xf32>"
    file = write("net.mlir", f"{head} {{\n{CONTROL_FLOW[kind]}\nreturn %r : tensor<8xf32>\n}}")
    error = check_on_cpu(file, code=1)["error"]
    assert "control flow on tensors" in error and "--compiler iree" in error
    assert check_on_cpu(file, "--compiler", "iree")["status"] == "ok"
