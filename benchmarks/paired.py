#!/usr/bin/env python3
"""Plants small slowdowns in real kernels, and counts how often a paired run finds them.

It needs an NVIDIA GPU, ptxas and gridmark-run, and bundles that hold PTX:

  gridmark compile operators --device h100 -o operators
  gridmark compile matmul --device h100 --target sm_90a -o matmul
  paired.py operators matmul

Each case's last kernel is assembled anew with a short wait at its start. The base waits for one
cycle. The equal side waits for two, which ends at the same instruction, and the slower side for as
long as adds about 1.25%. Both of those also get another kernel in front, so that their code lies
elsewhere. A long paired run then tells each case's true change.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

RUNNER = Path(__file__).resolve().parents[1] / "build/bin/gridmark-run"
SLOWDOWN = 0.0125
COUNTED = (0.01, 0.015)
CYCLES_PER_NS = 1.98
# Only about the first wave of blocks waits, so that the wait does not grow with the grid.
WAIT = """
{{ .reg .u32 %since, %waited; .reg .pred %waits;
mov.u32 %waited, %ctaid.x; setp.ge.u32 %waits, %waited, 2112; @%waits bra $waited;
mov.u32 %since, %clock;
$wait: mov.u32 %waited, %clock; sub.u32 %waited, %waited, %since;
setp.lt.u32 %waits, %waited, {cycles}; @%waits bra $wait;
$waited: }}
"""
FILLER = """.visible .entry filler(.param .u64 at) {
.reg .u64 %at; ld.param.u64 %at, [at]; st.global.u64 [%at], %at; ret; }
"""

Json = dict[str, Any]


def read_manifest(bundle: Path) -> Json:
    return dict(json.loads((bundle / "manifest.json").read_text()))


def json_of(command: list[str | Path]) -> Json:
    """What the runner prints. Its exit code may only mean that something regressed."""
    result = subprocess.run(command, capture_output=True, text=True)
    if not result.stdout:
        raise RuntimeError(result.stderr[-2000:])
    return dict(json.loads(result.stdout))


def join(bundles: list[Path], folder: Path) -> None:
    """Writes one bundle with the cases of all."""
    manifests = [read_manifest(bundle) for bundle in bundles]
    for bundle in bundles:
        shutil.copytree(bundle, folder, dirs_exist_ok=True)
    lists = {key: [x for m in manifests for x in m[key]] for key in ("generations", "runs")}
    (folder / "manifest.json").write_text(json.dumps(manifests[0] | lists))


def plant(source: Path, folder: Path, cycles: dict[str, int], filler: bool) -> Path:
    """Copies a bundle, with a wait in each generation that `cycles` names."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    manifest = read_manifest(folder)

    def assemble(generation: Json) -> None:
        executable = generation["program"]["executable"]
        ptx, cubin = (folder / generation["directory"] / executable[k] for k in ("ptx", "binary"))
        kernel = re.escape(executable["launches"][-1]["kernel"])
        wait = WAIT.format(cycles=cycles[generation["id"]])
        text = re.sub(rf"(?s)\.entry {kernel}\(.*?\n{{", lambda m: m[0] + wait, ptx.read_text())
        if filler:
            text = text.replace(".visible .entry", FILLER + ".visible .entry", 1)
        ptx.write_text(text)
        subprocess.run(["ptxas", "-arch", generation["target"], ptx, "-o", cubin], check=True)
        for file in (ptx, cubin):
            generation["files"][file.name] = hashlib.sha256(file.read_bytes()).hexdigest()
        generation["binary_hash"] = generation["code_hash"] = generation["files"][ptx.name]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(assemble, (g for g in manifest["generations"] if g["id"] in cycles)))
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.runner = arguments.runner
        self.records = arguments.records or scratch
        self.records.mkdir(parents=True, exist_ok=True)
        self.scratch = scratch
        self.source = scratch / "source"
        join(arguments.bundles, self.source)
        runs = read_manifest(self.source)["runs"]
        self.generation_of = {run["id"]: run["generation_id"] for run in runs}
        self.base = self.side("base", dict.fromkeys(self.generation_of, 1), filler=False)

    def side(self, name: str, cycles: dict[str, int], filler: bool = True) -> Path:
        by_generation = {self.generation_of[run]: count for run, count in cycles.items()}
        return plant(self.source, self.scratch / name, by_generation, filler)

    def judge(self, label: str, side: Path, *flags: str) -> tuple[dict[str, Json], float]:
        """The verdicts by ID, and the seconds that the whole command took for each case."""
        new, base = (self.records / f"{label}-{name}.jsonl" for name in ("new", "base"))
        command = [self.runner, side, "--against", self.base, "--format", "json", *flags]
        start = time.monotonic()
        result = json_of([*command, "-o", new, "--against-output", base])
        seconds = time.monotonic() - start
        cases = {case["id"]: case for case in result["cases"]}
        if untimed := [case for case in cases.values() if case["ratio"] is None]:
            raise RuntimeError(f"not timed: {untimed}")
        return cases, seconds / len(cases)

    def slower_side(self, times_ns: dict[str, float], steps: int) -> Path:
        """Adjusts each wait until it adds about SLOWDOWN."""
        cycles = {run: round(SLOWDOWN * ns * CYCLES_PER_NS) for run, ns in times_ns.items()}
        for step in range(steps):
            side = self.side("slower", cycles)
            cases, _ = self.judge(f"adjust{step}", side, "--min-effect=0.5", "--budget=0")
            for run, case in cases.items():
                factor = SLOWDOWN / max(case["ratio"] - 1, SLOWDOWN / 2)
                cycles[run] = max(3, round(cycles[run] * factor))
        return self.side("slower", cycles)


