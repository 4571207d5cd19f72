#!/usr/bin/env python3
"""The steps of gridmark.yml and gitlab-ci.yml. Copy it to ci/, and run it from the root.

  build              Builds and compiles two commits, diffs their code, and plans the measuring.
  report             Gives the verdicts. It comments on a pull request, or stores main's records.
  announce           Opens an issue for each commit of main with a new regression.
  dashboard DIR      Writes the dashboard.
  start [FILE]       Makes the history, empty or from a file. It never replaces one.
  history VERB ...   Runs `gridmark history VERB` on the stored history, and stores the result.

Gridmark's docs/ci.md describes the GM_ variables that it reads.
"""

from __future__ import annotations

import base64
import gzip
import inspect
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

WORK = Path("gridmark-ci")  # Goes from `build` to the other jobs.
RECORDS = Path("gridmark-records")  # Comes back from the GPU hosts, with a folder for each job.
STORE = WORK / "store"  # A checkout of REF.
DB = WORK / "history.db"
REF = "refs/gridmark/history"  # No branch, so that clones do not fetch it.
PART_BYTES = 32 << 20  # GitHub refuses files of over 100 MiB.
BODY_CHARACTERS = 65_000  # And comments of over 65,536 characters.

# A GPU host needs only a shell. The exit codes that pass are those of cases, which `report` judges.
MEASURE = """# Usage: sh measure.sh DEVICE SHARD
PATH="$PATH:$PWD/{work}"
device=$1 shard=$2 out="{records}/$1-${{2%/*}}"
rm -rf {records}
mkdir -p "$out"
for idle in {idle}; do
  if [ "$device" = "$idle" ]; then echo "The preset has no case for $device."; exit 0; fi
done
code=0
run() {{
  gridmark-run {work}/new --device "$device" --shard "$shard" --commit {commit} "$@"
  ended=$?
  case $ended in 0 | 1 | 110 | 112 | 113 | 114) ;; *) code=$ended ;; esac
}}
if {all}; then run -o "$out/all.jsonl"; fi
if {pair}; then
  run --against {work}/base --judge --counters "$out/counters.jsonl" \\
    -o "$out/new.jsonl" --against-output "$out/base.jsonl"
fi
if grep -rq '"no_device"' "$out"; then exit 1; fi
exit "$code"
"""


def setting(name: str, default: str = "") -> str:
    return os.environ.get(f"GM_{name}") or default


SUITE = setting("SUITE", "suite.toml")
SELECTION = [SUITE, "--preset", setting("PRESET", "nightly")]
MAIN = setting("MAIN", "main")
ON_MAIN = setting("ON_MAIN") == "true"
GITLAB = "GITLAB_CI" in os.environ


def run(*words: object, allow: tuple[int, ...] = (), **options: Any) -> str:
    """Returns what a command prints. An exit code other than 0 and those allowed is an error."""
    done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True, **options)
    if done.returncode not in (0, *allow):
        print(done.stdout, end="", flush=True)
        done.check_returncode()
    return str(done.stdout).strip()


def gridmark_json(*words: object, **options: Any) -> Any:
    return json.loads(run("gridmark", *words, "--format", "json", **options))


def read_records(pattern: str, folder: Path = RECORDS) -> list[Any]:
    # A job that was killed may have left half a line at the end.
    files = sorted(folder.glob(pattern))
    return [json.loads(line) for file in files for line in file.read_bytes().split(b"\n")[:-1]]


