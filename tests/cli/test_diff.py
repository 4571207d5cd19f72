"""`diff` and `bisect --metric`, on code that clang, ptxas, nvcc and Triton wrote."""

import os
import random
import re
import sys
from pathlib import Path

import pytest
from conftest import (
    CUDA,
    call,
    components,
    gridmark,
    gridmark_json,
    needs_nvcc,
    record,
    records_in,
    write,
    write_program,
    write_records,
)

each_vendor = pytest.mark.parametrize("target", ["sm_90a", "gfx942"])

PRELUDE = """
#define KERNEL extern "C" __attribute__((global, launch_bounds(256))) void
#define SHARED __attribute__((shared))
#ifdef __AMDGCN__
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BARRIER __builtin_amdgcn_s_barrier()
#else
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define BARRIER __nvvm_bar_sync(0)
#endif
typedef float Four __attribute__((ext_vector_type(4)));
"""


def scale(name="scale", body="out[i] = in[i] * 3;", before="", unroll=1):
    return f"""KERNEL {name}(const Four* __restrict in, Four* __restrict out, int n) {{
      {before}
      _Pragma("unroll {unroll}") for (long i = THREAD; i < n; i += 256) {{ {body} }} }}\n"""


NARROW = "for (int j = 0; j < 4; ++j) ((float*)out)[i + j * n] = ((const float*)in)[i + j * n] * 3;"
SLOW = 'Four x = in[i]; _Pragma("unroll") for (int j = 0; j < 64; ++j) x = x * x + 1; out[i] = x;'


def tiled(floats):
    before = f"SHARED float tile[{floats}]; tile[THREAD] = n; BARRIER;"
    return scale(before=before, body="out[i] = in[i] * tile[n];")


def clang(source, target, *flags):
    language = ["-xhip", "--no-gpu-bundle-output"] if "gfx" in target else ["-xcuda", "-S"]
    write("source.cu", PRELUDE + source)
    words = [
        f"--offload-arch={target}",
        "--cuda-device-only",
        "-nogpuinc",
        "-nogpulib",
        "-O2",
        "-w",
    ]
    words += ["--cuda-path=/nowhere", "--cuda-feature=+ptx86"] if "sm" in target else []
    call("clang-22", *language, *words, *flags, "source.cu")


def build(path, source, target="sm_90a", *flags, ptxas=()):
    path = Path(f"{path}.{'hsaco' if 'gfx' in target else 'cubin'}")
    path.parent.mkdir(parents=True, exist_ok=True)
    clang(source, target, *flags, "-o", path if "gfx" in target else "source.ptx")
    if "sm" in target:
        call(CUDA / "bin/ptxas", "-arch", target, *ptxas, "source.ptx", "-o", path)
    return path


def kernels(*words, code=0, **options):
    return {k["name"]: k for k in gridmark_json("diff", *words, code=code, **options)["kernels"]}


def assessments(*words, **options):
    return {name: kernel["assessment"] for name, kernel in kernels(*words, **options).items()}


def kinds(kernel):
    return {reason["kind"] for reason in kernel["reasons"]}


TABLE = """__attribute__((device)) const float table[] = {%s, 2, 3, 5};
__attribute__((device, noinline)) float look(int i) { return table[i & 3] + %s; }
"""


@each_vendor
def test_debug_lines_comments_and_neighbours_change_nothing(target):
    own = TABLE % (1, 7) + scale(body="out[i] = in[i] * look(i);")
    other = "__attribute__((device)) int counter;\n" + scale("another_one", "out[i] = ++counter;")
    base = build("base", own, target)
    new = build("new", f"// A comment.\n\n{other}{own}", target, "-gline-tables-only", "-cuid=x")
    assert base.read_bytes() != new.read_bytes()
    assert assessments(base, new) == {"scale": "same", "another_one": "added"}
    callee = build("callee", TABLE % (1, 8) + scale(body="out[i] = in[i] * look(i);"), target)
    assert assessments(base, callee) == {"scale": "changed"}
    gridmark("diff", base, callee, "--fail-on", "changed", code=1)


