import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, records_in, write, write_program
from traced_programs import program, short, stand_in  # noqa: F401

RUNNER = BUILD / "bin/gridmark-run"
LOOP = """
norm, gemm, add = Kernel("norm", 10), Kernel("gemm", 100, registers=168), Kernel("add", 5)
def step():
    norm(); gemm(); gemm(); add()
"""


def stored():
    return {short(r["name"]): r for r in records_in("t.jsonl")}


def trace(command, *flags, code=0):
    Path("t.jsonl").unlink(missing_ok=True)
    call(RUNNER, "trace", "-o", "t.jsonl", *flags, "--", *command, code=code)
    return stored()


def times(records):
    return {name: r["time_ns"]["median"] / 1000 for name, r in records.items()}


def test_a_record_for_each_kernel_and_one_for_the_whole():
    records = trace(program(LOOP + """
unused, init = Kernel("unused", 1), Kernel("init", 900)
allocate(3000); allocate(-1000); allocate(500); init()
for i in range(20):
    step(); copy(4096, 15); idle(70)
"""))  # fmt: skip
    assert times(records) == {"norm": 10, "gemm": 100, "add": 5, "whole": 230}
    gemm, whole = records["gemm"], records["whole"]["trace"]
    assert gemm["name"] == "train.py: gemm @ h100"
    assert gemm["trace"].items() >= {"launches": 2, "registers": 168, "grid": [8, 1, 1]}.items()
    assert whole.items() >= {
        "launches": 4, "idle_ns": 70000, "idle_gaps": 1, "copies": 1, "copy_bytes": 4096,
        "peak_memory_bytes": 3000, "total_launches": 81, "warmup_launches": 1,
    }.items()  # fmt: skip
    Path("one.json").write_text(json.dumps(gemm))
    Path("two.json").write_text(json.dumps(records["whole"]))
    schema = ROOT / "definitions/record.schema.json"
    call("/usr/bin/python3", "-m", "jsonschema", "-i", "one.json", "-i", "two.json", schema)
    for record in records.values():
        assert not record["verified"] and record["timing"]["method"] == "trace"
    kept = list(Path("gridmark-code").iterdir())
    assert len(kept) == 3 and Path(gemm["trace"]["code"]) in kept
    assert all(file.stem == hashlib.sha256(file.read_bytes()).hexdigest() for file in kept)


def test_what_built_a_real_cubin_is_read_from_it():
    path = BUILD / "tests/runner_files/tensor_map.cubin"
    name = (
        (ROOT / "tests/runners/kernels/tensor_map.ptx")
        .read_text()
        .split(".entry ")[1]
        .split("(")[0]
    )
    body = f"Kernel({name!r}, 5, image=open({str(path)!r}, 'rb').read())(times=20)"
    kernel = trace(program(body))[name]
    assert Path(kernel["trace"]["code"]).read_bytes() == path.read_bytes()
    assert kernel["trace"]["spill_bytes"] == 0
    assert (b"release" in path.read_bytes()) == (
        "ptxas 1" in kernel.get("compiler", {}).get("version", "")
    )


def test_ids_outlast_serial_numbers_and_retuned_grids():
    body = """
    first, grid = int(sys.argv[1]), int(sys.argv[2])
    name = "triton_red_fused_sum_%d"
    kernels = [Kernel(name % (first + i), 10 + i, code=f"{i} {grid}") for i in (0, 1)]
    for _ in range(20):
        for kernel in kernels: kernel(grid)
    """
    before, after = (trace([*program(body), *words]) for words in ([3, 64], [7, 128]))
    assert times(after) == {"triton_red_fused_sum": 10, "triton_red_fused_sum #2": 11, "whole": 21}
    assert [r["id"] for r in before.values()] == [r["id"] for r in after.values()]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z6SpreadILi1EEvPKfPfi", "Spread<1>"),
        ("loop_add_fusion_12", "loop_add_fusion"),
        ("main_dispatch_7_matmul_64x64x64_f16", "main_dispatch_matmul_64x64x64_f16"),
        ("sgemm_128", "sgemm_128"),
    ],
)
def test_names(symbol, name):
    assert name in trace(program(f"Kernel({symbol!r}, 5)(times=20)"))


@pytest.mark.parametrize("winner", [0, 1, 2])
def test_an_autotuners_trials_are_left_out(winner):
    records = trace(program(LOOP + f"""
tries = [Kernel("tuned", 20 if i == {winner} else 30 + i, code=str(i)) for i in range(3)]
autotune(*tries)
for _ in range(12):
    step(); tries[{winner}]()
"""))  # fmt: skip
    assert times(records) == {"norm": 10, "gemm": 100, "add": 5, "tuned": 20, "whole": 235}
    assert len(records["whole"]["trace"]["tried"]) == 3


