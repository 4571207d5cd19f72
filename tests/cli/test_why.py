"""`why`, on code that nvcc and the built-in compiler wrote, and on what an H200 counted of it."""

import csv
import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    CUDA,
    ROOT,
    call,
    gridmark,
    gridmark_json,
    manifest_of,
    record,
    write,
    write_records,
)
from timed_compiler import SUITE, compiler

PLANTED = ROOT / "benchmarks/why/planted"
ANSWERS = tomllib.loads((PLANTED / "causes.toml").read_text())
with Path(__file__).with_name("counted_on_h200.tsv").open() as table:
    COUNTED = {
        (row.pop("case"), row.pop("side")): row for row in csv.DictReader(table, delimiter="\t")
    }
MATMUL = """
schema = 1
models.gemm = { op = "matmul", m = 1024, n = 1024, k = 1024, dtype = "f16" }
compile.hopper = { targets = ["sm_90a"] }
benchmarks = [{ models = ["gemm"], compile = ["hopper"], devices = ["h100"] }]
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Both sides' bundles. Each kernel is cut from the PTX of all, which saves a minute of nvcc."""
    folder = tmp_path_factory.mktemp("planted")
    nvcc = [CUDA / "bin/nvcc", "-ptx", "-lineinfo", "-arch=sm_90a", PLANTED / "kernels.cu"]
    for slow in (0, 1):
        call(*nvcc, f"-DSLOW={slow}", "-o", folder / f"{slow}.ptx")
    modules = [(folder / f"{slow}.ptx").read_text() for slow in (0, 1)]
    for side in ("base", "new"):
        suite = "schema = 1\n"
        for name, model in tomllib.loads((PLANTED / f"{side}.toml").read_text())["models"].items():
            module = modules[bool(model.pop("defines", None))]
            kernel = re.search(rf"(?ms)^\.visible \.entry {model['kernel']}\(.*?^}}$", module)[0]
            head, tail = module[: module.index(".visible")], module[module.index("\t.file") :]
            model["source"] = write(folder / f"{side}-{name}.ptx", f"{head}{kernel}\n{tail}").name
            suite += f"[models.{name}]\n"
            suite += "".join(f"{key} = {json.dumps(value)}\n" for key, value in model.items())
        chosen = ["--device", "h100", "--target", "sm_90a", "--no-cache"]
        gridmark("compile", write(folder / f"{side}.toml", suite), *chosen, "-o", folder / side)
    return folder


def measured(planted, edit=lambda name, side, timed, counted: None):
    """A folder as `gridmark-run why` leaves it, with the H200's figures."""
    gridmark("why", planted / "base", planted / "new", "--compile-only", "-o", "why")
    counters = []
    for side in ("base", "new"):
        manifest = manifest_of(f"why/{side}")
        generations = {one["id"]: one for one in manifest["generations"]}
        records = []
        for run in manifest["runs"]:
            name, generation = run["name"].split()[0], generations[run["generation_id"]]
            if (name, side) not in COUNTED:
                continue
            values = {key: float(value) for key, value in COUNTED[name, side].items()}
            own = {"id": run["id"], "binary_hash": generation["binary_hash"]}
            timed = record(run["name"], 0, values.pop("ns"), **own)
            symbol = generation["statistics"]["kernels"][0]["name"]
            kernel = {"name": symbol, "launches": 1, "values": values}
            counted = timed | {
                "samples_ns": [],
                "counters": {"source": "cupti", "kernels": [kernel]},
            }
            edit(name, side, timed, counted)
            records += [timed | {"round_id": str(turn)} for turn in range(3)]
            counters.append(counted)
        write_records(f"why/{side}.jsonl", records)
    write_records("why/counters.jsonl", counters)
    return "why"


def cases(*words):
    return {one["name"].split()[0]: one for one in gridmark_json("why", *words)["cases"]}


def causes(found):
    return {name: one["cause"]["kind"] for name, one in found.items()}


def test_counters_name_each_planted_cause_and_divide_the_loss(planted):
    found = cases(measured(planted))
    slower = {name: one for name, one in found.items() if one.get("verdict") == "regressed"}
    assert len(slower) == 23
    assert causes(slower) == {name: ANSWERS[name]["kind"] for name in slower}
    factors = {name: one["cause"].get("factor") for name, one in slower.items()}
    assert factors.items() >= {
        "blur": "uncoalesced", "row_norms": "width", "transpose": "bank_conflicts",
        "reuse": "cache_misses", "two_paths": "divergence", "horner": "unrolling", "decay": "f64",
        "staged_sums": "pipelining", "smooth": "barriers",
    }.items()  # fmt: skip
    for one in slower.values():
        parts = sum(part["ns"] for part in one["lost"]) + one["unexplained_ns"]
        assert parts == pytest.approx(one["new_ns"] - one["base_ns"], abs=5)
    assert "spills" in slower["blur"]["ruled_out"]
    assert next(iter(found)) == "gemm_spills"
    assert json.loads(Path("why/why.json").read_text())["cases"][0]["name"].startswith(
        "gemm_spills"
    )
    assert "gemm_spills" in Path("why/why.html").read_text()


