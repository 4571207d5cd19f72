import json
import re
import sys
import venv
from pathlib import Path

import pytest
from conftest import BUILD, call, gridmark, gridmark_json, write, write_program
from traced_programs import program, short, stand_in  # noqa: F401

# BUILD names what a toolchain changed.
MODEL = """
build = os.environ.get("BUILD", "") + "".join(sys.argv[1:])
def kernel(name, us, factor=1.0):
    changed = name in build
    us *= factor if changed else 1
    return Kernel(name, us, code=str(changed), registers=32 + 8 * changed)
kernels = [kernel("norm", 10, 1.5), kernel("attention", 400, 1.1)]
kernels += [kernel("gemm", 500), kernel("rope", 50, 0.8)]
kernels += [Kernel("add_mul", 25)] if "fused" in build else [Kernel("add", 20), Kernel("mul", 20)]
kernels += [Kernel(f"other{i}", 30) for i in range(8)]
if "broken" in build: sys.exit("it broke")
for _ in range(20):
    for one in kernels: one()
    idle(900 if "python" in build else 100)
"""


@pytest.fixture(autouse=True)
def noise(monkeypatch):
    monkeypatch.setenv("NOISE", "0.001")


def ab(*flags, command=None, code=1):
    return gridmark("ab", *flags, "--", *(command or program(MODEL)), code=code)


def ab_json(*flags, **options):
    return json.loads(ab("--format", "json", *flags, **options).stdout)


def moved(result):
    return [(short(c["name"]), c["verdict"]) for c in result["cases"] if c["verdict"] != "same"]


def test_kernels_are_ranked_by_time_lost_and_the_records_give_the_same_verdicts():
    result = ab_json("--new-env", "BUILD=norm attention gemm rope", "-o", "out")
    assert moved(result) == [
        ("attention", "regressed"),
        ("whole", "regressed"),
        ("norm", "regressed"),
        ("rope", "improved"),
    ]
    assert result["cases"][0]["lost_ns"] == pytest.approx(40000, rel=0.1)
    assert result["programs"][0]["host"] == "same" and result["warnings"] == []
    again = gridmark_json("compare", "out/base.jsonl", "out/new.jsonl", code=1)
    assert moved(again) == moved(result) and any(Path("out/gridmark-code").iterdir())
    markdown = gridmark(
        "compare", "out/base.jsonl", "out/new.jsonl", "--format", "markdown", code=1
    )
    assert "| Per step |" in markdown.stdout and "registers 32 -> 40" in markdown.stdout


def test_equal_sides_pass_with_a_warning():
    result = call(BUILD / "bin/gridmark-run", "ab", "--new-env", "TYPO=1", "--", *program(MODEL))
    assert "ran the same code" in result.stderr and "15 same" in result.stdout


def test_another_fusion_is_shown_as_one_change():
    [group] = ab_json("--new", "BUILD=fused", code=0)["programs"][0]["regroupings"]
    assert (group["base"]["kernels"], group["new"]["kernels"]) == (["add", "mul"], ["add_mul"])
    assert group["base"]["ns"] - group["new"]["ns"] == pytest.approx(15000, rel=0.05)
    assert re.search(
        r"us +- add\n +- mul\n +\+ add_mul\n", ab("--new", "BUILD=fused", code=0).stdout
    )


def test_a_slower_host_is_told_from_slower_kernels():
    result = ab_json("--new-env", "BUILD=python")
    assert moved(result) == [("whole", "regressed")]
    assert result["cases"][0]["cause"]["factor"] == "host"


def test_an_autotuners_other_choice_is_no_alarm():
    command = program("""
    tries = [Kernel("tuned", us, code=str(us)) for us in (50, 56, 90)]
    others = [Kernel(f"other{i}", 30) for i in range(6)]
    cache = os.environ["TRITON_CACHE_DIR"] + "/choice"
    if not os.path.exists(cache):
        autotune(*tries)
        open(cache, "w").write(os.environ["LUCK"])
    for _ in range(20):
        for one in (tries[int(open(cache).read())], *others): one()
    """)
    result = ab_json("--base-env", "LUCK=0", "--new-env", "LUCK=1", command=command, code=0)
    assert sorted(moved(result)) == [("tuned", "unsure"), ("whole", "unsure")]
    assert result["cases"][0]["cause"]["factor"] == "autotuner"


@pytest.mark.parametrize(
    ("base", "new"),
    [("pass", "cast()"), ("cast(grid=8)", "cast(grid=2, scale=2)"), ("cast()", "cast(times=3)")],
)
def test_other_use_of_a_kernel_that_both_sides_have_is_no_autotuners_choice(base, new):
    command = program(f"""
    cast, others = Kernel("cast", 300), [Kernel(f"other{{i}}", 100) for i in range(6)]
    cast()
    for _ in range(20):
        for one in others: one()
        if "NEW" in os.environ: {new}
        else: {base}
    """)
    result = ab_json("--new-env", "NEW=1", command=command)
    assert ("whole", "regressed") in moved(result) and result["warnings"] == []


def test_a_second_comparison_replaces_the_records_of_the_first():
    ab("--new-env", "BUILD=gemm norm attention", "-o", "out")
    ab("--new-env", "BUILD=", "-o", "out", code=0)
    assert moved(gridmark_json("compare", "out/base.jsonl", "out/new.jsonl")) == []


def test_sides_take_turns_with_caches_of_their_own():
    log = 'print(os.environ["SIDE"], os.environ["TRITON_CACHE_DIR"], file=open("log", "a"))'
    ab("--env", "SIDE={side}", "--base", "a", "--new", "b", command=program(MODEL + log), code=0)
    runs = [tuple(line.split()) for line in Path("log").read_text().splitlines()]
    assert "".join(side for side, _ in runs) == "ab" + "abbaab"
    assert len(set(runs)) == len({cache for _, cache in runs}) == 2
    assert not any(Path(cache).exists() for _, cache in runs)


