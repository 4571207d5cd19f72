"""Lets a Triton program run with no GPU and no PyTorch. Kernels compile; launches do nothing."""

import array
import ctypes
import math
import types

import triton
from triton.backends.compiler import GPUTarget

CODES = {"float32": "f", "int32": "i", "int64": "q", "uint8": "B"}
launches = []


class Storage:
    def __init__(self, data):
        self.memory = ctypes.create_string_buffer(len(data) + 256)
        self.size = len(data)
        ctypes.memmove(self.data_ptr(), data, len(data))

    def data_ptr(self):
        return -(-ctypes.addressof(self.memory) // 256) * 256

    def nbytes(self):
        return self.size

    def __getitem__(self, part):
        return Storage(ctypes.string_at(self.data_ptr(), self.size)[part])

    def cpu(self):
        return self


class Type(str):
    itemsize = property(lambda self: array.array(CODES[self]).itemsize)


class Tensor:
    def __init__(self, values, dtype="float32", shape=None):
        self.dtype, self.shape, self.offset = Type(dtype), shape or (len(values),), 0
        self.storage = Storage(array.array(CODES[dtype], values).tobytes())

    def after(self, count):
        view = Tensor([], self.dtype, (self.shape[0] - count,))
        view.storage, view.offset = self.storage, count * self.element_size()
        return view

    def data_ptr(self):
        return self.storage.data_ptr() + self.offset

    def element_size(self):
        return self.dtype.itemsize

    def stride(self):
        return tuple(math.prod(self.shape[i + 1 :]) for i in range(len(self.shape)))

    def untyped_storage(self):
        return self.storage


def launch(*arguments):
    """Overwrites all tensors, as a kernel might."""
    launches.append(arguments[:3])
    for tensor in arguments:
        if isinstance(tensor, Tensor) and getattr(tensor, "is_overwritten", False):
            ctypes.memset(tensor.data_ptr(), 0xEE, tensor.storage.size)


def benchmark(call, **_):
    """A larger grid is slower."""
    call()
    return [launches[-1][0]] * 3


triton.runtime.driver.set_active(
    types.SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_benchmarker=lambda: benchmark,
        launcher_cls=lambda source, metadata: launch,
        utils=types.SimpleNamespace(
            get_device_properties=lambda device: {"max_shared_mem": 227 << 10},
            load_binary=lambda *_: (1, 1, 32, 0, 1024),
            unload_module=lambda module: None,
        ),
    )
)
