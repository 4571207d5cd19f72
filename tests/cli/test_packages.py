"""The wheel and the tarballs of scripts/package, with the build's LLVM and CUDA hidden."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import onnx
import pytest
from conftest import (
    BUILD,
    ROOT,
    call,
    gridmark,
    needs_bubblewrap,
    records_in,
    runs_in,
    write,
    write_program,
)

OLD_GLIBC = ROOT / ".deps/glibc-x86_64/x86_64-conda-linux-gnu/sysroot"
SYSTEM_LIBRARIES = {"libc", "libm", "libdl", "libpthread", "librt", "libgcc_s", "ld-linux-x86-64"}

pytestmark = [
    needs_bubblewrap,
    pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba, for glibc 2.28"),
    pytest.mark.skipif(BUILD.resolve() != ROOT / "build", reason="packages only the usual build"),
]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    variables = os.environ | {"GRIDMARK_PACKAGES": str(folder)}
    call(ROOT / "scripts/package", "portable", "runner", env=variables)
    return folder


@pytest.fixture(scope="module")
def environment(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel") / "an [odd] name"
    call(Path(sys.executable).resolve(), "-m", "venv", folder)
    call(folder / "bin/python", "-m", "pip", "install", "--quiet", *packages.glob("*.whl"), "numpy")
    return folder


def bare(*words, **options):
    """Runs with no checkout, LLVM or CUDA Toolkit, and an empty PATH."""
    toolkits = {path.resolve() for path in Path("/usr/local").glob("cuda*")}
    hidden = [ROOT, *toolkits, *Path("/usr/lib").glob("llvm-*")]
    mounts = [word for folder in hidden for word in ("--tmpfs", folder)]
    variables = {"PATH": "/nowhere", "HOME": str(Path.cwd())}
    sandbox = [shutil.which("bwrap"), "--dev-bind", "/", "/", *mounts]
    return call(*sandbox, *words, env=variables, **options)


def unpack(archive, folder):
    Path(folder).mkdir()
    call("tar", "-xf", archive, "-C", folder, "--strip-components=1")
    return Path(folder).resolve()


def newest_glibc(file):
    versions = re.findall(r"GLIBC_2\.(\d+)", call("objdump", "-T", file).stdout)
    return max(map(int, versions), default=0)


def test_each_package_is_small(packages):
    sizes = {file.name: file.stat().st_size for file in packages.iterdir()}
    assert len(sizes) == 3
    assert all(size < (10e6 if "-run-" in name else 100e6) for name, size in sizes.items()), sizes


def test_the_wheel_needs_no_more_than_its_tag_says(environment):
    for program in ("gridmark", "gridmark-run"):
        tags = call("readelf", "--dynamic", environment / "bin" / program).stdout
        assert set(re.findall(r"NEEDED.*\[(.*?)\.so", tags)) <= SYSTEM_LIBRARIES
        assert "PATH" not in tags
        assert newest_glibc(environment / "bin" / program) <= 28
    libraries = list(environment.glob("lib/*/site-packages/gridmark/lib/*"))
    assert max(map(newest_glibc, libraries)) <= 34
    symbols = call("objdump", "-T", *libraries).stdout
    assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", symbols))) <= 29  # As RHEL 9 has.


def test_the_wheel_runs_quick_and_reports(environment):
    program = environment / "bin/gridmark"
    bare(program, "run", "quick", "-o", "r.jsonl")
    records = records_in("r.jsonl")
    compiled = [r for r in records if r["kind"] == "compile"]
    assert compiled and all(r["status"] == "ok" for r in compiled)
    assert any(r.get("verified") for r in records)
    bare(program, "history", "add", "h.db", "r.jsonl", "--commit", "first")
    bare(program, "report", "h.db", "-o", "site")
    assert "gemm_" in Path("site/index.html").read_text()


def test_the_wheel_takes_nvidias_tools_from_their_wheels(environment):
    program = environment / "bin/gridmark"
    other = write_program("toolkit/ptxas", "#!/bin/sh\nexit 1\n")
    in_path = ["/usr/bin/env", f"PATH={other.parent}"]
    report = json.loads(bare(*in_path, program, "doctor", "--format", "json").stdout)
    found = {component["name"]: component for component in report["components"]}
    assert found["CUPTI"]["found"] and found["ptxas"]["detail"].startswith(str(environment))
    for name, rows in (("base", 2048), ("new", 64)):
        write(f"{name}/gemm.csv", f"m,n,k\n{rows},2048,128\n")
        targets = ["--target", "sm_90a,gfx942"]
        bare(program, "compile", f"{name}/gemm.csv", *targets, "-o", f"{name}/bundle")
    cubins = [next(Path(name).glob("bundle/*/kernels.cubin")) for name in ("base", "new")]
    said = bare(program, "diff", *cubins, "--format", "json", "--fail-on", "never").stdout
    (kernel,) = json.loads(said)["kernels"]
    assert kernel["assessment"] != "same" and kernel["new"]["instructions"] > 100


def test_the_wheel_reads_onnx_and_times_python(environment):
    program = environment / "bin/gridmark"
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 17]>
        g (float[8, 32] x) => (float[8, 32] y) { y = Softmax(x) }"""
    )
    onnx.save(model, "rows.onnx")
    said = bare(program, "run", "rows.onnx", "--target", "cpu", "--format", "json").stdout
    assert json.loads(said)["records"][-1]["verified"]
    script = "import gridmark, numpy; a = numpy.ones(99); print(gridmark.bench(lambda: a + a))"
    assert re.search(r"@ cpu: [\d.]+ [nu]s", bare(environment / "bin/python", "-c", script).stdout)


