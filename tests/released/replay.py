"""Runs a release's calls. record.py does so with that release, and test_released.py with this."""

import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

# Keys whose values are for people. Only their types are kept.
PROSE = {"description", "detail", "error", "message", "note", "notes", "reason", "warnings"}
# Keys that come and go with a measurement's noise, the cache, or the compiler's choices.
INCIDENTAL = {"cached", "noisy", "of_rms", "throttled"}
# A flag that no command has. The parser objects to it last of all, and then runs nothing.
LAST_FLAG = "--end-of-test"


def unpack(release: Path, folder: Path) -> None:
    """Makes `folder` the working folder of someone who used the release."""
    for part in ("inputs", "stored"):
        shutil.copytree(release / part, folder, dirs_exist_ok=True)
    with closing(sqlite3.connect(folder / "history.db")) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.executescript((folder / "history.sql").read_text())


def shell(programs: Path, line: str, folder: Path) -> subprocess.CompletedProcess[str]:
    """Runs `line` with no GPU, and with none of the variables by which a CI names its commit."""
    variables = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "GRIDMARK_GPU_NAME": "stored",
        "GRIDMARK_CACHE_DIR": str(folder / "cache"),
        "GRIDMARK_LOCK_DIR": str(folder),
        "GRIDMARK_CUDA_LIBRARY": "absent",
        "GRIDMARK_HIP_LIBRARY": "absent",
    }
    kept = {name: os.environ[name] for name in ("HOME", "GRIDMARK_PTXAS") if name in os.environ}
    return subprocess.run(
        ["bash", "-c", line], cwd=folder, env=kept | variables, capture_output=True, text=True
    )


def parses(programs: Path, line: str) -> str:
    """Returns the parser's objection to a command line, or "" if it has none."""
    program, *words = line.split()
    result = subprocess.run([programs / program, *words, LAST_FLAG], capture_output=True, text=True)
    return "" if f"was not expected: {LAST_FLAG}\n" in result.stderr else result.stderr or "it ran"


def answer(programs: Path, call: str, folder: Path) -> tuple[dict[str, Any], str]:
    """Returns what is kept of the answer to a line of calls.txt, and its diagnostics."""
    mode, line = call.split(" ", 1)
    result = shell(programs, line, folder)
    kept: dict[str, Any] = {"code": result.returncode}
    if mode != "code":
        text = result.stdout.replace(str(folder), "FOLDER").replace(str(programs.parent), "PREFIX")
        kept[mode] = values(parse(text)) if mode == "values" else types(parse(text))
    return kept, result.stderr


def parse(text: str) -> Any:
    """Reads JSON, JSON Lines, XML or CSV."""
    with suppress(ValueError):
        return json.loads(text)
    if text.startswith("{"):
        return [json.loads(line) for line in text.splitlines()]
    if text.startswith("<"):
        return [{"tag": node.tag, **node.attrib} for node in ElementTree.XML(text).iter()]
    return list(csv.DictReader(text.splitlines()))


def type_name(value: Any) -> str:
    return "number" if type(value) in (int, float) else type(value).__name__


def values(value: Any) -> Any:
    if isinstance(value, list):
        return [values(item) for item in value]
    if isinstance(value, str):
        return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", r"\1...", value)
    if not isinstance(value, dict):
        return value
    return {
        key: type_name(item) if key in PROSE and not isinstance(item, dict) else values(item)
        for key, item in value.items()
    }


def types(value: Any, path: str = "") -> list[str]:
    """Each distinct path and type among the leaves of `value`, as in ".records[].id str"."""
    own_key = path.rpartition(".")[2]
    if isinstance(value, list) and value and own_key not in PROSE:
        return sorted({entry for item in value for entry in types(item, f"{path}[]")})
    if isinstance(value, dict) and value:
        keys = {k: "*" if own_key == "instruction_mix" else k for k in value.keys() - INCIDENTAL}
        return sorted({entry for k in keys for entry in types(value[k], f"{path}.{keys[k]}")})
    return [f"{path} {type_name(value)}"]


def tiles_of(bundle: Path) -> dict[str, list[str]]:
    """The tiles and stages in each generation's schedules, by its ID and name."""
    return {
        f"{generation['id'][:8]} {generation['name']}": [
            size
            for kernel in generation["statistics"]["kernels"]
            for size in re.findall(r"\d+x\d+(?:x\d+)?|\d+ stages", kernel.get("schedule", ""))
        ]
        for generation in json.loads((bundle / "manifest.json").read_text())["generations"]
    }
