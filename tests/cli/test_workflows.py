"""The example workflows' own steps, on a repository that holds a toy compiler.

`GitHub` and `GitLab` interpret as much of each service's YAML as the examples use. `Service` is
their API and their Git server, on this host.
"""

import http.server
import json
import os
import re
import shutil
import socketserver
import subprocess
import tempfile
import threading
import urllib.parse
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from conftest import (
    BUILD,
    ROOT,
    call,
    gridmark,
    gridmark_json,
    json_lines,
    record,
    runs_in,
    write,
    write_program,
    write_records,
)

EXAMPLES = ROOT / "docs/examples"
CALLER = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)[1]
BUILD_COMMAND = "install -D toyc.py build/toyc"
REF = "refs/gridmark/history"
BOT = "github-actions[bot]"
NARROW, WIDE = "gemm_64x32x64_f32 cpu @ cpu", "gemm_64x128x64_f32 cpu @ cpu"
# A name that is legal for a branch, and would leave a file if a shell expanded it.
AWKWARD = "a$(touch${IFS}$HOME/expanded)'\"`b"
RUNNERS = {
    "build": {"self-hosted", "linux", "gridmark-build"},
    "gpu": {"self-hosted", "linux", "cpu"},
    "hosted": {"ubuntu-latest"},
}
# Each job has a new folder, where the compile cache misses. To save time, each build of the toy
# compiler compiles each suite only once.
COMPILE_ONCE = """#!/bin/bash
[ "$1" = compile ] || exec {real} "$@"
kept={kept}/bundle-$(cat suite.toml build/toyc | sha256sum | cut -c1-16)
[ ! -d "$kept" ] || exec cp -r "$kept" "${{@: -1}}"
{real} "$@" && cp -r "${{@: -1}}" "$kept"
"""

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")


def git(*words, cwd="dev"):
    return call("git", *words, cwd=cwd).stdout.strip()