def write_records(name: str, records: list[Any]) -> Path:
    (WORK / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return WORK / name


# Building


def base_commit() -> str:
    """The commit to compare with, or "" if there is none."""

    def resolve(name: str) -> str:
        return run("git", "rev-parse", "-q", "--verify", f"{name}^{{commit}}", allow=(1,))

    if ON_MAIN:  # A force push may have removed the last tip.
        return resolve(setting("BASE", "HEAD^")) or resolve("HEAD^")
    return resolve(setting("BASE") or run("git", "merge-base", "HEAD", f"origin/{MAIN}"))


def compile_at(commit: str, side: str) -> None:
    """Both commits build in the same folder, so the second build is incremental."""
    run("git", "checkout", "-q", "--force", "--detach", commit)
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", setting("BUILD")], check=True)
    # A case that does not compile is a record too.
    print(run("gridmark", "compile", *SELECTION, "-o", WORK / side, allow=(1,)))


def build() -> None:
    if run("git", "status", "--porcelain", "--untracked-files=no", "--ignore-submodules"):
        sys.exit("Commit your changes first: this checks out other commits.")
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir()
    head, base = run("git", "rev-parse", "HEAD"), base_commit()
    branch = run("git", "branch", "--show-current")
    try:
        if base:
            compile_at(base, "base")
    except subprocess.CalledProcessError as error:
        print(f"The base, {base}, does not build: {error}", file=sys.stderr)
        base = ""
    try:
        compile_at(head, "new")
    finally:
        run("git", "checkout", "-q", branch or head)
    print(run("gridmark", "check", SUITE))

    cases = gridmark_json("list", *SELECTION)["runs"]
    names = {case["id"]: case["name"] for case in cases}
    sides, changed, diff = [WORK / "base", WORK / "new"], [], ""
    if base:
        listing = gridmark_json("list", *SELECTION, "--changed", *sides)
        changed = [case["id"] for case in listing["runs"]]
        diff = run("gridmark", "diff", *sides, "--format", "markdown", allow=(1, 2))
        print(diff)
    matrix = ""
    if names if ON_MAIN else changed:
        # Main times every case, since a history must also see drift and new drivers.
        only: list[object] = [] if ON_MAIN else ["--changed", *sides]
        shards = ["--format", "github", "--shards", setting("SHARDS", "1")]
        matrix = run("gridmark", "list", *SELECTION, *shards, *only)
    (WORK / "matrix.json").write_text(matrix)
    plan = {"head": head, "base": base, "changed": changed, "names": names, "diff": diff}
    (WORK / "plan.json").write_text(json.dumps(plan))
    switches = {"all": json.dumps(ON_MAIN), "pair": json.dumps(bool(changed))}
    # GitLab starts a job for each of the suite's devices, whether or not the preset uses it.
    devices = {case["device"] for case in gridmark_json("list", SUITE)["runs"]}
    switches["idle"] = shlex.join(sorted(devices - {case["device"] for case in cases}))
    script = MEASURE.format(work=WORK, records=RECORDS, commit=head, **switches)
    (WORK / "measure.sh").write_text(script)
    if runner := shutil.which("gridmark-run"):  # For GPU hosts that have none.
        shutil.copy(runner, WORK)


# The history is one commit with no parent at REF, so what is pruned from it frees room.


def git(*words: object, **options: Any) -> str:
    variables = dict(os.environ)
    if token := setting("TOKEN"):
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        variables["GIT_CONFIG_COUNT"] = "1"
        variables["GIT_CONFIG_KEY_0"] = "http.extraHeader"
        variables["GIT_CONFIG_VALUE_0"] = f"Authorization: Basic {login}"
    return run("git", "-C", STORE, *words, env=variables, **options)


def remote() -> str:
    return f"{setting('URL')}.git" if setting("URL") else run("git", "remote", "get-url", "origin")


def stored_version() -> str:
    run("git", "init", "-q", STORE)
    return git("ls-remote", remote(), REF).partition("\t")[0]


def fetch() -> str:
    if not stored_version():
        sys.exit(f"There is no history at {REF}. Restore or make it with `gridmark_ci.py start`.")
    git("fetch", "-q", "--depth=1", remote(), REF)
    git("reset", "-q", "--hard", "FETCH_HEAD")
    git("clean", "-qfd")
    with DB.open("wb") as whole:
        for part in sorted(STORE.glob("history.db.*")):
            whole.write(part.read_bytes())
    return git("rev-parse", "HEAD")


def push(version: str) -> None:
    """Fails unless the stored history is still that version."""
    for part in STORE.glob("history.db.*"):
        part.unlink()
    with DB.open("rb") as whole:
        for number, data in enumerate(iter(lambda: whole.read(PART_BYTES), b"")):
            (STORE / f"history.db.{number:04}").write_bytes(data)
    if DB.stat().st_size > 1e9:
        print("The history has over 1 GB. Use `gridmark_ci.py history prune`.", file=sys.stderr)
    git("add", "--all", "--force")
    tree = git("write-tree")
    if not version or tree != git("rev-parse", "HEAD^{tree}"):
        author = ["-c", "user.name=Gridmark", "-c", "user.email=gridmark@localhost"]
        commit = git(*author, "commit-tree", "-m", "Gridmark's history", tree)
        git("push", "-q", f"--force-with-lease={REF}:{version}", remote(), f"{commit}:{REF}")


def update(change: Callable[[], object]) -> None:
    """Changes the stored history. If another job got there first, it starts over from theirs."""
    while True:
        version = fetch()
        change()
        try:
            return push(version)
        except subprocess.CalledProcessError:
            if stored_version() == version:
                sys.exit(f"Could not push {REF}. May the token write to the repository?")


def start(file: str = "") -> None:
    shutil.rmtree(STORE, ignore_errors=True)
    if stored_version():
        sys.exit(f"There is a history at {REF} already.")
    DB.unlink(missing_ok=True)
    if file:
        run("gridmark", "history", "backup", file, DB)
    run("gridmark", "history", "add", DB, "--branch", MAIN)
    push("")


def history(verb: str, *words: str) -> None:
    update(lambda: print(run("gridmark", "history", verb, DB, *words)))


def store(commit: str, records: list[Any], regression: str) -> None:
    """Adds the cases that the commit lacks, so a second run completes the first."""
    known = []
    if any(row["commit"] == commit for row in gridmark_json("history", "list", DB)["commits"]):
        export = run("gridmark", "history", "export", DB, "--commit", commit)
        known = [json.loads(line) for line in export.split("\n")]
    new = {(record["kind"], record["id"]): record for record in records}
    for record in known:
        new.pop((record["kind"], record["id"]), None)
    if new:
        file = write_records("stored.jsonl", list(new.values()))
        print(run("gridmark", "history", "add", DB, file, "--repo", ".", "--branch", MAIN))
    if regression:
        (STORE / f"{commit}.md").write_text(regression)  # Until `announce` has opened its issue.
        if (WORK / "why.json").exists():
            causes = gzip.compress((WORK / "why.json").read_bytes(), mtime=0)
            (STORE / f"{commit}.json.gz").write_bytes(causes)


# GitHub's and GitLab's APIs


def api(path: str, method: str = "GET", **fields: object) -> Any:
    if not (setting("API").startswith(("https://", "http://")) and setting("PROJECT")):
        raise OSError("Comments and issues need GM_API, which is a web address, and GM_PROJECT.")
    headers = {"Authorization": f"Bearer {setting('TOKEN')}", "Content-Type": "application/json"}
    data = json.dumps(fields).encode() if fields else None
    request = urllib.request.Request(f"{setting('API')}/{path}", data, headers, method=method)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


def find_own(path: str, marker: str, query: str = "") -> Any:
    """The comment or issue that we wrote and that begins with the marker, or None."""
    me = api("user")["username"] if GITLAB else "github-actions[bot]"
    for page in itertools.count(1):
        items = api(f"{path}?per_page=100&page={page}{query}")
        for item in items:
            user = item.get("author" if GITLAB else "user") or {}  # A deleted account is null.
            text = item.get("body") or item.get("description") or ""
            if user.get("username" if GITLAB else "login") == me and text.startswith(marker):
                return item
        if len(items) < 100:
            return None


def comment(number: str, text: str) -> None:
    project = setting("PROJECT")
    if GITLAB:
        head = api(f"{project}/merge_requests/{number}")["sha"]
        comments = edits = f"{project}/merge_requests/{number}/notes"
    else:
        head = api(f"{project}/pulls/{number}")["head"]["sha"]
        comments, edits = f"{project}/issues/{number}/comments", f"{project}/issues/comments"
    if head != setting("HEAD"):
        print("A later push has its own verdicts, so these are not posted.", file=sys.stderr)
        return
    marker = f"<!-- gridmark_ci {shlex.join(SELECTION[::2])} -->"
    body = f"{marker}\n{text}"[:BODY_CHARACTERS]
    if own := find_own(comments, marker):
        api(f"{edits}/{own['id']}", "PUT" if GITLAB else "PATCH", body=body)
    else:
        api(comments, "POST", body=body)


def open_issue(commit: str, text: str) -> str:
    """Returns the address of the commit's issue, which is opened only once."""
    issues, marker = f"{setting('PROJECT')}/issues", f"<!-- gridmark_ci regression {commit} -->"
    issue = find_own(issues, marker, "&state=all&labels=gridmark")
    if not issue:
        subject = run("git", "show", "-s", "--format=%s", commit, "--", allow=(128,))
        title = f"Regression at {commit[:10]}: {subject}"[:200]
        body = f"{marker}\nFirst seen at {commit}.\n\n{text}"[:BODY_CHARACTERS]
        if GITLAB:
            issue = api(issues, "POST", title=title, description=body, labels="gridmark")
        else:
            issue = api(issues, "POST", title=title, body=body, labels=["gridmark"])
    return str(issue["web_url" if GITLAB else "html_url"])


# Reporting

Outcome = Literal["passed", "regressed", "no base", "not compared"]
NOTHING_COMPARED = "## Gridmark: nothing was compared"


def judge(plan: Any) -> tuple[str, Outcome]:
    """The verdicts as Markdown, and what they come to. A case that fails has regressed too."""
    if not plan["base"]:
        return f"{NOTHING_COMPARED}\n\nThe base is missing or does not build.", "no base"
    if not plan["changed"]:
        return "## Gridmark: no case's code changed", "passed"
    base, new = read_records("*/base.jsonl"), read_records("*/new.jsonl")
    if not base:  # Every case that ran is new, which `compare` refuses.
        failed = [record["name"] for record in new if record["status"] not in ("ok", "skipped")]
        title = f"{NOTHING_COMPARED}, and {len(failed)} failed\n"
        return title + code_block(failed), "regressed" if failed else "passed"
    files = [write_records("base.jsonl", base), write_records("new.jsonl", new)]
    why = ["why", WORK / "base", WORK / "new", "--no-measure", "--records", *files]
    if counters := read_records("*/counters.jsonl"):
        why += ["--counters", write_records("counters.jsonl", counters)]
    compare = ["compare", *files]
    # The verdicts do not depend on the causes.
    if causes := run("gridmark", *why, "--format", "json", allow=(2,)):
        (WORK / "why.json").write_text(causes)
        compare += ["--causes", WORK / "why.json"]
    result = gridmark_json(*compare, allow=(1,))
    text = run("gridmark", *compare, "--format", "markdown", allow=(1,))
    if not result["problems"]:
        return text, "passed" if result["passed"] else "regressed"
    # Unchanged cases count as compared, though their shards may have had no job.
    has_unchanged = len(plan["changed"]) < len(plan["names"])
    if has_unchanged and result["problems"] == ["no case could be compared"]:
        return re.sub(r"\n> \*\*Failed:.*\n", "", text, count=1), "passed"
    return re.sub("## Gridmark: .*", NOTHING_COMPARED, text, count=1), "not compared"


def code_block(lines: list[str]) -> str:
    more = [f"and {len(lines) - 20} more"] if len(lines) > 20 else []
    return "".join(f"\n    {' '.join(line.split())}" for line in lines[:20] + more) + "\n\n"


def measured(name: str) -> list[Any]:
    return [r for r in read_records(f"*/{name}.jsonl") if r.get("skip_reason") != "no_device"]


def report() -> None:
    if not (WORK / "plan.json").exists():
        sys.exit(f"There is no {WORK}/plan.json. Run `gridmark_ci.py build`, or fetch its folder.")
    plan = json.loads((WORK / "plan.json").read_text())
    records = measured("all")
    missing = set(plan["changed"]) - {record["id"] for record in measured("new")}
    if ON_MAIN:
        missing |= plan["names"].keys() - {record["id"] for record in records}
    text, outcome = "", "not compared"
    try:
        text, outcome = judge(plan)
    finally:  # Main's records are stored whatever became of the verdicts.
        if ON_MAIN:
            update(lambda: store(plan["head"], records, text if outcome == "regressed" else ""))
    if missing:
        names = sorted(plan["names"][case] for case in missing)
        text = f"**Cases that were not measured: {len(missing)}.**\n{code_block(names)}{text}"
    if plan["changed"] and plan["diff"]:
        diff = f"\n\n<details><summary>The code</summary>\n\n{plan['diff']}\n\n</details>"
        text += diff if len(text + diff) < BODY_CHARACTERS - 1000 else ""
    print(text)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        Path(summary).write_text(text)
    if number := setting("REQUEST"):
        try:
            comment(number, text)
        except OSError as error:  # A fork's token may not write.
            print(f"Could not comment: {error}", file=sys.stderr)
    # On main, a regression becomes an issue instead, and the first commit has no base.
    if missing or outcome == "not compared" or (outcome != "passed" and not ON_MAIN):
        sys.exit(1)


def open_issues() -> None:
    """Paired runs find a regression at once. The history adds drift, drivers and what they miss."""
    news = gridmark_json("history", "changes", DB, "--new", "issues")
    alerts: dict[str, list[str]] = {}
    for change in news["changes"] + news["failures"]:
        if change["alert"] and not change.get("link"):
            what = change.get("status") or f"{change['ratio'] - 1:+.1%}"
            cause = change["cause"]["summary"] or change["cause"]["kind"]
            alerts.setdefault(change["commit"], []).append(f"{change['name']}: {what} ({cause})")
    texts = {c: f"The history shows these changes:\n{code_block(alerts[c])}" for c in alerts}
    for file in STORE.glob("*.md"):
        texts[file.stem] = file.read_text()
        file.unlink()
    for commit, text in texts.items():
        link = open_issue(commit, text)
        print(link)
        run("gridmark", "history", "mark", DB, commit, "--link", link, allow=(2,))


def announce() -> None:
    update(open_issues)


def dashboard(folder: str) -> None:
    fetch()
    flags: list[object] = ["--suite", SUITE, "-o", folder]
    if url := setting("URL"):
        flags += ["--commit-url", f"{url}/-/commit/" if GITLAB else f"{url}/commit/"]
    for file in STORE.glob("*.json.gz"):
        (WORK / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        flags += ["--causes", WORK / file.stem]
    print(run("gridmark", "report", DB, *flags))


if __name__ == "__main__":
    steps: list[Callable[..., None]] = [build, report, announce, dashboard, start, history]
    step = next((step for step in steps if [step.__name__] == sys.argv[1:2]), None)
    if step is None:
        sys.exit(__doc__)
    try:
        inspect.signature(step).bind(*sys.argv[2:])
    except TypeError as mistake:
        sys.exit(f"{step.__name__}: {mistake}\n\n{__doc__}")
    try:
        step(*sys.argv[2:])
    except OSError as failure:
        sys.exit(f"{step.__name__}: {failure}")
    except subprocess.CalledProcessError as failure:
        sys.exit(f"`{shlex.join(failure.cmd)[:200]}` ended with code {failure.returncode}.")
