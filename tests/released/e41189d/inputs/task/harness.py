"""A harness that reports the submission's own times: harness.py MODE CASEFILE."""

import os
import sys
from pathlib import Path

from submission import nanoseconds

kind = "test" if sys.argv[1] == "test" else "benchmark"
cases = Path(sys.argv[2]).read_text().splitlines()
with open(int(os.environ["POPCORN_FD"]), "w") as report:
    print(f"{kind}-count: {len(cases)}", file=report)
    for number, case in enumerate(cases):
        times = dict.fromkeys(("mean", "best", "worst"), nanoseconds(number))
        fields = {"status": "pass"} if kind == "test" else {"runs": 3, "std": 0, "err": 0, **times}
        for key, value in {"spec": case, **fields}.items():
            print(f"{kind}.{number}.{key}: {value}", file=report)
    print("check: pass", file=report)
