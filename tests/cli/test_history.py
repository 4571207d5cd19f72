import sqlite3
import subprocess
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    call,
    gridmark,
    gridmark_json,
    history_with_a_step,
    record,
    write,
    write_records,
)


def changes(*words):
    return gridmark_json("history", "changes", *words)["changes"]


def test_series_that_moved_together_are_grouped_and_can_be_expected():
    records = write_records("r.jsonl", history_with_a_step(["a", "b"], ["c"]))
    assert gridmark_json("history", "add", "h.db", records) == {"added": 180, "known": 0}
    assert gridmark_json("history", "add", "h.db", records) == {"added": 0, "known": 180}
    (group,) = gridmark_json("history", "changes", "h.db")["groups"]
    assert (group["commit"], sorted(group["ids"])) == ("c40", ["id-a", "id-b"])
    assert group["geometric_mean"] == pytest.approx(1.1, rel=0.01)
    gridmark("history", "changes", "h.db", "--check", code=1)
    gridmark("history", "expect", "h.db", "c40", "--note", "it's a trade'); DROP TABLE x; --")
    gridmark("history", "changes", "h.db", "--check")
    assert changes("h.db")[0]["note"].endswith("DROP TABLE x; --")


def test_a_bad_file_adds_nothing():
    good = write_records("good.jsonl", [record("a", 0, 5)])
    gridmark("history", "add", "h.db", write_records("first.jsonl", [record("b", 0, 5)]))
    bad = write("bad.jsonl", good.read_text() + "{]\n" + good.read_text())
    assert "bad.jsonl:2" in gridmark("history", "add", "h.db", good, bad, code=2).stderr
    assert gridmark_json("history", "add", "h.db", good)["added"] == 1


def test_concurrent_writers_lose_nothing():
    files = [write_records(f"{n}.jsonl", history_with_a_step([], [f"s{n}"])) for n in range(8)]
    writers = [
        subprocess.Popen([BUILD / "bin/gridmark", "history", "add", "h.db", f]) for f in files
    ]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert gridmark_json("history", "add", "h.db", *files) == {"added": 0, "known": 480}


def test_a_later_schema_is_refused_and_left_alone():
    records = write_records("r.jsonl", [record("a", 0, 5)])
    gridmark("history", "add", "h.db", records)
    with sqlite3.connect("h.db") as database:
        database.execute("PRAGMA user_version = 99")
    database.close()
    before = Path("h.db").read_bytes()
    assert "99" in gridmark("history", "add", "h.db", records, code=2).stderr
    assert Path("h.db").read_bytes() == before


def skip(commit, reason, code):
    return record(
        "a", commit, 0, status="skipped", skip_reason=reason, samples_ns=[], binary_hash=code
    )


def test_a_case_that_stops_fitting_is_an_alert_until_it_fits_again():
    def failures(records, code):
        gridmark("history", "add", "h.db", write_records("r.jsonl", records))
        return gridmark_json("history", "changes", "h.db", "--check", code=code)["failures"]

    never = [skip(i, "too_large", "huge") for i in range(5)]
    assert failures([*never, record("a", 5, 1000, binary_hash="old")], 0) == []
    assert not failures([skip(6, "too_large", "new")], 0)[0]["alert"]
    (failure,) = failures([skip(7, "too_large", "new"), skip(7, "no_device", "new")], 1)
    assert (failure["commit"], failure["cause"]["kind"]) == ("c6", "code")
    assert "no longer fits" in failure["cause"]["summary"]
    assert len(failures([skip(8, "unchanged", "old")], 0)) == 2


@pytest.mark.parametrize(
    "one,add_flags,flags,why",
    [
        (record("a", 0, 5), ["--on-branch", "fix"], [], "no commit is on main"),
        (skip(0, "no_device", "x"), [], [], "skips"),
        (record("a", 0, 5), [], ["--metric", "spills"], "nothing of spills"),
    ],
)
def test_a_check_of_nothing_fails(one, add_flags, flags, why):
    gridmark("history", "add", "h.db", write_records("r.jsonl", [one]), *add_flags)
    assert why in gridmark("history", "changes", "h.db", *flags).stderr
    assert why in gridmark("history", "changes", "h.db", *flags, "--check", code=1).stderr


def test_a_repository_decides_the_order():
    call("git", "init", "-q", "repo")
    git = ["git", "-C", "repo", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for _ in range(30):
        call(*git, "commit", "-q", "--allow-empty", "-m", "m")
    commits = call(*git, "rev-list", "--reverse", "HEAD").stdout.split()
    newest_first = [
        record("a", 30 - i, (1200 if i >= 12 else 1000) + i % 3) | {"commit": commit}
        for i, commit in enumerate(commits)
    ]
    gridmark("history", "add", "h.db", write_records("r.jsonl", newest_first))
    assert changes("h.db")[0]["ratio"] < 1
    (change,) = changes("h.db", "--repo", "repo")
    assert (change["commit"], round(change["ratio"], 1)) == (commits[12], 1.2)


@pytest.mark.parametrize(
    "header,row", [("index,value", "{},{}.5"), ("\ufeffTimes\r\n\r\nIndex;Value\r", "{};{},5\r")]
)
def test_reads_a_plain_series(header, row):
    rows = [row.format(i, (120 if i >= 25 else 100) + i % 2) for i in range(50)]
    (change,) = changes(write("s.csv", "\n".join([header, *rows])))
    assert change["index"] == 25


def test_a_history_is_a_base_that_one_noisy_commit_does_not_move():
    history = history_with_a_step([], ["a"], commits=20) + [record("a", 20, 900)]
    gridmark("history", "add", "h.db", write_records("r.jsonl", history))
    same = write_records("same.jsonl", [record("a", 21, 1001)])
    assert gridmark_json("compare", "h.db", same)["cases"][0]["verdict"] == "same"
    slow = write_records("slow.jsonl", [record("a", 21, 1050)])
    assert gridmark_json("compare", "h.db", slow, code=1)["cases"][0]["verdict"] == "regressed"
