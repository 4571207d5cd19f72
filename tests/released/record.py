#!/usr/bin/env python3
"""Fills a release's folder with what that release's programs write and answer.

The folder must hold inputs/ and calls.txt. docs/compatibility.md says when to run this.
"""

import argparse
import getpass
import json
import random
import re
import shutil
import socket
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import declarations
import replay

# Values for the flags whose help gives neither choices, a range nor a default.
SAMPLES = {"--shard": "0/2", "--dims": "n=1", "--params": "{}", "--format": "json"}


class Release:
    def __init__(self, prefix: Path, folder: Path, work: Path) -> None:
        self.prefix, self.programs, self.folder, self.work = prefix, prefix / "bin", folder, work

    def run(self, line: str, may_fail: bool = False) -> str:
        result = replay.shell(self.programs, line, self.work)
        if result.returncode != 0 and not may_fail:
            sys.exit(f"{line} exited with {result.returncode}:\n{result.stderr}")
        return result.stdout

    def write_lines(self, path: Path, lines: list[Any]) -> None:
        texts = (x if isinstance(x, str) else json.dumps(x, separators=(",", ":")) for x in lines)
        path.write_text("".join(f"{text}\n" for text in texts))

    def store_files(self) -> None:
        shutil.copytree(self.folder / "inputs", self.work, dirs_exist_ok=True)
        self.run("gridmark check suite.toml --update")
        self.run("gridmark check every_key.toml --device-specs devices --update")
        self.run("gridmark devices detect --name detected -o detected.toml")
        self.run("gridmark probe --budget 10 --name probed --findings probed.toml")
        self.run("gridmark compile suite.toml --preset cpu -o cpu", may_fail=True)
        self.run("gridmark compile suite.toml --preset gpu -o gpu")
        for words in ("cpu --baseline", "gpu", "cpu --changed-since cpu --filter scale"):
            self.run(f"gridmark-run {words} --commit c0 -o records.jsonl", may_fail=True)
        self.run("gridmark convert gpu.jsonl --to records >>records.jsonl")
        self.store_history()
        self.store_tuning()
        names = ["suite.lock", "every_key.lock", "detected.toml", "probed.toml", "records.jsonl"]
        names += ["base.jsonl", "new.jsonl", "past.jsonl", "history.sql"]
        names += ["trials.jsonl", "tuning.json", "tiles.json"]
        for name in ("cpu", "gpu"):
            shutil.copytree(self.work / name, self.folder / "stored" / name)
        for name in names:
            shutil.copy(self.work / name, self.folder / "stored")

    def store_history(self) -> None:
        """The records above, then 15 commits of invented times. Two cases slow down at c8."""
        noise = random.Random(1)

        def record(name: str, commit: int, ns: float) -> dict[str, Any]:
            return {
                "schema": 1, "kind": "run", "id": name, "name": name, "status": "ok",
                "device": {"name": "h100"}, "commit": f"c{commit}",
                "timestamp": f"2026-01-{commit + 1:02}T00:00:00Z",
                "samples_ns": [round(noise.gauss(ns, 2)) for _ in range(3)],
            }  # fmt: skip

        steps = {"steady": 1000, "meant": 1200, "slowed": 1300}
        past = [record(n, c, steps[n] if c >= 8 else 1000) for c in range(1, 16) for n in steps]
        self.write_lines(self.work / "past.jsonl", past)
        self.run("gridmark history add history.db past.jsonl")
        self.run("gridmark history add history.db records.jsonl")
        self.run("gridmark history expect history.db c8 meant --note 'Rounds correctly now'")
        self.run("gridmark history expect history.db c3 --note 'A new driver'")
        for user in ("ada", "bob"):
            self.run(
                "gridmark submit task task/submission.py --gpu cpu --mode leaderboard "
                f"--user {user} --history history.db --no-sandbox"
            )
        self.run("gridmark leaderboard history.db --mark-hacked 2")
        with closing(sqlite3.connect(self.work / "history.db")) as database:
            dump = list(database.iterdump())
            for pragma in ("application_id", "user_version", "journal_mode"):
                (value,) = database.execute(f"PRAGMA {pragma}").fetchone()
                dump.append(f"PRAGMA {pragma} = {value};")
        self.write_lines(self.work / "history.sql", dump)

        # A pair with every verdict but `unsure`.
        base = dict.fromkeys(("steady", "meant", "slowed", "removed", "failed"), 1300)
        new = {"steady": 1300, "meant": 1200, "slowed": 1600, "added": 1000}
        failed = record("failed", 17, 0) | {"status": "crash", "error": "a fault", "samples_ns": []}
        self.write_lines(self.work / "base.jsonl", [record(n, 16, base[n]) for n in base])
        self.write_lines(self.work / "new.jsonl", [*(record(n, 17, new[n]) for n in new), failed])

    def store_tuning(self) -> None:
        """With no GPU the times are invented, so that the last candidate of each dispatch wins."""
        self.run("gridmark tune tuned.toml --candidates 3 --compile-only candidates")
        self.run("gridmark-run candidates -o tried.jsonl")
        lines = (self.work / "tried.jsonl").read_text().splitlines()
        kept = ("schema", "kind", "id", "name", "device", "compiler", "trial")
        trials = [
            {key: run[key] for key in kept}
            | {"status": "ok", "verified": True, "samples_ns": [9000 - 100 * i] * 3}
            | {"time_ns": {"median": 9000 - 100 * i}}
            for i, run in enumerate(r for r in map(json.loads, lines) if r["kind"] == "run")
        ]
        self.write_lines(self.work / "all_trials.jsonl", trials)
        self.write_lines(self.work / "trials.jsonl", trials[:3])
        self.run("gridmark tuning add tuning.json all_trials.jsonl")
        self.run("gridmark compile tuned.toml --tuning tuning.json -o tuned")
        self.write_lines(self.work / "tiles.json", [replay.tiles_of(self.work / "tuned")])

    def commands(self, command: str) -> Iterator[tuple[str, str]]:
        text = self.run(f"{command} --help")
        inner = re.findall(r"^  (\w+) ", text.partition("Subcommands:")[2], re.MULTILINE)
        if not inner:
            yield command, text
        for name in inner:
            yield from self.commands(f"{command} {name}")

    def command_lines(self, command: str, help_text: str) -> list[str]:
        """Few lines that between them have every spelling and choice, and both ends of a range."""
        entry = r"^ {2,4}([-\w,]+)(?: (\S+(?: \S+)*))?\s"
        entries = dict(re.findall(entry, help_text, re.MULTILINE))
        del entries["-h,--help"]
        entries.pop("--version", None)
        uses = {name: list(uses_of(name, text)) for names, text in entries.items()
                for name in names.split(",")}  # fmt: skip
        required = [names.split(",")[0] for names, text in entries.items() if "REQUIRED" in text]

        def line_of(chosen: dict[str, str]) -> str:
            words = {name: uses[name][0] for name in required} | chosen
            order = [name for names in entries for name in names.split(",") if name in words]
            return " ".join([command, *(words[name] for name in order)])

        lines: list[dict[str, str]] = []
        for names, text in entries.items():
            first = names.split(",")[0]
            needs = re.findall(r"--[\w-]+", text.partition("Needs:")[2].partition("Excludes:")[0])
            for _ in range(2):  # What those need in turn.
                for need in [text for n, text in entries.items() if n.split(",")[-1] in needs]:
                    needs += re.findall(r"--[\w-]+", need.partition("Needs:")[2].split("Exc")[0])
            for use in (use for name in names.split(",") for use in uses[name]):
                wanted = {need: uses[need][0] for need in needs if need not in names.split(",")}
                for line in [*lines, {}]:
                    joined = wanted | line | {first: use}
                    if first not in line and not replay.parses(self.programs, line_of(joined)):
                        lines += [] if line else [line]
                        line.update(joined)
                        break
                else:
                    sys.exit(f"{command} does not take {use}; add a value to SAMPLES")
        return [line_of(line) for line in lines]

    def record_interface(self) -> None:
        commands = [*self.commands("gridmark"), *self.commands("gridmark-run")]
        lines = [line for command in commands for line in self.command_lines(*command)]
        self.write_lines(self.folder / "flags.txt", lines)

        shared = self.prefix / "share/gridmark"
        cases = []
        for suite in sorted(path.stem for path in shared.glob("suites/*.toml")):
            listed = json.loads(self.run(f"gridmark list {suite} --format json"))
            ids = [case["id"][:8] for case in listed["generations"] + listed["runs"]]
            cases.append(" ".join([suite, *ids]))
        self.write_lines(self.folder / "ids.txt", cases)

        include = self.prefix / "include/gridmark"
        headers = sorted(str(path.relative_to(include)) for path in include.rglob("*.h"))
        statements = declarations.statements(include, headers)
        self.write_lines(self.folder / "declarations.txt", statements)

    def record_answers(self) -> None:
        answers = []
        for call in re.findall(r"^\w.*", (self.folder / "calls.txt").read_text(), re.MULTILINE):
            with tempfile.TemporaryDirectory() as folder:
                replay.unpack(self.folder, Path(folder))
                kept, said = replay.answer(self.programs, call, Path(folder))
            if kept["code"] != 0:
                print(f"{kept['code']} from {call}\n  {said.strip()[-200:]}")
            answers.append({"call": call} | kept)
        self.write_lines(self.folder / "answers.jsonl", answers)

    def refuse_private_names(self) -> None:
        paths = [self.prefix, self.work, Path.home(), Path(tempfile.gettempdir())]
        names = [*map(str, paths), f'"{socket.gethostname()}"', f'"{getpass.getuser()}"']
        for path in self.folder.rglob("*"):
            for name in names:
                if path.is_file() and name.encode() in path.read_bytes():
                    sys.exit(f"{path} holds {name}")


def uses_of(name: str, text: str) -> Iterator[str]:
    """The ways to give one flag or positional argument, from its entry in the help."""
    kind = re.split(r" ?(?:Needs|Excludes):|REQUIRED", text)[0].strip()
    values = [SAMPLES.get(name, "1")]
    if choices := re.search(r":\{(.*?)\}", kind):
        values = choices[1].split(",")
    elif ends := re.search(r"in \[(\S+) - (\S+)\]", kind):
        values = list(ends.groups())
    for value in values:
        use = value if not name.startswith("-") else f"{name} {value}" if kind else name
        yield f"{use} {use}" if kind.endswith((" ...", " (repeatable)")) else use


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where the release is installed")
    parser.add_argument("folder", type=Path, help="the release's folder in tests/released")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        release = Release(arguments.prefix.resolve(), arguments.folder, Path(work))
        if not (arguments.folder / "stored").exists():
            release.store_files()
        release.record_interface()
        release.record_answers()
        release.refuse_private_names()


if __name__ == "__main__":
    main()