class Service(http.server.BaseHTTPRequestHandler):
    def serve(self):
        url = urllib.parse.urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = self.headers.get("Authorization")
        if ".git/" in url.path and login == "Basic eC1hY2Nlc3MtdG9rZW46c2VjcmV0":
            return self.serve_git(url, data)
        if login != "Bearer secret":
            return self.send_error(403)
        if self.command != "GET" and self.server.project.read_only:
            return self.send_error(403)
        query = dict(urllib.parse.parse_qsl(url.query))
        answer = self.server.project.api(self.command, url.path, query, json.loads(data or "{}"))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def serve_git(self, url, data):
        project = self.server.project
        if url.path.endswith("/git-receive-pack"):
            if project.read_only:
                return self.send_error(403)
            while project.before_push:
                project.before_push.pop()()
        variables = {
            "GIT_PROJECT_ROOT": str(Path.cwd()), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "ci",
            "PATH_INFO": url.path, "QUERY_STRING": url.query, "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }  # fmt: skip
        answer = subprocess.check_output(
            ["git", "http-backend"], input=data, env=os.environ | variables
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    do_GET = do_POST = do_PUT = do_PATCH = serve

    def log_message(self, *_):
        pass


class Project:
    """A remote in team/toy.git, a developer's clone in dev, and what the service keeps."""

    def __init__(self, url):
        self.url, self.comments, self.issues, self.before_push = url, [], [], []
        self.read_only, self.gpu, self.request_head = False, "online", None
        call("git", "init", "-q", "--bare", "-b", "main", "team/toy.git")
        call("git", "clone", "-q", Path("team/toy.git").resolve(), "dev")
        git("switch", "-qc", "main")
        for name in ("toyc.py", "suite.toml"):
            shutil.copy(EXAMPLES / "toy" / name, "dev")
        # Small parts, so that the history has several.
        script = (EXAMPLES / "gridmark_ci.py").read_text()
        write("dev/ci/gridmark_ci.py", script.replace("32 << 20", "16 << 10"))
        write("dev/.gitignore", "gridmark-ci\n")
        self.commit("Add the compiler")

    def commit(self, subject, old="", new="", file="toyc.py", branch="main"):
        path = Path("dev", file)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        git("checkout", "-qB", branch)
        git("add", ".")
        git("commit", "-qm", subject, "--allow-empty")
        git("push", "-q", "origin", "HEAD")
        return git("rev-parse", "HEAD")

    def slow_down(self, subject="Optimise less", **options):
        return self.commit(subject, "WIDTH = 128", "WIDTH = 64", **options)

    def script(self, *words, **options):
        return call("python3", "ci/gridmark_ci.py", *words, cwd="dev", **options)

    def stored(self):
        """The names of each commit's run records, in the history's order."""
        self.script("history", "backup", "../copy.db", "--force")
        commits = gridmark_json("history", "list", "copy.db")["commits"]
        records = json_lines(gridmark("history", "export", "copy.db").stdout)
        runs = [(r["commit"], r["name"]) for r in records if r["kind"] == "run"]
        return [(c["commit"], sorted(n for at, n in runs if at == c["commit"])) for c in commits]

    def post(self, items, author, **fields):
        link = f"{self.url}/issues/{len(items)}"
        items.append({"id": len(items), "user": {"login": author}, "author": {"username": author}})
        items[-1] |= {"html_url": link, "web_url": link, **fields}
        return items[-1]

    def api(self, method, path, query, fields):
        if path == "/api/user":
            return {"username": BOT}
        kind = next(kind for kind, pattern in self.PATHS.items() if re.fullmatch(pattern, path))
        if kind == "request":
            return {"sha": self.request_head, "head": {"sha": self.request_head}}
        if kind == "comment":
            assert method == self.EDIT
            self.comments[int(path.rpartition("/")[2])].update(fields)
            return {}
        items = getattr(self, kind)
        if method == "POST":
            return self.post(items, BOT, **fields)
        size, page = int(query["per_page"]), int(query["page"])
        return items[size * (page - 1) : size * page]

    def runner(self, labels):
        (name,) = (name for name, has in RUNNERS.items() if set(labels) <= has)
        return name, Path(tempfile.mkdtemp(dir=".")).resolve()

    def check_out(self, folder, commit):
        call("git", "clone", "-qns", "--template=", Path("team/toy.git").resolve(), folder)
        git("checkout", "-q", "--detach", commit, cwd=folder)

    def shell(self, script, runner, folder, variables, log):
        # A GPU host has no Gridmark, which is first in the path.
        path = os.environ["PATH"].partition(":")[2] if runner == "gpu" else os.environ["PATH"]
        variables = os.environ | {"PATH": path} | variables
        done = call("bash", "-e", "-c", script, cwd=folder, env=variables, code=None)
        log.append(done.stdout + done.stderr)
        print(log[-1])
        return done.returncode == 0


def evaluate(expression, context):
    def get(path):
        value = context
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return "" if value is None else value

    def translate(match):
        word = match[0]
        if word[0] == "'" or word == "!=":
            return word
        return {"&&": " and ", "||": " or ", "!": " not "}.get(word, f"get({word!r})")

    python = re.sub(r"'[^']*'|&&|\|\||!=?|\w+(\.[\w-]+)+", translate, expression)
    functions = {"get": get, "format": str.format, "fromJSON": json.loads}
    return eval(f"({python})", functions | {"cancelled": lambda: False})


def expand(value, context):
    if isinstance(value, dict):
        return {key: expand(item, context) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, context) for item in value]
    if whole := re.fullmatch(r"\$\{\{([^$]*)\}\}", str(value)):
        return evaluate(whole[1], context)
    return re.sub(r"\$\{\{(.*?)\}\}", lambda m: str(evaluate(m[1], context)), str(value))


def as_variables(table):
    return {k: v if isinstance(v, str) else json.dumps(v) for k, v in table.items()}


def should_run(item, context, all_passed):
    condition = item.get("if", "True").removeprefix("${{").removesuffix("}}")
    return (all_passed or "cancelled()" in condition) and evaluate(condition, context)


class GitHub(Project):
    EDIT, TEXT = "PATCH", "body"
    PATHS = {
        "request": "/api/repos/team/toy/pulls/7",
        "comments": "/api/repos/team/toy/issues/7/comments",
        "comment": r"/api/repos/team/toy/issues/comments/\d+",
        "issues": "/api/repos/team/toy/issues",
    }

    def push(self, commit, **options):
        event = {"before": git("rev-parse", f"{commit}^")}
        return self.run(commit, "push", "refs/heads/main", event, **options)

    def request(self, head, fork=False, label=None, name="pull_request", **options):
        self.request_head = git("rev-parse", "HEAD")
        merge = git("commit-tree", "-m", "Merge", "-p", "main", "-p", head, f"{head}^{{tree}}")
        git("push", "-qf", "origin", f"{merge}:refs/pull/7/merge")
        source = {"sha": head, "repo": {"full_name": "other/toy" if fork else "team/toy"}}
        event = {"pull_request": {"number": 7, "head": source}, "label": {"name": label}}
        event["action"] = "labeled" if label else "synchronize"
        return self.run(merge, name, "refs/pull/7/merge", event, **options)

    def run(self, commit, name, ref, event, file="gridmark.yml", inputs=None, env=None):
        workflow = yaml.safe_load((EXAMPLES / file).read_text())
        declared = workflow[True].get("workflow_call", {}).get("inputs", {})
        given = yaml.safe_load(CALLER)["jobs"]["benchmarks"]["with"] | (inputs or {})
        context = {
            "inputs": {key: given.get(key, value["default"]) for key, value in declared.items()},
            "github": {
                "sha": commit, "ref": ref, "event_name": name, "repository": "team/toy",
                "event": event | {"repository": {"default_branch": "main"}},
                "server_url": self.url, "api_url": f"{self.url}/api", "token": "secret",
            },
            "needs": {},
        }  # fmt: skip
        context["env"] = as_variables(expand(workflow["env"], context)) | (env or {})
        run = SimpleNamespace(artifacts={}, runners=[], log=[], ended=[], site=None, late=[])
        for key, job in workflow["jobs"].items():
            needs = job.get("needs", [])
            needs = [context["needs"][n] for n in ([needs] if isinstance(needs, str) else needs)]
            state = context["needs"][key] = {"result": "skipped"}
            if not should_run(job, context, all(need["result"] == "success" for need in needs)):
                continue
            while run.late and "measure" in job.get("needs", []):
                self.run_job(*run.late.pop(), run)
            matrix = expand(job.get("strategy", {}), context).get("matrix", {"include": [{}]})
            passed = []
            for entry in matrix["include"]:
                arguments = (key, job, context | {"matrix": entry, "steps": {}}, state)
                # A runner that is not online holds up the last job.
                if entry and self.gpu != "online" and entry == matrix["include"][-1]:
                    run.late += [arguments] if self.gpu == "late" else []
                else:
                    passed.append(self.run_job(*arguments, run))
            state["result"] = "success" if all(passed) else "failure"
        run.failed = [key for key, job in context["needs"].items() if job["result"] == "failure"]
        return run

    def run_job(self, key, job, context, state, run):
        labels = expand(job["runs-on"], context)
        runner, folder = self.runner([labels] if isinstance(labels, str) else labels)
        run.runners.append(runner)
        passed = True
        for step in job["steps"]:
            if not should_run(step, context, passed):
                continue
            output = write(f"{folder}.output", "")
            if "run" in step:
                variables = context["env"] | as_variables(expand(step.get("env", {}), context))
                variables |= {
                    "GITHUB_OUTPUT": str(output), "GITHUB_STEP_SUMMARY": f"{folder}.summary",
                    "GITHUB_SHA": context["github"]["sha"], "GITHUB_RUN_ID": "1",
                    "GITHUB_REPOSITORY": "team/toy", "JOBS": json.dumps({"jobs": run.ended}),
                }  # fmt: skip
                ok = self.shell(step["run"], runner, folder, variables, run.log)
            else:
                options = expand(step.get("with", {}), context)
                ok = self.action(step["uses"], options, folder, context["github"]["sha"], run)
            outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
            outcome = "success" if ok else "failure"
            context["steps"][step.get("id")] = {"outputs": outputs, "outcome": outcome}
            passed &= ok
        state["outputs"] = expand(job.get("outputs", {}), context)
        name = expand(job.get("name", key), context)
        run.ended.append({"name": f"benchmarks / {name}", "status": "completed"})
        return passed

    def action(self, uses, options, folder, commit, run):
        path = folder / options.get("path", ".")
        match uses.removeprefix("actions/").partition("@")[0]:
            case "checkout":
                self.check_out(folder, commit)
            case "upload-artifact":
                run.artifacts[options["name"]] = path
            case "download-artifact":
                for name, source in run.artifacts.items():
                    if Path(name).match(options.get("name") or options["pattern"]):
                        path.mkdir(exist_ok=True)
                        call("cp", "-r", f"{source}/." if source.is_dir() else source, path)
            case "cache/restore":
                assert options["fail-on-cache-miss"] == "True"
                shutil.copytree("cache", path)
            case "upload-pages-artifact":
                run.artifacts["github-pages"] = path
            case "deploy-pages":
                run.site = run.artifacts["github-pages"]
            case unknown:
                raise AssertionError(unknown)
        return True


class GitLab(Project):
    EDIT, TEXT = "PUT", "description"
    PATHS = {
        "request": "/api/projects/1/merge_requests/7",
        "comments": "/api/projects/1/merge_requests/7/notes",
        "comment": r"/api/projects/1/merge_requests/7/notes/\d+",
        "issues": "/api/projects/1/issues",
    }

    def push(self, commit):
        before = git("rev-parse", f"{commit}^")
        return self.run(commit, CI_COMMIT_BRANCH="main", CI_COMMIT_BEFORE_SHA=before)

    def request(self, head, fork=False):
        self.request_head = git("rev-parse", "HEAD")
        return self.run(
            head,
            CI_MERGE_REQUEST_IID="7",
            CI_MERGE_REQUEST_SOURCE_PROJECT_ID="2" if fork else "1",
            CI_MERGE_REQUEST_DIFF_BASE_SHA=git("merge-base", "main", head),
        )

    def run(self, commit, **given):
        jobs = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())
        given = jobs.pop("variables") | {
            "GM_BUILD": BUILD_COMMAND, "GITLAB_CI": "true", "CI_COMMIT_SHA": commit,
            "CI_DEFAULT_BRANCH": "main", "CI_PROJECT_ID": "1", "CI_COMMIT_BEFORE_SHA": "0" * 40,
            "CI_PROJECT_URL": f"{self.url}/team/toy", "CI_API_V4_URL": f"{self.url}/api",
        } | given  # fmt: skip
        template = jobs.pop(".gridmark")
        run = SimpleNamespace(runners=[], log=[], failed=[], site=None)
        artifacts = {}

        def holds(rule):
            python = re.sub(r"\$(\w+)", lambda m: repr(given.get(m[1])), rule["if"])
            return eval(python.replace("&&", "and"))

        for key, own in jobs.items():
            job = template | own
            rule = next(filter(holds, job["rules"]), None)
            if not rule or (run.failed and rule.get("when") != "always"):
                continue
            (matrix,) = job.get("parallel", {}).get("matrix", [{}])
            variables = given | template["variables"] | own.get("variables", {})
            variables |= rule.get("variables", {}) | {k: v for k, (v,) in matrix.items()}
            variables |= {"GM_TOKEN": "secret"} if "environment" in job else {}

            def fill(text, variables=variables):
                return re.sub(r"\$(\w+)", lambda m: variables[m[1]], text)

            runner, folder = self.runner([fill(tag) for tag in job["tags"]])
            run.runners.append(runner)
            if variables.get("GIT_STRATEGY") != "empty":
                self.check_out(folder, commit)
            for need in job.get("needs", []):
                if isinstance(need, str) and need in artifacts:
                    call("cp", "-r", artifacts[need], folder)
            variables = {name: fill(value) for name, value in variables.items()}
            online = runner != "gpu" or self.gpu == "online"
            ok = online and self.shell("\n".join(job["script"]), runner, folder, variables, run.log)
            run.failed += [] if ok or job.get("allow_failure") else [key]
            if online and "artifacts" in job and (ok or job["artifacts"].get("when") == "always"):
                (artifacts[key],) = (folder / path for path in job["artifacts"]["paths"])
        run.site = artifacts.get("pages")
        return run


