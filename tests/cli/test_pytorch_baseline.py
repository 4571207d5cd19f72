"""--baseline through PyTorch, on the CPU. Gridmark's own reference checks what PyTorch gives."""

import sys

import numpy as np
import onnx
import pytest
from conftest import needs_torch, runs_of, write
from onnx import numpy_helper, parser

CONV = 'op = "conv", n = 2, c = 4, h = 9, w = 8, k = 6, r = 3, s = 2, stride_h = 2, pad = 1'
OPERATIONS = {
    "nchw": f"{CONV}, groups = 2, layout = 'nchw'",
    "nhwc": f"{CONV}, dilation = 2, layout = 'nhwc'",
    "attention": 'op = "attention", heads_q = 4, heads_kv = 2, seq_q = 9, seq_kv = 12, '
    "head_dim_qk = 16, causal = true",
    "softmax": 'op = "softmax", rows = 8, cols = 64',
    "norm": 'op = "layer_norm", rows = 8, cols = 64',
}
GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
g (float[2,3,8,8] image) => (float[2,16,4] y) {
    c = Conv <auto_pad = "SAME_UPPER", strides = [2, 2]> (image, filters)
    gate = Sigmoid(c)
    s = Mul(c, gate)
    shape = Constant <value = int64[3] {0, 0, -1}> ()
    flat = Reshape(s, shape)
    tokens = Transpose <perm = [0, 2, 1]> (flat)
    scores = MatMul(tokens, flat)
    root = Constant <value = float {1.4142135}> ()
    scaled = Div(scores, root)
    p = Softmax <axis = -1> (scaled)
    mixed = MatMul(p, tokens)
    product = MatMul(mixed, weights)
    x = Add(bias, product)
    inner = Div(x, root)
    curve = Erf(inner)
    one = Constant <value = float {1.0}> ()
    half = Constant <value = float {0.5}> ()
    shifted = Add(curve, one)
    twice = Mul(x, shifted)
    y = Mul(twice, half)
}"""


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("GRIDMARK_PYTHON", sys.executable)


def baselines(models, *flags):
    tables = "".join(f"models.{name} = {{ {keys} }}\n" for name, keys in models.items())
    path = write(
        "suite.toml",
        f"schema = 1\n{tables}compile.default.targets = ['cpu']\n"
        "execution.default.max_samples = 5\n"
        f"[[benchmarks]]\nmodels = {list(models)}\ncompile = ['default']\ndevices = ['cpu']\n",
    )
    records = runs_of(path, "--baseline", *flags)
    assert all(record["verified"] and record["samples_ns"] for record in records)
    return [record["baseline"] for record in records]


def save_graph(text=GRAPH, **options):
    model = parser.parse_model(text)
    random = np.random.default_rng(0)
    for name, shape in {"filters": (4, 3, 3, 3), "weights": (4, 4), "bias": (4,)}.items():
        values = random.uniform(-0.5, 0.5, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, "m.onnx", **options)
    return {"m": "file = 'm.onnx'"}


def test_without_pytorch_the_case_is_timed_and_told_why(monkeypatch):
    monkeypatch.setenv("GRIDMARK_PYTHON", str(write("packages/torch.py", "import absent").parent))
    (baseline,) = baselines({"s": OPERATIONS["softmax"]})
    assert baseline["name"] == "pytorch" and "cannot import PyTorch" in baseline["error"]


@needs_torch
def test_operations():
    for baseline in baselines(
        {name: f"{keys}, dtype = 'f32'" for name, keys in OPERATIONS.items()}
    ):
        assert baseline.get("verified") and len(baseline["samples_ns"]) == 5, baseline


@needs_torch
@pytest.mark.parametrize("weights", ["inside", "beside", "absent"])
def test_an_onnx_model(weights, tmp_path):
    apart = {"save_as_external_data": weights != "inside", "location": "w", "size_threshold": 0}
    model = save_graph(**apart)
    if weights == "absent":
        (tmp_path / "w").unlink()
    (baseline,) = baselines(model)
    assert baseline.get("verified") and baseline["samples_ns"], baseline


@needs_torch
def test_an_operator_that_it_lacks_is_named():
    (baseline,) = baselines(save_graph(GRAPH.replace("Sigmoid", "Softsign")))
    assert "no PyTorch for the operators Softsign" in baseline["error"]
