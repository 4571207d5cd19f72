"""A case as its author states it, and as it is checked and sampled."""

import dataclasses
import inspect
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from gridmark import _arrays, _check, _core, _memory
from gridmark._core import Error


@dataclasses.dataclass
class Case:
    """Work to time, and what it should give. A dict with these keys will do as well."""

    work: Callable[[], Any]  # Returns its outputs: arrays, or tuples, lists and dicts of them.
    reference: Any = None  # A function like `work`, or what that would return.
    _: dataclasses.KW_ONLY
    # Runs before each run of either, outside the timed span. Arrays need none: they are restored.
    reset: Callable[[], object] | None = None
    tolerance: float | None = None  # A share of each element's size plus the array's RMS.
    rtol: float | None = None  # These two are as in numpy.allclose.
    atol: float | None = None
    flops: float = 0  # Of one run, for rates and the share of the roofline.
    bytes: float = 0
    precision: str = ""  # The peak that `flops` is held against, such as "bf16" or "tf32".

    def __post_init__(self) -> None:
        if not callable(self.work):
            kind = type(self.work).__name__
            raise Error(f"the work must be a function, such as a lambda, not a {kind}", "load")
        for name in ("tolerance", "rtol", "atol", "flops", "bytes"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise Error(f"'{name}' must be a number from 0, not {getattr(self, name)}", "load")

    def rules_for(self, dtype: str, expected_dtype: str) -> _check.Rules:
        if self.tolerance is None and self.rtol is None and self.atol is None:
            if dtype in _arrays.TYPES and "float" not in dtype:
                return {}  # Exact, even if the reference computes them in floats.
            is_tf32 = self.precision == "tf32" and dtype == "float32"
            return _check.default_rules("tf32" if is_tf32 else dtype, expected_dtype)
        if "float" not in dtype + expected_dtype:
            return {"absolute": float(self.atol or 0)}
        share = float(self.tolerance or 0)
        return {
            "relative": share + float(self.rtol or 0),
            "of_rms": share,
            "absolute": float(self.atol or 0),
        }

    def judge(self, actual: _check.Outputs, expected: _check.Outputs) -> dict[str, Any]:
        return _check.compare(actual, expected, self.rules_for)


def as_case(made: object) -> Case:
    """Reads what a case's function has returned."""
    if isinstance(made, Case):
        return made
    if isinstance(made, Mapping) and "work" in made:
        keys = [field.name for field in dataclasses.fields(Case)]
        if unknown := [key for key in made if key not in keys]:
            raise Error(f"a case has no key '{unknown[0]}', only {', '.join(keys)}", "load")
        return Case(**made)
    if isinstance(made, tuple | list) and len(made) == 2:
        return Case(*made)
    if callable(made):
        return Case(made)
    length = f" of {len(made)}" if isinstance(made, tuple | list) else ""
    raise Error(
        "the function must return (work, reference), where work is a function without arguments, "
        f"or a dict with those keys, and it returned a {type(made).__name__}{length}",
        "load",
    )


def arranged_like(actual: _check.Outputs, expected: object) -> object:
    """A list of numbers is one array and a tuple is several, but either may stand for the other."""
    if not isinstance(expected, list | tuple) or not _arrays.is_numbers(expected):
        return expected
    if len(expected) == 1:  # It may also stand for a bare output.
        return expected
    return list(expected) if len(actual) == 1 else tuple(expected)


def dense_bytes(array: Any) -> int:
    """A sparse tensor refuses `nbytes`."""
    return int(math.prod(array.shape) * getattr(array.dtype, "itemsize", 1))


def refuse_lazy(outputs: object) -> None:
    """Only the making of a generator or a coroutine would be timed, and not its body."""
    if inspect.iscoroutine(outputs):
        outputs.close()  # Or Python warns that it was never awaited.
        advice = "asyncio.run(...)"
    elif isinstance(outputs, Iterator) and not _arrays.is_array(outputs):
        advice = "list(...)"
    else:
        return
    kind = type(outputs).__name__
    raise Error(f"the work returns a {kind}, which has not run yet; put {advice} around it", "load")


class LoadedCase:
    """Each run of the work or the reference starts from the arrays as the case made them."""

    def __init__(self, case: Case, on_phase: Callable[[str], None] = lambda phase: None) -> None:
        self.case = case
        self.on_phase = on_phase
        self.arrays = _memory.arrays_of(case.work)
        # A Python float, such as `loss.item()`, is no more exact than the arrays that it came from.
        types = {_arrays.type_name(value) for value in self.arrays if hasattr(value, "dtype")}
        is_narrow = any("float" in name and name != "float64" for name in types)
        self.float_type = "float32" if is_narrow else "float64"
        self.saved = _memory.SavedArrays(self.arrays)
        self.outputs: object = None  # Of the last run.
        self.expected: _check.Outputs | None = None
        self.gpu: tuple[str, int] | None = None
        self.is_repeated = False
        # JAX may launch from another thread, after the call has returned.
        self.wait = getattr(sys.modules.get("jax"), "block_until_ready", None)

    def host_copies(self, outputs: object) -> _check.Outputs:
        parts = _arrays.flatten(outputs).items()
        return {name: _arrays.to_host(value, self.float_type) for name, value in parts}

    def reset(self) -> None:
        self.outputs = None
        self.saved.restore()
        if self.case.reset is not None:
            self.case.reset()

    def run(self) -> None:
        self.outputs = self.case.work()
        if self.wait is not None:
            self.wait(self.outputs)

    def run_first(self) -> None:
        """Lets the work compile and tune itself, and learns what it writes to and where it runs."""
        self.on_phase("running the work")
        self.reset()
        self.run()
        refuse_lazy(self.outputs)
        arrays = self.arrays + _memory.arrays_of(self.outputs)
        self.gpu = next(filter(None, map(_arrays.gpu_of, arrays)), None)
        if not any(map(_arrays.is_jax, arrays)):
            self.wait = None
        self.synchronize()
        self.saved.find_changes()

    def synchronize(self) -> None:
        """The work may have used a stream that a copy to the host does not wait for."""
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        if self.gpu and (cupy := sys.modules.get("cupy")):
            cupy.cuda.runtime.deviceSynchronize()

    def check(self) -> dict[str, Any]:
        """Follows `run_first`. The reference runs last, so that it leaves no answer to be found."""
        if self.case.reference is None:
            return _check.unchecked("it has no reference")
        first = self.host_copies(self.outputs)
        if not first:
            raise Error("the work returns nothing to check; let it return its outputs", "load")
        poison = _memory.poisoner(_arrays.flatten(self.outputs).values())
        self.rerun(poison)
        second = self.host_copies(self.outputs)
        doubt = self.doubt_of_unwritten()

        self.on_phase("running the reference")
        self.saved.find_changes()
        self.reset()
        reference = self.case.reference
        expected = reference() if callable(reference) else reference
        self.synchronize()
        self.expected = self.host_copies(arranged_like(second, expected))
        if not self.expected:
            raise Error("the reference returns nothing", "load")
        self.saved.find_changes()

        self.on_phase("checking")
        outcome = self.case.judge(second, self.expected)
        if outcome.get("wrong") and not self.case.judge(first, self.expected).get("wrong"):
            outcome["wrong"] = f"right at first, but in a second run {outcome['wrong']}"
        return _check.unchecked(doubt) if doubt and not outcome.get("wrong") else outcome

    def doubt_of_unwritten(self) -> str:
        """An output that the case made with `empty` may have held the answer from the start."""
        inputs = _memory.arrays_of(self.case.reference)
        outputs = _arrays.flatten(self.outputs).values()
        count = _memory.count_unwritten(outputs, inputs, self.saved, self.rerun)
        advice = "make it with zeros, or let the reference start from it"
        return f"the work leaves {count} old elements in an output; {advice}" if count else ""

    def rerun(self, prepare: Callable[[], None]) -> None:
        self.reset()
        prepare()
        self.run()
        self.synchronize()

    def describe(self) -> dict[str, Any]:
        """The rest of a PythonOutcome."""
        case = self.case
        precision = case.precision
        if not precision:
            typed = [value for value in self.arrays if hasattr(value, "dtype")]
            largest = max(typed, key=dense_bytes, default=None)
            name = "float32" if largest is None else _arrays.type_name(largest)
            precision = _arrays.TYPES.get(name, ("f32",))[0]
        return {"flops": int(case.flops), "bytes": int(case.bytes), "precision": precision}

    def resetter(self, backend: str, cache: str, repeat_count: int) -> Callable[[], None]:
        """What precedes each sample. On a GPU, the core flushes the cache."""
        self.saved.unchanged.clear()
        self.is_repeated = repeat_count > 1
        if backend != "cpu" or cache != "cold":
            return self.reset
        evict = _memory.evictor(self.arrays)

        def reset_and_evict() -> None:
            self.reset()
            evict()

        return reset_and_evict

    def check_again(self) -> str:
        """Says what is wrong with the outputs of the last sample, if anything is."""
        if self.expected is None:
            return ""
        if self.is_repeated:  # Work in place has been applied several times over.
            self.reset()
            self.run()
            self.synchronize()
        wrong = self.case.judge(self.host_copies(self.outputs), self.expected).get("wrong")
        return f"right at first, but after repeated runs {wrong}" if wrong else ""

    def profile(self) -> None:
        """One run, which an attached profiler is told to look at."""
        self.reset()
        _core.call("profile", on=True)
        self.run()
        self.synchronize()
        _core.call("profile", on=False)
