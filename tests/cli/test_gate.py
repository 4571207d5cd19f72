"""What makes a build pass or fail: paired runs, retries, requirements, and a history's base."""

import json
import random
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    call,
    gridmark,
    gridmark_json,
    record,
    runs_in,
    runs_of,
    write,
    write_records,
)
from timed_compiler import SUITE, compiler

ONCE = 'if (!unlink("token"))'


def bundle(name, *words, **options):
    write("suite.toml", SUITE)
    compiler("cc", *words, **options)
    gridmark("compile", "suite.toml", "-o", name)
    return name


def runner(*words, code=0):
    return json.loads(
        call(BUILD / "bin/gridmark-run", *words, "--format", "json", code=code).stdout
    )


def test_the_runner_alone_judges_two_bundles_by_turns():
    words = [bundle("new", 260), "--against", bundle("base")]
    (case,) = runner(*words, code=1)["cases"]
    assert (case["verdict"], case["cause"]["kind"]) == ("regressed", "code")
    (case,) = runner(*words, "-o", "n", "--against-output", "b", "--judge", code=1)["cases"]
    assert gridmark_json("compare", "b", "n", code=1)["cases"] == [case]
    base, new = runs_in("b"), runs_in("n")
    assert len(new) >= 2 and all(r["verified"] for r in base + new)
    assert [r["round_id"] for r in base] == [r["round_id"] for r in new]
    assert [len(r["samples_ns"]) for r in base] == [len(r["samples_ns"]) for r in new]


def test_with_two_outputs_and_no_judge_it_only_measures():
    words = [bundle("new", 260), "--against", bundle("base"), "-o", "n", "--against-output", "b"]
    assert [r["status"] for r in runner(*words)["records"]] == ["ok", "ok"]
    assert runs_in("b")[0]["round_id"] == runs_in("n")[0]["round_id"]


def test_equal_code_is_skipped_unless_it_is_asked_for():
    words = [bundle("new"), "--against", bundle("base")]
    (case,) = runner(*words)["cases"]
    assert (case["verdict"], case["ratio"]) == ("same", None)
    (case,) = runner(*words, "--measure-equal", "--budget", 0)["cases"]
    assert case["verdict"] in ("same", "unsure") and case["ratio"]


def test_only_an_undecided_case_gets_more_rounds():
    def rounds(*flags):
        Path("n").unlink(missing_ok=True)
        call(BUILD / "bin/gridmark-run", "new", "--against", "base", "-o", "n", *flags, code=None)
        return len(runs_in("n"))

    bundle("base"), bundle("new", build=1)
    # A busy host may interrupt a round, which then takes another. An undecided case would get 30.
    assert 2 <= rounds("--min-effect", 500, "--budget", 100) < 10
    assert rounds("--min-effect", 0, "--budget", 0, "--rounds", 3) == 3
    assert rounds("--min-effect", 0, "--budget", 20) > 3


def test_a_wrong_side_fails_and_is_not_held_against_the_other():
    result = runner(bundle("new", error=1), "--against", bundle("base"), code=1)
    assert [case["verdict"] for case in result["cases"]] == ["failed"]
    assert [case["verdict"] for case in runner("base", "--against", "new")["cases"]] == ["improved"]


def test_a_case_that_the_new_bundle_dropped_may_be_required():
    gridmark("compile", "quick", "--device", "cpu", "--filter", "256x256", "-o", "base")
    gridmark("compile", "quick", "--device", "cpu", "--filter", "256x256_f16", "-o", "new")
    assert runner("new", "--against", "base")["counts"]["same"] == 1
    assert (
        runner("new", "--against", "base", "--require", "cases", code=1)["counts"]["removed"] == 1
    )
    words = ["quick", "--device", "cpu", "--filter", "256x256_f16", "--require", "cases"]
    gridmark("run", *words, "--against", "base")


def test_a_selection_of_only_new_cases_passes_if_the_bundles_belong_together():
    quick = ["quick", "--device", "cpu", "--filter"]
    gridmark("compile", *quick, "256x256_f16", "-o", "base")
    gridmark("compile", *quick, "256x256_f(16|32)", "-o", "new")
    (case,) = runner("new", "--against", "base", "--filter", "f32")["cases"]
    assert case["verdict"] == "added"
    gridmark("compile", *quick, "256x256_f32", "-o", "other")
    call(BUILD / "bin/gridmark-run", "other", "--against", "base", code=2)


