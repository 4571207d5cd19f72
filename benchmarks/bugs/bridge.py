"""A `command` compiler whose kernels are Python functions: bridge.py LIBRARY REQUEST OUTPUT

Every model compiles to the same kernel, which hands its buffers to the process that called
`check`. So one bundle, with one reference, serves any number of right and wrong programs.
"""

import json
import math
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# From each input's description (name, type and shape) and bytes, to each output's bytes.
Kernel = Callable[[list[tuple[Json, bytearray]]], Sequence[bytes]]

WIDTHS = {"i8": 1, "f16": 2, "bf16": 2, "f32": 4, "i32": 4, "i64": 8}


def byte_size(buffer: Json) -> int:
    return int(math.prod(buffer["shape"])) * WIDTHS[buffer["type"]]


def with_role(buffers: list[Json], role: str) -> list[Json]:
    return [buffer for buffer in buffers if buffer["role"] == role]


def write_launch(library: Path, request: Path, output: Path) -> None:
    buffers = json.loads(request.read_text())["buffers"]
    inputs, outputs = with_role(buffers, "input"), with_role(buffers, "output")
    arguments: list[Any] = [{"i64": len(inputs)}, {"i64": len(outputs)}]
    for buffer in inputs + outputs:
        arguments += [buffer["name"], {"i64": byte_size(buffer)}]
    launch = {"kernel": "forward", "grid": [1], "arguments": arguments}
    shutil.copy(library, output / "kernel.so")
    (output / "launch.json").write_text(json.dumps({"binary": "kernel.so", "launches": [launch]}))


def compile_bundle(gridmark: Path, model: Json, bundle: Path, workspace: Path) -> None:
    """Compiles one `[models]` table. Its `file`, if it has one, is relative to `workspace`."""
    library, source = workspace.resolve() / "kernel.so", Path(__file__).with_name("kernel.c")
    if not library.exists():
        subprocess.run(["cc", "-O1", "-shared", "-fPIC", source, "-o", library], check=True)
    command = [sys.executable, "-S", str(Path(__file__).resolve()), str(library)]
    suite = workspace / f"{bundle.name}.toml"
    suite.write_text(
        "schema = 1\n"
        f"compilers.bridge.command = {json.dumps(command)}\n"
        'compile.bridge = { compiler = "bridge", targets = ["cpu"] }\n'
        'benchmarks = [{ models = ["subject"], compile = ["bridge"], devices = ["cpu"] }]\n'
        + "".join(f"models.subject.{key} = {json.dumps(value)}\n" for key, value in model.items())
    )
    done = subprocess.run(
        [gridmark, "compile", suite, "-o", bundle], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise RuntimeError(f"{bundle.name} does not compile:\n{done.stdout}{done.stderr}")


def answer(peer: socket.socket, buffers: list[Json], kernel: Kernel) -> None:
    with peer, peer.makefile("rb") as stream:
        inputs = [(b, bytearray(stream.read(byte_size(b)))) for b in with_role(buffers, "input")]
        for buffer, data in zip(with_role(buffers, "output"), kernel(inputs), strict=True):
            if len(data) != byte_size(buffer):
                raise ValueError(f"{len(data)} bytes do not fill {buffer}")
            peer.sendall(data)


def check(runner: Path, bundle: Path, kernel: Kernel, flags: Sequence[str]) -> Json:
    """Runs `gridmark-run` on a bundle of `compile_bundle`, and returns the run's record."""
    generation = json.loads((bundle / "manifest.json").read_text())["generations"][0]
    buffers = generation["program"]["executable"]["buffers"]
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        records = Path(folder, "records.jsonl")
        # Each run has its own lock, so that several can check at once.
        variables = {"BRIDGE_SOCKET": f"{folder}/socket", "GRIDMARK_LOCK_DIR": folder}
        with subprocess.Popen(
            [runner, bundle, "-o", records, "--retries=0", *flags],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout is not None
            printed = b""
            while True:
                if listener in select.select([listener, process.stdout], [], [])[0]:
                    answer(listener.accept()[0], buffers, kernel)
                elif more := os.read(process.stdout.fileno(), 1 << 16):
                    printed += more
                else:
                    break
        lines = records.read_text().splitlines() if records.exists() else []
    runs: list[Json] = [record for record in map(json.loads, lines) if record["kind"] == "run"]
    if not runs:
        raise RuntimeError(f"{runner} gave no record for {bundle}:\n{printed.decode()}")
    return runs[0]


if __name__ == "__main__":
    write_launch(*map(Path, sys.argv[1:]))
