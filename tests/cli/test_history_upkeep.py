"""Listing, exporting, removing, pruning, backing up and migrating a history."""

import contextlib
import hashlib
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, json_lines, record, write_records

FORMATS = ROOT / "tests/formats"


def add(records, *flags):
    return gridmark_json("history", "add", "h.db", write_records("r.jsonl", records), *flags)


def exported(*flags, database="h.db"):
    return json_lines(gridmark("history", "export", database, *flags).stdout)


def kept():
    return [(r["commit"], r["name"]) for r in exported()]


def unchanged(name, commit):
    return record(name, commit, 0, status="skipped", skip_reason="unchanged", samples_ns=[])


def like_real(name, commit, noise):
    def digest(*parts):
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    return record(name, commit, 0) | {
        "verified": True,
        "fingerprint": digest(name, commit),
        "binary_hash": digest(name, commit // 20, "binary"),
        "wall_time_ns": noise.randrange(10**8),
        "samples_ns": [32 * round(noise.gauss(1450, 20)) for _ in range(100)],
    }


def many(commits, cases):
    noise = random.Random(1)
    return [like_real(f"case {i}", c, noise) for c in range(commits) for i in range(cases)]


def test_an_export_has_every_record_and_can_be_added_again():
    records = many(40, 50)
    add(records)
    assert exported() == records
    assert exported("--commit", "c39") == records[-50:]
    assert gridmark_json("history", "export", "h.db", "-o", "out/all.jsonl") == {"records": 2000}
    assert gridmark_json("history", "add", "h.db", "out/all.jsonl") == {"added": 0, "known": 2000}
    assert "overwritten" in gridmark("history", "export", "h.db", "-o", "h.db", code=2).stderr
    # The samples' noise alone has 80 bytes, and the fingerprint 32.
    assert Path("h.db").stat().st_size / len(records) < 220


def test_lists_show_cases_branches_and_runs():
    add([record("a", 0, 5), record("b", 0, 5, status="crash"), record("a", 1, 5)])
    add([record("a", 2, 9)], "--on-branch", "fix", "--merge-base", "c0")
    rows = {
        kind: gridmark_json("history", "list", "h.db", f"--{kind}")[kind]
        for kind in ("cases", "branches", "runs")
    }
    assert [(c["name"], c["commits"]) for c in rows["cases"]] == [("a", 3), ("b", 1)]
    assert [(b["branch"], b["merge_base"]) for b in rows["branches"]] == [
        ("main", ""),
        ("fix", "c0"),
    ]
    assert [(r["records"], r["failures"]) for r in rows["runs"]] == [(2, 1), (1, 0), (1, 0)]
    assert [r["commit"] for r in exported("--on-branch", "fix")] == ["c2"]
    assert "c0" not in gridmark("history", "list", "h.db", "--limit", "2").stdout


@pytest.mark.parametrize(
    "flags,left",
    [
        ([], []),
        (["--run", "2"], [1, 2]),
        (["--device", "a100"], [1, 3]),
        (["--card", "GPU-x"], [1, 2]),
        (["--case", "a"], [2]),
        (["--case", "id-a", "--before", "2026-02-01"], [2, 3]),
        (["--since", "2026-02-01"], [1, 2]),
    ],
)
def test_remove_takes_only_what_is_chosen(flags, left):
    add([record("a", 0, 9), record("a", 1, 1), record("b", 1, 2, device={"name": "a100"})])
    again = {"device": {"name": "h100", "uuid": "GPU-x"}, "timestamp": "2026-03-01T00:00:00Z"}
    add([record("a", 1, 3) | again])
    trial = gridmark_json("history", "remove", "h.db", "c1", *flags, "--dry-run")
    assert (trial["records"], len(exported())) == (3 - len(left), 4)
    gridmark("history", "remove", "h.db", "c1", *flags)
    assert sorted(r["samples_ns"][0] for r in exported()) == [*left, 9]


def test_remove_refuses_what_is_unclear():
    add([record("a", 10, 5), record("a", 11, 5)])
    for words in (
        ["c1"],
        [""],
        ["c12"],
        ["c10", "--case", "a", "--case", "b"],
        ["c10", "--run", "2"],
    ):
        gridmark("history", "remove", "h.db", *words, code=2)
    assert len(exported()) == 2


def test_pruning_by_age_keeps_the_time_that_a_skip_stands_for_and_shrinks_the_file():
    add(many(30, 30) + [record("quiet", 0, 5), record("quiet", 1, 6), unchanged("quiet", 29)])
    before = Path("h.db").read_bytes()
    words = ["history", "prune", "h.db", "--older-than", "2026-01-02"]
    assert gridmark_json(*words, "--dry-run")["records"] == 24 * 30 + 1
    assert Path("h.db").read_bytes() == before
    result = gridmark_json(*words)
    assert (result["records"], result["commits"]) == (24 * 30 + 1, 23)
    assert Path("h.db").stat().st_size < 0.7 * len(before)
    assert kept()[:2] == [("c1", "quiet"), ("c24", "case 0")]
    assert exported("--commit", "c28") == many(30, 30)[28 * 30 : 29 * 30]


def test_thinning_keeps_each_days_last_and_what_is_marked():
    add([record("a", i, 5) for i in range(50)] + [record("rare", 3, 5)])
    add([record("a", 51, 5)], "--on-branch", "old")
    gridmark("history", "expect", "h.db", "c30")
    gridmark("history", "prune", "h.db", "--thin-older-than", "2026-01-03")
    assert [commit for commit, _ in kept()] == ["c3", "c23", "c30", "c47", "c48", "c49", "c51"]
    gridmark("history", "prune", "h.db", "--branches-older-than", "2026-01-04")
    assert kept()[-1] == ("c49", "a")


@pytest.mark.parametrize(
    "changed",
    [
        {"samples_ns": [1300] * 3},
        {"status": "crash"},
        {"status": "skipped", "skip_reason": "too_large"},
    ],
    ids=["slow", "crash", "too_large"],
)
@pytest.mark.parametrize("end", [42, 96], ids=["undone", "open"])
def test_thinning_leaves_each_change_at_its_commit(changed, end):
    add(
        record("a", i, 1000, binary_hash="old")
        | (changed | {"binary_hash": "new"} if 30 <= i < end else {})
        for i in range(96)
    )

    def changes(*flags):
        report = gridmark_json("history", "changes", "h.db", *flags)
        return [(c["commit"], c["alert"]) for c in report["changes"] + report["failures"]]

    before = changes("--new")
    assert ("c30", end == 96) in before
    assert (
        gridmark_json("history", "prune", "h.db", "--thin-older-than", "2026-02-01")["commits"] > 75
    )
    assert (changes(), changes("--new")) == (before, [])


def test_dropping_samples_keeps_the_summary():
    records = [record("a", i, 0, samples_ns=[10, 20, 30, 40]) for i in range(2)]
    add(records)
    gridmark("history", "prune", "h.db", "--samples-older-than", "2026-01-01T00:30")
    old, recent = exported()
    assert (old["samples_ns"], old["time_ns"]) == (
        [25],
        {"median": 25, "ci_low": 10, "ci_high": 40},
    )
    assert recent["samples_ns"] == [10, 20, 30, 40]
    assert add(records) == {"added": 0, "known": 2}


def test_a_backup_is_whole_while_others_write():
    add([record("a", 0, 5)])
    files = [
        write_records(f"{c}.jsonl", [record(str(i), c, 5) for i in range(500)]) for c in (1, 2, 3)
    ]
    writers = [
        subprocess.Popen([BUILD / "bin/gridmark", "history", "add", "h.db", f]) for f in files
    ]
    for _ in range(4):
        gridmark("history", "backup", "h.db", "copies/h.db", "--force")
        assert len(exported(database="copies/h.db")) % 500 == 1
    assert [writer.wait() for writer in writers] == [0] * 3
    for copy in ("copies/h.db", "h.db", "r.jsonl"):
        gridmark("history", "backup", "h.db", copy, code=2)


def stored_sample(schema, name="h.db"):
    with contextlib.closing(sqlite3.connect(name)) as database:
        database.executescript((FORMATS / f"{schema}/history.sql").read_text())
    return Path(name)


def released_history(commits):
    """The sample of schema 1 with more commits, in the reverse of their timestamps' order."""
    stored_sample(1)
    with contextlib.closing(sqlite3.connect("h.db")) as database, database:
        texts = [text for (text,) in database.execute("SELECT json FROM records ORDER BY key")]
        for key in range(2, commits + 1):
            database.execute(
                "INSERT INTO commits VALUES (?, ?, ?, ?)", (key, f"c{key}", key, commits - key)
            )
            for series, text in enumerate(texts[:2], 1):
                texts.append(text.replace("abc123", f"c{key}"))
                row = database.execute(
                    "INSERT INTO records (json) VALUES (?)", texts[-1:]
                ).lastrowid
                point = (key, series, key, series, row)
                database.execute("INSERT INTO points VALUES (?, ?, 0, ?, 'ok', 0, 1, ?, ?)", point)
        database.execute("INSERT INTO expected VALUES ('c2', '', 'meant')")
    return texts


def pragma(name):
    with contextlib.closing(sqlite3.connect("h.db")) as database:
        return database.execute(f"PRAGMA {name}").fetchone()[0]


def assert_whole(texts):
    assert sorted(gridmark("history", "export", "h.db").stdout.splitlines()) == sorted(texts)
    assert (pragma("user_version"), pragma("integrity_check")) == (2, "ok")


def test_a_released_history_migrates_whole_and_shrinks():
    texts = released_history(300)
    size = Path("h.db").stat().st_size
    assert_whole(texts)
    assert Path("h.db").stat().st_size < size / 2
    commits = [row["commit"] for row in gridmark_json("history", "list", "h.db")["commits"]]
    assert commits == [f"c{key}" for key in range(300, 1, -1)] + ["abc123"]
    assert add(map(json.loads, texts))["added"] == 0
    assert gridmark_json("leaderboard", "h.db")["boards"][0]["entries"][0]["user"] == "first"
    assert "meant" in Path("h.db").read_bytes().decode(errors="replace")


def test_a_migration_joins_the_names_of_a_commit_and_sees_what_no_longer_fits():
    released_history(5)
    whole = hashlib.sha1(b"").hexdigest()
    with contextlib.closing(sqlite3.connect("h.db")) as database, database:
        database.executemany(
            "UPDATE commits SET name = ? WHERE key = ?", [(whole, 4), (whole[:7], 5)]
        )
        database.execute(
            "UPDATE records SET json = json_set(json, '$.status', 'skipped', '$.skip_reason', "
            "'too_large') WHERE json ->> 'kind' = 'run' AND json ->> 'commit' NOT IN ('c4', 'c5')"
        )
    assert gridmark_json("history", "list", "h.db")["commits"][0]["records"] == 4
    (failure,) = gridmark_json("history", "changes", "h.db", "--check", code=1)["failures"]
    assert failure["commit"] == "c3"


def test_a_killed_migration_loses_nothing():
    texts = released_history(1000)
    shutil.copy("h.db", "old.db")
    words = [BUILD / "bin/gridmark", "history", "list", "h.db"]
    start = time.monotonic()
    call(*words)
    seconds = time.monotonic() - start
    for share in (0.3, 0.5, 0.7, 0.8, 0.9):
        shutil.copy("old.db", "h.db")
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
            time.sleep(share * seconds)
            process.kill()
        assert_whole(texts)
        assert Path("h.db").stat().st_size < Path("old.db").stat().st_size / 2
        Path("h.db-journal").unlink(missing_ok=True)


def test_a_migration_without_room_loses_nothing():
    texts = released_history(300)
    size = Path("h.db").stat().st_size

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 8192, size + 8192))

    result = gridmark("history", "list", "h.db", code=2, preexec_fn=limit_files)
    assert "cannot migrate" in result.stderr
    assert pragma("user_version") == 1
    assert_whole(texts)


@pytest.mark.parametrize("schema", [1, 2])
@pytest.mark.parametrize("file_mode,folder_mode", [(0o444, 0o755), (0o644, 0o555)])
def test_a_history_that_cannot_be_written_can_be_read(schema, file_mode, folder_mode):
    Path("kept").mkdir()
    history = stored_sample(schema, "kept/h.db")
    before = history.read_bytes()
    history.chmod(file_mode)
    history.parent.chmod(folder_mode)
    # Root heeds no permissions while it has this capability.
    words = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    words += [BUILD / "bin/gridmark", "history"]
    assert '"kind":"run"' in call(*words, "export", history).stdout
    records = write_records("r.jsonl", [record("a", 0, 5)])
    assert "readonly" in call(*words, "add", history, records, code=2).stderr
    history.parent.chmod(0o755)
    assert history.read_bytes() == before


def test_the_stored_sample_of_schema_2_opens():
    stored_sample(2)
    assert gridmark("history", "export", "h.db").stdout == (FORMATS / "2/history.jsonl").read_text()
    commits = gridmark_json("history", "list", "h.db")["commits"]
    assert [(c["branch"], c["unmeasured_count"]) for c in commits][-2:] == [("main", 1), ("fix", 0)]
