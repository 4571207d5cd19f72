"""GitHub and Modal, with stand-ins for the services behind their real clients' interfaces."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest
import timed_compiler
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, write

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
        write("bin/gh", f'#!/bin/sh\nexec {sys.executable} {STAND_INS / "gh.py"} "$@"').chmod(0o755)
    else:
        write(
            "bin/python3",
            f'#!/bin/sh\ncase "$1" in *modal_client.py) '
            f'set -- {STAND_INS / "modal_service.py"} "$@";; '
            f'esac\nexec {sys.executable} "$@"',
        ).chmod(0o755)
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


def test_the_workflows_pass_actionlint():
    actionlint = ROOT / ".deps/conda/bin/actionlint"
    if not actionlint.exists():
        pytest.skip("needs actionlint")
    assert call(actionlint, *EXAMPLES.glob("*.yml")).stdout == ""


def test_the_reusable_workflows_steps_close_the_loop(monkeypatch):
    import yaml

    jobs = yaml.safe_load((EXAMPLES / "gridmark.yml").read_text())["jobs"]
    steps = {s["name"]: s["run"] for job in jobs.values() for s in job["steps"] if "run" in s}
    write("suite.toml", SUITE.replace("devices =", 'presets = ["p"], devices ='))
    call("git", "init", "-q")
    call(
        "git",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@localhost",
        "commit",
        "-qm",
        "c",
        "--allow-empty",
    )
    variables = {
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}", "SUITE": "suite.toml", "PRESET": "p",
        "SHARDS": "1", "DEVICE": "cpu", "SHARD": "0/1", "NAME": "cpu-0", "GITHUB_OUTPUT": "output",
        "GITHUB_STEP_SUMMARY": "summary", "GITHUB_SERVER_URL": "https://example.org",
        "GITHUB_REPOSITORY": "a/b",
        "GRIDMARK_COMMIT": call("git", "rev-parse", "HEAD").stdout.strip(),
    }  # fmt: skip
    for name in (
        "Plan and compile",
        "Measure",
        "Compare with main",
        "Extend the history",
        "Compare with main",
    ):
        call("bash", "-e", "-c", steps[name], env=os.environ | variables)
    matrix, *results = Path("output").read_text().splitlines()
    assert json.loads(matrix.removeprefix("matrix="))["include"][0]["name"] == "cpu-0"
    assert results == ["status=0"] * 2 and Path("dashboard/index.html").exists()
