#!/usr/bin/env python3
"""Measures `gridmark list` on a log of a million lines in each format.

Prints the file's size, the processor time and the peak memory of each. The lines are synthetic,
and as long as those that the libraries write.
"""

import argparse
import tempfile
from pathlib import Path

from list_scale import GRIDMARK, measure

# Each format's start, the text of a call with the size @, and its end.
FORMATS = {
    "hipBLASLt": (
        "",
        "hipblaslt-bench --api_method c -m 4096 -n @ -k 1024 --lda 1024 --ldb 1024 --ldc 4096 "
        "--ldd 4096 --stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0 --alpha 1.000000 "
        "--beta 0.000000 --transA T --transB N --batch_count 1 --scaleA 0 --scaleB 0 "
        "--a_type bf16_r --b_type bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r "
        "--bias_type f32_r --compute_type f32_r --algo_method index --solution_index 1234 "
        "--activation_type none\n",
        "",
    ),
    "cuBLASLt": (
        "",
        "[2026-01-01 00:00:00][cublasLt][1234][Trace][cublasLtMatmul] A=0X7F0000000000 "
        "Adesc=[type=R_16BF rows=1024 cols=4096 ld=1024] B=0X7F0001000000 "
        "Bdesc=[type=R_16BF rows=1024 cols=@ ld=1024] C=0X7F0002000000 "
        "Cdesc=[type=R_16BF rows=4096 cols=@ ld=4096] D=0X7F0002000000 "
        "Ddesc=[type=R_16BF rows=4096 cols=@ ld=4096] "
        "computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T] "
        "algo=[algoId=21 tile=MATMUL_TILE_128x128 stages=MATMUL_STAGES_32x5] workSpace=0X0 "
        "workSpaceSizeInBytes=0 beta=0 outOfPlace=0 stream=0X0\n",
        "",
    ),
    "MIOpen": (
        "",
        "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n @ -c 64 -H 56 "
        "-W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1 -t 1\n",
        "",
    ),
    "rocMLIR": (
        "",
        "-t f16 -out_datatype f16 -transA false -transB true -g 1 -m @ -n 4096 -k 1024\n",
        "",
    ),
    "CUTLASS": (
        "Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,B,C,D,"
        "alpha,beta,split_k_slices,batch_count,op_class,accum,cta_m,cta_n,cta_k,stages,warps_m,"
        "warps_n,warps_k,inst_m,inst_n,inst_k,min_cc,max_cc,Bytes,Flops,Runtime,GB/s,GFLOPs\n",
        "@,CUTLASS,gemm,cutlass_tensorop_s16816gemm_f16_128x128_32x5_tn_align8,passed,success,"
        "universal,4096,@,1024,f16:row,f16:column,f32:column,f32:column,1,0,1,1,tensorop,f32,"
        "128,128,32,5,2,2,1,16,8,16,80,1024,1000000,1000000000,0.1,10,10000\n",
        "",
    ),
    # The profiler writes seven lines for an event, so this is as large as seven million of its own.
    "PyTorch": (
        '{"traceEvents": [\n',
        '{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": #, "dur": 0.5, '
        '"args": {"Concrete Inputs": ["", ""], "Input type": ["float", "float"], '
        '"Input Strides": [[1024, 1], [1, 1024]], "Input Dims": [[@, 1024], [1024, 4096]]}},\n',
        "{}]}\n",
    ),
}


def write_log(path: Path, name: str, lines: int, shapes: int) -> None:
    start, call, end = FORMATS[name]
    calls = [call.replace("@", str(size + 1)) for size in range(shapes)]
    with path.open("w") as file:
        file.write(start)
        file.writelines(calls[line % shapes].replace("#", str(line)) for line in range(lines))
        file.write(end)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(FORMATS), help=", ".join(FORMATS))
    parser.add_argument("--gridmark", default=str(GRIDMARK))
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--shapes", type=int, default=2_000, help="how many of the lines differ")
    arguments = parser.parse_args()

    print("| Format | File | Time | Memory |\n|---|---|---|---|")
    for name in arguments.formats:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "calls.log")
            write_log(log, name, arguments.lines, arguments.shapes)
            usage = measure([arguments.gridmark, "list", str(log), "--device", "h100"])
            print(
                f"| {name} | {log.stat().st_size / 1e6:.0f} MB "
                f"| {usage.cpu_seconds:.1f} s | {usage.peak_mb:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
