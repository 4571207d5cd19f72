"""The manual's commands work, and its links lead somewhere.

Each page's `sh` blocks run in order, in one folder. Commands that need a GPU, a service or files of
the reader's own are in `console` blocks, whose flags are only looked up in the programs' help.
"""

import os
import re
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, call, needs_bubblewrap

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
TUTORIALS = sorted((DOCS / "tutorials").glob("*.md"))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# What each tutorial both shows and prints. None of it depends on a time or a count of registers.
SHOWN = {
    "triton.md": ["Kernels: 1 worse.", "If slower (spills)"],
    "cuda.md": [
        "Kernels: 1 worse.",
        "If slower (memory_access, width)",
        "width of global loads 128 -> 32 bits",
    ],
    "mlir.md": [
        "layer cpu @ cpu  ok",
        "Binaries that changed: 1 of 1.",
        "matrix instructions 32 -> 0",
        "Kernels: 1 worse, 1 same.",
    ],
    "device.md": [
        "edge-cases  passed  2 of 2 verified",
        "matrix instructions 16 -> 0",
        "Kernels: 1 worse.",
    ],
}


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)


def marks_of(page):
    return [needs_bubblewrap] if "gridmark submit" in page.read_text() else []


def links(page):
    """Each link within the project, as its file and its anchor."""
    found = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [(page.parent / file if file else page, anchor) for file, anchor in found]


def output_of(page, *tool_folders):
    path = ":".join(map(str, [BUILD / "bin", *tool_folders, os.environ["PATH"]]))
    variables = os.environ | {"PATH": path, "GRIDMARK": str(ROOT)}
    return call("bash", "-ex", "-c", "\n".join(blocks(page, "sh")), env=variables).stdout


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=marks_of(page))
        for page in PAGES
        if blocks(page, "sh") and page not in TUTORIALS
    ],
    ids=lambda page: page.name,
)
def test_commands_succeed(page):
    Path("docs").symlink_to(DOCS)
    assert output_of(page)


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.name)
def test_tutorials_reach_their_verdicts(page):
    printed = output_of(page, ROOT / ".deps/venv/bin")  # It has Triton and IREE.
    shown = "".join(blocks(page, "text"))
    for words in SHOWN[page.name]:
        assert words in shown
        assert words in printed


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.name)
def test_tutorials_quote_their_suites(page):
    for block in blocks(page, "toml"):
        assert block in (DOCS / "examples" / page.stem / "suite.toml").read_text()


@each_page
def test_other_commands_have_their_flags(page):
    for block in blocks(page, "console"):
        for program, words in re.findall(
            r"^ *(gridmark|gridmark-run) ([^#\n]*)", block, re.MULTILINE
        ):
            command = words.split()[
                : 2 if words.startswith(("history", "tuning", "devices", "generate")) else 1
            ]
            known = call(BUILD / "bin" / program, *command, "--help").stdout
            assert [
                flag for flag in re.findall(r"(?<= )--[a-z-]+", words) if flag not in known
            ] == []


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
            ]


@each_page
def test_links_work_in_an_installation(page):
    """An installation has README.md, LICENSE and docs, and nothing else of the checkout."""
    for target, _ in links(page):
        file = target.resolve()
        assert file in (ROOT / "README.md", ROOT / "LICENSE") or file.is_relative_to(DOCS)
