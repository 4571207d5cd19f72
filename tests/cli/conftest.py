import json
import os
import random
import shutil
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRIDMARK_BUILD", ROOT / "build"))
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="needs the files in ../shared")
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")

# A shell's background job ignores SIGINT, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def call(*words, code=0, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert code is None or result.returncode == code, result.stdout[-3000:] + result.stderr[-3000:]
    return result


CUDA = Path(call(ROOT / "scripts/find-cuda").stdout.strip())


def bubblewrap_works():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return shutil.which("bwrap") is not None and call(*trial, code=None).returncode == 0


needs_bubblewrap = pytest.mark.skipif(not bubblewrap_works(), reason="needs bubblewrap")


def gridmark(*words, **options):
    return call(BUILD / "bin/gridmark", *words, **options)


def gridmark_json(*words, **options):
    return json.loads(gridmark(*words, "--format", "json", **options).stdout)


def runs_of(*words, **options):
    return [r for r in gridmark_json("run", *words, **options)["records"] if r["kind"] == "run"]


def check_on_cpu(*words, **options):
    (run,) = runs_of(*words, "--device", "cpu", "--check-only", **options)
    return run


def components(**options):
    """What `doctor` reports, by name."""
    return {c["name"]: c for c in gridmark_json("doctor", **options)["components"]}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path).resolve()


def write_program(path, text):
    path = write(path, text)
    path.chmod(0o755)
    return path


def write_records(path, records):
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def records_in(path):
    return json_lines(Path(path).read_text())


def runs_in(path):
    return [r for r in records_in(path) if r["kind"] == "run"]


def manifest_of(bundle):
    return json.loads(Path(bundle, "manifest.json").read_text())


def record(name, commit, ns, **fields):
    time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=commit)
    return {
        "schema": 1, "kind": "run", "id": f"id-{name}", "name": name, "status": "ok",
        "device": {"name": "h100"}, "samples_ns": [ns] * 3,
        "commit": f"c{commit}", "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ"),
    } | fields  # fmt: skip


def history_with_a_step(slowed, steady, commits=60, step=40):
    noise = random.Random(1)
    return [
        record(name, i, noise.gauss(1000, 4) * (1.1 if name in slowed and i >= step else 1))
        for i in range(commits)
        for name in [*slowed, *steady]
    ]


@pytest.fixture(autouse=True)
def own_host(tmp_path, monkeypatch):
    """A working folder, a cache and locks of the test's own, and no GPU."""
    monkeypatch.chdir(tmp_path)
    for name in ("CACHE_DIR", "LOCK_DIR", "CUDA_LIBRARY", "HIP_LIBRARY"):
        monkeypatch.setenv(f"GRIDMARK_{name}", str(tmp_path / name.lower()))
