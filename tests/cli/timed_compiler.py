"""A compiler whose kernel lasts as long as it is told to, however busy the machine is."""

import sys

from conftest import write_program

COMPILER = """#!{python}
import json, subprocess, sys
request, output = sys.argv[-2:]
if {microseconds} == 0:
    sys.exit("this build is broken")
source = '''
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
const int build = {build};
static double now(void) {{
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}}
void product(float** a, long block, void* scratch) {{
  const double end = now() + {microseconds};
  a[2][0] = a[0][0] * a[1][0] + {error};
  {statement};
  while (now() < end) {{}}
}}'''
command = ["clang-22", "-O1", "-shared", "-fPIC", "-xc", "-", "-o", output + "/k.so"]
subprocess.run(command, input=source.encode(), check=True)
names = json.load(open(request))["matmul"]
launch = dict(kernel="product", grid=[1], arguments=[names[x] for x in "abc"])
json.dump(dict(binary="k.so", launches=[launch]), open(output + "/launch.json", "w"))
"""
SUITE = """
schema = 1
compilers.mine.command = ["./cc"]
models.one = { op = "matmul", m = 1, n = 1, k = 1, dtype = "f32" }
compile.mine = { compiler = "mine", targets = ["cpu"] }
execution.warm = { cache = "warm", max_samples = 30 }
benchmarks = [{ models = ["one"], compile = ["mine"], execution = ["warm"], devices = ["cpu"] }]
"""


def compiler(path, microseconds=200, build=0, error=0, statement=""):
    return write_program(
        path,
        COMPILER.format(
            python=sys.executable,
            microseconds=microseconds,
            build=build,
            error=error,
            statement=statement,
        ),
    )
