"""`bench`: one case, checked and timed in the calling process."""

import contextlib
import dataclasses
import functools
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from gridmark import _core, _environment
from gridmark._case import Case, LoadedCase
from gridmark._core import Error

# The core has one device open at a time.
lock = threading.Lock()
environment_version = functools.cache(_environment.version)


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """A record, as docs/records.md describes it, with its main figures at hand."""

    record: dict[str, Any]

    def _time(self, key: str) -> float:
        if "time_ns" not in self.record:
            raise ValueError("this result has no time, as the work was only checked")
        return float(self.record["time_ns"][key])

    @property
    def median_ns(self) -> float:
        return self._time("median")

    @property
    def interval_ns(self) -> tuple[float, float]:
        """The median's 95% confidence interval."""
        return self._time("ci_low"), self._time("ci_high")

    @property
    def samples_ns(self) -> list[float]:
        return list(self.record.get("samples_ns", []))

    @property
    def verified(self) -> bool:
        return bool(self.record.get("verified"))

    @property
    def kernels(self) -> dict[str, float]:
        """The median nanoseconds of each kernel, by its name."""
        return {kernel["name"]: kernel["median_ns"] for kernel in self.record.get("kernels", [])}

    def __repr__(self) -> str:
        name, state = self.record["name"], "verified" if self.verified else "not verified"
        if "time_ns" not in self.record:
            return f"{name}: {self.record.get('error', state)}"
        low, high = (ns / 1e3 for ns in self.interval_ns)
        return f"{name}: {self.median_ns / 1e3:.2f} us ({low:.2f} to {high:.2f}), {state}"


class WrongResult(AssertionError):
    """The work does not give what its reference does."""

    def __init__(self, result: Result) -> None:
        super().__init__(repr(result))
        self.result = result


def parse_device(device: str) -> tuple[str, int]:
    backend, _, ordinal = str(device).partition(":")
    if backend not in ("cpu", "cuda", "hip") or not (ordinal or "0").isdecimal():
        raise Error(f"'device' is cpu, cuda, hip or one such as cuda:1, not '{device}'")
    return backend, int(ordinal or 0)


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is None:
        yield
        return

    def stop(*_: object) -> None:
        raise TimeoutError(f"stopped at the limit of {seconds} s")

    previous = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def bench(
    fn: Callable[..., Any] | Case,
    /,
    *args: Any,
    reference: Any = None,
    name: str | None = None,
    params: Mapping[str, Any] | None = None,
    tags: Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    device: str | None = None,
    cache: str = "cold",
    repeat_count: int = 1,
    target_error: float = 0,
    min_samples: int = 0,
    max_samples: int = 0,
    min_time_s: float = 0,
    max_time_s: float = 0,
    timeout_s: float | None = None,
    check_only: bool = False,
    **fields: Any,
) -> Result:
    """Checks `fn(*args)` against `reference(*args)`, or against a value, and then times it.

    `fields` are those of a Case, such as `tolerance` and `flops`. The limits on sampling are those
    of a suite's execution config. `name` and `params` make the record's ID, and `output` is a file
    that it is appended to. `device` defaults to where the arrays are. Raises WrongResult.
    """
    if "gridmark._worker" in sys.modules:  # Its own run holds the device.
        raise Error("a case returns its work, and does not call gridmark.bench", "load")
    if unknown := sorted(fields.keys() - {field.name for field in dataclasses.fields(Case)}):
        raise TypeError(
            f"bench has no option '{unknown[0]}'; give a function its keyword arguments "
            "with a lambda or functools.partial"
        )
    if reference is not None:
        fields["reference"] = (
            functools.partial(reference, *args) if callable(reference) else reference
        )
    if isinstance(fn, Case):
        case = dataclasses.replace(fn, **fields)
    else:
        case = Case(functools.partial(fn, *args) if args else fn, **fields)
    execution = {
        "cache": cache,
        "target_error": target_error,
        "min_samples": min_samples,
        "max_samples": max_samples,
        "min_time_s": min_time_s,
        "max_time_s": max_time_s,
    }
    if cache not in ("cold", "warm"):
        raise Error(f"'cache' is cold or warm, not '{cache}'")
    if repeat_count < 1 or min(target_error, min_samples, max_samples, min_time_s, max_time_s) < 0:
        raise Error("repeat_count must be at least 1, and no limit on sampling may be negative")
    name = name or getattr(fn, "__name__", None) or "work"
    if output is not None:
        if name in ("<lambda>", "work"):
            raise Error("give a `name`, or all such records in the file would have one ID")
        _core.call("append", path=os.fspath(output), record=None)
    for key, value in sorted((params or {}).items()):
        name += f"_{key}{'-' if isinstance(value, str | bool) else ''}{value}"
    variant = ["warm"] * (cache == "warm") + [f"x{repeat_count}"] * (repeat_count > 1)

    start = time.monotonic_ns()
    with lock, time_limit(timeout_s):
        loaded = LoadedCase(case)
        loaded.run_first()
        backend, ordinal = parse_device(device) if device else loaded.gpu or ("cpu", 0)
        outcome = loaded.check() | loaded.describe()
        try:
            timer = _core.open_device(backend, ordinal)
            if not outcome.get("wrong") and not check_only:
                if timer.get("warning"):
                    warnings.warn(timer["warning"], stacklevel=2)
                reset = loaded.resetter(backend, cache, repeat_count)
                execution |= {"id": "", "name": ""}
                _core.call(
                    "measure", reset, loaded.run, execution=execution, repeat_count=repeat_count
                )
                outcome["wrong"] = loaded.check_again()
            record = _core.call(
                "record",
                name=name,
                variant=" ".join(variant),
                tags=[tags] if isinstance(tags, str) else list(tags),
                version=environment_version(),
                outcome=outcome,
                wall_time_ns=time.monotonic_ns() - start,
            )
        finally:
            _core.call("close")
            loaded.saved.restore()
    if output is not None:
        _core.call("append", path=os.fspath(output), record=record)
    result = Result(record)
    if record["status"] == "wrong_result":
        raise WrongResult(result)
    return result
