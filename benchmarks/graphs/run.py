#!/usr/bin/env python3
"""Measures operators and whole models beside PyTorch, by turns on one GPU.

Compile the bundles first, on any host:

  gridmark compile operators --target sm_90a -o OPERATORS
  gridmark compile models --target sm_90a --tag f16 --filter batched -o MODELS

The Python that runs this must have PyTorch, and onnx for the models.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# As the baseline names its way of doing them.
KINDS = ("conv", "attention", "softmax", "layer_norm")


def measure(program: Path, bundle: Path, flags: list[str]) -> list[dict[str, Any]]:
    result = subprocess.run(
        [program, bundle, "--format", "json", *flags],
        env={"GRIDMARK_PYTHON": sys.executable, **os.environ},
        capture_output=True,
        text=True,
    )
    if not result.stdout:
        sys.exit(result.stderr)
    records = json.loads(result.stdout)["records"]
    return [r for r in records if r["kind"] == "run" and r["status"] != "skipped"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bundles", type=Path, nargs="+")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/gridmark-run")
    parser.add_argument(
        "--torch-compile", action="store_true", help="run again, beside torch.compile"
    )
    parser.add_argument("-o", "--output", help="file to append the records to")
    arguments = parser.parse_args()

    flags = ["-o", arguments.output] if arguments.output else []
    records = [
        record
        for library in ["pytorch", *["torch.compile"] * arguments.torch_compile]
        for bundle in arguments.bundles
        for record in measure(arguments.program, bundle, ["--baseline-library", library, *flags])
    ]
    if not records:
        sys.exit("no case of these bundles runs on this host")
    ratios = defaultdict(list)
    print("| Case | µs | Peer | Peer's µs | Speed against it |\n|---|---|---|---|---|")
    for record in records:
        name, peer = record["name"].split()[0], record.get("baseline", {})
        if record["status"] != "ok":
            print(f"| {name} | {record['status']}: {record['error']} | | | |")
            continue
        ours = record["time_ns"]["median"]
        cells = f"none: {peer.get('error', 'no library serves it')} | |"
        if "time_ns" in peer:
            theirs = peer["time_ns"]["median"]
            cells = f"{peer['name']}, {peer.get('core')} | {theirs / 1e3:.1f} | {theirs / ours:.2f}"
            library = f"{peer['name']} {peer['version']}"
            kind = next((kind for kind in KINDS if kind in peer.get("core", "")), "other")
            ratios[kind, library].append(theirs / ours)
        print(f"| {name} | {ours / 1e3:.1f} | {cells} |")
    print(f"\n{records[0]['device']['product']}")
    for (kind, library), values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"Geometric mean, {len(values)} {kind} cases against {library}: {mean:.2f}")


if __name__ == "__main__":
    main()
