"""Other compilers under test: the documented examples, IREE, A/B and bisection."""

import shutil
import sys
from pathlib import Path

import onnx
import pytest
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, manifest_of, runs_of, write
from timed_compiler import SUITE, compiler

EXAMPLES = ROOT / "docs/examples/compilers/suite.toml"


@pytest.fixture
def suite():
    compiler("cc")
    return write("suite.toml", SUITE)


def test_the_examples_compile_and_those_for_the_cpu_verify():
    without_nvcc = [] if shutil.which("nvcc") else ["--filter", "^[^/]*$|/[^n]"]
    gridmark("compile", EXAMPLES, *without_nvcc, "-o", "bundle")
    runs = {run["compiler"]["name"]: run for run in runs_of("bundle", "--device", "cpu")}
    assert {name: run["verified"] for name, run in runs.items()} == dict.fromkeys(
        ["builtin", "c", "iree-O3", "hoisted"], True
    )
    assert runs["iree-O3"]["timing"]["method"] != runs["builtin"]["timing"]["method"]


def test_iree_takes_a_suite_under_new_ids_and_compiles_for_gpus():
    flags = ["--compiler", "iree", "--filter", "(?i)matmul.*f16"]
    ids = [
        {run["id"] for run in gridmark_json("list", "iree-cuda", *f)["runs"]} for f in ([], flags)
    ]
    assert ids[1] and ids[0].isdisjoint(ids[1])
    gridmark("compile", "iree-cuda", *flags, "-o", "cuda")
    gridmark(
        "compile",
        "quick",
        "--compiler",
        "iree",
        "--target",
        "gfx942",
        "--shard",
        "0/2",
        "-o",
        "amd",
    )
    for bundle in ("cuda", "amd"):
        for generation in manifest_of(bundle)["generations"]:
            assert generation["statistics"]["kernels"][0]["registers"] > 0


def test_a_new_build_is_noticed_and_a_wrong_one_is_caught(suite):
    (first,) = runs_of(suite)
    compiler("cc", error=1)
    (second,) = runs_of(suite, code=112)
    assert first["id"] == second["id"] and first["fingerprint"] != second["fingerprint"]
    compiler("cc", microseconds=0)
    assert "this build is broken" in runs_of(suite, code=1)[0]["error"]


def test_ab_judges_two_builds_here_or_on_another_host(suite):
    sides = ["--base", compiler("old"), "--new", compiler("new", 240)]
    (case,) = gridmark_json("ab", suite, *sides, code=1)["cases"]
    assert case["verdict"] == "regressed"
    gridmark("ab", suite, *sides, "--compile-only", "-o", "out")
    call(
        BUILD / "bin/gridmark-run",
        "out/new",
        "--against",
        "out/base",
        "-o",
        "n.jsonl",
        "--against-output",
        "b.jsonl",
    )
    assert gridmark_json("compare", "b.jsonl", "n.jsonl", code=None)["cases"][0]["ratio"] > 1.1


def test_the_gpu_may_come_before_the_suite(suite):
    gridmark("ab", "--gpu", 0, suite, "--compile-only", "-o", "out")
    assert Path("out/new/manifest.json").exists()


def test_ab_shows_how_a_kernel_changed():
    result = gridmark_json(
        "ab",
        "quick",
        "--device",
        "cpu",
        "--shard",
        "0/2",
        "--new-options",
        "tile_k=8",
        "--rounds",
        "1",
        code=None,
    )
    assert result["kernel_changes"][0]["instruction_mix"]


def test_bisect_finds_a_planted_slowdown_among_32_builds(suite):
    builds = [
        compiler(f"builds/{i}", 0 if i == 15 else 220 if i >= 21 else 200, i) for i in range(32)
    ]
    found = gridmark_json("bisect", suite, "--builds", *builds)
    assert found["suspects"] == [str(builds[21])]
    assert "no regression" in gridmark("bisect", suite, "--builds", *builds[:4], code=1).stdout


def test_git_bisect_skips_a_commit_that_does_not_build(suite):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    call(*git, "init", "-q")
    for i in range(8):
        compiler("cc", 0 if i == 3 else 220 if i >= 6 else 200, i)
        call(*git, "add", "cc")
        call(*git, "commit", "-q", "-m", f"change {i}")
    call(*git, "bisect", "start", "HEAD", "HEAD~7")
    ends = ["--good", compiler("good", 200, 98), "--bad", compiler("bad", 220, 99)]
    call(*git, "bisect", "run", BUILD / "bin/gridmark", "bisect", suite, *ends)
    assert call(*git, "log", "-1", "--format=%s", "refs/bisect/bad").stdout.strip() == "change 6"
    assert "git bisect skip" in call(*git, "bisect", "log").stdout


def test_an_import_command_runs_once():
    write("model.txt", "FUNC @f(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }")
    write(
        "import.py",
        "import sys\nopen('log', 'a').write('x')\n"
        "print(open(sys.argv[1]).read().replace('FUNC', 'func.func'))",
    )
    write(
        "s.toml",
        f"""schema = 1
        models.m = {{ file = "model.txt", import = ["{sys.executable}", "import.py", "{{input}}"] }}
        compile.c.targets = ["cpu", "sm_80"]
        benchmarks = [{{ models = ["m"], compile = ["c"], devices = ["cpu", "a100"] }}]""",
    )
    assert runs_of("s.toml", "--device", "cpu")[0]["verified"]
    gridmark("compile", "s.toml", "-o", "bundle")
    assert Path("log").read_text() == "x"
    (estimate,) = gridmark_json("estimate", "s.toml", "--target", "sm_80")["cases"]
    assert estimate["bytes"] == 32


