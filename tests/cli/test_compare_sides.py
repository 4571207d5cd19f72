"""`compare` on two commits, and on two compilers or devices."""

import shutil
from pathlib import Path

import pytest
from conftest import ROOT, gridmark, gridmark_json, record, write, write_records

SUITE = """
schema = 1
compilers.c.command = [
  "python3", "matmul.py", "{request}", "{output}", "clang-22", "-shared", "-fPIC", "matmul.c",
]
compile.default.targets = ["cpu"]
compile."two parts" = { targets = ["cpu"], options = { split_k = 2 } }
execution.quick = { max_samples = 10 }
models.gemm = { op = "matmul", m = 16, n = 16, k = 16, dtype = "f32" }

[[benchmarks]]
models = ["gemm"]
compile = ["default", "two parts"]
execution = ["quick"]
devices = ["cpu"]
"""


def ratios(*words):
    cases = gridmark_json("compare", *words, code=None)["cases"]
    return {case["name"]: round(case["new_ns"] / case["base_ns"], 2) for case in cases}


def error_of(*words):
    return gridmark("compare", *words, code=2).stderr


@pytest.fixture(params=["all.jsonl", "history.db"])
def commits(request):
    """Three commits, in which a case slows on one of two devices."""
    records = [
        record(f"gemm sm_80 @ {name}", i, ns, device={"name": name, "product": name.upper()})
        for i in (1, 2, 3)
        for name, ns in [("a100", 4000), ("h100", 1000 * i)]
    ]
    gridmark("history", "add", "history.db", write_records("all.jsonl", records))
    return request.param


def test_any_two_commits(commits):
    expected = {"gemm sm_80 @ a100": 1, "gemm sm_80 @ h100": 2}
    assert ratios(commits, commits, "--base-commit", "c1", "--new-commit", "c2") == expected
    assert ratios(commits, "--base-commit", "c2")["gemm sm_80 @ h100"] == 1.5
    assert "NEW is required" in error_of(commits)
    assert "c9" in error_of(commits, "--base-commit", "c9")
    assert "the same records" in error_of(commits, "--base-commit", "c3")


def test_two_devices_at_a_commit(commits):
    devices = ["--by", "model", "--base-select", "device=a100", "--new-select", "h100"]
    assert ratios(commits, *devices) == {"gemm": 0.75}
    assert ratios(commits, *devices, "--base-commit", "c1", "--new-commit", "c1") == {"gemm": 0.25}
    (case,) = gridmark_json("compare", commits, *devices)["cases"]
    assert case["verdict"] == "improved"
    assert "--base-select device=a100" in error_of(commits, "--by", "model")
    assert "the same records" in error_of(commits, "--base-select", "h100", "--new-select", "H100")


def test_real_records_of_two_configs_and_of_another_compiler():
    shutil.copytree(ROOT / "docs/examples/compilers", "example")
    suite = write("example/own.toml", SUITE)
    gridmark("run", suite, "-o", "builtin.jsonl")
    gridmark("run", suite, "--filter", "cpu quick", "--compiler", "c", "-o", "c.jsonl")
    both = write("all.jsonl", "".join(Path(f).read_text() for f in ("builtin.jsonl", "c.jsonl")))
    name = ["gemm_16x16x16_f32 quick"]
    configs = ["--base-select", "builtin,default", "--new-select", "config=two parts"]
    assert list(ratios(both, both, *configs)) == name
    assert list(ratios(both, "--base-select", "two parts", "--new-select", "compiler=c")) == name
    assert "config (default, two parts)" in error_of("builtin.jsonl", "c.jsonl", "--by", "model")
