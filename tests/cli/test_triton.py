"""The compiler `triton`, with the Triton that scripts/setup installs and no GPU."""

import json
import struct
import sys
from pathlib import Path

import pytest
from conftest import components, gridmark, gridmark_json, manifest_of, write

triton = pytest.importorskip("triton")
IMPORTS = "import triton\nimport triton.language as tl\n"
SCALE = """
@triton.jit
def scale(x, out, n, stride, gain, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at * stride, at < n) * gain, at < n)
"""
LAUNCH = """\
grid = [4]
arguments = ["in f16[1024]", "out f16[1024]", "i32 1024", "i32 1", "f32 0.5"]
constants = { BLOCK = 256 }
"""


def suite(table=LAUNCH, source="k.py", targets=("sm_90a",)):
    return write(
        "suite.toml",
        f"schema = 1\n[compile.default]\ntargets = {json.dumps(targets)}\n"
        '[[benchmarks]]\nmodels = ["m"]\ncompile = ["default"]\ndevices = []\n'
        f'[models.m]\nsource = "{source}"\n{table}',
    )


def generations(bundle="bundle"):
    return manifest_of(bundle)["generations"]


def compiled(source, *flags):
    """Each generation by its target, and the warnings."""
    result = gridmark("compile", source, "-o", "bundle", *flags)
    return {each["target"]: each for each in generations()}, result.stderr


def launches(generation):
    return generation["program"]["executable"]["launches"]


def refusal(source):
    gridmark("compile", source, "-o", "bundle", code=1)
    return generations()[0]["error"]


def scalars(launch):
    return [
        (a["scalar"]["bytes"], a["scalar"]["bits"]) for a in launch["arguments"] if "scalar" in a
    ]


def test_a_launch_becomes_the_machine_codes_parameters_for_both_vendors():
    write("k.py", IMPORTS + SCALE)
    table = LAUNCH + "options = { num_warps = 2, waves_per_eu = 2 }"
    by_target, warnings = compiled(suite(table, targets=("sm_90a", "gfx942")))
    half = struct.unpack("i", struct.pack("f", 0.5))[0]
    for target, threads in (("sm_90a", 64), ("gfx942", 128)):
        (launch,) = launches(by_target[target])
        assert (launch["grid"], launch["block"]) == ([4, 1, 1], [threads, 1, 1])
        # The stride of 1 has become a constant. Triton's two pointers to scratch memory are null.
        assert scalars(launch) == [(4, 1024), (4, half), (8, 0), (8, 0)]
        assert by_target[target]["compiler"]["version"].startswith(f"Triton {triton.__version__} ")
        assert by_target[target]["statistics"]["kernels"][0]["registers"] > 0
    assert "no option 'waves_per_eu' for sm_90a" in warnings and "for gfx942" not in warnings


def test_specialization_decides_the_width_of_loads():
    write("k.py", IMPORTS + SCALE)

    def ptx(table):
        by_target, _ = compiled(suite(LAUNCH + "options = { num_warps = 1 }\n" + table))
        return Path("bundle", by_target["sm_90a"]["directory"], "kernels.ptx").read_text()

    assert "ld.global.v4" in ptx("")
    assert "ld.global.v4" not in ptx("specialization = { x = 1 }")


def test_descriptors_are_tensor_maps_and_those_made_on_the_device_get_scratch():
    write(
        "k.py",
        IMPORTS
        + """
@triton.jit
def copy(x, out):
    own = tl.make_tensor_descriptor(out, [64, 64], [64, 1], [16, 64])
    own.store([tl.program_id(0) * 16, 0], x.load([tl.program_id(0) * 16, 0]))
""",
    )
    table = 'grid = [4]\narguments = ["in f16[64,128] box=[16,64]", "out f16[64,64]"]'
    by_target, _ = compiled(suite(table, targets=("sm_90a", "gfx942")))
    tensor_map = launches(by_target["sm_90a"])[0]["arguments"][0]["tensor_map"]
    assert [tensor_map[key] for key in ("dims", "byte_strides", "box", "swizzle_bytes")] == [
        [128, 64], [256], [64, 16], 128,
    ]  # fmt: skip
    assert by_target["sm_90a"]["program"]["executable"]["buffers"][2]["shape"] == [4 * 128]
    assert not launches(by_target["gfx942"])[0]["arguments"][0].get("tensor_map")


