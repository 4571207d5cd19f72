"""The loop of the example programs, which time their own steps."""

import argparse
import contextlib
import fcntl
import time
from collections.abc import Callable


def add_loop_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--lock", help="a file by which copies that share a card take turns")


def run_loop(
    flags: argparse.Namespace, step: Callable[[], None], wait: Callable[[], object]
) -> None:
    for _ in range(3):
        step()
    wait()
    with contextlib.ExitStack() as held:
        if flags.lock:
            print("waiting", flush=True)
            fcntl.flock(held.enter_context(open(flags.lock, "w")), fcntl.LOCK_EX)
        start = time.perf_counter()
        for _ in range(flags.steps):
            step()
        wait()
        print(f"step_ms {1e3 * (time.perf_counter() - start) / flags.steps:.4f}")
