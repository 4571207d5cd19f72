"""CUDA, HIP, LLVM IR and PTX files as models, and their tools as sides."""

import json
import re
import shutil
import struct
import sys
from pathlib import Path

import pytest
from conftest import call, components, gridmark, gridmark_json, manifest_of, write, write_program

OLD_LLCS = [path for path in map(shutil.which, ["llc-15", "llc-16", "llc-19"]) if path]
needs_old_llc = pytest.mark.skipif(not OLD_LLCS, reason="needs an llc of LLVM 15, 16 or 19")

# It needs no headers, which would take most of the time.
SOURCE = """// gridmark: no-sdk
#define KERNEL __attribute__((global)) void
struct Span { float* data; char flag; int size; };
extern "C" KERNEL scale(const float* x, /* the result */ float* y, int n, float a) {
  y[n] = a * x[n];
}
namespace ns {
KERNEL __attribute__((launch_bounds(64))) gather(const float* x, const long* at, float* y) {
  *y = x[*at];
}
}
KERNEL twin(float* y) { *y = 1; }
KERNEL twin(int* y) { *y = 1; }
KERNEL clear(short n, Span span) { span.data[span.size] = n; }
template <typename T, unsigned N> KERNEL fill(T* y) { *y = N * FACTOR; }
""".replace("KERNEL scale", "__global__ void scale").replace(
    "#define KERNEL", "#define __global__ __attribute__((global))\n#define FACTOR 1\n#define KERNEL"
)

PTX = """.version 7.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 to, .param .f32 value) .reqntid 32, 2
{
  .reg .b64 %a; .reg .f32 %v;
  ld.param.u64 %a, [to]; ld.param.f32 %v, [value]; st.f32 [%a], %v; ret;
}
"""

AMD_IR = """target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @store(ptr addrspace(1) %to, float %value) #0 {
  store float %value, ptr addrspace(1) %to
  ret void
}
attributes #0 = { "target-cpu"="gfx90a" "amdgpu-flat-work-group-size"="1,128" }
"""

NVIDIA_IR = """; RUN: llc < %s -mtriple=nvptx64 -mcpu=sm_70
define ptx_kernel void @store(ptr %to, i32 %value) {
  store i32 %value, ptr %to
  ret void
}
"""


def suite(models, target="sm_80", compiler="clang", more=""):
    """Each model is a table's keys, besides a launch of one block of k.cu."""
    write("k.cu", SOURCE)
    text = f"schema = 1\n{more}\n"
    for name, keys in models.items():
        keys = {"source": "k.cu", "grid": [1], "block": [32]} | keys
        text += f"[models.{name}]\n" + "".join(
            f"{key} = {value if str(value).startswith('{') else json.dumps(value)}\n"
            for key, value in keys.items()
        )
    text += f'[compile.default]\ntargets = "{target}"\n'
    text += f'compiler = "{compiler}"\n' if compiler else ""
    device = "a100" if target == "sm_80" else "mi300x"
    text += f'[[benchmarks]]\nmodels = {list(models)}\ncompile = "default"\ndevices = "{device}"\n'
    return write("suite.toml", text)


def by_model(manifest):
    return {g["name"].split()[0]: g for g in manifest["generations"]}


def compiled(*words, code=0):
    return by_model(gridmark_json("compile", *words, "-o", "bundle", code=code))


def sides(*words, code=0):
    gridmark("ab", *words, "--compile-only", "-o", "ab", code=code)
    return [manifest_of(f"ab/{side}")["generations"] for side in ("base", "new")]


def kernels_of(generation):
    return [kernel["name"] for kernel in generation["statistics"]["kernels"]]


def spy(path, program):
    """A program that notes its arguments and a variable, and then runs the real one."""
    return write_program(path, f'#!/bin/sh\necho "$NOTE $*" >> "$0.log"\nexec {program} "$@"\n')


def tool(name):
    return components(code=None)[name]["detail"]


SCALE = {"kernel": "scale", "arguments": ["in f32[8]", "out f32[8]", "i32 3", "f32 2"]}