def test_runs_only_what_a_kernel_needs_of_its_project():
    write("project/__init__.py", "import absent_library\nraise SystemExit(3)")
    write("project/compat.py", "triton = tl = None  # As there is no GPU.\nGAIN = 2")
    write(
        "project/helpers.py",
        "import absent_library\nfrom .compat import tl, triton, GAIN\n"
        "FACTOR = tl.constexpr(GAIN)\n@triton.jit\ndef twice(x):\n    return x * FACTOR\n",
    )
    write(
        "project/ops/k.py",
        """\
import torch
from project.compat import tl, triton
from project import helpers
DEVICE = torch.cuda.current_device()

@triton.autotune([triton.Config({"BLOCK": b}, num_warps=b // 64) for b in (128, 512)], ["n"])
@triton.heuristics({"EVEN": lambda given: given["n"] % given["BLOCK"] == 0})
@triton.jit
def double(x, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    tl.static_assert(EVEN)
    tl.store(x + tl.arange(0, BLOCK), helpers.twice(tl.load(x + tl.arange(0, BLOCK))))

open("ran", "w")
double[(1,)](torch.ones(512, device=DEVICE), 512)
""",
    )
    table = 'grid = [1]\narguments = ["inout f32[512]", "i32 512"]\nconstants = { BLOCK = 512 }'
    by_target, _ = compiled(suite(table, "project/ops/k.py"))
    assert launches(by_target["sm_90a"])[0]["block"] == [256, 1, 1]
    assert not Path("ran").exists() and not list(Path().rglob("__pycache__"))

    # The cache knows what was imported.
    write("project/compat.py", "GAIN = 3")
    assert compiled("suite.toml")[0]["sm_90a"]["binary_hash"] != by_target["sm_90a"]["binary_hash"]


def test_a_file_alone_compiles_with_guessed_arguments():
    gather = """
@triton.jit
def gather(table, which, y, WIDTH: tl.constexpr, NEGATE: tl.constexpr):
    row = tl.load(table + tl.load(which) * WIDTH + tl.arange(0, WIDTH))
    tl.store(y + tl.arange(0, WIDTH), -row if NEGATE else row)

@triton.jit
def picky(x, N: tl.constexpr):
    tl.static_assert(N == 3)
"""
    Path("k.py").write_bytes((IMPORTS + SCALE + gather).replace("\n", "\r\n").encode("utf-8-sig"))
    by_target, warnings = compiled("k.py", "--target", "sm_90a")
    assert [launch["kernel"] for launch in launches(by_target["sm_90a"])] == ["scale", "gather"]
    assert "(table: f32[], which: i32[], y: f32[], WIDTH = 64, NEGATE = False)" in warnings
    assert "'picky' is left out" in warnings


def test_diff_fails_if_one_kernel_of_a_file_stops_compiling():
    picky = "@triton.jit\ndef picky(x):\n    tl.static_assert({})\n"
    for side, holds in (("base", True), ("new", False)):
        write("k.py", IMPORTS + SCALE + picky.format(holds))
        gridmark("compile", "k.py", "--target", "sm_90a", "-o", side)
    [failure] = gridmark_json("diff", "base", "new", code=1)["compile_failures"]
    assert failure["name"].endswith(": picky")
    assert gridmark_json("diff", "new", "new")["compile_failures"] == []


def test_a_guess_knows_locks_and_the_options_of_a_loop():
    total = """
@triton.jit
def total(x, out, guard, n, depth: tl.constexpr):
    lock = guard + tl.program_id(0)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    for i in tl.range(0, n, num_stages=depth):
        tl.store(out + i, tl.load(x + i))
    tl.atomic_xchg(lock, 0)
"""
    _, warnings = compiled(write("k.py", IMPORTS + total), "--target", "sm_90a")
    assert "(x: f32[], out: f32[], guard: i32[], n: i32, depth = 2)" in warnings


def test_doctor_names_the_release():
    found = components()["Triton"]
    assert found["found"] and found["detail"].startswith(f"Triton {triton.__version__}: ")


