"""Column maxima of tiles that TMA loads. Triton 3.6.0 is slower than 3.5.1 on short tiles."""

import argparse

import torch
import triton
import triton.language as tl
from timed_loop import add_loop_flags, run_loop
from triton.tools.tensor_descriptor import TensorDescriptor

SIZE, COLUMNS = 8192, 128


@triton.jit
def tile_max(tiles, maxima, rows: tl.constexpr, columns: tl.constexpr):  # type: ignore[no-untyped-def]
    down, across = tl.program_id(0), tl.program_id(1)
    tile = tiles.load([down * rows, across * columns])
    start = (down * tl.num_programs(1) + across) * columns
    tl.store(maxima + start + tl.arange(0, columns), tl.max(tile, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_loop_flags(parser)
    flags = parser.parse_args()
    x = torch.randn(SIZE, SIZE, device="cuda", dtype=torch.bfloat16)
    maxima = {rows: x.new_empty(SIZE // rows, SIZE) for rows in (16, 32, 64)}

    def step() -> None:
        for rows, out in maxima.items():
            tiles = TensorDescriptor.from_tensor(x, [rows, COLUMNS])
            tile_max[SIZE // rows, SIZE // COLUMNS](tiles, out, rows, COLUMNS)

    step()
    for rows, out in maxima.items():
        assert torch.equal(out, x.unflatten(0, (-1, rows)).amax(1))
    run_loop(flags, step, torch.cuda.synchronize)


if __name__ == "__main__":
    main()
