description: Report a time.
lang: py
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: harness.py, source: harness.py}
config:
  main: harness.py
templates:
  Python: submission.py
tests:
  - {size: 1, seed: 11}
  - {size: 1000, seed: 12}
benchmarks:
  - {size: 1000, seed: 13}
  - {size: 20000, seed: 14}
ranking_by: geom
