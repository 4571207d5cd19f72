import csv
import hashlib
import io
import json
import os
import sqlite3
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    ROOT,
    SHARED,
    call,
    gridmark,
    gridmark_json,
    history_with_a_step,
    json_lines,
    needs_shared,
    record,
    write,
    write_records,
)

CONSUMERS = ROOT / ".deps/consumers/bin"
NAME = '=gemm, "tensor<4xf32>"'


def convert(path, to, *flags):
    return gridmark("convert", path, "--to", to, *flags).stdout


def write_json(path, value):
    return write(path, json.dumps(value))


def imported(path):
    return json_lines(convert(path, "records"))


@pytest.fixture
def records():
    return write_records("r.jsonl", [record(NAME, 1, 1100)])


def test_trackers_get_nanoseconds(records):
    assert json.loads(convert(records, "bencher"))[NAME]["latency"]["value"] == 1100
    (entry,) = json.loads(convert(records, "github-action"))
    assert (entry["name"], entry["unit"], entry["value"]) == (NAME, "ns", 1100)
    assert (
        json.loads(convert(records, "iree"))["benchmarks"][0]["metrics"]["real_time"]["median"]
        == 1100
    )


def test_a_name_stays_text_in_a_spreadsheet(records):
    (row,) = csv.DictReader(io.StringIO(convert(records, "csv")))
    assert (row["name"], row["median_ns"]) == ("'" + NAME, "1100")


def test_the_output_goes_through_a_link_or_a_pipe(records):
    expected = convert(records, "csv")
    Path("link").symlink_to(write("target", "old"))
    convert(records, "csv", "-o", "link")
    assert Path("link").is_symlink() and Path("target").read_text() == expected
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        convert(records, "csv", "-o", "pipe")
        assert pipe.read() == expected


def test_utf16_records_come_through_a_pipe(records):
    script = 'iconv -t UTF-16 "$1" | "$0" convert /dev/stdin --to records'
    output = call("sh", "-c", script, BUILD / "bin/gridmark", records).stdout
    assert output == convert(records, "records")


def test_google_benchmark_json_comes_back(records):
    (back,) = imported(write("g.json", convert(records, "gbench")))
    assert (back["name"], back["samples_ns"][0]) == (NAME, 1100)


def test_import_takes_nan_and_units():
    entry = '{"name": "f", "iterations": 9, "real_time": 1.1, "cpu_time": NaN, "time_unit": "us"}'
    (result,) = imported(write("g.json", f'{{"context": {{}}, "benchmarks": [{entry}]}}'))
    assert result["samples_ns"] == [pytest.approx(1100)]


@needs_shared
def test_reads_real_files_of_other_tools():
    folder = SHARED / "data/results"
    for path in folder.glob("*.json"):
        assert any(
            result.get("samples_ns") or result.get("time_ns") for result in imported(path)
        ), path
    result = gridmark(
        "compare",
        folder / "nvbench_ref.json",
        folder / "nvbench_cmp.json",
        "--format",
        "json",
        code=None,
    )
    assert result.returncode in (0, 1) and json.loads(result.stdout)["cases"]


def test_lnt_imports_it(records):
    report = write("lnt.json", convert(records, "lnt", "--order", "7"))
    call(CONSUMERS / "lnt", "create", "instance")
    call(CONSUMERS / "lnt", "import", "instance", report)
    database = sqlite3.connect(next(Path("instance").rglob("lnt.db")))
    assert database.execute('SELECT "Name" FROM "NT_Test"').fetchall() == [(NAME,)]
    assert database.execute('SELECT max(execution_time) FROM "NT_Sample"').fetchone()[
        0
    ] == pytest.approx(1.1e-6)


def test_otava_finds_the_step_in_it():
    table = write("a.csv", convert(write_records("r.jsonl", history_with_a_step(["a"], [])), "csv"))
    test = {
        "type": "csv",
        "file": str(table),
        "time_column": "timestamp",
        "metrics": ["median_ns"],
        "attributes": ["commit"],
    }
    write(
        "otava.yaml",
        "tests:\n  a:\n" + "".join(f"    {k}: {json.dumps(v)}\n" for k, v in test.items()),
    )
    found = call(
        CONSUMERS / "otava",
        "analyze",
        "--config-file",
        "otava.yaml",
        "--since",
        "2025-12-01",
        "--output",
        "json",
        "a",
    )
    assert "c40" in [change["attributes"]["commit"] for change in json.loads(found.stdout)["a"]]


def verdicts(base, new):
    cases = gridmark_json(
        "compare", write_json("a.json", base), write_json("b.json", new), code=None
    )
    return {case["name"]: case["verdict"] for case in cases["cases"]}


def medians(path):
    return {result["name"]: result["time_ns"]["median"] for result in imported(path)}


def gbench(*rows):
    return {"context": {}, "benchmarks": [{"run_name": row["name"]} | row for row in rows]}


def gbench_aggregates(name, us, deviation, spread="stddev"):
    values = {"mean": us, "median": us, spread: deviation * (us if spread == "stddev" else 1)}
    common = {"name": name, "run_type": "aggregate", "repetitions": 10, "time_unit": "us"}
    return [common | {"aggregate_name": key, "real_time": value} for key, value in values.items()]


