"""Checks and times Python functions with Gridmark's measuring core. See docs/python.md."""

from gridmark._bench import Result, WrongResult, bench
from gridmark._case import Case
from gridmark._core import Error
from gridmark._records import load_records, read_records, run

__all__ = [
    "Case",
    "Error",
    "Result",
    "WrongResult",
    "bench",
    "load_records",
    "read_records",
    "run",
]