def test_a_pass_plugin_runs_inside_the_built_in_compiler():
    write(
        "plugin.cc",
        """
        #include "llvm/IR/Module.h"
        #include "llvm/Passes/PassBuilder.h"
        #include "llvm/Plugins/PassPlugin.h"
        using namespace llvm;
        struct Sign : PassInfoMixin<Sign> {
          PreservedAnalyses run(Module& m, ModuleAnalysisManager&) {
            m.appendModuleInlineAsm("// signed by the plug-in");
            return PreservedAnalyses::all();
          }
        };
        extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
          return {LLVM_PLUGIN_API_VERSION, "sign", "1", [](PassBuilder& b) {
            b.registerPipelineParsingCallback([](StringRef name, ModulePassManager& passes, auto) {
              return name == "sign" && (passes.addPass(Sign()), true);
            });
          }};
        }""",
    )
    call(
        "clang++-22", "-shared", "-fPIC", "-I/usr/lib/llvm-22/include", "plugin.cc", "-o", "sign.so"
    )
    table = (
        'compilers.mine = { kind = "builtin", plugins = ["sign.so"], passes.optimized = "sign" }'
    )
    text = SUITE.replace('compilers.mine.command = ["./cc"]', table).replace(
        'targets = ["cpu"]', 'targets = ["sm_80"]'
    )
    gridmark("compile", write("s.toml", text.replace('"cpu"', '"a100"')), "-o", "bundle")
    (ptx,) = Path("bundle").glob("*/kernels.ptx")
    assert "signed by the plug-in" in ptx.read_text()
    assert "signed" not in (ptx.parent / "reference/kernels.ptx").read_text()


def test_tuning_runs_the_pass_of_an_mlir_plugin():
    write(
        "plugin.cc",
        """
        #include "mlir/Pass/PassRegistry.h"
        #include "mlir/Tools/Plugins/PassPlugin.h"
        extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
          return {MLIR_PLUGIN_API_VERSION, "idle", "1", [] {
            mlir::PassPipelineRegistration<>("idle", "Does nothing", [](mlir::OpPassManager&) {});
          }};
        }""",
    )
    call(
        "clang++-22", "-shared", "-fPIC", "-I/usr/lib/llvm-22/include", "plugin.cc", "-o", "idle.so"
    )
    write(
        "s.toml",
        """schema = 1
        compilers.mine = { kind = "builtin", plugins = ["idle.so"], passes.input = "idle" }
        models.m = { op = "matmul", m = 256, n = 256, k = 256 }
        compile.c = { compiler = "mine", targets = ["sm_80"] }
        benchmarks = [{ models = ["m"], compile = ["c"], devices = ["a100"] }]""",
    )
    gridmark("tune", "s.toml", "--candidates", "2", "--compile-only", "candidates")
    assert len(manifest_of("candidates")["runs"]) == 2


def test_ab_shows_why_the_base_does_not_compile(suite):
    result = gridmark("ab", suite, "--base", compiler("broken", 0), code=1)
    assert "this build is broken" in result.stderr and "compiles nothing" in result.stdout
    assert "removed" not in result.stdout


def test_ab_orders_kernels_by_the_time_that_they_lost():
    sides = ["--new-options", "tile_m=8,tile_n=16,tile_k=8", "--rounds", "1", "--budget", "0"]
    model = ROOT / "docs/examples/dense_layer.mlir"
    result = gridmark_json("ab", model, "--device", "cpu", *sides, code=None)
    changes = result["kernel_changes"]
    sign = -1 if result["cases"][0]["verdict"] == "improved" else 1
    lost = [sign * (c["time_ns"]["new"] - c["time_ns"]["base"]) for c in changes]
    assert lost == sorted(lost, reverse=True) and all(change["sources"] for change in changes)
    assert any(reason["kind"] == "schedule" for c in changes for reason in c["reasons"])


def test_ab_names_the_onnx_nodes_of_each_kernel_in_that_order():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
    g (float[64, 32] x, float[32, 64] v, float[64, 512] w) => (float[64, 512] y) {
      [small] a = MatMul(x, v)
      [large] y = MatMul(a, w)
    }""")
    onnx.save(model, "m.onnx")
    sides = ["--new-options", "tile_m=8,tile_n=16,tile_k=8", "--rounds", "1", "--budget", "0"]
    result = gridmark_json("ab", "m.onnx", "--device", "cpu", *sides, code=None)
    changes = result["kernel_changes"]
    assert sorted(c["sources"] for c in changes) == [["large (MatMul)"], ["small (MatMul)"]]
    sign = -1 if result["cases"][0]["verdict"] == "improved" else 1
    first, second = (sign * (c["time_ns"]["new"] - c["time_ns"]["base"]) for c in changes)
    assert first >= second
