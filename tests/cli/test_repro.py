"""`repro`, and the folders that it writes, as far as they run with no GPU."""

import json
import os
import re
import shutil
import struct
import sys
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    CUDA,
    call,
    gridmark,
    gridmark_json,
    manifest_of,
    needs_nvcc,
    write,
    write_records,
)
from test_causes import causes, explanation

PRIVATE = "alices secret"
TOOLS = {"CLANG": "clang-22", "LLC": "llc-22", "LLD": "ld.lld-22", "PTXAS": f"{CUDA}/bin/ptxas"}
HEADER = '#pragma once\n#include "../common/tile.h"\n#ifdef TESTING\n#include "unread.h"\n#endif\n'
KERNEL = """\
// gridmark: no-sdk
// Copied from {folder}/old.cu
#include <gather.h>
struct Rows {{ const int* starts; short step; const int* places; }};
__attribute__((global)) void gather(Rows rows, const float* weights, float* y, char* where) {{
  const int t = __nvvm_read_ptx_sreg_tid_x();
  float sum = y[t];
  for (int i = rows.starts[t]; i < TILE; i += rows.step) sum += weights[rows.places[i]];
  y[t] = sum;
  where[t] = __FILE__[t];
}}
"""
PLAIN = "// gridmark: no-sdk\n__attribute__((global)) void k(float* x) { x[1] *= x[0]; }\n"
LAUNCH = """grid = [1]
block = [4]
shared_bytes = 64
arguments = [
  ["starts: in i32[4] file=starts.bin", "i16 -3", "places: in i32[4] file=places.bin"],
  "weights: in f32[4] file=weights.bin", "y: inout f32[4]", "scratch u8[4] range=0..0"]
"""


def suite(source, table, device="h100", more="", folder="."):
    target = {"h100": "sm_90a", "mi300x": "gfx942"}[device]
    return write(
        f"{folder}/suite.toml",
        f'schema = 1\n[compile.default]\ntargets = ["{target}"]\n{more}\n[[benchmarks]]\n'
        f'models = ["m"]\ncompile = ["default"]\ndevices = ["{device}"]\n[models.m]\n'
        + (f'source = "{source}"\n' if source else "")
        + table,
    )


def project():
    folder = Path(PRIVATE).resolve()
    write(folder / "k.cu", KERNEL.format(folder=Path.cwd() / "alices"))
    write(folder / "include/gather.h", HEADER)
    write(folder / "include/unread.h", "// secret\n")
    write(folder / "common/tile.h", "#define TILE 4\n")
    (folder / "starts.bin").write_bytes(struct.pack("<4i", 0, 1, 1, 3))
    (folder / "places.bin").write_bytes(struct.pack("<4i", 3, 0, 2, 1))
    (folder / "weights.bin").write_bytes(struct.pack("<4f", 0.4375, -0.4375, 0.0625, -0.0625))
    flags = f'compiler = "own"\nflags = ["-I", "include", "-DLOG={folder}/log.txt"]'
    flags += '\n[compilers.own]\nkind = "clang"'
    return suite("k.cu", LAUNCH, more=flags, folder=folder)


def repro(*words, **options):
    result = gridmark_json("repro", *words, "-o", "out", **options)
    files = {name: Path("out", name).read_bytes() for name in result["files"]}
    for name, content in files.items():
        for private in ("alice", "secret", Path.cwd().parent.name, str(BUILD.parent)):
            assert private.encode() not in content, name
            assert ", ".join(map(str, private.encode())).encode() not in content, name
    return result, {name: content.decode(errors="replace") for name, content in files.items()}


def run(*words, code=0, **variables):
    """From another folder, as someone would who has none of the user's files."""
    shutil.rmtree(PRIVATE, ignore_errors=True)
    return call("out/run.sh", *words, code=code, env=os.environ | TOOLS | variables)


