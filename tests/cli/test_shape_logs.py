"""A log of shapes in the commands that take a suite."""

import json

import pytest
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


def test_an_odd_event_of_a_trace_is_left_out():
    events = [
        {"ph": "X", "name": "aten::mm", "ts": i, "dur": 1}
        | {"args": {"Input Dims": [[3, 4], [rows, 6]], "Input type": ["float", "float"]}}
        for i, rows in enumerate([5, 4])
    ]
    write("t.json", json.dumps({"traceEvents": events}))
    listed = gridmark("list", "t.json")
    assert "t_3x6x4_f32" in listed.stdout
    assert "left out 1 event: aten::mm, as one operand has 4 columns" in listed.stderr


def test_a_trace_line_of_hipblaslt_draws_a_warning():
    write("calls.log", CALL + "[HIPBLASLT][7][Trace][rocblaslt_matmul] A=0x10 Adesc=[type=R_32F]\n")
    said = gridmark("list", "calls.log").stderr
    assert "calls.log:2: left out 1 line" in said and "HIPBLASLT_LOG_MASK=32" in said


@pytest.mark.parametrize(
    "heads",
    ["num_heads,num_kv_heads", "num_attention_heads,num_key_value_heads", "nheads,nheads_k"],
)
def test_the_usual_titles_of_grouped_heads_are_read(heads):
    write("a.csv", f"{heads},seqlen_q,head_dim\n32,8,16,128\n")
    assert "a_b1_h32x8_s16_d128_f16" in gridmark("list", "a.csv").stdout


@pytest.mark.parametrize("comma", [", ", " ,"])
def test_the_words_of_padded_titles_are_no_columns(comma):
    write("a.csv", comma.join(["Map Height", "Map Width", "Filter Height", "Filter Width", "Step"]))
    assert "convolutions (N, C, H, W, K, R, S)" in gridmark("list", "a.csv", code=2).stderr
