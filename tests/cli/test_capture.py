"""`capture`, on programs whose GPU is pretended. Triton itself is real."""

import array
import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import BUILD, call, gridmark, gridmark_json, manifest_of, write

pytest.importorskip("triton")
PYTHON = os.environ.get("GRIDMARK_PYTHON", sys.executable)
START = """\
import sys, triton, triton.language as tl
from pretended_gpu import Tensor

@triton.jit
def fill(out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 1.0, at < n)

"""


@pytest.fixture(autouse=True)
def pretended_gpu(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "triton"))


def capture(program, *flags):
    write("program.py", START + program)
    return gridmark("capture", "-o", "out", *flags, "--", PYTHON, "program.py")


def models():
    return tomllib.loads(Path("out/suite.toml").read_text())["models"]


def content(argument, code):
    return list(array.array(code, Path("out", argument.split("file=")[1].split()[0]).read_bytes()))


def test_keeps_indices_and_aliases_and_nothing_private(tmp_path):
    write(
        "library.py",
        "import triton, triton.language as tl\nGAIN = tl.constexpr(3)\n"
        "@triton.jit\ndef fill(x):\n    'A secret.'\n    return x * GAIN  # Another secret.\n",
    )
    capture("""
import library

@triton.jit
def gather(table, rows, packed, cursor, out, tail, bias, stride, scale, TYPE: tl.constexpr,
           ACT: tl.constexpr, NAME: tl.constexpr = 'a"b'):
    at = tl.arange(0, 4)
    total = tl.zeros((4,), TYPE)
    for i in range(tl.atomic_add(cursor, 1)):
        total += tl.load(table + tl.load(rows + at) * stride + i) * scale
    total = ACT(total) + tl.sum(tl.load(packed + at) & 15) + library.fill(tl.load(tail + at))
    tl.store(out + at, total)

cursor, out = Tensor([2], "int32"), Tensor([0.25] * 8)
cursor.is_overwritten = True
gather[(1,)](Tensor([1234.5] * 32, shape=(8, 4)), Tensor([7, 0, 3, 3], "int64"),
             Tensor([987654321, -5, 0, 9], "int32"), cursor, out, out.after(3), None, 1, 0.5,
             tl.float32, library.fill)
""")
    (model,) = models().values()
    table, rows, packed, cursor, *rest = model["arguments"]
    assert table == "table: in f32[8,4] range=1024.0..2048.0"
    assert rows.startswith("rows: in i64[4] ") and content(rows, "q") == [7, 0, 3, 3]
    assert packed == "packed: in i32[4] range=-8..1073741823"
    assert cursor.startswith("cursor: inout i32[1] ") and content(cursor, "i") == [2]
    assert rest == [
        "out: inout f32[8] range=0.125..0.25",
        "tail: alias out f32 offset=12",
        "stride: i32 1",
        "scale: f32 0.5",
    ]
    assert model["constants"]["NAME"] == 'a"b'
    everything = b"".join(p.read_bytes() for p in Path("out").rglob("*") if p.is_file())
    for private in (b"secret", bytes(tmp_path), b"library", b"1234", b"987654321"):
        assert private not in everything

    # It stands alone, and for another vendor too.
    Path("library.py").unlink()
    text = Path("out/suite.toml").read_text()
    write("out/suite.toml", text.replace("sm_90a", "gfx942"))
    assert "warning" not in gridmark("compile", "out", "-o", "bundle").stderr


def test_keeps_only_the_autotuners_winner_and_each_launch_once():
    capture("""
tuned = triton.autotune([triton.Config({"BLOCK": b}, num_warps=b // 32) for b in (32, 64)], ["n"])
kernel = tuned(fill)
for step in range(3):
    kernel[lambda meta: (256 // meta["BLOCK"],)](Tensor([0] * 256), 256)
""")
    (model,) = models().values()
    assert (model["grid"], model["constants"]) == ([4], {"BLOCK": 64})
    assert model["options"]["num_warps"] == 2
    assert model["arguments"] == ["out: out f32[256]", "n: i32 256"]


def test_descriptors_tuples_and_kernels_that_are_launched_compiled():
    capture("""
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.jit
def top(x, out, strides):
    tl.store(out + tl.arange(0, 8) * strides[1] + strides[0], tl.max(x.load([0, 0]), 1))

x = TensorDescriptor(Tensor([1] * 1024, shape=(16, 64)), [16, 48], [64, 1], [8, 32])
top[(1,)](x, Tensor([0] * 64), (5, 1))
out = Tensor([0] * 32)
fill.warmup(out, 31, 32, grid=(1,), num_warps=1)[(1, 1, 1)](out, 32, 32)
""")
    top, fill = models().values()
    assert top["arguments"][0].endswith(" box=[8,32] shape=[16,48] strides=[64,1]")
    assert top["arguments"][2] == ["strides_0: i32 5", "strides_1: i32 1"]
    assert (fill["specialization"], fill["options"]["num_warps"]) == ({"n": 1}, 1)
    gridmark("compile", "out/suite.toml", "-o", "bundle")


