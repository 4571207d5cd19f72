"""`why --stages`. Real compilers are mixed and not timed; stand-ins are timed."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, manifest_of, write, write_program
from timed_compiler import SUITE, compiler

BENCHMARK = ROOT / "benchmarks/stages/suite.toml"
ROWS = (BENCHMARK, "--filter", "^sum_rows", "--device", "h100")
TRITON = ROOT / ".deps/venv"


def stage_of(*words):
    (case,) = gridmark_json("why", *words, "--no-measure")["cases"]
    return {"stage": "", "pass": "", "timed": False, "builds": []} | case["stage"]


def search(*words):
    return stage_of(*words, "--stages", "--no-cache", "-o", Path("work").absolute())


def cuts():
    (plan,) = json.loads(Path("work/stages/plan.json").read_text())
    return {cut.get("step", ""): cut for cut in plan["cuts"]}


def other_ptxas():
    """Makes other code of the same PTX, and calls itself release 99."""
    real = re.search(r"\S*/ptxas\b", gridmark("doctor", code=None).stdout)[0]
    script = f"""#!{sys.executable}
import re, subprocess, sys
status = subprocess.call([{real!r}, "-O0", *sys.argv[1:]])
if "-o" in sys.argv and status == 0:
    with open(sys.argv[sys.argv.index("-o") + 1], "r+b") as cubin:
        data = re.sub(rb"(release [\\d.]+, V)\\d\\d", rb"\\g<1>99", cubin.read())
        cubin.seek(0)
        cubin.write(data)
sys.exit(status)
"""
    write_program("other/ptxas", script)
    return "other/ptxas"


def test_equal_ptx_names_the_assembler_with_no_search():
    stage = stage_of(*ROWS, "--new", other_ptxas())
    assert (stage["stage"], stage["timed"]) == ("assembler", False)
    assert re.fullmatch(
        r"the assembler: the PTX is the same, and ptxas went from 1[\d.]+ to 99[\d.]+",
        stage["summary"],
    )


def test_two_bundles_are_mixed_at_their_ptx():
    gridmark("compile", *ROWS, "-o", "old")
    narrow = ("--new", "llc", "--new-flag=-disable-nvptx-load-store-vectorizer")
    gridmark("ab", *ROWS, *narrow, "--compile-only", "-o", "pair")
    stage = search("old", "pair/new")
    assert stage["stage"] == ""
    assert stage["summary"].startswith("a stage before the assembler: nothing else changes")
    assert "only the bundles are known" in stage["summary"]
    assert [build["note"] for build in stage["builds"]] == [
        "the new side's code",
        "the base's code",
    ]


def test_llc_is_cut_at_the_pass_that_a_flag_turns_off():
    stage = search(*ROWS, "--new", "llc", "--new-flag=-disable-nvptx-load-store-vectorizer")
    assert stage["stage"] == "llvm"
    assert stage["first_difference"] == "load-store-vectorizer in LLVM's back end"
    before, at, *_ = cuts()["LLVM's back end"]["passes"]
    assert before["mixes"][0] == before["mixes"][1]
    assert at["mixes"][0]["build"] != at["mixes"][1]["build"]

    # The search stays with its folder, and does not outlive the binaries that it is of.
    assert stage_of("work", "--stages") == stage
    assert stage_of(*ROWS, "--new", other_ptxas(), "-o", "work")["stage"] == "assembler"


def test_clang_is_split_into_steps_that_give_its_own_code():
    write(
        "sum.cu",
        """// gridmark: no-sdk
extern "C" __attribute__((global)) void other(int* x) { for (int i = 0; i < 99; ++i) x[i] *= 3; }
extern "C" __attribute__((global)) void sum(const float* in, float* out, int n) {
  float total = 0;
  for (int i = 0; i < n; ++i) total += in[i];
  out[0] = total;
}""",
    )
    write(
        "suite.toml",
        """schema = 1
