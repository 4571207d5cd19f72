"""`why --retune`: the candidates of each kind of compiler, and best against best on the CPU."""

import json
import sys
from pathlib import Path

import pytest
from conftest import BUILD, call, gridmark, gridmark_json, manifest_of, write, write_program
from timed_compiler import SUITE, compiler

# It hands the job to the timed compiler that its flag names.
CHOOSER = """#!{python}
import os, sys
chosen = dict(word.split("=") for word in sys.argv[1:-2]).get("--unroll", "1")
program = "{folder}/unroll" + chosen
os.execv(program, [program, *sys.argv[-2:]])
"""
WRONG = 4


def build(name, microseconds):
    """With --unroll=4 it is the fastest, and wrong. With 8 it fails."""
    for unroll, time in {**microseconds, WRONG: 50, 8: 0}.items():
        compiler(f"{name}/unroll{unroll}", time, error=int(unroll == WRONG))
    text = CHOOSER.format(python=sys.executable, folder=Path(name).resolve())
    write_program(f"{name}/cc", text)
    return f"{name}/cc"


def prepare(*words):
    return gridmark("why", *words, "--retune", "--compile-only", "-o", "out").stderr


def plan():
    return json.loads(Path("out/retune/retune.json").read_text())


def candidates(side):
    """The generation of each that compiled, by its options."""
    manifest = manifest_of(f"out/retune/{side}")
    generations = {one["id"]: one for one in manifest["generations"]}
    runs = {run["id"]: generations[run["generation_id"]] for run in manifest["runs"]}
    return {c["options"]: runs[c["run_id"]] for c in plan()[0][side]["candidates"] if c["run_id"]}


def launch(generation):
    return generation["program"]["executable"]["launches"][0]


def timed_sides(new):
    write("suite.toml", SUITE)
    sides = ["--base", build("old", {1: 200, 2: 600}), "--new", build("new", new)]
    return ["suite.toml", *sides, "--min-effect", 20]


def test_an_optimum_that_moved_is_found_on_a_host_with_only_the_runner():
    words = timed_sides({1: 600, 2: 200})
    prepare(*words, "--axis=--unroll=2,4,8")
    call(BUILD / "bin/gridmark-run", "why", "out", "--min-effect", 20)
    retuned = gridmark_json("why", "out", code=None)["cases"][0]["retuned"]
    assert retuned["optimum_moved"] and "of 2 and 2 verified candidates" in retuned["summary"]
    assert (retuned["base_options"], retuned["new_options"]) == ("as built", "--unroll=2")
    problems = {c["options"]: c.get("problem", "") for c in plan()[0]["new"]["candidates"]}
    assert problems["--unroll=4"].startswith("wrong_result")
    assert "this build is broken" in problems["--unroll=8"]

    # What was found for other builds is not shown for these.
    compiler("new/unroll1", 700)
    gridmark("why", *words, "--compile-only", "-o", "out")
    assert "retuned" not in gridmark_json("why", "out", code=None)["cases"][0]


def test_one_disturbed_round_does_not_rule_out_the_best_candidate():
    words = timed_sides({1: 600, 2: 200})
    # The first load after the token appears is slow for as long as it lasts.
    once = 'static int slow = -1; if (slow < 0) slow = !unlink("%s"); if (slow) usleep(3000)'
    compiler("new/unroll2", 200, statement=once % Path("token").resolve())
    prepare(*words, "--axis=--unroll=2")
    token = write("token", "")
    call(BUILD / "bin/gridmark-run", "why", "out", "--min-effect", 20)
    assert not token.exists()
    assert plan()[0]["finding"]["new_options"] == "--unroll=2"


def test_a_loss_that_no_option_wins_back_remains():
    words = [*timed_sides({1: 700, 2: 600}), "--retune", "--axis=--unroll=2"]
    retuned = gridmark_json("why", *words, code=None)["cases"][0]["retuned"]
    assert not retuned["optimum_moved"] and retuned["summary"].startswith("the loss remains")
    assert retuned["new_ns"] > 2 * retuned["base_ns"]


