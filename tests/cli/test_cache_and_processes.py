"""The compile cache never serves stale code, and nothing outlives an interrupt or a timeout."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    ROOT,
    call,
    components,
    gridmark,
    gridmark_json,
    manifest_of,
    needs_bubblewrap,
    runs_in,
    runs_of,
    write,
    write_program,
)

# The kernel waits while the file `hold` exists, and says so.
KERNEL = """
#include <fcntl.h>
#include <unistd.h>
void product(float** a, long block, void* scratch) {
  for (; access("hold", F_OK) == 0; usleep(1000)) close(creat("held", 0600));
  a[2][0] = a[0][0] * a[1][0];
}"""
LAUNCH = {"kernel": "product", "grid": [1], "arguments": ["arg0", "arg1", "result0"]}
MODEL = "FUNC @f(%x: f32) -> f32 {\n%r = arith.negf %x : f32\nreturn %r : f32 }"
# A daemon that ignores SIGTERM, and a file in the temporary folder.
HANG = """mktemp
(setsid sh -c 'trap "" TERM; echo $$ > draft; mv draft daemon; exec sleep 600' &)
sleep 600"""


def script(path, text):
    return write_program(path, "#!/bin/sh\n" + text + "\n")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernel") / "k.so"
    call("clang-22", "-shared", "-fPIC", "-xc", "-", "-o", path, input=KERNEL)
    return path


@pytest.fixture(autouse=True)
def emit(own_host, library, monkeypatch):
    """`./emit MARK OUTPUT` writes a compiler's result, whose binary ends in the mark."""
    launch = json.dumps({"binary": "k.so", "launches": [LAUNCH]})
    script("emit", f"(cat {library}; echo \"<$1>\") > $2/k.so; echo '{launch}' > $2/launch.json")
    Path("temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temp").resolve()))


def suite(command=("./cc",), models=1, **keys):
    table = "".join(f"compilers.mine.{key} = {json.dumps(value)}\n" for key, value in keys.items())
    names = [f"m{i}" for i in range(models)]
    for name in names:
        table += f'models.{name} = {{ op = "matmul", m = 1, n = 1, k = 1, dtype = "f32" }}\n'
    return write(
        "suite.toml",
        f"""schema = 1
        {table}compilers.mine.command = {json.dumps(list(map(str, command)))}
        compile.mine = {{ compiler = "mine", targets = ["cpu"] }}
        benchmarks = [{{ models = {json.dumps(names)}, compile = ["mine"], devices = ["cpu"] }}]""",
    )


def mark_in(bundle):
    generation = manifest_of(bundle)["generations"][0]
    binary = Path(bundle, generation["directory"], "kernels.so").read_bytes()
    return binary[binary.rindex(b"<") + 1 : -2].decode()


class Compiled:
    def __init__(self, *flags, file="suite.toml", bundle="bundle", code=0):
        result = gridmark("compile", file, "-o", bundle, "--format", "json", *flags, code=code)
        self.said = result.stderr
        self.generation = json.loads(result.stdout)["generations"][0]
        self.cached = self.generation.get("cached", False)
        if "does not allow" in self.said:
            pytest.skip("needs ptrace and seccomp")


def assert_noticed(change):
    """The compiler marks its result 1, and after the change 2."""
    first = Compiled()
    assert (mark_in("bundle"), first.cached) == ("1", False) and "warning" not in first.said
    write("results.jsonl", "")
    warm = Compiled(bundle="another")
    assert warm.cached and warm.generation["fingerprint"] == first.generation["fingerprint"]
    change()
    changed = Compiled()
    assert (mark_in("bundle"), changed.cached) == ("2", False)
    assert changed.generation["fingerprint"] != first.generation["fingerprint"]


def rewrite(path, old="1", new="2"):
    """Keeps the size and the time of the last change."""
    before = os.stat(path)
    Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def python_compiler(python=sys.executable, **keys):
    write("cc.py", "import os, sys, passes\nos.execl('emit', 'emit', passes.MARK, sys.argv[2])")
    return suite([python, "cc.py"], **keys)


