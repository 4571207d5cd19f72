"""MLIR that needs care on its way in, and the advice in the importer's errors."""

import pytest
from conftest import check_on_cpu, gridmark_json, write

T = "tensor<4xf32>"
M = "memref<4xf32>"
SQUARE = "tensor<4x4xf32>"


def function(body, argument=T, result=T):
    return f"func.func @f(%x: {argument}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


EMPTY = f"%e = tensor.empty() : {T}\n"
SQUARE_ZEROS = f"%z = arith.constant dense<0.0> : {SQUARE}\n"
MAPS = ", ".join(f"affine_map<(m, n, k) -> ({loops})>" for loops in ("k, m", "k, n", "m, n"))
NEGATE = function(f"%r = arith.negf %x : {T}")

# A file that is refused, words of the advice, and the edits that it asks for.
ADVICE = {
    "transposed matmul": (
        function(
            f"{SQUARE_ZEROS}%r = linalg.matmul_transpose_a ins(%x, %x : {SQUARE}, {SQUARE}) "
            f"outs(%z : {SQUARE}) -> {SQUARE}",
            SQUARE,
            SQUARE,
        ),
        "`indexing_maps = [...]`",
        {"_transpose_a": f" indexing_maps = [{MAPS}]"},
    ),
    "expand_shape": (
        function(
            f"%r = tensor.expand_shape %x [[0, 1]] : {T} into tensor<2x2xf32>",
            result="tensor<2x2xf32>",
        ),
        "`output_shape [...]` before the colon",
        {"]] :": "]] output_shape [2, 2] :"},
    ),
    "pack": (
        function(
            f"""{EMPTY}%zero = arith.constant 0.0 : f32
            %t = tensor.empty() : tensor<2x3xf32>
            %p = tensor.pack %x padding_value(%zero : f32) inner_dims_pos = [0] inner_tiles = [3]
                into %t : {T} -> tensor<2x3xf32>
            %q = math.exp %p : tensor<2x3xf32>
            %r = tensor.unpack %q inner_dims_pos = [0] inner_tiles = [3] into %e
                : tensor<2x3xf32> -> {T}"""
        ),
        "linalg.pack and linalg.unpack",
        {"tensor.pack": "linalg.pack", "tensor.unpack": "linalg.unpack"},
    ),
    "maxf": (function(f"%r = arith.maxf %x, %x : {T}"), "arith.maximumf", {"maxf": "maximumf"}),
    "init_tensor": (
        function(
            f"%e = linalg.init_tensor [4] : {T}\n"
            f"%r = linalg.exp ins(%x : {T}) outs(%e : {T}) -> {T}"
        ),
        "tensor.empty()",
        {"linalg.init_tensor [4]": "tensor.empty()"},
    ),
    "elemwise": (
        function(
            f"{EMPTY}%r = linalg.elemwise_unary {{fun = #linalg.unary_fn<exp>}} ins(%x : {T}) "
            f"outs(%e : {T}) -> {T}"
        ),
        "linalg.exp, without `fun`",
        {"elemwise_unary {fun = #linalg.unary_fn<exp>}": "exp"},
    ),
    "to_memref": (
        function(f"%r = bufferization.to_memref %x : {M}", result=M),
        "to_buffer %t : tensor<...> to memref<...>",
        {"to_memref %x :": f"to_buffer %x : {T} to"},
    ),
    "to_tensor": (
        function(f"%r = bufferization.to_tensor %x : {M}\n", argument=M),
        "to_tensor %m : memref<...> to tensor<...>",
        {f"{M}\n": f"{M} to {T}\n"},
    ),
    "tensor_store": (
        f"func.func @f(%t: {T}, %m: {M}) {{\nmemref.tensor_store %t, %m : {M}\nreturn\n}}",
        "materialize_in_destination %t in writable %m",
        {
            f"memref.tensor_store %t, %m : {M}": "bufferization.materialize_in_destination "
            f"%t in writable %m : ({T}, {M}) -> ()"
        },
    ),
    "vector": (
        function(
            """%i = arith.constant 1 : index
            %v = vector.splat %x : vector<4xf32>
            %y = math.exp %x : f32
            %w = vector.insertelement %y, %v[%i : index] : vector<4xf32>
            %r = vector.extractelement %w[%i : index] : vector<4xf32>""",
            "f32",
            "f32",
        ),
        "vector.broadcast %x : f32 to",
        {
            "splat %x :": "broadcast %x : f32 to",
            "insertelement %y, %v[%i : index] :": "insert %y, %v[%i] : f32 into",
            "extractelement %w[%i : index] :": "extract %w[%i] : f32 from",
        },
    ),
    "tosa": (
        function(
            f"%r = tosa.reshape %x {{new_shape = array<i64: 2, 2>}} : ({T}) -> tensor<2x2xf32>",
            result="tensor<2x2xf32>",
        ),
        "before version 1.0",
        {
            f"%r = tosa.reshape %x {{new_shape = array<i64: 2, 2>}} : ({T})": "%s = "
            "tosa.const_shape {values = dense<2> : tensor<2xindex>} : () -> !tosa.shape<2>\n"
            f"%r = tosa.reshape %x, %s : ({T}, !tosa.shape<2>)"
        },
    ),
    "util": (
        NEGATE.replace("func.func", "util.func public").replace("return", "util.return"),
        "func.func, func.call and func.return",
        {"util.": "func."},
    ),
    "iree": (
        function(f"%r = flow.tensor.reshape %x : {T} -> tensor<2x2xf32>", result="tensor<2x2xf32>"),
        "upstream's func, linalg and tensor ops",
        {
            f"flow.tensor.reshape %x : {T} ->": "tensor.expand_shape %x [[0, 1]] "
            f"output_shape [2, 2] : {T} into"
        },
    ),
    "mhlo": (function(f"%r = mhlo.abs %x : {T}"), "as StableHLO", {"mhlo": "stablehlo"}),
    "sparse": (
        "#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>\n"
        + function(
            f"{SQUARE_ZEROS}%r = linalg.matmul ins(%x, %x : tensor<4x4xf32, #csr>, "
            f"tensor<4x4xf32, #csr>) outs(%z : {SQUARE}) -> {SQUARE}",
            "tensor<4x4xf32, #csr>",
            SQUARE,
        ),
        "sparse tensors are not supported",
        {", #csr": ""},
    ),
}


