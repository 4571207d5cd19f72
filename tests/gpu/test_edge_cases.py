"""What only the host's own GPU can show: the built-in compiler's kernels, and its counters."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRIDMARK_BUILD", ROOT / "build"))


def gridmark(*words):
    command = [BUILD / "bin/gridmark", *words, "--format", "json"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def target(tmp_path, monkeypatch):
    """That of the host's device, which is described in here.toml."""
    monkeypatch.setenv("GRIDMARK_CACHE_DIR", str(tmp_path / "cache"))
    detected = gridmark("devices", "detect", "-o", tmp_path / "here.toml")
    assert detected.returncode == 0, detected.stderr
    return json.loads(detected.stdout)["target"]


def test_why_reads_the_counters_of_a_bank_conflict(tmp_path, target):
    if not target.startswith("sm_"):
        pytest.skip("needs an NVIDIA GPU")
    planted = ROOT / "benchmarks/why/planted"
    chosen = ["--filter", "^transpose ", "--device", tmp_path / "here.toml"]
    result = gridmark("why", planted / "base.toml", planted / "new.toml", *chosen)
    if "going on without counters" in result.stderr:
        pytest.skip("the driver refuses counters")
    [case] = json.loads(result.stdout)["cases"]
    assert case["cause"]["factor"] == "bank_conflicts"
    assert any(row.get("new", {}).get("ns") for row in case["kernels"][0]["loops"])


def test_edge_cases_are_verified_on_the_gpu(tmp_path, target):
    if target == "cpu":
        pytest.skip("needs a GPU")

    result = gridmark("run", "edge-cases", "--on-device", tmp_path / "here.toml", "--check-only")
    if "cannot execute any of the selected targets" in result.stderr:
        pytest.skip(f"edge-cases has no code that {target} can execute")
    assert result.stdout, result.stderr[-3000:]
    runs = [r for r in json.loads(result.stdout)["records"] if r["kind"] == "run"]
    assert runs
    assert {r["name"]: r.get("error", "unverified") for r in runs if not r.get("verified")} == {}
    assert result.returncode == 0, result.stderr[-3000:]
