"""Which commits a history takes for main's, in whole clones and in those that CI jobs make."""

import itertools
import os

import pytest
from conftest import call, gridmark, gridmark_json, record, write_records

CLOCK = itertools.count(1_767_225_600, 60)


def git(*words, folder="repo"):
    date = f"{next(CLOCK)} +0000"
    environment = os.environ | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    user = ["-c", "user.name=Authör", "-c", "user.email=z@example.invalid"]
    return call("git", "-C", folder, *user, *words, env=environment).stdout.strip()


def commit(subject):
    git("commit", "-q", "--allow-empty", "-m", subject)
    return git("rev-parse", "HEAD")


def records(*commits, ns=1000):
    """Later ones have earlier timestamps, so that only Git can tell their order."""
    stamps = (-next(CLOCK) // 60 % 10_000 for _ in commits)
    return write_records(
        "r.jsonl", [record("a", next(stamps), ns) | {"commit": c} for c in commits]
    )


def add(*commits, flags=("--repo", "repo"), ns=1000):
    return gridmark("history", "add", "h.db", records(*commits, ns=ns), *flags)


def listed(*flags):
    return gridmark_json("history", "list", "h.db", *flags)["commits"]


def main(*flags):
    return [row["commit"] for row in listed(*flags) if row["main"]]


def others(*flags):
    return {r["commit"]: (r["branch"], r["merge_base"]) for r in listed(*flags) if not r["main"]}


def checkout(name, source, ref="refs/remotes/origin/main"):
    """One commit and one ref, with a detached HEAD."""
    call("git", "init", "-q", name)
    git("fetch", "-q", "--depth=1", f"file://{os.getcwd()}/repo", f"+{source}:{ref}", folder=name)
    git("checkout", "-q", "--detach", ref, folder=name)
    return ("--repo", name)


@pytest.fixture
def line():
    call("git", "init", "-q", "-b", "main", "repo")
    return [commit(f"Change <{i}>") for i in range(6)]


def test_commits_keep_their_subject_author_and_unmeasured_range(line):
    git("tag", "-a", "-m", "m", "v1", line[0])
    add("v1", line[3][:9], line[4])
    first, second, third = listed()
    assert (first["commit"], second["subject"], second["author"]) == ("v1", "Change <3>", "Authör")
    assert [c["commit"] for c in second["unmeasured"]] == line[1:3]
    assert (second["unmeasured_count"], third["unmeasured_count"]) == (2, 0)
    assert listed("--commit", "HEAD~2", "--repo", "repo") == [second]


def test_a_merged_branch_stays_apart_though_it_was_added_without_a_repository(line):
    git("checkout", "-q", "-b", "feature", line[2])
    side = [commit("One"), commit("Two")]
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-ff", "--no-edit", "feature")
    git("branch", "-q", "-D", "feature")
    line.append(git("rev-parse", "HEAD"))
    add(*line, *side, flags=())
    assert main("--repo", "repo") == line
    assert others("--repo", "repo") == dict.fromkeys(side, ("feature", line[2]))


def test_a_pull_request_is_held_against_its_merge_base(line):
    add(*line[:2])
    add(*line[3:], ns=500)
    git("checkout", "-q", "-b", "feature", line[2])
    head = commit("Harmless")
    for _ in ("not stored", "stored"):
        result = gridmark("compare", "h.db", records(head), "--repo", "repo")
        assert "1 unmeasured commit lies between" in result.stderr
        add(head)
    gridmark("compare", "h.db", records(head))
    gridmark("compare", "h.db", records(head, ns=2000), code=1)


def test_a_fast_forward_joins_main_and_a_force_push_leaves_it(line):
    git("checkout", "-q", "-b", "feature")
    first, second = commit("One"), commit("Two")
    add(*line, first, second)
    git("branch", "-f", "main", first)
    add(line[0])
    assert (main(), others()) == ([*line, first], {second: ("feature", first)})
    git("checkout", "-q", "-B", "main", line[3])
    rewritten = commit("Again")
    assert "no longer on main" in add(rewritten).stderr
    assert main() == [*line[:4], rewritten]
    assert {base for _, base in others().values()} == {line[3]}
    git("reset", "-q", "--hard", line[3])
    assert main("--repo", "repo") == line[:4]


def test_shallow_clones_extend_the_order_in_whatever_order_they_come(line):
    for i in (3, 0, 5, 1, 4):
        add(line[i], flags=checkout(f"job{i}", line[i]))
    measured = line[:2] + line[3:]
    assert main() == measured
    add(line[0])
    assert (main(), listed()[2]["unmeasured_count"]) == (measured, 1)


def test_a_late_job_and_a_stale_local_branch_take_nothing_off_main(line):
    call("git", "clone", "-q", "repo", "stale")
    line += [commit("Later"), commit("Latest")]
    add(*line[:-1])
    add(line[0], flags=("--repo", "stale"))
    git("fetch", "-q", folder="stale")
    add(line[-1], flags=("--repo", "stale"))
    assert main() == line


def test_the_merge_that_github_tests_is_not_mains(line):
    add(*line)
    git("checkout", "-q", "-b", "feature", line[1])
    head = commit("Feature")
    git("checkout", "-q", "--detach", line[4])
    git("merge", "-q", "--no-ff", "-m", f"Merge {head} into {line[4]}", head)
    merge = git("rev-parse", "HEAD")
    add(merge, flags=(*checkout("job", merge, "refs/remotes/pull/7/merge"), "--branch", "main"))
    assert (main(), others()) == (line, {merge: ("pull/7", line[4])})


def request(start, *options):
    """Two commits on the branch `pr`, and a clone of that alone."""
    git("checkout", "-q", "-b", "pr", start)
    commits = commit("One"), commit("Two")
    git("checkout", "-q", "main")
    call(
        "git",
        "clone",
        "-q",
        "--single-branch",
        "-b",
        "pr",
        *options,
        f"file://{os.getcwd()}/repo",
        "job",
    )
    return commits


@pytest.mark.parametrize("options", [["--depth=1"], ["--depth=4"], []], ids=str)
@pytest.mark.parametrize("start", [2, 5])
@pytest.mark.parametrize("flags", [(), ("--repo", "repo")], ids=["unplaced", "placed"])
def test_a_clone_without_main_does_not_take_the_history_over(line, flags, start, options):
    add(*reversed(line), flags=flags)
    _, head = request(line[start], *options)
    compared = gridmark("compare", "h.db", records(head, ns=2000), "--repo", "job", code=1)
    for result in (compared, add(head, flags=("--repo", "job"))):
        assert "git fetch origin main:" in result.stderr
    # The request's own parent is no merge base.
    base = "" if options == ["--depth=1"] else line[start]
    assert (main(), others()) == (line, {head: ("pr", base)})
    assert {row["branch"] for row in listed()} == {"main", "pr"}
    gridmark("history", "add", "h.db", "--repo", "repo")
    assert (main(), others()) == (line, {head: ("pr", line[start])})


@pytest.mark.parametrize("start", [2, 5])
def test_a_head_that_stood_in_for_main_is_not_remembered(line, start):
    _, head = request(line[start], "--depth=1")
    assert "HEAD stands in" in add(head, flags=("--repo", "job")).stderr
    assert listed()[0]["branch"] == "main"
    add(*line)
    assert (main(), others()) == (line, {head: ("pr", line[start])})


def test_a_detached_head_does_not_extend_main_for_good(line):
    add(*line)
    first, _ = request(line[5])
    flags = checkout("bare", first, "refs/job")
    assert "--on-branch" in add(first, flags=flags).stderr
    add(line[0])
    assert (main(), others()) == (line, {first: ("pr", line[5])})


def test_a_main_of_another_name_is_named_once(line):
    git("branch", "-m", "trunk")
    add(*line[:2])
    add(line[2])
    assert main() == line[:3]
    line.append(commit("Later"))
    flags = checkout("job", line[-1], "refs/remotes/origin/trunk")
    assert "--branch" in add(line[-1], flags=flags).stderr
    gridmark("history", "add", "h.db", "--branch", "trunk")
    assert others() == {}


def test_adding_no_files_needs_a_history_and_something_to_tell_it(line):
    gridmark("history", "add", "h.db", "--repo", "repo", code=2)
    add(*line, flags=())
    gridmark("history", "add", "h.db", code=2)
    gridmark("history", "add", "h.db", "--repo", "repo", "--on-branch", "fix", code=2)
    gridmark("history", "add", "h.db", "--repo", "repo")
    assert main() == line


@pytest.mark.parametrize("flags", [(), ("--repo", "repo")], ids=["alone", "repository"])
@pytest.mark.parametrize("digits", [(7, 40), (40, 9)])
def test_a_short_and_a_whole_hash_are_one_commit(line, digits, flags):
    first, second = (line[5][:count] for count in digits)
    add(first, flags=flags)
    add(second.upper(), flags=flags)
    assert gridmark_json("history", "add", "h.db", "r.jsonl", *flags) == {"added": 0, "known": 1}
    assert [(c["commit"], c["runs"], c["records"]) for c in listed()] == [(first, 2, 2)]
    assert listed("--commit", second) == listed()


def test_a_tag_joins_its_commit_with_its_marks(line):
    git("tag", "v1", line[5])
    add(line[5], "v1", flags=())
    gridmark("history", "expect", "h.db", "v1", "--note", "meant")
    gridmark("history", "add", "h.db", "--repo", "repo")
    assert [(c["commit"], c["records"]) for c in listed()] == [(line[5], 2)]
    (mark,) = gridmark_json("history", "mark", "h.db", line[5], "--state", "fixed")["marks"]
    assert mark["note"] == "meant"


def test_a_history_with_nothing_on_main_says_so(line):
    git("checkout", "-q", "-b", "develop")
    assert "no commit of the history is on main" in add(commit("One")).stderr
    assert add(line[0]).stderr == ""


def test_the_chosen_branch_is_remembered(line):
    git("checkout", "-q", "-b", "develop", line[2])
    develop = [commit("One"), commit("Two")]
    add(*line, develop[0])
    assert (
        "'develop'"
        in gridmark("history", "add", "h.db", "--repo", "repo", "--branch", "develp", code=2).stderr
    )
    gridmark("history", "add", "h.db", "--repo", "repo", "--branch", "develop")
    add(develop[1])
    assert main() == line[:3] + develop


def test_commits_far_apart_in_a_long_history_are_placed():
    call("git", "init", "-q", "-b", "trunk", "repo")
    stream = "".join(
        f"commit refs/heads/trunk\ncommitter A <a@example.invalid> {10**9 + i} +0000\ndata 1\nm\n"
        for i in range(13000)
    )
    call("git", "-C", "repo", "fast-import", "--quiet", input=stream)
    tip, near, middle, old = git(
        "rev-parse", *(f"trunk~{n}" for n in (0, 2000, 6000, 12000))
    ).split()
    add(tip, flags=("--repo", "repo", "--branch", "trunk"))
    add(old)
    assert (main(), listed()[1]["unmeasured_count"]) == ([old, tip], 11999)
    assert os.path.getsize("h.db") < 300_000
    git("checkout", "-q", "-b", "backport", near + "~1000")
    side = commit("Backport")
    add(middle, flags=checkout("job", middle, "refs/remotes/origin/trunk"))
    assert main() == [old, middle, tip]
    add(near, side)
    assert [row["unmeasured_count"] for row in listed("--on-branch", "trunk")] == [
        0,
        5999,
        3999,
        1999,
    ]
    assert others() == {side: ("backport", git("rev-parse", "trunk~3000"))}


def test_another_projects_repository_changes_nothing(line):
    add(*line)
    call("git", "init", "-q", "-b", "main", "other")
    git("commit", "-q", "--allow-empty", "-m", "m", folder="other")
    result = gridmark("history", "add", "h.db", records(line[0], ns=7), "--repo", "other", code=2)
    assert "another project" in result.stderr
    assert (main(), listed()[0]["records"]) == (line, 1)