@pytest.mark.parametrize("edited", ["far/away/passes.py", "passes.py"], ids=["edited", "shadowed"])
def test_an_imported_module_is_part_of_the_compiler(edited, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(write("far/away/passes.py", "MARK = '1'").parent))
    python_compiler()
    assert_noticed(lambda: write(edited, "MARK = '2'  # Slower."))


def relink():
    Path("current").unlink()
    Path("current").symlink_to("v2")


@pytest.mark.parametrize(
    ("body", "change"),
    [
        (". ./v1/settings; ./emit $mark $2", lambda: rewrite("v1/settings")),
        ("./emit $(v1/tool) $2", lambda: rewrite("v1/settings")),
        ("./emit $(current/tool) $2", relink),
        ("[ -e fast ] && m=2; ./emit ${m:-1} $2", lambda: write("fast", "")),
        ("for f in passes/*; do . $f; done; ./emit $mark $2", lambda: write("passes/b", "mark=2")),
    ],
    ids=["sourced", "wrapped", "relinked", "appeared", "listed"],
)
def test_what_a_script_reads_is_part_of_the_compiler(body, change):
    for mark in (1, 2):
        write(f"v{mark}/settings", f"mark={mark}")
        script(f"v{mark}/tool", ". $(dirname $(realpath $0))/settings; echo $mark")
    write("passes/a", "mark=1")
    Path("current").symlink_to("v1")
    script("cc", "echo >> calls\n" + body)
    suite()
    assert_noticed(change)


def test_a_library_that_is_loaded_late_is_part_of_the_compiler():
    source = 'const char mark[] = "mark 1";'
    call("clang-22", "-shared", "-Wl,--build-id", "-xc", "-", "-o", "marks.so", input=source)
    write("passes.py", "from ctypes import *\nMARK = string_at(CDLL('./marks.so').mark)[5:]")
    python_compiler()
    assert_noticed(lambda: rewrite("marks.so", "mark 1", "mark 2"))


def test_a_variable_is_part_of_the_compiler_but_the_terminal_is_not(monkeypatch):
    script("cc", "./emit ${UNROLL:-1} $2")
    suite()
    assert_noticed(lambda: monkeypatch.setenv("UNROLL", "2"))
    monkeypatch.setenv("SSH_TTY", "/dev/pts/99")
    os.utime("emit")
    assert Compiled().cached


def test_a_wrapper_of_ptxas_is_part_of_the_built_in_compiler(monkeypatch):
    ptxas = components()["ptxas"]["detail"]
    wrapper = script("ptxas", f'exec {ptxas} $(cat {write("flags", "-O3")}) "$@"')
    monkeypatch.setenv("GRIDMARK_PTXAS", str(wrapper))
    file = write("model.mlir", MODEL.replace("FUNC", "func.func"))
    first, warm = (Compiled("--target", "sm_80", file=file) for _ in range(2))
    write("flags", "-O0")
    changed = Compiled("--target", "sm_80", file=file)
    assert warm.cached and changed.generation["binary_hash"] != first.generation["binary_hash"]


def test_an_import_is_redone_when_what_it_reads_changes_or_its_result_is_damaged():
    write("model.txt", MODEL)
    write("rules", "s/FUNC/func.func/")
    script("import", "echo >> calls; sed -f rules $1")
    write(
        "suite.toml",
        """schema = 1
        models.m = { file = "model.txt", import = ["./import", "{input}"] }
        compile.c.targets = ["cpu"]
        benchmarks = [{ models = ["m"], compile = ["c"], devices = ["cpu"] }]""",
    )
    first = Compiled().generation
    assert Compiled().cached and Path("calls").read_text() == "\n"
    (imported,) = Path("cache_dir").rglob("*.imported.mlir")
    rewrite(imported, "arith.negf", "math.absf ")
    assert Compiled().generation["binary_hash"] == first["binary_hash"]
    write("rules", "s/FUNC/func.func/; s/arith.negf/math.absf/")
    changed = Compiled().generation
    assert all(changed[key] != first[key] for key in ("binary_hash", "fingerprint"))


