#!/usr/bin/env python3
"""Holds what `gridmark diff` says of kernels against their measured times.

A pair is a folder with the bundles `base` and `new`. Only the second step needs a GPU:

  gridmark diff corpus --device h100 --base OLD --new NEW -o pairs/ptxas
  diff.py measure pairs/*
  diff.py judge pairs/*

`measure` times both sides by turns on one card, equal code too, and leaves the records in each
pair's folder. `judge` takes each kernel's ratio in each round, and their median.
"""

import argparse
import collections
import dataclasses
import json
import math
import statistics
import subprocess
from pathlib import Path
from typing import Any

BIN = Path(__file__).resolve().parents[1] / "build/bin"
# A kernel has moved if every round agrees on the direction, and the median is beyond both of these.
# The first is the default of --min-effect, and the second three ticks of an H100's timer.
NOISE = 0.02
NOISE_NS = 96
SLOWDOWN = 0.05
FIRST_SHARE = 0.25
ASSESSMENTS = ("worse", "better", "changed", "same")

Json = dict[str, Any]


@dataclasses.dataclass
class Kernel:
    pair: str
    report: Json
    rounds: list[tuple[float, float]]
    is_ranked_first: bool

    @property
    def assessment(self) -> str:
        return str(self.report["assessment"])

    @property
    def change(self) -> float:
        return statistics.median(new / base for base, new in self.rounds) - 1

    def moved_by(self, least: float) -> int:
        """1 if it is slower, -1 if it is faster, and otherwise 0."""
        steps = [new - base for base, new in self.rounds]
        if abs(self.change) < least or abs(statistics.median(steps)) < NOISE_NS:
            return 0
        return 1 if min(steps) > 0 else -1 if max(steps) < 0 else 0

    def __str__(self) -> str:
        why = "; ".join(reason["summary"] for reason in self.report["reasons"])
        base_us = statistics.median(base for base, _ in self.rounds) / 1000
        name = f"{self.pair}: {self.report['generation']}: {self.report['name']}"
        return f"{self.change:+7.1%} of {base_us:7.1f} us  {self.assessment:7}  {name}  {why}"


def measure(arguments: argparse.Namespace) -> None:
    for pair in arguments.pairs:
        for side in ("base", "new"):
            (pair / f"{side}.jsonl").unlink(missing_ok=True)
        command = [arguments.runner.absolute(), pair / "new", "--against", pair / "base"]
        command += ["--measure-equal"]
        command += [f"--rounds={arguments.rounds}", "--budget=0", "--retries=0", "--judge"]
        command += ["-o", pair / "new.jsonl", "--against-output", pair / "base.jsonl"]
        result = subprocess.run(command, capture_output=True, text=True)
        print(pair, (result.stdout or result.stderr).strip().splitlines()[-1:], flush=True)


def times_of(path: Path) -> dict[tuple[str, str], dict[str, float]]:
    """By generation and kernel, and then by round: the time of all its launches."""
    times: dict[tuple[str, str], dict[str, float]] = collections.defaultdict(dict)
    for record in map(json.loads, path.read_text().splitlines()):
        if record["status"] != "ok" or "round_id" not in record:
            continue
        for kernel in record.get("kernels", []):
            rounds = times[record["generation_id"], kernel["name"]]
            rounds[record["round_id"]] = rounds.get(record["round_id"], 0) + kernel["median_ns"]
    return times


def kernels_of(pair: Path, gridmark: Path) -> list[Kernel]:
    command: list[str | Path] = [gridmark.absolute(), "diff", pair / "base", pair / "new"]
    command += ["--format=json", "--fail-on=never"]
    reports = json.loads(subprocess.check_output(command))["kernels"]
    base, new = times_of(pair / "base.jsonl"), times_of(pair / "new.jsonl")
    kernels = []
    for report in reports:
        if report["assessment"] not in ASSESSMENTS:
            continue
        before = base[report["generation_id"], report["base"]["symbol"]]
        after = new[report["generation_id"], report["new"]["symbol"]]
        rounds = [(before[one], after[one]) for one in before if one in after and before[one] > 0]
        if len(rounds) >= 2:
            kernels.append(Kernel(pair.name, report, rounds, is_ranked_first=False))
    ranked = sorted((k for k in kernels if "rank" in k.report), key=lambda k: k.report["rank"])
    for kernel in ranked[: math.ceil(FIRST_SHARE * len(ranked))]:
        kernel.is_ranked_first = True
    return kernels


def print_table(kernels: list[Kernel]) -> None:
    print("| Assessment | Kernels | Slower | Of those, by 5% | Within noise | Faster |")
    print("|---|--:|--:|--:|--:|--:|")
    for assessment in ASSESSMENTS:
        own = [kernel for kernel in kernels if kernel.assessment == assessment]
        moves = collections.Counter(kernel.moved_by(NOISE) for kernel in own)
        much = sum(kernel.moved_by(SLOWDOWN) > 0 for kernel in own)
        print(f"| `{assessment}` | {len(own)} | {moves[1]} | {much} | {moves[0]} | {moves[-1]} |")


def summary(kernels: list[Kernel]) -> str:
    worse = [kernel for kernel in kernels if kernel.assessment == "worse"]
    slow = [kernel for kernel in kernels if kernel.moved_by(SLOWDOWN) > 0]
    same = [kernel for kernel in kernels if kernel.assessment == "same"]
    return (
        f"{len(kernels) - len(same)} changed; "
        f"`worse` is right in {sum(k.moved_by(NOISE) > 0 for k in worse)} of {len(worse)}; "
        f"of {len(slow)} slowdowns of 5% it misses {sum(k.assessment != 'worse' for k in slow)}, "
        f"and {sum(k.is_ranked_first for k in slow)} are in the first quarter of the ranking; "
        f"{sum(kernel.moved_by(NOISE) != 0 for kernel in same)} of {len(same)} `same` moved"
    )


def judge(arguments: argparse.Namespace) -> None:
    kernels = []
    for pair in arguments.pairs:
        own = kernels_of(pair, arguments.gridmark)
        print(f"{pair.name}: {summary(own)}")
        kernels += own
    print(f"\nAll: {summary(kernels)}\n")
    print_table(kernels)
    for kernel in sorted(kernels, key=lambda kernel: -kernel.change):
        is_wrongly_same = kernel.assessment == "same" and kernel.moved_by(NOISE) != 0
        is_notable = kernel.assessment in ("worse", "better") or kernel.moved_by(SLOWDOWN) != 0
        if is_wrongly_same or (arguments.list and is_notable):
            print(kernel)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("step", choices=["measure", "judge"])
    add("pairs", type=Path, nargs="+", metavar="PAIR")
    add("--gridmark", type=Path, default=BIN / "gridmark")
    add("--runner", type=Path, default=BIN / "gridmark-run")
    add("--rounds", type=int, default=3, metavar="N")
    add("--list", action="store_true", help="each kernel that is worse, better or 5%% off")
    arguments = parser.parse_args()
    (measure if arguments.step == "measure" else judge)(arguments)


if __name__ == "__main__":
    main()