def test_a_sweep_keeps_each_size_and_a_decoder_pools_its_growing_grid():
    sweep = 'k = Kernel("gemm", 10)\nfor n in (1, 2, 4): k(grid=n, times=30, scale=n)'
    assert times(trace(program(sweep))) == {"gemm": 10, "gemm #2": 20, "gemm #3": 40, "whole": 70}
    records = trace(
        program(LOOP + 'k = Kernel("attend", 7)\nfor n in range(1, 200): step(); k(grid=n)')
    )
    assert set(records) == {"norm", "gemm", "add", "attend", "whole"}
    assert "grid" not in records["attend"]["trace"]


def test_a_step_has_all_launches_of_its_kernels_but_not_a_rare_cheap_one():
    body = """
log, more = Kernel("log", 1), [Kernel(f"k{i}", 10) for i in range(3)]
for i in range(200):
    step(); add(times=3); [one() for one in more]
    if i % 10 == 0: log()
"""
    records = trace(program(LOOP + body))
    assert times(records)["whole"] == 260 and records["log"]["trace"].get("launches", 0) == 0


def test_a_solvers_sweeps_and_a_decoders_layers_are_parts_of_a_step():
    solver = "for _ in range(20):\n    for _ in range(40): gemm(); norm()\n    add()"
    assert times(trace(program(LOOP + solver)))["whole"] == 40 * 110 + 5
    decoder = """
attend, head = Kernel("attend", 7), [Kernel(f"head{i}", 9) for i in range(12)]
for n in range(1, 50):
    for layer in range(4): step(); step(); step(); attend(grid=n)
    for one in head: one()
"""
    assert times(trace(program(LOOP + decoder)))["whole"] == 4 * (3 * 215 + 7) + 12 * 9


def test_a_program_without_a_loop_is_one_step():
    records = trace(program(LOOP + "step()"))
    assert times(records) == {"norm": 10, "gemm": 100, "add": 5, "whole": 215}


def test_a_range_chooses_the_work_and_all_takes_everything():
    command = program(LOOP + """
loss = Kernel("loss", 3)
Kernel("init", 50)()
for i in range(10):
    step()
    with nvtx(f"eval {i}"): loss(); add()
""")  # fmt: skip
    assert times(trace(command, "--range", "eval")) == {"loss": 3, "add": 5, "whole": 8}
    assert "init" in trace(command, "--all") and "init" not in trace(command)
    assert "NVTX range named 'evl'" in trace(command, "--range", "evl")["whole"]["error"]


def test_a_graphs_nodes_keep_their_own_code_though_they_share_a_name():
    records = trace(program("""
    a, b = Kernel("k", 10, code="a"), Kernel("k", 30, code="b")
    replay = capture(lambda: (a(), b()))
    for _ in range(20): replay()
    """))  # fmt: skip
    assert times(records) == {"k": 10, "k #2": 30, "whole": 40}
    assert records["k"]["trace"]["code"] != records["k #2"]["trace"]["code"]


def test_the_ranks_of_a_job_are_pooled():
    rank = " ".join(map(str, program(LOOP + "for _ in range(20): step()")))
    records = trace(["sh", "-c", f"{rank} & {rank}; wait"], "--name", "job")
    assert times(records)["whole"] == 215 and records["whole"]["trace"]["processes"] == 2
    assert records["whole"]["name"] == "job @ h100"


def test_input_output_flags_and_exit_code_pass_through():
    command = program(
        LOOP + "for _ in range(20): step()\nprint(input(), *sys.argv[1:]); sys.exit(7)"
    )
    result = gridmark("trace", "--", *command, "--format", "--", "-o", input="typed", code=7)
    assert result.stdout == "typed --format -- -o\n" and "gemm" in result.stderr
    result = gridmark("trace", "--format", "json", "--", *command, input="typed", code=7)
    assert json.loads(result.stdout)["records"][-1]["error"] == "the program exited with code 7"
    assert "typed" in result.stderr
    assert "no-such-program" in gridmark("trace", "--", "no-such-program", code=127).stderr


@pytest.mark.parametrize(
    ("end", "code", "status"),
    [
        ("os.abort()", 134, "crash"),
        ("time.sleep(0.4); os.kill(os.getpid(), 9)", 137, "crash"),
        ("time.sleep(600)", 114, "timeout"),
    ],
)
def test_a_crash_or_a_hang_keeps_what_was_traced(end, code, status):
    command = program(LOOP + "for _ in range(20): step()\n" + end)
    records = trace(command, "--timeout", 4, code=code)
    assert records["whole"]["status"] == status
    assert records["gemm"]["time_ns"]["median"] == 100000


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interrupt_keeps_what_was_traced(send, number):
    command = program(
        LOOP + "for _ in range(20): step()\ntime.sleep(0.4); print(flush=True); time.sleep(600)"
    )
    words = [RUNNER, "trace", "-o", "t.jsonl", "--", *command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, number)
    assert process.returncode == 128 + number
    assert times(stored())["whole"] == 215 and stored()["whole"]["status"] == "ok"


