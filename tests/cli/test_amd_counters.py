"""AMD's counters, from stand-ins for HIP and for rocprofv3. No AMD GPU takes part."""

import json
import os
import sys
from pathlib import Path

import pytest
from conftest import BUILD, call, gridmark, gridmark_json, write, write_program
from timed_compiler import SUITE, compiler

# It has the flags and the table of rocprofv3.py and generateCSV.cpp in rocprofiler-sdk, and refuses
# a pass that has more counters of a block than aqlprofile gives it registers.
ROCPROF = """#!{python} -S
import argparse, csv, os, pathlib, subprocess, sys
parser = argparse.ArgumentParser()
for flag in ("--input", "--output-directory"):
    parser.add_argument(flag, type=pathlib.Path, required=True)
parser.add_argument("--output-format", choices=["csv"], required=True)
parser.add_argument("--mangled-kernels", action="store_true", required=True)
dashes = sys.argv.index("--")
given = parser.parse_args(sys.argv[1:dashes])
names = given.input.read_text().removeprefix("pmc:").split()
parts = dict(FETCH_SIZE="TCC " * 4, WRITE_SIZE="TCC " * 2, MfmaUtil="SQ_")
blocks = " ".join(parts.get(name, name[:3]) for name in names).replace("SQC", "SQ_")
assert blocks.count("SQ_") <= 8 and blocks.count("TCC") <= 4 and blocks.count("TCP") <= 4
subprocess.run(sys.argv[dashes + 1 :], check=True)
{fault}
folder = given.output_directory / "pmc_1" / "host"
folder.mkdir(parents=True)
with open(folder / "77_counter_collection.csv", "w") as file:
    table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow("Dispatch_Id Agent_Id Kernel_Name Scratch_Size Counter_Name Counter_Value "
                   "Start_Timestamp End_Timestamp".split())
    for id, kernel, value in [(10, "product.kd", {value}), (9, "product.kd", 999.0),
                              (11, "__amd_rocclr_copyBuffer.kd", 999.0)]:
        for name in names:
            table.writerow([id, "Agent 1", kernel, {scratch}, name, value, 5000, 7000])
"""


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    monkeypatch.setenv("GRIDMARK_HIP_LIBRARY", str(BUILD / "tests/runner_files/hip_stand_in.so"))
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    monkeypatch.setenv("ROCM_PATH", str(Path.cwd()))


def rocprof(value=10.0, scratch=0, fault=""):
    text = ROCPROF.format(python=sys.executable, value=repr(value), scratch=scratch, fault=fault)
    write_program("rocprofv3", text)


def slower_pair(target="gfx90a"):
    """The stand-in for HIP runs code for the CPU, so two such bundles only need another label."""
    write("suite.toml", SUITE)
    sides = ["--base", compiler("old/cc", 200), "--new", compiler("new/cc", 1000)]
    gridmark("ab", "suite.toml", *sides, "--compile-only", "-o", "out")
    for path in Path("out").glob("*/manifest.json"):
        manifest = json.loads(path.read_text())
        manifest["generations"][0]["target"] = target
        program = manifest["generations"][0]["program"]
        program["cpu_level"] = ""
        program["reference"].update(executable=program["executable"], stresses=[])
        manifest["runs"][0]["device"]["target"] = target
        path.write_text(json.dumps(manifest))


def counted(target="gfx90a"):
    """The new side's counters, and the warnings."""
    Path("counters.jsonl").unlink(missing_ok=True)
    words = ["out/new", "--check-only", "--counters", "counters.jsonl"]
    done = call(BUILD / "bin/gridmark-run", *words, env=os.environ | {"STAND_IN_ARCH": target})
    new = json.loads(Path("counters.jsonl").read_text())
    assert not new.get("samples_ns")
    return new["counters"], done.stderr


def test_the_last_launch_is_counted_in_passes_that_fit_and_translated():
    slower_pair()
    rocprof()
    counters, _ = counted()
    (kernel,) = counters["kernels"]
    assert (counters["source"], kernel["name"], kernel["launches"]) == ("rocprofv3", "product", 1)
    once = ["warp", "branch", "matrix", "shared"]
    assert kernel["values"] == {
        **{f"{kind}_instructions": 10 for kind in once},
        **{f"state.{state}": 40 for state in ("executing", "waiting", "waiting_to_issue")},
        "warp_cycles": 40, "time_ns": 2000, "busy.matrix": 200,
        "special_instructions": 20, "f64_instructions": 40, "memory_instructions": 20,
        "global_load_requests": 10, "global_store_requests": 10,
        "shared_wavefronts": 10, "shared_conflicts": 10,
        "l2_read_bytes": 640, "dram_read_bytes": 10240, "dram_write_bytes": 10240,
    }  # fmt: skip
    environment = os.environ | {"STAND_IN_ARCH": "gfx90a"}
    (case,) = gridmark_json("why", "out", "--min-effect", 50, env=environment)["cases"]
    assert Path("out/counters.jsonl").read_text().count("warp_cycles") == 2
    assert case["verdict"] == "regressed" and case["cause"]["kind"] != "stalls"
    assert "bank conflicts" not in case["ruled_out"]


def test_what_cannot_be_known_is_absent():
    slower_pair("gfx942")
    rocprof(scratch=16, fault='names = [n for n in names if n != "SQ_INSTS_VALU_FMA_F64"]')
    counters, warnings = counted("gfx942")
    values = counters["kernels"][0]["values"]
    assert not {"global_load_requests", "f64_instructions"} & values.keys()
    assert values["l2_read_bytes"] == 1280
    assert "this rocprofv3 lacks SQ_INSTS_VALU_FMA_F64" in warnings


def test_a_profiler_that_is_missing_fails_or_counts_nothing_costs_only_the_counters():
    slower_pair()
    faults = {
        "rocprofv3 exited with code 1: no access": {"fault": "sys.exit('no access')"},
        "rocprofv3 wrote no counters": {"fault": "sys.exit()"},
        "stayed at zero": {"value": 0.0},
        "77_counter_collection.csv:2: counter_value is not a count: 'many'": {"value": "many"},
    }
    if not Path("/opt/rocm").exists():
        assert "without counters: rocprofv3 is" in counted()[1]
    for problem, settings in faults.items():
        rocprof(**settings)
        counters, warnings = counted()
        assert not counters["kernels"] and problem in counters["problem"] and problem in warnings