def test_other_register_numbers_change_nothing():
    clang(scale(), "gfx942", "-S", "-o", "k.s")
    text = Path("k.s").read_text()
    files = []
    for i, (a, b, c, d) in enumerate([(91, 92, 91, 92), (92, 91, 92, 91), (91, 92, 92, 91)]):
        end = f"s_mov_b32 s{a}, 1\ns_mov_b32 s{b}, 2\ns_sub_u32 s90, s{c}, s{d}"
        write("k.s", text.replace("s_endpgm", end + "\ns_endpgm"))
        files.append(f"{i}.hsaco")
        call("clang-22", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "k.s", "-o", files[-1])
    assert assessments(files[0], files[1]) == {"scale": "same"}
    assert assessments(files[0], files[2]) == {"scale": "changed"}


@each_vendor
def test_each_kind_of_harm_is_named_and_its_cure_is_better(target):
    harms = {
        "narrow": (scale("narrow"), scale("narrow", NARROW), "memory_access"),
        "slow": (scale("slow"), scale("slow", SLOW), "instructions"),
        "full": (
            tiled(256).replace("scale", "full"),
            tiled(12000).replace("scale", "full"),
            "occupancy",
        ),
    }
    base = build("base", "".join(h[0] for h in harms.values()) + scale("kept"), target)
    new = build("new", "".join(h[1] for h in harms.values()) + scale("kept"), target)
    result = gridmark_json("diff", base, new, code=1)
    found = {kernel["name"]: kernel for kernel in result["kernels"]}
    for name, (_, _, kind) in harms.items():
        assert found[name]["assessment"] == "worse" and kind in kinds(found[name])
    assert found["kept"]["assessment"] == "same" and "rank" not in found["kept"]
    assert sorted(found[name]["rank"] for name in harms) == [1, 2, 3]
    assert found["narrow"]["base"]["hot_loop"]["widths"]["global_load"] == {"128": 1}
    assert found["narrow"]["new"]["hot_loop"]["widths"]["global_load"] == {"32": 4}
    assert found["full"]["new"]["shared_bytes"] == 48000
    assert result["totals"]["shared_bytes"] == {"base": 1024, "new": 48000, "rose": 1, "fell": 0}
    assert set(assessments(new, base).values()) == {"better", "same"}
    gridmark("diff", base, new, "--fail-on", "never")
    assert "+" in gridmark("diff", base, new, "--assembly", "--kernel", "^slow$", code=1).stdout


@each_vendor
def test_unrolling_is_no_harm(target):
    base, new = (build(f"u{n}", scale(body=SLOW, unroll=n), target) for n in (1, 4))
    kernel = kernels(base, new)["scale"]
    assert kernel["assessment"] == "changed" and kernel["work_ratio"] == 4


def test_spills_are_worse():
    body = """Four x[16];
      _Pragma("unroll") for (int j = 0; j < 16; ++j) x[j] = in[i + j * n];
      BARRIER;
      _Pragma("unroll") for (int j = 0; j < 16; ++j) out[i + j * n] = x[j] * x[15 - j];"""
    source = scale(body=body).replace("KERNEL", "FREE").replace("__restrict", "")
    source = '#define FREE extern "C" __attribute__((global)) void\n' + source
    base, new = build("base", source), build("new", source, ptxas=["--maxrregcount=32"])
    kernel = kernels(base, new, code=1)["scale"]
    assert kernel["base"]["spill_bytes"] == 0 < kernel["new"]["spill_bytes"]
    assert kernel["reasons"][0]["kind"] == "spills" and kernel["new"]["registers"] == 32
    assert kernel["new"]["hot_loop"]["classes"]["spill"] > 0


@each_vendor
def test_unoptimised_code_is_never_better(target):
    body = 'Four x[8]; _Pragma("unroll") for (int j = 0; j < 8; ++j) x[j] = in[i + j * n];'
    body += '_Pragma("unroll") for (int j = 0; j < 64; ++j) out[i + j * n] = x[j % 8] * x[j / 8];'
    base, new = (
        build("base", scale(body=body), target),
        build("new", scale(body=body), target, "-O0"),
    )
    assert assessments(base, new, code=None)["scale"] in ("worse", "changed")


