"""What Gridmark makes of cards and their drivers, on stand-ins for CUDA's driver and for HIP."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, write, write_program, write_records

FILES = BUILD / "tests/runner_files"
RUNNER = BUILD / "bin/gridmark-run"
PTXAS_12 = next((ROOT / ".deps/venv").glob("lib/*/*/triton/backends/nvidia/bin/ptxas"), None)
MI300X = {"arch": "gfx942", "multiprocessors": 304, "memory_mib": 196592}
BRIEF = ["--filter", "^4 x"]


@pytest.fixture(scope="module")
def kits(tmp_path_factory):
    """The timer's kernels for three devices. Those of the CPU run in place of the others."""
    folder = tmp_path_factory.mktemp("kits")
    for device in ("cpu", "h100", "mi300x"):
        gridmark("devices", "test", device, "--only", "timer", "--compile-to", folder / device)
    return folder


@pytest.fixture
def card(kits, monkeypatch):
    def present(vendor, **figures):
        library = {"cuda": "cuda_driver_stand_in.so", "hip": "hip_stand_in.so"}[vendor]
        monkeypatch.setenv(f"GRIDMARK_{vendor.upper()}_LIBRARY", str(FILES / library))
        for absent in ("CUPTI", "NVML"):
            monkeypatch.setenv(f"GRIDMARK_{absent}_LIBRARY", str(Path("absent.so").resolve()))
        figures = {"kernels": next(kits.glob("cpu/timer/*/kernels.so")), "calls": "calls"} | figures
        for name, value in (figures | {"skips_flush": 1}).items():
            monkeypatch.setenv(f"STAND_IN_{name.upper()}", str(value))

    return present


def run(bundle, *words):
    result = call(RUNNER, bundle, *BRIEF, *words, "--format", "json")
    (record,) = (r for r in json.loads(result.stdout)["records"] if r["kind"] == "run")
    return record, result.stderr


def doctor(*command, code=0):
    answer = json.loads(call(*command, "--format", "json", code=code).stdout)
    return {c["name"]: c for c in answer["components"]}


def ptxas_13(kits):
    if b"release 13." not in next(kits.glob("h100/timer/*/kernels.cubin")).read_bytes():
        pytest.skip("needs ptxas 13")


def test_a_driver_that_is_new_enough_loads_our_binary(kits, card):
    card("cuda")
    record, said = run(kits / "h100/timer")
    assert (record["verified"], record["loaded_from"]) == (True, "binary") and "PTX" not in said
    # As on a Jetson, there is no NVML.
    assert record["conditions"] == {"sm_clock_mhz": 1234}
    assert doctor(RUNNER, "doctor", kits / "h100/timer")["driver for sm_90a"]["found"]
    assert "loaded_from" not in run(kits / "cpu/timer")[0]


def test_an_older_driver_compiles_the_ptx_and_all_say_so(kits, card):
    ptxas_13(kits)
    card("cuda", version=12080, refuses_cubins=1)
    record, said = run(kits / "h100/timer")
    assert (record["verified"], record["loaded_from"]) == (True, "ptx")
    need = "needs CUDA 13.0 (driver 580), and this host has CUDA 12.8 (driver 570)"
    assert said.index(need) < said.index(": ok")
    found = doctor(BUILD / "bin/gridmark", "doctor", kits / "h100/timer", code=1)
    for name in ("driver for sm_90a", "driver for ptxas"):
        assert not found[name]["found"] and need in found[name]["detail"]


def test_the_record_tells_of_a_refusal_that_no_version_predicts(kits, card):
    card("cuda", refuses_cubins=1)
    assert run(kits / "h100/timer")[0]["loaded_from"] == "ptx"


def test_nothing_runs_on_a_driver_too_old_for_the_ptx_too(kits, card):
    ptxas_13(kits)
    card("cuda", version=12040, refuses_cubins=1)
    record, _ = run(kits / "h100/timer")
    assert record["skip_reason"] == "no_device"
    assert "PTX 8.6 needs CUDA 12.7 (driver 565)" in record["error"]
    call(RUNNER, kits / "h100/timer", "--require", "cases", code=1)


