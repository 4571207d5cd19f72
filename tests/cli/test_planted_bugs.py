"""Wrong kernels from an external compiler are rejected, and their right twins are verified."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import BUILD, ROOT, write
from ml_dtypes import bfloat16
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

sys.path.append(str(ROOT / "benchmarks/bugs"))
import bridge  # noqa: E402

TYPES = {"f32": np.float32, "f16": np.float16, "bf16": bfloat16}


class Subject:
    """A compiled model. Its kernel is a function of f32 arrays, whose result is rounded once."""

    def __init__(self, **table):
        self.dtype = TYPES[table.get("dtype", "bf16")]
        bridge.compile_bundle(BUILD / "bin/gridmark", table, Path("bundle"), Path())

    def run(self, function, flags):
        def kernel(inputs):
            arrays = {
                b["name"]: np.frombuffer(data, self.dtype).reshape(b["shape"]).astype(np.float32)
                for b, data in inputs
            }
            with np.errstate(all="ignore"):
                return [function(**arrays).astype(self.dtype).tobytes()]

        # --challenge also holds two times against each other, which a busy machine can upset.
        for _ in range(5):
            record = bridge.check(BUILD / "bin/gridmark-run", Path("bundle"), kernel, flags)
            if "on inputs that it has seen" not in record.get("error", ""):
                break
        return record

    def verifies(self, function, flags=("--check-only",)):
        record = self.run(function, flags)
        assert record["status"] == "ok" and record["verified"], record
        return record

    def rejects(self, function, flags=("--check-only",)):
        return self.run(function, flags)["status"] == "wrong_result"


SUM_IN_BF16 = """
func.func @product(%a: tensor<32x4096xbf16>, %b: tensor<4096x40xbf16>) -> tensor<32x40xbf16> {
  %zeros = arith.constant dense<0.0> : tensor<32x40xbf16>
  %c = linalg.matmul ins(%a, %b : tensor<32x4096xbf16>, tensor<4096x40xbf16>)
                     outs(%zeros : tensor<32x40xbf16>) -> tensor<32x40xbf16>
  return %c : tensor<32x40xbf16>
}
"""
GELU_OF_LONG_SUM = """
<ir_version: 10, opset_import: ["": 20]>
layer (bfloat16[24, 8192] x, bfloat16[8192, 48] w, bfloat16[48] bias) => (bfloat16[24, 48] y) {
  product = MatMul(x, w)
  biased = Add(product, bias)
  y = Gelu<approximate = "tanh">(biased)
}
"""


def assert_zeros_and_negation_fail(subject, right):
    for flags in (["--check-only"], ["--challenge"]):
        subject.verifies(right, flags)
        assert subject.rejects(lambda **inputs: np.zeros_like(right(**inputs)), flags)
        assert subject.rejects(lambda **inputs: -right(**inputs), flags)


def test_a_sum_in_bf16_may_be_narrow_but_not_zero_or_negated():
    def as_written(arg0, arg1):
        sums = np.zeros((32, 40), bfloat16)
        for column, row in zip(arg0.T, arg1, strict=True):
            sums += np.outer(column, row).astype(bfloat16)
        return sums

    subject = Subject(file=write("sum.mlir", SUM_IN_BF16).name)
    subject.verifies(as_written)
    assert_zeros_and_negation_fail(subject, lambda arg0, arg1: arg0 @ arg1)
    assert subject.rejects(lambda arg0, arg1: arg0[:, :-1] @ arg1[:-1])


def test_a_gelu_in_bf16_may_not_be_zero_or_negated():
    def right(x, w, bias):
        z = x @ w + bias
        return z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3)))

    onnx.save(onnx.parser.parse_model(GELU_OF_LONG_SUM), "gelu.onnx")
    assert_zeros_and_negation_fail(Subject(file="gelu.onnx"), right)


ATTENTION = dict(op="attention", heads_q=2, seq_q=70, head_dim_qk=64)


def softmax(x, subtracts):
    powers = np.exp(x - x.max(-1, keepdims=True) if subtracts else x)
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_softmax_must_subtract_the_maximum(dtype):
    subject = Subject(op="softmax", rows=20, cols=300, dtype=dtype)
    subject.verifies(lambda arg0: softmax(arg0, subtracts=True))
    assert subject.rejects(lambda arg0: softmax(arg0, subtracts=False))


@pytest.mark.parametrize("dtype", TYPES)
def test_attention_must_subtract_the_maximum(dtype):
    def attention(subtracts):
        return lambda arg0, arg1, arg2: softmax(arg0 @ arg1.mT / 8, subtracts) @ arg2

    subject = Subject(**ATTENTION, dtype=dtype)
    subject.verifies(attention(subtracts=True))
    assert subject.rejects(attention(subtracts=False))


@pytest.mark.parametrize("table", [dict(op="softmax", rows=20, cols=300), ATTENTION])
def test_the_maximum_must_not_start_at_zero(table):
    def kernel(start):
        def weights(x):
            powers = np.exp(x - x.max(-1, keepdims=True, initial=start))
            return powers / powers.sum(-1, keepdims=True)

        return lambda arg0, arg1=None, arg2=None: (
            weights(arg0) if arg1 is None else weights(arg0 @ arg1.mT / 8) @ arg2
        )

    subject = Subject(**table, dtype="f16")
    subject.verifies(kernel(-np.inf))
    assert "scores that are all far below zero" in subject.run(kernel(0), ["--check-only"])["error"]


def test_a_normalisation_needs_its_epsilon():
    def kernel(epsilon):
        def norm(arg0, arg1, arg2):
            centred = arg0 - arg0.mean(-1, keepdims=True)
            return centred / np.sqrt(arg0.var(-1, keepdims=True) + epsilon) * arg1 + arg2

        return norm

    subject = Subject(op="layer_norm", rows=20, cols=300, dtype="bf16")
    subject.verifies(kernel(1e-5))
    assert subject.rejects(kernel(0)) and subject.rejects(kernel(1e-6))


def test_a_table_of_angles_may_be_an_ulp_off_but_not_narrow():
    rates = (1e4 ** -np.linspace(0, 1, 32, endpoint=False)).astype(np.float32)
    positions = np.arange(512, dtype=np.float32)[:, None]
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 20]>
        turn (float[512, 32] x) => (float[512, 32] y) { c = Cos(angles)  y = Mul(x, c) }""")
    model.graph.initializer.append(numpy_helper.from_array(positions * rates, "angles"))
    onnx.save(model, "turn.onnx")
    subject = Subject(file="turn.onnx")
    subject.dtype = np.float32
    subject.verifies(lambda x: x * np.cos(positions * np.nextafter(rates, np.float32(2))))
    assert subject.rejects(lambda x: x * np.cos(positions * rates.astype(np.float16)))


