"""Imports a case's function from its file, and calls it."""

import functools
import importlib.util
import inspect
import os
import random
import sys
import types
from pathlib import Path
from typing import Any

from gridmark._core import Error
from gridmark._scan import import_root


@functools.cache
def import_file(path: Path) -> types.ModuleType:
    """As a module of its package, if it is in one. It can import the files beside it."""
    root = import_root(path)
    sys.path.insert(1, str(root))
    if root != path.parent:
        sys.path.append(str(path.parent))
        return importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts))
    # It may have the name of a module that is in use, such as select.py.
    name = path.stem.replace(".", "_")
    if name in sys.modules or name in sys.stdlib_module_names:
        name += "_case"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise Error(f"{path.name} is not a Python file", "load")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def seed_libraries(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def decode(value: Any) -> Any:
    """JSON has no infinity and no NaN, so the suite's reader writes {"float": "inf"}."""
    if isinstance(value, list):
        return list(map(decode, value))
    if not isinstance(value, dict):
        return value
    if list(value) == ["float"] and value["float"] in ("inf", "-inf", "nan"):
        return float(value["float"])
    return {key: decode(item) for key, item in value.items()}


def call_function(path: Path, name: str, params: dict[str, Any], device: str, seed: int) -> object:
    os.chdir(path.parent)
    function: Any = import_file(path)
    for part in name.split("."):
        function = getattr(function, part)
    taken = inspect.signature(function).parameters
    supplied = {key: value for key, value in (("device", device), ("seed", seed)) if key in taken}
    seed_libraries(seed)
    return function(**supplied | {key: decode(value) for key, value in params.items()})