def test_a_folder_gives_each_file_its_compiler_and_target():
    plain = 'extern "C" __global__ void add(float* y) { y[threadIdx.x] += expf(y[0]); }\n'
    write("all/a.cu", plain)
    write("all/b.hip", "#include <hip/hip_runtime.h>\n" + plain)
    write("all/ir/c.ll", AMD_IR)
    write("all/ir/d.ll", NVIDIA_IR)
    Path("all/e.PTX").write_bytes(PTX.replace("\n", "\r\n").encode("utf-8-sig"))
    write("all/.hidden/f.cu", "not code")
    write("all/setup.py", "print()")
    generations = gridmark_json("compile", "all", "-o", "bundle")["generations"]
    assert sorted((g["name"], g["compiler"]["name"], *kernels_of(g)) for g in generations) == [
        ("a.cu sm_80", "nvcc", "add"),
        ("a.cu sm_90a", "nvcc", "add"),
        ("b.hip gfx942", "clang", "add"),
        ("e.PTX sm_75", "ptxas", "store"),
        ("ir/c.ll gfx90a", "llc", "store"),
        ("ir/d.ll sm_75", "llc", "store"),
    ]
    assert all(g["statistics"]["kernels"][0]["registers"] > 0 for g in generations)
    records = gridmark_json("run", "bundle", code=None)["records"]
    assert {r["skip_reason"] for r in records if r["kind"] == "run"} == {"no_launch"}


def test_a_file_without_kernels_leaves_its_bundle_valid():
    write("all/helpers.ptx", ".version 7.0\n.target sm_75\n.address_size 64\n")
    write("all/store.ptx", PTX)
    generations = gridmark_json("compile", "all", "-o", "bundle")["generations"]
    assert sorted(len(kernels_of(g)) for g in generations) == [0, 1]
    assert all("" not in g.get("files", {}) for g in generations)
    records = gridmark_json("run", "bundle", code=None)["records"]
    assert {r["skip_reason"] for r in records if r["kind"] == "run"} == {"no_launch"}


def test_a_kernel_that_llc_drops_is_an_error():
    kernel = 'define amdgpu_kernel void @narrow() "target-features"="+wavefrontsize32" { ret void }'
    write("k.ll", kernel)
    error = compiled("k.ll", "--target", "gfx942", code=1)["k"]["error"]
    assert "drops the kernel 'narrow', as gfx942 lacks +wavefrontsize32" in error
    assert kernels_of(compiled("k.ll", "--target", "gfx1100")["k"]) == ["narrow"]


def test_a_header_is_refused_with_what_to_give():
    result = gridmark("compile", write("k.cuh", "// A kernel."), "-o", "bundle", code=2)
    assert '#include "k.cuh"' in result.stderr


def test_kernels_are_found_by_their_cpp_names():
    out = ["out f32[1]"]
    gather = ["in f32[8]", "in i64[1] range=0..7", "out f32[1]"]
    path = suite({
        "plain": {"kernel": "gather", "arguments": gather},
        "overload": {"kernel": "twin(int *)", "arguments": ["out i32[1]"]},
        "instance": {"kernel": "fill<float,3>", "arguments": out},
        "ambiguous": {"kernel": "twin", "arguments": out},
        "misspelt": {"kernel": "scael", "arguments": out},
        "unnamed": {"arguments": out},
    })  # fmt: skip
    found = compiled(path, code=1)
    assert kernels_of(found["plain"]) == ["_ZN2ns6gatherEPKfPKlPf"]
    assert kernels_of(found["overload"]) == ["_Z4twinPi"]
    assert kernels_of(found["instance"]) == ["_Z4fillIfLj3EEvPT_"]
    assert "'twin(float*)', 'twin(int*)'" in found["ambiguous"]["error"]
    assert "did you mean 'scale'" in found["misspelt"]["error"]
    assert "it has 5 kernels; set 'kernel'" in found["unnamed"]["error"]


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_a_launch_that_does_not_fit_is_refused(target):
    def scale(position, text):
        arguments = list(SCALE["arguments"])
        arguments[position : position + 1] = text
        return SCALE | {"arguments": arguments}

    def clear(*members):
        return {"kernel": "clear", "arguments": ["i16 1", ["out f32[4]", *members]]}

    gather = {"kernel": "gather", "arguments": ["in f32[8]", "in i64[1]", "out f32[1]"]}
    cases = {
        "few": (scale(3, []), "gives 3 arguments, and the kernel takes 4: (const float* x, "),
        "float": (scale(2, ["f32 3"]), "2 is a number of f32, and the kernel takes 'int n'"),
        "wide": (scale(2, ["i64 3"]), "has 8 bytes, where the kernel takes 4"),
        "address": (scale(0, ["i64 0"]), "the kernel takes 'const float* x'"),
        "half": (scale(0, ["in f16[8]"]), "argument 0 is a buffer of f16"),
        "const": (scale(0, ["out f32[8]"]), "argument 0 is 'out'"),
        "index": (gather | {"arguments": ["in f32[8]", "in i32[2]", "out f32[1]"]}, "long const*"),
        "bounds": (gather | {"block": [128]}, "compiled for at most 64"),
        "shared": (SCALE | {"shared_bytes": 1 << 20}, "bytes of shared memory"),
        "members": (clear("i8 0", "i32 0", "i32 0"), "struct and has 24 bytes"),
        "struct": (clear("i8 0", "i32 0"), ""),
        "null": (scale(0, ["null"]), ""),
    }  # fmt: skip
    if target == "gfx942":
        del cases["bounds"]  # The attribute is NVIDIA's.
    found = compiled(suite({name: keys for name, (keys, _) in cases.items()}, target), code=1)
    for name, (_, error) in cases.items():
        assert error in found[name].get("error", "") and ("program" in found[name]) == (not error)