@pytest.mark.parametrize("rebuilt", ["cc", "inner"])
def test_a_compiler_that_is_rebuilt_meanwhile_is_not_cached(rebuilt):
    old = {"cc": "./inner $2; [ ! -e next ] || mv next " + rebuilt, "inner": "./emit 1 $1"}
    for name, text in old.items():
        script(name, text)
    script("next", {"cc": "./emit 2 $2", "inner": "./emit 2 $1"}[rebuilt])
    suite(models=2)
    assert f"{Path(rebuilt).resolve()} changed while compiling" in Compiled("-j", 1).said
    script(rebuilt, old[rebuilt])
    assert not Compiled("--filter", "m1").cached and mark_in("bundle") == "1"


def test_a_model_that_is_edited_meanwhile_is_not_cached():
    model = write("model.mlir", MODEL.replace("FUNC", "func.func"))
    script("ptxas", f'echo >> {model}; echo "V1.0"; [ "$1" = --version ]')
    environment = os.environ | {"GRIDMARK_PTXAS": str(Path("ptxas").resolve())}
    result = gridmark("compile", model, "--target", "sm_80", "-o", "b", env=environment, code=1)
    assert "model.mlir changed while compiling" in result.stderr


def test_a_compiler_that_asks_a_server_is_cached_only_with_depends():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind("server")
        write("passes.py", "from socket import *\nsocket(AF_UNIX, 2).connect('server')\nMARK = '1'")
        python_compiler()
        said = Compiled().said
        assert "talks to a server" in said and "`depends`" in said and not Compiled().cached
        python_compiler(depends=[str(write("server.conf", ""))])
        assert [Compiled().cached for _ in range(2)] == [False, True]


def test_a_compiler_that_cannot_be_traced_still_compiles():
    # PTRACE_TRACEME, which fails under another tracer as LeakSanitizer does.
    write("passes.py", "import ctypes, os\nMARK = '1'\n"
          "if os.fork() == 0: os._exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0))\n"
          "assert os.wait()[1] == 0")  # fmt: skip
    python_compiler()
    assert "does not work under ptrace" in Compiled().said and mark_in("bundle") == "1"


def test_two_python_environments_are_two_builds():
    for name in "AB":
        venv.create(name, symlinks=True)
        write(next(Path(name).glob("lib/*/site-packages")) / "passes.py", f"MARK = '{name}'")
    version = ["A/bin/python3", "-c", "import passes; print('passes', passes.MARK)"]
    sides = ["--base", "A/bin/python", "--new", "B/bin/python", "--compile-only", "-o", "out"]
    for keys, starts in (
        ({}, ["build"] * 2),
        ({"version_command": version}, ["passes A", "passes B"]),
    ):
        gridmark("ab", python_compiler("A/bin/python", **keys), *sides)
        assert [mark_in("out/base"), mark_in("out/new")] == ["A", "B"]
        manifests = [manifest_of(f"out/{side}") for side in ("base", "new")]
        versions = [m["generations"][0]["compiler"]["version"] for m in manifests]
        assert versions[0] != versions[1] and all(map(str.startswith, versions, starts))


def test_the_warning_of_equal_builds_names_depends():
    script("cc", "./emit 1 $2")
    warnings = gridmark_json("ab", suite(), "--rounds", 1, code=None)["warnings"]
    assert any("same compiler build" in text and "`depends`" in text for text in warnings)
    assert Compiled().cached