@needs_nvcc
def test_a_debug_build_whose_inner_loop_stays_rolled_is_not_better():
    write(
        "k.cu",
        """extern "C" __global__ void k(const float* a, const float* b, float* c, int n) {
          __shared__ float x[1024], y[1024];
          float sum = 0;
          int t = threadIdx.x;
          for (int i = 0; i < n; i += 1024) {
            x[t] = a[i + t], y[t] = b[i + t];
            __syncthreads();
            for (int j = 0; j < 32; ++j) sum += x[t / 32 * 32 + j] * y[j * 32 + t % 32];
            __syncthreads();
          }
          c[t] = sum;
        }""",
    )
    call("nvcc", "-arch=sm_90", "-cubin", "k.cu", "-o", "base.cubin")
    call("nvcc", "-arch=sm_90", "-cubin", "k.cu", "-o", "new.cubin", "-G")
    assert assessments("base.cubin", "new.cubin", code=None)["k"] in ("worse", "changed")


def test_an_array_that_goes_to_amds_scratch_memory_counts_against_the_kernel():
    source = scale(
        before="Four x[4] = {in[0], in[1], in[2], in[3]};", body="out[i] = x[i & 3] += 1;"
    )
    flags = [f"-mllvm=-disable-promote-alloca-to-{where}" for where in ("vector", "lds")]
    base, new = build("base", source, "gfx942"), build("new", source, "gfx942", *flags)
    kernel = kernels(base, new, code=None)["scale"]
    assert kernel["assessment"] != "better"
    assert kernel["base"]["scratch_bytes"] == 0 < kernel["new"]["scratch_bytes"]
    assert "spills" in kinds(kernel)


def test_the_registers_that_amds_hardware_fills_keep_their_numbers():
    source = "KERNEL k(int* p) { p[0] = BLOCK(%s); p[1] = BLOCK(%s); }"
    source = "#define BLOCK(axis) __builtin_amdgcn_workgroup_id_##axis()\n" + source
    files = [build(axes, source % tuple(axes), "gfx942") for axes in ("xy", "yx")]
    assert assessments(*files) == {"k": "changed"}


CALLER = """target triple = "amdgcn-amd-amdhsa"
define internal float @f(float %x) noinline {
  %y = OPERATION float %x, 3.0
  ret float %y
}
define amdgpu_kernel void @k(ptr addrspace(1) %p, float %x) {
  %y = call float @f(float %x)
  store float %y, ptr addrspace(1) %p
  ret void
}
"""


def llc(path, operation, kind="obj"):
    source = write(Path(path).with_suffix(".ll"), CALLER.replace("OPERATION", operation))
    call("llc-22", "-mcpu=gfx942", f"-filetype={kind}", source, "-o", path)
    return path


def test_a_callee_counts_in_a_file_that_is_not_linked():
    kernel = kernels(llc("a.o", "fadd"), llc("b.o", "fmul"))["k"]
    assert kernel["assessment"] == "changed" and "function" in kernel["reasons"][0]["summary"]
    assert assessments("a.o", llc("c.o", "fadd")) == {"k": "same"}


def test_a_changed_callee_is_named_though_its_caller_gets_other_registers():
    source = "__attribute__((device, noinline)) float f(float x) { %s return x * x + 1; }\n"
    source += scale(body="out[i] = in[i] * f(i);")
    longer = "for (int j = 0; j < 1000; ++j) x = __builtin_sinf(x) + j;"
    files = build("a", source % "", "gfx942"), build("b", source % longer, "gfx942")
    (reason,) = kernels(*files)["scale"]["reasons"]
    assert reason["summary"] == "a function that it calls changed"


def test_assembly_that_names_no_target_is_read_by_its_header():
    text = Path(llc("k.s", "fadd", "asm")).read_text()
    write("k.s", re.sub(r"amdhsa\.target:.*\n", "", text, count=1))
    call("clang-22", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "k.s", "-o", "k.hsaco")
    figures = kernels("k.hsaco", "k.hsaco")["k"]["new"]
    assert figures["target"] == "gfx942" and figures["instructions"] > 0


