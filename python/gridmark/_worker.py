"""The other end of runners/python/python_process.h. Each method of Worker is a request."""

import gc
import json
import os
import socket
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gridmark import _core, _environment
from gridmark._case import LoadedCase, as_case
from gridmark._function import call_function

PACKAGE = Path(__file__).parent
# Long ones, such as Triton's with the kernel's source, have their cause at the end.
LONGEST_MESSAGE = 2000
OUT_OF_MEMORY = ("out of memory", "RESOURCE_EXHAUSTED", "can't allocate memory")


def describe(error: BaseException, folder: Path | None, kind: str) -> dict[str, str]:
    """The exception in one message, with the last line of the user's that it passed through."""
    if isinstance(error, _core.Error):
        return {"error": str(error), "kind": error.kind}
    text = str(error).strip()
    if len(text) > LONGEST_MESSAGE:
        text = f"{text[: LONGEST_MESSAGE // 2]} [...] {text[-LONGEST_MESSAGE // 2 :]}"
    place = ""
    for frame in traceback.extract_tb(error.__traceback__):
        file = Path(frame.filename)
        if folder and file.is_relative_to(folder) and "site-packages" not in file.parts:
            place = f"{file.relative_to(folder)}:{frame.lineno}: "
    name = type(error).__name__
    if name.endswith(("MemoryError", "OutOfMemory")) or any(w in text for w in OUT_OF_MEMORY):
        kind = "memory"
    elif name.endswith(("CompilationError", "OutOfResources", "ImportError", "NotFoundError")):
        kind = "load"
    return {"error": f"{place}{name}: {text}".removesuffix(": "), "kind": kind}


class Worker:
    def __init__(self, send: Callable[[dict[str, Any]], None]) -> None:
        self.send = send
        self.slots: dict[int, Any] = {}
        self.resetters: dict[tuple[int, str, int], Callable[[], None]] = {}
        self.timer: dict[str, Any] | None = None
        self.folder: Path | None = None  # Has the user's files.
        self.is_loading = False

    def enter(self, phase: str) -> None:
        self.send({"phase": phase})

    def start(self, backend: str, cupti: bool, resources: str, declared: dict[str, str]) -> str:
        self.backend, self.cupti, self.resources, self.declared = (
            backend,
            cupti,
            resources,
            declared,
        )
        # PyTorch calls an AMD GPU so too.
        self.device = "cpu" if backend == "cpu" else "cuda"
        _core.library()
        return _environment.version()

    def open_timer(self, own_stream: bool = False) -> dict[str, Any]:
        if self.timer is None:
            self.timer = _core.open_device(
                self.backend, cupti=self.cupti, own_stream=own_stream, resources=self.resources
            )
            if self.backend != "cpu":
                self.send({"holds_gpu": True})
        return self.timer

    def load_case(
        self, slot: int, program: Any, folder: str, seed: int, checks: bool, profiled: bool
    ) -> dict[str, Any]:
        # Code that another environment has compiled must not be found in a cache.
        for name in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"):
            if name not in self.declared and (name in os.environ or not name.startswith("JAX")):
                os.environ[name] = str(PACKAGE.parent.parent / name.lower())
        # The case may use CUPTI itself, as PyTorch's profiler does.
        self.timer = _core.call("close")
        self.enter("making the case")
        self.is_loading = True
        self.folder = Path(folder)
        model, path = program["model"], self.folder / program["file"]
        if model.get("problem"):
            from gridmark._problem import Problem

            self.folder = PACKAGE.parent.parent / "sources"
            case = Problem(path, model, self.folder, self.device).make_case(seed)
        else:
            made = call_function(path, program["function"], model["params"], self.device, seed)
            case = as_case(made)
        if model["options"]:
            for key in ("tolerance", "rtol", "atol"):
                setattr(case, key, model["options"].get(key))
        self.is_loading = False
        loaded = self.slots[slot] = LoadedCase(case, self.enter)
        loaded.run_first()
        if loaded.gpu:
            self.send({"holds_gpu": True})
        outcome = loaded.check() if checks else {}
        if profiled:
            self.open_timer()
            loaded.profile()
        return outcome | loaded.describe()

    def sample(self, slot: int, cache: str, repeat_count: int) -> Any:
        loaded, key = self.slots[slot], (slot, cache, repeat_count)
        if key not in self.resetters:
            self.resetters[key] = loaded.resetter(self.backend, cache, repeat_count)
        reset = self.resetters[key]
        return _core.call("sample", reset, loaded.run, cache=cache, repeat_count=repeat_count)

    def conditions(self) -> Any:
        return _core.call("conditions")

    def check_again(self, slot: int) -> Any:
        return self.slots[slot].check_again()

    def unload(self, slot: int) -> None:
        self.slots.pop(slot, None)
        self.resetters.clear()
        # Otherwise torch.compile would make code for dynamic shapes from the second case on.
        if dynamo := sys.modules.get("torch._dynamo"):
            dynamo.reset()
        gc.collect()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()

    def find_pytorch(self) -> str:
        try:
            import torch
        except ImportError as error:
            raise _core.Error(
                f"{sys.executable} cannot import PyTorch ({error}); "
                "install it, or name an environment that has it in GRIDMARK_PYTHON"
            ) from error
        if self.device == "cuda" and not torch.cuda.is_available():
            raise _core.Error(f"PyTorch {torch.__version__} of {sys.executable} sees no GPU")
        return str(torch.__version__)

    def load_baseline(self, slot: int, **request: Any) -> str:
        from gridmark._baseline import Baseline

        self.unload(slot)
        stream = self.open_timer(own_stream=True)["stream"]
        baseline = self.slots[slot] = Baseline(self.device, stream, **request)
        return baseline.way

    def run_baseline(self, slot: int) -> None:
        self.slots[slot].write_outputs()


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    os.dup2(2, 1)  # Standard output may be Gridmark's JSON.
    sys.argv[1:] = []
    channel = socket.socket(fileno=descriptor)

    def send(message: dict[str, Any]) -> None:
        # The other end refuses half of a surrogate pair, which a file's name may have.
        text = json.dumps(message, ensure_ascii=False) + "\n"
        channel.sendall(text.encode(errors="replace"))

    worker = Worker(send)
    own_process = os.getpid()
    for line in channel.makefile("rb"):
        message = json.loads(line)
        try:
            answer = {"result": getattr(worker, message["request"])(**message["arguments"])}
        except (Exception, SystemExit) as error:
            if os.getpid() != own_process:
                raise  # The case has forked, and its child is not to answer.
            answer = describe(error, worker.folder, "load" if worker.is_loading else "other")
        sys.stdout.flush()
        send(answer)