def test_a_case_with_nothing_to_vary_and_a_side_that_is_a_bundle_get_a_note():
    words = timed_sides({1: 600})
    assert "no options to retune in one_1x1x1_f32 cpu/mine warm @ cpu; --axis" in prepare(*words)
    Path("out/base").rename("bundle")
    assert "nothing is retuned" in prepare("suite.toml", "--base", "bundle", "--new", "new/cc")
    assert plan() == []
    # The folder has no copy of that side, and measuring must not ask for one.
    words = ["suite.toml", "--base", "bundle", "--new", "new/cc", "--retune"]
    assert "nothing is retuned" in gridmark("why", *words).stderr


def test_the_built_in_compiler_tries_the_same_schedules_whatever_a_side_pins():
    write("gemm.csv", "m,n,k,dtype\n256,256,256,f16\n")
    prepare("gemm.csv", "--device", "a100", "--new-options", "split_k=2", "--candidates", 2)
    base, new = candidates("base"), candidates("new")
    assert len(base) == 2 and len(new) == 3  # The base's first candidate is what it was built with.
    own, other = list(new)[1:]
    assert new[own]["code_hash"] == base["as built"]["code_hash"] != new["as built"]["code_hash"]
    assert new[other]["code_hash"] == base[other]["code_hash"]


KERNEL_SUITE = """
schema = 1
compile.default.targets = ["{target}"]
benchmarks = [{{ models = ["m"], compile = ["default"], devices = ["{device}"] }}]
[models.m]
"""
TILES = """
import triton
import triton.language as tl

@triton.autotune([triton.Config({"ROWS": 16, "COLUMNS": 32, "BAND": 2}, num_warps=2),
                  triton.Config({"ROWS": 32, "COLUMNS": 8, "BAND": 4}, num_warps=1)], key=[])
@triton.jit
def double(x, y, ROWS: tl.constexpr, COLUMNS: tl.constexpr, BAND: tl.constexpr):
    down, across = tl.program_id(0), tl.program_id(axis=1)
    tile = down // BAND * BAND + down % BAND
    rows = tile * ROWS + tl.arange(0, ROWS)
    at = rows[:, None] * 256 + COLUMNS * across + tl.arange(0, COLUMNS)[None, :]
    tl.store(y + at, 2 * tl.load(x + at))
"""


def test_tritons_launch_follows_its_warps_and_its_autotuners_tiles():
    pytest.importorskip("triton")
    write("k.py", TILES)
    table = 'source = "k.py"\ngrid = [8, 8]\narguments = ["in f32[128,256]", "out f32[128,256]"]\n'
    write("suite.toml", KERNEL_SUITE.format(target="sm_90a", device="h100") + table)
    prepare("suite.toml", "--new-flag", "num_warps=4", "--candidates", 5)
    launches = {name: launch(one) for name, one in candidates("new").items()}
    assert {name: (one["grid"][:2], one["block"][0]) for name, one in launches.items()} == {
        "as built": ([8, 8], 128),
        "num_warps=2, num_stages=3": ([8, 8], 64),
        "num_warps=8, num_stages=3": ([8, 8], 256),
        "ROWS=32, COLUMNS=8, BAND=4, num_warps=1, num_stages=3": ([4, 32], 32),
    }


def test_a_macro_of_an_axis_replaces_the_tables_and_leaves_the_reference_alone():
    kernel = 'extern "C" __attribute__((global)) void {}(int* y) {{ *y = VALUE; }}\n'
    write("k.hip", "// gridmark: no-sdk\n" + kernel.format("fill") + kernel.format("plain"))
    table = """source = "k.hip"\nkernel = "fill"\nreference = "plain"\ndefines = { VALUE = 1 }
    grid = [1]\nblock = [1]\narguments = ["out i32[1]"]\n"""
    write("suite.toml", KERNEL_SUITE.format(target="gfx942", device="mi300x") + table)
    notes = prepare("suite.toml", "--new-flag=-O0", "--axis=-DVALUE=1,2,3", "--candidates", 2)
    assert "tries 2 of the 3 sets of flags" in notes
    base = candidates("base")
    assert list(base) == ["as built", "-DVALUE=2"]
    before, after = (one["files"] for one in base.values())
    assert before["reference.hsaco"] == after["reference.hsaco"] and before != after
