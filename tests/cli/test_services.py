"""GitHub and Modal, with stand-ins for the services behind their real clients' interfaces."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import timed_compiler
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, write, write_program

EXAMPLES = ROOT / "docs/examples"
TASK = EXAMPLES / "tasks/prefix_sum"
STAND_INS = ROOT / "tests/launchers"
SUITE = """
schema = 1
models.gemm = { op = "matmul", m = [8, 16, 24], n = 8, k = 8, dtype = "f32" }
compile.default.targets = ["cpu"]
benchmarks = [{ models = ["gemm"], compile = ["default"], devices = ["cpu"] }]
"""


@pytest.fixture(params=["github", "modal"])
def launcher(request, monkeypatch):
    if request.param == "github":
        if not shutil.which("gh"):
            pytest.skip("needs gh")
        monkeypatch.setenv("REAL_GH", shutil.which("gh"))
        write_program("bin/gh", f'#!/bin/sh\nexec {sys.executable} {STAND_INS / "gh.py"} "$@"')
    else:
        write_program(
            "bin/python3",
            f'#!/bin/sh\ncase "$1" in *modal_client.py) '
            f'set -- {STAND_INS / "modal_service.py"} "$@";; '
            f'esac\nexec {sys.executable} "$@"',
        )
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{BUILD / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("SERVICE", str(write("service/README", "").parent))
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    write("s.toml", SUITE)
    return ["--on", request.param, "--poll", 0.05]


def statuses(result):
    return [r["status"] for r in result["records"] if r["kind"] == "run"]


def test_shards_come_back_as_one_set_of_records(launcher):
    assert statuses(gridmark_json("launch", "s.toml", "--shards", 2, *launcher)) == ["ok"] * 3


def test_a_paired_launch_keeps_each_pair_in_one_job_and_judges_all(launcher):
    write("pair.toml", timed_compiler.SUITE)
    timed_compiler.compiler("cc")
    gridmark("compile", "pair.toml", "-o", "base")
    timed_compiler.compiler("cc", 260)
    write("service/lose", "1")
    words = ["--against", "base", "--shards", 2, "-o", "new.jsonl", "--against-output", "old.jsonl"]
    (case,) = gridmark_json("launch", "pair.toml", *words, *launcher, code=1)["cases"]
    assert (case["verdict"], case["noise_source"]) == ("regressed", "rounds")
    assert gridmark_json("compare", "old.jsonl", "new.jsonl", code=1)["cases"] == [case]


def test_two_bundles_are_launched_where_bundles_travel(launcher):
    gridmark("compile", "s.toml", "-o", "base")
    words = ["launch", "base", "--against", "base", "--shards", 2, *launcher]
    if "github" in launcher:
        assert "launch its suite instead" in gridmark(*words, code=2).stderr
    else:
        assert gridmark_json(*words)["counts"]["same"] == 3


def test_a_lost_job_goes_again_until_the_retries_end(launcher):
    write("service/lose", "1")
    assert statuses(gridmark_json("launch", "s.toml", *launcher)) == ["ok"] * 3
    write("service/lose", "2")
    assert (
        statuses(gridmark_json("launch", "s.toml", "--retries", 1, *launcher, code=110))
        == ["crash"] * 3
    )


def only(name):
    return pytest.mark.parametrize("launcher", [name], indirect=True)


def jobs():
    return sorted(Path("service").glob("[0-9]*"))


def test_a_service_that_does_not_answer_loses_no_job(launcher):
    write("service/unavailable", "")
    assert statuses(gridmark_json("launch", "s.toml", *launcher)) == ["ok"] * 3
    assert len(jobs()) == 1 and not Path("service/unavailable").exists()


@only("modal")
def test_a_job_at_modals_time_limit_returns_what_it_has(launcher, monkeypatch):
    monkeypatch.setenv("GRIDMARK_MODAL_TIMEOUT", "3")
    slow = "execution.default = { min_time_s = 600, max_time_s = 600, max_samples = 10000000 }"
    write("s.toml", SUITE.replace("benchmarks =", slow + "\nbenchmarks ="))
    answer = gridmark_json("launch", "s.toml", "--retries", 0, *launcher, code=110)
    assert [r["status"] for r in answer["records"] if r["kind"] == "compile"] == ["ok"] * 3
    assert "lost" in answer["records"][-1]["error"]


@only("modal")
def test_a_job_that_gets_another_card_of_its_kind_goes_again(launcher, monkeypatch):
    for device in ("cpu", "a100-80gb"):
        gridmark("devices", "test", device, "--only", "timer", "--compile-to", device)
    card = {"NAME": "NVIDIA A100-SXM4-80GB", "CAPABILITY": 80, "MULTIPROCESSORS": 108}
    card["KERNELS"] = next(Path("cpu").glob("timer/*/kernels.so")).resolve()
    for name, value in card.items():
        monkeypatch.setenv(f"STAND_IN_{name}", str(value))
    for name in ("CUDA", "CUPTI", "NVML"):
        library = BUILD / "tests/runner_files/cuda_driver_stand_in.so"
        monkeypatch.setenv(f"GRIDMARK_{name}_LIBRARY", str(library))
    write("service/pcie", "")
    result = gridmark("launch", "a100-80gb/timer", "--format", "json", *launcher)
    assert "got another card (this NVIDIA A100 80GB PCIe" in result.stderr
    assert statuses(json.loads(result.stdout)) == ["ok"] * 5 and len(jobs()) == 2


@only("github")
def test_a_retry_on_github_runs_only_what_is_left(launcher):
    write("service/cancel", "")
    assert statuses(gridmark_json("launch", "s.toml", *launcher)) == ["ok"] * 3
    texts = [(job / "results/records.jsonl").read_text() for job in jobs()]
    assert [text.count('"kind":"run"') for text in texts] == [2, 1]


@only("github")
def test_github_is_asked_within_its_rate_limit(launcher):
    write("service/offline", "")
    requests = write("service/requests", "")
    command = [BUILD / "bin/gridmark", "launch", "s.toml", *map(str, launcher)]
    start = time.monotonic()
    with subprocess.Popen(command) as process:
        while process.poll() is None and len(requests.read_text()) < 20:
            time.sleep(0.1)
        time.sleep(2)
        process.terminate()
    assert 20 <= len(requests.read_text()) <= 21 + (time.monotonic() - start) * 500 / 3600


@only("github")
def test_jobs_on_github_run_the_commit_that_is_checked_out_here(launcher):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost"]
    for words in ("init -q", "add s.toml", "commit -qm one", "clone -q . service/origin"):
        call(*git, *words.split())
    for words in ("rm -q s.toml", "commit -qm two"):
        call(*git, *words.split(), cwd="service/origin")
    head = call("git", "rev-parse", "HEAD").stdout.strip()
    plain = {k: v for k, v in os.environ.items() if "COMMIT" not in k} | {"GITHUB_SHA": "tip"}
    records = gridmark_json("launch", "s.toml", *launcher, env=plain)["records"]
    assert {(r["status"], r["commit"]) for r in records} == {("ok", head)}

    write("service/old_workflow", "")
    gridmark("launch", "s.toml", "--dir", "d", *launcher, code=110)
    assert f"not {head}; update it" in Path("d/out/0.0/log").read_text()


def test_a_job_that_no_host_takes_is_cancelled(launcher):
    write("service/offline", "")
    result = gridmark_json("launch", "s.toml", "--queue-timeout", 0.5, *launcher, code=2)
    assert statuses(result) == ["skipped"] * 3
    assert Path("service/cancelled").exists()


def test_a_detached_launch_can_be_cancelled(launcher):
    write("service/offline", "")
    folder = gridmark_json("launch", "s.toml", "--dir", "d", "--detach", *launcher)["folder"]
    assert gridmark_json("launch", "--cancel", folder) == {"summary": "1 cancelled"}
    assert Path("service/cancelled").exists()


def test_attaching_again_repeats_no_record_of_a_lost_job(launcher):
    write("service/lose", "1")
    gridmark("launch", "s.toml", "--retries", 0, "--dir", "d", "-o", "r.jsonl", *launcher, code=110)
    before = Path("r.jsonl").read_text()
    time.sleep(1)  # Timestamps count whole seconds.
    gridmark("launch", "--attach", "d", "-o", "r.jsonl", code=110)
    assert Path("r.jsonl").read_text() == before


def test_a_submission_goes_through(launcher):
    words = [TASK, TASK / "submission.py", "--gpu", "cpu", "--no-sandbox", *launcher]
    assert gridmark_json("submit", *words)["runs"]["test"]["run"]["passed"]


def test_the_folder_of_a_submission_that_was_not_judged_stays(launcher):
    write("service/lose", "1")
    words = [TASK, TASK / "submission.py", "--gpu", "cpu", "--no-sandbox", "--mode", "leaderboard"]
    result = gridmark_json("submit", *words, "--retries", 0, "--dir", "d", *launcher, code=2)
    assert "lost" in result["error"] and Path("d/launch.json").exists()


@pytest.mark.parametrize(
    ("on", "device", "expected"),
    [
        ("slurm", "h100", "--gres=gpu:1"),
        ("github", "h100", '["self-hosted","h100"]'),
        ("modal", "l4x4", "L4:4"),
    ],
)
def test_a_dry_run_prints_the_resources_and_writes_nothing(on, device, expected):
    assert (
        expected
        in gridmark("launch", "quick", "--on-device", device, "--on", on, "--dry-run").stdout
    )
    assert list(Path().iterdir()) == []
