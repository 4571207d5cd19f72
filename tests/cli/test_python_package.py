"""The package `gridmark`, as the build stages it, with numpy on the CPU."""

import copy
import functools
import os
import sys
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from conftest import BUILD, ROOT, call, gridmark_json, record, records_in, write, write_records

STAGED = BUILD / "share/gridmark/python"
sys.path.insert(0, str(STAGED))
import gridmark  # noqa: E402

X = np.random.default_rng(0).standard_normal((64, 256)).astype(np.float32)


def check(actual, expected, **options):
    work = functools.partial(copy.deepcopy, actual)
    return gridmark.bench(work, reference=expected, check_only=True, **options)


def test_bench_writes_records_that_compare_reads():
    for file in ("base.jsonl", "new.jsonl"):
        result = gridmark.bench(
            np.square, X, reference=lambda x: x * x, params={"rows": 64}, output=file, max_samples=9
        )
    assert result.verified and len(result.samples_ns) <= 9
    assert result.interval_ns[0] <= result.median_ns <= result.interval_ns[1]
    assert repr(result).startswith("square_rows64 @ cpu: ")
    report = gridmark_json("compare", "base.jsonl", "new.jsonl", code=None)
    assert [case["name"] for case in report["cases"]] == ["square_rows64 @ cpu"]


def test_a_sample_spans_the_work_and_is_divided_among_repeats():
    calls = []
    result = gridmark.bench(
        lambda: calls.append(time.sleep(0.002)), repeat_count=3, max_samples=5, cache="warm"
    )
    assert min(result.samples_ns) >= 2e6 and not result.verified
    assert len(calls) == 1 + 3 * (5 + result.record["timing"]["warmup_samples"])


def test_a_wrong_result_is_recorded_and_raised():
    with pytest.raises(gridmark.WrongResult, match="should be"):
        gridmark.bench(np.sin, X, reference=np.cos, output="r.jsonl")
    assert gridmark.load_records("r.jsonl")[0]["status"] == "wrong_result"


def changed(values, index, value):
    values = values.copy()
    values[index] = value
    return values


MASKED = np.where(np.tri(64, 256, dtype=bool), X, np.float32(-1e9))
BF16 = X.astype(ml_dtypes.bfloat16)
RIGHT = {
    "rounding": (X * np.float32(1 + 1e-6), X),
    "a wider reference": (X.astype(np.float16), X.astype(np.float64)),
    "bfloat16": (BF16, X),
    "a view": (X.T[::2], X.T[::2].copy()),
    "big-endian": (X.astype(">f4"), X),
    "complex": (np.fft.fft(X), np.fft.fft(X.astype(np.float64))),
    "the same infinity": (changed(X, 0, -np.inf), changed(X, 0, -np.inf)),
    "a mask": (MASKED, MASKED),
    "nested": ({"a": X, "b": (X > 0, [1, 2])}, {"b": [X > 0, np.array([1, 2])], "a": X}),
    "a tuple of one": ((X,), X),
    "lists": ([[1.0, 2.0]], np.array([[1.0, 2.0]])),
    "a list of float32": ([X.sum(), X.std()], [X.sum(dtype=float), X.std(dtype=float)]),
    "a list for a tuple": ([1.5, 2.5], (1.5, 2.5)),
    "a tuple for a list": ((1.5, 2.5), [1.5, 2.5]),
    "a complex number": (1 + 2j, np.complex128(1 + 2j)),
    "integers computed in floats": (np.arange(9), np.arange(9, dtype=np.float32)),
    "unsigned": (np.array([200], np.uint8), [200]),
}
WRONG = {
    "one element": (changed(X, (9, 9), 9), X),
    "a NaN": (changed(X, (9, 9), np.nan), X),
    "tiny values": (np.zeros_like(X), X * np.float32(1e-12)),
    "a scale in bfloat16": ((X * 1.04).astype(BF16.dtype), BF16),
    "beside a mask": (changed(MASKED, (9, 0), 9), MASKED),
    "a shape that broadcasts": (X[:1], np.repeat(X[:1], 2, 0)),
    "a missing output": (X, (X, X)),
    "a second output": ((X, X), (X, -X)),
    "large integers": (np.array([2**62]), np.array([2**62 + 1])),
    "integers beside floats": (np.array([100_003]), np.array([100_000], np.float32)),
    "a Python float": (1 + 1e-6, 1.0),
    "a list for another tuple": ([1.5, 2.5], (1.5, 3.5)),
    "a complex number": (1 + 2j, 1 - 2j),
    "an imaginary part": (X + 1j, X + 0j),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_results_are_verified(name):
    assert check(*RIGHT[name]).verified


@pytest.mark.parametrize("name", WRONG)
def test_wrong_results_are_caught(name):
    with pytest.raises(gridmark.WrongResult):
        check(*WRONG[name])


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [(X * 0, X * 0, {}), (X * np.nan, X * np.nan, {}), (X * 0, X, {"atol": 100})],
)
def test_a_check_that_could_see_nothing_does_not_verify(actual, expected, options):
    result = check(actual, expected, **options)
    assert not result.verified and "cannot be checked" in result.record["check"]["unchecked"]


