"""The fixture `gridmark`, which is `bench` under the name of the test."""

import collections
from collections.abc import Callable
from typing import Any

import pytest

from gridmark import Result, bench

# The name of the user property that carries a result, which also reaches pytest-xdist's controller.
PROPERTY = "gridmark"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gridmark")
    group.addoption("--gridmark-output", metavar="FILE", help="append the records to this file")
    group.addoption("--gridmark-check-only", action="store_true", help="check, and time nothing")


@pytest.fixture(name="gridmark")
def gridmark_fixture(request: pytest.FixtureRequest) -> Callable[..., Result]:
    """Checks and times a function: gridmark(fn, *args, reference=...). See gridmark.bench."""
    config = request.config
    output = config.getoption("--gridmark-output")
    defaults = {
        "output": output and config.invocation_params.dir / output,
        "check_only": config.getoption("--gridmark-check-only"),
    }
    calls: collections.Counter[str] = collections.Counter()

    def measure(fn: Any, /, *args: Any, name: str = "", **options: Any) -> Result:
        __tracebackhide__ = True
        name = f"{request.node.nodeid}::{name}" if name else request.node.nodeid
        key = repr((name, options.get("params"), options.get("cache")))
        calls[key] += 1
        if calls[key] > 1:
            name += f"#{calls[key]}"
        result = bench(fn, *args, name=name, **(defaults | options))
        request.node.user_properties.append((PROPERTY, repr(result)))
        return result

    measure.bench = measure  # type: ignore[attr-defined]  # As the package has it.
    return measure


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    lines = [line for report in reports for key, line in report.user_properties if key == PROPERTY]
    if lines:
        terminalreporter.section("gridmark")
        terminalreporter.line("\n".join(sorted(lines)))
