"""A log of shapes in the commands that take a suite."""

from conftest import gridmark, gridmark_json, runs_of, write, write_program

CALL = "rocblas-bench -f gemm -r f32_r --transposeA T -m 24 -n 8 -k 16\n"


def test_a_log_is_measured_under_its_weights():
    write("calls", CALL * 3)
    [run] = runs_of("calls", "--device", "cpu")
    assert (run["name"], run["status"]) == ("calls_8x24x16_f32_nt cpu @ cpu", "ok")
    assert "weight:calls=3" in run["tags"]


def test_a_log_becomes_a_suite():
    write("calls.log", CALL * 2)
    [case] = gridmark_json("generate", "calls.log", "-o", "suite.toml")["cases"]
    assert (case["name"], case["weights"]) == ("matmul_8x24x16_f32_nt", {"calls": 2})


def test_a_script_of_commands_that_can_be_run_is_a_program():
    write_program("bench.sh", "#!/bin/sh\n" + CALL)
    error = gridmark("ab", "--filter", "x", "--", "./bench.sh", code=2).stderr
    assert "--filter is for a suite" in error