def test_its_ir_compiles_to_the_code_that_its_python_does():
    write("k.py", IMPORTS + SCALE)
    wanted = compiled(suite(), "--dump-ir", "dump")[0]["sm_90a"]
    table = 'grid = [4]\narguments = ["in f16[1024]", "out f16[1024]", "i32 1024", "f32 0.5"]'
    for name in ("scale.ttir", "scale.ttgir"):
        write(name, next(Path("dump").rglob(name)).read_text())
        got = compiled(suite(table, name))[0]["sm_90a"]
        assert launches(got) == launches(wanted)
        assert got["statistics"]["kernels"] == wanted["statistics"]["kernels"]
    for warps in (4, 8):
        said = compiled(suite(f"{table}\noptions = {{ num_warps = {warps} }}", name))[1]
        assert (f"num_warps = {warps} is not used" in said) == (warps == 8)
    assert "layouts are for cuda:90" in refusal(suite(table, name, ["gfx942"]))
    assert "it takes (*f16, *f16, i32, f32)" in refusal(suite(table.replace("i32", "i64"), name))


@pytest.mark.parametrize(
    ("text", "table", "message"),
    [
        (SCALE, LAUNCH.replace(', "i32 1"', ""), "takes 5 arguments (x, out, n, stride, gain)"),
        (SCALE, LAUNCH.replace("BLOCK", "BLOK"), "no parameter 'BLOK'"),
        (SCALE, LAUNCH + 'kernel = "scael"', "no kernel 'scael', only: scale"),
        (SCALE, LAUNCH.replace("256", "100"), "k.py: line 6: arange's range must be a power of 2"),
        (SCALE.replace("gain,", "gain,,", 1), LAUNCH, "k.py: line 5: invalid syntax"),
    ],
)
def test_refusals_name_the_cause(text, table, message):
    write("k.py", IMPORTS + text)
    assert message in refusal(suite(table))


def test_a_python_environment_is_a_side():
    write("k.py", IMPORTS + SCALE)
    # Another Triton, as `pip install --target` lays it out, whose default is 8 warps.
    for entry in Path(triton.__file__).parent.iterdir():
        Path("other/triton").mkdir(parents=True, exist_ok=True)
        if entry.name not in ("__init__.py", "__pycache__"):
            Path("other/triton", entry.name).symlink_to(entry)
    for record in Path(triton.__file__).parents[1].glob("triton-*.dist-info"):
        Path("other", record.name).symlink_to(record)
    change = (
        "\nfrom .backends.nvidia.compiler import CUDABackend as B\nparse = B.parse_options\n"
        "B.parse_options = lambda self, given: parse(self, {'num_warps': 8, **given})\n"
    )
    write("other/triton/__init__.py", Path(triton.__file__).read_text() + change)
    write("suite.toml", suite().read_text().replace("devices = []", 'devices = ["h100"]'))
    sides = ("ab", "suite.toml", "--compile-only", "-o", "ab", "--base", sys.prefix, "--new")
    gridmark(*sides, "other")
    base, new = (generations(f"ab/{side}")[0] for side in ("base", "new"))
    assert [launches(side)[0]["block"][0] for side in (base, new)] == [128, 256]
    assert base["compiler"]["version"] != new["compiler"]["version"]

    write("empty/numpy/__init__.py", "")
    assert "empty" in gridmark(*sides, "empty", code=1).stderr


def test_the_corpus_has_triton_kernels_that_compile():
    assert len(gridmark_json("list", "corpus", "--tag", "triton", "--device", "h100")["runs"]) >= 24
    by_target, _ = compiled("corpus", "--filter", "triton_paged_attention")
    assert by_target.keys() >= {"sm_90a", "gfx942"}


def test_inductors_output_compiles_with_the_types_that_it_states():
    kernel = """
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.triton_helpers import libdevice
@triton_heuristics.pointwise(triton_meta={'signature': {'a': '*fp64', 'XBLOCK': 'constexpr'}})
@triton.jit
def fused(a, XBLOCK: tl.constexpr):
    tl.store(a + tl.arange(0, XBLOCK), libdevice.tanh(tl.load(a + tl.arange(0, XBLOCK))))
"""
    write("output_code.py", f"fused = async_compile.triton('fused', '''{IMPORTS}{kernel}''')")
    by_target, warnings = compiled("output_code.py", "--target", "sm_90a")
    assert launches(by_target["sm_90a"])[0]["kernel"] == "fused"
    assert "(a: f64[], XBLOCK = 64)" in warnings


