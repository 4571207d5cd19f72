import json
import shutil
import signal
import subprocess
import time
import tomllib
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    ROOT,
    SHARED,
    call,
    gridmark,
    gridmark_json,
    needs_shared,
    record,
    runs_in,
    runs_of,
    write,
    write_records,
)

SUITE = """
schema = 1
models.gemm = { op = "matmul", m = 200, n = 300, k = 700, dtype = "f32" }
compile.default.targets = ["cpu"]
benchmarks = [{ models = ["gemm"], compile = ["default"], devices = ["cpu"] }]
"""


def database(**gpus):
    return write("db.json", json.dumps({"schema_version": 1, "gpus": gpus}))


def entry(params, **config):
    return {"params": params, "config": config}


def lookup(gpu, params, **options):
    words = ["--benchmark", "matmul", "--params", json.dumps(params), "--format", "json"]
    return gridmark(
        "tuning", "lookup", "db.json", *(["--gpu", gpu] if gpu else []), *words, **options
    )


def config_of(gpu, params):
    return json.loads(lookup(gpu, params).stdout)["config"]


def trial(size, ns=2000, tile=64):
    fields = {
        "benchmark": "matmul",
        "params": json.dumps({"n": size}),
        "config": json.dumps({"tile": tile}),
    }
    return record(f"try {tile}", 0, ns, verified=True, trial=fields, time_ns={"median": ns})


def test_parameters_match_by_value_and_in_any_order():
    database(
        A={"matmul": [entry({"a": 1, "b": [1, 2]}, tile=1), entry({"a": 1, "b": [2, 1]}, tile=2)]}
    )
    assert config_of("A", {"b": [2, 1], "a": 1.0}) == {"tile": 2}
    assert "matmul" in lookup("A", {"a": 1}, code=2).stderr


def test_only_an_unknown_gpu_falls_back():
    database(b={"matmul": [entry({}, tile=1)]}, Z={"matmul": [entry({}, tile=2)]}, Empty={})
    result = lookup("Other", {})
    assert json.loads(result.stdout)["config"] == {"tile": 2}
    assert "Other" in result.stderr and "Z" in result.stderr
    assert "Empty" in lookup("Empty", {}, code=2).stderr


@pytest.mark.parametrize("variable", ["GRIDMARK_GPU_NAME", "CUDA_TILE_BENCHMARK_GPU_NAME"])
def test_a_variable_names_the_gpu(variable, monkeypatch):
    database(A={"matmul": [entry({}, tile=1)]}, B={"matmul": [entry({}, tile=2)]})
    monkeypatch.setenv(variable, " B ")
    assert config_of(None, {}) == {"tile": 2}
    monkeypatch.setenv(variable, " ")
    assert variable in lookup(None, {}, code=2).stderr


@pytest.mark.parametrize(
    "text", ["{", '{"gpus": {}}', '{"schema_version": 2, "gpus": {}}', '{"schema_version": 1}']
)
def test_a_bad_database_is_refused_and_kept(text):
    write("db.json", text)
    result = gridmark(
        "tuning", "add", "db.json", write_records("r.jsonl", [trial(1)]), "--gpu", "A", code=2
    )
    assert "db.json" in result.stderr
    assert Path("db.json").read_text() == text


@needs_shared
def test_saving_changes_only_the_new_entry():
    shutil.copyfile(SHARED / "data/tuning/benchmark_tuning.json", "db.json")
    before = Path("db.json").read_text()
    gridmark("tuning", "add", "db.json", write_records("r.jsonl", [trial(1)]), "--gpu", "Zé")
    after = json.loads(Path("db.json").read_text())
    assert Path("db.json").read_text() == json.dumps(after, indent=2, sort_keys=True) + "\n"
    assert after["gpus"].pop("Zé")["matmul"][0]["mean_us"] == 2.0
    assert json.dumps(after, indent=2, sort_keys=True) + "\n" == before


def test_concurrent_writers_lose_nothing():
    writers = []
    for writer in range(6):
        trials = write_records(f"{writer}.jsonl", [trial(10 * writer + i) for i in range(10)])
        command = [BUILD / "bin/gridmark", "tuning", "add", "db.json", trials, "--gpu", "A"]
        writers.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    assert [writer.wait() for writer in writers] == [0] * 6
    entries = json.loads(Path("db.json").read_text())["gpus"]["A"]["matmul"]
    assert sorted(e["params"]["n"] for e in entries) == list(range(60))