@pytest.mark.parametrize(
    ("directive", "keys", "error"),
    [
        ("", {"shared_bytes": 200_000}, "beside the kernel's own 40000, and sm_90a has 232448"),
        ("", {"block": [1, 1, 128]}, "the third size of a block is at most 64"),
        (".reqnctapercluster 2", {"grid": [3]}, "a multiple of the cluster, [2, 1, 1]"),
        (".reqnctapercluster 2", {"grid": [4], "shared_bytes": 192_448}, ""),
    ],
)
def test_a_launch_must_fit_the_hardware(directive, keys, error):
    text = PTX.replace("7.0", "8.0").replace("sm_75", "sm_90").replace(".reqntid 32, 2", directive)
    tile = ".shared .align 4 .b8 tile[40000]; st.volatile.shared.f32 [tile], %v; ret;"
    write("k.ptx", text.replace("ret;", tile))
    keys = {"grid": [1], "block": [32], "arguments": ["out f32[1]", "f32 1"]} | keys
    table = "".join(f"{key} = {value}\n" for key, value in keys.items())
    write("suite.toml", f'schema = 1\n[models.k]\nsource = "k.ptx"\n{table}')
    found = compiled("suite.toml", "--target", "sm_90a", code=int(bool(error)))
    assert error in found["k"].get("error", "")


def test_ir_gets_the_version_of_ptx_that_it_names():
    load = 'call i128 asm sideeffect "ld.b128 $0, [$1];", "=q,l"(ptr %to)\n  store'
    body = NVIDIA_IR.replace("store i32", f"{load} i32").replace("%value) {", "%value) #0 {")
    write(
        "k.ll", body + 'attributes #0 = { "target-cpu"="sm_75" "target-features"="+ptx83,+sm_75" }'
    )
    assert kernels_of(compiled("k.ll", "--target", "sm_80")["k"]) == ["store"]


@pytest.mark.parametrize(
    ("name", "text", "product"),
    [
        ("k.ll", NVIDIA_IR, "kernels.cubin"),
        ("k.ll", AMD_IR, "kernels.o"),
        ("k.ptx", PTX, "kernels.cubin"),
    ],
)
def test_the_dumped_commands_reach_the_machine_code(name, text, product):
    compiled(write(name, text), "--dump-ir", "dump")
    script = next(Path("dump").rglob("command.txt")).absolute()
    before = (script.parent / product).read_bytes()
    (script.parent / product).unlink()
    call("sh", script, cwd="/")
    assert (script.parent / product).read_bytes() == before


def test_nvcc_gets_no_path_that_its_shell_would_run():
    write("files/a$(touch ran).cu", "__global__ void k() {}")
    nvcc = spy("nvcc", "true")
    result = gridmark("diff", "files", "--base", "clang", "--new", nvcc, code=1)
    assert "nvcc would run a path" in result.stdout and "touch" not in Path("nvcc.log").read_text()