def test_the_runner_alone_passes_a_program_and_its_children_through(tmp_path, monkeypatch):
    runner = shutil.copy(BUILD / "bin/gridmark-run", tmp_path)
    write("own/sitecustomize.py", "import builtins; builtins.greeting = 'hello'")
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:own")
    write("program.py", START + "fill[(1,)](Tensor([0] * 32), 32, 32); print(greeting, input())")
    script = f"echo a | {PYTHON} program.py; {PYTHON} program.py; exit 7"
    result = call(runner, "capture", "-o", "out", "--", "sh", "-c", script, input="b\n", code=7)
    assert result.stdout == "hello a\nhello b\n"
    assert list(models()) == ["fill"]


def test_says_what_it_leaves_out():
    result = capture(
        """
@triton.jit
def follow(addresses):
    tl.store(tl.load(addresses).to(tl.pointer_type(tl.float32)), 1.0)

follow[(1,)](Tensor([4096], "int64"))
for n in (32, 48, 64):
    fill[(2,)](Tensor([0] * n), n, 32)
print("done")
""",
        *("--variants", "2", "--format", "json"),
    )
    report = json.loads(result.stdout)
    assert [model["name"] for model in report["models"]] == ["fill", "fill-2"]
    assert "fill: only its first 2" in report["warnings"][0]
    assert "follow: not captured: it follows addresses" in report["warnings"][1]
    assert "done" in result.stderr


def test_replaces_only_an_earlier_capture_and_only_by_kernels():
    write("mine/suite.toml", "schema = 1\n")
    result = gridmark("capture", "-o", "mine", "--", "touch", "ran", code=2)
    assert "not an earlier capture" in result.stderr and not Path("ran").exists()

    capture("fill[(1,)](Tensor([0] * 32), 32, 32)")
    assert "no Triton kernel" in gridmark("capture", "-o", "out", "--", "true", code=2).stderr
    gridmark("capture", "-o", "out", "--", "sh", "-c", "exit 5", code=5)
    assert list(models()) == ["fill"]

    write("out/kernels/notes.py", "")
    capture("@triton.jit\ndef one(x):\n    tl.store(x, 1.0)\none[(1,)](Tensor([0]))")
    assert sorted(path.name[:4] for path in Path("out/kernels").iterdir()) == ["note", "one-"]
    assert gridmark_json("list", "out/suite.toml")


def test_inductors_workspace_starts_zeroed_and_is_not_checked():
    capture("""
@triton.jit
def scan(out, ws_ptr):
    tl.store(out, tl.atomic_add(ws_ptr.to(tl.pointer_type(tl.int32)), 1))

scan[(2,)](Tensor([0], "int32"), Tensor([0] * 4, "uint8"))
""")
    assert models()["scan"]["arguments"][1] == "ws_ptr: scratch u8[4] range=0..0"
    gridmark("compile", "out", "-o", "bundle")
    program = manifest_of("bundle")["generations"][0]["program"]
    _, start, workspace = program["executable"]["buffers"]
    assert (start["role"], start.get("max", 0), workspace["copy_of"]) == ("input", 0, 1)
    assert program["executable"]["launches"][0]["arguments"][1]["buffer"] == 2
    assert [check["buffer"] for check in program["reference"]["checks"]] == [0]


def test_inductors_kernels_stand_alone(monkeypatch, tmp_path):
    if call(PYTHON, "-c", "import torch", code=None).returncode != 0:
        pytest.skip("needs PyTorch in GRIDMARK_PYTHON")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    capture("""
import pretended_inductor, torch
torch.compile(lambda x, rows: x[rows].amax(1))(torch.randn(9, 64), torch.tensor([8, 0, 3]))
""")
    (model,) = models().values()
    assert content(model["arguments"][0], "q") == [8, 0, 3]
    assert "torch" not in Path("out", model["source"]).read_text()
    monkeypatch.setenv("GRIDMARK_PYTHON", sys.executable)
    gridmark("compile", "out", "-o", "bundle")


def test_indices_stay_in_bounds_as_floats_or_by_way_of_memory():
    capture("""
@triton.jit
def sample(table, grid, rows, spare, out):
    at = tl.arange(0, 4)
    tl.store(spare + at, tl.load(rows + at))
    tl.debug_barrier()
    first = tl.load(table + tl.load(grid + at).to(tl.int32))
    tl.store(out + at, first + tl.load(table + tl.load(spare + at)))

sample[(1,)](Tensor([1.0] * 6), Tensor([0.0, 1.0, 5.0, 2.0]), Tensor([0, 1, 4, 2], "int32"),
             Tensor([0] * 4, "int32"), Tensor([0.0] * 4))
""")
    _, grid, rows, *_ = models()["sample"]["arguments"]
    assert grid == "grid: in f32[4] range=0.0..5.0" and content(rows, "i") == [0, 1, 4, 2]