def test_a_side_is_a_python_environment_a_folder_of_packages_or_a_folder_of_programs():
    script = program(
        "import toolchain\nKernel('k', toolchain.US, code=str(toolchain.US))(times=30)"
    )[1]
    for name, us in (("old", 10), ("new", 12)):
        venv.create(f"env-{name}")
        write(next(Path(f"env-{name}").glob("lib/*/site-packages")) / "toolchain.py", f"US = {us}")
        packages = write(f"packages-{name}/toolchain.py", f"US = {us}").parent
        run = f"#!/bin/sh\nPYTHONPATH=$PYTHONPATH:{packages} exec {sys.executable} {script}\n"
        write_program(f"build-{name}/bin/app", run)
        write_program(f"tested-{name}/bin/app", run)
        write(f"tested-{name}/lit.site.cfg.py", "")
    for kind, command in (
        ("env", ["python", script]),
        ("packages", [sys.executable, script]),
        ("build", ["app"]),
        ("tested", ["./app"]),
    ):
        result = ab_json("--base", f"{kind}-old", "--new", f"{kind}-new", command=command)
        assert result["cases"][0]["ratio"] == pytest.approx(1.2, rel=0.02), kind


def test_a_side_that_fails_shows_its_output():
    result = ab("--new-env", "BUILD=broken")
    assert "it broke" in result.stderr and "1 failed" in result.stdout
    assert "the base side: the program exited" in ab("--base-env", "BUILD=broken", code=2).stderr
    assert "launched no kernel" in ab(command=["true"], code=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ab"], "SUITE is required"),
        (["ab", "quick", "--", "true"], "not both"),
        (["ab", "quick", "--range", "step"], "--range is for a program"),
        (["ab", "--filter", "x", "--", "true"], "--filter is for a suite"),
        (["ab", "--new", "nowhere", "--", "true"], "'nowhere' is no Python environment"),
        (["ab", "--new-env", "A", "--", "true"], "NAME=VALUE"),
        (["bisect", "--builds", "A=1", "--", "true"], "two or more"),
    ],
)
def test_bad_command_lines(words, message):
    assert message in gridmark(*words, code=2).stderr


def test_what_follows_the_dashes_may_be_a_suite_and_its_flags():
    write_program("s.toml", "schema = 2")
    for after in (["./s.toml"], ["s.toml", "--id", "x"], ["--id", "x", "s.toml"]):
        error = gridmark("bisect", "--builds", "a", "b", "--", *after, code=2).stderr
        assert "s.toml:1: this release reads schema 1" in error


def test_a_folder_of_kernels_does_not_hide_a_program_of_its_name():
    write("true/k.cu", "__global__ void k() {}")
    assert "launched no kernel" in ab(command=["true"], code=2).stderr


def test_bisect_of_a_slower_host_does_not_go_by_the_code():
    builds = ["a", "b", "python", "python b", "python gemm"]
    words = ["bisect", "--format", "json", "--builds", *builds, "--", *program(MODEL), "{side}"]
    assert json.loads(gridmark(*words).stdout)["first_bad"] == "python"


def test_bisect_finds_the_build_and_passes_over_a_broken_one():
    builds = ["a", "rope", "rope b", "broken", "rope norm", "rope norm attention", "norm attention"]
    words = ["bisect", "--format", "json", "--builds", *builds, "--", *program(MODEL), "{side}"]
    result = json.loads(gridmark(*words).stdout)
    assert short(result["name"]) == "attention" and result["first_bad"] == "rope norm attention"
    result = json.loads(gridmark(words[0], "--kernel", "norm", *words[1:]).stdout)
    assert result["suspects"] == ["broken", "rope norm"]


@pytest.mark.parametrize(("build", "code"), [("echo a", 0), ("echo attention", 1), ("false", 125)])
def test_bisect_is_a_step_of_git(build, code):
    command = program(
        "os.environ.setdefault('BUILD', os.path.exists('made') and open('made').read() or '')\n"
        + MODEL
    )
    flags = ["--good", "BUILD=a", "--bad", "BUILD=attention", "--build-command", f"{build} > made"]
    assert gridmark("bisect", *flags, "--", *command, code=None).returncode == code


def test_why_goes_by_the_time_that_a_step_lost():
    result = gridmark("why", "--new", "BUILD=python", "--format", "json", "--", *program(MODEL))
    [whole] = json.loads(result.stdout)["cases"]
    assert (whole["cause"]["kind"], whole["cause"]["factor"]) == ("environment", "host")
    slow = program(MODEL.replace('Kernel("mul", 20)', 'Kernel("mul", 300)'))
    [whole] = [
        c
        for c in ab_json("--base", "BUILD=fused", "-o", "out", command=slow)["cases"]
        if c["verdict"] == "regressed"
    ]
    assert whole["cause"]["kind"] == "fusion"
    assert "mul, add in place of add_mul" in whole["cause"]["summary"]
    [again] = gridmark_json("why", "out/base.jsonl", "out/new.jsonl")["cases"]
    assert again["cause"] == whole["cause"]
    assert again["lost"][0]["ns"] == pytest.approx(295e3, rel=0.05)


def test_refused_counters_say_how_to_allow_them_and_the_verdicts_stand():
    result = ab("--new-env", "BUILD=attention", "--format", "markdown")
    assert "going on without counters" in result.stderr
    assert "NVreg_RestrictProfilingToAdminUsers=0" in result.stderr
    assert "## Gridmark: 2 regressed" in result.stdout
    assert "read counters" not in ab("--new-env", "BUILD=attention", "--count-limit", "0").stderr