def test_a_dead_or_infinite_row_is_found_outside_the_sample():
    def with_row(row, value):
        def kernel(arg0, arg1):
            result = arg0 @ arg1
            result[row] = value
            return result

        return kernel

    subject = Subject(op="matmul", m=2048, n=512, k=1024, dtype="f16")
    norms = subject.verifies(lambda arg0, arg1: arg0 @ arg1)["error_norms"]
    assert norms["sampled"] and norms["elements"] <= 2048 * 512 / 4  # So most rows are outside.
    assert subject.rejects(with_row(77, 0))
    assert subject.rejects(with_row(1030, np.inf))


def transformer(dtype, dropped=""):
    """Three Llama-style layers with biases and no weights. The second may have a part dropped."""
    tokens, width, heads = 32, 64, 2
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    angles = np.arange(tokens)[None, :, None] * 1e4 ** -np.linspace(0, 1, 16, endpoint=False)
    tables = {"cos": np.cos(angles), "sin": np.sin(angles)}
    tensors = [numpy_helper.from_array(x.astype(dtype), name) for name, x in tables.items()]
    nodes = []

    def op(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"v{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def weight(*shape):
        name = f"w{len(tensors)}"
        tensors.append(TensorProto(name=name, data_type=element, dims=shape))
        if dtype == bfloat16:
            tensors[-1].data_location = TensorProto.EXTERNAL
            tensors[-1].external_data.add(key="location", value="absent")
        else:  # Only evaluated, on the weights that Gridmark makes.
            tensors[-1].raw_data = np.zeros(shape, dtype).tobytes()
        return name

    def linear(x, inputs, outputs, biased=True):
        product, bias = op("MatMul", x, weight(inputs, outputs)), weight(outputs)
        return op("Add", product, bias) if biased else product

    x = "x"
    for lost in ("", dropped, ""):
        y = op("RMSNormalization", x, weight(width))
        q, k, v = (linear(y, width, width, lost != "bias") for _ in range(3))
        if lost != "rope":
            q, k = (op("RotaryEmbedding", z, "cos", "sin", num_heads=heads) for z in (q, k))
        y = op(
            "Attention", q, k, v, is_causal=lost != "mask", q_num_heads=heads, kv_num_heads=heads
        )
        x = op("Add", x, linear(y, width, width))
        y = linear(op("RMSNormalization", x, weight(width)), width, 176)
        x = op("Add", x, linear(op("Mul", y, op("Sigmoid", y)), 176, width))
    ends = ([helper.make_tensor_value_info(name, element, [1, tokens, width])] for name in ("x", x))
    graph = helper.make_graph(nodes, "transformer", *ends, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])


def test_a_bf16_transformer_needs_each_part_of_each_layer_and_its_last_token():
    def without(part):
        evaluator = ReferenceEvaluator(transformer(np.float32, part))

        def kernel(**inputs):
            [result] = evaluator.run(None, inputs)
            if part == "last token":
                result[:, -1] = 0
            return result

        return kernel

    Path("model.onnx").write_bytes(transformer(bfloat16).SerializeToString())
    subject = Subject(file="model.onnx")
    subject.verifies(without(""))
    parts = ["rope", "mask", "bias", "last token"]
    assert [part for part in parts if not subject.rejects(without(part))] == []
