"""Starts the capture in each Python of the program. `capture` puts this folder in PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys


def run_the_one_that_this_hides() -> None:
    here = os.path.dirname(__file__)
    rest = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


# Triton 3.3 needs Python 3.9, and the program's scripts may start an older one for other work.
if "GRIDMARK_CAPTURE" in os.environ and sys.hexversion >= 0x030900F0:
    import gridmark_capture

    gridmark_capture.install()
run_the_one_that_this_hides()
