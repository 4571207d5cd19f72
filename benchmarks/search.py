#!/usr/bin/env python3
"""Plants a slowdown of 20% in a few matmul shapes, and sees whether `generate search` finds it.

It needs an NVIDIA GPU, ptxas and gridmark-run, and one bundle from any host:

  gridmark generate sweep matmul -n 500 -o sweep.toml
  gridmark compile sweep.toml --device h100 -o sweep
  search.py sweep

The bundle shrinks to a tenth with xz. paired.py must lie beside this script.

As in paired.py, every kernel is assembled anew with a wait at its start, so all code differs
between the sides and the search can skip no shape. In the planted region the wait is adjusted
until it adds 20%. One more search is between two sides of equal speed.

A bundle for `cpu` only tries this script out: its planted shapes do their work twice.
"""

import argparse
import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import paired
from paired import Json

SLOWDOWN = 0.2
ADJUSTMENTS = 3


def size(name: str, key: str) -> int:
    """Of a model such as matmul_8x128x256x64_bf16_nt."""
    return int(name.split("_")[1].split("x")["mnk".index(key) - 3])


REGIONS: dict[str, Callable[[str], bool]] = {
    "band": lambda name: 3200 <= size(name, "k") <= 4000,
    "remainder": lambda name: size(name, "n") % 64 == 8,
    "layout": lambda name: "_bf16_tt" in name,
}


def plant_on_cpu(source: Path, folder: Path, waits: dict[str, int]) -> Path:
    shutil.copytree(source, folder, dirs_exist_ok=True)
    manifest = paired.read_manifest(folder)
    for generation in manifest["generations"]:
        if wait := waits.get(generation["id"]):
            generation["program"]["executable"]["launches"] *= 2 if wait > 2 else 1
            label = hashlib.sha256(f"{generation['id']} {wait}".encode()).hexdigest()
            generation["binary_hash"] = generation["code_hash"] = label
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.scratch = scratch
        manifest = paired.read_manifest(arguments.bundle)
        generations = [g for g in manifest["generations"] if g.get("program")]
        self.is_cpu = generations[0]["target"] == "cpu"
        self.shapes = {g["id"]: g["name"].split()[0] for g in generations}
        self.generation_of = {run["id"]: run["generation_id"] for run in manifest["runs"]}
        self.base = self.plant(arguments.bundle, "base", dict.fromkeys(self.shapes, 1))
        self.equal = self.plant(arguments.bundle, "equal", dict.fromkeys(self.shapes, 2))

    def plant(self, source: Path, name: str, waits: dict[str, int]) -> Path:
        if self.is_cpu:
            return plant_on_cpu(source, self.scratch / name, waits)
        return paired.plant(source, self.scratch / name, waits, filler=name == "equal")

    def call(self, *words: str | Path) -> Json:
        return paired.json_of([self.arguments.runner, *words, "--format=json"])

    def time(self, side: Path, generations: list[str]) -> dict[str, Json]:
        """Those generations' cases against the base."""
        flags = [f"--id={run}" for run, of in self.generation_of.items() if of in generations]
        cases = self.call(side, "--against", self.base, "--budget=0", *flags)["cases"]
        if untimed := [case for case in cases if case.get("ratio") is None]:
            raise RuntimeError(f"not timed: {untimed}")
        return {self.generation_of[case["id"]]: case for case in cases}

    def slower_side(self, region: str) -> Path:
        inside = [g for g, name in self.shapes.items() if REGIONS[region](name)]
        if not inside:
            sys.exit(f"the bundle has no shape in the region '{region}'")
        cases = self.time(self.equal, inside)
        waits = {g: round(SLOWDOWN * cases[g]["base_ns"] * paired.CYCLES_PER_NS) for g in inside}
        for _ in range(1 if self.is_cpu else ADJUSTMENTS):
            side = self.plant(self.equal, "slower", waits)
            changes = {g: case["ratio"] - 1 for g, case in self.time(side, inside).items()}
            waits = {g: round(waits[g] * SLOWDOWN / max(changes[g], SLOWDOWN / 4)) for g in inside}
        print(
            f"{region}: {len(inside)} of {len(self.shapes)} shapes are slower, "
            f"by {min(changes.values()):.0%} to {max(changes.values()):.0%}",
            flush=True,
        )
        return side

    def search(self, label: str, side: Path, seed: int) -> list[Json]:
        flags = [f"--budget={self.arguments.budget}", f"--seed={seed}"]
        result = self.call("generate", "search", "--base", self.base, "--new", side, *flags)
        if result["problems"]:
            raise RuntimeError(result["problems"])
        print(f"{label}, seed {seed}: {result['seconds']:.0f} s, shapes {result['shapes']}")
        for finding in result["findings"]:
            outcome = f"{finding['ratio'] - 1:+.1%}" if "ratio" in finding else finding["note"]
            print(f"  {finding['name']} {outcome} {finding.get('pattern', '')}")
        for warning in result["warnings"]:
            print(f"  warning: {warning}")
        sys.stdout.flush()
        return list(result["findings"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("bundle", type=Path)
    add("--runner", type=Path, default=paired.RUNNER)
    add("--regions", nargs="*", choices=REGIONS, default=["band"])
    add("--runs", type=int, default=1, metavar="N", help="searches for each region")
    add("--equal-runs", type=int, default=1, metavar="N")
    add("--budget", type=float, default=120, metavar="SECONDS")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        for region in arguments.regions:
            side = bench.slower_side(region)
            hits = [
                [REGIONS[region](finding["name"]) for finding in bench.search(region, side, seed)]
                for seed in range(arguments.runs)
            ]
            print(
                f"{region}: found in {sum(map(any, hits))} of {arguments.runs} searches, "
                f"with {sum(run.count(False) for run in hits)} findings outside the region"
            )
        alarms = sum(
            bool(bench.search("equal", bench.equal, seed)) for seed in range(arguments.equal_runs)
        )
        print(f"equal speed: {alarms} of {arguments.equal_runs} searches reported something")


if __name__ == "__main__":
    main()
