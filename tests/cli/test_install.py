import functools
import json
import os
import re
import tarfile
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    ROOT,
    call,
    gridmark,
    gridmark_json,
    needs_bubblewrap,
    write,
    write_program,
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that was moved after it was made."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@needs_bubblewrap
def test_it_runs_and_reports_with_the_checkout_hidden(prefix):
    hidden = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", ROOT]
    call(*hidden, prefix / "bin/gridmark", "run", "quick", "-o", "r.jsonl")
    call(*hidden, prefix / "bin/gridmark", "report", "r.jsonl", "-o", "site")
    assert "gemm_" in Path("site/index.html").read_text()


def test_a_program_builds_against_the_installed_libraries(prefix):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++-22", "-GNinja"]
    call("cmake", "-S", ROOT / "docs/examples/library", "-B", "example", *options)
    call("cmake", "--build", "example")
    gridmark("run", "quick", "--target", "cpu", "-o", "r.jsonl")
    lines = call("example/coverage", "quick", "r.jsonl").stdout.splitlines()
    assert len(lines) == len(gridmark_json("list", "quick")["runs"])
    assert all(line.endswith(" ns") == ("@ cpu" in line) for line in lines)


def test_every_released_header_is_installed_and_compiles(prefix):
    headers = (ROOT / "tests/formats/1/headers.txt").read_text().split()
    write("all.cc", "".join(f'#include "{header}"\n' for header in headers))
    options = ["-std=c++20", "-fsyntax-only", "-Wall", "-Werror"]
    call("clang++-22", *options, "-I", prefix / "include/gridmark", "all.cc")


each_release = pytest.mark.parametrize(
    "declarations",
    sorted(ROOT.glob("tests/released/*/declarations.txt")),
    ids=lambda path: path.parent.name,
)


@each_release
def test_a_program_that_uses_every_released_name_builds(prefix, declarations):
    headers = re.findall(r"^// (.*)", declarations.read_text(), re.MULTILINE)
    write("headers.inc", "".join(f'#include "{header}"\n' for header in headers))
    write("declarations.inc", f'#include "{declarations}"\n')
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++-22", "-GNinja"]
    call("cmake", "-S", ROOT / "tests/released/program", "-B", ".", *options)
    call("cmake", "--build", ".")
    stored = declarations.parent / "stored/records.jsonl"
    lines = stored.read_text().splitlines()
    assert call("./program", stored).stdout.split() == [json.loads(x)["status"] for x in lines]


@each_release
def test_each_released_header_alone_still_brings_its_names(prefix, declarations):
    """By its text and that of what it includes, since compiling each alone would take minutes."""

    @functools.cache
    def names_in(header):
        path = prefix / "include/gridmark" / header
        text = re.sub(r"//.*", "", path.read_text()) if path.exists() else ""
        included = re.findall(r'^#include "(.*)"', text, re.MULTILINE)
        return set(re.findall(r"\w+", text)).union(*map(names_in, included))

    lost = {}
    for section in declarations.read_text().split("// ")[1:]:
        header, _, statements = section.partition("\n")
        used = set(re.findall(r"\bk?[A-Z]\w+", statements)) - {"An", "Any", "HasField", "Take"}
        lost |= dict.fromkeys(used - names_in(header), header)
    assert lost == {}


def test_the_packages():
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path("packages").resolve())
    (deb,) = Path("packages").glob("*.deb")
    assert "libmlir-22" in call("dpkg-deb", "--field", deb, "Depends").stdout
    call("dpkg-deb", "--extract", deb, "root")
    assert os.listdir("root") == ["usr"]
    call("root/usr/bin/gridmark", "compile", "quick", "--target", "cpu", "-o", "bundle")
    model = ROOT / "docs/examples/dense_layer.mlir"
    assert "wgmma" in call("root/usr/bin/gridmark-opt", model, "--print-plan=sm_90a").stdout
    (small,) = Path("packages").glob("gridmark-run-*.tar.gz")
    with tarfile.open(small) as archive:
        assert [Path(m.name).name for m in archive if m.isfile()] == ["gridmark-run"]
    (full,) = set(Path("packages").glob("*.tar.gz")) - {small}
    for package, command in (
        (small, ["gridmark-run", "bundle"]),
        (full, ["gridmark", "list", "quick"]),
    ):
        folder = Path(package.name)
        folder.mkdir()
        call("tar", "-xf", package, "-C", folder, "--strip-components=1")
        assert "gemm_" in call(folder / "bin" / command[0], *command[1:]).stdout


def test_the_runner_is_small_and_links_no_llvm():
    runner = BUILD / "bin/gridmark-run"
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", call("readelf", "--dynamic", runner).stdout)
    assert set(needed) <= {"libc", "libm", "libstdc++", "libgcc_s", "ld-linux-x86-64"}
    assert not re.search(r"\b(llvm|mlir)::", call("nm", "--demangle", runner).stdout)
    assert runner.stat().st_size < 15e6


def test_init_writes_a_suite_that_runs_and_overwrites_nothing():
    gridmark("init")
    records = gridmark_json("run", "suite.toml", "--target", "cpu")["records"]
    assert [r["status"] for r in records] == ["ok"] * 4
    write("suite.toml", "mine")
    gridmark("init", code=2)
    assert Path("suite.toml").read_text() == "mine"


def test_doctor_says_how_to_get_what_is_missing():
    report = gridmark_json("doctor", env=os.environ | {"PATH": "/nowhere"})
    found = {c["name"]: c for c in report["components"]}
    assert found["processor"]["found"] and not found["NVIDIA GPU"]["found"]
    assert not found["sbatch"]["found"] and "slurm-client" in found["sbatch"]["detail"]
    assert report["version"] == gridmark("--version").stdout.strip()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("hist", "history"),
        ("history ch", "changes"),
        ("run quick --no-ca", "--no-cache"),
        ("run ''", ""),
    ],
)
def test_completion(typed, offered):
    script = f"COMP_WORDS=(gridmark {typed}); COMP_CWORD={len(typed.split())}; "
    script += "_gridmark; echo ${COMPREPLY[@]}"
    assert call("bash", "-c", gridmark("completion").stdout + script).stdout.strip() == offered


APT_WITHOUT_LLVM = {"id": "echo 0", "apt-cache": "true", "apt-get": '[ "$1" = update ]'}


@pytest.mark.parametrize("stand_ins", [{}, APT_WITHOUT_LLVM], ids=["no APT", "another APT"])
def test_set_up_elsewhere_than_debian_lists_what_is_needed(stand_ins):
    Path("bin").mkdir()
    for tool, script in stand_ins.items():
        write_program(f"bin/{tool}", f"#!/bin/sh\n{script}")
    for tool in ("bash", "dirname"):
        Path("bin", tool).symlink_to(f"/usr/bin/{tool}")
    said = call(ROOT / "scripts/setup", env={"PATH": str(Path("bin").resolve())}, code=2).stderr
    assert "libmlir-22-dev" in said and "ptxas" in said and "cmake --preset default" in said
