#!/usr/bin/env python3
"""Measures `gridmark list` on suites of 100,000 and 1,000,000 runs.

Prints the mean wall time and the peak memory of each, and the ratio of the larger to the smaller.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

GRIDMARK = Path(__file__).resolve().parent.parent / "build/bin/gridmark"

# The compile targets and devices of each kind of suite, and the runs that they give a model.
LAYOUTS = {
    "1 run per model": ('["cpu"]', '["cpu"]', 1),
    "10 runs per model": (
        '["sm_80", "sm_90a", "gfx942", "cpu"]',
        '["a100", "l4", "h100", "h200", "b200", "mi300x", "mi300x8", "cpu"]',
        10,
    ),
}


def suite_text(layout: str, runs: int) -> str:
    targets, devices, runs_per_model = LAYOUTS[layout]
    sizes = list(range(64, 64 * 101, 64))
    return f"""schema = 1
[models.gemm]
op = "matmul"
m = {sizes}
n = {sizes}
k = {sizes[: runs // runs_per_model // len(sizes) ** 2]}
[compile.default]
targets = {targets}
[[benchmarks]]
models = ["gemm"]
compile = ["default"]
devices = {devices}
tags = ["ci"]
presets = ["nightly"]
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(command: list[str]) -> Usage:
    """Runs it once, and discards its output."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    seconds = time.perf_counter() - start
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gridmark", default=str(GRIDMARK))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    print("| Suite | Format | 100,000 runs | 1,000,000 runs | Ratio of time | Ratio of memory |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for layout in LAYOUTS:
            suites = [Path(folder, f"{runs}.toml") for runs in (100_000, 1_000_000)]
            for suite in suites:
                suite.write_text(suite_text(layout, int(suite.stem)))
            for output in ("table", "json"):
                commands = [
                    [arguments.gridmark, "list", str(s), "--format", output] for s in suites
                ]
                # Ten small runs take turns with one large, so that both see as much of a busy host.
                small, large = [], []
                for _ in range(arguments.repeats):
                    small += [measure(commands[0]) for _ in range(10)]
                    large.append(measure(commands[1]))
                seconds = [statistics.mean(run.seconds for run in runs) for runs in (small, large)]
                memory = [max(run.peak_mb for run in runs) for runs in (small, large)]
                print(
                    f"| {layout} | {output} | {seconds[0]:.2f} s, {memory[0]:.0f} MB "
                    f"| {seconds[1]:.2f} s, {memory[1]:.0f} MB "
                    f"| {seconds[1] / seconds[0]:.1f} | {memory[1] / memory[0]:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