def test_the_fastest_checked_candidate_wins():
    wrong = trial(1, ns=10, tile=8) | {"verified": False, "status": "wrong_result", "error": "x"}
    trials = write_records(
        "r.jsonl", [trial(1, 3000, 16), trial(1, 1000, 32), wrong, trial(1, 2000, 64)]
    )
    gridmark("tuning", "add", "db.json", trials, "--gpu", "A")
    assert config_of("A", {"n": 1}) == {"tile": 32}


def test_a_tuned_schedule_is_used_under_a_new_id():
    suite = write("s.toml", SUITE)
    (search,) = gridmark_json("tune", suite, "--tuning", "db.json", "--candidates", 4)["searches"]
    assert search["tried"] > 1 and search["tuned_ns"] <= search["untuned_ns"]
    stored = json.loads(Path("db.json").read_text())
    (chosen,) = stored["gpus"][search["gpu"]]["matmul"]
    assert chosen["config"] == search["config"]

    (plain,) = runs_of(suite, "--check-only")
    chosen |= {"config": {"tile_k": 50}, "compiler": "another build"}
    write("db.json", json.dumps(stored))
    result = gridmark("run", suite, "--tuning", "db.json", "--check-only", "--format", "json")
    compiled, tuned = json.loads(result.stdout)["records"]
    assert "another compiler build" in result.stderr
    assert "x50" in json.dumps(compiled)
    assert tuned["verified"]
    assert tuned["id"] != plain["id"] and tuned["fingerprint"] != plain["fingerprint"]


def test_a_device_takes_the_entries_of_its_own_product():
    stored = ROOT / "tests/formats/1"
    entries = json.loads((stored / "tuning.json").read_text())["gpus"]["stored"]
    database(**{"NVIDIA GH200 480GB": {}, "NVIDIA H200": entries})
    words = [stored / "shapes.csv", "--target", "sm_80", "--device", "h200", "--tuning", "db.json"]
    result = gridmark("compile", *words, "-o", "bundle")
    assert "fma 32x32x16, 2 stages" in result.stdout and "warning" not in result.stderr


def test_a_search_can_be_split_between_two_hosts():
    words = [write("s.toml", SUITE), "--compile-only", "bundle", "--candidates", 3]
    assert gridmark_json("tune", *words)["bundle"] == "bundle"
    call(BUILD / "bin/gridmark-run", "bundle", "-o", "trials.jsonl")
    (search,) = gridmark_json("tuning", "add", "db.json", "trials.jsonl")["searches"]
    assert config_of(search["gpu"], search["params"]) == search["config"]


def test_the_budget_ends_a_search():
    gridmark(
        "tune", write("s.toml", SUITE), "--tuning", "db.json", "--budget", 0.001, "-o", "r.jsonl"
    )
    first, *others = runs_in("r.jsonl")
    assert first["status"] == "ok"
    assert {r["skip_reason"] for r in others} == {"budget"}


def test_an_interrupt_keeps_the_best_so_far():
    suite = write("s.toml", SUITE + "execution.default.min_time_s = 1\n")
    process = subprocess.Popen([BUILD / "bin/gridmark", "tune", suite, "--tuning", "db.json"])
    while process.poll() is None and not Path("db.json").exists():
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert process.wait() != 0
    (benchmarks,) = json.loads(Path("db.json").read_text())["gpus"].values()
    assert "tile_k" in benchmarks["matmul"][0]["config"]


def test_another_compilers_flags_are_searched():
    words = [write("s.toml", SUITE), "--compiler", "iree", "--tuning", "db.json"]
    (search,) = gridmark_json("tune", *words, "--axis=--iree-opt-level=O2", "--budget", 30)[
        "searches"
    ]
    assert search["tried"] == 2
    assert search["config"]["flags"] in ([], ["--iree-opt-level=O2"])


def test_a_dry_probe_says_that_nothing_was_measured():
    gridmark("probe", "--dry-run", "-o", "plan.json")
    plan = json.loads(Path("plan.json").read_text())
    assert (plan["schema_version"], plan["gpu_arch"], plan["attention_backend"]) == (
        "1",
        "gfx942",
        "ck",
    )
    assert "nothing was measured" in plan["notes"][0]


def test_probed_rates_serve_the_roofline():
    gridmark("probe", "-o", "plan.json", "--name", "here", "--python", "no-such-python")
    findings = tomllib.loads(Path("probed/here.toml").read_text())
    assert findings["memory_gb_per_s"] > 0 and findings["peak_tflops"]["f32"] > 0
    assert any(
        "no-such-python" in note for note in json.loads(Path("plan.json").read_text())["notes"]
    )
    (run,) = runs_of(write("s.toml", SUITE), "--device-specs", "probed", "--on-device", "here")
    assert run["roofline"]["share"] > 0