def assessment():
    """Of the binaries that the script builds."""
    for side in ("base", "new"):
        run("--side", side)
    found = gridmark_json("diff", "out/build/base", "out/build/new", "--fail-on", "never")
    return {kernel["assessment"] for kernel in found["kernels"]}


def repro_of_two_assemblers():
    table = 'op = "matmul"\nm = 256\nn = 256\nk = 128\ndtype = "f16"\n'
    file = suite("", table, more="options = { cluster = 2 }")
    return repro(file, "--new", "ptxas", "--new-flag=-O1")


def test_two_assemblers_start_from_the_ptx():
    result, files = repro_of_two_assemblers()
    assert [name for name in files if "input" in name] == ["input/kernels.ptx"]
    assert result["new"]["tried"] and result["warnings"] == []
    assert result["new"]["commands"] == [
        '"$PTXAS" -O1 --gpu-name sm_90a input/kernels.ptx -o build/new/kernels.cubin'
    ]
    case = files["driver/case.cc"]
    assert ".descriptor = {.type = kF16, .dims = {128, 256}, .byte_strides = {256}" in case
    assert ".persistent_cluster = 2" in case
    assert f"ptxas {result['base']['tools']['ptxas']}" in files["README.md"]
    assert "set NEW_PTXAS to ptxas" in run("--build-only", NEW_PTXAS="no/ptxas", code=2).stderr
    assert "true is another" in run("--side", "base", BASE_PTXAS="true").stderr
    assert "warning" not in run("--side", "new").stderr
    assert assessment() != {"same"}


@needs_nvcc  # NVIDIA's wheels have no libcuda to link against.
def test_the_driver_builds_with_a_cuda_toolkit():
    repro_of_two_assemblers()
    assert "warning" not in run("--build-only").stderr and Path("out/build/driver").exists()


def test_source_comes_with_its_headers_and_without_its_data():
    file = project()
    variables = ["--env", "TOKEN=secret", "--new-env", "CCC_OVERRIDE_OPTIONS=#+-O0"]
    result, files = repro(file, *variables)
    inputs = {name for name in files if name.startswith("input/")}
    assert inputs == {"input/k.cu", "input/gather.h", "input/tile.h"}
    assert "// Copied from old.cu" in files["input/k.cu"]
    assert result["new"]["commands"][0] == "export CCC_OVERRIDE_OPTIONS='#+-O0'"
    case = files["driver/case.cc"]
    for phrase in [
        ".count = 4, .contents = Contents::kAscending, .min = 0.0, .max = 3.0}",
        '"places", .type = kI32, .count = 4, .contents = Contents::kDistinct',
        "Contents::kRandom, .min = -0.5, .max = 0.5}",
        "{.at = 8, .is_member = true, .bytes = 2, .bits = 0xfffd}",
        ".restores = {{.from = 4, .to = 3}, {.from = 5, .to = 6}, }",
    ]:
        assert phrase in case
    assert "data of: starts, places. If those are indices" in files["README.md"]

    result, files = repro(file, *variables, "--no-source")
    assert {name for name in files if "input" in name} == {
        f"input/{side}/kernels.ptx" for side in ("base", "new")
    }
    assert "95, 95, 107, 46, 99, 117" in files["input/base/kernels.ptx"]  # "__k.cu"
    assert assessment() != {"same"}


def test_two_back_ends_start_from_the_ir():
    write(f"{PRIVATE}/k.hip", PLAIN)
    flags = ["--target", "gfx942", "--compiler", "clang", "--env", "CCC_OVERRIDE_OPTIONS=#+-g"]
    result, files = repro(
        f"{PRIVATE}/k.hip", *flags, "--base", "llc", "--new", "llc", "--new-flag=-O0"
    )
    assert result["base"]["input"] == "llvm_ir" and result["driver"] is None
    assert 'filename: "k.hip", directory: ""' in files["input/kernels.ll"]
    assert assessment() != {"same"}


