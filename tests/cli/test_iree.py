"""IREE gets its own inputs as they are, and its records have a time for each dispatch."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import (
    BUILD,
    ROOT,
    call,
    gridmark,
    gridmark_json,
    records_in,
    runs_of,
    write,
    write_program,
    write_records,
)
from conftest import record as made_up_record

VENV = ROOT / ".deps/venv/bin"
pytestmark = pytest.mark.skipif(not (VENV / "iree-compile").exists(), reason="needs IREE")

LAYER = """!x = tensor<8x16xf32>
!w = tensor<16x16xf32>
util.global private @w = #flow.parameter.named<"net"::"fc.weight"> : !w
util.func private @product(%x: !x, %w: !w) -> !x {
  %zeros = arith.constant dense<0.0> : !x
  %y = linalg.matmul ins(%x, %w : !x, !w) outs(%zeros : !x) -> !x
  util.return %y : !x
}
util.func public @forward(%x: !x) -> !x {
  %w = util.global.load @w : !w
  %y = util.call @product(%x, %w) : (!x, !w) -> !x
  %kept = util.optimization_barrier %y : !x
  %z = util.call @product(%kept, %w) : (!x, !w) -> !x
  util.return %z : !x
}"""
TORCH = """!rows = !torch.vtensor<[?,8],f32>
func.func @main(%x: !rows, %w: !torch.vtensor<[8,8],f32>) -> !rows {
  %0 = torch.aten.mm %x, %w : !rows, !torch.vtensor<[8,8],f32> -> !rows
  %1 = torch.aten.tanh %0 : !rows -> !rows
  return %1 : !rows
}"""
SORT = """func.func @main(%x: tensor<4x32xf32>) -> tensor<4x32xf32> {
  %0 = "stablehlo.sort"(%x) <{dimension = 1 : i64}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<4x32xf32>) -> tensor<4x32xf32>
  return %0 : tensor<4x32xf32>
}"""
SCALARS = """util.func @f(%x: tensor<6xf32>, %scale: f32, %n: i32) -> (tensor<2x3xf32>, i32) {
  %all = flow.tensor.splat %scale : tensor<6xf32>
  %y = arith.mulf %x, %all : tensor<6xf32>
  %z = flow.tensor.reshape %y : tensor<6xf32> -> tensor<2x3xf32>
  %twice = arith.addi %n, %n : i32
  util.return %z, %twice : tensor<2x3xf32>, i32
}"""
# Gridmark has no complex numbers.
MODULUS = """func.func @f(%x: tensor<16xcomplex<f32>>) -> tensor<16xf32> {
  %empty = tensor.empty() : tensor<16xf32>
  %y = linalg.map { complex.abs } ins(%x : tensor<16xcomplex<f32>>) outs(%empty : tensor<16xf32>)
  return %y : tensor<16xf32>
}"""
IN_PLACE = """!t = !torch.vtensor<[8],f32>
func.func @main(%cache: !torch.tensor<[8],f32>, %x: !t) -> !t {
  %0 = torch.aten.neg %x : !t -> !t
  torch.overwrite.tensor.contents %0 overwrites %cache : !t, !torch.tensor<[8],f32>
  %1 = torch.aten.tanh %x : !t -> !t
  return %1 : !t
}"""


def run(file, *flags, code=0):
    (record,) = runs_of(file, "--device", "cpu", *flags, code=code)
    return record


def checked(file, *flags, code=0):
    return run(file, "--compiler", "iree", "--check-only", *flags, code=code)


def script(path, text):
    return write_program(path, "#!/bin/bash\n" + text)


def suite(model, compile="", command="iree-compile", target="cpu", device="cpu"):
    return write(
        "suite.toml",
        f"""schema = 1
        compilers.mine = {{ kind = "iree", command = ["{command}"] }}
        models.m = {{ {model} }}
        compile.c = {{ compiler = "mine", targets = ["{target}"]{compile} }}
        execution.brief.max_time_s = 0.05
        benchmarks = [{{ models = "m", compile = "c", execution = "brief", devices = "{device}" }}]
        """,
    )


def safetensors(path, key, values):
    header = {key: {"dtype": "F32", "shape": values.shape, "data_offsets": [0, values.nbytes]}}
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + values.tobytes())


def weights():
    return np.random.default_rng(1).uniform(-1, 1, (16, 16)).astype(np.float32)


def test_iree_gets_the_file_itself():
    script("spy", f'echo "$@" >> {Path.cwd()}/calls\nexec {VENV}/iree-compile "$@"')
    file = write("net.mlir", TORCH)
    record = run(suite('file = "net.mlir", dims.dim0 = 5', command="./spy"), "--check-only")
    assert record["verified"] and "IREE got the file as it is" in record["notes"][0]
    (final,) = [line for line in Path("calls").read_text().splitlines() if "module.vmfb" in line]
    assert str(file) in final.split()


@pytest.mark.parametrize("text", [SORT, SCALARS, "\ufeff" + SCALARS.replace("\n", "\r\n")])
def test_its_dialects_are_verified(text):
    assert checked(write("m.mlir", text))["verified"]


def test_a_wrong_build_is_caught():
    """The fault comes after the step that the reference starts from."""
    write("net.mlir", TORCH)
    write("wrong.mlir", TORCH.replace("aten.tanh", "aten.sin"))
    script(
        "faulty",
        f"""[[ $* == *compile-to=input* ]] || set -- "${{@/net.mlir/wrong.mlir}}"
        exec {VENV}/iree-compile "$@" """,
    )
    file = suite('file = "net.mlir", dims.dim0 = 5', command="./faulty")
    assert run(file, "--check-only", code=112)["status"] == "wrong_result"


def test_parameters_travel_in_the_bundle_and_give_numpys_result():
    file = write("m.mlir", LAYER.replace("#flow.", "#stream."))  # As older exporters write it.
    w = weights()
    safetensors("my weights.safetensors", "fc.weight", w)
    words = ["--compiler", "iree", "--parameters", "net=my weights.safetensors"]
    gridmark("compile", file, "--target", "cpu", *words, "-o", "bundle")
    Path("my weights.safetensors").unlink()
    call(BUILD / "bin/gridmark-run", "bundle", "--check-only", "--save-outputs", "saved", "-o", "r")
    assert any(record.get("verified") for record in records_in("r"))
    x = np.load(next(Path("saved").glob("*.inputs.npz")))["arg0"]
    y = np.load(next(Path("saved").glob("*.outputs.npz")))["result0"]
    np.testing.assert_allclose(y, x @ w @ w, rtol=1e-3, atol=1e-4)


def test_parameters_without_a_file_come_from_the_seed():
    record = checked(write("m.mlir", LAYER))
    assert record["verified"] and "(1) come from the seed" in record["notes"][-1]


def test_a_parameter_needs_no_scope():
    safetensors("w.safetensors", "fc.weight", weights())
    file = write("m.mlir", LAYER.replace('"net"::', ""))
    assert checked(file, "--parameters", "w.safetensors")["verified"]


def test_new_parameters_are_not_taken_from_the_cache():
    write("m.mlir", LAYER)
    file = suite('file = "m.mlir", parameters = "w.irpa"')
    records = []
    for value in ("0.5", "0.25"):
        call(
            VENV / "iree-create-parameters",
            f"--splat=fc.weight=16x16xf32={value}",
            "--output=w.irpa",
        )
        records.append(run(file, "--check-only"))
        assert records[-1]["verified"] and "repeat one value" in records[-1]["notes"][1]
    assert records[0]["fingerprint"] != records[1]["fingerprint"]


def test_parameters_that_do_not_fit_are_named():
    file = write("m.mlir", LAYER)
    safetensors("w.safetensors", "fc.bias", weights())
    assert (
        "'fc.weight' of the scope 'net'"
        in checked(file, "--parameters=w.safetensors", code=1)["error"]
    )
    assert "the scopes 'net'" in checked(file, "--parameters=nte=w.safetensors", code=1)["error"]
    assert "absent.irpa" in checked(file, "--parameters=absent.irpa", code=1)["error"]
    assert ".gguf file, not 'w.npy'" in gridmark("list", file, "--parameters=w.npy", code=2).stderr


@pytest.mark.parametrize("text,why", [(MODULUS, "complex<f32>"), (IN_PLACE, "in place")])
def test_without_a_reference_nothing_is_called_verified(text, why):
    record = checked(write("m.mlir", text))
    assert record["status"] == "ok" and not record.get("verified") and record["check"]["unchecked"]
    assert "no reference" in record["notes"][0] and why in record["notes"][0]


def test_outputs_that_the_user_gives_stand_in_for_a_reference():
    x = np.random.default_rng(2).uniform(-1, 1, (16, 2)).astype(np.float32)
    np.save("x.npy", x)
    np.save("right.npy", np.hypot(*x.T))
    np.save("wrong.npy", np.abs(x).sum(1))
    words = [write("m.mlir", MODULUS), "--inputs", "x.npy", "--expect"]
    assert checked(*words, "right.npy")["verified"]
    assert checked(*words, "wrong.npy", code=112)["status"] == "wrong_result"


def test_a_mistake_in_the_file_is_located():
    error = checked(write("m.mlir", SCALARS.replace("%x, %all", "%x, %al")), code=1)["error"]
    assert "m.mlir:3:" in error


@pytest.mark.parametrize("method", ["iree-profile", "iree-dispatch-alone"])
def test_each_dispatch_has_a_time(method):
    for name in ("iree-compile", "iree-run-module", "iree-benchmark-module"):
        script(f"release/{name}", f'exec {VENV}/{name} "$@"')
    if method == "iree-dispatch-alone":
        old = f'set -o pipefail\n{VENV}/iree-benchmark-module "$@" | grep -v dispatch_statistics'
        script("release/iree-benchmark-module", old)
    softmax = """%empty = tensor.empty() : !x
      %s = linalg.softmax dimension(1) ins(%z : !x) outs(%empty : !x) -> !x
      util.return %s"""
    write("m.mlir", LAYER.replace("util.return %z", softmax))
    file = suite('file = "m.mlir"', command="release/iree-compile")
    built, record = gridmark_json("run", file)["records"]
    assert record["verified"] and record["timing"]["kernel_method"] == method
    matmul, softmax = record["kernels"]
    assert "matmul_8x16x16" in matmul["name"] and "softmax" in softmax["name"]
    assert matmul["median_ns"] > 0 and softmax["median_ns"] > 0
    assert [k["name"] for k in built["compile"]["kernels"]] == [matmul["name"], softmax["name"]]

    (again,) = gridmark_json("compile", file, "--no-cache", "-o", "b", "--dump-ir", "ir")[
        "generations"
    ]
    assert (again["binary_hash"], again["fingerprint"]) == (
        built["binary_hash"],
        built["fingerprint"],
    )
    if method == "iree-dispatch-alone":
        benchmarks = next(Path("ir").glob("*/dispatches.mlir")).read_text()
        assert f'"{matmul["name"]}:0:2"' in benchmarks, "the function calls it twice"


def test_a_dispatch_is_blamed_only_if_both_sides_timed_it_in_one_way():
    def side(ns, method):
        timing = {"method": "iree-benchmark-module", "cache": "warm", "repeat_count": 1}
        kernels = [{"name": "slow_one", "median_ns": ns - 100}, {"name": "b", "median_ns": 100}]
        one = made_up_record("m", 0, ns, kernels=kernels, timing=timing | {"kernel_method": method})
        return write_records(f"{ns}.jsonl", [one] * 5)

    for method, is_blamed in [("iree-profile", True), ("iree-dispatch-alone", False)]:
        report = gridmark("compare", side(1000, "iree-profile"), side(2000, method), code=1).stdout
        assert ("slow_one" in report) == is_blamed


@pytest.mark.parametrize("shape", ["dtype = 'f16'", "dtype = 'f32', heads_kv = 2, causal = true"])
def test_attention_can_be_irees_own_operation(shape):
    model = f"op = 'attention', heads_q = 4, seq_q = 32, head_dim_qk = 16, {shape}"
    file = suite(model, ", options.attention_op = true")
    gridmark("compile", file, "-o", "bundle", "--dump-ir", "ir")
    assert "iree_linalg_ext.attention" in next(Path("ir").glob("*/input.mlir")).read_text()
    record = run("bundle", "--check-only")
    assert record["verified"] and record["check"]["stresses"] > 0


def test_a_file_with_irees_attention_is_verified():
    model = "op = 'attention', heads_q = 2, seq_q = 32, head_dim_qk = 16, dtype = 'f16'"
    file = suite(model, ", options.attention_op = true")
    gridmark("compile", file, "-o", "bundle", "--dump-ir", "ir")
    text = next(Path("ir").glob("*/input.mlir")).read_text()
    assert "iree_linalg_ext.attention" in text and checked(write("m.mlir", text))["verified"]


def test_an_op_that_a_newer_mlir_has_dropped_is_replaced():
    text = """!t = tensor<8xf32>
    func.func @f(%x: !t, %y: !t) -> !t {
      %empty = tensor.empty() : !t
      %0 = linalg.add ins(%x, %y : !t, !t) outs(%empty : !t) -> !t
      %1 = linalg.exp ins(%0 : !t) outs(%empty : !t) -> !t
      return %1 : !t
    }"""
    record = checked(write("m.mlir", text))
    assert record["verified"] and "other ops for linalg.add" in record["notes"][0]


def test_a_release_that_prints_no_resources_still_has_a_reference():
    text = """util.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %w = arith.constant dense_resource<w> : tensor<2xf32>
      %y = arith.mulf %x, %w : tensor<2xf32>
      util.return %y : tensor<2xf32>
    }\n{-# dialect_resources: { builtin: { w: "0x040000000000004000004040" } } #-}"""
    write("m.mlir", text)
    script(
        "old",
        f"""{VENV}/iree-compile "$@" || exit
        [[ $* != *compile-to=input* ]] || sed -i '/^{{-#/,$d' "${{@: -1}}" """,
    )
    assert run(suite('file = "m.mlir"', command="./old"), "--check-only")["verified"]


def test_fp8_inputs_run():
    assert run(suite("op = 'matmul', m = 8, n = 16, k = 32, dtype = 'fp8'"), "--check-only")[
        "verified"
    ]


def test_a_release_with_the_older_flag_for_amd_works():
    script(
        "old",
        f"""for word; do [[ $word == --iree-rocm-target=* ]] || continue
          echo "iree-compile: Unknown command line argument '$word'." >&2; exit 1; done
        exec {VENV}/iree-compile "${{@/--iree-hip-target/--iree-rocm-target}}" """,
    )
    file = suite("op = 'matmul', m = 64, n = 64, k = 64", "", "./old", "gfx942", "mi300x")
    (generation,) = gridmark_json("compile", file, "-o", "bundle")["generations"]
    assert generation["statistics"]["kernels"][0]["registers"] > 0
    assert generation["program"]["executable"]["iree"]["dispatch_modules"]
    assert "compiled_for" not in generation["program"]


def test_code_for_another_gpu_says_so():
    file = suite("op = 'matmul', m = 64, n = 64, k = 64", target="sm_90a", device="h100")
    assert (
        "does not know sm_90a, so the code is for sm_80"
        in gridmark("compile", file, "-o", "b").stderr
    )
    records = gridmark_json("run", "b", code=None)["records"]
    assert [record["compiled_for"] for record in records] == ["sm_80", "sm_80"]
