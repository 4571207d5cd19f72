#!/usr/bin/env python3
"""A toy compiler for the tutorial in docs/ci.md. It turns a matmul into C, and that into code."""

import json
import subprocess
import sys
from pathlib import Path

OPTIMISED_WIDTH = 128  # Wider matmuls are compiled without optimisation.

request, output = map(Path, sys.argv[1:])
matmul = json.loads(request.read_text())["matmul"]
m, n, k = (matmul[size] for size in "mnk")
source = f"""
void matmul(float** buffers, long block, void* scratch) {{
  float *restrict a = buffers[0], *restrict b = buffers[1], *restrict c = buffers[2];
  for (int y = 0; y < {m}; ++y) {{
    for (int x = 0; x < {n}; ++x) c[y * {n} + x] = 0;
    for (int i = 0; i < {k}; ++i)
      for (int x = 0; x < {n}; ++x) c[y * {n} + x] += a[y * {k} + i] * b[i * {n} + x];
  }}
}}"""
level = "-O2" if n <= OPTIMISED_WIDTH else "-O0"
command = ["clang-22", level, "-shared", "-fPIC", "-xc", "-", "-o", str(output / "matmul.so")]
subprocess.run(command, input=source, text=True, check=True)
launch = {"kernel": "matmul", "grid": [1], "arguments": [matmul[name] for name in "abc"]}
(output / "launch.json").write_text(json.dumps({"binary": "matmul.so", "launches": [launch]}))