def test_a_python_float_is_as_exact_as_the_arrays_that_it_came_from():
    exact = X.std(dtype=float).item()
    assert gridmark.bench(lambda: X.std().item(), reference=exact, check_only=True).verified
    with pytest.raises(gridmark.WrongResult):
        gridmark.bench(lambda: X.std().item() * 1.001, reference=exact)


def test_work_that_a_call_does_not_run_is_not_timed():
    async def waits():
        time.sleep(1)

    for work in (waits, lambda: (row.sum() for row in X), lambda: map(np.sum, X)):
        with pytest.raises(gridmark.Error, match="has not run yet"):
            gridmark.bench(work)


def test_a_keyword_for_the_function_is_told_where_it_goes():
    with pytest.raises(TypeError, match=r"no option 'axis'.*functools\.partial"):
        gridmark.bench(np.sum, X, axis=0)


def test_an_answer_left_in_freed_memory_is_not_taken_for_the_works():
    values, calls = np.arange(1.0, 33.0), []

    def writes_only_once():
        out = np.empty(32)
        if not calls:
            out[:] = values
        calls.append(0)
        return out

    with pytest.raises(gridmark.WrongResult, match="right at first, but in a second run"):
        gridmark.bench(writes_only_once, reference=values)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(("rows", "verified"), [(0, False), (1, False), (64, True)])
def test_an_answer_that_was_in_the_output_already_is_not_the_works(library, rows, verified):
    make = pytest.importorskip(library).asarray
    x, out = make(X.copy()), make(2 * X)

    def work():
        out[:rows] = 2 * x[:rows]
        return out

    assert gridmark.bench(work, reference=lambda: 2 * x, check_only=True).verified == verified


def test_elements_that_are_meant_to_stay_are_verified():
    x, y, cache, zeros = X.copy(), X.copy(), X.copy(), np.zeros_like(X)

    def with_a_row(array):
        array[0] = 7
        return array

    def in_place():
        return np.maximum(x, 0, out=x), np.minimum(y, 0, out=y)

    for work, reference in [
        (in_place, (np.maximum(X, 0), np.minimum(X, 0))),
        (lambda: with_a_row(cache), lambda: with_a_row(cache.copy())),
        (lambda: with_a_row(zeros), with_a_row(np.zeros_like(X))),
    ]:
        result = gridmark.bench(work, reference=reference, check_only=True)
        assert result.verified
    with pytest.raises(ValueError, match="only checked"):
        result.median_ns  # noqa: B018


def test_the_work_may_refer_to_a_sparse_tensor():
    x = pytest.importorskip("torch").asarray(X[:, :64].copy())
    sparse = x.to_sparse()
    assert gridmark.bench(lambda: sparse @ x, reference=lambda: x @ x, max_samples=5).verified


