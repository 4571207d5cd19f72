"""The reference shares the ONNX importer, so whole models are also held against onnxruntime."""

import sys

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import ROOT, SHARED, call, needs_shared
from onnx_cases import assert_gives

RANDOM = np.random.default_rng(0)


def check(model, dims=None):
    session = onnxruntime.InferenceSession(model)
    inputs = {}
    for declared in session.get_inputs():
        shape = [(dims or {}).get(size, size) for size in declared.shape]
        kind = declared.type.removeprefix("tensor(").removesuffix(")")
        is_flag = "mask" in declared.name or "type" in declared.name
        values = (
            RANDOM.uniform(-1, 1, shape)
            if kind == "float"
            else RANDOM.integers(0, 2 if is_flag else 128, shape)
        )
        inputs[declared.name] = values.astype("float32" if kind == "float" else kind)
    assert_gives(model, inputs, session.run(None, inputs), tolerance=1e-4)


@needs_shared
@pytest.mark.parametrize("name", ["tiny_bert", "tiny_t5", "tiny_unet"])
def test_exported_models(name):
    check(SHARED / f"workloads/onnx_exported/{name}.onnx")


def test_the_real_minilm():
    try:
        model = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    check(model, {"batch_size": 2, "sequence_length": 48})


@pytest.mark.parametrize("name", ["resnet50", "efficientnet_v2_s"])
def test_built_in_graphs_with_random_weights(name):
    model = onnx.load(ROOT / f"suites/builtin/models/{name}.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        if tensor.external_data:
            scale = np.prod(tensor.dims[1:]) ** -0.5 if len(tensor.dims) > 1 else 0.1
            values = RANDOM.normal(0, scale, tensor.dims).astype("float32")
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    onnx.save(model, "filled.onnx")
    check("filled.onnx", {"batch": 1})


def test_the_shipped_graphs_are_what_their_script_writes():
    call(sys.executable, "-B", ROOT / "scripts/models/make.py", "--check")