@pytest.mark.skipif(PTXAS_12 is None, reason="needs Triton's ptxas")
@pytest.mark.parametrize("device", ["a100", "b200"])
def test_a_cubin_of_ptxas_12_needs_only_its_major_release(device):
    words = ["devices", "test", device, "--only", "timer", "--compile-to", "kit"]
    gridmark(*words, env=os.environ | {"GRIDMARK_PTXAS": str(PTXAS_12)})
    details = [c["detail"] for c in doctor(RUNNER, "doctor", "kit/timer").values()]
    assert "a cubin of ptxas 12.8 needs CUDA 12.0 (driver 525)" in details[-1]


def test_a_code_object_is_held_against_rocm(kits, card):
    card("hip", **MI300X, name="AMD Instinct MI300X", version=50100000)
    record, _ = run(kits / "mi300x/timer")
    assert "version 5 needs ROCm 5.2, and this host has ROCm 5.1" in record["error"]


def test_compare_credits_no_registers_to_the_drivers_code():
    def side(name, ns, registers, loaded_from):
        common = {"schema": 1, "status": "ok", "device": {"name": "h100"}, "binary_hash": name}
        kernel = {"name": "k", "registers": registers, "spill_bytes": 0, "shared_bytes": 0}
        figures = {"wall_time_ns": 1, "cpu_time_ns": 1, "peak_memory_bytes": 1, "binary_bytes": 1}
        compiled = {"kind": "compile", "id": "g", "compile": figures | {"kernels": [kernel]}}
        timed = {"kind": "run", "id": "r", "generation_id": "g", "samples_ns": [ns] * 9}
        records = [compiled, timed | {"loaded_from": loaded_from}]
        return write_records(f"{name}.jsonl", [common | {"name": "n"} | r for r in records])

    for loaded_from in ("binary", "ptx"):
        sides = side("a", 1000, 32, "binary"), side("b", 2000, 200, loaded_from)
        answer = gridmark_json("compare", *sides, code=None)
        assert ("registers" in json.dumps(answer["cases"])) == (loaded_from == "binary")
        assert ("PTX was timed on the new side" in json.dumps(answer)) == (loaded_from == "ptx")


@pytest.mark.parametrize("name", ["AMD Radeon Graphics", ""])
def test_an_mi300x_with_no_name_is_known_by_its_figures(kits, card, name):
    card("hip", **MI300X, name=name)
    assert run(kits / "mi300x/timer")[0]["verified"]
    card("hip", memory_mib=262128)
    assert "the memory is 256.0 GiB" in run(kits / "mi300x/timer")[0]["error"]


def test_an_h200_nvl_is_no_h200(card):
    for name, base in (("NVIDIA H200", "h200"), ("NVIDIA H200 NVL", None)):
        card("cuda", name=name, memory_mib=143771)
        assert tomllib.loads(gridmark("devices", "detect").stdout).get("extends") == base


@pytest.mark.parametrize(
    ("version", "expected"), [(60342134, {"event"}), (50421153, {"event with a fence"})]
)
def test_hip_times_with_no_system_fence_and_no_graph(kits, card, version, expected):
    card("hip", **MI300X, name="AMD Instinct MI300X", version=version)
    record, _ = run(kits / "mi300x/timer")
    assert record["verified"] and record["loaded_from"] == "binary"
    assert set(Path("calls").read_text().splitlines()) == expected


@pytest.mark.parametrize(
    ("target", "memory_mhz", "bus_bits", "multiprocessors", "lanes", "shared_kib", "gb_per_s"),
    [
        ("sm_86", 9751, 384, 40, 32, 99, 936),
        ("sm_120", 14001, 512, 40, 32, 99, 1792),
        ("sm_87", 1300, 128, 40, 32, 163, 0),
        ("gfx90a", 1600, 4096, 40, 64, 64, 1638),
        ("gfx942", 1300, 8192, 40, 64, 64, 5325),
        ("gfx950", 2000, 8192, 40, 64, 160, 8192),
        ("gfx1100", 1250, 384, 80, 32, 64, 960),
        ("gfx1151", 1000, 256, 80, 32, 64, 0),
    ],
)
def test_a_card_reports_its_own_target_and_limits(
    card, target, memory_mhz, bus_bits, multiprocessors, lanes, shared_kib, gb_per_s
):
    if target.startswith("sm_"):
        vendor, figures = "cuda", {"capability": target[3:], "integrated": int(target == "sm_87")}
    else:
        vendor, figures = "hip", {"arch": target}
    figures |= {"memory_mhz": memory_mhz, "bus_bits": bus_bits, "shared_kib": shared_kib}
    card(vendor, name="New", multiprocessors=40, lanes=lanes, **figures)
    answer = gridmark_json("devices", "test", "--only", "timer", code=None)
    hardware = answer["hardware"]
    assert (hardware["target"], hardware["lanes"]) == (target, lanes)
    assert hardware["multiprocessors"] == multiprocessors
    assert hardware["shared_bytes_per_block"] == shared_kib * 1024
    text = gridmark("devices", "detect").stdout
    assert round(tomllib.loads(text).get("memory_gb_per_s", 0)) == gb_per_s