def test_the_sources_of_a_folder_count_beside_its_ptx_and_its_old_bundles():
    for side in "ab":
        write(f"{side}/k.ll", CALLER.replace("OPERATION", "fadd"))
        clang(scale(), "sm_80", "-o", f"{side}/scale.ptx")
        gridmark("compile", side, "-o", f"{side}/bundle")
    write("b/k.ll", CALLER.replace("OPERATION", "fmul"))
    assert assessments("a", "b") == {"k": "changed", "scale": "same"}
    llc("a/k.o", "fadd")
    assert "only those are compared, and not k.ll" in gridmark("diff", "a", "a").stderr


def test_amds_scalar_spills_count():
    clobber = ", ".join(f'"s{i}"' for i in range(102))
    source = scale(body=f'asm volatile("" ::: {clobber}); out[i] = in[i] * 3;')
    kernel = kernels(build("base", scale(), "gfx942"), build("new", source, "gfx942"), code=1)[
        "scale"
    ]
    assert kernel["new"]["spill_bytes"] == kernel["new"]["scalar_spill_bytes"] > 0
    assert "spills" in kinds(kernel)


@pytest.mark.parametrize(
    "target", ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
)
def test_occupancy_on_amd_is_llvms(target):
    source = "".join(
        scale(f"v{n}", f'asm volatile("" ::: "v{n}"); out[i] = in[i];')
        for n in (20, 64, 97, 130, 255)
    ) + "".join(tiled(n).replace("scale", f"lds{n}") for n in (3000, 9000))
    source = source.replace(
        "KERNEL", "KERNEL __attribute__((amdgpu_flat_work_group_size(256, 256)))"
    )
    clang(source, target, "-S", "-o", "k.s")
    # LLVM counts the waves of one SIMD, and does not mind whether they make whole workgroups.
    block = 4 if target.startswith("gfx9") else 8
    pattern = r"(?s)\.amdhsa_kernel (\w+).*?; Occupancy: (\d+)"
    expected = {
        name: 4 * int(waves) // block * block
        for name, waves in re.findall(pattern, Path("k.s").read_text())
    }
    code = build("k", source, target)
    found = kernels(code, code)
    assert {name: kernel["new"]["resident_warps"] for name, kernel in found.items()} == expected
    assert all(kernel["new"]["hot_loop"]["is_loop"] for kernel in found.values())


def test_the_device_decides_the_occupancy():
    code = build("k", tiled(8000), "sm_80")
    warps = [
        kernels(code, code, *flags)["scale"]["new"]["resident_warps"]
        for flags in ([], ["--device", "l4"])
    ]
    assert warps == [5 * 8, 3 * 8]
    assert "can run no kernel" in gridmark("diff", code, code, "--device", "mi300x").stderr


def test_kernels_pair_by_what_they_are():
    build("base/x", scale("twin", SLOW))
    build("base/y", scale("twin") + scale("old_name", NARROW) + scale("gone", "out[i] = 1;"))
    build("base/z", scale("triton_poi_fused_add_3", "out[i] = in[i] + 1;"))
    build("new/a", scale("twin", "out[i] = in[i] * 5;") + scale("new_name", NARROW))
    build("new/b", scale("twin", SLOW.replace("+ 1", "+ 2")) + scale("fresh", "out[i] = n;"))
    build("new/c", scale("triton_poi_fused_add_4", "out[i] = in[i] + 2;"))
    pairs = {
        (
            k["base"].get("file"),
            k["base"].get("symbol"),
            k["new"].get("file"),
            k["new"].get("symbol"),
        ): k["assessment"]
        for k in gridmark_json("diff", "base", "new")["kernels"]
    }
    assert pairs == {
        ("x.cubin", "twin", "b.cubin", "twin"): "changed",
        ("y.cubin", "twin", "a.cubin", "twin"): "changed",
        ("y.cubin", "old_name", "a.cubin", "new_name"): "same",
        ("z.cubin", "triton_poi_fused_add_3", "c.cubin", "triton_poi_fused_add_4"): "changed",
        ("y.cubin", "gone", None, None): "removed",
        (None, None, "b.cubin", "fresh"): "added",
    }


