import csv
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
    history_with_a_step,
    needs_shared,
    record,
    write,
    write_records,
)

CONSUMERS = ROOT / ".deps/consumers/bin"
NAME = '=gemm, "tensor<4xf32>"'


def convert(path, to, *flags):
    return gridmark("convert", path, "--to", to, *flags).stdout


def imported(path):
    return [json.loads(line) for line in convert(path, "records").splitlines()]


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
