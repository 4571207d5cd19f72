"""Makes torch.compile write Triton for CPU tensors, and launch it on the pretended GPU."""

import pretended_gpu  # noqa: F401
import torch.utils._triton
from triton.backends.compiler import GPUTarget

torch.utils._triton.has_triton = lambda: True

from torch._dynamo.device_interface import CpuInterface  # noqa: E402
from torch._inductor import config  # noqa: E402
from torch._inductor.runtime import triton_helpers, triton_heuristics  # noqa: E402

config.cpu_backend, config.compile_threads = "triton", 1
config.triton.autotune_at_compile_time = False
triton_helpers.set_driver_to_cpu = triton_helpers.set_driver_to_gpu = lambda: None
triton_heuristics.GPUTarget = lambda *_: GPUTarget("cuda", 90, 32)
triton_heuristics.CachingAutotuner.bench = lambda *_, **__: 1.0
CpuInterface.raise_if_triton_unavailable = staticmethod(lambda *_: None)