def test_rocm_path_comes_before_a_newer_rocm_elsewhere(monkeypatch):
    monkeypatch.delenv("GRIDMARK_HIP_LIBRARY")
    for folder in ("chosen/lib", "other"):
        Path(folder).mkdir(parents=True)
    shutil.copy(FILES / "hip_stand_in.so", "chosen/lib/libamdhip64.so.6")
    shutil.copy(FILES / "kernels.so", "other/libamdhip64.so.7")
    for profiler in ("chosen/bin/rocprofv3", "other/rocprofv3"):
        write_program(profiler, "#!/bin/sh\n")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("other").resolve()))
    monkeypatch.setenv("PATH", str(Path("other").resolve()), prepend=":")
    monkeypatch.setenv("ROCM_PATH", str(Path("chosen").resolve()))
    found = doctor(RUNNER, "doctor")
    assert found["GPU"]["detail"] == "HIP stand-in (gfx90a), ROCm 6.3"
    assert "chosen" in found["rocprofv3"]["detail"]


def card_test(*words):
    result = call(RUNNER, "devices", "test", *words, "--format", "json", code=None)
    answer = json.loads(result.stdout)
    assert result.returncode == (0 if answer["passed"] else 1)
    return answer["checks"]


@pytest.mark.parametrize(("device", "shortest_ns"), [("h100", 10_000), ("mi300x", 1000)])
def test_the_runner_alone_tests_a_gpus_timer_by_the_cards_own_clock(
    kits, card, device, shortest_ns
):
    card("cuda") if device == "h100" else card("hip", **MI300X, name="AMD Instinct MI300X")
    spec, driver, *timer = card_test("--compiled", kits / device)
    assert (spec["result"], driver["result"]) == ("passed", "passed")
    assert [check["expected"] / shortest_ns for check in timer] == [1, 10, 100, 1000, 20]
    assert all(check["measured"] >= check["expected"] for check in timer)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("memory_gb_per_s = 3900", "give 3352 GB/s, not 3900"),
        ("memory_gb_per_s = 2900", "give 3352 GB/s, not 2900"),
        ("multiprocessors = 114", "multiprocessors is 132, not 114"),
    ],
)
def test_a_wrong_device_file_fails_and_the_rest_still_runs(kits, card, line, fault):
    card("cuda")
    file = write("mine.toml", f'schema = 1\nname = "mine"\nextends = "h100"\n{line}\n')
    spec, *_, last = card_test(file, "--compiled", kits / "h100")
    assert spec["result"] == "failed" and fault in spec["detail"] and "measured" in last


def test_the_processors_go_through_every_part():
    text = 'schema = 1\nname = "slow"\nextends = "cpu"\nmemory_gb_per_s = 0.01\n'
    words = [write("slow.toml", text), "--filter", "tiny", "-o", "report.json"]
    answer = gridmark_json("devices", "test", *words, code=1)
    checks = {check["name"]: check for check in answer["checks"]}
    assert list(checks) == ["spec", "timer", "cache flush", "bandwidth", "f32 peak", "edge-cases"]
    assert checks["bandwidth"]["result"] == "failed" and "too low" in checks["bandwidth"]["detail"]
    assert checks["f32 peak"]["result"] == "unstated" and checks["cache flush"]["measured"] > 0
    assert checks["edge-cases"]["detail"] == "6 of 6 verified"
    assert json.loads(Path("report.json").read_text()) == answer


def test_what_cannot_be_tested_is_refused(kits):
    def refusal(*words):
        return call(RUNNER, "devices", "test", *words, code=2).stderr

    assert "no card here executes sm_90a" in refusal("--compiled", kits / "h100")
    assert "compiled for sm_90a" in refusal("a100", "--compiled", kits / "h100")
    assert "--compile-to" in refusal("--compiled", ".")
    assert "there is no GPU 0" in refusal("--compiled", kits / "cpu", "--gpu", 0)
