#!/usr/bin/env python3
"""Compiles and runs the same files with the built-in compiler and with IREE, on one device."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

GRIDMARK = Path(__file__).resolve().parent.parent / "build/bin/gridmark"


def measure(file: Path, device: str, compiler: str) -> tuple[float, float] | None:
    """The seconds to compile, and the microseconds to run if the device is here."""
    flags = ["--device", device, "--no-cache", "--format=json", "--compiler", compiler]
    result = subprocess.run([GRIDMARK, "run", file, *flags], capture_output=True, text=True)
    if result.returncode != 0:
        return None
    compilation, *_, run = json.loads(result.stdout)["records"]
    return compilation["compile"]["wall_time_ns"] / 1e9, run.get("time_ns", {}).get(
        "median", 0
    ) / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help=".mlir or .onnx files")
    parser.add_argument("--device", default="cpu", help="if it is absent, files are only compiled")
    arguments = parser.parse_args()
    ratios: dict[str, list[float]] = {"Compiles": [], "Runs": []}
    print("| File | Compile, s | IREE's | Run, µs | IREE's |\n|---|---|---|---|---|")
    for file in arguments.files:
        ours, theirs = (measure(file, arguments.device, name) for name in ("builtin", "iree"))
        if ours is None or theirs is None:
            print(f"| {file.stem} | {'IREE' if ours else 'Gridmark'} failed | | | |")
            continue
        runs = f"{ours[1]:.0f} | {theirs[1]:.0f}" if ours[1] else "not run | not run"
        print(f"| {file.stem} | {ours[0]:.2f} | {theirs[0]:.2f} | {runs} |", flush=True)
        for values, own, other in zip(ratios.values(), ours, theirs, strict=True):
            values += [other / own] if own else []
    for verb, values in ratios.items():
        if values:
            print(
                f"{verb} {statistics.geometric_mean(values):.2f} times as fast, by geometric mean"
            )


if __name__ == "__main__":
    main()