def test_code_alone_gives_no_wrong_cause(planted):
    found = cases(planted / "base", planted / "new")
    known = {name: kind for name, kind in causes(found).items() if kind != "unknown"}
    # Without counters, more atomics in place of a barrier look like less work.
    assert known.items() - {("sum_bits", "memory_access")} <= {
        (n, a["kind"]) for n, a in ANSWERS.items()
    }
    assert set(known.values()) >= {
        "spills",
        "occupancy",
        "matrix_units",
        "memory_access",
        "instructions",
        "launch",
    }
    assert found["horner"]["cause"]["factor"] == "unrolling"
    assert "spills" in found["blur"]["ruled_out"] and "verdict" not in found["blur"]
    text = gridmark("why", planted / "base", planted / "new", "--filter", "window").stdout
    assert "changed, and not timed" in text and "may not be slower at all" in text


def test_samples_show_where_the_stalls_are_with_their_source_lines(planted):
    def add_samples(name, side, timed, counted):
        if name != "transpose":
            return
        [cubin] = Path(f"why/{side}").glob("*transpose*/*.cubin")
        listing = call(ROOT / ".deps/disassemblers/nvidia/cu13/bin/nvdisasm", cubin).stdout
        samples = []
        for offset, opcode in re.findall(r"/\*([0-9a-f]{4})\*/\s+(\w+)", listing):
            conflicts = {"mio_throttle": 900} if (opcode, side) == ("LDS", "new") else {}
            samples.append({"offset": int(offset, 16), "states": {"selected": 10} | conflicts})
        counted["counters"]["kernels"][0]["samples"] = samples

    [one] = cases(measured(planted, add_samples), "--filter", "transpose").values()
    line = (
        (PLANTED / "kernels.cu")
        .read_text()
        .split("tile[threadIdx.x][threadIdx.y + i]")[0]
        .count("\n")
    )
    places = [e["summary"] for e in one["evidence"] if e["source"] == "samples"]
    assert re.search(r"more time at LDS .* \(mio_throttle\)", places[0])
    assert abs(int(re.search(r"kernels\.cu:(\d+)", places[1])[1]) - line) <= 1
    rows = one["kernels"][0]["loops"]
    assert sum(row["new"]["ns"] for row in rows if "new" in row) == pytest.approx(
        one["new_ns"], rel=0.05
    )
    hottest = max((row for row in rows if "new" in row), key=lambda row: row["new"]["ns"])
    assert hottest["new"]["text"].startswith("LDS") and hottest["base"]["text"].startswith("LDS")
    assert re.search(
        r"LDS .* mio_throttle +kernels\.cu", gridmark("why", "why", "--filter", "transpose").stdout
    )


def test_refused_counters_are_named_and_the_code_is_used(planted):
    def refuse(name, side, timed, counted):
        counted["counters"] = {"source": "", "kernels": [], "problem": "only administrators may"}

    found = cases(measured(planted, refuse), "--filter", "window|blur")
    assert causes(found) == {"window": "spills", "blur": "unknown"}
    assert "only administrators may" in found["blur"]["evidence"][-1]["summary"]
    assert found["blur"]["unexplained_ns"] == pytest.approx(188000, rel=0.01)


def test_counters_of_another_binary_are_not_used_and_its_times_are_refused(planted):
    def stale(name, side, timed, counted):
        (counted if name == "blur" else timed)["binary_hash"] = "0" * 64

    folder = measured(planted, stale)
    assert causes(cases(folder, "--filter", "blur")) == {"blur": "unknown"}
    assert "so those times are not used" in gridmark("why", folder).stderr
    given = ["why/base", "why/new", "--records", "why/base.jsonl", "why/new.jsonl"]
    assert "was timed with another binary" in gridmark("why", *given, code=2).stderr


def test_a_folder_loses_no_measurement_and_keeps_those_that_it_is_given(planted):
    files = [f"{measured(planted)}/{name}.jsonl" for name in ("base", "new", "counters")]
    before = [Path(file).read_text() for file in files]
    given = ["why/base", "why/new", "--records", *files[:2], "--counters", files[2]]
    for words in (given, given[:2]):
        assert causes(cases(*words, "--filter", "blur", "-o", "why")) == {"blur": "memory_access"}
    assert [Path(file).read_text() for file in files] == before
    gridmark("why", *given, "-o", "copy")
    assert causes(cases("copy", "--filter", "blur")) == {"blur": "memory_access"}
    gridmark("why", write("other.toml", MATMUL), "typo.toml", "-o", "copy", code=2)
    assert "blur" in cases("copy")


