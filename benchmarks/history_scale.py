#!/usr/bin/env python3
"""Measures a history's size, its commands and the dashboard's first screen, on a simulated year.

The year has a Git repository, four cards, a driver upgrade, steps and flakes; history_year.cc makes
its records. With the defaults that takes 1.7 GB and about eight minutes. Try `--days 7` first.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
GRIDMARK = BUILD / "bin/gridmark"
COMMITS_A_DAY = 10
FIRST_DAY = 1_767_225_600  # 2026-01-01
AUTHORS = ("Author 1", "Author 2", "Author 3", "Author 4")
UNMEASURED_EVERY = 7  # Before so many measured commits comes one that is not.
PULL_REQUEST_BEHIND = 3  # How many commits main has gained since the pull request began.


def make_repository(folder: Path, count: int) -> str:
    """Returns the hash and time of each measured commit, of a pull request, and of the next."""
    stream: list[str] = []
    measured: list[tuple[int, int]] = []

    def commit(branch: str, seconds: int, start: str = "") -> tuple[int, int]:
        mark = len(stream) + 1
        subject = f"Tune schedule {mark}"
        author = f"{AUTHORS[mark % len(AUTHORS)]} <dev@example.invalid> {seconds} +0000"
        stream.append(
            f"commit refs/heads/{branch}\nmark :{mark}\ncommitter {author}\n"
            f"data {len(subject)}\n{subject}\n{start}\n"
        )
        return mark, seconds

    for i in range(count + 1):
        seconds = FIRST_DAY + i * 86_400 // COMMITS_A_DAY
        if i % UNMEASURED_EVERY == 1:
            commit("main", seconds - 60)
        measured.append(commit("main", seconds))
    base = measured[-PULL_REQUEST_BEHIND - 1][0]
    measured.insert(-1, commit("pull-request", measured[-1][1], f"from :{base}\n"))
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    importer = ["git", "-C", str(folder), "fast-import", "--quiet", "--export-marks=.git/marks"]
    subprocess.run(importer, input="".join(stream), text=True, check=True)
    hashes = dict(line.split() for line in (folder / ".git/marks").read_text().splitlines())
    return "".join(f"{hashes[f':{mark}']} {seconds}\n" for mark, seconds in measured)


def measure(what: str, *command: str | Path, times: int = 1, given: str = "") -> None:
    """Prints the fastest of some runs. Exit code 1 only says that something regressed."""
    runs = []
    for _ in range(times):
        start, before = time.perf_counter(), os.times()
        result = subprocess.run(command, input=given, capture_output=True, text=True)
        if result.returncode not in (0, 1) or (result.returncode == 1 and given):
            raise SystemExit(f"{what}: {result.stderr}")
        runs.append((time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])))
    print("{}: {:.2f} s, with {:.2f} s of CPU".format(what, *min(runs)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument(
        "--timed",
        type=float,
        default=100,
        help="the percentage of unchanged binaries that is timed",
    )
    parser.add_argument("-o", "--output", type=Path, help="keep all in this folder, and reuse it")
    parser.add_argument("--no-dashboard", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.output or Path(scratch)).resolve()
        history, repository = folder / "year.db", folder / "year-repo"
        pull_request, following = folder / "year-pr.jsonl", folder / "year-next.jsonl"
        commits = arguments.days * COMMITS_A_DAY
        if not following.exists():
            subprocess.run(["cmake", "--build", BUILD, "--target", "history_year"], check=True)
            listed = make_repository(repository, commits)
            words = [history, repository, arguments.cases, arguments.timed, pull_request, following]
            measure("simulating", BUILD / "bin/history_year", *map(str, words), given=listed)
        size = history.stat().st_size
        print(
            f"size: {size / 1e6:.0f} MB, {size / commits / arguments.cases:.0f} B a case and commit"
        )

        repo: tuple[str | Path, ...] = ("--repo", repository)
        measure("compare", GRIDMARK, "compare", history, pull_request, *repo, times=3)
        measure("history add", GRIDMARK, "history", "add", history, following, *repo)
        added = json.loads(following.read_text().partition("\n")[0])["commit"]
        measure("history remove", GRIDMARK, "history", "remove", history, added)
        measure("history list", GRIDMARK, "history", "list", history)
        measure("history changes", GRIDMARK, "history", "changes", history)
        if arguments.no_dashboard:
            return
        site = folder / "year-site"
        measure("report", GRIDMARK, "report", history, "-o", site)
        browser = ["chromium", "--headless", "--no-sandbox", f"--screenshot={folder}/year.png"]
        measure("an empty page, with the browser's start", *browser, "about:blank", times=3)
        measure("the first screen, likewise", *browser, (site / "index.html").as_uri(), times=3)


if __name__ == "__main__":
    main()