@pytest.fixture
def project(request, monkeypatch, tmp_path_factory):
    for name in [*os.environ]:
        if name.startswith(("GITHUB_", "GITLAB_", "CI_", "GM_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    write(".gitconfig", "[user]\nname = Dev\nemail = dev@localhost\n[core]\nfsync = none\n")
    write_program("bin/gh", '#!/bin/bash\njq "${@: -1}" <<< "$JOBS"')
    script = COMPILE_ONCE.format(real=BUILD / "bin/gridmark", kept=tmp_path_factory.getbasetemp())
    write_program("bin/gridmark", script)
    # The runner travels with each job, so a small one saves time too.
    write_program("bin/gridmark-run", f'#!/bin/sh\nexec {BUILD / "bin/gridmark-run"} "$@"')
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        server.project = getattr(request, "param", GitHub)(url)
        yield server.project
        server.shutdown()
    assert not Path("expanded").exists()


on_both = pytest.mark.parametrize("project", [GitHub, GitLab], indirect=True)
BOTH_CASES = sorted([NARROW, WIDE])


@on_both
def test_a_request_gets_one_comment_with_verdicts_and_causes(project):
    marker = "<!-- gridmark_ci suite.toml nightly -->"
    project.post(project.comments, "someone", body=f"{marker} A quotation.")
    for _ in range(100):
        project.post(project.comments, BOT, body="Another workflow's comment.")
    project.comments[1] |= {"user": None, "author": None}
    others = json.dumps(project.comments)

    slow = project.slow_down(AWKWARD, branch=AWKWARD)
    run = project.request(slow)
    assert run.failed == ["report"] and run.runners.count("gpu") == 1 and run.site is None
    (ours,) = project.comments[101:]
    assert ours["body"].startswith(marker) and "1 regressed, 1 same" in ours["body"]
    assert re.search(rf"Regressed \(1\)[^#]*{WIDE}", ours["body"])
    assert "**Cause (" in ours["body"] and "Gridmark diff" in ours["body"]
    assert not any(f"run {NARROW}" in text for text in run.log)

    run = project.request(project.commit("Undo", "WIDTH = 64", "WIDTH = 256", branch=AWKWARD))
    assert run.failed == [] and "no case's code changed" in ours["body"]
    assert isinstance(project, GitLab) or "gpu" not in run.runners

    # A run that ends after that of a later push leaves the comment alone.
    project.gpu = "offline"
    options = {"inputs": {"wait-minutes": 0}} if isinstance(project, GitHub) else {}
    run = project.request(slow, **options)
    assert "report" in run.failed and any("not measured: 1" in text for text in run.log)
    assert "no case's code changed" in ours["body"]
    assert json.dumps(project.comments[:101]) == others and len(project.comments) == 102


@on_both
def test_main_is_stored_and_published_and_a_regression_gets_one_issue(project):
    project.script("start")
    slow = project.slow_down(AWKWARD)
    for _ in range(2):
        run = project.push(slow)
        assert run.failed == [] and len(project.issues) == 1
    assert project.stored() == [(slow, BOTH_CASES)]
    issue = project.issues[0]
    assert issue["title"] == f"Regression at {slow[:10]}: {AWKWARD}"
    assert WIDE in issue[project.TEXT] and "**Cause (" in issue[project.TEXT]
    assert slow in (run.site / "index.html").read_text()
    assert not any("warning" in text for text in run.log[-1:])
    # One commit, in parts, and on no branch.
    assert git("rev-list", "--count", REF, cwd="team/toy.git") == "1"
    assert "history.db.0001" in git("ls-tree", REF, cwd="team/toy.git")
    assert git("branch", cwd="team/toy.git") == "* main"


def test_a_missing_history_fails_and_one_in_the_cache_is_imported_once(project):
    old, first = git("rev-parse", "HEAD"), project.commit("Upgrade")
    run = project.push(first)
    assert run.failed == ["report", "publish"] and "There is no history" in run.log[-1]
    assert git("ls-remote", "origin", REF) == ""

    Path("cache").mkdir()
    records = write_records("old.jsonl", [record("old", 0, 100) | {"commit": old}])
    gridmark("history", "add", "cache/history.db", records)
    assert project.push(first, inputs={"import-cache": True}).failed == []
    second = project.commit("Forget to remove the input")
    assert project.push(second, inputs={"import-cache": True}).failed == ["report"]
    assert project.stored() == [(old, ["old"]), (first, BOTH_CASES), (second, BOTH_CASES)]
    assert "already" in project.script("start", code=1).stderr


def test_two_pushes_that_store_at_once_both_arrive(project):
    project.script("start")
    first, second = project.commit("One"), project.commit("Two")
    runs = []
    project.before_push.append(lambda: runs.append(project.push(second)))
    runs.append(project.push(first))
    assert [run.failed for run in runs] == [[], []] and project.issues == []
    assert project.stored() == [(first, BOTH_CASES), (second, BOTH_CASES)]
    # GitHub cancels a waiting job of a group, so only one that stores no records may be in one.
    workflow = yaml.safe_load((EXAMPLES / "gridmark.yml").read_text())
    assert "concurrency" not in workflow
    assert [key for key, job in workflow["jobs"].items() if "concurrency" in job] == ["publish"]


def test_a_partial_run_hides_no_regression_and_a_late_device_completes_it(project):
    project.script("start")
    first, inputs = project.commit("One"), {"shards": 8, "wait-minutes": 0}
    project.gpu = "offline"
    run = project.push(first, inputs=inputs)
    assert "report" in run.failed and any("not measured: 1" in text for text in run.log)
    ((_, cases),) = project.stored()
    assert len(cases) == 1

    project.gpu = "online"
    slow = project.commit("Optimise nothing", "WIDTH = 128", "WIDTH = 0", branch="none")
    assert project.request(slow).failed == ["report"]
    assert "2 regressed" in project.comments[0]["body"]

    project.gpu = "late"
    assert project.push(first, inputs=inputs).failed == ["report"]
    assert project.stored() == [(first, BOTH_CASES)]


def test_an_alert_of_the_history_gets_its_issue_once_the_token_may_write(project):
    steps = [record("a", i, (1000 + i % 3) * (1.5 if i >= 20 else 1)) for i in range(30)]
    gridmark("history", "add", "old.db", write_records("old.jsonl", steps))
    project.script("start", "../old.db")
    variables = os.environ | {
        "GM_API": f"{project.url}/api", "GM_PROJECT": "repos/team/toy", "GM_TOKEN": "secret"
    }  # fmt: skip
    assert project.script("announce", code=1).stderr.startswith("announce: Comments and issues")
    assert "+50.0%" in project.script("history", "changes", "--check", code=1).stdout
    project.read_only = True
    assert "403" in project.script("announce", env=variables, code=1).stderr
    variables["GM_URL"] = f"{project.url}/team/toy"
    refused = project.script("history", "expect", "c20", env=variables, code=1)
    assert "May the token write" in refused.stderr
    project.read_only = False
    for _ in range(2):
        project.script("announce", env=variables)
    (issue,) = project.issues
    assert "c20" in issue["title"] and "a: +50.0%" in issue["body"]
    project.script("history", "backup", "../copy.db")
    (change,) = gridmark_json("history", "changes", "copy.db")["changes"]
    assert change["link"] == issue["html_url"]


@on_both
def test_a_fork_reaches_no_runner_of_ours(project):
    assert {*project.request(project.slow_down(branch="fork"), fork=True).runners} <= {"hosted"}


def test_a_fork_is_measured_only_as_its_label_is_added(project):
    head = project.slow_down(branch="fork")
    for event in ({"label": "bug"}, {"label": "run-gridmark", "name": "pull_request_target"}):
        run = project.request(head, fork=True, **event)
        assert run.failed == ["guard"] and run.runners == ["hosted"]
    project.read_only = True
    assert project.request(head, fork=True, label="run-gridmark").failed == ["report"]
    assert any("1 regressed" in file.read_text() for file in Path().glob("*.summary"))


def test_a_request_that_only_adds_a_case_passes(project):
    head = project.commit("Add a case", "[32, 128]", "[16, 32, 128]", "suite.toml", "case")
    assert project.request(head, inputs={"shards": 8}).failed == []
    assert "0 failed" in project.comments[0]["body"]


def test_a_case_that_no_longer_compiles_fails(project):
    head = project.commit("Break it", '"-O0"', '"-O0"\nassert n < 128', branch="broken")
    assert project.request(head).failed == ["report"]
    assert "1 failed" in project.comments[0]["body"]


def test_a_request_fails_if_no_case_compiles_on_either_side(project):
    project.commit("Break it", '"-O0"', '"-O0"\nassert False')
    assert project.request(project.commit("Nothing", branch="other")).failed == ["report"]
    assert "nothing was compared\n\n> **Failed:**" in project.comments[0]["body"]


@pytest.mark.parametrize("shards", [1, 8])
def test_one_case_that_compiles_on_neither_side_fails_no_request(project, shards):
    project.commit("Break it", '"-O0"', '"-O0"\nassert n < 128')
    head = project.commit("Nothing", branch="other")
    assert project.request(head, inputs={"shards": shards}).failed == []
    body = project.comments[0]["body"]
    assert "Failing on both sides: 1" in body and "Failed" not in body


def test_a_job_fails_if_the_runner_refuses_it_but_not_if_it_has_no_case(project):
    table = 'models = ["gemm"]\ncompile = ["default"]\ndevices = ["lab"]\npresets = ["weekly"]'
    lab = f'[devices.lab]\nextends = "cpu"\n[[benchmarks]]\n{table}\n[[benchmarks]]'
    project.commit("Add a device", "[[benchmarks]]", lab, "suite.toml")
    project.script("build", env=os.environ | {"GM_BUILD": BUILD_COMMAND, "GM_ON_MAIN": "true"})
    for job, code in {"cpu 1/1": 2, "h100 0/1": 2, "lab 0/1": 0, "cpu 0/99999": 0}.items():
        call("sh", "gridmark-ci/measure.sh", *job.split(), cwd="dev", code=code)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("report", "Run `gridmark_ci.py build`"),
        ("dashboard", "dashboard DIR"),
        ("history", "history VERB"),
        ("build now", "too many"),
    ],
)
def test_a_mistaken_call_is_explained(words, message):
    error = call("python3", EXAMPLES / "gridmark_ci.py", *words.split(), code=1).stderr
    assert message in error and "Traceback" not in error