@pytest.mark.parametrize("text,advice,edits", ADVICE.values(), ids=ADVICE)
def test_an_edit_that_is_advised_works(text, advice, edits):
    error = check_on_cpu(write("old.mlir", text), code=1)["error"]
    assert "old.mlir:" in error and advice in error
    for old, new in edits.items():
        text = text.replace(old, new)
    assert check_on_cpu(write("new.mlir", text))["status"] == "ok"


def suite(model):
    return write(
        "suite.toml",
        f"""schema = 1
        models.m = {{ {model} }}
        compile.c.targets = ["cpu"]
        benchmarks = [{{ models = ["m"], compile = ["c"], devices = ["cpu"] }}]""",
    )


@pytest.mark.parametrize("op", ["mine.negate", "arith.negate"])
def test_an_import_command_that_is_advised_works(op):
    # Another dialect's name in a comment does not mislead the advice.
    file = write("m.mlir", "// Not from util.func\n" + NEGATE.replace("arith.negf", op))
    assert "as the model's `import`" in check_on_cpu(file, code=1)["error"]
    file = suite(f'file = "m.mlir", import = ["sed", "s/{op}/arith.negf/", "{{input}}"]')
    assert check_on_cpu(file)["verified"]


def test_an_import_command_that_leaves_stablehlo_can_be_dropped():
    write("m.mlir", function(f"%r = stablehlo.abs %x : {T}"))
    error = check_on_cpu(suite('file = "m.mlir", import = ["cat", "{input}"]'), code=1)["error"]
    assert "if the model has no `import`" in error
    assert check_on_cpu(suite('file = "m.mlir"'))["verified"]


def test_irees_attention_can_be_declared():
    file = write("m.mlir", function(f"%r = iree_linalg_ext.attention ins(%x : {T}) -> {T}"))
    assert 'op = "attention"' in check_on_cpu(file, code=1)["error"]
    shape = "heads_q = 1, seq_q = 8, seq_kv = 8, head_dim_qk = 8"
    assert check_on_cpu(suite(f'op = "attention", {shape}'))["verified"]


def test_onnx_mlir_leads_to_the_onnx_file():
    onnx = pytest.importorskip("onnx")
    file = write("m.mlir", function(f'%r = "onnx.Neg"(%x) : ({T}) -> {T}'))
    assert "the .onnx file itself" in check_on_cpu(file, code=1)["error"]
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[4] x) => (float[4] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    assert check_on_cpu("m.onnx")["verified"]


OPERATIONS = """
schema = 1
compile.c.targets = ["cpu"]
benchmarks = [{ models = ["a", "b", "c", "d", "e"], compile = ["c"], devices = ["cpu"] }]
[models]
a = { op = "matmul", m = 8, n = 16, k = 24, bias_gelu = true }
b = { op = "conv", n = 1, c = 4, h = 8, w = 8, k = 4, r = 3, s = 3, pad = 1, stride = 2 }
d = { op = "softmax", rows = 4, cols = 16 }
e = { op = "layer_norm", rows = 4, cols = 16 }
[models.c]
op = "attention"
heads_q = 4
heads_kv = 2
seq_q = 16
seq_kv = 24
head_dim_qk = 8
causal = [true, false]
"""


def test_a_generated_operation_has_one_count_of_its_work():
    file = write("s.toml", OPERATIONS)
    estimates = gridmark_json("estimate", file, "--device", "h100")["cases"]
    programs = [g["program"] for g in gridmark_json("compile", file, "-o", "b")["generations"]]
    counts = sorted((program["flops"], program["bytes"]) for program in programs)
    assert counts == sorted((case["flops"], case["bytes"]) for case in estimates)
    # 16 queries see 1 to 16 keys, in two products over 8 elements, for 4 heads.
    assert 2 * 2 * 8 * 4 * sum(range(17)) in dict(counts)