def nvbench(*states):
    """A state is a benchmark's name, its card, its time in µs and its relative deviation."""

    def state(card, us, deviation):
        values = {
            "time/gpu/mean": us / 1e6,
            "time/gpu/stdev/relative": deviation,
            "sample_size": 10,
        }
        summaries = [
            {"tag": f"nv/cold/{tag}", "data": [{"name": "value", "value": str(value)}]}
            for tag, value in values.items()
        ]
        return {"name": f"Device={card}", "device": card, "summaries": summaries}

    return {
        "devices": [{"id": card, "name": "L4"} for card in (0, 1)],
        "benchmarks": [{"name": name, "states": [state(*rest)]} for name, *rest in states],
    }


def pytest_benchmark(*stats):
    return {
        "machine_info": {"node": "ci-7", "cpu": {"brand_raw": "Xeon"}},
        "commit_info": {"id": "abc123", "dirty": False},
        "benchmarks": [{"name": "f", "fullname": name, "stats": values} for name, values in stats],
        "datetime": "2026-03-01T10:00:00.5+01:00",
    }


def pytorch(metric, values, suite="TorchInductor", backend=None, **settings):
    return {
        "benchmark": {"name": suite, "extra_info": {"device": "cuda"} | settings},
        "model": {"name": "bert", "backend": backend},
        "metric": {"name": metric, "benchmark_values": values},
    }


def summaries_of_every_tool(us, deviation):
    stats = {"median": us / 1e6, "stddev": deviation * us / 1e6, "rounds": 10}
    return [
        gbench(*gbench_aggregates("f", us, deviation)),
        gbench(*gbench_aggregates("f", us, deviation, "cv")),
        nvbench(("f", 0, us, deviation)),
        pytest_benchmark(("f", stats)),
    ]


@pytest.mark.parametrize(("deviation", "verdict"), [(0.25, "unsure"), (0.002, "regressed")])
def test_a_reported_deviation_counts(deviation, verdict):
    sides = [summaries_of_every_tool(us, deviation) for us in (100, 110)]
    for base, new in zip(*sides, strict=True):
        assert list(verdicts(base, new).values()) == [verdict]


@pytest.mark.parametrize("indexed", [True, False])
def test_google_benchmarks_of_one_name_stay_apart(indexed):
    rows = [
        {"name": "f", "repetitions": 2, "repetition_index": i, "real_time": ns + 2 * i}
        | ({"family_index": family} if indexed else {})
        for family, ns in enumerate([9000, 50])
        for i in range(2)
    ]
    # Random interleaving writes them in any order.
    path = write_json("g.json", gbench(*(rows[2:] + rows[:2] if indexed else rows)))
    assert medians(path) == {"f": 9001, "f #2": 51}
    (alone,) = imported(write_json("one.json", gbench(*rows[:2])))
    assert alone in imported(path)
    assert alone["id"] == hashlib.sha256(b"google-benchmark\nf\n").hexdigest()


def test_other_tools_benchmarks_of_one_name_stay_apart():
    report = nvbench(("f", 0, 1, 0), ("f", 1, 2, 0), ("f", 0, 3, 0))
    assert medians(write_json("n.json", report)) == pytest.approx(
        {"f @ L4": 1000, "f @ L4 #2": 2000, "f #2 @ L4": 3000}
    )
    report = pytest_benchmark(("a::f", {"mean": 1}), ("b::f", {"mean": 2}), ("a::f", {"mean": 3}))
    assert medians(write_json("p.json", report)) == {"a::f": 1e9, "b::f": 2e9, "a::f #2": 3e9}


def test_pytest_benchmark_gives_samples_commit_and_machine():
    report = pytest_benchmark(("f", {"median": 2e-6, "data": [1e-6, 2e-6, 4e-6]}))
    (result,) = imported(write("p.json", json.dumps(report, sort_keys=True, indent=4)))
    assert result["samples_ns"] == [1000, 2000, 4000]
    assert (result["commit"], result["timestamp"]) == ("abc123", "2026-03-01T09:00:00Z")
    assert result["device"] == {"name": "host", "product": "Xeon"}


def test_only_pytorchs_times_are_read_each_in_its_unit():
    times = {
        "abs_latency": 2e6, "compilation_latency": 2e9, "avg_inference_latency(ms)": 2e6,
        "median_ttft_ms": 2e6, "time_s(avg)": 2e9, "Latency (µs)": 2e3, "ms/token": 2e6,
        "Cold compile time (s)": 2e9, "gpuTimeNs": 2, "duration_microseconds": 2e3,
    }  # fmt: skip
    others = [
        "speedup", "tok/s", "img_s(avg)", "token_per_sec", "tokens/ms", "latency_compile_speedup",
        "compile_time_instruction_count", "std_ttft_ms", "mem/s", "peak_mem(mb)", "tflops",
        "latency",
    ]  # fmt: skip
    path = write_records("t.json", [pytorch(name, [2]) for name in [*times, *others]])
    assert medians(path) == {f"bert {name} @ cuda": ns for name, ns in times.items()}
    warnings = gridmark("convert", path, "--to", "csv").stderr
    assert "not a time: compile_time_instruction_count" in warnings
    assert "no unit: latency;" in warnings