def test_a_base_that_does_not_build_is_no_pass(project):
    project.commit("Break the suite", "schema = 1", "schema =", "suite.toml")
    head = project.commit("Mend it", "schema =", "schema = 1", "suite.toml", "mend")
    assert project.request(head).failed == ["report"]
    assert "nothing was compared" in project.comments[0]["body"]


def test_the_small_workflow_builds_the_compiler_and_fails_if_a_job_measured_nothing(project):
    commit = project.commit("One")
    options = {"file": "benchmarks.yml", "env": {"GM_BUILD": BUILD_COMMAND}}
    run = project.push(commit, **options)
    runs = runs_in(run.artifacts["all-records"])
    assert sorted(r["name"] for r in runs if "time_ns" in r) == BOTH_CASES
    assert run.failed == [] and run.runners[0] == "build"
    project.gpu = "offline"
    assert project.push(commit, **options).failed == ["collect"]


def test_a_launched_job_builds_the_compiler_first():
    steps = yaml.safe_load((EXAMPLES / "gridmark-job.yml").read_text())["jobs"]["job"]["steps"]
    (step,) = (step for step in steps if "run" in step)
    write("jobs/0.sh", f'cp {Path("built").resolve()} "$1"')
    payload = call("sh", "-c", "tar cz jobs | base64").stdout
    event = write("event.json", json.dumps({"inputs": {"payload": payload}}))
    context = {"inputs": {"job": "0"}, "vars": {"GM_BUILD": "echo compiler > built"}}
    variables = {"RUNNER_TEMP": str(Path.cwd()), "GITHUB_EVENT_PATH": str(event)}
    call("bash", "-e", "-c", step["run"], env=os.environ | variables | expand(step["env"], context))
    assert Path("results").read_text() == "compiler\n"


