"""Python functions as cases of a suite, with numpy on the CPU."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from conftest import BUILD, call, gridmark, gridmark_json, runs_of, write

FUNCTIONS = """\
import os, signal, sys, time
import numpy as np

def double(n, kind="f4"):
    print("chatter")
    x = np.random.randn(n).astype(kind)
    return {"work": lambda: x + x, "reference": lambda: 2 * x, "flops": n, "bytes": 8 * n}

def one_wrong():
    x = np.arange(1.0, 101.0).reshape(10, 10)
    return lambda: np.where(x == 24, 0, x), x

def slightly_off():
    x = np.arange(1.0, 101.0)
    return lambda: x * 1.001, x

def in_place():
    x = np.arange(1.0, 101.0)
    return lambda: np.add(x, 1, out=x), np.arange(2.0, 102.0)

def goes_bad():
    calls = []
    return lambda: calls.append(0) or np.full(4, 1.0 if len(calls) < 4 else 2.0), np.ones(4)

def unchecked():
    return lambda: sum(range(100))

def raises():
    return lambda: 1 / 0, 1.0

def faults():
    return lambda: os.kill(os.getpid(), signal.SIGSEGV), 1.0

def exits():
    sys.exit(3)

def hangs():
    open("pid", "w").write(str(os.getpid()))
    return lambda: time.sleep(1000), 1.0

def forks():
    def work():
        if (child := os.fork()) == 0:
            raise SystemExit(0)
        return float(os.waitpid(child, 0)[1] + 1)
    return work, 1.0

def lacks_package():
    import no_such_package

def returns_a_number():
    return 3

def too_large():
    return np.empty(1 << 50)

def supplied(device, seed, limit):
    assert (device, seed, limit) == ("cpu", 7, float("inf"))
    return lambda: 1.0, 1.0
