"""`history changes`: causes, metrics, marks and announcements."""

import json
import random
import runpy
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, record, write, write_records

CARD_SPEEDS = [1, 1.03, 0.98, 1.17]


def runs(name, count, time, *, code=None, card=None, driver=None, start=0):
    """A series. Each of the other arguments is a function of the commit's number."""
    records = []
    for i in range(start, count):
        ns = 1e5 * time(i) * random.Random(f"{name}{i}").gauss(1, 0.002)
        fields = {"binary_hash": f"h{code(i)}"} if code else {}
        fields |= {"device": {"name": "h100", "uuid": f"GPU-{card(i)}"}} if card else {}
        fields |= {"driver": driver(i)} if driver else {}
        records.append(record(name, i, ns, **fields))
    return records


def step(at, ratio):
    return lambda i: ratio if i >= at else 1


def pool_card(i):
    return random.Random(i).randrange(4)


def add(*series):
    gridmark("history", "add", "h.db", write_records("r.jsonl", [r for one in series for r in one]))


def check(*words, code, source="h.db"):
    return gridmark_json("history", "changes", source, "--check", *words, code=code)


def summary(report):
    return [
        (c["name"], c["commit"], round(c["ratio"], 2), c["cause"].get("factor", c["cause"]["kind"]))
        for c in report["changes"]
    ]


@pytest.mark.parametrize("code", [step(48, 2), lambda i: i, None], ids=["rare", "always", "none"])
def test_a_step_shows_on_a_pool_of_cards(code):
    def time(i):
        return CARD_SPEEDS[pool_card(i)] * step(48, 1.04)(i)

    add(runs("a", 60, time, code=code, card=pool_card))
    add(runs("b", 60, lambda i: CARD_SPEEDS[3 - pool_card(i)], code=code, card=pool_card))
    assert summary(check(code=1)) == [("a", "c48", 1.04, "code" if code else "unknown")]


