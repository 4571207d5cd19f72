"""PyTorch's fastest way to do a bundle's model. runners/baselines/pytorch.h is the other end."""

import functools
import math
import mmap
import statistics
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from gridmark import _arrays, _core, _memory
from gridmark._core import Error

# Samples of each way, to choose the fastest.
TRIAL_SAMPLES = 5
Table = dict[str, Any]
Ways = dict[str, Callable[[], Any]]
TYPES = {ours: getattr(torch, name, None) for name, ours in _arrays.TYPES.items()}


def convolution_ways(shape: Table, image: Tensor, weights: Tensor) -> Ways:
    if shape["dtype"] != shape["out_dtype"] or not image.is_floating_point():
        raise Error(f"PyTorch has no convolution from {shape['dtype']} to {shape['out_dtype']}")
    stride, padding, dilation = (
        (shape[f"{key}_h"], shape[f"{key}_w"]) for key in ("stride", "pad", "dilation")
    )
    is_nhwc = shape["layout"] == "nhwc"
    if is_nhwc:
        # Weights are laid out once, as a framework would keep them.
        image = image.permute(0, 3, 1, 2)
        weights = weights.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)

    def convolve() -> Tensor:
        result = F.conv2d(image, weights, None, stride, padding, dilation, shape["groups"])
        return result.permute(0, 2, 3, 1) if is_nhwc else result

    return {"conv2d": convolve}


def attention_ways(shape: Table, queries: Tensor, keys: Tensor, values: Tensor) -> Ways:
    is_causal, is_grouped = shape["causal"], shape["heads_q"] != shape["heads_kv"]

    def attend(backend: SDPBackend) -> Tensor:
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(
                queries, keys, values, is_causal=is_causal, enable_gqa=is_grouped
            )

    names = ("cudnn", "flash", "efficient")
    backends = {name: getattr(SDPBackend, f"{name.upper()}_ATTENTION") for name in names}
    backends["math"] = SDPBackend.MATH
    return {f"{name} attention": functools.partial(attend, one) for name, one in backends.items()}


def rope(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    first, second = x.float().chunk(2, -1)
    cosines, sines = cosines[:, None], sines[:, None]
    halves = first * cosines - second * sines, second * cosines + first * sines
    return torch.cat(halves, -1).to(x.dtype)


def ways_of(operation: Table, folder: Path, inputs: dict[str, Tensor], outputs: list[str]) -> Ways:
    operands = list(inputs.values())
    if "conv" in operation:
        return convolution_ways(operation["conv"], *operands)
    if "attention" in operation:
        return attention_ways(operation["attention"], *operands)
    if "softmax" in operation:
        return {"softmax": lambda: operands[0].softmax(-1)}
    if "layer_norm" in operation:
        x, scale, bias = operands
        return {"layer_norm": lambda: F.layer_norm(x, scale.shape, scale, bias)}
    if "rms_norm" in operation:
        x, scale = operands
        return {"rms_norm": lambda: F.rms_norm(x, scale.shape, scale, eps=1e-5)}
    if "rope" in operation:
        return {"rope": lambda: rope(*operands)}
    if "onnx" not in operation:
        raise Error("PyTorch has no kernel for this operation as Gridmark lays it out")
    from gridmark._onnx import onnx_ways

    precision = TYPES[operation.get("precision", "f32"), False]
    return onnx_ways(operation["onnx"], folder, inputs, outputs, precision)


class Replay:
    """One way, as a CUDA graph on the core's stream, where it is timed like a bundle."""

    def __init__(self, work: Callable[[], Any], stream: int) -> None:
        self.work = work  # It owns the weights.
        self.graph = None
        self.outputs = work()
        if stream:
            self.stream = torch.cuda.ExternalStream(stream)
            torch.cuda.synchronize()
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.outputs = work()
            # The first launch of a graph may wait for the stream, so it must not be a timed one.
            self.run()
            torch.cuda.synchronize()

    def run(self) -> None:
        if self.graph is None:
            self.outputs = self.work()
            return
        with torch.cuda.stream(self.stream):
            self.graph.replay()


class Baseline:
    def __init__(
        self,
        device: str,
        stream: int,
        *,
        operation: Table,
        folder: str,
        compiled: bool,
        threads: int,
        file: str,
        inputs: list[Table],
        outputs: list[Table],
    ) -> None:
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = operation["tf32"]
        # The check allows no sums in 16 bits.
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        if threads:
            torch.set_num_threads(threads)
        with open(file, "r+b") as exchange:
            self.memory = mmap.mmap(exchange.fileno(), 0)
        self.device, self.buffers = device, outputs
        given = {one["name"]: self.view(one).to(device, copy=True) for one in inputs}
        ways = ways_of(operation, Path(folder), given, [one["name"] for one in outputs])
        self.way, self.replay = self.fastest(ways, compiled, stream)

    def view(self, buffer: Table) -> Tensor:
        dtype = TYPES[buffer["type"], buffer.get("unsigned", False)]
        count = math.prod(buffer["shape"])
        if count == 0:
            return torch.empty(buffer["shape"], dtype=dtype)
        flat = torch.frombuffer(self.memory, dtype=dtype, count=count, offset=buffer["offset"])
        return flat.view(buffer["shape"])

    def fastest(self, ways: Ways, compiled: bool, stream: int) -> tuple[str, Replay]:
        best: tuple[float, str, Replay] | None = None
        failure = None
        for name, work in ways.items():
            if best and name == "math attention":  # A last resort, which stores all the scores.
                continue
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # Each backend says why it does not apply.
                    replay = Replay(torch.compile(work) if compiled else work, stream)
            except RuntimeError as error:
                failure = error
                continue
            ns = 0.0
            if len(ways) > 1:
                reset = self.evictor(replay, "cold")
                ns = statistics.median(
                    _core.call("sample", reset, replay.run, cache="cold", repeat_count=1)[0]
                    for _ in range(TRIAL_SAMPLES)
                )
            if best is None or ns < best[0]:
                best = (ns, name, replay)
        if best is None:
            raise failure or Error("PyTorch has no way to do it")
        return best[1:]

    def evictor(self, replay: Replay, cache: str) -> Callable[[], None]:
        is_cold_cpu = self.device == "cpu" and cache == "cold"
        return _memory.evictor(_memory.arrays_of(replay.work) if is_cold_cpu else [])

    # These two are as in LoadedCase.
    def resetter(self, backend: str, cache: str, repeat_count: int) -> Callable[[], None]:
        return self.evictor(self.replay, cache)

    def run(self) -> None:
        self.replay.run()

    def write_outputs(self) -> None:
        self.run()
        if self.device != "cpu":
            torch.cuda.synchronize()
        results = _arrays.flatten(self.replay.outputs).values()
        for buffer, result in zip(self.buffers, results, strict=True):
            self.view(buffer).copy_(result.reshape(buffer["shape"]))
