"""What other compilers are handed: the request, the MLIR, and what --dump-ir keeps of them."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, write, write_program
from timed_compiler import SUITE, compiler

EXAMPLES = ROOT / "docs/examples/compilers/suite.toml"
OPERATIONS = """schema = 1
compilers.none.command = ["false"]
compile.c = { compiler = "none", targets = ["cpu"], options.tile_m = 8 }
groups.all = ["gemm", "conv", "gqa", "softmax", "norm", "file"]
benchmarks = [{ models = "all", compile = "c", devices = "cpu" }]
[models]
gemm = { op = "matmul", batch = 2, m = 3, n = 4, k = 5, bias_gelu = true }
conv = { op = "conv", n = 1, c = 2, h = 9, w = 7, k = 4, r = 3, s = 3, stride = 2, layout = "nhwc" }
gqa = { op = "attention", heads_q = 4, heads_kv = 2, seq_q = 8, head_dim_qk = 16, causal = true }
softmax = { op = "softmax", rows = 2, cols = 3 }
norm = { op = "layer_norm", rows = 2, cols = 3 }
file = { file = "negate.mlir" }
"""
NEGATE = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.negf %x : tensor<4xf32>
  return %y : tensor<4xf32>
}"""
# It also refuses a key that the schema does not name.
VALIDATE = """import json, sys, jsonschema
close = lambda s: s | {"additionalProperties": False} if s.get("type") == "object" else s
schema = json.load(open(sys.argv[1]), object_hook=close)
for path in sys.argv[2:]: jsonschema.validate(json.load(open(path)), schema)
"""


@pytest.fixture
def requests():
    write("negate.mlir", NEGATE)
    gridmark("compile", write("s.toml", OPERATIONS), "-o", "bundle", "--dump-ir", "ir", code=1)
    return list(Path("ir").glob("*/request.json"))


def test_the_request_names_the_operation_and_its_operands(requests):
    by_op = {r["op"]: r for r in (json.loads(path.read_text()) for path in requests)}
    assert set(by_op) == {"matmul", "conv", "attention", "softmax", "layer_norm", "graph"}

    def shape(op, operand):
        return next(b["shape"] for b in by_op[op]["buffers"] if b["name"] == by_op[op][op][operand])

    conv, attention = by_op["conv"]["conv"], by_op["attention"]["attention"]
    assert (conv["stride_w"], conv["pad_h"], conv["out_h"], conv["out_w"]) == (2, 0, 4, 3)
    assert (shape("conv", "filter"), shape("conv", "output")) == ([3, 3, 2, 4], [1, 4, 3, 4])
    assert (attention["causal"], attention["scale"], attention["seq_kv"]) == (True, 0.25, 8)
    assert (shape("attention", "query"), shape("attention", "key")) == (
        [1, 4, 8, 16],
        [1, 2, 8, 16],
    )
    assert (shape("matmul", "bias"), shape("matmul", "c")) == ([4], [2, 3, 4])
    assert (by_op["layer_norm"]["layer_norm"]["epsilon"], shape("layer_norm", "weight")) == (
        1e-5,
        [3],
    )


def test_the_request_fits_its_schema(requests):
    if call("/usr/bin/python3", "-c", "import jsonschema", code=None).returncode != 0:
        pytest.skip("needs python3-jsonschema")
    schema = BUILD / "share/gridmark/schemas/request.schema.json"
    assert len(requests) == 6
    call("/usr/bin/python3", "-c", VALIDATE, schema, *requests)


def repeat(product, *words):
    """Removes what a compile made, and makes it again with its command.txt."""
    gridmark("compile", *words, "--no-cache", "-o", "bundle", "--dump-ir", "my ir's")
    (folder,) = Path("my ir's").resolve().iterdir()
    (folder / product).unlink()
    call("sh", folder / "command.txt", cwd="/")
    assert (folder / product).stat().st_size > 0
    return folder


def test_the_kept_command_of_a_script_runs():
    compiler("cc")
    folder = repeat("output/k.so", write("suite.toml", SUITE))
    assert json.loads((folder / "request.json").read_text())["input"] == str(folder / "input.mlir")


@pytest.mark.parametrize("name,product", [("transform", "output.mlir"), ("iree", "module.vmfb")])
def test_the_kept_commands_of_other_kinds_run(name, product):
    repeat(product, EXAMPLES, "--filter", f"/{name}", "--target", "gfx942")


def older_suite(command):
    text = EXAMPLES.read_text().replace("mapping-policy=innermost-first", "")
    return write("suite.toml", text.replace('"mlir-opt"', f'"mlir-opt"\ncommand = ["{command}"]'))


def test_an_mlir_that_lacks_an_op_gets_an_older_one():
    write_program(
        "old-opt",
        """#!/bin/bash
        for word; do [[ $word == *input.mlir ]] && grep -q '= linalg.contract' $word || continue
          echo "$word:9:10: error: custom op 'linalg.contract' is unknown" >&2; exit 1; done
        exec mlir-opt "$@"
        """,
    )
    words = ["--filter", "upstream-nvidia", "-o", "bundle", "--dump-ir", "ir"]
    (generation,) = gridmark_json("compile", older_suite("./old-opt"), *words)["generations"]
    assert "other ops for linalg.contract" in generation["program"]["notes"][0]
    assert "= linalg.matmul ins" in next(Path("ir").glob("*/input.mlir")).read_text()


@pytest.mark.skipif(not shutil.which("mlir-opt-19"), reason="needs mlir-19-tools")
def test_mlir_19_compiles_a_generated_matmul():
    manifest = gridmark_json(
        "compile", older_suite("mlir-opt-19"), "--filter", "upstream", "-o", "b"
    )
    assert [len(g["program"]["executable"]["launches"]) for g in manifest["generations"]] == [2, 2]


def test_a_built_in_suite_can_be_included_by_its_name():
    more = 'benchmarks = [{ models = "rows", compile = "mine", devices = "l4", presets = "mine" }]'
    text = f'schema = 1\ninclude = ["operators"]\ncompile.mine.targets = ["sm_89"]\n{more}'
    ids = [
        {run["id"] for run in gridmark_json("list", suite)["runs"]}
        for suite in ("operators", write("s.toml", text))
    ]
    assert ids[0] < ids[1] and len(ids[1] - ids[0]) == 6
    error = gridmark("list", write("s.toml", text.replace("ors", "or")), code=2).stderr
    assert "s.toml:2" in error and "did you mean 'operators'" in error


def test_operators_runs_on_the_cpu():
    words = ["operators", "--device", "cpu", "--filter", "llama_seq19", "--check-only"]
    assert gridmark_json("run", *words)["records"][-1]["verified"]