def test_a_folder_may_have_plain_calls_of_jit_helpers_and_other_compilers_kernels():
    plain = SCALE.replace("@triton.jit\n", "")
    wrapped = "scale = triton.heuristics({'BLOCK': lambda a: int(a['BLOCK'])})(triton.jit(scale))"
    write("all/a.py", IMPORTS + plain + wrapped)
    write("all/b.py", IMPORTS + "@triton.jit\ndef twice(x):\n    return 2 * x\n")
    write("all/c.py", IMPORTS + "import tilelang\n@tilelang.jit\ndef other():\n    pass\n")
    compiled("all", "--target", "sm_90a")
    assert [[one["kernel"] for one in launches(g)] for g in generations()] == [["scale"], [], []]


TUNED = """import torch
@triton.heuristics({"BLOCK": lambda args: 256})
@triton.autotune([triton.Config({}, num_warps=WARPS)], key=[])"""


@pytest.mark.parametrize(
    ("warps", "threads"),
    [("torch.cuda.get_device_capability()[0] - 1", 256), ("torch.ones(1).cuda().item()", 128)],
)
def test_an_autotuner_learns_the_target_or_is_left_out_aloud(warps, threads):
    write("k.py", IMPORTS + TUNED.replace("WARPS", warps) + SCALE)
    by_target, warnings = compiled(suite(LAUNCH.partition("constants")[0]))
    assert launches(by_target["sm_90a"])[0]["block"] == [threads, 1, 1]
    assert ("without @triton.autotune" in warnings) == (threads == 128)


PRODUCT = """
@triton.jit
def product(a, out, stride_am, stride_ak, stride_out, STAGE: tl.constexpr, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    tile = tl.load(a + at[:, None] * stride_am + at[None, :] * stride_ak)
    if STAGE & 1:
        tile += 1
    if STAGE & 2:
        tile = tl.dot(tile, tile)
    tl.store(out + at[:, None] * stride_out + at[None, :], tile)
"""


def test_a_guess_has_a_unit_stride_and_takes_each_stage():
    _, warnings = compiled(write("k.py", IMPORTS + PRODUCT), "--target", "sm_90a")
    assert "stride_am: i32, stride_ak = 1, stride_out: i32, STAGE = 3" in warnings
    assert "never reaches" not in warnings
    write("k.py", IMPORTS + PRODUCT.replace("STAGE & 2", "SIZE > 99"))
    assert "never reaches its dot" in compiled("k.py", "--target", "sm_90a")[1]


def test_a_launch_beyond_the_targets_shared_memory_is_refused():
    write("k.py", IMPORTS + PRODUCT)
    table = """grid = [1]
    arguments = ["in f16[256,256]", "out f16[256,256]", "i32 256", "i32 1", "i32 256"]
    constants = { STAGE = 2, SIZE = 256 }
    options = { num_warps = 16 }
    """
    assert "shared memory, and gfx942 has 65536" in refusal(suite(table, targets=["gfx942"]))


def test_a_guess_looks_into_the_functions_that_a_kernel_calls():
    outer = """
@triton.jit
def outer(a, out, warp_specialize: tl.constexpr):
    product(a, out, 64, 1, 64, 2, 64)
"""
    _, warnings = compiled(write("k.py", IMPORTS + PRODUCT + outer), "--target", "sm_90a")
    assert "(a: f16[], out: f16[], warp_specialize = False)" in warnings


def test_a_comment_moves_no_code_hash():
    hashes = []
    for text in (SCALE, "# A comment.\n" + SCALE, SCALE.replace("* gain", "+ gain")):
        write("k.py", IMPORTS + text)
        by_target, _ = compiled(suite(targets=("sm_90a", "gfx942")))
        hashes.append({one["code_hash"] for one in by_target.values()})
    assert hashes[0] == hashes[1] and len(hashes[0] | hashes[2]) == 4