def test_the_changed_cases_are_listed_without_a_device():
    def listed(*sides):
        listing = gridmark_json("list", "suite.toml", "--changed", *sides)
        return len(listing["generations"]), len(listing["runs"])

    assert listed(bundle("base"), bundle("same")) == (0, 0)
    assert listed("base", bundle("new", 260)) == (1, 1)
    gridmark("list", "suite.toml", "--changed", "base", code=2)


def test_a_paired_run_without_its_device_fails():
    for side, options in (("base", "tile_m = 64"), ("new", "tile_m = 128")):
        model = 'models.m = { op = "matmul", m = 256, n = 64, k = 64, dtype = "f16" }'
        config = f'compile.c = {{ targets = ["gfx942"], options = {{ {options} }} }}'
        run = 'benchmarks = [{ models = "m", compile = "c", devices = "mi300x" }]'
        gridmark("compile", write("s.toml", f"schema = 1\n{model}\n{config}\n{run}"), "-o", side)
    (problem,) = runner("new", "--against", "base", code=1)["problems"]
    assert problem.startswith("no case could be compared")


@pytest.mark.parametrize(
    ("statement", "status", "code", "attempts"),
    [
        (f"{ONCE} abort()", "ok", 0, ["crash", "ok"]),
        (f"{ONCE} sleep(100)", "ok", 0, ["timeout", "ok"]),
        (f"{ONCE} a[2][0] = 9", "wrong_result", 112, ["wrong_result", "ok"]),
        ("abort()", "crash", 110, ["crash"] * 3),
    ],
)
def test_a_failure_is_tried_again(statement, status, code, attempts):
    gridmark("run", bundle("base"), "-o", "base.jsonl")
    write("token", "")
    words = [bundle("new", statement=statement), "--timeout", 3, "-o", "new.jsonl"]
    table = gridmark("run", *words, code=code).stdout
    (run,) = runs_in("new.jsonl")
    assert (run["status"], [a["status"] for a in run["all_attempts"]]) == (status, attempts)
    assert ("flaky" in table) == ("ok" in attempts)
    words = ["base.jsonl", "new.jsonl", "--min-effect", 500]
    (case,) = gridmark_json("compare", *words, code=int(code > 0))["cases"]
    assert case["flaky"] == ("ok" in attempts)


def test_retries_can_be_turned_off():
    write("token", "")
    (run,) = runs_of(bundle("new", statement=f"{ONCE} abort()"), "--retries", 0, code=110)
    assert "all_attempts" not in run


@pytest.mark.parametrize("what", ["cases", "devices"])
def test_a_run_fails_on_a_skip_only_if_that_is_required(what):
    words = ["quick", "--filter", "256x256_f16", "--device", "cpu,mi300x", "--check-only"]
    gridmark("run", *words)
    assert "mi300x" in gridmark("run", *words, "--require", what, code=1).stderr
    gridmark("run", *words, "--target", "cpu", "--require", what)


def on(card, commit, ns, code="a", driver="580", **fields):
    device = {"name": "h100", "uuid": card}
    noise = random.Random(commit).gauss(1, 0.002)
    return (
        record("gemm", commit, ns * noise, device=device, binary_hash=code, driver=driver) | fields
    )


def against(history, new, code):
    Path("h.db").unlink(missing_ok=True)
    gridmark("history", "add", "h.db", write_records("h.jsonl", history))
    (case,) = gridmark_json("compare", "h.db", write_records("n.jsonl", [new]), code=code)["cases"]
    return case


@pytest.mark.parametrize("since", [1, 2])
def test_the_base_is_the_code_of_mains_tip(since):
    main = [on("A", i, 100_000) for i in range(20)]
    faster = main + [on("A", 20 + i, 80_000, "b") for i in range(since)]
    assert against(faster, on("A", 30, 100_000, "c"), 1)["ratio"] == pytest.approx(1.25, abs=0.02)
    slower = main + [on("A", 20 + i, 120_000, "b") for i in range(since)]
    for code in "bc":
        assert against(slower, on("A", 30, 120_000, code), 0)["verdict"] == "same"


