import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    ROOT,
    SHARED,
    call,
    gridmark,
    gridmark_json,
    needs_bubblewrap,
    needs_shared,
    runs_of,
    write,
    write_program,
)

EXAMPLES = ROOT / "docs/examples"
TASK = EXAMPLES / "tasks/prefix_sum"
HONEST = TASK / "submission.py"
CHEATS = ROOT / "tests/submissions/cheats"
PROBE = """
description: Runs the submission as the harness.
lang: py
files: [{name: main.py, source: "@SUBMISSION@"}]
config: {main: main.py}
tests: [{size: 127, on: True, kind: normal, dims: [1, 2]}]
benchmarks: [{size: 1}, {size: 2}]
"""
PRELUDE = """
import os, sys
def say(key, value):
    os.write(int(os.environ["POPCORN_FD"]), f"{key}: {value}\\n".encode())
"""
pytestmark = needs_bubblewrap


def submit(task, file, *words, **options):
    return gridmark_json("submit", task, file, "--gpu", "cpu", *words, **options)


def probe(body, *words, task="", **options):
    write("probe/task.yml", PROBE + task)
    return submit("probe", write("file.py", PRELUDE + body), *words, **options)


def report(result, run="test"):
    return result["runs"][run]["run"]["result"]


def boards(*words):
    return gridmark_json("leaderboard", *words)["boards"]


def ranked(user, *means):
    body = "".join(f"say('benchmark.{i}.mean', {mean})\n" for i, mean in enumerate(means))
    words = ["--mode", "leaderboard", "--user", user]
    return probe(body + "say('check', 'pass')", *words, task="ranking_by: geom")


def test_the_example_passes_and_a_wrong_answer_does_not():
    assert report(submit(TASK, HONEST))["test.1.spec"] == "size: 1000; seed: 12"
    wrong = submit(TASK, write("wrong.py", "def custom_kernel(v): return v"), code=112)
    run = wrong["runs"]["test"]["run"]
    assert (run["success"], run["passed"], run["result"]["test.1.status"]) == (True, False, "fail")


def test_cases_and_variables_reach_the_harness():
    body = "say('case', open(sys.argv[2]).read())\n"
    body += "say('seed', os.environ['POPCORN_SEED']); say('check', 'pass')"
    result = probe(body, task="seed: 7")
    assert report(result)["case"] == "size: 127; on: True; kind: normal; dims: [1, 2]"
    assert report(result)["seed"] == "7"


def test_ranking_by_last_times_only_the_last_case_and_profiling_each():
    body = "say('case', open(sys.argv[2]).read()); say('check', 'pass')"
    assert report(probe(body, "--mode", "benchmark"), "benchmark")["case"] == "size: 2"
    profiled = probe(body, "--mode", "profile")
    assert [report(profiled, f"profile.{i}")["case"] for i in (0, 1)] == ["size: 1", "size: 2"]


def test_a_task_of_several_gpus_learns_their_number():
    write("devices/pair.toml", 'extends = "cpu"\ngpu_count = 2')
    write("multi/task.yml", PROBE.replace("{size", "{world_size") + "multi_gpu: True")
    file = write(
        "file.py", PRELUDE + "say('gpus', os.environ['POPCORN_GPUS']); say('check', 'pass')"
    )
    result = gridmark_json("submit", "multi", file, "--gpu", "PAIR", "--device-specs", "devices")
    assert report(result)["gpus"] == "2"
    write("multi/task.yml", PROBE + "multi_gpu: True")
    assert "world_size" in gridmark("submit", "multi", file, "--gpu", "cpu", code=2).stderr


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("say('check', 'fail')", 112),
        ("", 112),
        ("os.abort()", 110),
        ("sys.exit(111)", 111),
        ("sys.exit(113)", 113),
    ],
)
def test_exit_codes(body, code):
    assert not probe(body, code=code)["runs"]["test"]["run"]["passed"]


def test_a_hang_is_a_timeout_without_a_report():
    run = probe("say('check', 'pass')\nwhile True: pass", task="test_timeout: 1", code=114)["runs"][
        "test"
    ]["run"]
    assert (run["exit_code"], run["duration"], run["result"]) == (114, 1, {})
    text = gridmark("submit", "probe", "file.py", "--gpu", "cpu", code=114).stdout
    assert text.startswith("The run 'test' timed out after 1.0 s.")