TRITON = """
import sys, triton, triton.language as tl
from triton.backends.compiler import GPUTarget
{comment}
@triton.jit
def product(a, b, c, k, SIZE: tl.constexpr):
    rows, depth = tl.arange(0, SIZE), tl.arange(0, 32)
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for i in range(0, k, 32):
        x = tl.load(a + rows[:, None] * k + i + depth[None, :])
        total += tl.dot(x, tl.load(b + (i + depth[:, None]) * SIZE + rows[None, :]))
    tl.store(c + rows[:, None] * SIZE + rows[None, :], total)

types = dict(a="*fp16", b="*fp16", c="*fp32", k="i32", SIZE="constexpr")
for target in GPUTarget("cuda", 90, 32), GPUTarget("hip", "gfx942", 64):
    for size in 32, 64:
        aligned = {{(i,): [["tt.divisibility", 16]] for i in range(4) if size != {unaligned}}}
        source = triton.compiler.ASTSource(product, types, dict(SIZE=size), aligned)
        triton.compile(source, target=target)
"""


def test_two_triton_caches():
    for cache, comment, unaligned in ("base", "", 0), ("new", "# A comment.\n", 64):
        script = write(f"{cache}.py", TRITON.format(comment=comment, unaligned=unaligned))
        call(sys.executable, script, env=os.environ | {"TRITON_CACHE_DIR": cache})
    found = gridmark_json("diff", "base", "new", code=1)["kernels"]
    assert sorted((k["new"]["target"], k["assessment"]) for k in found) == [
        ("gfx942", "same"), ("gfx942", "worse"), ("sm_90", "same"), ("sm_90", "worse"),
    ]  # fmt: skip
    for kernel in found:
        assert kernel["base"]["hot_loop"]["matrix"] > 0 and kernel["base"]["shared_bytes"] > 0
        assert kernel["base"]["block"][0] == (128 if "sm" in kernel["base"]["target"] else 256)
        assert kernel["assessment"] == "same" or "memory_access" in kinds(kernel)


@pytest.mark.parametrize("flags", [[], ["--offload-compress"]])
def test_an_offload_bundle_gives_each_of_its_targets(flags):
    clang(scale(), "gfx942", "--gpu-bundle-output", "--offload-arch=gfx90a", *flags, "-o", "k.co")
    found = gridmark_json("diff", "k.co", build("k", scale(), "gfx942"))["kernels"]
    assert {k["base"]["target"]: k["assessment"] for k in found} == {
        "gfx942": "same",
        "gfx90a": "removed",
    }


@needs_nvcc
def test_an_object_file_of_nvcc_gives_the_kernels_in_it():
    write(
        "k.cu",
        "template <int N> __global__ void fill(int* p) { *p = N; }\n"
        "template __global__ void fill<3>(int*);",
    )
    call("nvcc", "-arch=sm_80", "-c", "k.cu")
    call("nvcc", "-arch=sm_80", "-cubin", "-lineinfo", "k.cu")
    assert assessments("k.o", "k.cubin") == {"fill<3>(int*)": "same"}
    call("nvcc", "-arch=compute_80", "-code=compute_80", "-c", "k.cu", "-o", "ptx.o")
    assert "cuobjdump --extract-ptx" in gridmark("diff", "k.o", "ptx.o", code=2).stderr


def test_without_a_disassembler_instructions_are_absent(monkeypatch):
    base, new = build("base", tiled(256)), build("new", tiled(12000))
    assert components()["nvdisasm"]["found"]
    monkeypatch.setenv("GRIDMARK_NVDISASM", "./absent")
    assert not components()["nvdisasm"]["found"]
    result = gridmark_json("diff", base, new, code=1)
    (kernel,) = result["kernels"]
    assert kinds(kernel) == {"occupancy"} and not {"instructions", "hot_loop"} & set(kernel["new"])
    assert "instructions" not in result["totals"] and "GRIDMARK_NVDISASM" in result["warnings"][0]


