"""Any GPU from one device file, and code that is planned for the device that runs it."""

import json
import re
import shutil
import sys

import pytest
from conftest import BUILD, ROOT, call, gridmark, gridmark_json, manifest_of, write

KIB = 1024
SUITE = """schema = 1
[models.mm]
op = "matmul"
m = 4096
n = 4096
k = 4096
dtype = "f16"
[compile.default]
targets = "sm_80"
{more}
[[benchmarks]]
models = "mm"
compile = "default"
devices = {devices}
"""
SMALL = "M,N,K\n96,80,64\n"


def suite(devices, more=""):
    return write("suite.toml", SUITE.format(devices=devices, more=more))


def compiled(*words, code=0):
    return gridmark_json("compile", *words, "-o", "bundle", code=code)


def binaries(manifest):
    """By the device of each run."""
    by_id = {generation["id"]: generation for generation in manifest["generations"]}
    return {run["device"]["name"]: by_id[run["generation_id"]] for run in manifest["runs"]}


def shared_bytes(generation):
    return max(kernel["shared_bytes"] for kernel in generation["statistics"]["kernels"])


def records(*words, code=0):
    output = call(BUILD / "bin/gridmark-run", "bundle", *words, "--format", "json", code=code)
    return json.loads(output.stdout)["records"]


def test_devices_with_equal_limits_share_a_binary_and_ids_stay():
    path = suite(["rtx-3090", "a100", "h100", "twin"], "[devices.twin]\nextends = 'rtx-3090'")
    listed = gridmark_json("list", path)
    manifest = compiled(path)
    of = binaries(manifest)
    assert [run["id"] for run in manifest["runs"]] == [run["id"] for run in listed["runs"]]
    assert manifest["schema"] == 1 and len(manifest["generations"]) == 2
    declared, _ = listed["generations"]
    assert of["a100"]["id"] == of["h100"]["id"] == of["twin"]["variant_of"] == declared["id"]
    small = of["rtx-3090"]
    assert small is of["twin"] and small["name"].endswith("sm_80 (82 multiprocessors, 99 KiB)")
    assert shared_bytes(small) <= 99 * KIB < shared_bytes(of["a100"])
    assert small["fingerprint"] != of["a100"]["fingerprint"]

    # In a bundle, a run has the record of its own binary, whichever way it is chosen.
    for words in (["--device", "twin"], ["--id", small["id"]], ["--on-device", "rtx-3090"]):
        assert {record["generation_id"] for record in records(*words)} == {small["id"]}
    assert len(records("--id", declared["id"])) == 6
    moved = gridmark_json("list", path, "--on-device", "rtx-3090")["runs"]
    assert records("--on-device", "rtx-3090")[1]["id"] == moved[0]["id"]
    for shard in ("0/2", "1/2"):
        of_bundle = [r["id"] for r in records("--shard", shard) if r["kind"] == "run"]
        assert of_bundle == [r["id"] for r in gridmark_json("list", path, "--shard", shard)["runs"]]

    (alone,) = compiled(path, "--device", "twin")["generations"]
    assert (alone["id"], alone["cached"]) == (small["id"], True)
    gridmark("ab", path, "--new-options", "split_k=1", "--compile-only", "-o", "ab")
    kernels = gridmark_json("diff", "ab/base", "ab/new")["kernels"]
    assert {kernel["generation_id"] for kernel in kernels} == {small["id"], declared["id"]}

    compiled(path, "--on-device", "rtx-3090")
    assert records("--on-device", "rtx-3090")[1]["id"] == moved[0]["id"]

    compiled(path, "--device", "a100")
    error = records("--on-device", "a10g", code=None)[1]["error"]
    assert re.search(r"needs \d+ bytes of shared memory, and the device has 101376", error)