def test_the_other_side_of_an_llc_goes_through_clang_and_llc_too():
    base, new = sides(suite({"a": SCALE}, compiler=""), "--new", "llc")
    assert base[0]["binary_hash"] == new[0]["binary_hash"]
    assert "takes no part" in gridmark("diff", write("k.ptx", PTX), "--new", "llc", code=2).stderr


def test_ir_and_ptx_have_signatures_and_bounds_too():
    write("k.ptx", PTX)
    write("k.ll", AMD_IR)
    for source, target, block, limit in [
        ("k.ptx", "sm_80", [32, 2], "requires block = [32, 2, 1]"),
        ("k.ll", "gfx942", [128], "at most 128"),
    ]:
        fits = {"source": source, "block": block, "arguments": ["out f32[1]", "f32 1"]}
        models = {
            "fits": fits,
            "integer": fits | {"arguments": ["out f32[1]", "i32 1"]},
            "block": fits | {"block": [256]},
        }
        found = compiled(suite(models, target, compiler=""), code=1)
        assert kernels_of(found["fits"]) == ["store"]
        assert "argument 1 is a number of i32" in found["integer"]["error"]
        assert limit in found["block"]["error"]


def test_arguments_reach_the_bundle():
    Path("x.bin").write_bytes(struct.pack("2f", 1, 2))
    arguments = ["x: inout f32[2, 4] file=x.bin", "alias x offset=16", "i32 -0x10", "f32 1.5"]
    program = compiled(suite({"a": SCALE | {"arguments": arguments}}))["a"]["program"]
    (buffer,) = program["executable"]["buffers"]
    assert next(Path("bundle").glob("*/" + buffer["file"])).read_bytes() == struct.pack("2f", 1, 2)
    _, alias, count, factor = program["executable"]["launches"][0]["arguments"]
    assert (alias["buffer"], alias["byte_offset"]) == (0, 16)
    assert (count["scalar"]["bits"], factor["scalar"]["bits"]) == (-16, 0x3FC00000)
    assert program["reference"]["kind"] == "none"
    Path("x.bin").write_bytes(b"12345")
    assert "x.bin has 5 bytes" in compiled("suite.toml", code=1)["a"]["error"]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("in float[8]", "unknown type 'float'"),
        ("in f32[8,-1]", "is not a size"),
        ("i8 200", "does not fit its type"),
        ("in f32[8] range=2..1", "LOW..HIGH"),
        ("out f32[8] range=0..1", "'range' does not apply"),
        ("alias 3", "not an earlier argument"),
        ("in f32[8] offset=64", "from 0 to 32"),
        ("in f32[8]", "needs an 'out' or 'inout'"),
    ],
)
def test_a_bad_argument_names_its_line(argument, cause):
    error = gridmark("list", suite({"a": {"arguments": [argument]}}), code=2).stderr
    assert "suite.toml:7" in error and cause in error


def test_references():
    softmax = '{ op = "softmax", rows = 2, cols = 4, dtype = "f32" }'
    # Its output comes first, and the model's last.
    write("own.cu", SOURCE + "KERNEL own(float* y, const float* x) { *y = *x; }")
    own = {"source": "own.cu", "kernel": "own", "arguments": ["out f32[8]", "in f32[8]"]}
    write("k.ptx", PTX)
    ptx = {"source": "k.ptx", "block": [32, 2], "arguments": ["out f32[1]", "f32 1"]}
    write("store.cu", SOURCE + "KERNEL store(float* y, float x) { *y = x; }")
    models = {
        "model": own | {"reference": softmax},
        "misfit": own | {"reference": softmax.replace("4", "5")},
        "kernel": ptx | {"source": "store.cu", "kernel": "store", "tolerance": 0.25,
                         "reference": '{ source = "k.ptx" }'},
    }  # fmt: skip
    found = compiled(suite(models), code=1)
    program = found["model"]["program"]
    assert [a["buffer"] for a in program["executable"]["launches"][0]["arguments"]] == [1, 0]
    assert program["reference"]["kind"] == "declared" and program["bytes"] == 64
    assert "in f32[2,5], out f32[2,5]" in found["misfit"]["error"]
    reference = found["kernel"]["program"]["reference"]
    assert reference["executable"]["launches"][0]["kernel"] == "store"
    assert reference["checks"][0]["tolerance"]["norm"] == 0.25
    runs = [r for r in gridmark_json("run", "bundle", code=None)["records"] if r["kind"] == "run"]
    assert [r.get("skip_reason") for r in runs].count("no_device") == 2


