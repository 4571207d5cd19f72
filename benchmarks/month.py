#!/usr/bin/env python3
"""Simulates months of a team's CI on a pool of cards, and counts what Gridmark gets wrong.

Each pull request is a branch of a real git repository, which `compare` holds against the history.
After each merge, `history changes --check` judges main. No time here is a measurement.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

GRIDMARK = Path(__file__).resolve().parent.parent / "build/bin/gridmark"
MERGES = 90  # Three a day.
CARDS = 4
# The merges at which something is planted.
REVERTED, REVERT, SPEED_UP, KEPT, WRONG, WRONG_FIXED, BROAD = 25, 32, 37, 43, 50, 54, 80
ROLLOUT = 60  # From here on, one more card gets the new driver at every third merge.
GRACE = 3  # The merges that an alert may outlast its cause.
DRIVER = "driver"

Json = dict[str, Any]


@dataclass
class Case:
    """How one case behaves on the fleet."""

    name: str
    noise: float
    heavy_tails: bool
    mode_gap: float  # Zero with one mode.
    mode_memory: float  # The chance that a run keeps the mode of the run before.
    crash_rate: float
    driver_cost: float
    cards: dict[int, float] = field(default_factory=dict)
    is_high: bool = False


@dataclass(frozen=True)
class Build:
    """What one commit makes of a case."""

    code: str
    ns: float
    is_wrong: bool = False


@dataclass
class Outcome:
    """What a month planted, and what the two gates made of it."""

    planted: int = 0
    delays: list[int] = field(default_factory=list)  # In merges, for each found change of code.
    missed: list[str] = field(default_factory=list)
    false_alerts: set[str] = field(default_factory=set)
    bad_requests: int = 0
    passed_bad_requests: list[str] = field(default_factory=list)
    failed_good_requests: list[str] = field(default_factory=list)


def make_case(chance: random.Random, index: int) -> Case:
    has_modes = index % 4 == 3
    return Case(
        name=f"case{index}",
        noise=math.exp(chance.uniform(math.log(0.001), math.log(0.006))),
        heavy_tails=index % 4 in (1, 2),
        mode_gap=chance.uniform(0.02, 0.05) if has_modes else 0,
        mode_memory=0.7 if index % 8 == 7 else 0,
        crash_rate=0.1 if index % 8 == 2 else 0,
        driver_cost=chance.uniform(0.06, 0.1) if index % 5 == 0 else 0,
    )


class Month:
    def __init__(
        self,
        folder: Path,
        seed: int,
        *,
        cases: int,
        cloud: bool = False,
        churn: bool = False,
        program: Path = GRIDMARK,
    ) -> None:
        self.folder, self.program, self.cloud, self.churn = folder, program, cloud, churn
        self.chance = random.Random(seed)
        self.cases = [make_case(self.chance, index) for index in range(cases)]
        self.builds = [{c.name: Build("0", self.chance.uniform(2e4, 2e6)) for c in self.cases}]
        self.outcome = Outcome()
        # By case and merge, or DRIVER: the merge that ends it. Found ones are in `found`.
        self.regressions: dict[tuple[str, int | str], int] = {}
        self.found: set[tuple[str, int | str]] = set()
        self.make_repository()

    def call(self, *words: object, text: str = "") -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [str(word) for word in words],
            cwd=self.folder, input=text, text=True, capture_output=True, check=False,
        )  # fmt: skip
        if done.returncode not in (0, 1):
            raise RuntimeError(f"{words}: {done.stderr}")
        return done

    def make_repository(self) -> None:
        """Each request branches from main, or from up to two merges before its tip."""
        self.bases = [0]
        stream = ""
        for merge in range(MERGES + 1):
            time = 1767225600 + merge * 8 * 3600
            who = f"committer Dev {merge % 7} <dev@example.invalid> {time} +0000"
            parents = ""
            if merge > 0:
                behind = 0 if merge in (REVERT, WRONG_FIXED) else self.chance.choice([0, 0, 1, 2])
                self.bases.append(max(merge - 1 - behind, 0))
                stream += f"commit refs/future/request\nmark :{2 * merge}\n{who}\n"
                stream += f"data <<.\nWork on {merge}\n.\nfrom :{2 * self.bases[-1] + 1}\n\n"
                parents = f"from :{2 * merge - 1}\nmerge :{2 * merge}\n"
            stream += f"commit refs/future/main\nmark :{2 * merge + 1}\n{who}\n"
            stream += f"data <<.\nMerge request {merge}\n.\n{parents}\n"
        self.call("git", "init", "-q", "-b", "main", "repo")
        marks = self.folder.resolve() / "marks"
        self.call("git", "-C", "repo", "fast-import", f"--export-marks={marks}", text=stream)
        names = dict(line.split() for line in marks.read_text().splitlines())
        self.merges = [names[f":{2 * merge + 1}"] for merge in range(MERGES + 1)]
        self.requests = {merge: names[f":{2 * merge}"] for merge in range(1, MERGES + 1)}

    def factors_of(self, merge: int) -> dict[str, float]:
        """The cases whose code a request changes, each with what that does to its time."""
        names = [case.name for case in self.cases]
        factors = {name: 1.0 for name in names if self.chance.random() < 0.1}
        count = {REVERTED: len(names) // 3, SPEED_UP: 2, KEPT: 2, BROAD: len(names)}.get(merge, 0)
        for case in self.chance.sample(self.cases, count):
            # Ten times the noise or more, which the modes' deviation is part of.
            least = max(10 * math.hypot(case.noise, case.mode_gap / 2), 0.04)
            factor = 1 + least * self.chance.uniform(1, 2) * (2 if self.cloud else 1)
            factors[case.name] = 1 / factor if merge == SPEED_UP else factor
        if merge == REVERT:
            factors |= {name: 1 / factor for name, factor in self.reverted.items()}
        if merge == REVERTED:
            self.reverted: dict[str, float] = factors
        return factors

    def apply(self, merge: int, base: int, factors: dict[str, float]) -> dict[str, Build]:
        builds = dict(self.builds[base])
        for name, factor in factors.items():
            old = builds[name]
            builds[name] = replace(old, code=f"{old.code}+{merge}", ns=old.ns * factor)
            if merge == REVERT and old.code.endswith(f"+{REVERTED}") and name in self.reverted:
                builds[name] = self.builds[REVERTED - 1][name]
        if merge in (WRONG, WRONG_FIXED):
            old = builds["case1"]
            builds["case1"] = Build(f"{old.code}!{merge}", old.ns, is_wrong=merge == WRONG)
        return builds

    def time_of(self, case: Case, build: Build, card: int, has_new_driver: bool) -> float:
        chance = self.chance
        if card not in case.cards:
            is_odd = chance.random() < 0.08
            case.cards[card] = chance.uniform(0.03, 0.19) if is_odd else chance.uniform(-0.01, 0.01)
        if chance.random() >= case.mode_memory:
            case.is_high = chance.random() < 0.35
        noise = chance.gauss(0, case.noise)
        if case.heavy_tails:  # Student's t, with three degrees of freedom.
            noise /= math.sqrt(chance.gammavariate(1.5, 2) / 3)
        factors = case.cards[card], case.mode_gap * case.is_high, case.driver_cost * has_new_driver
        return build.ns * math.exp(noise) * math.prod(1 + factor for factor in factors)

    def measure(self, file: str, commit: str, merge: int, builds: dict[str, Build]) -> None:
        chance = self.chance
        card = chance.randrange(10**6 if self.cloud else CARDS)
        has_new_driver = merge >= ROLLOUT + 3 * (card % CARDS)
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(
            hours=8 * merge + (file == "main.jsonl")
        )
        lines = []
        for case in self.cases:
            build = builds[case.name]
            record: Json = {
                "schema": 1, "kind": "run", "id": f"id-{case.name}", "name": case.name,
                "status": "wrong_result" if build.is_wrong else "ok", "commit": commit,
                "device": {"name": "h100", "product": "H100", "uuid": f"GPU-{card}"},
                "driver": "590" if has_new_driver else "580",
                "binary_hash": case.name + (commit if self.churn else build.code),
                "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ"),
            }  # fmt: skip
            if chance.random() < case.crash_rate:
                # A request's run is tried again. One of main is not, and so shows the crash.
                if file == "main.jsonl":
                    record["status"] = "crash"
                else:
                    record["all_attempts"] = [{"status": "crash"}, {"status": "ok"}]
            if record["status"] == "ok":
                ns = self.time_of(case, build, card, has_new_driver)
                record["samples_ns"] = [round(ns * chance.gauss(1, 0.001)) for _ in range(7)]
            lines.append(json.dumps(record) + "\n")
        (self.folder / file).write_text("".join(lines))

    def judge_request(self, merge: int, is_bad: bool) -> None:
        done = self.call(
            self.program, "compare", "history.db", "pr.jsonl", "--repo", "repo", "--format", "json"
        )
        costs = {case.name: case.driver_cost for case in self.cases}
        red = [
            case
            for case in json.loads(done.stdout)["cases"]
            if case["verdict"] in ("regressed", "failed")
        ]
        # The new driver is a true slowdown, and a request may be the first to run on it.
        blamed = [
            case["name"]
            for case in red
            if not (costs[case["name"]] and DRIVER in case["cause"]["summary"])
        ]
        self.outcome.bad_requests += is_bad
        if is_bad and not (done.returncode == 1 and blamed):
            self.outcome.passed_bad_requests.append(f"request {merge}")
        if not is_bad and done.returncode == 1 and (blamed or not red):
            self.outcome.failed_good_requests.append(f"request {merge}: {' '.join(blamed)}")

    def judge_main(self, merge: int) -> None:
        done = self.call(
            self.program, "history", "changes", "history.db", "--check", "--format", "json"
        )
        report = json.loads(done.stdout)
        alerts = [change for change in report["changes"] + report["failures"] if change["alert"]]
        if done.returncode != bool(alerts):
            raise RuntimeError(f"--check gave {done.returncode} for {len(alerts)} alerts")
        for alert in alerts:
            at = self.merges.index(alert["commit"])
            cause = alert["cause"]
            # A case that crashed or was wrong at the planted merge shows it at its next run.
            first = self.merges.index(alert["previous_commit"]) + 1
            keys: list[tuple[str, int | str]] = [(alert["name"], m) for m in range(first, at + 1)]
            if DRIVER in cause["summary"]:
                keys.append((alert["name"], DRIVER))
            true = [key for key in keys if merge < self.regressions.get(key, -GRACE) + GRACE]
            if not true:
                self.outcome.false_alerts.add(f"{alert['name']} at {at}: {cause['summary']}")
            for key in set(true) - self.found:
                self.found.add(key)
                if isinstance(key[1], int):
                    self.outcome.delays.append(merge - key[1])
            # The team accepts what it will not revert.
            if true and self.regressions[true[0]] > MERGES:
                self.call(
                    self.program, "history", "expect", "history.db", alert["commit"], alert["id"]
                )

    def run(self, *, requests: bool = True, last: int = MERGES) -> Outcome:
        for merge in range(last + 1):
            if merge > 0:
                factors = self.factors_of(merge)
                slowed = [name for name, factor in factors.items() if factor > 1]
                for name in slowed:
                    self.regressions[name, merge] = REVERT if merge == REVERTED else MERGES + 1
                builds = self.apply(merge, self.bases[merge], factors)
                self.measure("pr.jsonl", self.requests[merge], merge, builds)
                if requests:
                    self.judge_request(merge, is_bad=bool(slowed) or merge == WRONG)
                self.builds.append(self.apply(merge, merge - 1, factors))
            if merge == WRONG:
                self.regressions["case1", merge] = WRONG_FIXED
            if merge == ROLLOUT:
                self.regressions |= {
                    (c.name, DRIVER): MERGES + 1 for c in self.cases if c.driver_cost
                }
            self.call("git", "-C", "repo", "update-ref", "refs/heads/main", self.merges[merge])
            self.measure("main.jsonl", self.merges[merge], merge, self.builds[merge])
            files = ["main.jsonl", "pr.jsonl"] if merge > 0 else ["main.jsonl"]
            self.call(self.program, "history", "add", "history.db", *files, "--repo", "repo")
            self.judge_main(merge)
        self.outcome.planted = len(self.regressions)
        self.outcome.missed = [f"{n} at {at}" for n, at in self.regressions.keys() - self.found]
        return self.outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="how many months")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=16)
    parser.add_argument("--cloud", action="store_true", help="run each job on a new card")
    parser.add_argument("--churn", action="store_true", help="change every binary at every commit")
    parser.add_argument("--no-requests", action="store_true", help="leave out `compare`")
    parser.add_argument("--keep", type=Path, help="a new folder for each month's files")
    parser.add_argument("--last", type=int, default=MERGES, help="stop after this merge")
    options = parser.parse_args()
    months = []
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)) / str(seed)
            folder.mkdir(parents=True)
            month = Month(
                folder, seed, cases=options.cases, cloud=options.cloud, churn=options.churn
            ).run(requests=not options.no_requests, last=options.last)
        months.append(month)
        for what in ("missed", "false_alerts", "passed_bad_requests", "failed_good_requests"):
            for mistake in sorted(getattr(month, what)):
                print(f"seed {seed}, {what.replace('_', ' ')}: {mistake}", flush=True)
    planted = sum(month.planted for month in months)
    delays = [delay for month in months for delay in month.delays]
    print(
        f"history changes: found {planted - sum(len(m.missed) for m in months)} of {planted};",
        f"{sum(delay <= 1 for delay in delays)} of {len(delays)} changes of code by the next merge",
        f"(median delay {statistics.median(delays or [0])});",
        f"{sum(len(m.false_alerts) for m in months)} false alerts,",
        f"in {sum(bool(m.false_alerts) for m in months)} of {len(months)} months",
    )
    if not options.no_requests:
        bad = sum(month.bad_requests for month in months)
        print(
            f"compare: failed {bad - sum(len(m.passed_bad_requests) for m in months)} of {bad} bad",
            f"requests, and {sum(len(m.failed_good_requests) for m in months)}",
            f"of {options.last * len(months) - bad} good ones",
        )


if __name__ == "__main__":
    main()
