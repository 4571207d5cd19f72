"""What holds for every command."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, call, gridmark, gridmark_json, runs_of, write


@pytest.mark.parametrize(
    ("words", "guess"),
    [(["rnu", "quick"], "run"), (["history", "chnages"], "changes"), (["devices", "lsit"], "list")],
)
def test_a_mistyped_command_gets_the_nearest(words, guess):
    assert f"did you mean '{guess}'?" in gridmark(*words, code=2).stderr


@pytest.mark.parametrize(
    "words", ["list quick --format json", "list quick", "devices list", "--version", "--help"]
)
def test_output_that_is_lost_is_an_error(words):
    with open("/dev/full", "w") as full:
        command = [BUILD / "bin/gridmark", *words.split()]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2 and "cannot write to standard output" in result.stderr


def test_names_with_commas_can_be_selected():
    write("devices/a,b.toml", 'extends = "h100"')
    write("shapes.csv", "m,n,k\n8,8,8\n")
    write(
        "suite.toml",
        """
        schema = 1
        [models.one]
        shapes = "shapes.csv"
        [compile.default]
        targets = ["sm_90a", "cpu"]
        [[benchmarks]]
        models = "one"
        compile = "default"
        devices = ["a,b", "cpu"]
        tags = ["x,y"]
        """,
    )
    for source in ("suite.toml", "shapes.csv"):
        for chosen, devices in (("a,b", ["a,b"]), ("cpu,A,b", ["a,b", "cpu"])):
            runs = gridmark_json("list", source, "--device-specs", "devices", "--device", chosen)
            assert sorted(run["name"].split(" @ ")[1] for run in runs["runs"]) == devices
    flags = ["suite.toml", "--device-specs", "devices"]
    assert len(gridmark_json("list", *flags, "--tag", "x,y")["runs"]) == 2
    assert "matches none" in gridmark("list", *flags, "--exclude-tag", "x,y", code=2).stderr
    assert "a,b" in gridmark("estimate", *flags, "--device", "a,b").stdout


def test_a_stray_byte_in_a_shape_list_is_named():
    Path("shapes.csv").write_bytes("name,m,n,k\ngröße,8,8,8\n".encode() + b"# caf\xe9\n")
    assert "shapes.csv:3: this line is not UTF-8" in gridmark("list", "shapes.csv").stderr


def test_an_onnx_file_over_the_limit_is_not_read():
    with open("large.onnx", "wb") as file:
        file.truncate(1 << 40)  # Sparse, and more than any host could read.
    said = gridmark("compile", "large.onnx", "--target", "cpu", "-o", "bundle", code=None)
    assert said.returncode != 0 and "at most 2 GiB" in said.stderr


def test_a_baseline_library_is_chosen_by_name():
    write("shapes.csv", "m,n,k,dtype,transpose_b\n24,40,56,f32,true\n")
    for named, used in (("BLIS", "blis"), ("cublas", "openblas")):
        (run,) = runs_of("shapes.csv", "--device", "cpu", "--baseline-library", named)
        baseline = run["baseline"]
        assert baseline["name"] == used and baseline["verified"] and baseline["time_ns"]
        assert baseline["threads"] == run["timing"]["threads"]
    assert "blis" in gridmark("run", "shapes.csv", "--baseline-library", "mkl", code=2).stderr


def examples_of(program, *command):
    """Those in the help of a command and of all commands under it."""
    text = call(BUILD / "bin" / program, *command, "--help").stdout
    examples = [
        shlex.split(line) for line in text.partition("\nExamples:\n")[2].splitlines() if line
    ]
    assert examples, f"{program} {' '.join(command)} --help has no example"
    assert all(words[: len(command) + 1] == [program, *command] for words in examples)
    inner = re.findall(r"^  ([a-z]+) ", text.partition("Subcommands:\n")[2].split("\n\n")[0], re.M)
    if (program, command) == ("gridmark-run", ()):
        inner = re.search(r"need a GPU: (.*)", text)[1].split(", ")
    return examples + [words for name in inner for words in examples_of(program, *command, name)]


@pytest.mark.parametrize(("program", "least"), [("gridmark", 50), ("gridmark-run", 10)])
def test_each_commands_help_has_examples_that_it_takes(program, least):
    examples = examples_of(program)
    assert len(examples) >= least
    for _, *words in examples:
        # Most name files that are not here. That is another error than one of the command line.
        said = call(BUILD / "bin" / program, *words, code=None).stderr
        assert "Run with --help" not in said, words