def test_an_included_header_is_part_of_the_cache_key():
    hashes = []
    for folder, value in [("a", 1), ("b", 2), ("a", 3), ("a", 3)]:
        write(f"{folder}/k.cu", SOURCE + '#include "v.h"\nKERNEL k(int* y) { *y = V; }')
        write(f"{folder}/v.h", f"#define V {value}\n")
        found = compiled(f"{folder}/k.cu", "--target", "gfx942")["k"]
        hashes.append(found["binary_hash"])
    assert len(set(hashes)) == 3 and hashes[2] == hashes[3]


def test_an_instance_of_a_private_template_compiles_alike_each_time():
    write("t.cu", "namespace { template <int N> __global__ void t(int* y) { *y = N; } }")
    words = ["t.cu", "--entry", "t<3>", "--target", "sm_80", "--no-cache"]
    assert len({compiled(*words)["t_t<3>"]["binary_hash"] for _ in range(2)}) == 1


def test_a_table_gives_its_programs_flags_and_variables():
    ptxas = spy("my-ptxas", tool("ptxas"))
    table = '[compilers.c]\nkind = "clang"\nptxas = ["./my-ptxas", "-O1"]\nenv = { NOTE = "%s" }'
    prints = []
    for note in ("one", "two"):
        prints.append(compiled(suite({"a": SCALE}, "sm_80", "c", table % note))["a"]["fingerprint"])
        assert f"{note} -O1 --gpu-name sm_80" in Path(f"{ptxas}.log").read_text()
    assert prints[0] != prints[1]


def test_a_tool_is_a_side_of_the_cases_that_use_it():
    ptxas = spy("new/ptxas", f"{tool('ptxas')} -O0")
    base, new = sides("quick", "--filter", "256x256x256_f16", "--new", ptxas)
    assert [g["target"] for g in base] == [g["target"] for g in new] == ["sm_80", "sm_90a"]
    for before, after in zip(base, new, strict=True):
        assert before["binary_hash"] != after["binary_hash"]
        reference = before["program"]["reference"]["executable"]["binary"]
        assert before["files"][reference] == after["files"][reference]
    refusal = gridmark("ab", "quick", "--target", "gfx942", "--new", ptxas, code=2).stderr
    assert "takes no part in compiling any of the selected cases" in refusal


def test_the_folder_of_a_tool_is_refused_with_the_tool_to_name():
    spy("cuda/bin/ptxas", tool("ptxas"))
    refusal = gridmark("diff", suite({"a": SCALE}), "--new", "cuda", code=2).stderr
    assert "cuda is a folder; name a program in it: cuda/bin/ptxas" in refusal


def test_tools_are_compared_on_a_host_without_triton(monkeypatch):
    write_program("bare/python3", f'#!/bin/sh\nexec {sys.executable} -S -E "$@"\n')
    write_program("bare/proton", "#!/bin/sh\n")
    monkeypatch.setenv("PATH", str(Path("bare").resolve()), prepend=":")
    monkeypatch.delenv("GRIDMARK_PYTHON", raising=False)
    assert "pip install triton" in tool("Triton")
    cases = ["corpus", "--filter", "_softmax", "--target", "sm_90a"]
    cases += ["--new", spy("new/ptxas", tool("ptxas"))]

    report = gridmark_json("diff", *cases)
    assert [kernel["assessment"] for kernel in report["kernels"]] == ["same"]
    assert not report["compile_failures"]
    assert "Triton's generations are left out (1 of 2)" in report["warnings"][0]
    assert [len(generations) for generations in sides(*cases)] == [1, 1]

    # Not if nothing else is asked for, or if the user said where Triton is.
    sides(*cases, "--tag", "triton", code=1)
    monkeypatch.setenv("GRIDMARK_PYTHON", "bare/python3")
    sides(*cases, code=1)


def test_a_sides_flags_and_variables_reach_its_tool():
    llc = spy("new/llc", "llc-22")
    sides(suite({"a": SCALE}), "--new", llc, "--new-flag=-O1", "--new-env", "NOTE=mine")
    assert "mine -O1 -mattr=+ptx" in Path(f"{llc}.log").read_text()
    assert "NAME=VALUE" in gridmark("ab", "suite.toml", "--env", "NOTE", code=2).stderr