@pytest.mark.parametrize("form", ["table", "json"])
def test_records_are_kept_when_the_reader_of_the_output_is_gone(form):
    """As after Ctrl-C on `trace ... 2>&1 | tee log`."""
    command = program(LOOP + "for _ in range(20): step()")
    reader, writer = os.pipe()
    os.close(reader)
    words = [RUNNER, "trace", "-o", "t.jsonl", "--format", form, "--", *command]
    subprocess.run(words, stdout=writer, stderr=writer)
    os.close(writer)
    assert times(stored())["whole"] == 215


def test_records_are_kept_when_their_code_cannot_be():
    write("gridmark-code", "a file")
    command = program(LOOP + "for _ in range(20): step()")
    assert "cubins are not kept" in gridmark("trace", "-o", "t.jsonl", "--", *command).stderr
    assert times(stored())["whole"] == 215 and "code" not in stored()["gemm"]["trace"]


@pytest.mark.parametrize(
    ("words", "code", "hint"),
    [
        (["python", "train.py"], 2, "A program follows --"),
        (["--", "train.py"], 127, "-- python train.py"),
        (["--", "a.out"], 127, "-- ./a.out"),
        (["--", "python train.py"], 127, "without quotes"),
        (["--", "N=2", "python"], 127, "-- env N=2"),
    ],
)
def test_a_mistyped_command_is_told_how_to_write_it(words, code, hint):
    write("train.py", "")
    write("a.out", "")
    assert hint in gridmark("trace", *words, code=code).stderr


@pytest.mark.parametrize(
    ("start", "body", "message"),
    [
        ("", "", "never started a GPU's driver"),
        ("start()", "", "launched no kernel"),
        ("driver.StandInUseCupti(); start()", "Kernel('k', 1)()", "uses CUPTI itself"),
        ("start(); driver.StandInUseCupti()", "Kernel('k', 1)()", "uses CUPTI itself"),
        ("os.environ['GRIDMARK_CUPTI_LIBRARY'] = 'none'; start()", "", "CUPTI was not found"),
    ],
)
def test_a_program_that_cannot_be_traced_is_told_why(start, body, message):
    result = gridmark("trace", "-o", "t.jsonl", "--", *program(body, start=start))
    assert message in result.stderr and stored()["whole"]["status"] == "skipped"


def test_ten_million_launches_take_bounded_memory():
    body = (
        'a, b = Kernel("a", 2), Kernel("b", 3)\nfor _ in range(10000): a(times=600); b(times=400)'
    )
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True)\n"
    measure += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    words = [RUNNER, "trace", "-o", "t.jsonl", "--", *program(body)]
    assert int(call(sys.executable, "-c", measure, *words).stdout) < 256 * 1024
    assert stored()["whole"]["trace"]["total_launches"] == 10_000_000
    assert times(stored()) == {"a": 2, "b": 3, "whole": 2400}


@pytest.mark.parametrize(
    ("after", "flags"), [("", []), ("search(times=200_000)", ["--range", "step"])]
)
def test_steady_work_is_kept_after_a_long_search(after, flags):
    body = """search = Kernel("search", 1)
search(times=600_000)
others = [Kernel(f"other{i}", 5) for i in range(3)]
for _ in range(50):
    with nvtx("step"):
        step()
        for one in others: one()
"""
    assert times(trace(program(LOOP + body + after), *flags))["whole"] == 230


def test_kernels_that_a_long_trace_did_not_keep_are_named():
    body = 'a = Kernel("a", 1)\na(times=600_000); Kernel("brief", 1)(); a(times=400_000)'
    assert "none has brief;" in gridmark("trace", "--", *program(body)).stderr


def test_namesakes_keep_their_ids_when_a_step_is_cut_short():
    body = """
    small, large, add = Kernel("gemm", 10, code="a"), Kernel("gemm", 90, code="b"), Kernel("add", 5)
    for _ in range(20): small(); large(); add()
    small(); sys.exit(3)
    """
    assert times(trace(program(body), code=3)).items() >= {"gemm": 10, "gemm #2": 90}.items()


def test_what_came_before_a_full_disk_is_kept():
    body = """
    import resource
    a, b = Kernel("a", 5), Kernel("b", 6)
    a(times=20); time.sleep(0.5)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    b(times=3); time.sleep(0.5)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    b(grid=2, times=20)
    """
    result = gridmark("trace", "-o", "t.jsonl", "--", *program(body))
    assert times(stored())["a"] == 5 and "launches were lost" in result.stderr


