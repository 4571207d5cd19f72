"""Chooses a tolerance for each output, and has the core hold it against the reference's."""

from collections.abc import Callable
from typing import Any

from gridmark import _core
from gridmark._arrays import HostArray

# The keys are those that python/core/compare_arrays.cc reads.
Rules = dict[str, float]
Outputs = dict[str, HostArray]


def within(share: float, norm: float = 0) -> Rules:
    """Each element may be off by `share` of its own size plus the array's RMS."""
    return {"relative": share, "of_rms": share, "norm": norm}


# A 16-bit result may be off by 16 roundings in one element and by 4 as a whole, which a reference
# that rounds after each operation needs. The wider types leave room for sums in another order.
BY_TYPE = {
    "float64": within(1e-10),
    "float32": within(1e-4),
    "tf32": within(2**-6, 2**-8),
    "float16": within(2**-7, 2**-9) | {"absolute": 2**-24},
    "bfloat16": within(2**-4, 2**-6),
    "float8_e4m3": within(2**-3, 2**-4),
    "float8_e5m2": within(2**-2, 2**-3),
}


def default_rules(*dtypes: str) -> Rules:
    """Those of the coarsest type. Integers must be equal."""
    known = [rules for key, rules in BY_TYPE.items() if any(d.startswith(key) for d in dtypes)]
    return max(known, key=lambda rules: rules["relative"], default={})


def mismatch(actual: Outputs, expected: Outputs) -> str:
    if len(actual) != len(expected) or (len(actual) > 1 and actual.keys() != expected.keys()):
        return (
            f"the work gives {', '.join(actual) or 'nothing'}, "
            f"and the reference gives {', '.join(expected)}"
        )
    for name, own in actual.items():
        shape = partner_of(name, expected).shape
        if own.shape != shape:
            return f"'{name}' has the shape {own.shape}, and should have {shape}"
    return ""


def partner_of(name: str, expected: Outputs) -> HostArray:
    """A single output may come bare on one side and in a tuple on the other."""
    return expected.get(name) or next(iter(expected.values()))


def unchecked(why: str) -> dict[str, Any]:
    return {"check": {"tolerance": 0, "used": 0, "unchecked": why}}


def compare(
    actual: Outputs, expected: Outputs, rules_for: Callable[[str, str], Rules]
) -> dict[str, Any]:
    """Gives a PythonOutcome's `wrong`, `check` and `error_norms`."""
    if wrong := mismatch(actual, expected):
        return {"wrong": wrong}
    outputs = [
        {
            "name": name,
            "shape": own.shape,
            "actual": own.describe(),
            "expected": (partner := partner_of(name, expected)).describe(),
            "rules": rules_for(own.dtype, partner.dtype),
        }
        for name, own in actual.items()
        if 0 not in own.shape
    ]
    if not outputs:
        return unchecked("all its outputs are empty")
    outcome: dict[str, Any] = _core.call("compare", outputs=outputs)
    return outcome
