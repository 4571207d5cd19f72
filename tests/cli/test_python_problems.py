"""The problem folders of SOL-ExecBench and FlashInfer-Bench. Running them needs PyTorch."""

import json
import sys
from pathlib import Path

import pytest
from conftest import gridmark, gridmark_json, needs_torch, runs_of, write, write_records

DEFINITION = {
    "name": "scale",
    "op_type": "elementwise",
    "axes": {"rows": {"type": "var"}, "cols": {"type": "const", "value": 100}},
    "inputs": {
        "x": {"shape": ["rows", "cols"], "dtype": "float32"},
        "factor": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"y": {"shape": ["rows", "cols"], "dtype": "float32"}},
    "reference": "def run(x, factor):\n    return x * factor\n",
}
RETURNS = "def run(x, factor):\n    return factor * x\n"
WRITES = "def run(x, factor, y):\n    y.copy_(x * factor)\n"
ONE_OFF = "def run(x, factor):\n    y = x * factor\n    y[0, 0] += 1\n    return y\n"


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("GRIDMARK_PYTHON", sys.executable)


def workload(rows, **more):
    inputs = {"x": {"type": "random"}, "factor": {"type": "scalar", "value": 2.5}}
    return {"uuid": f"w{rows}", "axes": {"rows": rows}, "inputs": inputs} | more


def solution(name, code, others=(), **spec):
    sources = [{"path": path, "content": text} for path, text in [("main.py", code), *others]]
    spec = {"entry_point": "main.py::run", "destination_passing_style": False} | spec
    return json.dumps({"name": name, "definition": "scale", "spec": spec, "sources": sources})


def sol_problem(workloads, solutions, definition=DEFINITION, folder="p"):
    write(f"{folder}/definition.json", json.dumps(definition))
    write_records(f"{folder}/workload.jsonl", workloads)
    for name, text in solutions.items():
        write(f"{folder}/solution_{name}.json", text)
    return folder


def trace_set(workloads, solutions):
    write("t/definitions/elementwise/scale.json", json.dumps(DEFINITION))
    traces = [{"definition": "scale", "workload": one, "solution": None} for one in workloads]
    write_records("t/workloads/elementwise/scale.jsonl", traces)
    for name, text in solutions.items():
        write(f"t/solutions/author/elementwise/scale/{name}.json", text)
    return "t"


def names(path):
    runs = gridmark_json("list", path, "--device", "cpu")["runs"]
    return [run["name"].split()[0] for run in runs]


def statuses(path, code):
    records = runs_of(path, "--retries", 0, "--check-only", code=code)
    return [(r["status"], r.get("verified", False)) for r in records]


def test_each_solution_and_workload_is_a_case():
    both = {name: solution(name, RETURNS) for name in "ab"}
    expected = ["a_rows2", "a_rows4", "b_rows2", "b_rows4"]
    assert names(sol_problem([workload(2), workload(4)], both)) == [f"p_{n}" for n in expected]
    assert names(trace_set([workload(2), workload(4)], both)) == [f"t_{n}" for n in expected]
    assert names("t/definitions/elementwise/scale.json") == [f"scale_{n}" for n in expected]
    for name in "xy":
        sol_problem([workload(2)], {}, DEFINITION | {"name": name}, f"data/L1/{name}")
    assert names("data") == ["data_x_reference_rows2", "data_y_reference_rows2"]


def test_faults_name_their_file_and_line():
    sol_problem([workload(2), {"uuid": "u", "axes": {"rows": "many"}}], {})
    assert "workload.jsonl:2: a workload needs 'axes'" in gridmark("list", "p", code=2).stderr
    stored = {"x": {"type": "safetensors", "path": "blob/x.safetensors", "tensor_key": "x"}}
    trace_set([workload(2, inputs=stored)], {})
    assert "blob/x.safetensors are neither" in runs_of("t", code=1)[0]["error"]
    write("t/blob/x.safetensors", "version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in runs_of("t", code=1)[0]["error"]


@needs_torch
def test_solutions_of_each_style_are_checked():
    helper = [("helper.py", RETURNS)]
    solutions = {
        "a": solution("a", WRITES, destination_passing_style=True),
        "b": solution("b", "from helper import run", helper),
        "c": solution("c", "from .helper import run", helper),
        "d": solution("d", RETURNS.replace("* x", "* x.double()")),
    }
    assert statuses(sol_problem([workload(2)], solutions), 112) == [
        *[("ok", True)] * 3,
        ("wrong_result", False),
    ]


@needs_torch
def test_each_benchmark_has_its_own_tolerance():
    one_off = {"a": solution("a", ONE_OFF)}
    workloads = [
        workload(2),
        workload(3, tolerance={"required_matched_ratio": 1}),
        workload(4, tolerance={"max_error_cap": 0.5}),
        workload(5, tolerance={"required_matched_ratio": 1, "max_atol": 1.5}),
    ]
    found = [status for status, _ in statuses(sol_problem(workloads, one_off), 112)]
    assert found == ["ok", "wrong_result", "wrong_result", "ok"]
    assert statuses(trace_set([workload(2)], one_off), 112) == [("wrong_result", False)]


@needs_torch
def test_formulas_and_custom_inputs():
    maker = (
        "import torch\ndef make(axes, device):\n"
        "    return {'x': torch.full((axes['rows'], axes['cols']), 3.0), 'factor': 2.0}\n"
    )
    definition = DEFINITION | {
        "axes": {"rows": {"type": "var"}, "cols": {"type": "expr", "expression": "rows * 3 // 2"}},
        "custom_inputs_entrypoint": "make",
        "reference": maker + DEFINITION["reference"],
    }
    custom = workload(4, inputs={"x": {"type": "custom"}, "factor": {"type": "custom"}})
    sixes = "import torch\ndef run(x, factor):\n    return torch.full((4, 6), 6.0)"
    problem = sol_problem([custom], {"a": solution("a", sixes)}, definition)
    assert statuses(problem, 0) == [("ok", True)]


@needs_torch
def test_stored_tensors_travel_in_the_bundle():
    import torch

    safetensors = pytest.importorskip("safetensors.torch")
    one = workload(2)
    one["inputs"]["x"] = {"type": "safetensors", "path": "./blob/x.safetensors", "tensor_key": "k"}
    fives = "import torch\ndef run(x, factor):\n    return torch.full((2, 100), 5.0)"
    trace_set([one], {"a": solution("a", fives)})
    Path("t/blob").mkdir()
    safetensors.save_file({"k": torch.full((2, 100), 2.0)}, "t/blob/x.safetensors")
    gridmark("compile", "t", "--device", "cpu", "-o", "bundle")
    Path("t").rename("gone")
    (record,) = runs_of("bundle")
    assert record["verified"] and record["samples_ns"]