def test_traces_go_through_the_history_and_the_dashboard():
    command = program("""
    us = float(os.environ["US"])
    steady, slowed = Kernel("steady", 50), Kernel("<b>slowed", us, code=str(us))
    for _ in range(20): steady(); slowed()
    """)
    for commit in range(16):
        environment = os.environ | {"US": "100" if commit < 8 else "130", "NOISE": "0.002"}
        gridmark(
            "trace", "-o", "t.jsonl", "--commit", f"c{commit}", "--", *command, env=environment
        )
    gridmark("history", "add", "history.db", "t.jsonl")
    changes = gridmark_json("history", "changes", "history.db")["changes"]
    assert {(short(c["name"]), c["commit"]) for c in changes} == {
        ("<b>slowed", "c8"),
        ("whole", "c8"),
    }
    gridmark("report", "history.db", "-o", "site")
    assert "<b>slowed" not in Path("site/index.html").read_text()


TITLES = "Kind,Agent_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Scratch_Size,VGPR_Count,Workgroup_Size_X,Grid_Size_X"  # noqa: E501


def rocprof_rows():
    for i in range(0, 40, 2):
        head, ns = "KERNEL_DISPATCH,Agent 2", 5000 * i + 1
        yield f'{head},{i},1,"void axpy<float>(int, float*)",{ns},{ns + 3000},16,40,256,1024'
        yield f"{head},{i + 1},2,gemm.kd,{ns + 4000},{ns + 9000},0,128,64,64"


@pytest.mark.parametrize("above", ["", "\ufeff", "A run on Monday\n\n"])
def test_rocprofs_kernel_trace(above):
    write("out/host/7_kernel_trace.csv", above + "\r\n".join([TITLES, *rocprof_rows()]))
    write(
        "out/host/7_agent_info.csv",
        "Node_Id,Agent_Type,Cu_Count,Name,Product_Name\n"
        "0,CPU,64,Epyc,\n2,GPU,304,gfx942,AMD Instinct MI300X\n",
    )
    gridmark("trace", "--rocprof", "out", "--name", "solver", "-o", "t.jsonl")
    records = stored()
    assert times(records) == {"axpy<float>": 3, "gemm": 5, "whole": 8}
    assert (
        records["whole"]["name"] == "solver @ mi300x" and "copies" not in records["whole"]["trace"]
    )
    assert records["axpy<float>"]["trace"].items() >= {"grid": [4, 1, 1], "spill_bytes": 16}.items()


def test_a_kernel_called_sum_is_no_row_of_totals():
    write("k.csv", "Kernel_Name,Start_Timestamp,End_Timestamp\nsum,1000,3000\n")
    gridmark("trace", "--rocprof", "k.csv", "-o", "t.jsonl")
    assert times(stored())["sum"] == 2


@pytest.mark.parametrize(
    "symbol", ["32_2f3c3_solve_l2_l23", "fd01_57b93_solve_l2_l40_1.kd", "0_a_solve_l2_l9_debug__"]
)
def test_an_openmp_kernel_is_named_without_its_files_inode_and_its_line(symbol):
    write(
        "k.csv", f"Kernel_Name,Start_Timestamp,End_Timestamp\n__omp_offloading_{symbol},1000,3000"
    )
    gridmark("trace", "--rocprof", "k.csv", "-o", "t.jsonl")
    assert times(stored()) == {"__omp_offloading_solve_l2": 2, "whole": 2}


@pytest.mark.parametrize("cell", ["soon", "13 001", "1.3E+04"])
def test_a_bad_row_of_rocprof_is_named(cell):
    write("k.csv", "\n".join([TITLES, *rocprof_rows()]).replace("13001", cell))
    error = gridmark("trace", "--rocprof", "k.csv", code=2).stderr
    assert "k.csv:4" in error and repr(cell) in error


def test_on_an_amd_host_rocprof_runs_the_program(monkeypatch):
    monkeypatch.setenv("GRIDMARK_HIP_LIBRARY", str(BUILD / "tests/runner_files/hip_stand_in.so"))
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    write("k.csv", "\n".join([TITLES, *rocprof_rows()]))
    script = """#!/bin/sh
    while [ "$1" != -- ]; do
        [ "$1" = --output-directory ] && cp k.csv "$2/1_kernel_trace.csv"
        shift
    done
    shift; exec "$@"
    """
    write_program("rocprofv3", script)
    assert times(trace(["touch", "ran"]))["whole"] == 8 and Path("ran").exists()


def test_a_crash_before_the_first_launch_is_on_the_hosts_gpu(monkeypatch):
    monkeypatch.setenv("GRIDMARK_HIP_LIBRARY", str(BUILD / "tests/runner_files/hip_stand_in.so"))
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    write_program("rocprofv3", "#!/bin/sh\nexit 3")
    whole = trace(["true"], code=3)["whole"]
    assert (whole["name"], whole["status"]) == ("true @ amd", "crash")
