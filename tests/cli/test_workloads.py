"""Public models: each compiles for the GPUs and verifies on the CPU, or is refused with advice."""

import pytest
from conftest import SHARED, check_on_cpu, gridmark, needs_shared, runs_of

pytestmark = needs_shared
WORKLOADS = SHARED / "workloads"
MODELS = [
    "mlir_unparsed/conv_torch_dialect.mlir",
    "mlir_unparsed/fullyconnected_stablehlo.mlir",
    "models_edited/bert_linalg.mlir",
    "onnx/attention_head.onnx",
    "onnx/light_squeezenet.onnx",
    "onnx_exported/tiny_bert.onnx",
    "onnx_exported/tiny_t5.onnx",
]
KERNELS = [
    f"mlir/{path.name}" for path in sorted(WORKLOADS.glob("mlir/*")) if "8192" not in path.name
]


@pytest.mark.parametrize("name", KERNELS + MODELS)
def test_compiles_and_verifies(name):
    gridmark("compile", WORKLOADS / name, "--target", "sm_80,sm_90a,gfx942", "-o", "bundle")
    run = check_on_cpu(WORKLOADS / name)
    assert run["verified"]


def test_a_model_of_fused_operators_with_an_empty_cache():
    sizes = ["batch_size=2", "seq_len=3", "past_seq_len=0", "total_seq_len=3"]
    words = [f"--dims={size}" for size in sizes] + ["--device", "cpu", "--check-only"]
    (run,) = runs_of(WORKLOADS / "onnx/tiny_gpt2_contrib_ops.onnx", *words)
    assert run["verified"]


@pytest.mark.parametrize(
    "name,advice",
    {
        "mlir_unparsed/attention_iree_dialect.mlir": "IREE's own dialects",
        "mlir_unparsed/conv_util_func.mlir": "func.func",
        "mlir_unparsed/gemm_transpose_a_removed_op.mlir": "indexing_maps",
        "models/bert_linalg_old.mlir": "old syntax",
    }.items(),
)
def test_is_refused_with_a_way_out(name, advice):
    (run,) = runs_of(WORKLOADS / name, "--device", "cpu", code=1)
    assert name in run["error"] and advice in run["error"]
