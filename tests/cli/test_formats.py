"""Files that a release wrote stay readable. Never rewrite those in tests/formats: add a folder."""

import shutil
import sqlite3
from pathlib import Path

import pytest
from conftest import (
    ROOT,
    gridmark,
    gridmark_json,
    json_lines,
    records_in,
    runs_in,
    runs_of,
    write_records,
)

# The folders with a file of every format. test_history_upkeep.py opens those with only a history.
RELEASES = sorted(path.parent for path in (ROOT / "tests/formats").glob("*/records.jsonl"))


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda p: p.name)
def stored(request, own_host):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def test_a_suite_with_its_shapes_and_device_still_matches_its_lock():
    gridmark("check", "suite.toml", "--device-specs", "devices")
    listed = gridmark_json("list", "suite.toml", "--device-specs", "devices")["runs"]
    assert [r["id"] for r in listed] == [r["id"] for r in runs_in("records.jsonl")]


def test_records_lose_nothing():
    converted = gridmark("convert", "records.jsonl", "--to", "records").stdout
    assert json_lines(converted) == records_in("records.jsonl")


def test_a_bundle_opens():
    (run,) = runs_of("bundle", "--check-only")
    assert (run["status"], run["skip_reason"]) == ("skipped", "no_device")


def test_a_history_keeps_its_records_and_boards():
    database = sqlite3.connect("history.db")
    database.executescript(Path("history.sql").read_text())
    database.close()
    later = write_records(
        "later.jsonl", [r | {"commit": "later"} for r in records_in("records.jsonl")]
    )
    (case,) = gridmark_json("compare", "history.db", later)["cases"]
    assert case["ratio"] == pytest.approx(1)
    (board,) = gridmark_json("leaderboard", "history.db")["boards"]
    assert [entry["user"] for entry in board["entries"]] == ["first"]


def test_a_tuning_database_still_applies(monkeypatch):
    monkeypatch.setenv("GRIDMARK_GPU_NAME", "stored")
    words = ["shapes.csv", "--device", "a100", "--tuning", "tuning.json", "-o", "tuned"]
    assert "fma 32x32x16, 2 stages" in gridmark("compile", *words).stdout