def test_a_listing_joins_with_the_bundle_and_its_ids_select():
    path = suite(["l4", "a100"])

    def joined(cases):
        generations = [(g["id"], g["name"], g.get("variant_of")) for g in cases["generations"]]
        return generations, [(run["id"], run["generation_id"]) for run in cases["runs"]]

    for words in ([], ["--device", "l4"], ["--on-device", "l4"]):
        listed = gridmark_json("list", path, *words)
        assert joined(listed) == joined(compiled(path, *words))
    (variant,), (run,) = listed["generations"], listed["runs"]
    assert gridmark_json("list", path, *words, "--id", variant["id"]) == listed
    assert gridmark_json("explain", path, run["id"], *words)["generation_id"] == variant["id"]

    for name in (variant["id"][:12], variant["name"]):
        assert [run["device"] for run in gridmark_json("list", path, "--id", name)["runs"]] == [
            "l4"
        ]
        explained = gridmark_json("explain", path, name)
        assert (explained["kind"], explained["id"]) == ("generation", variant["id"])
    declared = gridmark_json("explain", path, explained["variant_of"])
    assert declared["id"] == variant["variant_of"] and len(declared["runs"]) == 2


def test_a_multiprocessors_shared_memory_is_not_taken_for_a_blocks():
    file = write("devices/lab.toml", "target = 'sm_86'\nshared_memory_kib = 128")
    said = gridmark("devices", "check", file).stderr
    assert "'shared_memory_kib' is more than a block may have on sm_86" in said and "for 99" in said
    shapes = write("a.csv", "M,N,K\n4096,4096,4096\n")
    (generation,) = compiled(shapes, "--device-specs", "devices", "--device", "lab")["generations"]
    assert shared_bytes(generation) <= 99 * KIB and "limits" not in generation


def test_a_schedule_that_does_not_fit_fails_only_for_that_device():
    options = "options = { tile_m = 128, tile_n = 256, tile_k = 64, stages = 3 }"
    of = binaries(compiled(suite(["a100", "l4"], options), code=1))
    assert "program" in of["a100"]
    assert "bytes of shared memory, and there are 101376" in of["l4"]["error"]


def test_tuning_is_for_each_device():
    path = suite(["a100", "rtx-4090"])
    gridmark("tune", path, "--candidates", "2", "--compile-only", "bundle")
    manifest = manifest_of("bundle")
    by_id = {generation["id"]: generation for generation in manifest["generations"]}
    most = {}
    for run in manifest["runs"]:
        name = run["device"]["name"]
        most[name] = max(most.get(name, 0), shared_bytes(by_id[run["generation_id"]]))
    assert most["rtx-4090"] <= 99 * KIB < most["a100"]
    tuned = binaries(compiled(path, "--tuning", "empty.json"))
    assert tuned["rtx-4090"]["variant_of"] == tuned["a100"]["id"]
    assert shared_bytes(tuned["rtx-4090"]) <= 99 * KIB


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ("target = 'sm_87'", "mma.sync"),
        ("target = 'sm_121f'", "mma.sync"),
        ("target = 'sm_90a'\nmatrix_instructions = 'ampere'", "mma.sync"),
        ("target = 'sm_75'\nmatrix_instructions = 'none'", "fma"),
        ("target = 'gfx90a:sramecc+:xnack-'", "mfma"),
        ("target = 'gfx906'", "fma"),
        ("target = 'gfx1030'", "fma"),
        ("target = 'gfx1100'\nlanes = 64", "fma"),
    ],
)
def test_one_file_is_enough(keys, path):
    write("devices/lab.toml", keys)
    write("devices/bad.toml", "target = ")
    words = [write("a.csv", SMALL), "--device-specs", "devices", "--device", "lab"]
    (generation,) = compiled(*words)["generations"]
    assert generation["statistics"]["kernels"][0]["schedule"].startswith(path)
    assert [record["status"] for record in records()] == ["ok", "skipped"]
    assert "left out devices/bad.toml" in gridmark("list", *words).stderr