def test_an_older_ptxas_gets_ptx_that_it_reads():
    # Like a release before 12.8, it refuses PTX 8.6. The real one then judges the instructions.
    script = f"""#!/bin/sh
for word; do
  case $word in *.ptx) grep -q '^.version 8.6' "$word" && too_new=1;; esac
done
[ -z "$too_new" ] && exec {tool("ptxas")} "$@"
echo "Unsupported .version 8.6; current version is '8.4'" >&2
exit 255
"""
    ptxas = write_program("old/ptxas", script)
    _, (new,) = sides("quick", "--filter", "256x256x256_f16", "--target", "sm_90a", "--new", ptxas)
    assert new["statistics"]["kernels"][0]["schedule"].startswith("wgmma")


def test_an_estimate_counts_a_kernels_buffers():
    (estimate,) = gridmark_json("estimate", suite({"a": SCALE}))["cases"]
    assert estimate["bytes"] == 64


def test_llc_as_a_side_gives_the_built_in_compilers_own_code():
    base, new = sides("quick", "--filter", "256x256x256_f16", "--new", "llc")
    assert [g["target"] for g in new] == ["sm_80", "sm_90a", "gfx942"]
    for before, after in zip(base, new, strict=True):
        assert ", llc 2" in after["compiler"]["version"]
        assert before["statistics"]["kernels"] == after["statistics"]["kernels"]


def test_llc_gets_a_devices_lanes_in_a_relay(monkeypatch):
    write("devices/lab.toml", "target = 'gfx1100'\nlanes = 64")
    steps = Path("steps").resolve()
    request = {"folder": str(steps), "resume_after": -1, "input": "", "own_steps": ""}
    monkeypatch.setenv("GRIDMARK_RELAY", str(write("relay.json", json.dumps(request))))
    device = ["--device-specs", "devices", "--device", "lab"]
    sides(write("a.csv", "M,N,K\n96,80,64\n"), *device, "--new", "llc", "--no-cache")
    assert (steps / "steps.json").exists()


@needs_old_llc
def test_an_older_llc_gets_ir_that_it_reads():
    llc = OLD_LLCS[0]
    release = call(llc, "--version").stdout.split("LLVM version ")[1].split()[0]
    for words in (
        ["quick", "--filter", "256x256x256_f16"],
        ["corpus", "--filter", "cuda_rms_norm"],
    ):
        _, (new,) = sides(*words, "--target", "sm_80", "--new", llc)
        assert new["compiler"]["version"].count(f"llc {release}") == 1
        ptx = Path("ab/new", new["directory"], "kernels.ptx").read_text()
        assert ".entry" in ptx and ("maxntid" in ptx or "reqntid" in ptx)


def test_an_llc_without_grid_constants_leaves_tensor_maps_in_their_parameters():
    llc = shutil.which("llc-18") or pytest.skip("needs an llc of LLVM 18")
    _, (new,) = sides("quick", "--filter", "256x256x256_f16", "--target", "sm_90a", "--new", llc)
    ptx = Path("ab/new", new["directory"], "kernels.ptx").read_text()
    maps = re.findall(r"\.param \.align 64 \.b8 (\w+)\[128\]", ptx)
    assert maps and maps == re.findall(r"mov\.b64 %rd\d+, (\w+); cvta\.param", ptx)
    assert "cp.async.bulk.tensor" in ptx and ".local" not in ptx


def test_the_corpus_compiles_with_clang_alone():
    for target in ("sm_90a", "gfx942"):
        found = compiled("corpus", "--tag", "cuda", "--target", target, "--no-cache")
        assert len(found) == 27
        assert {g["program"]["reference"]["kind"] for g in found.values()} == {"declared"}
        assert all(len(kernels_of(g)) == 1 for g in found.values())


def test_doctor_names_the_clang_that_compiles(monkeypatch):
    old = write_program("old/clang", '#!/bin/sh\necho "clang version 14.0.6"\n')
    monkeypatch.setenv("PATH", str(old.parent), prepend=":")
    assert "version 22" in call(tool("clang"), "--version").stdout