@each_vendor
def test_padding_is_not_counted_and_no_tool_in_path_matters(target, monkeypatch):
    code = build("k", "KERNEL empty() {}", target)
    for tool in "llvm-objdump", "nvdisasm":
        write_program(f"old/{tool}", "#!/bin/sh\nexit 1\n")
    monkeypatch.setenv("PATH", str(Path("old").absolute()), prepend=":")
    assert kernels(code, code)["empty"]["new"]["instructions"] == (2 if "sm" in target else 1)


@each_vendor
def test_damaged_files_are_refused_or_read_but_never_crash(target):
    good = build("good/k", tiled(256), target)
    content = good.read_bytes()
    bad = Path("bad") / good.name
    bad.parent.mkdir()
    for cut in 0, 10, 100, len(content) // 2:
        bad.write_bytes(content[:cut])
        assert str(bad) in gridmark("diff", "good", "bad", code=2).stderr
    noise = random.Random(1)
    for _ in range(12):
        changed = bytearray(content)
        for _ in range(20):
            changed[noise.randrange(len(changed))] = noise.randrange(256)
        bad.write_bytes(changed)
        env = os.environ | {"GRIDMARK_NVDISASM": "absent"}
        assert gridmark("diff", good, bad, "--format", "json", code=None, env=env).returncode in (
            0,
            1,
            2,
        )


def test_sides_without_code_are_refused():
    code = build("k", scale())
    Path("empty").mkdir()
    write_records("plain.jsonl", [record("a", 0, 5)])
    for words, message in [
        ([code, "empty"], "holds no kernels"),
        ([code, "absent"], "no such file"),
        ([code, write("notes.txt", "text")], "not a cubin"),
        ([code, write("k.a", "!<arch>\n")], "`ar x`"),
        ([code, "plain.jsonl"], "gridmark trace"),
        ([code], "either BASE and NEW"),
        ([code, code, "--kernel", "other"], "no kernel matches"),
        ([code, code, "--filter", "x"], "--kernel"),
        ([code, code, "--compile-limit", "5"], "only bundles"),
    ]:
        assert message in gridmark("diff", *words, code=2).stderr
    other = build("other", scale(), "gfx942")
    assert "nothing was compared" in gridmark("diff", code, other, code=1).stdout


def test_metadata_with_lists_as_keys_is_refused():
    code = Path(build("k", scale(), "gfx942"))
    damaged = code.read_bytes()
    for key in (b".offset", b".size"):  # A string's bytes become as many items of a list.
        damaged = damaged.replace(bytes([0xA0 + len(key)]) + key, bytes([0x90 + len(key)]) + key)
    Path("damaged.hsaco").write_bytes(damaged)
    assert "has no metadata" in gridmark("diff", code, "damaged.hsaco", code=2).stderr


def test_a_packed_bundle_that_ends_in_its_header_is_refused():
    Path("k.hsaco").write_bytes(b"CCOB\x03\x00\x01\x00")
    assert "it is cut short" in gridmark("diff", "k.hsaco", "k.hsaco", code=2).stderr


def test_a_copy_that_went_is_not_the_sum_that_came():
    write("shapes.csv", "m,n,k,dtype\n256,256,256,f32\n")
    sides = ["--base-options", "math=tf32", "--new-options", "math=exact,split_k=4"]
    kernels = gridmark_json("diff", "shapes.csv", "--device", "h100", *sides, code=1)["kernels"]
    assert sorted(kernel["assessment"] for kernel in kernels) == ["added", "removed", "worse"]


def test_names_stay_text_in_markdown():
    for side, body in ("base", "out[i] = in[i];"), ("new", SLOW):
        for folder in "a|b`<img>", "@all":
            build(f"{side}/{folder}/k", scale(body=body), "gfx942")
    text = gridmark("diff", "base", "new", "--format", "markdown", code=1).stdout
    assert "2 worse" in text and "| `` scale [a\\|b`<img>/k.hsaco] `` |" in text
    assert "@all" not in re.sub(r"``.*?``|`.*?`", "", text)


