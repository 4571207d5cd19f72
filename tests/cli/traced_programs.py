"""What the tests of `trace`, and of `ab` on a program, share."""

import sys
import textwrap
from pathlib import Path

import pytest
from conftest import BUILD, write


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setenv("GRIDMARK_CUPTI_LIBRARY", str(BUILD / "tests/runner_files/cuda_stand_in.so"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def program(body, name="train.py", start="start()"):
    head = f"import os, sys, time\nfrom stand_in_cuda import *\n{start}\n"
    return [sys.executable, write(name, head + textwrap.dedent(body))]


def short(name):
    """The kernel in a record's name, or "whole"."""
    return name.rsplit(" @ ", 1)[0].partition(": ")[2] or "whole"
