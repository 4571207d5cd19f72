"""Graphs as exporters write them: in any order, with empty tensors, loops and absent tables."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import check_on_cpu, runs_of, write
from onnx_cases import assert_agrees, assert_gives, build, floats, run_onnxruntime, without_data

X = {"x": floats(3, 4)}


def check(path, *words):
    run = check_on_cpu(path, *words)
    assert run["verified"]
    return " ".join(run.get("notes", []))


def error_of(path, *words):
    (run,) = runs_of(path, "--device", "cpu", *words, code=1)
    return run["error"]


def test_nodes_in_any_order():
    nodes = """y = If (yes) <then_branch = a () => (u) { u = Neg(t) t = Exp(late) },
                             else_branch = b () => (v) { v = Identity(x) }>
               late = Relu(early)
               early = Add(x, x)"""
    assert_gives(build(nodes, X, {"yes": True}), X, [-np.exp(np.maximum(2 * X["x"], 0))])


def test_a_cycle_is_named():
    error = error_of(build("y = Relu(a) a = Add(x, b) b = Neg(a)", X))
    assert "the graph has a cycle: node 3 (Neg) reads 'a'" in error


CACHE = """keys = Concat <axis = 2> (past, x)
           old = Relu(past)
           y = Attention(x, keys, keys)"""


def test_an_empty_cache_gives_the_right_values():
    inputs = {"past": floats(1, 2, 0, 8), "x": floats(1, 2, 3, 8)}
    assert_agrees(CACHE, inputs, outputs="old, y, keys", opset=23)


def test_a_dimension_may_be_zero():
    path = build(CACHE, {"past": "float[1, 2, n, 8]", "x": floats(1, 2, 3, 8)}, {}, "old, y", 23)
    assert "are empty, and get no buffer: 'past', 'old'" in check(path, "--dims", "n=0")
    inputs = {"past": floats(1, 2, 0, 8), "x": floats(1, 2, 3, 8)}
    old, y = run_onnxruntime(path, inputs)
    np.savez("named.npz", old=old, y=y, **inputs)
    np.savez("numbered.npz", in_0=inputs["past"], in_1=inputs["x"], out_0=old, out_1=y)
    for file in ["named.npz", "numbered.npz"]:
        check(path, "--dims", "n=0", "--inputs", file, "--expect", file)
    write(
        "suite.toml",
        f"""schema = 1
        models.step = {{ file = "{path}", dims = {{ n = [0, 2] }} }}
        compile.plain.targets = ["cpu"]
        benchmarks = [{{ models = ["step"], compile = ["plain"], devices = ["cpu"] }}]""",
    )
    runs = runs_of("suite.toml", "--device", "cpu", "--check-only")
    assert [run["verified"] for run in runs] == [True, True]


def test_empty_tensors_are_summed_multiplied_and_padded():
    nodes = "a = ReduceSum(e, axes) t = Transpose(e) b = MatMul(e, t) c = Pad(e, pads, two)"
    weights = {"axes": [1], "pads": [0, 1, 0, 1], "two": np.float32(2)}
    inputs = {"e": floats(3, 0)}
    expected = [np.zeros((3, 1), "f4"), np.zeros((3, 3), "f4"), np.full((3, 2), 2, "f4")]
    assert_gives(build(nodes, inputs, weights, "a, b, c"), inputs, expected)
    assert "all its outputs are empty" in error_of(build("y = Relu(e)", inputs))


def test_sizes_may_be_formulas():
    inputs = {"a": "float[n]", "b": 'float["2*n - 1"]', "c": 'float["floor(n/2)"]'}
    path = build("y = Concat <axis = 0> (a, b, c) z = Reshape(y, size)", inputs, {"size": [9]}, "z")
    assert "give --dims c_0=N --dims n=N" in error_of(path)
    check(path, "--dims", "c_0=1", "--dims", "n=3")


def test_resize_aligns_the_corners_of_the_rounded_size():
    nodes = """y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners">
               (x, "", scales)"""
    assert_agrees(nodes, {"x": floats(1, 1, 3, 5)}, {"scales": np.float32([1, 1, 2.5, 0.7])})


def test_powers_of_negative_and_whole_numbers():
    inputs = {"x": np.float32([-2, -2, -3, 0]), "e": np.float32([2, 3, -1, 0])}
    inputs |= {"i": np.int64([-3, 7, -1, 2]), "j": np.int64([3, 21, 101, -1])}
    expected = [inputs["x"] ** inputs["e"], np.int64([-27, 7**21, -1, 0])]
    assert_gives(build("y = Pow(x, e) z = Pow(i, j)", inputs, outputs="y, z"), inputs, expected)


def test_mixed_floats_take_the_widest():
    inputs = {"x": floats(3, 4), "h": floats(4, dtype="float16")}
    path = build("sum = Add(h, x) y = Mul(sum, h)", inputs, outputs="sum, float16[3, 4] y")
    total = inputs["x"] + inputs["h"]
    assert_gives(path, inputs, [total, (total * inputs["h"]).astype("float16")])


def test_absent_tables_are_not_called_weights():
    nodes = """seen = LessOrEqual(columns, rows)
               masked = Where(seen, x, bias)
               y = Where(flags, masked, x)"""
    weights = {"columns": np.arange(4), "rows": np.arange(3)[:, None], "bias": floats(4)}
    path = build(nodes, X, weights | {"flags": np.ones(4, bool)})
    notes = check(without_data(path))
    assert "weights that have no data (1)" in notes
    assert "tables 'columns', 'rows', 'flags' have no data and are random" in notes
    assert "is not the model's" in notes
    assert "random" not in check(path)


def test_loops_scans_and_sequences():
    nodes = """rows = SplitToSequence <keepdims = 0> (x)
               none = SequenceEmpty()
               first = SequenceAt(rows, zero)
               count = SequenceLength(rows)
               last, all, sums = Loop (count, "", first, none) <body = step (
                   int64 i, bool go, float[4] state, seq(float[4]) list)
                   => (bool on, float[4] next, seq(float[4]) longer, float[4] sum) {
                   on = Identity(go)
                   row = SequenceAt(rows, i)
                   next = Mul(state, row)
                   longer = SequenceInsert(list, next, zero)
                   sum = Add(state, row) }>
               y = ConcatFromSequence <axis = 1, new_axis = 1> (all)
               total, partial = Scan (last, x) <num_scan_inputs = 1, scan_input_directions = [1],
                   body = add (float[4] a, float[4] b) => (float[4] c, float[4] d) {
                   c = Add(a, b) d = Neg(c) }>"""
    assert_agrees(nodes, X, {"zero": 0}, "y, sums, total, partial")


@pytest.mark.parametrize("condition", [True, False])
def test_a_branch_on_data(condition):
    nodes = """y = If (c) <then_branch = a () => (float[3, 4] u) { u = Sin(x) },
                           else_branch = b () => (float[3, 4] v) { v = Neg(x) }>"""
    assert_agrees(nodes, X | {"c": np.array(condition)})
    assert "both sides run" in check("model.onnx")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(mode):
    kinds = [
        (padding, corners) for padding in ["zeros", "border", "reflection"] for corners in "01"
    ]
    nodes = "".join(
        f"""{padding}{corners} = GridSample <mode = "{mode}", padding_mode = "{padding}",
            align_corners = {corners}> (x, grid)\n"""
        for padding, corners in kinds
    )
    inputs = {"x": floats(2, 2, 4, 5), "grid": floats(2, 3, 7, 2) * 1.6}
    assert_agrees(nodes, inputs, outputs=", ".join(map("".join, kinds)))


def test_affine_grid_and_col2im():
    nodes = """y = AffineGrid(theta, size)
               z = Col2Im <strides = [2, 1], dilations = [1, 2], pads = [1, 0, 0, 1]>
                   (columns, image, block)"""
    inputs = {"theta": floats(2, 2, 3), "columns": floats(2, 12, 15)}
    weights = {"size": [2, 1, 3, 5], "image": [6, 6], "block": [3, 2]}
    assert_agrees(nodes, inputs, weights, "y, z")


def test_fourier_transforms():
    nodes = """half = DFT <onesided = 1> (x)
               back = DFT <onesided = 1, inverse = 1> (half)
               twice = DFT <inverse = 1> (half, length)"""
    inputs = {"x": floats(2, 12, 1)}
    half = np.fft.rfft(inputs["x"][..., 0])
    parts = [np.stack([z.real, z.imag], -1).astype("f4") for z in [half, np.fft.ifft(half, 9)]]
    path = build(nodes, inputs, {"length": 9}, "back, half, twice")
    assert_gives(path, inputs, [inputs["x"], *parts])


def test_random_operators_get_seeded_inputs():
    nodes = """y, kept = Dropout(x, ratio, training)
               noise = RandomNormalLike <mean = 3.0, scale = 2.0> (x)"""
    weights = {"ratio": np.float32(0.25), "training": True}
    path = build(nodes, {"x": "float[100, 100]"}, weights, "y, kept, noise")
    assert "stand in for the model's random numbers" in check(path, "--save-outputs", "saved")
    (saved,) = map(np.load, Path("saved").rglob("*.outputs.npz"))
    assert saved["kept"].mean() == pytest.approx(0.75, abs=0.02)
    assert np.array_equal(saved["y"] != 0, saved["kept"])
    assert saved["y"].max() == pytest.approx(1 / 0.75, abs=0.01)
    assert (saved["noise"].mean(), saved["noise"].std()) == pytest.approx((3, 2), abs=0.1)


def test_advice_on_a_size_that_depends_on_data():
    nodes = "m = Greater(x, zero) at = NonZero(m) i = Transpose(at) v = GatherND(x, i)"
    weights = {"zero": np.float32(0)}
    assert "torch.where(mask" in error_of(build(nodes + " y = ReduceSum(v)", X, weights))
    check(build("m = Greater(x, zero) v = Where(m, x, zero) y = ReduceSum(v)", X, weights))
    # Where the mask is a constant, so is the size.
    assert_agrees(nodes.replace("Greater(x", "Greater(w"), X, weights | {"w": floats(3, 4)}, "v")


def test_advice_on_a_shape_that_is_not_known():
    inputs = X | {"shape": np.int64([4, 3])}
    error = error_of(build("y = Reshape(x, shape)", inputs))
    assert "depend on the input 'shape': give that a value as an initializer" in error
    path = build("y = Reshape(x, shape)", inputs, {"shape": [4, 3]})
    assert "'shape', which has no data: keep that tensor in the file" in error_of(
        without_data(path)
    )
    check(path)


def test_advice_on_other_formats_and_entries():
    model = onnx.load(build("y = Relu(x)", X))
    onnx.save(model, "text.onnx", format="textproto")
    assert "save it in the binary one" in error_of("text.onnx")
    onnx.save(onnx.load("text.onnx", format="textproto"), "binary.onnx")
    assert "leave out the entry" in error_of("binary.onnx", "--entry", "forward")
    check("binary.onnx")