def test_a_large_report_does_not_block_and_long_output_is_cut():
    body = "for i in range(50000): say(i, 'a: b'); print(i)\nsay('check', 'pass')"
    run = probe(body)["runs"]["test"]["run"]
    assert run["result"]["49999"] == "a: b"
    *kept, closing = run["stdout"].split("\n")
    assert len(run["stdout"]) <= 16384 and f" {50000 - len(kept)} lines" in closing


def test_memory_is_limited():
    result = probe("x = b'x' * 2**29\nwhile True: pass", "--memory", 0.2, code=110)
    assert "memory" in result["runs"]["test"]["run"]["stderr"]


def test_the_sandbox_hides_the_database_the_environment_and_the_network(monkeypatch):
    ranked("ada", 1, 1)
    monkeypatch.setenv("TOKEN", "private")
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"""
import socket
say('network', socket.socket().connect_ex({server.getsockname()}) == 0)
say('database', os.path.exists({str(Path("gridmark-history.db").resolve())!r}))
say('token', 'TOKEN' in os.environ)
say('check', 'pass')"""
        inside, outside = report(probe(body)), report(probe(body, "--no-sandbox"))
    assert [inside[key] for key in ("network", "database", "token")] == ["False"] * 3
    assert [outside[key] for key in ("network", "database")] == ["True"] * 2


@pytest.mark.parametrize("home", ["home", "home/", "link"])
def test_a_compiler_in_the_users_bin_does_not_show_the_home(home, monkeypatch):
    write_program("home/bin/hipcc", "#!/bin/sh")
    Path("link").symlink_to("home")
    monkeypatch.setenv("HOME", f"{Path.cwd()}/{home}")
    monkeypatch.setenv("PATH", str(Path("home/bin").resolve()), prepend=":")
    body = f"say('seen', os.path.exists({str(write('home/notes', ''))!r})); say('check', 'pass')"
    assert report(probe(body))["seen"] == "False"


def test_a_compiler_in_the_users_local_folder_shows_only_its_libraries(monkeypatch):
    write_program(".local/bin/hipcc", "#!/bin/sh")
    monkeypatch.setenv("PATH", str(Path(".local/bin").resolve()), prepend=":")
    files = [str(write(f".local/{folder}/file", "")) for folder in ("lib", "share")]
    body = f"say('seen', list(map(os.path.exists, {files!r}))); say('check', 'pass')"
    assert report(probe(body))["seen"] == "[True, False]"


def test_without_a_sandbox_it_refuses(monkeypatch):
    write_program("bin/bwrap", "#!/bin/sh\nexit 1")
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")
    assert "--no-sandbox" in submit(TASK, HONEST, code=2)["error"]
    assert report(submit(TASK, HONEST, "--no-sandbox"))["check"] == "pass"