def count_alarms(bench: Bench, side: Path, runs: int, deadline: float) -> None:
    alarms, seconds = 0, []
    for run in range(runs):
        if time.monotonic() > deadline:
            break
        cases, each = bench.judge(f"equal{run}", side, "--min-effect=0.5")
        moved = [case for case in cases.values() if case["verdict"] in ("regressed", "improved")]
        for case in moved:
            print(f"  alarm in run {run}: {case['name']} {case['ratio'] - 1:+.2%}", flush=True)
        alarms += bool(moved)
        seconds.append(each)
    print(
        f"equal speed: {alarms} of {len(seconds)} runs raised an alarm, "
        f"at {statistics.mean(seconds):.2f} s a case",
        flush=True,
    )


def count_catches(bench: Bench, side: Path, runs: int, truth_rounds: int) -> None:
    truth, _ = bench.judge(
        "truth", side, "--min-effect=0.5", f"--rounds={truth_rounds}", "--budget=0"
    )
    counted = [run for run, case in truth.items() if COUNTED[0] <= case["ratio"] - 1 <= COUNTED[1]]
    caught, seconds = 0, []
    for run in range(runs):
        cases, each = bench.judge(f"slower{run}", side, "--min-effect=0.5")
        caught += sum(cases[case]["verdict"] == "regressed" for case in counted)
        seconds.append(each)
    print(
        f"{len(counted)} of {len(truth)} cases are 1 to 1.5% slower: caught {caught} of "
        f"{runs * len(counted)} times, at {statistics.mean(seconds):.2f} s a case",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("bundles", type=Path, nargs="+")
    add("--runner", type=Path, default=RUNNER)
    add("--equal-runs", type=int, default=50, metavar="N")
    add("--slower-runs", type=int, default=3, metavar="N")
    add("--adjustments", type=int, default=3, metavar="N", help="of the slower side's waits")
    add("--truth-rounds", type=int, default=10, metavar="N")
    add("--seconds", type=float, default=3600, help="start no run of the equal side after this")
    add("--records", type=Path, metavar="DIR", help="keep each run's records here")
    arguments = parser.parse_args()

    deadline = time.monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        equal = bench.side("equal", dict.fromkeys(bench.generation_of, 2))
        if arguments.slower_runs > 0:
            first, _ = bench.judge("first", equal, "--rounds=1", "--budget=0")
            times_ns = {run: case["base_ns"] for run, case in first.items()}
            slower = bench.slower_side(times_ns, arguments.adjustments)
            count_catches(bench, slower, arguments.slower_runs, arguments.truth_rounds)
        if arguments.equal_runs > 0:
            count_alarms(bench, equal, arguments.equal_runs, deadline)


if __name__ == "__main__":
    main()