def test_a_step_shows_where_no_card_is_seen_twice():
    def speed(i):
        return 1.15 if i % 11 == 4 else random.Random(i).uniform(0.995, 1.005)

    add(runs("a", 60, lambda i: speed(i) * step(40, 1.1)(i), code=lambda i: i // 10, card=str))
    assert summary(check(code=1)) == [("a", "c40", 1.1, "code")]


@pytest.mark.parametrize("code", [lambda i: 0, lambda i: i, None], ids=["equal", "always", "none"])
def test_a_move_to_a_slower_card_is_the_cards(code):
    add(runs("a", 40, step(20, 1.12), code=code, card=step(20, 2)))
    report = check(code=0)
    assert summary(report) == [("a", "c20", 1.12, "card")]
    assert "GPU-1 to GPU-2" in report["changes"][0]["cause"]["summary"]


def test_a_faster_card_does_not_end_a_slowdown():
    add(runs("a", 60, lambda i: 1.1 if 20 <= i < 40 else 1, code=step(20, 2), card=step(40, 2)))
    assert summary(check(code=1)) == [("a", "c40", 0.91, "card"), ("a", "c20", 1.1, "code")]


@pytest.mark.parametrize("code", [lambda i: i // 14, lambda i: i], ids=["rare", "always"])
@pytest.mark.parametrize("pace", [0, 5], ids=["at once", "card by card"])
def test_a_new_driver_is_named_and_is_a_slowdown(code, pace):
    def is_new(i):
        return i >= 30 + pace * pool_card(i)

    def time(i):
        return CARD_SPEEDS[pool_card(i)] * (1.05 if is_new(i) else 1)

    add(
        runs(
            "a", 70, time, code=code, card=pool_card, driver=lambda i: "590" if is_new(i) else "580"
        )
    )
    report = check(code=1)
    assert summary(report) == [("a", f"c{next(filter(is_new, range(70)))}", 1.05, "driver")]
    assert "580 to 590" in report["changes"][0]["cause"]["summary"]


def test_equal_code_is_not_blamed():
    add(runs("a", 40, step(20, 1.1), code=step(19, 2)))
    assert summary(check(code=0)) == [("a", "c20", 1.1, "unknown")]


@pytest.mark.parametrize(
    "before,after,factor",
    [
        ({"sm_clock_mhz": 1980}, {"sm_clock_mhz": 1800}, "clock"),
        ({}, {"other_processes": 1}, "load"),
    ],
)
def test_the_clock_and_the_load_are_named(before, after, factor):
    records = runs("a", 40, step(20, 1.1), code=lambda i: i)
    add([r | {"conditions": after if i >= 20 else before} for i, r in enumerate(records)])
    assert summary(check(code=0)) == [("a", "c20", 1.1, factor)]


def test_new_settings_are_a_commits_doing():
    records = runs("a", 40, step(20, 1.1), code=lambda i: 0)
    add([r | {"settings_hash": str(i >= 20)} for i, r in enumerate(records)])
    assert summary(check(code=1)) == [("a", "c20", 1.1, "code")]


def test_a_step_is_placed_at_new_code_despite_an_outlier():
    add(runs("a", 50, lambda i: 1.1 if i >= 29 or i == 15 else 1, code=step(30, 2)))
    assert summary(check(code=1)) == [("a", "c30", 1.1, "code")]


def test_new_code_alerts_with_its_second_value_and_a_revert_ends_that_at_once():
    def series(count):
        return runs("a", count, lambda i: 1.2 if 20 <= i < 22 else 1, code=lambda i: 20 <= i < 22)

    add(series(22))
    assert summary(check(code=1)) == [("a", "c20", 1.2, "code")]
    add(series(23))
    assert [c.get("undoes") for c in check(code=0)["changes"]] == ["c20", None]


def test_new_code_alerts_at_once_if_the_other_series_show_no_such_outlier():
    add(runs("a", 61, step(60, 1.2), code=step(60, 2)))
    check(code=0)
    add(*(runs(f"b{n}", 61, lambda i: 1, code=lambda i: 0) for n in range(12)))
    assert summary(check(code=1)) == [("a", "c60", 1.2, "code")]


def two_modes(i):
    return 1.04 if random.Random(i // 2).random() < 0.4 else 1


@pytest.mark.parametrize("at,wait", [(40, 4), (12, 16)], ids=["calm", "young"])
def test_a_small_step_beside_two_modes_is_listed_until_it_is_confirmed(at, wait):
    def add_until(count):
        add(runs("a", count, step(at, 1.04), code=step(at, 2)))
        add(runs("b", count, two_modes, code=lambda i: 0))

    add_until(at + wait - 1)
    (change,) = check(code=0)["changes"]
    assert (change["commit"], change["unconfirmed"], change["alert"]) == (f"c{at}", True, False)
    assert news().count("not confirmed yet") == 2  # In its row and in the totals.
    add_until(at + wait)
    (change,) = check(code=1)["changes"]
    assert (change["unconfirmed"], change["alert"]) == (False, True)
    assert f"c{at}" in news()


def test_a_large_step_or_one_of_several_cases_needs_no_calm_past():
    add(runs("b", 15, two_modes, code=lambda i: 0), runs("a", 15, step(12, 1.1), code=step(12, 2)))
    add(*(runs(f"s{n}", 15, step(10, 1.04), code=step(10, 2)) for n in range(3)))
    assert sorted(c["name"] for c in check(code=1)["changes"] if c["alert"]) == [
        "a",
        "s0",
        "s1",
        "s2",
    ]


def test_slow_cards_in_a_row_do_not_hide_a_later_step():
    def time(i):
        return 1.12 if 20 <= i < 23 else step(50, 1.09)(i)

    add(runs("a", 56, time, code=step(50, 2), card=str))
    assert [c["commit"] for c in check(code=1)["changes"] if c["alert"]] == ["c50"]


@pytest.mark.parametrize("crashes,code", [(2, 0), (3, 1)])
def test_new_code_must_crash_three_times(crashes, code):
    records = runs("a", 10 + crashes, lambda i: 1, code=lambda i: i)
    add(records[:10], [r | {"status": "crash", "samples_ns": []} for r in records[10:]])
    assert [failure["alert"] for failure in check(code=code)["failures"]] == [bool(code)]


def test_a_revert_is_one_row_and_a_reverted_speed_up_is_a_slowdown():
    def during(ratio):
        return lambda i: ratio if 15 <= i < 30 else 1

    add(*(runs(f"s{n}", 45, during(1.1), code=during(2)) for n in range(20)))
    table = gridmark("history", "changes", "h.db", "--check").stdout
    assert table.count("undoes c15") == 1
    assert "20 cases" in table
    assert table.count("recovered at c30") == 20
    add(runs("fast", 45, during(0.8), code=during(2)))
    (alert,) = [c for c in check(code=1)["changes"] if c["alert"]]
    assert (alert["name"], alert["commit"], alert["undoes"]) == ("fast", "c30", "c15")


def csv_of(header, rows):
    return write("s.csv", "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


@pytest.mark.parametrize("last,lasting", [(130, 1.3), (105, 1.05), (100, 1), (80, 1)])
def test_what_a_recovery_leaves_lasts(last, lasting):
    rows = [(i, [100, 200, last][i // 20] + i % 3 / 10) for i in range(60)]
    change = check(code=int(lasting > 1), source=csv_of("commit,value", rows))["changes"][-1]
    assert change["lasting_ratio"] == pytest.approx(lasting, abs=0.005)
    assert change["recovered"] == (lasting == 1)


@pytest.mark.parametrize("ratio", [1, 1.03, 1.05, 1.12])
def test_modes_that_stick_are_no_change_but_a_step_in_both_is(ratio):
    chance, is_high, rows = random.Random(3), False, []
    for i in range(300):
        is_high ^= chance.random() < 0.06
        rows.append((i, (1050 if is_high else 1000) * step(150, ratio)(i) * chance.gauss(1, 0.003)))
    report = check(code=int(ratio > 1), source=csv_of("commit,value", rows))
    assert [round(c["ratio"], 2) for c in report["changes"]] == [ratio] * (ratio > 1)
    (modes,) = report["two_modes"]
    assert modes["high"] / modes["low"] == pytest.approx(1.05, abs=0.005)


@pytest.mark.parametrize("title", ["device", "dtype", "batch", "Layout of A"])
@pytest.mark.parametrize("has_commits", [True, False])
def test_any_column_tells_series_apart(title, has_commits):
    rows = [
        (f"c{i}", "gemm", key, random.Random(i).randrange(9), time + i % 3)[not has_commits :]
        for i in range(24)
        for key, time in ((16, 1000 * step(12, 1.25)(i)), (32, 1800))
    ]
    header = "commit," * has_commits + f"name,{title},jitter,value"
    (change,) = check(code=1, source=csv_of(header, rows))["changes"]
    assert (change["name"], change["index"]) == (f"gemm {title}=16", 12)


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_times_of_a_csv_are_printed_with_a_unit(form):
    def printed(header, rows):
        words = gridmark("history", "changes", csv_of(header, rows), "--format", form).stdout
        return " ".join(words.replace("|", " ").split())

    values = [20 * step(12, 1.5)(i) for i in range(24)]
    assert "20.00 ms 30.00 ms" in printed("name,value", [("a", f"{v} ms") for v in values])
    mixed = printed("name,value,unit", [(u, v, u) for v in values for u in ("us", "cycles")])
    assert "20.00 us 30.00 us" in mixed and "20.00 30.00 +50" in mixed


def test_by_names_the_columns():
    rows = [(f"c{i}", "xy"[i >= 20], 1000 * step(20, 2)(i) + i % 3) for i in range(40)]
    source = csv_of("commit,host,value", rows)
    check(code=1, source=source)
    assert check("--by", "host", code=0, source=source)["series"] == 2
    assert "'host'" in gridmark("history", "changes", source, "--by", "hots", code=2).stderr


@pytest.mark.parametrize(
    "title,unit,flags,is_rate",
    [
        ("tflops", "", [], True),
        ("Bandwidth (GB/s)", "", [], True),
        ("tokens_per_second", "", [], True),
        ("value", "TFLOP/s", [], True),
        ("score", "", ["--higher-is-better"], True),
        ("score", "", [], False),
        ("latency / s", "", ["--column", "latency / s"], False),
        ("value", "ns/flop", [], False),
        ("flops", "", ["--lower-is-better"], False),
    ],
)
def test_a_falling_rate_is_a_slowdown(title, unit, flags, is_rate):
    rows = [(f"c{i}", "h100", unit, 600 * step(12, 0.75)(i) + i % 3) for i in range(24)]
    report = check(*flags, code=int(is_rate), source=csv_of(f"commit,device,unit,{title}", rows))
    assert [(round(c["ratio"], 2), c["worse"]) for c in report["changes"]] == [(0.75, is_rate)]


def test_scalar_spills_that_an_earlier_release_left_out_are_no_change():
    def compiled(i, spills, **hashes):
        kernel = {"name": "k", "registers": 40, "spill_bytes": spills, "shared_bytes": 0}
        statistics = {"wall_time_ns": 1, "cpu_time_ns": 1, "peak_memory_bytes": 1}
        statistics |= {"binary_bytes": 1, "kernels": [kernel]}
        return record("a", i, 0, kind="compile", compile=statistics, samples_ns=[], **hashes)

    records = [
        compiled(0, 0, binary_hash="x"),
        compiled(1, 40, binary_hash="x", code_hash="c-l"),
        compiled(2, 80, binary_hash="y", code_hash="d-l"),
    ]
    gridmark("history", "add", "h.db", write_records("r.jsonl", records))
    found = gridmark_json("history", "changes", "h.db", "--metric", "spills")["changes"]
    assert [change["commit"] for change in found] == ["c2"]


def test_compilations_alert_on_each_metric():
    def compilation(i):
        kernel = {"name": "k", "registers": 40 if i < 10 else 60, "spill_bytes": 64 * (i >= 29)}
        statistics = {
            "kernels": [kernel | {"shared_bytes": 0}],
            "cpu_time_ns": 0,
            "peak_memory_bytes": 0,
            "binary_bytes": 10000 + 200 * min(max(i - 15, 0), 3),
            "wall_time_ns": (2 if i >= 20 else 1) * 10**8 + i,
        }
        fields = {"kind": "compile", "compile": statistics, "binary_hash": "h", "samples_ns": []}
        return record("a", i, 0, **fields)

    add([compilation(i) for i in range(30)])
    assert check(code=0)["changes"] == []
    changes = check("--metric", "all", code=1)["changes"]
    assert [
        (c["metric"], c["kind"], c["commit"], c["lasting"] - c["before"] > 0) for c in changes
    ] == [
        ("spills", "step", "c29", True),
        ("compile_time", "step", "c20", True),
        ("size", "drift", "c16", True),
        ("registers", "step", "c10", True),
    ]
    assert check("--compile-time", code=1)["changes"] == changes[1:2]
    check("--metric", "registers,size", "--min-effect", "60", code=0)
    assert "registers" in gridmark("history", "changes", "h.db", "--metric", "regs", code=2).stderr


@pytest.mark.parametrize(
    "outcomes,code,is_flaky",
    [
        ("..........wwwwwwwwww", 1, False),
        ("..........tttttttttt", 1, False),
        ("wwwww", 1, False),
        ("...................e", 1, False),
        ("...................c", 0, False),
        (".....ccccc..........", 0, False),
        ("..c....c..c.....c.cc", 0, True),
        ("..w....w.......w....", 0, True),
        ("..w....w.......w...w", 1, True),
        ("..c....c...ccccccccc", 1, True),
        ("..r....r...........r", 0, True),
    ],
)
def test_failures_that_last_are_told_from_flakes(outcomes, code, is_flaky):
    statuses = {"w": "wrong_result", "t": "timeout", "c": "crash", "e": "compile_error"}
    fields = {letter: {"status": status, "samples_ns": []} for letter, status in statuses.items()}
    fields |= {".": {}, "r": {"all_attempts": [{"status": "crash"}, {"status": "ok"}]}}
    add([record("a", i, 1000, binary_hash="h") | fields[one] for i, one in enumerate(outcomes)])
    report = check(code=code)
    assert bool(report["flaky"]) == is_flaky
    assert sum(failure["alert"] for failure in report["failures"]) == code
    # A case that never passed has no time to judge.
    assert check("--metric", "time", code=0 if "." in outcomes else 1)["alerts"] == 0


def test_a_change_is_open_expected_or_fixed():
    add(runs("a", 30, step(15, 1.1)), runs("b", 30, step(15, 1.2)))

    def marks(code):
        changes = check(code=code)["changes"]
        return {c["name"]: (c["state"], c.get("note"), c.get("link")) for c in changes}

    gridmark("history", "mark", "h.db", "c15", "--link", "https://example.invalid/1")
    assert marks(1)["a"] == ("open", None, "https://example.invalid/1")
    gridmark("history", "mark", "h.db", "c15", "a", "--state", "fixed", "--note", "Tiled")
    assert marks(1)["a"] == ("fixed", "Tiled", "https://example.invalid/1")
    gridmark("history", "expect", "h.db", "c15")
    assert [state for state, _, _ in marks(0).values()] == ["expected", "fixed"]
    gridmark("history", "mark", "h.db", "c15", "b", "--state", "open")
    assert marks(1)["b"][0] == "open"
    gridmark("history", "mark", "h.db", "c15", "b", "--undo")
    assert marks(0)["b"][0] == "expected"


def test_a_change_names_its_commit_and_those_that_were_not_measured():
    git = ["git", "-C", "repo", "-c", "user.name=Author", "-c", "user.email=a@example.invalid"]
    call("git", "init", "-q", "-b", "main", "repo")
    for i in range(16):
        call(*git, "commit", "-q", "--allow-empty", "-m", f"Work {i} | <b>@all</b>")
    commits = call(*git, "rev-list", "--reverse", "HEAD").stdout.split()
    records = runs("a", 16, step(11, 1.5), code=step(11, 2))
    measured = [r | {"commit": commits[i]} for i, r in enumerate(records) if i not in (10, 11)]
    gridmark("history", "add", "h.db", write_records("r.jsonl", measured), "--repo", "repo")
    (group,) = check(code=1)["groups"]
    assert (group["subject"][:7], group["author"]) == ("Work 12", "Author")
    assert [one["commit"] for one in group["unmeasured"]] == commits[10:12]
    assert "Work 11 | <b>@all</b> (Author)" in gridmark("history", "changes", "h.db").stdout
    markdown = gridmark("history", "changes", "h.db", "--format", "markdown").stdout
    assert r"`Work 12 \| <b>@all</b> (Author)`" in markdown
    assert "Work 10" in markdown
    assert "<b>" not in check(code=1)["text"]
    gridmark("history", "expect", "h.db", commits[11][:8])
    check(code=0)


def news(*words, **options):
    return gridmark("history", "changes", "h.db", "--new", *words, **options).stdout


def test_a_change_is_new_once_for_each_channel():
    add(runs("a", 30, step(15, 1.1)))
    assert "c15" in news()
    assert news() == news("--format", "markdown") == news("--check", code=1) == ""
    assert json.loads(news("chat", "--format", "json"))["text"].startswith("Gridmark: 1 new change")
    assert gridmark("history", "changes", "--new", "h.db").stdout == ""
    add(runs("a", 45, lambda i: 1.3, start=30))
    assert [c["commit"] for c in json.loads(news("--format", "json"))["changes"]] == ["c30"]
    nothing = json.loads(news("--format", "json"))
    assert (nothing["count"], nothing["text"]) == (0, "")


def test_a_change_that_moves_is_not_new_again():
    add([r for r in runs("a", 30, step(15, 1.1)) if r["commit"] != "c15"])
    assert "c16" in news()
    add(runs("a", 30, step(15, 1.1)))
    assert check(code=1)["changes"][0]["commit"] == "c15"
    assert news() == ""


def test_what_was_not_written_stays_new():
    add(*(runs(f"{n:03}" + "x" * 300, 16, step(8, 1.5)) for n in range(250)))
    with Path("/dev/full").open("w") as full:
        words = [BUILD / "bin/gridmark", "history", "changes", "h.db", "--new"]
        assert subprocess.run(words, stdout=full, check=False).returncode == 2
    first, second = news("--format", "markdown"), news("--format", "markdown")
    assert len(first) < 65536
    assert "more did not fit" in first
    assert (first + second).count("+5") + (first + second).count("+49") == 250
    assert news() == ""


def test_a_month_on_a_pool_is_red_for_each_planted_regression_and_for_nothing_else():
    month = runpy.run_path(str(ROOT / "benchmarks/month.py"))["Month"]
    outcome = month(Path(), 0, cases=16, program=BUILD / "bin/gridmark").run()
    assert (outcome.planted, outcome.bad_requests) == (28, 4)
    assert (outcome.missed, outcome.false_alerts) == ([], set())
    assert (outcome.passed_bad_requests, outcome.failed_good_requests) == ([], [])