def test_work_that_damages_its_input_does_not_fool_the_reference():
    x = X.copy()
    with pytest.raises(gridmark.WrongResult):
        gridmark.bench(lambda: x.fill(1) or x, reference=lambda: x)
    assert (x == X).all()


def test_pytorchs_weights_and_gradients_are_restored():
    torch = pytest.importorskip("torch")
    model, x = torch.nn.Linear(8, 4), torch.randn(3, 8)
    before = model.weight.detach().clone()

    def step():
        model(x).sum().backward()
        model.weight.data -= model.weight.grad
        return model.weight

    assert gridmark.bench(step, reference=before - x.sum(0), max_samples=5).verified
    assert model.weight.equal(before)


def test_other_state_is_reset_before_each_run():
    state = []
    result = gridmark.bench(
        lambda: state.append(1) or len(state), reference=1, reset=state.clear, max_samples=5
    )
    assert result.verified


def test_exceptions_and_timeouts_pass_through_the_core():
    calls = []
    with pytest.raises(ZeroDivisionError):
        gridmark.bench(lambda: calls.append(0) or 1 / (len(calls) < 3))
    with pytest.raises(TimeoutError):
        gridmark.bench(time.sleep, 100, timeout_s=0.1)
    assert check(X, X).verified


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"device": "cuda"}, "GRIDMARK_CUDA_LIBRARY"),
        ({"device": "tpu"}, "'device' is cpu"),
        ({"cache": "hot"}, "cold or warm"),
        ({"output": "r.jsonl"}, "give a `name`"),
        ({"rtol": -1}, "from 0"),
    ],
)
def test_bad_options(options, said):
    with pytest.raises(gridmark.Error, match=said):
        check(X, X, **options)


def test_records_for_pandas():
    failed = record("b", 1, 0, status="crash", error="x", samples_ns=[])
    write_records("r.jsonl", [record("a", 1, 250), failed])
    with open("r.jsonl", "a") as file:
        file.write('{"schema": 1, "ki')
    with pytest.warns(UserWarning, match="r.jsonl:3: ignored an unfinished last line"):
        frame = gridmark.read_records("r.jsonl")
    assert frame["median_ns"].fillna(-1).tolist() == [250, -1]
    assert frame["device.name"].tolist() == ["h100"] * 2
    assert frame["timestamp"][0].year == 2026
    assert list(gridmark.read_records(write("empty.jsonl", ""))["median_ns"]) == []
    with pytest.raises(gridmark.Error, match="bad.jsonl:1"):
        gridmark.read_records(write("bad.jsonl", "name,time\n"))


def test_run_calls_the_program():
    results = gridmark.run(ROOT / "docs/examples/python/suite.toml", "--filter", "matmul")
    assert gridmark.read_records(results)["verified"].tolist() == [True]
    with pytest.raises(gridmark.Error, match="no such file"):
        gridmark.run("absent.toml")


def test_installed_by_pip_it_has_the_fixture():
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    call(*pip, "--target", "site", STAGED)
    write(
        "test_mine.py",
        "import numpy as np, pytest\n"
        "@pytest.mark.parametrize('power', [2, 3])\n"
        "def test_power(gridmark, power):\n"
        "    gridmark(np.square, np.arange(9.0), reference=lambda x: x**power, max_samples=5)\n",
    )
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve()), "GRIDMARK_BUILD": ""}
    pytest_command = [
        sys.executable,
        "-m",
        "pytest",
        "--gridmark-output",
        "r.jsonl",
        "test_mine.py",
    ]
    said = call(*pytest_command, env=environment, code=1).stdout
    assert "1 failed, 1 passed" in said and "test_mine.py::test_power[2] @ cpu: " in said
    records = records_in("r.jsonl")
    assert [r["status"] for r in records] == ["ok", "wrong_result"]