def test_traces_rank_by_the_time_at_stake():
    for side, body in ("base", "out[i] = in[i];"), ("new", SLOW):
        code = build(
            f"{side}/gridmark-code/0123",
            scale("brief", body) + scale("lasting", body) + scale("wide"),
        )
        records = []
        for position, (name, ns) in enumerate(
            [("brief", 1e3), ("lasting", 1e6), ("wide", 10), ("lost", 1)], 1
        ):
            grid = [4096 if side == "new" and name == "wide" else 1024, 1, 1]
            trace = dict(program="p", program_id="p", steps=5, launches=2, position=position)
            trace |= dict(symbol=name, code=str(code.relative_to(side)), registers=32)
            trace |= dict(grid=grid, block=[256, 1, 1])
            records.append(record(name, 0, ns, target="sm_90a", trace=trace))
        write_records(f"{side}/trace.jsonl", records)
    found = kernels("base/trace.jsonl", "new/trace.jsonl", code=1)
    assert [found[name]["rank"] for name in ("lasting", "brief", "wide")] == [1, 2, 3]
    assert found["wide"]["reasons"][0]["summary"] == "grid 1024 -> 4096"
    assert not found["wide"]["code_changed"] and found["lasting"]["base"]["time_ns"] == 2e6
    assert found["lost"]["assessment"] == "changed" and "instructions" not in found["lost"]["new"]


COMPILER = """#!{python}
import json, shutil, sys
if {broken}:
    sys.exit("this build is broken")
shutil.copy({code!r}, sys.argv[-1])
arguments = ["arg0", "result0", dict(i32=1)]
launch = dict(kernel="scale", grid=[{grid}], block=[256], arguments=arguments)
json.dump(dict(binary={name!r}, launches=[launch]), open(sys.argv[-1] + "/launch.json", "w"))
"""
SUITE = """
schema = 1
compilers.mine.command = ["./cc"]
models.one = { op = "matmul", m = 4, n = 4, k = 4, dtype = "f32" }
compile.mine = { compiler = "mine", targets = ["gfx942"] }
benchmarks = [{ models = ["one"], compile = ["mine"], devices = ["mi300x"] }]
"""


def compiler(name, source, *flags, grid=10_000, broken=False):
    code = build(f"{name}.code/k", source, "gfx942", *flags).absolute()
    text = COMPILER.format(
        python=sys.executable, code=str(code), name=code.name, grid=grid, broken=broken
    )
    return write_program(name, text)


@pytest.fixture
def suite():
    compiler("cc", scale())
    return write("suite.toml", SUITE)


def test_a_suite_is_compiled_for_both_sides(suite):
    result = gridmark_json(
        "diff", suite, "--new", compiler("wide", scale(), grid=40_000), "-o", "out"
    )
    (kernel,) = result["kernels"]
    assert kernel["reasons"] == [
        {"kind": "launch", "effect": "unknown", "summary": "grid 10000 -> 40000"}
    ]
    assert result["compile_time"]["base_ns"] > 0 and not kernel["code_changed"]
    assert gridmark_json("diff", "out/base", "out/new")["kernels"] == result["kernels"]
    broken = compiler("broken", scale(), broken=True)
    for side, words in ("--new", "no longer compiles"), ("--base", "did not compile on the base"):
        text = gridmark("diff", suite, side, broken, code=1).stdout
        assert words in text and "this build is broken" in text


def test_a_second_wave_is_worse(suite):
    # A CU's 64 KiB hold eight blocks, and then seven. An MI300X has 304.
    for grid, assessment in (8 * 304, "worse"), (80 * 304, "changed"):
        base, new = (compiler(f"cc{n}", tiled(n), grid=grid) for n in (2048, 2200))
        (kernel,) = kernels(suite, "--base", base, "--new", new, "--no-cache", code=None).values()
        assert kernel["assessment"] == assessment


