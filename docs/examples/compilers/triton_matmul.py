"""Compiles a Triton matmul ahead of time, with no GPU: triton_matmul.py REQUEST OUTPUT"""

import json
import os
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

POINTERS = {"f32": "*fp32", "f16": "*fp16", "bf16": "*bf16"}


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    precision: tl.constexpr,
) -> None:
    rows = (tl.program_id(1) * tile_m + tl.arange(0, tile_m))[:, None]
    columns = (tl.program_id(0) * tile_n + tl.arange(0, tile_n))[None, :]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for start in range(0, k, tile_k):
        steps = start + tl.arange(0, tile_k)
        left = tl.load(a + rows * k + steps[None, :], (rows < m) & (steps[None, :] < k), 0)
        right = tl.load(b + steps[:, None] * n + columns, (steps[:, None] < k) & (columns < n), 0)
        sums = tl.dot(left, right, sums, input_precision=precision)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text())
    output = Path(sys.argv[2])
    shape, options, target = request.get("matmul"), request["options"], request["target"]
    if shape is None or shape["dtype"] not in POINTERS or shape["batch"] > 1:
        sys.exit("this example compiles only a matmul of floats")
    if shape["transpose_a"] or shape["transpose_b"] or "addend" in shape or target == "cpu":
        sys.exit("this example compiles only C = A x B, for a GPU")

    # Gridmark has a cache of its own, and records how long a real compilation takes.
    os.environ["TRITON_CACHE_DIR"] = str(output / "cache")
    is_amd = target.startswith("gfx")
    gpu = (
        GPUTarget("hip", target, 64) if is_amd else GPUTarget("cuda", int(target.strip("sm_a")), 32)
    )
    constants = {size: shape[size] for size in "mnk"}
    constants |= {f"tile_{size}": options.get(f"tile_{size}", 64) for size in "mnk"}
    constants["precision"] = "tf32" if options.get("math") == "tf32" and not is_amd else "ieee"
    types = [shape["dtype"], shape["dtype"], shape["out_dtype"]]
    signature = {name: POINTERS[dtype] for name, dtype in zip("abc", types, strict=True)}
    signature |= dict.fromkeys(constants, "constexpr")
    aligned = {(position,): [["tt.divisibility", 16]] for position in range(3)}
    source = triton.compiler.ASTSource(matmul, signature, constants, aligned)
    kernel = triton.compile(source, gpu, {"num_stages": options.get("stages", 2)})

    (output / "matmul.bin").write_bytes(kernel.asm["hsaco" if is_amd else "cubin"])
    launch = {
        "kernel": kernel.metadata.name,
        "grid": [triton.cdiv(shape[size], constants[f"tile_{size}"]) for size in "nm"],
        "block": [kernel.metadata.num_warps * gpu.warp_size],
        "shared_bytes": kernel.metadata.shared,
        # Triton adds two pointers to scratch memory, which this kernel does not use.
        "arguments": [shape["a"], shape["b"], shape["c"], {"i64": 0}, {"i64": 0}],
    }
    (output / "launch.json").write_text(json.dumps({"binary": "matmul.bin", "launches": [launch]}))


if __name__ == "__main__":
    main()