compile.clang = { compiler = "clang", targets = ["sm_90a"] }
benchmarks = [{ models = ["sum"], compile = ["clang"], devices = ["h100"] }]
[models.sum]
source = "sum.cu"
kernel = "sum"
grid = [1]
block = [1]
arguments = ["in f32[64]", "out f32[1]", "i32 64"]
""",
    )
    flags = ("--new-flag=-mllvm", "--new-flag=-unroll-runtime=false")
    stage = search("suite.toml", *flags, "--stage-builds", 6)
    assert stage["stage"] == "llvm"
    assert re.fullmatch(r"LoopUnrollPass( #\d)? in LLVM's optimiser", stage["first_difference"])
    assert "gives other code" not in stage["summary"]


def test_mlir_opt_is_cut_inside_nested_and_named_pipelines():
    sides = ("--base", "along-rows", "--new", "along-columns", "--stage-builds", 2)
    stage = search(BENCHMARK, "--filter", "^gemm", "--device", "h100", *sides)
    assert (stage["stage"], stage["first_difference"]) == ("mlir", "gpu-map-parallel-loops")
    assert cuts()["gpu-module-to-binary"]["stage"] == "llvm"
    assert len(list(Path("work/stages/ir").glob("*/*/*-gpu-map-parallel-loops.mlir"))) == 2


@pytest.mark.skipif(not list(TRITON.glob("lib/*/site-packages/triton")), reason="needs Triton")
def test_triton_goes_on_from_the_other_side_with_its_launch():
    sides = ("--base", TRITON, "--new", TRITON, "--new-flag=num_warps=8", "--stage-builds", 1)
    stage = search(BENCHMARK, "--filter", "^column_maxima", "--device", "h100", *sides)
    assert (stage["stage"], stage["first_difference"]) == ("mlir", "convert_to_ttgpuir in ttgir")
    # The base's ptxas, given the new side's PTX, makes the new side's kernel for its eight warps.
    start, back_end = cuts()[""]["mixes"], cuts()["LLVM's back end"]["mixes"]
    assert back_end == start[::-1]


def test_the_built_in_compiler_is_cut_between_extra_passes():
    write(
        "suite.toml",
        """schema = 1
compilers.extra = { kind = "builtin", passes.optimized = "function(instsimplify,reg2mem,dce)" }
models.rows = { op = "softmax", rows = 4, cols = 64, dtype = "f32" }
compile.cpu = { targets = ["cpu"] }
benchmarks = [{ models = ["rows"], compile = ["cpu"], devices = ["cpu"] }]
""",
    )
    stage = search("suite.toml", "--new", "extra")
    assert (stage["stage"], stage["first_difference"]) == ("llvm", "reg2mem in passes.optimized")
    assert cuts()["reg2mem in passes.optimized"]["change"] == "only on the new side"


def test_a_schedule_takes_its_launches_into_the_mixes():
    write(
        "suite.toml",
        """schema = 1
models.gemm = { op = "matmul", m = 16, n = 16, k = 4096, dtype = "f32" }
compile.cpu = { targets = ["cpu"] }
benchmarks = [{ models = ["gemm"], compile = ["cpu"], devices = ["cpu"] }]
""",
    )
    stage = search("suite.toml", "--new-options", "split_k=2", "--stage-builds", 1)
    assert (stage["stage"], stage["first_difference"]) == ("mlir", "fusion and scheduling")
    assert cuts()["the translation to LLVM IR"]["mixes"] == cuts()[""]["mixes"][::-1]


BUILDS = {
    "fast": {"microseconds": 200},
    "slow": {"microseconds": 400, "build": 1},
    "fast2": {"microseconds": 200, "build": 2},
    "slow2": {"microseconds": 400, "build": 3},
    "wrong": {"microseconds": 400, "build": 4, "error": 1},
}


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder of `why` whose sides are `fast` and `slow`, with all of BUILDS as its mixes."""
    root = tmp_path_factory.mktemp("stand_ins")
    write(root / "suite.toml", SUITE)
    generations = []
    for name, options in BUILDS.items():
        compiler(root / "cc", **options)
        gridmark("compile", "suite.toml", "--no-cache", "-o", name, cwd=root)
        shutil.copytree(root / name, root / "work/stages/builds", dirs_exist_ok=True)
        manifest = manifest_of(root / name)
        generations.append(manifest["generations"][0] | {"id": name})
    manifest["generations"] = generations
    manifest["runs"][0]["generation_id"] = "fast"
    write(root / "work/stages/builds/manifest.json", json.dumps(manifest))
    shutil.copytree(root / "fast", root / "work/base")
    shutil.copytree(root / "slow", root / "work/new")
    return root / "work", manifest["runs"][0]["id"], [g["binary_hash"] for g in generations[:2]]


