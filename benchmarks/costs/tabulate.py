"""Turns the records of `gridmark tune` into the table that fit_costs reads.

tabulate.py TRIALS.jsonl... > times.csv
"""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path

OPTIONS = ["style", "cluster", "tile_m", "tile_n", "tile_k", "stages", "split_k"]
TYPES = {
    "float16": ("f16", 2),
    "bfloat16": ("bf16", 2),
    "float32": ("f32", 4),
    "int8": ("i8", 1),
    "float8_e4m3fn": ("fp8", 1),
}
CHUNK_BYTES = 16


def rows(path: Path) -> Iterator[list[object]]:
    """The verified matmuls whose operands are read in place, so that only the kernel is timed."""
    for line in path.read_text().splitlines():
        record = json.loads(line)
        trial = record.get("trial")
        if not trial or trial["benchmark"] != "matmul" or not record.get("verified"):
            continue
        problem, schedule = json.loads(trial["params"]), json.loads(trial["config"])
        batch, m, n, k = problem["shape"]
        name, width = TYPES[problem["dtype"]]
        a, b = problem["contiguous"]
        pitches = [{"m": m, "n": n, "k": k}.get(along, 1) * width for along in (a, b)]
        if any(pitch % CHUNK_BYTES for pitch in pitches) or (width == 1 and (a, b) != ("k", "k")):
            continue
        yield [
            *(batch, m, n, k, name, a, b, problem["result_bytes"], problem["epilogue_ops"]),
            *(schedule.get(option, 0) for option in OPTIONS),
            f"{record['time_ns']['median'] / 1000:.4g}",
        ]


def main() -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(
        ["batch", "m", "n", "k", "type", "a", "b", "result_bytes", "epilogue_ops", *OPTIONS, "us"]
    )
    for path in sys.argv[1:]:
        table.writerows(rows(Path(path)))


if __name__ == "__main__":
    main()
