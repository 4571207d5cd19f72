"""Measures `trace` and `ab` on the programs in benchmarks/programs. It needs an NVIDIA GPU.

overhead  A step's time traced and alone, by turns, as the program itself measures it
equal     How many runs of `ab` raise an alarm when both sides are the same
"""

import argparse
import fcntl
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE

PROGRAMS = Path(__file__).resolve().parent / "programs"
TRAIN = [sys.executable, str(PROGRAMS / "train.py")]


def step_ms(output: str) -> float:
    return float(re.findall(r"step_ms (\S+)", output)[-1])


def one_by_one(commands: list[list[str]], lock: Path) -> list[float]:
    return [step_ms(subprocess.check_output(one, text=True, stderr=DEVNULL)) for one in commands]


def started_together(commands: list[list[str]], lock: Path) -> list[float]:
    """Python's start is slow, so all start at once. Then their loops run one at a time."""
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        runs = [
            subprocess.Popen([*one, "--lock", lock], stdout=PIPE, stderr=DEVNULL, text=True)
            for one in commands
        ]
        for run in runs:
            assert run.stdout and run.stdout.readline() == "waiting\n"
    return [step_ms(run.communicate()[0]) for run in runs]


def overhead(flags: argparse.Namespace, scratch: Path) -> None:
    heat = str(scratch / "heat")
    subprocess.run(["nvcc", "-O2", "-arch=native", PROGRAMS / "heat.cu", "-o", heat], check=True)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(scratch))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    steps = str(flags.steps)
    jax = [sys.executable, str(PROGRAMS / "train_jax.py")]
    for name, command, measure in [
        ("CUDA", [heat, steps], one_by_one),
        ("CUDA graph", [heat, steps, "16", "graph"], one_by_one),
        ("CUDA, 65,536 tiny blocks in each kernel", [heat, steps, "1"], one_by_one),
        ("torch.compile", [*TRAIN, "--steps", steps], started_together),
        ("JAX", [*jax, "--steps", steps], started_together),
    ]:
        if not re.search(flags.filter, name):
            continue
        one_by_one([command], scratch / "card")  # It compiles and tunes.
        sides = [command, [flags.program, "trace", "--", *command]]
        times = measure(sides * flags.runs, scratch / "card")
        alone, traced = sorted(times[::2]), sorted(times[1::2])
        change = 100 * (statistics.median(traced) / statistics.median(alone) - 1)
        print(f"{name}: {change:+.1f}%; ms alone {alone}, and traced {traced}", flush=True)


def equal(flags: argparse.Namespace, scratch: Path) -> None:
    def run(number: int) -> bool:
        # Most of a run is Python's start, so only the loops take turns.
        lock = ["--lock", str(scratch / "card")]
        keep = ["-o", str(flags.output / str(number))] if flags.output else []
        result = subprocess.run(
            [flags.program, "ab", "--format", "json", *keep, "--", *TRAIN, *lock],
            env=os.environ | {"GRIDMARK_LOCK_DIR": str(scratch / str(number))},
            capture_output=True,
            text=True,
        )
        if result.returncode not in (0, 1):
            sys.exit(result.stderr)
        counts = json.loads(result.stdout)["counts"]
        print(number, {verdict: count for verdict, count in counts.items() if count}, flush=True)
        return bool(result.returncode or counts["improved"])

    with ThreadPoolExecutor(flags.runs) as pool:
        print(f"{sum(pool.map(run, range(flags.runs)))} of {flags.runs} runs raised an alarm")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["overhead", "equal"])
    parser.add_argument("--program", default="gridmark-run")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--steps", type=int, default=100, help="of each run of `overhead`")
    parser.add_argument("--filter", default="", help="the programs of `overhead`")
    parser.add_argument("--output", type=Path, help="keep the records of `equal` here")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"overhead": overhead, "equal": equal}[flags.what](flags, Path(scratch))


if __name__ == "__main__":
    main()
