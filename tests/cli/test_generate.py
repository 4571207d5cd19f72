"""`generate` on models: each dispatch as a weighted case."""

import collections
import hashlib
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, call, gridmark, gridmark_json, runs_of, write
from onnx_cases import build, floats, integers, run_onnxruntime


def generate(*words, suite="suite.toml"):
    return gridmark_json("generate", *words, "-o", suite)


def weights(result):
    """By each case's name, without the hash of a file."""
    return {re.sub(r"_[0-9a-f]{8}$", "", c["name"]): c["weights"] for c in result["cases"]}


def layers(name, widths, activation="Relu"):
    """A stack of dense layers. Its first and last widths are those of its input and output."""
    steps, matrices = [], {}
    for i, shape in enumerate(zip(widths, widths[1:], strict=False)):
        matrices[f"w{i}"] = floats(*shape)
        steps.append(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = {activation}(p{i})")
    path = build(" ".join(steps), {"x0": floats(8, widths[0])}, matrices, f"x{len(steps)}")
    Path(name).parent.mkdir(exist_ok=True)
    return Path(path).rename(name)


def test_equal_dispatches_are_one_case_with_a_weight_for_each_model():
    result = generate(layers("a.onnx", [16, 16, 16, 32]), layers("b.onnx", [16, 16, 24]))
    assert weights(result) == {
        "matmul_8x16x16_f32": {"a": 2, "b": 1},
        "matmul_8x32x16_f32": {"a": 1},
        "matmul_8x24x16_f32": {"b": 1},
    }
    assert result["workloads"] == [
        {"name": "a", "cases": 2, "weight": 3},
        {"name": "b", "cases": 2, "weight": 2},
    ]
    runs = runs_of("suite.toml", "--device", "cpu", "--tag", "a")
    assert [(run["status"], run["verified"]) for run in runs] == [("ok", True)] * 2
    assert {"a", "weight:a=2", "b", "weight:b=1"} in [set(run["tags"]) for run in runs]
    assert "(MatMul)" in Path("suite.toml").read_text()


def test_what_stayed_keeps_its_id_and_its_lock_when_the_model_changes():
    before = generate(layers("net.onnx", [16, 16, 32, 48]))
    gridmark("check", "suite.toml", "--update")
    kept, edited, stale = sorted(Path("suite-cases").iterdir())
    text = kept.read_text()
    write(edited, "// Mine.\n" + edited.read_text())

    after = generate(layers("net.onnx", [24, 16, 16, 16]))
    old = {c["name"]: c["id"] for c in before["cases"]}
    assert [(c["name"], c["id"]) for c in after["cases"] if not c["new"]] == [
        (kept.stem, old[kept.stem])
    ]
    assert weights(after)["matmul_8x16x16_f32"] == {"net": 2} and len(after["removed"]) == 2
    assert kept.read_text() == text and edited.exists() and not stale.exists()
    assert kept.stem not in gridmark("check", "suite.toml", code=1).stdout
    said = gridmark("generate", "net.onnx", "-o", "suite.toml").stdout
    assert "Wrote 2 cases to suite.toml: 2 as before, 0 new, 0 gone." in said


def test_models_of_one_name_are_told_apart():
    result = generate(layers("old/net.onnx", [16, 16]), layers("new/net.onnx", [16, 16, 16]))
    assert weights(result) == {"matmul_8x16x16_f32": {"net_old": 1, "net_new": 2}}


OPERATIONS = """schema = 1
[models.matmul]
shapes = [
  { m = 24, n = 40, k = 56, dtype = "f16" },
  { batch = 3, m = 24, n = 40, k = 56, dtype = "bf16", out_dtype = "f32", transpose_a = true },
  { m = 1, n = 40, k = 56, dtype = "i8", transpose_b = true },
  { m = 24, n = 40, k = 56, dtype = "f32", bias_gelu = true },
]
[models.conv]
op = "conv"
shapes = [
  { n = 2, c = 16, h = 9, w = 11, k = 8, r = 3, s = 3, pad = 1, stride = 2 },
  { n = 2, c = 3, h = 9, w = 11, k = 8, r = 3, s = 2, dilation = 2, pad_h = 2 },
  { n = 1, c = 8, h = 9, w = 11, k = 16, r = 3, s = 3, groups = 2, layout = "nhwc", stride_w = 2 },
  { n = 2, c = 8, h = 9, w = 11, k = 8, r = 5, s = 5, groups = 8, pad = 2 },
]
[models.attention]
op = "attention"
shapes = [
  { batch = 2, heads_q = 4, seq_q = 32, head_dim_qk = 16, causal = true },
  { heads_q = 4, heads_kv = 2, seq_q = 1, seq_kv = 48, head_dim_qk = 16, head_dim_v = 32 },
]
[models.softmax]
op = "softmax"
rows = 12
cols = 40
[models.layer_norm]
op = "layer_norm"
rows = 12
cols = 40
dtype = "f32"
"""


def test_the_mlir_of_an_operation_is_seen_to_be_that_operation():
    write("operations.toml", OPERATIONS)
    gridmark("compile", "operations.toml", "--target", "cpu", "-o", "bundle", "--dump-ir", "ir")
    files = [
        write(f"mlir/{path.parent.name}.mlir", path.read_text())
        for path in Path("ir").glob("*/01-input.mlir")
    ]
    assert sorted(weights(generate(*files))) == sorted(weights(generate("operations.toml")))
    assert len(files) == 12 and not Path("suite-cases").exists()


@pytest.mark.parametrize(
    ("nodes", "inputs", "name"),
    [
        ("y = Softmax(x)", [(2, 6, 40)], "softmax_12x40_f32"),
        ("y = LayerNormalization(x, a, b)", [(12, 40), (40,), (40,)], "layer_norm_12x40_f32"),
        ("y = Gemm <transB = 1> (x, a)", [(8, 16), (24, 16)], "matmul_8x24x16_f32_nt"),
        (
            "y = Conv <pads = [1, 1, 1, 1]> (x, a)",
            [(2, 16, 8, 8), (24, 16, 3, 3)],
            "conv_2x16x8x8_24x3x3_p1_nchw_f32",
        ),
        # These only look like one.
        ("y = LogSoftmax(x)", [(12, 40)], "reduce_12x40_f32"),
        ("y = Softmax <axis = 0> (x)", [(40, 40)], "reduce_40x40_f32"),
        ("y = Gemm <alpha = 2.0> (x, a)", [(8, 16), (16, 24)], "matmul_8x24x16_f32"),
    ],
)
def test_an_onnx_node_is_an_operation_only_if_it_computes_the_same(nodes, inputs, name):
    given = dict(zip("xab", [floats(*shape) for shape in inputs], strict=False))
    assert list(weights(generate(build(nodes, given)))) == [name]
    assert Path("suite-cases").exists() == ("Log" in nodes or "= 0" in nodes or "alpha" in nodes)


INDICES = {"starts": [1, 2], "ends": [4, 9], "axes": [0, 1], "steps": [2, 3], "back": [-1]}


@pytest.mark.parametrize(
    ("nodes", "inputs"),
    [
        (
            "c = Conv <pads = [2, 1, 0, 1], strides = [2, 3], dilations = [1, 2]> (x, a) "
            "y = Relu(c)",
            [floats(2, 3, 9, 11), floats(4, 3, 3, 2)],
        ),
        (
            "y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (x)",
            [floats(1, 4, 7, 7)],
        ),
        (
            "c = Conv <pads = [1, 1, 1, 1]> (x, a) y = Relu(c)",
            [floats(2, 3, 1, 6), floats(4, 3, 3, 3)],
        ),
        ("s = Slice(x, starts, ends, axes, steps) y = Exp(s)", [floats(5, 10)]),
        ("t = Transpose <perm = [2, 0, 1]> (x) y = Add(t, a)", [floats(3, 4, 5), floats(3, 1)]),
        ("y = Gather(a, x)", [integers(2, 3, low=0, high=8, dtype="int64"), floats(9, 6)]),
        ("y = Trilu(x)", [floats(2, 6, 7)]),
        ("m = ReduceMax(x, back) y = Sub(x, m)", [floats(6, 7)]),
        ("p = MatMul(x, a) y = Tanh(p)", [floats(1, 7), floats(7, 5)]),
    ],
)
def test_a_case_computes_what_its_model_does(nodes, inputs):
    given = dict(zip("xa", inputs, strict=False))
    constants = {name: np.array(value) for name, value in INDICES.items() if name in nodes}
    model = build(nodes, given, constants)
    assert len(generate(model)["cases"]) == 1
    for name, array in [*given.items(), ("y", run_onnxruntime(model, given)[0])]:
        array.tofile(f"{name}.bin")
    write(
        "checked.toml",
        f"""schema = 1
        include = ["suite.toml"]
        compile.default.targets = "cpu"
        [inputs.default]
        kind = "files"
        files = {[f"{name}.bin" for name in given]}
        expected = "y.bin"
        [[benchmarks]]
        models = "generated"
        compile = "default"
        devices = "cpu"
        """,
    )
    (run,) = runs_of("checked.toml", "--check-only")
    assert run["status"] == "ok" and run["check"]["expected"]


def schedules(path, *flags):
    plan = call(BUILD / "bin/gridmark-opt", path, "--print-plan=sm_90a", *flags).stdout
    # A case spells out the rounding that a model's store does by itself.
    lines = [re.sub(r"\d+ ops? on |, fused epilogue", "", line) for line in plan.splitlines()]
    return collections.Counter(s for s in lines if "dispatch" in s and "set-up" not in s)


def test_the_cases_of_a_transformer_get_the_schedules_that_it_does():
    x = floats(2, 64, 128)
    square = {name: floats(128, 128) for name in ["wq", "wk", "wv", "wo"]}
    heads = " ".join(
        f"{v}0 = MatMul(n, w{v}) {v}1 = Add({v}0, b) {v}2 = Reshape({v}1, split) "
        f"{v} = Transpose <perm = [0, 2, {order}]> ({v}2)"
        for v, order in [("q", "1, 3"), ("k", "3, 1"), ("v", "1, 3")]
    )
    model = build(
        f"""n = RMSNormalization(x, b) {heads} s = MatMul(q, k) p = Softmax(s) o = MatMul(p, v)
        t = Transpose <perm = [0, 2, 1, 3]> (o) j = Reshape(t, join)
        r = MatMul(j, wo) y = Add(r, x)""",
        {"x": x},
        square | {"b": floats(128), "split": np.array([2, 64, 2, 64]), "join": np.array(x.shape)},
        opset=23,
    )
    assert "attention_4x64x64x64_f16" in weights(generate(model, "--precision", "f16"))
    of_cases = collections.Counter()
    for table in tomllib.loads(Path("suite.toml").read_text())["models"].values():
        for _ in range(table["weight"]["model"]):
            of_cases += schedules(table["file"])
    gridmark("compile", model, "--target", "cpu", "-o", "bundle", "--dump-ir", "ir")
    (whole,) = Path("ir").glob("*/01-input.mlir")
    assert of_cases == schedules(whole, "--compile-options=precision=f16")
    # The norm, the three projections as one, attention, and the last product.
    assert of_cases.total() == 4


def test_explicit_loops_stay_as_they_are():
    loops = """func.func @f(%x: memref<8x16xf32>, %y: memref<8x16xf32>) {
      affine.for %i = 0 to 8 {
        affine.for %j = 1 to 16 {
          %a = affine.load %y[%i, %j - 1] : memref<8x16xf32>
          %b = affine.load %x[%i, %j] : memref<8x16xf32>
          %c = arith.addf %a, %b : f32
          affine.store %c, %y[%i, %j] : memref<8x16xf32>
        }
      }
      return
    }"""
    assert weights(generate(write("scan.mlir", loops))) == {"loops_120_f32": {"scan": 1}}
    assert schedules(*Path("suite-cases").iterdir()) == schedules("scan.mlir")
    assert runs_of("suite.toml", "--device", "cpu", "--check-only")[0]["verified"]


def test_a_suite_gives_its_models_with_their_precisions_and_their_own_weights():
    layers("net.onnx", [16, 16, 16])
    write("kernel.cu", "__global__ void nothing() {}")
    write(
        "mine.toml",
        """schema = 1
        models.net = { file = "net.onnx", weight = { service = 10 } }
        models.gemm = { op = "matmul", m = 8, n = 8, k = 8, weight = 3 }
        models.kernel.source = "kernel.cu"
        compile.default.targets = ["sm_80", "sm_90a"]
        compile.half = { targets = "sm_80", options = { precision = "f16", split_k = 2 } }
        benchmarks = [
          { models = ["net", "gemm"], compile = ["default", "half"], devices = [] },
          { models = "kernel", compile = "default", devices = [] },
        ]
        """,
    )
    assert weights(generate("mine.toml")) == {
        "matmul_8x16x16_f32": {"net": 2, "service": 20},
        "matmul_8x16x16_f16": {"net_f16": 2, "service": 20},
        "matmul_8x8x8_f16": {"gemm": 3},
    }
    warnings = gridmark("generate", "mine.toml", "-o", "suite.toml").stderr
    assert "neither models nor operations: kernel" in warnings
    assert "of the options of half, the cases keep only 'precision'" in warnings


def test_generated_suites_merge_with_their_ids_and_weights():
    first = generate(layers("a.onnx", [16, 16, 16], "Tanh"), suite="a.toml")
    second = generate(layers("b.onnx", [16, 16, 32], "Tanh"), suite="b.toml")
    assert len(first["cases"]) == 1 and len(second["cases"]) == 2
    generate("a.onnx", "b.onnx", suite="direct.toml")

    merged = generate("a.toml", "b.toml")
    assert sorted(weights(merged).values(), key=len) == [{"b": 1}, {"a": 2, "b": 1}]
    ids = [
        sorted(run["id"] for run in runs_of(name, "--device", "cpu"))
        for name in ("suite.toml", "direct.toml")
    ]
    assert ids[0] == ids[1]
    assert list(weights(generate("a.toml", "--precision", "f16")).values()) == [{"a": 2}]


def test_a_file_of_the_users_among_the_cases_stays():
    text = "// notes"
    mine = write(f"suite-cases/try_{hashlib.sha256(text.encode()).hexdigest()[0]}.mlir", text)
    generate(layers("net.onnx", [16, 16], "Tanh"))
    assert mine.read_text() == text


def test_names_stay_text():
    name = 'a "b" = [c]\\ # ü'
    result = generate(layers(f"{name}.onnx", [16, 16]), suite=f"{name}.toml")
    assert weights(result) == {"matmul_8x16x16_f32": {name: 1}}


def test_nothing_is_lost_to_bad_input():
    layers("net.onnx", [16, 16])
    mine = write("mine.toml", "schema = 1\n")
    assert "was not generated" in gridmark("generate", "net.onnx", "-o", mine, code=2).stderr
    assert mine.read_text() == "schema = 1\n"
    assert "must end in .toml" in gridmark("generate", "net.onnx", "-o", "x", code=2).stderr
    assert "-o suite.toml" in gridmark("generate", "net.onnx", code=2).stderr

    generate("net.onnx")
    before = Path("suite.toml").read_text()
    write("broken.mlir", "func.func @f() {\n  what\n}")
    error = gridmark("generate", "net.onnx", "broken.mlir", "-o", "suite.toml", code=2).stderr
    assert "broken.mlir:2:" in error and Path("suite.toml").read_text() == before
    assert "both an input" in gridmark("generate", "suite.toml", "-o", "suite.toml", code=2).stderr


def test_the_flags_of_a_model_pass_over_the_lists_beside_it():
    model = build("y = MatMul(x, w)", {"x": "float[N, 16]"}, {"w": floats(16, 24)})
    write("list.csv", "m,n,k,dtype\n8,8,8,f32\n")
    assert weights(generate("list.csv", model, "--dims", "N=3")).keys() == {
        "matmul_8x8x8_f32",
        "matmul_3x24x16_f32",
    }
    error = gridmark("generate", "list.csv", "--dims", "N=3", "-o", "x.toml", code=2).stderr
    assert "--dims does not apply" in error


@pytest.mark.parametrize("dtype,warns", [("f32", True), ("bf16", False)])
def test_a_precision_that_a_list_does_not_take_draws_a_warning(dtype, warns):
    write("list.csv", f"m,n,k,dtype\n8,8,8,{dtype}\n")
    said = gridmark("generate", "list.csv", "--precision", "bf16", "-o", "x.toml").stderr
    assert ("list.csv: its operations keep their own types" in said) == warns
