"""The three ways in which programs launch a Triton kernel, each turned into a recorder.Launch."""

from __future__ import annotations

import contextvars
import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

from .recorder import Launch, record

IN_TRIAL = contextvars.ContextVar("in_trial", default=False)

# What a compiled kernel's metadata says of the options that its author may have set.
COMPILED_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "debug")


def is_trial() -> bool:
    """While it compiles, Inductor launches kernels too, to see whether a fusion pays."""
    guards = sys.modules.get("torch._guards")
    return IN_TRIAL.get() or (guards is not None and guards.TracingContext.try_get() is not None)


def around(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a method by the decorated function, which gets the original first."""

    def replace(hook: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return hook(original, *args, **kwargs)

        setattr(owner, name, method)

    return replace


def watch_jit(module: Any) -> None:
    """kernel[grid](...), also where an autotuner or a heuristic is in between."""

    @around(module.JITFunction, "run")
    def run(original: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(original, function, *args, **kwargs)
        if kwargs.get("warmup") or is_trial():
            return call()
        values = {p.name: p.default for p in function.params if p.has_default}
        values.update(zip(function.arg_names, args))  # noqa: B905
        # A parameter may be called "grid" too.
        values.update({k: v for k, v in kwargs.items() if k not in ("grid", "warmup")})
        grid = kwargs.get("grid")

        def describe(compiled: Any) -> Launch:
            bound = {name: values[name] for name in function.arg_names}
            options = {k: v for k, v in values.items() if k not in bound}
            sizes = grid(bound) if callable(grid) else grid
            return Launch(function, compiled, bound, sizes, options, is_specialized_by_jit=True)

        watched = values if callable(grid) else {**values, "[grid]": tuple(grid or ())}
        return record(function, function.__name__, watched, call, describe)


def watch_autotuner(module: Any) -> None:
    @around(module.Autotuner, "_bench")
    def bench(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        token = IN_TRIAL.set(True)
        try:
            return original(*args, **kwargs)
        finally:
            IN_TRIAL.reset(token)


def watch_compiled_kernels(module: Any) -> None:
    """compiled[grid](...), on what `warmup` or `triton.compile` gave."""

    @around(module.CompiledKernel, "__getitem__")
    def with_grid(original: Any, compiled: Any, grid: Any) -> Any:
        runner = original(compiled, grid)
        function = getattr(compiled.src, "fn", None)

        def run(*args: Any, **kwargs: Any) -> Any:
            call = functools.partial(runner, *args, **kwargs)
            if is_trial():
                return call()
            values = dict(zip(getattr(function, "arg_names", ()), args))  # noqa: B905

            def describe(_: None) -> Launch:
                if function is None:
                    raise ValueError(
                        "it was compiled from a file of IR, which can be a model itself"
                    )
                options = {k: getattr(compiled.metadata, k, None) for k in COMPILED_OPTIONS}
                return Launch(function, compiled, values, grid, options)

            return record(compiled, compiled.name, {**values, "grid": tuple(grid)}, call, describe)

        return run


def watch_inductor(module: Any) -> None:
    """Inductor compiles in workers, or not at all if its cache is warm, and launches by itself."""

    @around(module.CachingAutotuner, "run")
    def run(original: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(original, tuner, *args, **kwargs)
        # The candidates of one kernel do not come this way, but those of a template do.
        if kwargs.get("benchmark_run") or is_trial():
            return call()
        named = {k: v for k, v in kwargs.items() if k not in ("stream", "benchmark_run")}
        watched = {**{str(i): value for i, value in enumerate(args)}, **named}
        return record(
            tuner, tuner.fn.__name__, watched, call, lambda _: inductor_launch(tuner, args, named)
        )


def inductor_launch(tuner: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Launch:
    import triton

    (launcher,) = tuner.launchers
    config = launcher.config
    # The launcher is generated code that works out the grid and calls `runner`. Run a copy of it.
    calls = []
    scope = {**launcher.__globals__, "runner": lambda *given: calls.append(given)}
    types.FunctionType(launcher.__code__, scope)(*args, **named, stream=0)
    values = dict(inspect.signature(launcher).bind(*args, **named, stream=0).arguments)

    # A function that came from a worker or a cache has lost its globals.
    function = tuner.fn if tuner.fn.fn is not None else tuner._reload_kernel().fn
    if hasattr(tuner, "_create_compile_options"):
        meta = tuner._create_compile_meta(config)
        options = tuner._create_compile_options(config, meta)
    else:  # Older releases of PyTorch do the same inside a larger function.
        meta = {**tuner.triton_meta}
        meta["constants"] = {**meta["constants"], **config.kwargs}
        options = {
            "num_warps": config.num_warps,
            "num_stages": config.num_stages,
            "debug": tuner.inductor_meta.get("assert_indirect_indexing", True),
            "sanitize_overflow": False,
        }
    constants = {k: v for k, v in meta["constants"].items() if k in function.arg_names}
    source = triton.compiler.ASTSource(function, meta["signature"], constants, meta["configs"][0])
    # The static launcher keeps no IR. Triton's cache usually has it.
    compiled = triton.compile(source, options=dict(options))
    return Launch(function, compiled, values, calls[0][:3], options)
