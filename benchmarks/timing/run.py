#!/usr/bin/env python3
"""Measures how exact, repeatable and quick Gridmark's timing is, beside do_bench and nvbench.

Needs an NVIDIA GPU and nvcc. The peers need PyTorch, and Triton or cuda-bench; one that cannot run
is left out. Each tool times the same kernels with a cold cache, in several separate processes.
"""

import argparse
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import CASES, START_UP, write_bundle

HERE = Path(__file__).resolve().parent
TOOLS = ["gridmark", "gridmark-events", "do_bench", "nvbench"]

# By case: the median in nanoseconds, and the seconds that the case took.
Run = dict[str, tuple[float, float]]


def run_gridmark(program: Path, bundle: Path, flags: list[str]) -> Run:
    command = [str(program), str(bundle), "--format", "json", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"gridmark-run ended with code {result.returncode}:\n{result.stderr}")
    records = [record for record in json.loads(result.stdout)["records"] if "time_ns" in record]
    if not records:
        sys.exit(f"No case of {bundle} can run here.")
    methods = {record["timing"]["method"] for record in records}
    flagged = [r["name"] for r in records if r.get("noisy") or r.get("throttled")]
    where = f"{records[0]['device']['product']}, {records[0]['driver']}"
    if clocks := [r["conditions"]["sm_clock_mhz"] for r in records if "conditions" in r]:
        where += f", {min(clocks)} to {max(clocks)} MHz"
    print(f"{where}, by {', '.join(methods)}; noisy or throttled: {flagged}", file=sys.stderr)
    return {r["name"]: (r["time_ns"]["median"], r["wall_time_ns"] / 1e9) for r in records}


def run_peer(tool: str, cubin: Path, pattern: str) -> Run:
    output = cubin.with_name("peer.json")
    command = [sys.executable, str(HERE / "peers.py"), tool, str(cubin), str(output), pattern]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{tool} cannot run here:\n{result.stderr[-600:]}", file=sys.stderr)
        return {}
    return {name: (ns, seconds) for name, (ns, seconds) in json.loads(output.read_text()).items()}


class Results:
    """All runs of one tool."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self.names = [name for name in runs[0] if all(name in run for run in runs)]

    def ns(self, name: str) -> float:
        return statistics.median(run[name][0] for run in self.runs)

    def seconds(self, name: str) -> float:
        return statistics.median(run[name][1] for run in self.runs)

    def differences(self, name: str) -> list[float]:
        """Between each two runs."""
        pairs = itertools.combinations((run[name][0] for run in self.runs), 2)
        return [max(pair) / min(pair) - 1 for pair in pairs]

    def cell(self, name: str) -> str:
        if name not in self.names:
            return f"{'':29}"
        spread = max(self.differences(name))
        return f"{self.ns(name) / 1e3:13.2f} {spread:7.2%} {self.seconds(name):7.3f}"

    def summary(self) -> list[str]:
        names = [name for name in self.names if name != START_UP.name]
        differences = [value for name in names for value in self.differences(name)]
        agreeing = sum(value <= 0.01 for value in differences) / len(differences)
        lines = [
            f"two runs agree within 1% on {agreeing:.1%} of {len(names)} cases; "
            f"median difference {statistics.median(differences):.2%}, worst {max(differences):.2%}"
        ]
        if len(self.runs) > 2:
            pairs = zip(*map(self.differences, names), strict=True)
            fewest = min(sum(value <= 0.01 for value in pair) for pair in pairs)
            lines.append(f"the two runs that differ most agree on {fewest} of {len(names)}")
        if short := [self.seconds(name) for name in names if self.ns(name) < 200e3]:
            lines.append(f"the median case under 200 us takes {statistics.median(short):.3f} s")
        spins = [case for case in CASES if case.kernel == "spin" and case.name in names]
        if spins and START_UP.name in self.names:
            start_up = self.ns(START_UP.name)
            errors = {case: self.ns(case.name) - case.parameter for case in spins}
            close = sum(abs(e) <= max(0.02 * c.parameter, start_up) for c, e in errors.items())
            lines.append(
                f"spins read {min(errors.values()) / 1e3:.2f} to {max(errors.values()) / 1e3:.2f} "
                f"us long; {close} of {len(spins)} are within 2% or the start-up time of "
                f"{start_up / 1e3:.2f} us"
            )
        return lines


def report(results: dict[str, Results]) -> None:
    names = list(dict.fromkeys(name for tool in results.values() for name in tool.names))
    width = max(map(len, names))
    print(" " * width + "".join(f"{tool:>29}" for tool in results))
    print("case".ljust(width) + f"{'us':>13} {'spread':>7} {'s/case':>7}" * len(results))
    for name in names:
        print(name.ljust(width) + "".join(tool.cell(name) for tool in results.values()))
    for tool, result in results.items():
        print(f"\n{tool}:", *result.summary(), sep="\n  ")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    default_program = HERE.parent.parent / "build/bin/gridmark-run"
    parser.add_argument("--program", type=Path, default=default_program, help="gridmark-run")
    parser.add_argument("--target", default="sm_90a", help="the GPU's own target")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS, help="what to run")
    parser.add_argument("--runs", type=int, default=2, help="processes per tool, at least 2")
    parser.add_argument("--filter", default=".", help="only cases whose name has a match")
    parser.add_argument("--bundle", type=Path, help="also report on this bundle, by Gridmark alone")
    arguments = parser.parse_args()
    if arguments.runs < 2:
        parser.error("a spread takes at least 2 runs")
    if not any(re.search(arguments.filter, case.name) for case in CASES if case != START_UP):
        parser.error("the filter matches no case")

    with tempfile.TemporaryDirectory() as scratch:
        cubin = Path(scratch, "kernels.cubin")
        bundle = Path(scratch, "bundle")
        nvcc = ["nvcc", "-cubin", f"-arch={arguments.target}", str(HERE / "kernels.cu")]
        subprocess.run([*nvcc, "-o", str(cubin)], check=True)
        write_bundle(bundle, cubin.read_bytes(), arguments.target)

        def run(tool: str) -> Run:
            if not tool.startswith("gridmark"):
                return run_peer(tool, cubin, arguments.filter)
            flags = ["--filter", arguments.filter] if arguments.filter != "." else []
            flags += ["--no-cupti"] if tool == "gridmark-events" else []
            return run_gridmark(arguments.program, bundle, flags)

        rounds = [{tool: run(tool) for tool in arguments.tools} for _ in range(arguments.runs)]
    results = {tool: Results([runs[tool] for runs in rounds]) for tool in arguments.tools}
    if not any(result.names for result in results.values()):
        sys.exit("No tool could run.")
    report({tool: result for tool, result in results.items() if result.names})
    if arguments.bundle:
        runs = [run_gridmark(arguments.program, arguments.bundle, []) for _ in rounds]
        print()
        report({"gridmark": Results(runs)})


if __name__ == "__main__":
    main()
