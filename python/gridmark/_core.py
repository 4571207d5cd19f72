"""Calls libgridmark_core.so, which has the drivers, the sampler, the comparison and records."""

import ctypes
import functools
import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

LIBRARY = "lib/libgridmark_core.so"
HERE = Path(__file__).resolve().parent
Callback = ctypes.CFUNCTYPE(ctypes.c_int)


class Error(RuntimeError):
    """Gridmark could not do what was asked. `kind` is as PythonProcess::Ask reads it."""

    def __init__(self, message: str, kind: str = "other") -> None:
        super().__init__(message)
        self.kind = kind


def installation() -> Path | None:
    """The folder that has Gridmark's `bin` and `share`."""
    # From PREFIX/share/gridmark/python or PREFIX/lib/python3.N/site-packages, or pip's --target.
    places = [*HERE.parents[3:4], HERE.parent]
    if build := os.environ.get("GRIDMARK_BUILD"):
        places.append(Path(build))
    for name in ("gridmark", "gridmark-run"):
        if program := shutil.which(name):
            places.append(Path(program).resolve().parent.parent)
    return next((place for place in places if (place / "share/gridmark").is_dir()), None)


@functools.cache
def library() -> ctypes.CDLL:
    path = HERE / LIBRARY
    if not path.exists() and (root := installation()):
        path = root / "share/gridmark/python/gridmark" / LIBRARY
    if not path.exists():
        raise Error("the package has no measuring core; install PREFIX/share/gridmark/python")
    core = ctypes.CDLL(str(path))
    core.gridmark_call.argtypes = [ctypes.c_char_p, ctypes.c_char_p, Callback, Callback]
    core.gridmark_call.restype = ctypes.c_char_p
    core.gridmark_evict.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    core.gridmark_evict.restype = None
    return core


def call(
    request: str,
    reset: Callable[[], object] = lambda: None,
    work: Callable[[], object] = lambda: None,
    /,
    **arguments: Any,
) -> Any:
    """Makes one of the requests of python/core/core.cc. What a callback raises is raised here."""
    raised: list[BaseException] = []

    def guard(function: Callable[[], object]) -> Any:
        def guarded() -> int:
            try:
                function()
            except BaseException as error:
                raised.append(error)
            return len(raised)

        return Callback(guarded)

    text = json.dumps(arguments).encode()
    answer = json.loads(library().gridmark_call(request.encode(), text, guard(reset), guard(work)))
    if raised:
        raise raised.pop()
    if "error" in answer:
        raise Error(answer["error"], answer["kind"])
    return answer["result"]


def load_cupti_of_wheels() -> None:
    """The core asks for CUPTI by name, and so finds one that is loaded already."""
    for folder in sys.path:
        for path in Path(folder).glob("nvidia/*/lib/libcupti.so.*"):
            ctypes.CDLL(str(path))
            return


def open_device(
    backend: str,
    ordinal: int = 0,
    *,
    cupti: bool = True,
    own_stream: bool = False,
    resources: str | None = None,
) -> dict[str, Any]:
    """Closes the one that was open. Returns its `driver`, `method`, `warning` and `stream`."""
    if backend == "cuda" and cupti and not os.environ.get("GRIDMARK_CUPTI_LIBRARY"):
        load_cupti_of_wheels()
    if resources is None:
        root = installation()
        resources = str(root / "share/gridmark" if root else HERE)
    timer: dict[str, Any] = call(
        "open",
        backend=backend,
        ordinal=ordinal,
        cupti=cupti,
        own_stream=own_stream,
        resources=resources,
    )
    return timer