def test_a_driver_that_changed_under_equal_code_is_the_cause(planted):
    manifest = manifest_of(planted / "base")
    run = manifest["runs"][0]
    [binary] = [
        g["binary_hash"] for g in manifest["generations"] if g["id"] == run["generation_id"]
    ]
    for side, ns in (("570", 1000), ("580", 1500)):
        own = record(run["name"], 0, ns, id=run["id"], binary_hash=binary, driver=side)
        write_records(f"{side}.jsonl", [own] * 3)
    [one] = cases(
        planted / "base", planted / "base", "--records", "570.jsonl", "580.jsonl"
    ).values()
    assert (one["cause"]["kind"], one["cause"]["factor"]) == ("environment", "driver")


def test_cubins_of_the_drivers_own_compilation_are_not_blamed(planted):
    def from_ptx(name, side, timed, counted):
        timed["loaded_from"] = "ptx"
        del counted["counters"]

    [one] = cases(measured(planted, from_ptx), "--filter", "window").values()
    assert one["cause"]["kind"] == "unknown" and "loops" not in one["kernels"][0]


@pytest.mark.parametrize(
    ("options", "kind"),
    [("matrix_units=false", "matrix_units"), ("tile_m=256", "schedule"), ("split_k=4", "schedule")],
)
def test_options_of_the_built_in_compiler(options, kind):
    # On gfx942 the default schedule splits the sum, so the number of launches changes too.
    for target, device in (("sm_90a", "h100"), ("gfx942", "mi300x")):
        suite = write("suite.toml", MATMUL.replace("sm_90a", target).replace("h100", device))
        [one] = cases(suite, "--new-options", options).values()
        assert one["cause"]["kind"] == kind and one["evidence"]
        assert "split_sum" not in one["cause"]["summary"]


def test_a_lost_fusion_names_the_operation_that_left():
    model = """
    func.func @main(%a: tensor<256x256xf32>) -> tensor<256x256xf32> {
      %e = tensor.empty() : tensor<256x256xf32>
      %b = linalg.exp ins(%a : tensor<256x256xf32>) outs(%e : tensor<256x256xf32>) -> tensor<256x256xf32>
      %c = linalg.add ins(%b, %a : tensor<256x256xf32>, tensor<256x256xf32>) outs(%e : tensor<256x256xf32>) -> tensor<256x256xf32>
      return %c : tensor<256x256xf32>
    }"""  # noqa: E501
    gridmark("compile", write("m.mlir", model), "--target", "sm_90a", "-o", "base")
    shutil.copytree("base", "new")
    manifest = manifest_of("new")
    generation = manifest["generations"][0]
    generation["binary_hash"] = "1" * 64
    launches = generation["program"]["executable"]["launches"]
    first, second = launches[0]["sources"]
    launches[:] = [
        launches[0] | {"sources": [first]},
        launches[0] | {"sources": [second], "kernel": "add"},
    ]
    write("new/manifest.json", json.dumps(manifest))
    [one] = cases("base", "new").values()
    assert one["cause"]["kind"] == "fusion"
    assert "launches 1 -> 2" in one["cause"]["summary"] and "linalg.add" in one["cause"]["summary"]


def test_files_of_kernels_and_of_code_are_explained_kernel_by_kernel(planted):
    for side in ("base", "new"):
        call(
            CUDA / "bin/ptxas",
            "-arch=sm_90a",
            planted / f"{side}-window.ptx",
            "-o",
            f"{side}.cubin",
        )
    assert causes(cases("base.cubin", "new.cubin")) == {"window": "spills"}
    assert causes(cases(planted / "base-window.ptx", planted / "new-window.ptx")) == {
        "window": "spills"
    }
    markdown = gridmark("why", "base.cubin", "new.cubin", "--format", "markdown").stdout
    assert "**If slower (" in markdown and "| not timed |" in markdown
    assert causes(cases(planted / "base-blur.ptx", planted / "new-window.ptx")) == {
        "window": "spills"
    }
    gridmark("compile", write("suite.toml", MATMUL), "-o", "gemm")
    assert "nothing was compared" in gridmark("why", planted / "base", "gemm", code=2).stderr
    assert gridmark("why", "base.cubin", "base.cubin").stdout == "No case changed.\n"


def test_one_host_compiles_another_measures_and_any_explains():
    write("suite.toml", SUITE)
    sides = ["--base", compiler("cc", 200), "--new", compiler("slow", 400)]
    steps = gridmark_json("why", "suite.toml", *sides, "--compile-only", "-o", "why")
    assert steps["run"] == "gridmark-run why why"
    assert "1 regressed" in call(BUILD / "bin/gridmark-run", "why", "why").stdout
    times = Path("why/new.jsonl").read_text()
    [one] = cases("why").values()
    assert one["verdict"] == "regressed" and one["new_ns"] == pytest.approx(400e3, rel=0.2)
    assert one["cause"]["kind"] == "unknown" and one["unexplained_ns"] > 150e3
    assert Path("why/new.jsonl").read_text() == times
    assert one["name"] in gridmark("why", "why", "--format", "markdown").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give BASE and NEW"),
        (["."], "is no folder of `why -o`"),
        (["a", "b"], "no such file"),
        (["a", "b", "--new", "c"], "give either BASE and NEW"),
    ],
)
def test_bad_sides(words, message):
    assert message in gridmark("why", *words, code=2).stderr