@needs_bubblewrap
@pytest.mark.parametrize(
    ("mount", "cause"),
    [
        (["--size", "4096", "--tmpfs", "{}"], "No space left"),
        (["--ro-bind", "{}", "{}"], "Read-only"),
    ],
)
def test_a_cache_that_cannot_be_written_is_done_without(mount, cause):
    write("model.txt", MODEL + "\n//" + "x" * 9000)
    write(
        "suite.toml",
        """schema = 1
        models.m = { file = "model.txt", import = ["sed", "s/FUNC/func.func/", "{input}"] }
        compile.c.targets = ["cpu"]
        benchmarks = [{ models = ["m"], compile = ["c"], devices = ["cpu"] }]""",
    )
    Path("cache_dir").mkdir()
    mount = [word.format(Path("cache_dir").resolve()) for word in mount]
    command = [BUILD / "bin/gridmark", "run", "suite.toml", "--check-only"]
    result = call("bwrap", "--dev-bind", "/", "/", *mount, *command)
    assert result.stderr.count("compiling without the cache") == 1 and cause in result.stderr
    assert result.stdout.endswith("1 ok\n")


def start(*words):
    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [BUILD / "bin/gridmark", *words]
    return subprocess.Popen(command, start_new_session=True, preexec_fn=hear_interrupts)


def wait_for(file, process):
    while not Path(file).exists():
        assert process.poll() is None
        time.sleep(0.01)


def assert_nothing_is_left():
    with contextlib.suppress(ProcessLookupError):
        os.kill(int(Path("daemon").read_text()), signal.SIGKILL)
        pytest.fail("the daemon lived on")
    assert [*Path("temp").iterdir(), *Path("cache_dir").rglob("*draft*/*")] == []


@pytest.mark.parametrize(
    ("words", "sent"),
    [(["compile", "-o", "b"], signal.SIGINT), (["run"], signal.SIGTERM), (["ab"], signal.SIGHUP)],
)
def test_an_interrupt_leaves_nothing(words, sent):
    script("cc", HANG)
    process = start(*words, suite())
    wait_for("daemon", process)
    (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)
    assert process.wait() == -sent
    assert_nothing_is_left()


def test_a_timeout_in_irees_tool_leaves_nothing(monkeypatch):
    if not (ROOT / ".deps/venv/bin/iree-compile").exists() and not shutil.which("iree-compile"):
        pytest.skip("needs IREE")
    monkeypatch.setenv("GRIDMARK_IREE_TOOLS", str(script("tools/iree-run-module", HANG).parent))
    (run,) = runs_of(suite(["iree-compile"], kind="iree"), "--timeout", 2, code=114)
    assert run["status"] == "timeout"
    assert_nothing_is_left()
    assert Compiled().cached


def test_a_version_command_that_hangs_times_out():
    script("cc", "./emit 1 $2")
    suite(version_command=["sleep", "600"])
    error = Compiled("--compile-timeout", 0.2, code=114).generation["error"]
    assert error == "compiler 'mine': version_command: sleep took more than 0.2 s"


def test_a_flood_of_output_is_cut():
    script("cc", "echo first; head -c 1G /dev/zero; echo last; exit 1")
    process = start("compile", suite(), "-o", "bundle")
    assert os.wait4(process.pid, 0)[2].ru_maxrss < 500_000  # KiB, of the largest process.
    error = manifest_of("bundle")["generations"][0]["error"]
    assert "first" in error and error.endswith("last") and len(error) < 4000


def test_a_running_bundle_stays_whole_while_it_is_compiled_anew():
    script("cc", "./emit 1 $2")
    suite(models=2)
    old = Compiled().generation
    write("hold", "")
    process = start("run", "bundle", "--check-only", "-o", "r.jsonl")
    wait_for("held", process)
    script("cc", "./emit 2 $2")
    Compiled()
    Path("hold").unlink()
    assert process.wait() == 0 and mark_in("bundle") == "2"
    runs = [(r["status"], r["binary_hash"]) for r in runs_in("r.jsonl")]
    assert runs == [("ok", old["binary_hash"])] * 2
    Compiled()
    assert len(list(Path("bundle").iterdir())) == 3
