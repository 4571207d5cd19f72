"""What `verified` means, and checks from outside with NumPy's files."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from conftest import BUILD, call, check_on_cpu, gridmark, runs_of, write

RANDOM = np.random.default_rng(0)


def model(signature, body):
    text = f'<ir_version: 10, opset_import: ["": 21]> g {signature} {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    return "model.onnx"


def refusal(*words):
    return gridmark("run", *words, "--device", "cpu", "--check-only", code=2).stderr


@pytest.fixture
def layer():
    """A model, its inputs, and the output that onnxruntime gives for them."""
    path = model(
        "(float[12,40] x, float[40,24] w) => (float[12,24] y)", "p = MatMul(x, w)\ny = Tanh(p)"
    )
    inputs = {"x": RANDOM.normal(size=(12, 40)), "w": RANDOM.normal(size=(40, 24)) / 6}
    inputs = {name: values.astype("float32") for name, values in inputs.items()}
    return path, inputs, onnxruntime.InferenceSession(path).run(None, inputs)[0]


def matmul(dtype, k):
    return write(
        "suite.toml",
        f"""schema = 1
        models.m = {{ op = "matmul", m = 32, n = 32, k = {k}, dtype = "{dtype}" }}
        compile.c = {{ targets = ["cpu"] }}
        benchmarks = [{{ models = ["m"], compile = ["c"], devices = ["cpu"] }}]""",
    )


def test_the_tolerance_follows_the_type_and_the_length():
    def tolerance(dtype, k):
        record = check_on_cpu(matmul(dtype, k))
        assert record["verified"] and record["check"]["used"] < 1
        return record["check"]["tolerance"]

    assert tolerance("i8", 64) == 0
    assert 4 * tolerance("f32", 64) < tolerance("f32", 4096) < 1e-4
    assert 2**-11 < tolerance("f16", 4096) < 2 * 2**-11
    assert 2**-8 < tolerance("bf16", 4096) < 2 * 2**-8


@pytest.mark.parametrize(
    "body, why",
    [("y = Sub(x, x)", "it is all zeros"), ("z = Sub(x, x)\ny = Div(z, z)", "not finite")],
)
def test_what_cannot_be_checked_is_timed_but_not_verified(body, why):
    path = model("(float[8,64] x) => (float[8,64] y)", body)
    (record,) = runs_of(path, "--device", "cpu")
    assert record["status"] == "ok" and record["samples_ns"] and not record["verified"]
    assert why in record["check"]["unchecked"]
    assert "ok, not verified" in gridmark("run", path, "--device", "cpu").stdout
    assert "cannot be checked" in check_on_cpu(path, "--challenge", code=112)["error"]


def test_inputs_of_ones_own_verify_what_random_ones_cannot():
    path = model(
        "(float[64] x) => (float[64] y)",
        "five = Constant<value_float = 5.0>()\nd = Sub(x, five)\ny = Relu(d)",
    )
    assert "--inputs" in gridmark("run", path, "--device", "cpu").stdout
    np.save("x.npy", np.arange(64))
    assert check_on_cpu(path, "--inputs", "x.npy")["verified"]


@pytest.mark.parametrize("seed", range(3))
def test_ties_and_quantisation_steps_are_not_wrong(seed):
    path = model(
        "(float16[64,256] x, float16[256,512] w) => (int64[64,8] best, int8[64,512] q)",
        """p = MatMul(x, w)
        k = Constant<value_ints = [8]>()
        top, best = TopK(p, k)
        wide = Cast<to = 1>(p)
        scale = Constant<value_float = 0.2>()
        q = QuantizeLinear<output_dtype = 3>(wide, scale)""",
    )
    record = check_on_cpu(path, "--seed", seed, "--save-outputs", "saved")
    assert record["verified"]

    # An unrounded product breaks many ties the other way, and is as right.
    inputs = np.load(next(Path("saved").glob("*.inputs.npz")))
    exact = inputs["x"].astype("float64") @ inputs["w"].astype("float64")
    expected = {"best": np.argsort(-exact)[:, :8], "q": np.rint(exact / 0.2).clip(-128, 127)}
    assert (np.load(next(Path("saved").glob("*.outputs.npz")))["q"] != expected["q"]).any()
    np.savez("given.npz", **inputs, **expected)
    words = (path, "--inputs", "given.npz", "--expect", "given.npz")
    assert check_on_cpu(*words)["verified"]

    # One step is wrong where the value is far from any edge.
    safe = np.abs(exact / 0.2 - expected["q"]) + np.abs(exact)
    expected["q"].flat[safe.argmin()] += 1
    np.savez("given.npz", **inputs, **expected)
    assert "1 of 32768 elements of 'q'" in check_on_cpu(*words, code=112)["error"]


def test_each_run_samples_other_rows_and_says_how_to_get_them_again():
    path = model("(float[4096,512] x, float[512,512] w) => (float[4096,512] y)", "y = MatMul(x, w)")
    first, second = check_on_cpu(path), check_on_cpu(path)
    assert first["error_norms"]["sampled"] and first["error_norms"] != second["error_norms"]
    again = check_on_cpu(path, "--sample-seed", first["check"]["sample_seed"])
    assert again["error_norms"] == first["error_norms"]


def test_expected_outputs_cover_the_rows_outside_the_sample():
    path = model("(float[4096,512] x, float[512,512] w) => (float[4096,512] y)", "y = MatMul(x, w)")
    x, w = (RANDOM.normal(size=size).astype("float32") for size in [(4096, 512), (512, 512)])
    y = x @ w
    y[1::100, 7] += 0.1
    np.savez("given.npz", x=x, w=w, y=y)
    record = check_on_cpu(path, "--inputs", "given.npz", "--expect", "given.npz", code=112)
    assert "against the expected outputs, 41 of 2097152 elements" in record["error"]


def test_outputs_that_should_not_be_finite_are_compared_too(layer):
    path, inputs, y = layer
    np.savez("a.npz", **inputs, y=y * np.nan)
    record = check_on_cpu(path, "--inputs", "a.npz", "--expect", "a.npz", code=112)
    assert "and should be nan" in record["error"]


SAVERS = {
    "named": lambda x, w, y: np.savez("a.npz", w=w, y=y, x=x),
    "compressed": lambda x, w, y: np.savez_compressed("a.npz", x=x, w=w, y=y),
    "numbered": lambda x, w, y: np.savez("a.npz", in_0=x, input1=w, Out_0=y),
    "column-major": lambda x, w, y: np.savez("a.npz", x=np.asfortranarray(x), w=w, y=y),
    "big-endian": lambda x, w, y: np.savez("a.npz", x=x.astype(">f4"), w=w, y=y.astype(">f8")),
    "with a batch of one": lambda x, w, y: np.savez("a.npz", x=x[None], w=w, y=y[None]),
}


@pytest.mark.parametrize("form", SAVERS)
def test_one_npz_file_may_hold_both_sides(layer, form):
    path, inputs, y = layer
    SAVERS[form](inputs["x"], inputs["w"], y)
    record = check_on_cpu(path, "--inputs", "a.npz", "--expect", "a.npz")
    assert record["verified"] and record["check"]["expected"]


def test_a_suite_carries_its_files_to_the_runner(layer):
    path, inputs, y = layer
    np.savez("in.npz", *inputs.values())
    np.save("right.npy", y)
    y[3, 5] += 0.01
    np.save("wrong.npy", y)
    write(
        "suite.toml",
        f"""schema = 1
        models.m.file = "{path}"
        compile.c.targets = ["cpu"]
        inputs.right = {{ files = ["in.npz"], expected = ["right.npy"] }}
        inputs.wrong = {{ files = ["in.npz"], expected = ["wrong.npy"] }}
        [[benchmarks]]
        models = ["m"]
        compile = ["c"]
        devices = ["cpu"]
        inputs = ["right", "wrong"]""",
    )
    gridmark("compile", "suite.toml", "-o", "bundle")
    for file in ("in.npz", "right.npy", "wrong.npy"):
        Path(file).unlink()
    table = call(BUILD / "bin/gridmark-run", "bundle", code=112).stdout
    assert "1 ok, 1 wrong_result" in table and "at [3, 5]" in table


def test_saved_outputs_are_those_of_the_saved_inputs():
    path = model(
        "(bfloat16[5,3] x, uint8[5,3] u) => (bfloat16[5,3] y, uint8[5,3] v, bool[5,3] b)",
        "y = Neg(x)\nv = BitwiseNot(u)\nb = Less(u, v)",
    )
    check_on_cpu(path, "--save-outputs", "saved")
    given, expected = (next(Path("saved").glob(f"*.{side}.npz")) for side in ("inputs", "outputs"))
    inputs, outputs = np.load(given), np.load(expected)
    assert inputs["x"].dtype == "float32" and inputs["u"].max() > 127
    assert (outputs["y"] == -inputs["x"]).all() and (outputs["v"] == ~inputs["u"]).all()
    assert outputs["b"].dtype == bool and (outputs["b"] == (inputs["u"] < 128)).all()
    record = check_on_cpu(path, "--seed", 9, "--inputs", given, "--expect", expected)
    assert record["check"]["expected"]


def test_an_array_of_e5m2_is_read_by_its_values():
    path = model("(float[4] x) => (float[4] y)", "y = Neg(x)")
    values = np.array([0.5, -1.5, 3, 1024], "float32")
    np.save("x.npy", values.astype(ml_dtypes.float8_e5m2))
    np.save("y.npy", -values)
    record = check_on_cpu(path, "--inputs", "x.npy", "--expect", "y.npy")
    assert record["verified"] and record["check"]["expected"]


def test_files_that_do_not_fit_are_refused_with_the_cause(layer):
    path, inputs, y = layer
    x, w = inputs.values()
    np.save("x.npy", x)
    np.savez("y.npz", y=y)
    for arrays, cause in [
        ({"x": x.T, "w": w}, "a.npz: x: it has the shape [40, 12], and 'x' is f32[12, 40]"),
        ({"x": x, "v": w}, "a.npz: v: the model has no such input, only x, w"),
        ({"x": x, "in_0": x}, "'x' is given twice"),
        ({"x": x}, "the input 'w' is not given"),
        ({"x": x.astype("complex64")}, "x.npy: its elements are not booleans, integers or floats"),
        ({"y": y}, "it has none of the model's inputs"),
    ]:
        np.savez("a.npz", **arrays)
        assert cause in refusal(path, "--inputs", "a.npz", "--expect", "y.npz")
    assert "has 2 inputs (x, w), but 1 file" in refusal(path, "--inputs", "x.npy")
    assert "absent.npz: No such file" in refusal(path, "--inputs", "absent.npz")
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-4])
    assert "cut.npy: it has 1916 bytes" in refusal(path, "--inputs", "cut.npy,x.npy")
    damaged = bytearray(Path("y.npz").read_bytes())
    damaged[400] ^= 1
    Path("y.npz").write_bytes(damaged)
    assert "y.npy is damaged" in refusal(path, "--inputs", "y.npz")

    path = model("(int8[2] x) => (int8[2] y)", "y = Neg(x)")
    np.save("x.npy", [1, 300])
    assert "it holds 300, and 'x' is i8[2]" in refusal(path, "--inputs", "x.npy")


def test_expected_outputs_keep_the_constants_that_would_be_random():
    path = model(
        "(float[3,2] x) => (float[3,2] y)",
        "w = Constant<value = float[2,2] {0.5, 0.5, 0.5, 0.5}>()\ny = MatMul(x, w)",
    )
    x = RANDOM.random((3, 2), "float32")
    y = x @ np.full((2, 2), 0.5, "float32")
    np.savez("a.npz", x=x, y=y)
    np.save("x.npy", x)
    np.save("y.npy", y)
    gridmark("compile", path, "--target", "cpu", "-o", "bundle")
    for inputs, outputs in [("a.npz", "a.npz"), ("x.npy", "y.npy")]:
        flags = "--inputs", inputs, "--expect", outputs
        record = check_on_cpu(path, *flags)
        assert record["verified"] and record["check"]["expected"]
        error = refusal("bundle", *flags)
        assert "'arg1' is a constant" in error and "random_weights = false" in error

    first = check_on_cpu(path, "--save-outputs", "saved")
    given, expected = sorted(Path("saved").iterdir())
    again = check_on_cpu(path, "--inputs", given, "--expect", expected)
    assert again["check"]["expected"] and again["notes"] == first["notes"]
    assert first["id"] == again["id"] == record["id"]