"""


@pytest.fixture(autouse=True)
def functions(own_host, monkeypatch):
    monkeypatch.setenv("GRIDMARK_PYTHON", sys.executable)
    write("bench.py", FUNCTIONS)


def suite(models, path="suite.toml", more=""):
    tables = "".join(f"[models.{name}]\n{keys}\n" for name, keys in models.items())
    return write(
        path,
        f"schema = 1\n{tables}[compile.default]\ntargets = ['cpu']\n{more}\n"
        "[execution.default]\nmax_time_s = 0.05\n"
        f"[[benchmarks]]\nmodels = {list(models)}\ncompile = ['default']\ndevices = ['cpu']\n",
    )


def run_one(function, *flags, keys="", code=0):
    path = suite({"f": f"python = 'bench.py:{function}'\n{keys}"})
    (record,) = runs_of(path, "--retries", 0, *flags, code=code)
    return record


def ids(params, more=""):
    path = suite({"f": f"python = 'bench.py:double'\nparams = {params}\n{more}"})
    return {run["name"].split()[0]: run["id"] for run in gridmark_json("list", path)["runs"]}


def test_params_are_axes_with_stable_ids():
    four = ids("{ n = [8, 16], kind = ['f4', 'f8'] }")
    assert list(four) == ["f_kind-f4_n8", "f_kind-f8_n8", "f_kind-f4_n16", "f_kind-f8_n16"]
    assert len(set(four.values())) == 4
    assert four.items() < ids("{ kind = ['f8', 'f4'], n = [32, 16, 8] }").items()
    assert ids("[{ n = 8, kind = 'f4' }, { n = 16, kind = 'f8' }]").items() < four.items()
    fewer = ids("{ n = [8, 16], kind = ['f4', 'f8'] }", "exclude = { n = 8 }")
    assert list(fewer) == ["f_kind-f4_n16", "f_kind-f8_n16"]


def test_a_forked_child_that_exits_does_not_answer_for_the_case():
    assert run_one("forks", "--check-only")["verified"]


def test_a_function_is_checked_and_timed():
    record = run_one("double", keys="params = { n = 1000 }")
    assert (record["status"], record["verified"]) == ("ok", True)
    assert record["error_norms"]["elements"] == 1000
    assert (record["timing"]["method"], record["timing"]["cache"]) == ("host_clock", "cold")
    assert len(record["samples_ns"]) >= 5
    assert record["flops_per_second"] == pytest.approx(1e12 / record["time_ns"]["median"], 0.01)
    assert record["compiler"]["name"] == "python" and "numpy 2" in record["compiler"]["version"]
    assert "binary_hash" not in record


def test_dims_give_a_function_any_plain_value_as_a_suite_does():
    body = "assert repr((n, eps, causal, kind)) == '(8, 1e-05, False, \\'f4\\')'"
    write("any.py", f"def f(n, eps, causal, kind):\n    {body}\n    return lambda: 1, 1\n")
    dims = "n=8,eps=1e-5,causal=False,kind=f4"
    (record,) = runs_of("any.py:f", "--dims", dims, "--check-only")
    keys = "python = 'any.py:f'\nparams = { n = 8, eps = 1e-5, causal = false, kind = 'f4' }"
    (same,) = runs_of(suite({"f": keys}), "--check-only")
    assert record["verified"] and record["name"] == same["name"]


def test_a_function_stands_for_a_suite():
    records = runs_of("bench.py:double", "--dims", "n=8,n=16", "--check-only")
    assert [(r["name"].split()[0], r["verified"]) for r in records] == [
        ("double_n8", True),
        ("double_n16", True),
    ]
    assert not any(r.get("samples_ns") for r in records)


@pytest.mark.parametrize(
    ("function", "status", "code", "said"),
    [
        ("one_wrong", "wrong_result", 112, "the first, at [2, 3], is 0 and should be 24"),
        ("slightly_off", "wrong_result", 112, "100 of 100 elements"),
        ("goes_bad", "wrong_result", 112, "right at first, but after repeated runs"),
        ("raises", "crash", 110, "bench.py:29: ZeroDivisionError"),
        ("faults", "crash", 110, "killed by signal 11"),
        ("exits", "compile_error", 1, "SystemExit: 3"),
        ("lacks_package", "compile_error", 1, "No module named 'no_such_package'"),
        ("returns_a_number", "compile_error", 1, "must return (work, reference)"),
        ("too_large", "skipped", 0, "MemoryError"),
        ("dubble", "compile_error", 1, "did you mean 'double'?"),
        ("double", "compile_error", 1, "bench.py:4: double needs 'n'"),
    ],
)
def test_failures_say_why(function, status, code, said):
    record = run_one(function, code=code)
    assert record["status"] == status and said in record["error"]
    assert not record.get("verified") and not record.get("samples_ns")


def run_pair(work, reference, code=0):
    inputs = "x = np.arange(1, 9); big = x + 2**60; m = np.ma.masked_less(x, 4).copy()"
    body = f"{inputs}\n    return lambda: {work}, lambda: {reference}"
    write("bench.py", f"import numpy as np\ndef pair():\n    {body}\n")
    return run_one("pair", code=code)


@pytest.mark.parametrize(
    ("work", "reference", "first"),
    [
        ("big", "big + {}", 2**60 + 1),
        ("big", "(big + {}).astype('u8')", 2**60 + 1),
        ("big", "(big + {}).astype('>i8')", 2**60 + 1),
        ("big", "(big + {}).astype(object)", 2**60 + 1),
        ("big.astype('u8') * 8", "[8 * int(v) + {} for v in big]", 2**63 + 8),
        ("(x + 2**30).astype('i4')", "(x + 2**30 + {}).astype('u8')", 2**30 + 1),
        ("m * 2", "np.ma.array(np.where(x < 4, 77, 2 * x + {}), mask=x < 4)", 8),
        ("np.rec.fromarrays([x / 2, big])", "np.rec.fromarrays([x / 2, big + {}])", 2**60 + 1),
    ],
)
def test_integers_are_exact_in_any_kind_of_array(work, reference, first):
    assert run_pair(work, reference.format(0))["verified"]
    error = run_pair(work, reference.format(1), code=112)["error"]
    assert f"is {first} and should be {first + 1}" in error


@pytest.mark.parametrize(
    ("work", "reference", "code", "said"),
    [
        ("-x", "(-x).astype('u8')", 112, "is -1 and should be"),
        ("m - 4", "np.ma.masked_less(x, 5) - 4", 112, "'output.mask'"),
        ("2**64", "2**64", 1, "more than 64 bits"),
        ("np.array(['a'])", "x", 1, "an array of <U1; return numbers"),
    ],
)
def test_signs_and_masks_count_and_other_values_are_refused(work, reference, code, said):
    assert said in run_pair(work, reference, code)["error"]


def test_a_suite_may_widen_the_tolerance():
    assert run_one("slightly_off", keys="rtol = 0.002")["verified"]
    assert run_one("slightly_off", keys="tolerance = 0.001")["verified"]
    assert run_one("slightly_off", keys="atol = 0.05", code=112)["status"] == "wrong_result"


def test_work_in_place_starts_from_the_same_inputs_each_time():
    assert run_one("in_place")["verified"]


def test_without_a_reference_it_is_timed_and_not_verified():
    record = run_one("unchecked")
    assert record["samples_ns"] and not record.get("verified")
    assert record["check"]["unchecked"] == "it has no reference"


def test_without_cupti_a_gpu_is_timed_by_the_host_and_that_is_said(monkeypatch):
    monkeypatch.setenv("GRIDMARK_HIP_LIBRARY", str(BUILD / "tests/runner_files/hip_stand_in.so"))
    write("stand-in.toml", "target = 'gfx90a'\n")
    done = gridmark("run", "bench.py:in_place", "--device", "./stand-in.toml", "--format", "json")
    record = json.loads(done.stdout)["records"][-1]
    assert record["verified"] and record["timing"]["method"] == "host_clock"
    assert "counts its launches too" in done.stderr


def test_the_device_and_the_seed_are_supplied():
    assert run_one("supplied", "--seed", 7, keys="params = { limit = inf }")["verified"]


def test_a_hang_times_out_and_leaves_nothing_running():
    path = suite({"a": "python = 'bench.py:hangs'", "b": "python = 'bench.py:in_place'"})
    hung, after = runs_of(path, "--timeout", 4, "--retries", 0, code=114)
    assert (hung["status"], after["status"]) == ("timeout", "ok")
    assert "while running the work" in hung["error"]
    process = Path("/proc", Path("pid").read_text())
    for _ in range(50):
        time.sleep(0.1 * process.exists())
    assert not process.exists()


def test_the_runner_alone_runs_a_moved_bundle():
    write("src/pkg/__init__.py", "")
    write("src/pkg/helper.py", "def three():\n    return 3.0\n")
    write("src/pkg/data/value.txt", "3")
    write(
        "src/pkg/case.py",
        "from .helper import three\n"
        "def f():\n    return three, float(open('data/value.txt').read())",
    )
    path = suite({"f": "python = 'pkg/case.py:f'\nfiles = ['pkg/data']"}, "src/suite.toml")
    gridmark("compile", path, "-o", "bundle")
    shutil.rmtree("src")
    Path("bundle").rename("moved")
    shutil.copy(BUILD / "bin/gridmark-run", "alone")
    # The system's Python has nothing of Gridmark's, and needs no numpy.
    done = call("./alone", "moved", "--format", "json", "--python", "/usr/bin/python3")
    assert json.loads(done.stdout)["records"][-1]["verified"]
    assert "no Python environment" in call("./alone", "moved", "--python", "absent", code=2).stderr


def test_an_edited_helper_is_seen_and_nothing_counts_as_unchanged():
    write("case.py", "import helper\ndef f():\n    return lambda: helper.VALUE, 1.0")
    write("helper.py", "VALUE = 1.0")
    path = suite({"f": "python = 'case.py:f'"})
    gridmark("compile", path, "-o", "old")
    assert runs_of(path, "--changed-since", "old")[0]["status"] == "ok"
    write("helper.py", "VALUE = 2.0")
    assert runs_of(path, "--retries", 0, code=112)[0]["status"] == "wrong_result"
    assert runs_of("old")[0]["verified"]


def test_ab_compares_two_environments():
    for name, seconds in (("quick_env", 0.001), ("slow_env", 0.01)):
        write(
            f"{name}/library.py",
            f"import time\ndef f():\n    time.sleep({seconds})\n    return 1.0",
        )
    write("case.py", "import library\ndef f():\n    return library.f, 1.0")
    path = suite({"f": "python = 'case.py:f'"})
    report = gridmark_json("ab", path, "--base", "quick_env", "--new", "slow_env", code=1)
    assert [case["verdict"] for case in report["cases"]] == ["regressed"]
    assert "same compiler build" not in json.dumps(report)


def test_a_compiler_table_names_an_environment_and_its_variables():
    write("case.py", "import os\ndef f():\n    return lambda: float(os.environ['ANSWER']), 42.0")
    table = (
        f"[compilers.mine]\nkind = 'python'\ncommand = '{sys.prefix}'\nenv = {{ ANSWER = '42' }}"
    )
    path = suite({"f": "python = 'case.py:f'"}, more=f"compiler = 'mine'\n{table}")
    environment = {key: value for key, value in os.environ.items() if key != "GRIDMARK_PYTHON"}
    (record,) = runs_of(path, env=environment)
    assert record["verified"] and record["compiler"]["name"] == "mine"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("python = 'bench.py'", "suite.toml:3: 'python' must be FILE.py:FUNCTION"),
        (
            "python = 'bench.py:double'\nparams = { n = [] }",
            "suite.toml:4: 'n' must not be an empty",
        ),
        ("python = 'bench.py:double'\nparam = { n = 1 }", "did you mean 'params'"),
        ("python = 'bench.py:double'\nrtol = -1", "suite.toml:4: 'rtol' must be a number from 0"),
        ("pyton = 'bench.py:double'", "did you mean 'python'"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(keys, said):
    assert said in gridmark("list", suite({"f": keys}), code=2).stderr


def test_a_syntax_error_is_found_when_compiling():
    write("bench.py", "def f():\n    return (\n")
    assert "bench.py:2" in run_one("f", code=1)["error"]