def test_a_suite_follows_its_device_to_another_target():
    def targets(*words):
        return {g["target"] for g in gridmark_json("list", "matmul", *words)["generations"]}

    assert targets("--on-device", "rx-9070-xt") == {"gfx1201"}
    assert targets("--on-device", "t4") == {"sm_75"}
    assert targets("--on-device", "rtx-5090") == {"sm_80"}
    assert targets("--on-device", "rtx-5090", "--target", "sm_120") == {"sm_120"}
    error = gridmark("list", "matmul", "--target", "gfx950", code=2).stderr
    assert "--on-device" in error and "did you mean" not in error
    error = gridmark("list", "matmul", "--target", "sm_90a", "--on-device", "l4", code=2).stderr
    assert "cannot execute any" in error


def test_the_table_has_the_processors_of_llvm():
    llc = shutil.which("llc-22") or pytest.skip("needs llc-22")
    said = "".join(call(llc, f"-march={m}", "-mcpu=help").stderr for m in ("nvptx64", "amdgcn"))
    names = set(re.findall(r"^  (sm_[^2]\w+|gfx[189]\w\w+) ", said, re.M))
    assert len(names) > 70
    schema = json.loads((ROOT / "suites/suite.schema.json").read_text())
    for name in [*names, "sm_130"]:
        assert re.match(schema["definitions"]["target"]["pattern"], name)
        write(f"devices/{name}.toml", f"target = '{name}'")
    devices = gridmark_json("devices", "list", "--device-specs", "devices")["devices"]
    assert names < {device["name"] for device in devices}
    assert [d["name"] for d in devices if "needs_another_compiler" in d["derived"]] == ["sm_130"]
    assert "needs another compiler" in gridmark("devices", "check", "devices/sm_130.toml").stderr


# It stands for a compiler that knows a later GPU, and hands over code for an existing one.
COMPILER = """
import json, pathlib, sys
request, output = json.loads(pathlib.Path(sys.argv[1]).read_text()), pathlib.Path(sys.argv[2])
(output / "k.bin").write_bytes(
    b"__CLANG_OFFLOAD_BUNDLE__" if "gfx" in request["target"] else bytes.fromhex("50ed55ba")
)
launch = {"kernel": "k", "grid": [request["device"]["multiprocessors"]], "block": [64]}
launch |= {"shared_bytes": 80000, "arguments": [b["name"] for b in request["buffers"]]}
(output / "launch.json").write_text(json.dumps({"binary": "k.bin", "launches": [launch]}))
"""


@pytest.mark.parametrize(("target", "reference"), [("sm_130", "own"), ("gfx1300", "none")])
def test_a_target_that_llvm_lacks_needs_another_compiler(target, reference):
    more = f"""
        [compilers.next]
        kind = "command"
        command = ["{sys.executable}", "{write("next.py", COMPILER)}"]
        [devices]
        large = {{ target = "{target}", multiprocessors = 7, shared_memory_kib = 100 }}
        small = {{ target = "{target}", multiprocessors = 7, shared_memory_kib = 64 }}
    """
    path = suite(["large", "small"], more)
    path.write_text(path.read_text().replace("sm_80", target))
    assert f"cannot compile for {target}" in binaries(compiled(path, code=1))["large"]["error"]
    of = binaries(compiled(path, "--compiler", "next", code=1))
    program = of["large"]["program"]
    assert program["executable"]["launches"][0]["grid"][0] == 7
    assert program["reference"].get("kind", "own") == reference
    assert "needs 80000 bytes of shared memory, and the device has 65536" in of["small"]["error"]
    assert records("--device", "large")[1]["status"] == "skipped"


def test_a_ptxas_that_lacks_the_target_says_which_has_it():
    (generation,) = compiled(write("a.csv", SMALL), "--target", "sm_35", code=1)["generations"]
    assert "does not know sm_35; name another in GRIDMARK_PTXAS" in generation["error"]