def test_the_driver_checks_and_times_on_a_stand_in_for_hip():
    source = "// gridmark: no-sdk\n" + (
        'extern "C" __attribute__((global)) void k(const short* x, float* y, int* z) {'
        " y[0] = x[0] * GAIN + z[0]; }\n"
    )
    write("k.hip", source)
    arguments = '["in f16[64] range=2..3", "y: inout f32[64]", "in i32[64] range=-5..-3"]'
    file = suite("k.hip", f"grid = [64]\nblock = [1]\narguments = {arguments}\n", "mi300x")
    result, files = repro(file, "--base-flag=-DGAIN=2", "--new-flag=-DGAIN=3")
    assert result["driver"] == "hip" and "never run on an AMD GPU" in files["README.md"]
    # The stand-in runs a host's library in place of a code object, and has no large cache.
    write(
        "out/driver/case.cc",
        re.sub(r"cache_bytes = \d+", "cache_bytes = 0", files["driver/case.cc"]),
    )
    assert "error" not in run("--build-only").stderr
    host = write("k.c", """#include <stdlib.h>
        void k(void** a, long i) {
          const unsigned short x = ((unsigned short*)a[0])[i];
          const int z = ((int*)a[2])[i];
          if (x < 0x4000 || x > 0x4200 || z < -5 || z > -3) abort();
          ((float*)a[1])[i] += z * GAIN;
        }""")  # fmt: skip

    def driver(gains, code):
        for side, gain in zip(("base", "new"), gains, strict=True):
            binary = f"out/build/{side}/kernels.hsaco"
            call("cc", "-shared", "-fPIC", f"-DGAIN={gain}", host, "-o", binary)
        stand_in = {"LD_PRELOAD": str(BUILD / "tests/runner_files/hip_stand_in.so")}
        return call("build/driver", cwd="out", code=code, env=os.environ | stand_in).stdout

    said = driver(("2", "2.00001"), code=0)
    assert re.search(r"y: the sides agree \(relative L2 distance [45][.\d]*e-06", said)
    assert re.search(r"new/base: [\d.]+ \(95% interval .* turns, cold cache\)", said)
    assert "y: the sides DISAGREE" in driver(("2", "3"), code=1)


def test_triton_starts_from_the_kernels_python():
    pytest.importorskip("triton")
    write(
        f"{PRIVATE}/helpers.py",
        "import triton\n@triton.jit\ndef twice(x):\n    return 2 * x  # secret\n",
    )
    write(
        f"{PRIVATE}/k.py",
        """import triton
import triton.language as tl
from helpers import twice
SECRET = "secret"
@triton.heuristics({"EVEN": lambda given: given["n"] % 2 == 0})
@triton.jit
def scale(x, out, n, stride, step, EVEN: tl.constexpr, TYPE: tl.constexpr):
    at = tl.arange(0, 16)[:, None] * stride + tl.arange(0, 64)[None, :] * step
    tl.store(out + at, twice(x.load([0, 0])).to(TYPE), at < n if EVEN else None)
""",
    )
    table = """grid = [4]
arguments = ["in f16[16,64] box=[16,64]", "out f32[1024]", "i64 1024", "i32 64"]
constants = { step = 2, TYPE = { python = "tl.float32" } }
specialization = { stride = 1 }
"""
    file = suite("k.py", table, folder=PRIVATE)
    python = {"GRIDMARK_PYTHON": sys.executable}
    result, files = repro(file, "--new-flag", "num_warps=8", env=os.environ | python)
    assert result["driver"] == "python" and result["new"]["tried"], result["warnings"]
    assert result["new"]["commands"] == ['"$PYTHON" -B driver.py new input/kernel.py num_warps=8']
    for phrase in [
        "def twice(x):",
        "do_not_specialize=['stride']",
        "n: tl.int64, stride, step: tl.constexpr",
        'x=TensorDescriptor(tensor(0, "float16"), [16, 64], [64, 1], [16, 64])',
        "EVEN=True",
    ]:
        assert phrase in files["input/kernel.py"]
    assert json.loads(files["case.json"])["arrays"][1]["type"] == "float32"