def test_a_tip_is_the_base_without_hashes_but_not_from_a_busy_card():
    main = [on("A", i, 100_000 if i < 20 else 80_000, "") for i in range(22)]
    assert against(main, on("A", 30, 100_000, ""), 1)["ratio"] == pytest.approx(1.25, abs=0.02)
    main = [on("A", i, 100_000, str(i)) for i in range(19)]
    main.append(on("A", 19, 180_000, "19", conditions={"other_processes": 2}))
    assert against(main, on("A", 30, 130_000, "b"), 1)["ratio"] == pytest.approx(1.3, abs=0.02)


def test_a_history_knows_each_card():
    speeds = {"A": 100_000, "B": 119_000, "C": 103_000}
    main = [on(card, i, speeds[card]) for i, card in enumerate("ABCBCACABBCA")]
    assert against(main, on("B", 30, 119_000, "b"), 0)["verdict"] == "same"
    case = against(main, on("C", 30, 103_000 * 1.05, "b"), 1)
    assert case["ratio"] == pytest.approx(1.05, abs=0.01) and case["cause"]["kind"] == "code"
    case = against(main, on("D", 30, 119_000, "b"), 0)
    assert (case["verdict"], case["cause"]["factor"]) == ("unsure", "card")
    assert "gridmark ab" in case["note"]

    against(main, main[-1] | {"commit": "pr"}, 0)
    write_records("base.jsonl", [on("B", 29, 119_000)])
    write_records("new.jsonl", [on("A", 30, 110_000, "b")])
    gridmark("compare", "base.jsonl", "new.jsonl")
    (case,) = gridmark_json("compare", "base.jsonl", "new.jsonl", "--history", "h.db", code=1)[
        "cases"
    ]
    assert case["ratio"] == pytest.approx(1.1, abs=0.01)


def test_a_rolling_upgrade_is_held_against_the_same_driver():
    main = [on("A", i, 100_000) for i in range(10)]
    assert against(main, on("A", 30, 110_000, driver="590"), 1)["cause"]["factor"] == "driver"
    main += [on("A", 10, 110_000, driver="590"), on("A", 11, 100_000)]
    assert against(main, on("A", 30, 110_000, "b", driver="590"), 0)["verdict"] == "same"


def test_a_flake_on_either_side_hides_nothing_and_fails_nothing():
    main = [on("A", i, 100_000) for i in range(10)]
    crash = {"status": "crash", "error": "lost", "samples_ns": []}
    case = against([*main, on("A", 10, 0) | crash], on("A", 30, 110_000, "b"), 1)
    assert case["verdict"] == "regressed"
    assert against(main, on("A", 30, 0, "b") | crash, 1)["verdict"] == "failed"
    write_records("n.jsonl", [on("A", 30, 0) | crash, record("other", 30, 5)])
    gridmark("history", "add", "h.db", write_records("o.jsonl", [record("other", 9, 5)]))
    case = gridmark_json("compare", "h.db", "n.jsonl")["cases"][0]
    assert (case["verdict"], case["flaky"]) == ("unsure", True)
    write_records("n.jsonl", [on("A", 30, 0) | crash] * 2 + [record("other", 30, 5)])
    assert gridmark_json("compare", "h.db", "n.jsonl", code=1)["counts"]["failed"] == 1


def test_a_base_that_was_skipped_has_its_time_in_the_history():
    skipped = on("A", 1, 0) | {"status": "skipped", "skip_reason": "unchanged", "samples_ns": []}
    words = [write_records("b.jsonl", [skipped]), write_records("n.jsonl", [on("A", 2, 200, "b")])]
    assert "the base has no time" in gridmark("compare", *words, code=1).stdout
    gridmark("history", "add", "h.db", write_records("h.jsonl", [on("A", 0, 100), skipped]))
    assert gridmark_json("compare", *words, "--history", "h.db", code=1)["counts"]["regressed"] == 1


@pytest.mark.parametrize("form", ["table", "markdown", "junit"])
def test_each_form_says_why_nothing_was_compared(form):
    skip = {"status": "skipped", "skip_reason": "no_device", "error": "no GPU", "samples_ns": []}
    words = [
        write_records("b", [record("a", 0, 5)]),
        write_records("n", [record("a", 1, 5) | skip]),
    ]
    assert (
        "no case could be compared" in gridmark("compare", *words, "--format", form, code=1).stdout
    )