def test_pytorchs_latency_is_in_the_unit_of_its_producer():
    suites = ["vLLM benchmark", "a", "b", "c", "d", "PyTorch operator microbenchmark"]
    entries = [pytorch("latency", [2], suite) for suite in suites]
    entries[1]["model"]["type"] = "tritonbench-oss"
    entries[2]["metric"]["unit"] = "us"
    entries[3]["metric"]["extra_info"] = {"unit": "ns"}
    entries[4]["metric"]["extra_info"] = {"unit": "tokens/s"}
    results = imported(write_json("t.json", entries))
    assert [result["samples_ns"] for result in results] == [[2e9], [2e6], [2e3], [2], [2e3]]


def test_pytorchs_settings_keep_cases_apart_and_their_ids_steady():
    def entries(version, slow):
        common = {"torch": version, "batch_size": 8 if version == "2.8" else 8.0}
        return [
            pytorch("time_ms", [slow], heads=16, output=f"{version}a.csv", **common),
            pytorch("time_ms", [1], heads=32, output=f"{version}b.csv", **common),
            pytorch("time_ms", [1], backend="eager", **common),
            pytorch("time_ms", [1, slow]) | {"shape": ["(1, 2)", "(3, 4)"]},
        ]

    assert verdicts(entries("2.8", 5), entries("2.9", 10)[::-1]) == {
        "bert batch_size=8 heads=16 time_ms @ cuda": "regressed",
        "bert batch_size=8 heads=32 time_ms @ cuda": "same",
        "bert batch_size=8 time_ms by eager @ cuda": "same",
        "bert shape=(1, 2) time_ms @ cuda": "same",
        "bert shape=(3, 4) time_ms @ cuda": "regressed",
    }


def test_an_export_of_pytorchs_database_is_a_history():
    runners = [{"name": "cuda", "type": "NVIDIA H100"}]
    rows = [
        pytorch("time_ms", [1], args='{"input_len": 32}')
        | {"head_sha": sha, "timestamp": time, "runners": runners}
        for sha, time in [("a", "1772359200"), ("b", 1772359260000)]
    ]
    first, second = imported(write_records("t.json", [rows[0], [rows[1]]]))
    assert (
        first["id"] == second["id"] and first["name"] == "bert input_len=32 time_ms @ NVIDIA H100"
    )
    assert (first["commit"], first["timestamp"]) == ("a", "2026-03-01T10:00:00Z")
    assert (second["commit"], second["timestamp"]) == ("b", "2026-03-01T10:01:00Z")


@pytest.mark.parametrize(
    ("file", "text", "advice"),
    [
        ("g.csv", "name,iterations,real_time,cpu_time\nf,9,1,1\n", "--benchmark_out_format=json"),
        ("g", "Running ./f\nname,iterations,real_time,cpu_time\n", "--benchmark_out_format=json"),
        ("g.txt", "----\nBenchmark   Time   CPU   Iterations\n", "--benchmark_out_format=json"),
        ("s.csv", "commit,value\na,1\n", "`gridmark history changes` reads"),
        ("n.json", '{"devices": [], "benchmarks": [{"states": {"a": {}}}]}', "a newer nvbench"),
    ],
)
def test_a_tools_other_format_is_refused_with_advice(file, text, advice):
    assert advice in gridmark("compare", write(file, text), file, code=2).stderr


def test_a_bad_pytorch_line_is_named():
    good = json.dumps(pytorch("time_ms", [1])) + "\n"
    for bad, cause in [(good.replace("[1]", '["1,5"]'), "not a number"), (good[9:], "parse error")]:
        error = gridmark("convert", write("t.json", good + bad), "--to", "csv", code=None).stderr
        assert "t.json" in error and "line 2" in error and cause in error


def test_pytorch_json_comes_back():
    interval = {"median": 70, "ci_low": 50, "ci_high": 90}
    path = write_records(
        "r.jsonl",
        [
            record(
                "gemm sm_80/split by triton cold @ h100", 1, 0, samples_ns=[1.25, *range(2, 300)]
            ),
            record(NAME, 1, 0, samples_ns=[70], time_ns=interval),
            record("bad", 1, 0, samples_ns=[], status="wrong_result", error="NaN"),
        ],
    )
    entries = json.loads(convert(path, "pytorch"))
    assert entries[0]["model"]["name"] == "gemm cold"
    assert entries[0]["model"]["backend"] == "triton sm_80/split"
    assert (entries[1]["head_sha"], entries[1]["timestamp"]) == ("c1", 1767229200)
    assert [entry["metric"]["name"] for entry in entries][1:] == ["latency(ns)", "FAILURE_REPORT"]
    back = imported(write_json("t.json", entries))
    assert back[0].pop("time_ns")["median"] == 150
    assert back == imported(path)