def test_a_folder_of_ab_brings_its_sources_times_and_causes():
    file = project()
    gridmark("ab", file, "--new-flag=-O1", "--compile-only", "-o", "ab")
    hashes = []
    for side, ns in (("base", 1000), ("new", 1200)):
        manifest = manifest_of(f"ab/{side}")
        hashes.append(manifest["generations"][0]["binary_hash"])
        run_id = manifest["runs"][0]["id"]
        device = {"name": "h100", "product": "H100 PCIe", "uuid": "GPU-secret"}
        record = {"schema": 1, "kind": "run", "id": run_id, "name": "m", "status": "ok"}
        record |= {"device": device, "binary_hash": hashes[-1], "samples_ns": [ns] * 3}
        write_records(f"ab/{side}.jsonl", [record])
    evidence = [{"source": "stages", "summary": "by /home/alice/llc (https://secret.example/x)"}]
    causes(explanation("m", *hashes, id=run_id, evidence=evidence))

    result, files = repro("ab", "--causes", "why.json")
    assert result["base"]["input"] == "source" and result["warnings"] == []
    for phrase in ["+20.0% in time", "H100 PCIe", "the hot loop spills 64", "ptxas did it"]:
        assert phrase in files["README.md"]

    write(f"{PRIVATE}/common/tile.h", "#define TILE 3\n")
    causes(explanation("m", hashes[0], "another", id=run_id))
    result, files = repro("ab", "--causes", "why.json")
    assert result["base"]["input"] == "ptx" and result["base"]["tried"]
    assert "now compiles to other code" in result["warnings"][0]
    assert "other binaries" in result["warnings"][1] and "spills 64" not in files["README.md"]
    assert not Path("out/input/k.cu").exists()


def test_two_bundles_for_amd_give_their_code_objects():
    write(f"{PRIVATE}/k.hip", PLAIN)
    flags = ["--base-flag=-g", "--new-flag=-g", "--new-flag=-O0", "--compile-only", "-o", "ab"]
    gridmark("ab", f"{PRIVATE}/k.hip", "--target", "gfx942", *flags)
    assert PRIVATE.encode() in next(Path("ab/base").glob("*/kernels.hsaco")).read_bytes()
    result, _ = repro("ab/base", "ab/new")
    assert result["base"]["input"] == "binary" and assessment() != {"same"}


def test_what_cannot_be_reproduced_is_refused_with_advice():
    def refusal(*words, folder="out"):
        return gridmark("repro", "-o", folder, *words, code=2).stderr

    assert re.search(r"one case.*\n  --id \w{12}  ", refusal("quick", "--new-options", "stages=2"))
    assert "gridmark capture -o step -- python 'a b.py'" in refusal("--", "python", "a b.py")
    assert "gridmark capture" in refusal("base.jsonl", "new.jsonl")
    assert "or two bundles" in refusal("quick")
    write("mine/notes.txt", "")
    assert "neither an empty folder" in refusal("a", "b", folder="mine")
    assert not Path("out").exists()


def test_a_reproducer_is_replaced_only_if_nothing_would_be_lost():
    words = [write("k.hip", PLAIN), "--target", "gfx942", "--new-flag=-O0"]
    repro(*words)
    notes, mine = write("out/notes.txt", "Mine."), write("out/input/smaller.hip", "// Mine.")
    assert "smaller.hip was added or" in gridmark("repro", "-o", "out", *words, code=2).stderr
    mine.unlink()
    gridmark("repro", "-o", "out", *words)
    write("out/README.md", "Edited.")
    assert "README.md was added or" in gridmark("repro", "-o", "out", *words, code=2).stderr
    assert notes.exists() and Path("out/README.md").read_text() == "Edited."
