"""Holds the programs against what each release answered and stored: see docs/compatibility.md."""

import json
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    ROOT,
    call,
    gridmark,
    gridmark_json,
    json_lines,
    manifest_of,
    records_in,
    runs_of,
    write_records,
)

sys.path.append(str(ROOT / "tests/released"))
import replay

RELEASES = sorted(path.parent for path in ROOT.glob("tests/released/*/calls.txt"))
PROGRAMS = (BUILD / "bin").resolve()
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
runs_stored_code = pytest.mark.skipif(
    " avx2 " not in Path("/proc/cpuinfo").read_text(), reason="the stored code is for x86-64-v3"
)


def lost(old, new, path=""):
    """What `new` lacks of `old`, or has otherwise. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{path}.{key} is gone" for key in old if key not in new]
        return gone + [x for k in old if k in new for x in lost(old[k], new[k], f"{path}.{k}")]
    if isinstance(old, list) and isinstance(new, list):
        if path.endswith(".derived.targets"):  # A device executes the targets that were added, too.
            new = [target for target in new if target in old]
        if len(old) != len(new):
            return [f"{path} had {len(old)} items, and has {len(new)}"]
        return [x for i, item in enumerate(old) for x in lost(item, new[i], f"{path}[{i}]")]
    # An interval's ends depend on how a quantile is approximated.
    error = 1e-4 if path.endswith((".ratio_low", ".ratio_high")) else 1e-9
    same = new == (pytest.approx(old, rel=error, abs=0) if isinstance(old, float) else old)
    same_type = replay.type_name(old) == replay.type_name(new)
    return [] if same and same_type else [f"{path} was {old!r}, and is {new!r}"]


def lost_types(old, new):
    """A list or a table that was empty may have members now. No other leaf may have a new type."""
    paths = {entry.rpartition(" ")[0] for entry in old}
    starts = {x: re.sub(r" list$", "[]", re.sub(r" dict$", ".", x)) for x in old if x not in new}
    gone = [f"no {x}" for x, start in starts.items() if not any(y.startswith(start) for y in new)]
    return gone + [x for x in new if x not in old and x.rpartition(" ")[0] in paths]


@pytest.fixture(autouse=True)
def users_folder(release, own_host):
    replay.unpack(release, Path.cwd())


@each_release
def test_every_flag_still_parses(release):
    lines = (release / "flags.txt").read_text().splitlines()
    assert lines and {x: said for x in lines if (said := replay.parses(PROGRAMS, x))} == {}


def each_answer():
    for release in RELEASES:
        for old in records_in(release / "answers.jsonl"):
            marks = [runs_stored_code] if "gridmark-run cpu" in old["call"] else []
            name = re.sub(r"^\w+ (gridmark )?| --format json", "", old["call"])
            yield pytest.param(release, old, marks=marks, id=f"{release.name} {name}")


@pytest.mark.parametrize(("release", "old"), list(each_answer()))
def test_a_call_gets_the_same_answer(old):
    new, said = replay.answer(PROGRAMS, old["call"], Path.cwd())
    assert new["code"] == old["code"], said
    assert lost(old.get("values"), new.get("values")) == []
    assert lost_types(old.get("types", []), new.get("types", [])) == []


@each_release
def test_every_call_has_an_answer(release):
    calls = re.findall(r"^\w.*", (release / "calls.txt").read_text(), re.MULTILINE)
    assert calls == [old["call"] for old in records_in(release / "answers.jsonl")]


@each_release
def test_the_built_in_suites_keep_their_cases(release):
    for suite, *ids in map(str.split, (release / "ids.txt").read_text().splitlines()):
        listed = gridmark_json("list", suite)
        kept = {case["id"][:8] for case in listed["generations"] + listed["runs"]}
        assert set(ids) - kept == set(), suite


@each_release
def test_records_of_every_status_lose_nothing():
    result = gridmark("convert", "records.jsonl", "--to", "records")
    assert (json_lines(result.stdout), result.stderr) == (records_in("records.jsonl"), "")


@each_release
@runs_stored_code
def test_a_bundle_runs_as_it_did():
    old = {r["id"]: r for r in reversed(records_in("records.jsonl"))}
    call(PROGRAMS / "gridmark-run", "cpu", "--retries", "0", "-o", "again.jsonl", code=None)
    again = records_in("again.jsonl")
    manifest = manifest_of("cpu")
    assert {r["id"] for r in again} == {c["id"] for c in manifest["generations"] + manifest["runs"]}
    keys = ("name", "status", "verified", "tags", "fingerprint", "binary_hash", "compile")
    for new in again:
        assert lost({k: v for k, v in old[new["id"]].items() if k in keys}, new) == [], new["name"]


@each_release
@runs_stored_code
def test_a_run_resumes_after_stored_records():
    measured = [r for r in records_in("records.jsonl") if r["status"] == "ok"]
    before = write_records("records.jsonl", measured).read_text()
    words = ["cpu", "--tag", "passes", "--baseline", "--commit", "c0", "-o", "records.jsonl"]
    call(PROGRAMS / "gridmark-run", *words, "--resume")
    assert Path("records.jsonl").read_text() == before


@each_release
def test_a_gpu_bundle_is_compared_with_a_new_one():
    generations = manifest_of("gpu")["generations"]
    gridmark("compile", "suite.toml", "--preset", "gpu", "-o", "now")
    kernels = gridmark_json("diff", "gpu", "now", code=None)["kernels"]
    registers = [k["registers"] for g in generations for k in g["statistics"]["kernels"]]
    assert sorted(kernel["base"]["registers"] for kernel in kernels) == sorted(registers)
    assert not {"added", "removed"} & {kernel["assessment"] for kernel in kernels}


@each_release
def test_a_history_keeps_every_record():
    def order(record):
        return record["commit"], record["id"], record["status"]

    added = records_in("past.jsonl") + records_in("records.jsonl")
    exported = json_lines(gridmark("history", "export", "history.db").stdout)
    assert lost(sorted(added, key=order), sorted(exported, key=order)) == []


@each_release
def test_a_history_keeps_its_marks_and_secret_seeds():
    def rows():
        with closing(sqlite3.connect("history.db")) as database:
            queries = ("commit_name, id, note FROM expected", "task, secret_seed FROM boards")
            return [sorted(database.execute(f"SELECT {query}")) for query in queries]

    before = rows()
    assert "Rounds correctly now" in gridmark("history", "changes", "history.db").stdout
    assert all(before) and rows() == before


@each_release
def test_new_records_continue_a_stored_series():
    new = runs_of("suite.toml", "--tag", "passes", "--commit", "now", "-o", "now.jsonl")
    # The stored times are of another processor.
    cases = gridmark_json("compare", "history.db", "now.jsonl", "--force", code=None)["cases"]
    old = {r["id"]: r for r in records_in("records.jsonl") if "time_ns" in r}
    bases = {case["id"]: case.get("base_ns") for case in cases}
    assert [bases[r["id"]] for r in new] == [old[r["id"]]["time_ns"]["median"] for r in new]


@each_release
def test_every_tuning_entry_is_found_and_kept():
    old = json.loads(Path("tuning.json").read_text())
    for benchmark, entries in old["gpus"]["stored"].items():
        for entry in entries:
            words = ["--benchmark", benchmark, "--params", json.dumps(entry["params"])]
            found = gridmark_json("tuning", "lookup", "tuning.json", "--gpu", "stored", *words)
            assert lost(entry, found) == []
    gridmark("tuning", "add", "tuning.json", "trials.jsonl", "--gpu", "another")
    assert lost(old, json.loads(Path("tuning.json").read_text())) == []


@each_release
def test_every_tuned_schedule_is_still_used(monkeypatch):
    monkeypatch.setenv("GRIDMARK_GPU_NAME", "stored")
    # A CPU's schedule is for one level of x86-64, and the stored ones are for x86-64-v3.
    flags = Path("/proc/cpuinfo").read_text().split()
    has_their_level = "avx2" in flags and "avx512bw" not in flags
    targets = ["sm_80", "sm_90a", "gfx942", *["cpu"] * has_their_level]
    words = ["tuned.toml", "--tuning", "tuning.json", "--target", ",".join(targets)]
    assert "lacks" not in gridmark("compile", *words, "-o", "tuned").stderr
    old = json.loads(Path("tiles.json").read_text())
    wanted = {name: tiles for name, tiles in old.items() if name.split()[2] in targets}
    assert wanted and lost(wanted, replay.tiles_of(Path("tuned"))) == []