def plan(stand_ins, *steps):
    """A step is its name, its stage, and its two mixes. ptxas follows the last."""
    folder, run, hashes = stand_ins
    shutil.copytree(folder, "work")
    steps = [("", "", "fast", "slow"), *steps, ("ptxas", "assembler", "slow", "fast")]
    mix = {None: {"problem": "it is too old"}}
    listed = [
        {"step": step, "stage": stage, "differs": True}
        | {"mixes": [mix.get(build, {"build": build}) for build in builds]}
        for step, stage, *builds in steps
    ]
    write(
        "work/stages/plan.json",
        json.dumps([{"run_ids": [run], "binary_hashes": hashes, "cuts": listed}]),
    )


def judged(stand_ins, ratios, confirmed=None):
    """With these times against the base, and that ratio for any pair that is timed again."""
    ratios = {"slow": 2} | ratios
    pairs = [("fast", build, False, ratio) for build, ratio in ratios.items()]
    pairs += [
        (a, b, True, confirmed or ratios[b] / ratios.get(a, 1))
        for a in ["fast", *ratios]
        for b in ratios
    ]
    times = [
        {"against": a, "build": b, "confirms": again, "regressed": ratio > 1.02}
        | {"ratio": ratio, "low": ratio * 0.99, "high": ratio * 1.01}
        for a, b, again, ratio in pairs
    ]
    write("work/stages/times.json", json.dumps({stand_ins[1]: times}))
    return stage_of("work")


def test_the_runner_checks_and_times_the_mixes(stand_ins):
    plan(
        stand_ins,
        ("parse", "front_end", "wrong", "slow"),
        ("tile", "mlir", "fast2", "slow2"),
        ("fuse", "mlir", "slow2", "fast2"),
        ("lower", "mlir", "slow", "fast"),
    )
    call(BUILD / "bin/gridmark-run", "why", "work")
    stage = stage_of("work")
    assert (stage["stage"], stage["pass"], stage["timed"]) == ("mlir", "fuse", True)
    wrong = stage["builds"][0]
    assert wrong["label"] == "new side up to the end of the front end, then the base"
    assert "ratio" not in wrong and wrong["note"]
    (times,) = json.loads(Path("work/stages/times.json").read_text()).values()
    assert [(t["against"], t["build"]) for t in times if t.get("confirms")] == [("fast2", "slow2")]


def test_stages_that_lose_time_only_together_are_both_named(stand_ins):
    plan(stand_ins, ("optimise", "llvm", "a", "b"))
    stage = judged(stand_ins, {"a": 1.0, "b": 1.0})
    assert (stage["stage"], stage["pass"]) == ("", "")
    assert stage["summary"].startswith("two changes: LLVM, at optimise; and the assembler. Only ")
    assert "Either alone" in judged(stand_ins, {"a": 2.0, "b": 2.0})["summary"]
    assert judged(stand_ins, {"a": 1.0, "b": 2.0})["stage"] == "assembler"
    assert judged(stand_ins, {"a": 2.0, "b": 1.0})["pass"] == "optimise"


def test_no_stage_is_blamed_for_a_part_or_for_noise(stand_ins):
    plan(stand_ins, ("optimise", "llvm", "a", "b"))
    for ratios, confirmed, start in [
        ({"a": 1.4, "b": 1.4}, None, "no one stage"),
        ({"a": 2.0, "b": 1.0}, 1.01, "unknown: the mixes that seemed to differ"),
        ({"slow": 1.01, "a": 1.01, "b": 1.0}, None, "none: timed again"),
    ]:
        stage = judged(stand_ins, ratios, confirmed)
        assert (stage["stage"], stage["pass"], stage["timed"]) == ("", "", True)
        assert stage["summary"].startswith(start)


def test_mixes_that_cannot_be_built_widen_the_answer(stand_ins):
    plan(stand_ins, ("lower", "mlir", None, None), ("optimise", "llvm", "slow", "fast"))
    stage = judged(stand_ins, {})
    assert (stage["stage"], stage["pass"]) == ("", "")
    assert stage["summary"].startswith("MLIR or LLVM, at one of lower, optimise")
    assert stage["summary"].endswith("No mix between those steps works: it is too old")


def test_a_damaged_plan_is_named(stand_ins):
    plan(stand_ins)
    write("work/stages/plan.json", "[{}]")
    assert "plan.json: 'run_ids' is missing" in stage_of("work")["summary"]
