"""`compile --fusion` names the model's operations behind each launch."""

import onnx
from conftest import gridmark, gridmark_json, write

MLIR = """func.func @f(%x: tensor<8x8x32xf16>, %w: tensor<48x32xf16>) -> tensor<64x48xf16> {
  %zero = arith.constant 0.0 : f16
  %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<8x8x32xf16> into tensor<64x32xf16>
  %t = tensor.empty() : tensor<32x48xf16>
  %b = linalg.transpose ins(%w : tensor<48x32xf16>) outs(%t : tensor<32x48xf16>) permutation = [1,0]
  %e = tensor.empty() : tensor<64x48xf16>
  %z = linalg.fill ins(%zero : f16) outs(%e : tensor<64x48xf16>) -> tensor<64x48xf16>
  %p = linalg.matmul ins(%rows, %b : tensor<64x32xf16>, tensor<32x48xf16>)
      outs(%z : tensor<64x48xf16>) -> tensor<64x48xf16>
  %r = math.tanh %p : tensor<64x48xf16>
  return %r : tensor<64x48xf16>
}"""

LAYERS = """<ir_version: 8, opset_import: ["" : 17]>
g (float16[64, 64] x) => (float16[64, 64] y) {
  [square] w = Mul(w0, w0)
  [first] a = MatMul(x, w)
  [first_relu] b = Relu(a)
  [second] c = MatMul(b, w1)
  y = Relu(c)
}"""


def compiled(file, *flags):
    manifest = gridmark_json("compile", file, "--target", "sm_80", "-o", "bundle", *flags)
    return manifest["generations"][0]


def test_mlir_ops_are_named_by_line_through_views_and_folded_copies():
    file = write("m.mlir", MLIR)
    (launch,) = compiled(file, "--fusion")["fusion"]
    assert sorted(launch["sources"]) == [
        "line 10 (math.tanh)",
        "line 3 (tensor.collapse_shape)",
        "line 5 (linalg.transpose)",
        "line 7 (linalg.fill)",
        "line 8 (linalg.matmul)",
    ]
    table = gridmark("compile", file, "--target", "sm_80", "-o", "bundle", "--fusion").stdout
    assert launch["kernel"] in table and "line 8 (linalg.matmul)" in table
    assert "fusion" not in compiled(file)


def test_a_maximum_loses_a_position_that_nothing_uses():
    """As torch-mlir writes it. With the position, it could not share a kernel with its user."""
    text = """#all = affine_map<(i, j) -> (i, j)>
    #row = affine_map<(i, j) -> (i)>
    func.func @f(%x: tensor<8x64xf32>) -> tensor<8xf32> {
      %low = arith.constant dense<-1.0e30> : tensor<8xf32>
      %first = arith.constant dense<0> : tensor<8xindex>
      %m:2 = linalg.generic {indexing_maps = [#all, #row, #row],
          iterator_types = ["parallel", "reduction"]}
          ins(%x : tensor<8x64xf32>) outs(%low, %first : tensor<8xf32>, tensor<8xindex>) {
        ^bb0(%v: f32, %most: f32, %at: index):
          %j = linalg.index 1 : index
          %more = arith.maximumf %v, %most : f32
          %is_more = arith.cmpf ogt, %v, %most : f32
          %next = arith.select %is_more, %j, %at : index
          linalg.yield %more, %next : f32, index
      } -> (tensor<8xf32>, tensor<8xindex>)
      %r = math.exp %m#0 : tensor<8xf32>
      return %r : tensor<8xf32>
    }"""
    (launch,) = compiled(write("m.mlir", text), "--fusion")["fusion"]
    assert launch["sources"] == ["line 6 (linalg.generic)", "line 16 (math.exp)"]


def test_moving_the_lines_changes_no_binary_hash():
    first = compiled(write("a.mlir", MLIR), "--fusion")
    second = compiled(write("b.mlir", "\n" + MLIR), "--fusion")
    assert first["fusion"] != second["fusion"] and first["binary_hash"] == second["binary_hash"]


def test_launches_of_one_kernel_have_their_own_nodes_and_set_up_is_marked():
    model = onnx.parser.parse_model(LAYERS)
    for name in ("w0", "w1"):
        model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT16, dims=[64, 64])
    onnx.save(model, "m.onnx")
    setup, first, second = compiled("m.onnx", "--fusion")["fusion"]
    assert (setup["setup"], setup["sources"]) == (True, ["square (Mul)"])
    assert (first["setup"], first["sources"]) == (False, ["first (MatMul)", "first_relu (Relu)"])
    assert second["sources"] == ["second (MatMul)", "node 5 (Relu)"]
    assert first["kernel"] == second["kernel"]


def test_another_compiler_does_not_say():
    words = ["compile", write("m.mlir", MLIR), "--target", "cpu", "--compiler", "iree"]
    assert "does not say what it fused" in gridmark(*words, "-o", "bundle", "--fusion").stdout