GITHUB_FILES = ["gridmark.yml", "benchmarks.yml", "gridmark-job.yml"]


@pytest.mark.parametrize("file", GITHUB_FILES)
def test_no_expression_is_pasted_into_a_shell(file):
    jobs = yaml.safe_load((EXAMPLES / file).read_text())["jobs"].values()
    assert [step for job in jobs for step in job["steps"] if "${{" in step.get("run", "")] == []


def test_the_released_inputs_and_permissions_still_start_the_workflow():
    workflow = yaml.safe_load((EXAMPLES / "gridmark.yml").read_text())
    inputs = workflow[True]["workflow_call"]["inputs"]
    assert inputs.keys() >= {"suite", "preset", "shards", "host", "wait-minutes"}
    assert all("default" in value for value in inputs.values())
    # GitHub starts no job of a workflow that asks for more than its caller gives.
    parts = [workflow, *workflow["jobs"].values()]
    asked = {item for part in parts for item in part.get("permissions", {}).items()}
    assert asked <= {("actions", "read"), ("contents", "read")}


def test_the_workflows_and_the_manuals_caller_pass_actionlint():
    actionlint = ROOT / ".deps/conda/bin/actionlint"
    if not actionlint.exists():
        pytest.skip("needs actionlint")
    call("git", "init", "-q")
    write(".github/actionlint.yaml", "self-hosted-runner: {labels: [gridmark-build]}")
    write(".github/workflows/caller.yml", CALLER)
    shutil.copy(ROOT / ".github/workflows/release.yml", ".github/workflows")
    for file in GITHUB_FILES:
        shutil.copy(EXAMPLES / file, ".github/workflows")
    assert call(actionlint).stdout == ""