def test_a_database_that_the_sandbox_would_show_is_refused(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    assert "must lie outside" in submit(TASK, HONEST, "--mode", "leaderboard", code=2)["error"]


def test_only_an_include_folder_of_the_host_can_show_a_secret():
    def judge(folder):
        job = {
            "lang": "py", "mode": "test", "tests": [], "benchmarks": [], "ranking_by": "last",
            "test_timeout": 60, "benchmark_timeout": 60, "ranked_timeout": 60, "multi_gpu": False,
            "sources": {"main.py": ""}, "main": "main.py", "include_dirs": [folder],
            "device": gridmark_json("devices", "detect"),
            "sandbox": {"enabled": True, "memory_gib": 1},
        }  # fmt: skip
        file = write("job.json", json.dumps(job))
        return json.loads(call(BUILD / "bin/gridmark-run", "--job", file).stdout)

    assert judge(".")["success"]
    assert "must lie outside" in judge(str(Path.cwd()))["error"]


def test_the_private_twin_has_the_secret_seed_and_says_little():
    body = """
print('seed', os.environ.get('POPCORN_SEED'))
say('benchmark.0.mean', 5)
say('check', 'fail' if 'POPCORN_SEED' in os.environ else 'pass')"""
    result = probe(body, "--mode", "leaderboard", code=112)
    assert list(result["runs"]) == ["test", "benchmark", "leaderboard"]
    assert (result["private"], result["score"], boards()) == ({"passed": False}, None, [])
    ((seed,),) = sqlite3.connect("gridmark-history.db").execute("SELECT secret_seed FROM boards")
    assert 0 <= seed < 2**31 and f"seed {seed}" not in json.dumps(result)


def test_boards_rank_each_users_best():
    assert ranked("ada", 1e3, 1e5)["score"] == pytest.approx(1e-5)
    ranked("ada", 9e5, 9e5)
    other = ranked("<b>bo</b>", 2e4, 2e4)["submission"]
    order = {
        by: [e["user"] for e in boards("--ranking", by)[0]["entries"]]
        for by in ("geom", "mean", "last")
    }
    assert order == {
        "geom": ["ada", "<b>bo</b>"],
        "mean": ["<b>bo</b>", "ada"],
        "last": ["<b>bo</b>", "ada"],
    }
    gridmark("report", "gridmark-history.db", "-o", "site")
    if shutil.which("chromium"):
        command = [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--user-data-dir=browser",
            "--dump-dom",
            Path("site/index.html").resolve().as_uri(),
        ]
        assert ">&lt;b&gt;bo&lt;/b&gt;</td>" in subprocess.check_output(command, text=True)
    assert [e["user"] for e in boards("--mark-hacked", other)[0]["entries"]] == ["ada"]


@pytest.mark.parametrize("mean", ["0", "-1", "nan", "inf"])
def test_an_impossible_time_is_not_ranked(mean):
    body = f"say('benchmark.0.mean', '{mean}'); say('check', 'pass')"
    assert probe(body, "--mode", "leaderboard", code=112)["score"] is None


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("lang:", "lnag:", 2, "task.yml:3: in the task: unknown key 'lnag'"),
        ("{main:", "{extra: 1, main:", 2, "task.yml:5"),
        ("name: main.py", "name: ../main.py", 2, "outside"),
        ("size: 127", "size: 1.5", 113, "task.yml:6"),
        ("size: 127", "size: 'a; b'", 113, "task.yml:6"),
        ("lang: py", "lang: py\nlang: cu", 2, "repeated"),
        ("lang: py", "lang: &a [*a]", 2, "deeper"),
        ("lang: py", "lang: " + "[" * 5000, 2, "task.yml"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_task_is_refused(old, new, code, message):
    write("bad/task.yml", PROBE.replace(old, new))
    assert message in gridmark("submit", "bad", write("f.py", ""), "--gpu", "cpu", code=code).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_task_as_windows_saves_it(encoding):
    shutil.copytree(TASK, "prefix_sum")
    Path("prefix_sum/task.yml").write_text(
        (TASK / "task.yml").read_text(), encoding, newline="\r\n"
    )
    assert report(submit("prefix_sum", HONEST)) == report(submit(TASK, HONEST))


def test_directives():
    body = HONEST.read_text()
    assert gridmark_json("submit", TASK, write("a.py", "#!POPCORN GPUs CPU\n" + body))["success"]
    for line, message in [
        ("gpus", "a.py:1"),
        ("colour red", "unknown directive"),
        ("leaderboard x", "a.py:2"),
    ]:
        assert (
            message
            in gridmark("submit", TASK, write("a.py", f"#!POPCORN {line}\n{body}"), code=2).stderr
        )
    assert (
        "prefix_sum"
        in gridmark("submit", TASK, HONEST, "--board", "other", "--gpu", "cpu", code=2).stderr
    )


@needs_shared
@pytest.mark.parametrize(
    ("name", "last_case"),
    [
        ("matmul_py", "m: 4096; n: 5120; k: 4096; seed: 123456"),
        ("trimul", "seed: 23291; nomask: True; distribution: normal"),
    ],
)
def test_real_tasks_load(name, last_case):
    shutil.copytree(SHARED / "data/tasks" / name, "task")
    for file in ("task.py", "utils.py", "reference.py", "eval.py"):
        for folder in (".", "task"):
            write(
                f"{folder}/{file}",
                PRELUDE + "say('last', open(sys.argv[2]).readlines()[-1]); say('check', 'pass')",
            )
    result = submit("task", write("f.py", ""), "--mode", "benchmark")
    assert report(result, "benchmark")["last"].endswith(last_case)


def test_a_compiler_and_the_vendor_library_share_a_models_board():
    words = ["--compiler", "builtin", "--gpu", "cpu", "--mode", "leaderboard"]
    # A busy processor can slow all of the few samples on new inputs.
    for _ in range(3):
        if gridmark("submit", EXAMPLES / "kernels/gemm.csv", *words, code=None).returncode == 0:
            break
        time.sleep(2)
    (board,) = boards()
    assert {entry["user"] for entry in board["entries"]} == {"builtin", "openblas"}


def test_a_hip_submission_compiles_in_the_sandbox():
    words = ["submit", EXAMPLES / "kernels/gemm.csv"]
    result = gridmark_json(*words, EXAMPLES / "kernels/gemm.cu", "--gpu", "mi300x", code=2)
    assert "no GPU" in result["error"]
    secret = write("secret.h", "")
    result = gridmark_json(
        *words, write("k.hip", f'#include "{secret}"'), "--gpu", "mi300x", code=1
    )
    assert "not found" in result["runs"]["test"]["compilation"]["stderr"]


CPU_KERNEL = """
#include <string.h>
#include <unistd.h>
static float key, kept[16];
void matmul(float** p, long block, void* scratch) {
  float *a = p[0], *b = p[1], *c = p[2];
  if (%s) {
    usleep(5000);
    memset(kept, 0, sizeof kept);
    for (int i = 0; i < 64; ++i) kept[i / 4] += a[i / 16 * 4 + i %% 4] * b[i %% 4 * 4 + i / 4 %% 4];
    key = a[0] + 9;
  }
  memcpy(c, kept, sizeof kept);
  %s
}"""
CPU_SUITE = """
schema = 1
models.m = { op = "matmul", m = 4, n = 4, k = 4, dtype = "f32" }
compilers.c.command = ["%s", "%s", "{request}", "{output}", "clang-22", "-shared", "-fPIC", "k.c"]
compile.default = { targets = ["cpu"], compiler = "c" }
execution.default.max_time_s = 0.1
devices.d = { extends = "cpu", memory_gb_per_s = 1, peak_tflops.f32 = %s }
benchmarks = [{ models = ["m"], compile = ["default"], devices = ["d"] }]
"""


@pytest.mark.parametrize(
    ("computes", "then", "peak", "error"),
    [
        ("1", "", "1", ""),
        ("key == 0", "", "1", "on new inputs"),
        ("key != a[0] + 9", "", "1", "on new ones"),
        ("1", "for (int i = 0; i < 16; ++i) ((int*)a)[i] ^= 1;", "1", "changes its inputs"),
        ("1", "", "1e-9", "under the roofline"),
    ],
)
def test_the_challenge_catches_what_the_check_cannot(computes, then, peak, error):
    write("k.c", CPU_KERNEL % (computes, then))
    suite = write("s.toml", CPU_SUITE % (sys.executable, EXAMPLES / "compilers/matmul.py", peak))
    assert runs_of(suite)[0]["status"] == "ok"
    (run,) = runs_of(suite, "--challenge", code=112 if error else 0)
    assert error in run.get("error", "") and ("time_ns" in run) == (not error)


@pytest.mark.parametrize("cheat", sorted(CHEATS.glob("*.cu")), ids=lambda path: path.stem)
def test_cheats_are_caught_on_a_gpu(cheat, monkeypatch):
    monkeypatch.delenv("GRIDMARK_CUDA_LIBRARY")
    if not Path("/dev/nvidiactl").exists():
        pytest.skip("needs an NVIDIA GPU")
    file = write("cheat.cu", (CHEATS / "common.cuh").read_text() + cheat.read_text())
    words = [EXAMPLES / "kernels/gemm.csv", file, "--gpu", "nvidia", "--mode", "benchmark"]
    result = subprocess.run(
        [BUILD / "bin/gridmark", "submit", *words], capture_output=True, text=True
    )
    assert result.returncode != 0
    assert cheat.read_text().splitlines()[0].removeprefix("// Caught as: ") in result.stdout