def test_a_plugin_is_refused_with_the_reason(environment):
    write("plugin.so", "")
    write("a.mlir", (ROOT / "docs/examples/dense_layer.mlir").read_text())
    write(
        "suite.toml",
        """schema = 1
        models.a = { file = "a.mlir" }
        compilers.mine = { kind = "builtin", plugins = ["plugin.so"] }
        compile.c = { targets = ["cpu"], compiler = "mine" }
        benchmarks = [{ models = ["a"], compile = ["c"], devices = ["cpu"] }]""",
    )
    result = bare(environment / "bin/gridmark", "compile", "suite.toml", "-o", "b", code=None)
    assert result.returncode != 0 and "loads no plugin" in result.stdout + result.stderr


def test_the_tarball_works_after_it_is_moved(packages):
    (archive,) = packages.glob("gridmark-[0-9]*.tar.gz")
    prefix = unpack(archive, "first").rename("moved").resolve()
    said = bare(prefix / "bin/gridmark", "run", "quick", "--target", "cpu", "--format", "json")
    assert {record["status"] for record in json.loads(said.stdout)["records"]} == {"ok"}
    assert "LLVM" in (prefix / "share/doc/gridmark/third-party/llvm-22-dev.txt").read_text()


def test_the_runner_measures_a_pair_on_glibc_2_28(packages):
    (archive,) = packages.glob("gridmark-run-*.tar.gz")
    unpack(archive, "runner")
    gridmark("compile", "quick", "--target", "cpu", "-o", "bundle")
    # Debian's libgcc needs a newer glibc.
    call("micromamba", "create", "-qy", "--no-deps", "-p", "./gcc", "-c", "conda-forge", "libgcc")
    root = ["bwrap", "--ro-bind", OLD_GLIBC / "lib64", "/lib64", "--ro-bind", "/sys", "/sys"]
    root += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", ".", "/here"]
    root += ["--chdir", "/here", "--clearenv", "--setenv", "LD_LIBRARY_PATH", "/here/gcc/lib"]
    assert "version 2.28" in call(*root, "/lib64/libc.so.6").stdout
    pair = ["bundle", "--against", "bundle", "--measure-equal", "--min-effect", "1000"]
    call(*root, "runner/bin/gridmark-run", *pair, "-o", "r.jsonl")
    runs = runs_in("r.jsonl")
    assert runs and all(record["verified"] for record in runs)