def test_both_schedules_of_the_built_in_compiler_are_shown():
    write("gemm.csv", "m,n,k\n512,512,512\n")
    sides = ["--base-options", "tile_m=64,tile_n=64", "--new-options", "tile_m=128,tile_n=128"]
    result = gridmark_json(
        "diff", "gemm.csv", "--target", "sm_80", "--target", "cpu", *sides, code=None
    )
    kernel = next(
        k
        for k in result["kernels"]
        if k["name"].startswith("matmul") and k["new"]["target"] == "sm_80"
    )
    (schedule,) = (r["summary"] for r in kernel["reasons"] if r["kind"] == "schedule")
    assert re.search("64x64x.* -> .*128x128x", schedule) and kernel["new"]["hot_loop"]["matrix"] > 0


def compile_record(suite, name):
    gridmark("compile", suite, "-o", name)
    gridmark("run", name, "--commit", name, "-o", f"{name}.jsonl", code=None)
    lines = records_in(f"{name}.jsonl")
    return next(line for line in lines if line["kind"] == "compile")


def test_a_comment_moves_no_code_hash(suite):
    first = compile_record(suite, "first")
    compiler("cc", "// A comment.\n" + scale(), "-gline-tables-only", "-cuid=other")
    second = compile_record(suite, "second")
    assert (
        first["binary_hash"] != second["binary_hash"] and first["code_hash"] == second["code_hash"]
    )
    compiler("cc", scale(body="out[i] = in[i] * 5;"))
    assert compile_record(suite, "third")["code_hash"] != first["code_hash"]
    skipped = gridmark_json("run", "second", "--changed-since", "first", code=None)["records"]
    assert [r["skip_reason"] for r in skipped if r["kind"] == "run"] == ["unchanged"]


def test_a_compile_record_counts_amds_scalar_spills(suite):
    clobber = ", ".join(f'"s{i}"' for i in range(102))
    compiler("cc", scale(body=f'asm volatile("" ::: {clobber}); out[i] = in[i] * 3;'))
    (kernel,) = compile_record(suite, "out")["compile"]["kernels"]
    assert kernel["spill_bytes"] == kernel["scalar_spill_bytes"] > 0


def test_bisect_needs_no_device(suite):
    sources = [scale()] * 3 + [tiled(256)] * 2 + [tiled(12000)] * 3
    builds = [compiler(f"b{i}", source, broken=i == 4) for i, source in enumerate(sources)]
    for metric, suspects in (
        ("changed", [3]),
        ("worse", [4, 5]),
        ("occupancy", [4, 5]),
        ("shared_bytes", [4, 5]),
    ):
        found = gridmark_json("bisect", suite, "--metric", metric, "--builds", *builds)
        assert found["suspects"] == [str(builds[i]) for i in suspects], metric
    failing = gridmark("bisect", suite, "--metric", "failures", "--builds", *builds[:5]).stdout
    assert f"build is {builds[4]}." in failing and "this build is broken" in failing
    assert (
        "no regression"
        in gridmark("bisect", suite, "--metric", "spills", "--builds", *builds, code=1).stdout
    )
    ends = ["--metric", "occupancy", "--good", builds[0], "--bad", builds[7]]
    for build_under_test, code in (3, 0), (4, 125), (5, 1):
        gridmark("bisect", suite, *ends, "--test", builds[build_under_test], code=code)
    files = [f"b{i}.code" for i in range(8)]
    assert (
        gridmark_json("bisect", "--metric", "worse", "--builds", *files)["first_bad"] == "b5.code"
    )


def test_the_modules_of_iree_and_the_cpus_code_are_read():
    write("gemm.csv", "m,n,k\n256,256,256\n")
    targets = ["--target", "sm_80", "--target", "gfx942", "--target", "cpu"]
    gridmark("compile", "gemm.csv", *targets, "-o", "own")
    gridmark("compile", "gemm.csv", *targets, "--compiler", "iree", "-o", "iree")
    found = gridmark_json("diff", "iree", "iree")["kernels"]
    assert {k["assessment"] for k in found} == {"same"}
    large = {k["new"]["target"] for k in found if k["new"]["instructions"] > 50}
    assert large == {"sm_80", "gfx942", "x86_64"}
    against = gridmark_json("diff", "own", "iree", code=None)["kernels"]
    assert {k["new"]["target"] for k in against if k["base"] and k["new"]} >= {"sm_80", "gfx942"}
